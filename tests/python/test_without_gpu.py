"""With NVIDIA's real libraries and no driver, and in a build without nvcc, the CPU does it all."""

import json
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

import rig
import tiny_models

X = np.arange(8, dtype=np.float32).reshape(2, 4)


def run_layer(tenon, folder, machine, **variables):
    """Returns the warning."""
    (folder / "layer.onnx").write_bytes(tiny_models.layer().SerializeToString())
    np.save(folder / "x.npy", X)
    line = [tenon, "run", "layer.onnx", "--input=x=x.npy", "--output-dir=.", "--device=/gpu:0"]
    (warning,) = rig.run(line, machine, cwd=folder, **variables).stderr.splitlines()
    np.testing.assert_array_equal(np.load(folder / "product.npy"), X @ tiny_models.WEIGHT)
    rig.run([*line, "--strict"], machine, status=3, cwd=folder, **variables)
    return warning


@pytest.mark.skipif(
    Path("/dev/nvidiactl").exists() or Path("/dev/dxg").exists(), reason="this machine has a driver"
)
@pytest.mark.parametrize("libraries", ["", "stubs"])
@rig.needs_rig
def test_the_real_libraries_without_a_driver(libraries, build_dir, tmp_path):
    cache = (build_dir / "CMakeCache.txt").read_text()
    toolkit = Path(re.search(r"TENON_CUDART_LIBRARY:\w+=(.*)", cache)[1]).parent
    if libraries == "stubs":
        if not (toolkit / "stubs/libcuda.so").exists():
            pytest.skip("this toolkit has no stub of the driver")
        (tmp_path / "libcuda.so.1").symlink_to(toolkit / "stubs/libcuda.so")
    path = f"{tmp_path}:{toolkit}"
    warning = run_layer(build_dir / "bin/tenon", tmp_path, "", LD_LIBRARY_PATH=path)
    assert re.search(r"\[(no_gpu|no_gpu_allocated|no_driver|driver_stub)\]", warning)
    report = json.loads(
        rig.run([build_dir / "bin/run_check", "--json"], LD_LIBRARY_PATH=path).stdout
    )
    assert (report["ok"], report["device"]) == (True, "/cpu:0")


@pytest.mark.full
def test_a_build_without_nvcc_runs_on_the_cpu_and_plans_for_gpus(source_dir, tmp_path):
    build = tmp_path / "build"
    configure = ["cmake", "-S", source_dir, "-B", build, "-DTENON_NVCC=OFF"]
    assert "there is no nvcc" in subprocess.check_output(configure, text=True)
    subprocess.run(["cmake", "--build", build, "--parallel", "2"], check=True)
    assert not list(build.glob("lib/*cuda*"))
    assert "built_without_cuda" in run_layer(build / "bin/tenon", tmp_path, rig.ONE_GPU)
    machine = source_dir / "examples/machines/two-a100.json"
    line = [
        build / "bin/tenon",
        "plan",
        "layer.onnx",
        "--machine",
        machine,
        "--device=/gpu:1",
        "--json",
    ]
    nodes = json.loads(subprocess.check_output(line, cwd=tmp_path))["nodes"]
    assert {(node["device"], node["backend"]) for node in nodes} == {("/gpu:1", "cuda")}
