"""What `make test-gpu` runs, on every GPU there is."""

from functools import cache

import pytest

from benchmarks.engines import TOLERANCE, disagreement, load_onnxruntime
from benchmarks.gpu.machine import run, usable_gpus
from benchmarks.gpu.networks import MAKERS, network

GPUS = list(usable_gpus())
# Ops that alternate with others, so that moving them sends work back and forth.
MOVED = {"minilm": "Softmax", "resnet18": "Add", "lstm": "LSTM"}


@cache
def expected(name):
    subject = network(name)
    return {"output": load_onnxruntime(subject.path, subject.inputs, 2).outputs()["output"]}


def check(name, devices, *flags):
    subject = network(name)
    assert disagreement(subject.outputs(*flags), expected(name)) <= TOLERANCE
    nodes = subject.report("plan", *flags)["nodes"]
    assert {node["device"] for node in nodes if node["backend"] != "planner"} == devices


def test_every_kernel_passes_the_all_backends_suite():
    assert f"on {len(GPUS)} GPUs, with 0 failures" in run("tests/cuda_suite")


@pytest.mark.parametrize("name", MAKERS)
def test_a_model_runs_wholly_on_one_gpu(name):
    check(name, {GPUS[0]}, f"--device={GPUS[0]}")


@pytest.mark.parametrize("other", [*GPUS[1:], "/cpu:0"])
@pytest.mark.parametrize("name", MOVED)
def test_a_model_runs_across_two_devices(name, other):
    check(name, {GPUS[0], other}, f"--device={GPUS[0]}", f"--place=op:{MOVED[name]}={other}")
