"""Whole models give ONNX Runtime's results, by default and on each CPU backend."""

from concurrent.futures import ProcessPoolExecutor
from functools import cache
from multiprocessing import get_context

import pytest

import tenon
from benchmarks.engines import TOLERANCE, disagreement, load_onnxruntime
from benchmarks.inputs import features, images, sentences
from benchmarks.models import model_path

TUNED_BACKENDS = ["simd", "onednn", "openblas"]
BACKENDS = [None, *TUNED_BACKENDS, "reference"]
WITHOUT_KERNELS = {("lstm", "onednn"), ("lstm", "openblas")}

pytestmark = pytest.mark.filterwarnings("error::tenon.TenonWarning")

# One loaded model runs its inputs in turn. A shape that comes back, with other values and other
# padding, shows a plan or a buffer that has gone stale.
INPUTS = {
    "minilm": [
        sentences([13, 5, 9]),
        sentences([128]),
        sentences([2]),
        sentences([3, 37]),
        sentences([4, 13, 2], seed=1),
    ],
    "resnet18": [images(1), images(2, seed=1)],
    "resnet50": [images(1)],
    "mobilenetv2": [images(1), images(3, seed=1), images(1, seed=2)],
    "lstm": [features(96, 1, 128), features(7, 5, 128), features(96, 1, 128, seed=1)],
    "mlp": [features(1, 784), features(64, 784), features(1, 784, seed=1)],
}


@cache
def expected_outputs(name):
    return [load_onnxruntime(model_path(name), inputs, 2).outputs() for inputs in INPUTS[name]]


def assert_matches_onnxruntime(name, **options):
    model = tenon.load(model_path(name), device="/cpu:0", **options)
    for turn, (inputs, expected) in enumerate(
        zip(INPUTS[name], expected_outputs(name), strict=True)
    ):
        assert disagreement(model.run(inputs), expected) <= TOLERANCE, f"{name}, run {turn}"
    return model


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("name", INPUTS)
def test_model_matches_onnxruntime(name, backend):
    model = assert_matches_onnxruntime(name, backend=backend, threads=2)
    # Were every node to fall back, the numbers above would say nothing about the backend.
    used = {node["backend"] for node in model.plan()["nodes"]} & set(TUNED_BACKENDS)
    if backend is None:
        assert used
    elif backend == "reference" or (name, backend) in WITHOUT_KERNELS:
        assert not used
    else:
        assert used == {backend}


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("name", INPUTS)
def test_model_matches_at_other_thread_counts(name, threads):
    assert_matches_onnxruntime(name, threads=threads)


def assert_every_model_matches():
    for name in INPUTS:
        assert_matches_onnxruntime(name, threads=2)


@pytest.mark.parametrize("isa", ["avx2", pytest.param("baseline", marks=pytest.mark.full)])
def test_models_match_on_older_instruction_sets(isa, monkeypatch):
    # A process reads the variable once, so this needs a new one.
    monkeypatch.setenv("TENON_MAX_ISA", isa)
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        process.submit(assert_every_model_matches).result()


@pytest.mark.full
@pytest.mark.parametrize("dynamo", [False, True], ids=["torchscript", "dynamo"])
@pytest.mark.parametrize("name", ["resnet18", "resnet50", "mobilenetv2", "lstm"])
def test_pytorch_export_matches_onnxruntime(name, dynamo, tmp_path):
    import torch_models

    path, inputs = tmp_path / "model.onnx", INPUTS[name][0]
    torch_models.export(torch_models.NETWORKS[name](), inputs, path, dynamo)
    expected = load_onnxruntime(path, inputs, 2).outputs()
    for backend in BACKENDS:
        model = tenon.load(path, device="/cpu:0", backend=backend)
        assert disagreement(model.run(inputs), expected) <= TOLERANCE, backend
