"""The commands and the DLL from the zip, and the C tests, under Wine."""

import contextlib
import json
import os
import pty
import re
import shutil
import subprocess
import zipfile

import numpy as np
import onnx
import pytest
from targets import BUILD, ROOT, TOOLS, backend, passed_backends, run_c_tests
from wine import windows_path

from tests.python import binaries, tiny_models

# Latin, Cyrillic, Han, and a character that UTF-16 needs two units for.
NAME = "é Ж 模 𠮷"


def test_the_c_tests(wine):
    run_c_tests(BUILD / "windows", wine.env)


def test_run_check(windows):
    report = windows.check()
    assert report["machine"]["os"] == "windows"
    assert report["machine"]["cpu"]
    assert passed_backends(report) == ["simd", "openblas", "reference"]
    openblas = windows_path(windows.programs / "libscipy_openblas.dll")
    assert backend(report, "openblas")["path"] == openblas
    assert [finding["code"] for finding in report["findings"]] == ["no_gpu"]
    assert report["verdict"].startswith("tenon works well on the CPU")


@pytest.mark.parametrize("isa", ["avx512", "avx2"])
@pytest.mark.parametrize("threads", [1, 3])
def test_simd_runs_a_model(windows, model, isa, threads):
    ran = model.run(windows, "--threads", threads, TENON_MAX_ISA=isa)
    assert [ran[name] for name in ["conv1", "conv2", "project"]] == ["simd"] * 3


def test_without_avx2_openblas_runs_it(windows, model):
    ran = model.run(windows, "--threads", 3, TENON_MAX_ISA="baseline")
    assert set(ran.values()) == {"openblas"}


def test_two_devices_run_it(windows, model):
    model.run(windows, "--place", "conv2=/cpu:1", "--strict", TENON_CPU_DEVICES="2")


@pytest.mark.parametrize("depth", [1, 40], ids=["short", "past 260 characters"])
def test_unicode_paths(windows, model, tmp_path, depth):
    folder = tmp_path.joinpath(*[NAME] * depth)
    folder.mkdir(parents=True)
    proto = onnx.load(model.path)
    onnx.save(proto, folder / f"{NAME}.onnx", save_as_external_data=True, location=f"{NAME}.bin")
    shutil.copy(model.input, folder / f"{NAME}.npy")
    there = windows_path(folder / NAME)
    for _ in range(2):  # the second run replaces the files
        options = ["--input", f"x={there}.npy", "--output-dir", there, "--profile", f"{there}.json"]
        assert there in windows.run("tenon", "run", f"{there}.onnx", *options).stdout
    model.compare(folder / NAME / "y.npy")
    assert json.loads((folder / f"{NAME}.json").read_text())
    assert len(list(folder.iterdir())) == 5


def test_errors_name_the_file_or_the_variable_in_unicode(windows, model, tmp_path):
    (tmp_path / NAME).mkdir()
    assert f"{NAME}: it is a folder" in windows.run("tenon", "run", NAME, status=1).stderr
    assert f"{NAME}.onnx" in windows.run("tenon", "run", f"{NAME}.onnx", status=1).stderr
    assert NAME in windows.run("run_check", status=2, TENON_BACKEND=NAME).stderr


def test_a_console_shows_unicode(windows, tmp_path):
    name = "é Ж 模"  # Wine's console has one UTF-16 unit to a cell.
    (tmp_path / "m.onnx").write_bytes(tiny_models.echo(("x", name, "float32", [1])))
    for arguments in [["run", "m.onnx"], ["inspect", "m.onnx"], [name]]:
        screen, terminal = pty.openpty()
        streams = dict.fromkeys(["stdin", "stdout", "stderr"], terminal)
        command, env = windows.command("tenon", *arguments), {**os.environ, **windows.env}
        with subprocess.Popen(command, cwd=tmp_path, env=env, start_new_session=True, **streams):
            os.close(terminal)
            shown = b""
            with contextlib.suppress(OSError):  # which is how a terminal ends
                while chunk := os.read(screen, 4096):
                    shown += chunk
        os.close(screen)
        assert "éЖ模" in re.sub(r"\x1b\[[0-9;?]*[A-Za-z]| ", "", shown.decode())


def test_outputs_get_names_that_windows_allows(windows, tmp_path):
    ports = [("x", name, "float32", [1]) for name in ["aux", "COM1.a", "Éa", "éA"]]
    (tmp_path / "m.onnx").write_bytes(tiny_models.echo(*ports))
    np.save(tmp_path / "x.npy", np.float32([7]))
    windows.run("tenon", "run", "m.onnx", "--input", "x=x.npy", "--output-dir", "a\\b")
    saved = {path.stem: np.load(path).tolist() for path in (tmp_path / "a/b").iterdir()}
    assert saved == {name: [7] for name in ["_aux", "_COM1.a", "Éa", "éA_2"]}


def test_inspect_reads_folders_and_wheels(windows, tmp_path):
    (tmp_path / NAME / "inner").mkdir(parents=True)
    (tmp_path / NAME / "inner" / f"{NAME}.dll").write_bytes(
        binaries.pe(".nv_fatb", binaries.fatbin("sm_75"))
    )
    with zipfile.ZipFile(tmp_path / "a.whl", "w", zipfile.ZIP_DEFLATED) as wheel:
        wheel.writestr("a.so", binaries.gpu_library("sm_86"))
    for path, target in [(NAME, "sm_75"), ("a.whl", "sm_86")]:
        report = json.loads(windows.run("tenon", "inspect", path, "--json").stdout)
        assert report["cubins"] == [target]


def test_a_plugins_library_is_taken_only_from_beside_it(windows, tmp_path):
    windows.programs = shutil.copytree(windows.programs, tmp_path / "bin")
    shutil.move(windows.programs / "libscipy_openblas.dll", tmp_path)
    report = windows.check(WINEPATH=windows_path(tmp_path))
    assert passed_backends(report) == ["simd", "reference"]
    finding = report["findings"][-1]
    assert finding["code"] == "library_missing"
    assert "needs libscipy_openblas.dll" in finding["cause"]

    plugin = windows.programs / "libtenon_openblas.dll"
    plugin.write_bytes(plugin.read_bytes()[:5000])
    assert windows.check()["findings"][-1]["code"] == "library_corrupt"


def test_a_program_builds_against_the_zip(windows, unpacked_zip, tmp_path):
    sources = [ROOT / "examples/host/main.c", f"-I{unpacked_zip}/include", f"-L{unpacked_zip}/lib"]
    compiler = TOOLS / "x86_64-w64-mingw32-gcc"
    subprocess.run([compiler, *sources, "-ltenon", "-o", tmp_path / "host.exe"], check=True)
    search_path, windows.programs = windows_path(windows.programs), tmp_path
    double = [onnx.helper.make_node("Add", ["x", "x"], ["y"])]
    onnx.save(
        tiny_models.build(double, [("x", "float32", [3])], [("y", "float32", [3])]),
        tmp_path / "m.onnx",
    )
    assert windows.run("host", "m.onnx", WINEPATH=search_path).stdout.split() == ["2"] * 3
