"""The benchmark's output: a Markdown table, printed a line at a time."""

import os
import platform
import re
from collections.abc import Sequence
from pathlib import Path
from statistics import median

from .engines import Engine

COLUMNS = (
    ("Row", 13),
    ("Threads", 7),
    ("Peer", 11),
    ("tenon min", 9),
    ("median", 9),
    ("Peer min", 9),
    ("median", 9),
    ("Ratio min", 9),
    ("median", 6),
    ("Difference", 10),
)


def processor_name() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    found = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    return found[1] if found else platform.machine()


def format_seconds(seconds: float) -> str:
    value, unit = (seconds * 1e3, "ms") if seconds >= 1e-3 else (seconds * 1e6, "us")
    return f"{value:.{2 if value < 100 else 0}f} {unit}"


def print_cells(cells: Sequence[str]) -> None:
    padded = (cell.ljust(width) for cell, (_, width) in zip(cells, COLUMNS, strict=True))
    print("|", " | ".join(padded), "|", flush=True)


def print_header(engines: Sequence[Engine]) -> None:
    versions = ", ".join(f"{engine.module} {engine.version()}" for engine in engines)
    print(f"{versions}; fp32 on {processor_name()}, {os.cpu_count()} logical CPUs")
    print("A ratio is the peer's time over tenon's: above 1, tenon is faster.\n")
    print_cells([title for title, _ in COLUMNS])
    print_cells(["-" * width for _, width in COLUMNS])


def print_result(
    labels: Sequence[str], ours: Sequence[float], theirs: Sequence[float], difference: str
) -> None:
    times = [format_seconds(pick(samples)) for samples in (ours, theirs) for pick in (min, median)]
    ratios = [f"{min(theirs) / min(ours):.2f}", f"{median(theirs) / median(ours):.2f}"]
    print_cells([*labels, *times, *ratios, difference])
