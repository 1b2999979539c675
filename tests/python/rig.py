"""Runs commands and Python on a pretend machine with GPUs. See tests/rig/README.md."""

import inspect
import json
import os
import pickle
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import pytest

FOLDER = Path(os.environ["TENON_BUILD_DIR"]) / "rig"
ONE_GPU = "gpu=First"
TWO_GPUS = "gpu=First; gpu=Second"

needs_rig = pytest.mark.skipif(
    not (FOLDER / "twins").exists(), reason="this build has no CUDA plugin, or no rig to run it"
)

CALLER = """
import importlib, pickle, sys
module, name, arguments = pickle.load(open(sys.argv[1], "rb"))
result = getattr(importlib.import_module(module), name)(*arguments)
pickle.dump(result, open(sys.argv[1], "wb"))
"""


@dataclass
class Outcome:
    """What a process and its children did. The counters are summed over them."""

    status: int
    stdout: str
    stderr: str
    calls: Counter = field(default_factory=Counter)
    kernels: Counter = field(default_factory=Counter)
    complaints: Counter = field(default_factory=Counter)
    live: Counter = field(default_factory=Counter)
    peak_bytes: Counter = field(default_factory=Counter)
    value: object = None

    @property
    def touched(self):
        """The GPUs that got a context."""
        return sorted(map(int, self.peak_bytes))


def environment(machine, **variables):
    inherited = {key: value for key, value in os.environ.items() if not key.startswith("CUDA_")}
    return inherited | {"LD_LIBRARY_PATH": str(FOLDER), "RIG_MACHINE": machine} | variables


def run(command, machine=ONE_GPU, *, status=0, mistakes=False, cwd=None, **variables):
    """Checks the exit status unless it is None, and that the rig saw no mistake unless it may."""
    with tempfile.NamedTemporaryFile("r") as report:
        process = subprocess.run(
            list(map(str, command)),
            env=environment(machine, RIG_REPORT=report.name, **variables),
            cwd=cwd,
            capture_output=True,
            text=True,
            check=False,
        )
        outcome = Outcome(process.returncode, process.stdout, process.stderr)
        for entry in map(json.loads, report):
            for name in ("calls", "kernels", "complaints", "live", "peak_bytes"):
                getattr(outcome, name).update(entry[name])
    assert status in (None, outcome.status), outcome.stdout + outcome.stderr
    assert mistakes or not outcome.complaints, outcome.stderr
    return outcome


def python(source, machine=ONE_GPU, **options):
    return run([sys.executable, "-c", inspect.cleandoc(source)], machine, **options)


def call(function, *arguments, machine=ONE_GPU, **options):
    """Calls a module's function in a new process. What it returns is the outcome's `value`."""
    paths = [Path(inspect.getfile(function)).parent, os.environ["PYTHONPATH"], Path.cwd()]
    with tempfile.TemporaryDirectory() as folder:
        exchange = Path(folder) / "exchange"
        exchange.write_bytes(pickle.dumps((function.__module__, function.__name__, arguments)))
        command = [sys.executable, "-c", CALLER, exchange]
        outcome = run(command, machine, PYTHONPATH=os.pathsep.join(map(str, paths)), **options)
        if outcome.status == 0:
            outcome.value = pickle.loads(exchange.read_bytes())
    return outcome


def without(library, tmp_path):
    """The variables of a machine that has the rig's libraries but one, and no real toolkit."""
    folder = tmp_path / "libraries"
    folder.mkdir()
    for file in FOLDER.iterdir():
        if not file.name.startswith(library):
            (folder / file.name).symlink_to(file)
    return {
        "LD_LIBRARY_PATH": str(folder),
        "LD_PRELOAD": str(FOLDER / "librig_system.so"),
        "RIG_ROOT": str(tmp_path),
        "VIRTUAL_ENV": "",
        "CONDA_PREFIX": "",
    }
