"""Jobs of several processes under a real MPI, all on this machine."""

import json
import re
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import rig

HOST = socket.gethostname()[:63]
ONE_MACHINE = {
    "MPIR_CVAR_CH4_NETMOD": "ofi",
    "FI_PROVIDER": "tcp",
    "FI_TCP_IFACE": "lo",
    "HYDRA_IFACE": "lo",
    "OMPI_MCA_btl": "^openib,tcp",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
}
PRELUDE = """
import sys, time, numpy as np, tenon
rank, count = tenon.ranks()
x = tenon.input("x", "float64", [None])
model = tenon.compile({"sum": tenon.all_reduce([x], across_ranks=True)[0]}, device="cpu")
def total(values):
    try:
        return model.run({"x": values})["sum"]
    except tenon.Error as error:
        print(error, flush=True)
"""


@pytest.fixture
def mpirun(build_dir, monkeypatch):
    """Starts a rank for each command, with the launcher of the MPI that the build found."""
    compiler = re.search(r"MPI_C_COMPILER:\w+=(.*)", (build_dir / "CMakeCache.txt").read_text())
    for name, value in ONE_MACHINE.items():
        monkeypatch.setenv(name, value)

    def run(*commands):
        line = [word for command in commands for word in [":", "-n", "1", *command]]
        line[0] = Path(compiler[1]).with_name("mpirun")
        return subprocess.run(line, capture_output=True, text=True, timeout=120, check=False)

    return run


@pytest.fixture
def run_check(build_dir):
    return build_dir / "bin" / "run_check"


def python(program):
    return [sys.executable, "-c", PRELUDE + program]


def check_named(report, name):
    return next(check for check in report["checks"] if check["name"] == name)


def test_a_sum_of_several_chunks_reaches_every_rank(mpirun):
    program = "n = np.arange(1.2e6); print(count, (total(n * 10**rank) == n * 111).all())"
    done = mpirun(*[python(program)] * 3)
    assert (done.returncode, done.stdout.count("3"), done.stdout.count("True")) == (0, 3, 3)


def test_a_thread_that_has_ended_may_have_joined_the_job(mpirun):
    join = "import tenon, threading; t = threading.Thread(target=tenon.ranks); t.start(); t.join()"
    done = mpirun(*[[sys.executable, "-c", join + PRELUDE + "print(total([1.0]))"]] * 2)
    assert (done.returncode, done.stdout.count("[2.]")) == (0, 2), done.stderr


def test_the_thread_level_of_the_programs_own_mpi_is_respected(mpirun, build_dir):
    start = f"""import ctypes, threading
mpi = ctypes.CDLL("{build_dir / "lib/libtenon_mpi.so"}", ctypes.RTLD_GLOBAL)
funneled = 1
mpi.MPI_Init_thread(None, None, funneled, ctypes.byref(ctypes.c_int()))"""
    sums = """
other = threading.Thread(target=total, args=[[1.0]])
other.start(), other.join()
print(total([1.0]))
mpi.MPI_Finalize()"""
    done = mpirun(*[[sys.executable, "-c", start + PRELUDE + sums]] * 2)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("MPI_THREAD_SERIALIZED") == done.stdout.count("[2.]") == 2


def test_values_of_different_sizes_are_an_error_and_the_ranks_stay_in_step(mpirun):
    done = mpirun(*[python("total([1] * (rank + 1)); print(total([rank + 1]))")] * 2)
    assert done.stdout.count("differ in size, from 1 to 2 elements") == 2
    assert (done.returncode, done.stdout.count("[3.]")) == (0, 2)


def test_a_rank_that_has_left_is_named_at_once(mpirun):
    done = mpirun(python("total([1]); total([1])"), python("sys.exit(0)"))
    assert (done.returncode, done.stdout.count("rank 1 has left the job")) == (0, 2)


def test_a_stuck_rank_ends_the_job(mpirun, monkeypatch):
    monkeypatch.setenv("TENON_RANK_TIMEOUT", "1")
    done = mpirun(python("total([1]); sys.exit(1)"), python("time.sleep(1000)"))
    assert "rank 0 waited 1 s for the other ranks" in done.stdout
    assert done.returncode != 0


