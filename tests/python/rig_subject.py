"""Calls into tests/rig/subject, from a process that the rig serves."""

import ctypes
import os

import numpy as np


def subject():
    return ctypes.CDLL("librig_subject.so")


def address(array):
    return ctypes.c_void_p(array.ctypes.data)


def program(name, mistake, numbers):
    return getattr(subject(), name)(mistake.encode(), address(numbers)), numbers


def program_twice(name, mistake, numbers):
    return program(name, mistake, numbers)[0], program(name, "", numbers)[0]


def program_after_fork(name, numbers):
    program(name, "", numbers)
    if (child := os.fork()) == 0:
        os._exit(program(name, "", numbers)[0])
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def product(a, b, c, bias, transpose_a, transpose_b, epilogue, compute, padding, lie=0):
    """Stores each stack by columns, with `padding` after each; `lie` is added to A's length."""
    stacks = [a.mT if transpose_a else a, b.mT if transpose_b else b, c, np.zeros_like(c)]
    buffers = [np.pad(s.mT, [(0, 0), (0, 0), (0, padding)]).copy(order="C") for s in stacks]
    rows = [
        [x.ctypes.data, x.size, *s.shape[1:], x.shape[2], x[0].size if len(x) > 1 else 0]
        for s, x in zip(stacks, buffers, strict=True)
    ]
    rows[0][4] += lie
    table = np.array([*rows, [bias.ctypes.data, bias.size, 0, 0, 0, 0]], np.int64)
    status = subject().product(address(table), len(c), transpose_a, transpose_b, epilogue, compute)
    return status, buffers[3].mT[:, : c.shape[1]]


def convolve(x, w, output_shape, window, channels_last=False, flips=False, exact=True):
    tensors = [x, w, np.zeros(output_shape, np.float32)]
    if channels_last:
        tensors = [np.moveaxis(np.moveaxis(t, 1, -1).copy(), -1, 1) for t in tensors]
    rows = [[t.ctypes.data, t.size, *t.shape, *(s // 4 for s in t.strides)] for t in tensors]
    table, window = np.array(rows, np.int64), np.array(window, np.int64)
    return subject().convolve(address(table), address(window), flips, exact), tensors[2]


def each(function, cases):
    return [function(*arguments) for arguments in cases]
