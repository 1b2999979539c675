"""Times tenon beside its peers, and fails if their outputs differ."""

import argparse
import os
import sys
from fnmatch import fnmatch
from functools import partial

from .engines import PEERS, TENON, TOLERANCE, disagreement
from .models import model_path
from .report import print_header, print_result
from .rows import ROWS
from .timing import interleave, time_calls, time_import

ENGINES = (TENON, *PEERS)
IMPORT_ROW = "import"


def bench_model(name: str, threads: int, rounds: int) -> bool:
    """Prints a row's result against each peer, and returns whether all outputs agree."""
    path, inputs = model_path(ROWS[name].model), ROWS[name].inputs()
    runners = [engine.load(path, inputs, threads) for engine in ENGINES]
    ours, *others = interleave([partial(time_calls, runner.call) for runner in runners], rounds)
    outputs = runners[0].outputs()
    differences = [disagreement(outputs, runner.outputs()) for runner in runners[1:]]
    for peer, theirs, difference in zip(PEERS, others, differences, strict=True):
        verdict = f"{difference:.0e}" + ("" if difference <= TOLERANCE else " WRONG")
        print_result([name, str(threads), peer.module], ours, theirs, verdict)
    return max(differences) <= TOLERANCE


def bench_import(rounds: int) -> None:
    ours, *others = interleave([partial(time_import, engine.module) for engine in ENGINES], rounds)
    for peer, theirs in zip(PEERS, others, strict=True):
        print_result([IMPORT_ROW, "", peer.module], ours, theirs, "")


def parse_arguments() -> argparse.Namespace:
    names = [*ROWS, IMPORT_ROW]
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("rows", nargs="*", default=names, help=f"globs over: {', '.join(names)}")
    parser.add_argument("--threads", type=int, action="append", help="repeatable; default 1 and 2")
    parser.add_argument("--rounds", type=int, default=7, help="turns for each runtime; default 7")
    arguments = parser.parse_args()
    arguments.threads = arguments.threads or [1, 2]
    if min(arguments.rounds, *arguments.threads) < 1:
        parser.error("--rounds and --threads must be at least 1")
    for pattern in arguments.rows:
        if not any(fnmatch(name, pattern) for name in names):
            parser.error(f"no row matches {pattern!r}; the rows are {', '.join(names)}")
    arguments.rows = [n for n in names if any(fnmatch(n, pattern) for pattern in arguments.rows)]
    return arguments


def main() -> int:
    arguments = parse_arguments()
    # Some systems set these to pin OpenBLAS to an older processor's kernels.
    for variable in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        os.environ.pop(variable, None)

    print_header(ENGINES)
    agreements = [
        bench_model(name, threads, arguments.rounds)
        for name in arguments.rows
        if name in ROWS
        for threads in arguments.threads
    ]
    if IMPORT_ROW in arguments.rows:
        bench_import(arguments.rounds)
    if not all(agreements):
        print(f"\nOutputs differ by more than {TOLERANCE} of their largest value.", file=sys.stderr)
    return 0 if all(agreements) else 1


if __name__ == "__main__":
    sys.exit(main())
