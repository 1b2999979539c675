"""GPUs and libraries that cannot serve send work to the CPU, with the reason and right numbers."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest

import cuda_runs
import rig
from sketch import assert_same_results
from test_cuda import small_network

pytestmark = rig.needs_rig


# The layer's rows are 12, 15, 18 and 21.
TOTAL = np.full((2, 2), 2 * (12**2 + 15**2 + 18**2 + 21**2), np.float32)

UNUSABLE = [
    ("driver=9.1; gpu=NVS 5400M; capability=2.1", "capability_unsupported"),
    ("driver=11.4; gpu=GeForce GT 730; capability=3.5", "capability_unsupported"),
    (f"{rig.ONE_GPU}; fail=cudaLaunchKernel:209", "failed with error 209"),
    (f"{rig.ONE_GPU}; fail=cudaMalloc:2", "gpu_out_of_memory"),
    (f"{rig.ONE_GPU}; fail=cublasLtCreate:1", "cublasLtCreate failed with status 1"),
]


def test_a_working_gpu_takes_the_whole_graph():
    results, nodes, said = rig.call(cuda_runs.run_check_graph).value
    np.testing.assert_array_equal(results["total"], TOTAL)
    assert [(node["op"], node["backend"]) for node in nodes] == [
        (op, "cuda") for op in ("fill_constant", "fc", "matmul", "sum")
    ]
    assert said == []


@pytest.mark.parametrize(("machine", "reason"), UNUSABLE)
def test_an_unusable_gpu_gives_its_graph_to_the_cpu(machine, reason, build_dir, tmp_path):
    outcome = rig.call(cuda_runs.run_check_graph, machine=machine)
    results, nodes, (warning,) = outcome.value
    np.testing.assert_array_equal(results["total"], TOTAL)
    assert {node["device"] for node in nodes} == {"/cpu:0"}
    assert next(node for node in nodes if node["op"] == "matmul")["backend"] in (
        "onednn",
        "openblas",
    )
    assert reason in warning
    assert not outcome.live

    path = tmp_path / "model.onnx"
    path.write_bytes(small_network().model().SerializeToString())
    command = [build_dir / "bin/tenon", "run", path, "--device", "/gpu:0"]
    said = rig.run(command, machine).stderr
    assert reason in said
    assert said.count("warning:") == 1
    assert reason in rig.run([*command, "--strict"], machine, status=3).stderr


def run_small_network(**options):
    g = small_network()
    outcome = rig.call(cuda_runs.run_model, g.model().SerializeToString(), g.feeds, **options)
    results, nodes, (warning,) = outcome.value
    assert_same_results(results, g.run_in_onnxruntime())
    return {node["op"]: node["device"] for node in nodes}, warning


@pytest.mark.parametrize("trouble", ["missing", "corrupt", "failing"])
def test_without_cudnn_only_convolutions_move(trouble, tmp_path):
    options = {"machine": f"{rig.ONE_GPU}; fail=cudnnCreate:1001"}
    if trouble != "failing":
        options = rig.without("libcudnn.", tmp_path)
    if trouble == "corrupt":
        whole = (rig.FOLDER / "libcudnn.so.9").read_bytes()
        (tmp_path / "libraries/libcudnn.so.9").write_bytes(whole[:5000])
    devices, warning = run_small_network(**options)
    assert devices["conv"] == "/cpu:0"
    assert devices["relu"] == devices["max_pool"] == devices["fc"] == "/gpu:0"
    assert ("cudnnCreate" if trouble == "failing" else f"library_{trouble}") in warning


def test_a_real_cudnn_with_a_damaged_part_does_not_abort(build_dir, tmp_path):
    graph = re.search("RIG_REAL_CUDNN:FILEPATH=(.*)", (build_dir / "CMakeCache.txt").read_text())[1]
    options = rig.without("libcudnn.", tmp_path)
    shutil.copy(Path(graph).with_name("libcudnn.so.9"), tmp_path / "libraries")
    for name in ("libcudnn_graph.so", "libcudnn_graph.so.9"):
        (tmp_path / "libraries" / name).write_text("not a library")
    devices, warning = run_small_network(**options)
    assert (devices["conv"], devices["fc"]) == ("/cpu:0", "/gpu:0")
    assert "libcudnn_graph.so.9" in warning


@pytest.mark.parametrize("library", ["libcudart.so", "libcublas.so"])
def test_a_missing_runtime_or_cublas_is_named(library, tmp_path):
    devices, warning = run_small_network(**rig.without(library, tmp_path))
    assert set(devices.values()) == {"/cpu:0"}
    assert library in warning
    assert "library_missing" in warning


def test_a_model_without_convolutions_never_loads_cudnn():
    outcome = rig.call(cuda_runs.run_check_graph)
    assert outcome.calls["cublasLtMatmul"] == 2
    assert not [call for call in outcome.calls if call.startswith("cudnn")]
