"""Ops that make tensors, in what ONNX's own cases leave out."""

import numpy as np
import pytest
from onnx import TensorProto, numpy_helper

import tenon
from single_node import Node, assert_matches, noise
from tenon import ops


@pytest.mark.parametrize("shape", [(), (0, 2), (3, 37)])
@pytest.mark.parametrize("dtype", ["bool", "int8", "int64", "float16", "float32", "float64"])
def test_fill_constant(shape, dtype):
    result = ops.fill_constant(shape=shape, value=-2.5, dtype=dtype).numpy(device="/cpu:0")
    assert_matches(result, np.full(shape, -2.5).astype(dtype))


def test_fill_constant_defaults_to_float32_zeros():
    assert_matches(ops.fill_constant(shape=[2]).numpy(device="/cpu:0"), np.zeros(2, np.float32))
    with pytest.raises(tenon.Error, match="dimension 1 is negative"):
        ops.fill_constant(shape=[2, -1])


def test_every_spelling_of_constant():
    Node("Constant", value_int=2**60 + 1).check(2**60 + 1)
    Node("Constant", value_ints=[1, -(2**60) - 1]).check([1, -(2**60) - 1])
    Node("Constant", value_float=1.5).check(np.float32(1.5))
    Node("Constant", value_floats=[1.5, 2]).check(np.float32([1.5, 2]))
    with pytest.raises(tenon.Error, match="only dense constants of numbers"):
        Node("Constant", value_string="a").run()


def test_constant_of_shape():
    large = numpy_helper.from_array(np.array([2**60 + 1]))
    Node("ConstantOfShape", np.zeros(0, np.int64), value=large).check(2**60 + 1)
    Node("ConstantOfShape", [2, 1]).check(np.zeros((2, 1), np.float32))


@pytest.mark.parametrize(
    "bounds", [(2**60, 2**60 + 7, 3), (5, 5, 1), (5, 0, 1), (2**63 - 1, -(2**63), -(2**62))]
)
def test_integer_ranges_are_exact(bounds):
    Node("Range", *bounds).check(np.array(list(range(*bounds)), np.int64))


@pytest.mark.parametrize(
    ("bounds", "message"),
    [((0, 1, 0), "delta is 0"), ((0, np.inf, 1), "too long"), ((np.nan, 1, 1), "not made of")],
)
def test_ranges_without_a_length(bounds, message):
    with pytest.raises(tenon.Error, match=message):
        Node("Range", *np.float32(bounds)).run()


@pytest.mark.parametrize("shape", [(), (2, 0), (3, 1, 5)])
def test_size(shape):
    Node("Size", noise(*shape)).check(np.prod(shape, dtype=np.int64))


def test_one_hot_leaves_indices_out_of_range_cold():
    expected = np.float16([[5, 2, 2, 2], [2, 2, 2, 2], [2, 5, 2, 2]])
    Node("OneHot", [0, -1, 3, -4], 3, np.float16([2, 5]), axis=0).check(expected)


@pytest.mark.parametrize("k", [-9, -1, 0, 2])
def test_diagonals(k):
    x = noise(2, 3, 4)
    x[0, 2, 0] = np.nan
    Node("Trilu", x, k).check(np.triu(x, k))
    Node("Trilu", x > 0, k, upper=0).check(np.tril(x > 0, k))
    Node("EyeLike", x[0], k=k, dtype=TensorProto.INT32).check(np.eye(3, 4, k, np.int32))
