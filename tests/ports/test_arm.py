"""The aarch64 build, under QEMU."""

import re
import subprocess

import pytest
from targets import BUILD, TOOLS, Target, backend, passed_backends, run_c_tests

CPU = "cortex-a72"
QEMU = [TOOLS / "qemu-aarch64", "-cpu", CPU]
FORKING = {
    "embedding/after_a_run": "any_thread_may_fork",
    "runtime/run": "a_child_forked_after_a_threaded_run_can_run",
}


@pytest.fixture
def arm(tmp_path):
    return Target(QEMU, BUILD / "arm/bin", tmp_path)


def test_the_c_tests():
    run_c_tests(BUILD / "arm", {"QEMU_CPU": CPU}, "--exclude-regex", f"^({'|'.join(FORKING)})$")


@pytest.mark.parametrize("name", FORKING)
def test_the_c_tests_that_fork(name):
    """QEMU 7.2 fails an assertion of its own when a child of a threaded process starts a thread.
    That excuses the one case which does so, and no other."""
    program = BUILD / "arm/tests" / f"test_{name.replace('/', '_')}"
    result = subprocess.run(
        [*QEMU, program], capture_output=True, text=True, timeout=900, check=False
    )
    log = result.stdout + result.stderr
    if "qemu_plugin_vcpu_init_hook: assertion failed" in log:
        assert set(re.findall(r"\[  FAILED  \] ([a-z_]+)", log)) == {FORKING[name]}, log
        assert "[  PASSED  ]" in log
        pytest.skip(f"this QEMU cannot run {FORKING[name]}; the other cases passed")
    assert result.returncode == 0, log


def test_run_check(arm):
    report = arm.check()
    assert passed_backends(report) == ["openblas", "reference"]
    assert backend(report, "openblas")["isa"].lower() == "cortexa72"
    assert report["verdict"].startswith("tenon works well on the CPU (OpenBLAS)")


def test_openblas_does_a_models_products(arm, model):
    assert set(model.run(arm, "--threads", 2).values()) == {"openblas"}