@rig.needs_rig
def test_a_run_that_a_gpu_fails_is_not_repeated_by_one_rank_alone(mpirun):
    program = """
import ctypes
y = tenon.input("x", "float32", [None])
model = tenon.compile({"sum": -tenon.all_reduce([y], across_ranks=True)[0]}, device="gpu")
print(total([rank + 1]), flush=True)
ctypes.CDLL("librig_gpu.so.1").rig_fail_call(ctypes.c_long(1), ctypes.c_bool(True))
print(total([rank + 1]), flush=True)
"""
    on_rig = ["env", f"LD_LIBRARY_PATH={rig.FOLDER}", f"RIG_MACHINE={rig.ONE_GPU}"]
    done = mpirun(*[on_rig + python(program)] * 2)
    assert (done.stdout.count("[-3.]"), done.stdout.count("error 719")) == (2, 2), done.stderr


def test_a_killed_rank_ends_the_job(mpirun):
    killed = python("import signal; signal.raise_signal(signal.SIGKILL)")
    assert mpirun(python("total([1])"), killed).returncode != 0


def test_run_check_gives_one_report_for_all_ranks(mpirun, run_check):
    done = mpirun([run_check], [run_check])
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("multi_machine") == 1
    assert "3 all-reduces fused into 1, by MPI" in done.stdout
    assert f"{HOST} (ranks 0-1): tenon works well" in done.stdout
    assert done.stdout.splitlines()[-1].startswith("On all 2 ranks, tenon works well on ")


def test_the_report_names_the_host_and_rank_that_have_a_problem(mpirun, run_check):
    done = mpirun([run_check, "--json"], [run_check, "--json", "--device=/gpu:63", "--require-gpu"])
    report = json.loads(done.stdout)
    assert (done.returncode, report["ok"]) == (3, False)
    assert [(rank["host"], rank["ok"]) for rank in report["ranks"]] == [(HOST, True), (HOST, False)]
    assert report["verdict"].startswith(f"1 of 2 ranks did not pass. On {HOST} (rank 1): A GPU was")
    assert check_named(report, "multi_machine")["passed"]


def test_another_ranks_findings_join_the_report(mpirun, run_check):
    done = mpirun([run_check, "--json"], [run_check, "--json", "--device=/cpu:9"])
    causes = {finding["code"]: finding["cause"] for finding in json.loads(done.stdout)["findings"]}
    assert causes["no_such_device"].startswith(f"on {HOST} (rank 1): ")


def test_a_rank_that_never_joins_does_not_hang_run_check(mpirun, run_check, tmp_path, monkeypatch):
    monkeypatch.setenv("TENON_CHECK_TIMEOUT", "1")
    # The silent rank outlasts run_check and then ends: a busy MPICH sometimes fails to kill it.
    ended = tmp_path / "ended"
    done = mpirun(
        ["sh", "-c", '"$0" --json; status=$?; touch "$1"; exit $status', run_check, ended],
        ["sh", "-c", 'until [ -e "$0" ]; do sleep 0.1; done', ended],
    )
    assert done.returncode != 0
    report, _ = json.JSONDecoder().raw_decode(done.stdout.lstrip())
    assert "waiting for every rank to start" in check_named(report, "multi_machine")["detail"]


def test_a_launch_without_the_plugin_is_a_finding(build_dir, tmp_path, monkeypatch):
    shutil.copy(build_dir / "lib" / "libtenon.so", tmp_path)
    monkeypatch.setenv("LD_PRELOAD", str(tmp_path / "libtenon.so"))
    monkeypatch.setenv("PMI_SIZE", "2")
    line = [build_dir / "bin" / "run_check", "--json"]
    report = json.loads(subprocess.run(line, capture_output=True, check=False).stdout)
    assert not report["ok"]
    assert report["findings"][-1]["code"] == "library_missing"
    assert "libtenon_mpi" in report["findings"][-1]["cause"]


def test_run_check_alone_trains_on_two_cpu_devices(run_check):
    report = json.loads(subprocess.check_output([run_check, "--json", "--device=cpu"]))
    check = check_named(report, "multi_device")
    assert (check["devices"], check["passed"], report["ranks"]) == (["/cpu:0", "/cpu:1"], True, [])
    saving = re.fullmatch(
        r"3 all-reduces fused into 1, by copies; reuse saves (\S+) of (\S+) KiB", check["detail"]
    )
    assert 0 < float(saving[1]) < float(saving[2])


def test_the_example_learns_the_same_on_one_device_two_devices_and_two_ranks(mpirun, source_dir):
    example = [sys.executable, source_dir / "examples" / "train_spirals.py"]
    printed = [
        subprocess.check_output([*example, "/cpu:0"], text=True),
        subprocess.check_output(example, text=True),
        mpirun(example, example).stdout,
    ]
    whole, *split = ([float(n) for n in re.findall(r"\d\.\d+", text)] for text in printed)
    assert whole[-1] > 0.95
    np.testing.assert_allclose(split, [whole, whole], rtol=0.01)
