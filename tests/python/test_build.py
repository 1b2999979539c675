"""What the build promises: a self-contained core, and a clear word when a library is missing."""

import json
import os
import re
import subprocess

import pytest

SYSTEM_RUNTIME = re.compile(r"ld-linux|lib(c|m|dl|rt|pthread|gomp|omp)\.so")
CXX_RUNTIME = re.compile(r"lib(stdc\+\+|gcc_s)\.so")
# The linker adds these when a library that it links against has them.
LINKER_MARKS = {"__bss_start", "_edata", "_end"}


def output_of(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def exports_of(library):
    listing = output_of("nm", "--dynamic", "--defined-only", library)
    return {line.split()[-1] for line in listing.splitlines()} - LINKER_MARKS


def configure_without_onednn(source_dir, folder, ci):
    options = [f"-DTENON_ONEDNN_ROOT={folder}/empty", "-DTENON_WITH_OPENBLAS=OFF"]
    command = ["cmake", "-S", source_dir, "-B", folder, "-DTENON_FETCH_LIBRARIES=OFF", *options]
    return subprocess.run(command, capture_output=True, text=True, env={**os.environ, "CI": ci})


@pytest.mark.parametrize("backend", ["onednn", "openblas"])
def test_a_plugin_has_one_export_and_brings_its_libraries(build_dir, backend):
    plugin = build_dir / f"lib/libtenon_{backend}.so"
    assert exports_of(plugin) == {"tenon_plugin_entry"}
    loaded = dict(re.findall(r"(\S+) => (.+?)(?: \(0x|$)", output_of("ldd", plugin), re.MULTILINE))
    folders = {
        path.removesuffix(f"/{name}")
        for name, path in loaded.items()
        if not (SYSTEM_RUNTIME.match(name) or CXX_RUNTIME.match(name))
    }
    assert folders == {str(build_dir / "lib/tenon-deps")}


def test_only_dispatched_files_use_newer_instructions(build_dir):
    for entry in json.loads((build_dir / "compile_commands.json").read_text()):
        flags = re.findall(r" (-m(?:arch|avx|fma|f16c)\S*)", entry["command"])
        assert not flags or re.search(r"_avx(2|512)\.c$", entry["file"]), entry["file"]
        assert not any(flag.startswith("-march") for flag in flags), entry["file"]


def test_a_missing_library_costs_only_its_backend(source_dir, tmp_path):
    result = configure_without_onednn(source_dir, tmp_path, ci="")
    assert result.returncode == 0, result.stderr
    assert "Building without the onednn backend" in result.stderr


def test_a_missing_library_fails_under_ci(source_dir, tmp_path):
    result = configure_without_onednn(source_dir, tmp_path, ci="true")
    assert result.returncode != 0
    assert "library for the onednn backend could not be found" in result.stderr
