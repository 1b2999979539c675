"""What `make test-gpu` runs, on every GPU there is."""

from functools import cache

import pytest

from benchmarks.engines import TOLERANCE, disagreement, load_onnxruntime
from benchmarks.gpu.machine import run, usable_gpus
from benchmarks.gpu.networks import MAKERS, network

GPUS = list(usable_gpus())
# Ops that alternate with others, so that moving them sends work back and forth.
MOVED = {"minilm": "Softmax", "resnet18": "Add", "lstm": "LSTM"}
ROUNDED_TOLERANCE = 2e-2  # bfloat16 keeps 8 bits of each factor.


@cache
def expected(name):
    subject = network(name)
    return {"output": load_onnxruntime(subject.path, subject.inputs, 2).outputs()["output"]}


def check(name, devices, *flags):
    subject = network(name)
    assert disagreement(subject.outputs(*flags), expected(name)) <= TOLERANCE
    replay = subject.replay(*flags)
    assert disagreement(replay.outputs, expected(name)) <= TOLERANCE
    assert {kernel["device"] for kernel in replay.kernels} == devices
    assert replay.slow_paths() == []


def test_run_check_passes():
    assert f"works well on {len(GPUS)} GPU" in run("bin/run_check", "--require-gpu")


def test_every_kernel_passes_the_all_backends_suite():
    assert f"on {len(GPUS)} GPUs, with 0 failures" in run("tests/cuda_suite")


@pytest.mark.parametrize("name", MAKERS)
def test_a_model_runs_wholly_on_one_gpu(name):
    check(name, {GPUS[0]}, f"--device={GPUS[0]}")


@pytest.mark.parametrize("precision", ["tf32", "fp16", "bf16"])
@pytest.mark.parametrize("name", ["minilm", "resnet18"])
def test_a_model_runs_at_a_lower_precision(name, precision):
    replay = network(name).replay(f"--device={GPUS[0]}", f"--precision={precision}")
    assert disagreement(replay.outputs, expected(name)) <= ROUNDED_TOLERANCE
    assert replay.slow_paths() == []


@pytest.mark.parametrize("other", [*GPUS[1:], "/cpu:0"])
@pytest.mark.parametrize("name", MOVED)
def test_a_model_runs_across_two_devices(name, other):
    check(name, {GPUS[0], other}, f"--device={GPUS[0]}", f"--place=op:{MOVED[name]}={other}")
