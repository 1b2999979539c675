"""A new process loads a model and runs it once: `python -m benchmarks.cold ENGINE ROW THREADS`."""

import re
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

from .engines import ENGINES
from .rows import ROWS


class ColdStart(NamedTuple):
    seconds: float  # From after the import to the first result.
    peak_bytes: int  # What the process's peak grew by, from before the import.


def start_cold(engine: str, row: str, threads: int) -> ColdStart:
    command = [sys.executable, "-m", __spec__.name, engine, row, str(threads)]
    seconds, peak_bytes = subprocess.check_output(command).split()
    return ColdStart(float(seconds), int(peak_bytes))


def peak_bytes() -> int:
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def main(name: str, row: str, threads: str) -> None:
    engine = next(engine for engine in ENGINES if engine.module == name)
    path, inputs = ROWS[row].path(), ROWS[row].inputs()
    before = peak_bytes()
    engine.version()
    start = time.perf_counter()
    runner = engine.load(path, inputs, int(threads))
    runner.call()
    print(time.perf_counter() - start, peak_bytes() - before)


if __name__ == "__main__":
    main(*sys.argv[1:])
