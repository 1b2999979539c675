"""Times tenon beside eager PyTorch on the first usable GPU, and fails if their outputs differ."""

import sys
from functools import partial
from statistics import median

import torch

from ..engines import TOLERANCE, disagreement
from ..report import format_seconds
from ..timing import interleave, time_calls
from .machine import RIG, usable_gpus
from .networks import network

ROWS = ("minilm", "resnet50")
# TF32 keeps 10 bits of each factor.
TOLERANCES = {"fp32": TOLERANCE, "tf32": 2e-2}
ROUNDS = 1 if RIG else 5


def configure_pytorch(precision: str) -> None:
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = precision == "tf32"


def bench(name: str, device: str, precision: str, notes: list[str]) -> bool:
    subject, flags = network(name), (f"--device={device}", f"--precision={precision}")
    torch_device = "cpu" if RIG else device.replace("/gpu", "cuda")
    configure_pytorch(precision)
    subject.module.to(torch_device)
    call = partial(subject.call_pytorch, torch_device)
    replay = subject.replay(*flags)
    difference = disagreement(replay.outputs, call())
    notes += [f"{name}, {precision}: {path}." for path in replay.slow_paths()]
    timing_flags = (*flags, "--runs=1") if RIG else flags
    turns = [
        lambda: [subject.seconds(*timing_flags)],
        lambda: [median(time_calls(call))],
    ]
    ours, theirs = map(median, interleave(turns, ROUNDS))
    times = [format_seconds(ours), format_seconds(theirs), f"{theirs / ours:.2f}"]
    agrees = difference <= TOLERANCES[precision]
    shape = "x".join(map(str, next(iter(subject.inputs.values())).shape))
    verdict = f"{difference:.0e}" + ("" if agrees else " WRONG")
    cells = [f"{name} {shape}", precision, *(["-"] * len(times) if RIG else times), verdict]
    print("|", " | ".join(cells), "|", flush=True)
    return agrees


def main() -> int:
    device, gpu = next(iter(usable_gpus().items()))
    if RIG:
        print("A rehearsal on stand-in libraries. Their times mean nothing, so none is shown.\n")
    elif not torch.cuda.is_available():
        sys.exit(f"PyTorch {torch.__version__} cannot use the GPU, so there is nothing to compare.")
    else:
        print(f"{gpu}, PyTorch {torch.__version__}; median times, from host memory to host memory.")
        print("The ratio is PyTorch's time over tenon's: above 1, tenon is faster.\n")
    print("| Model | Precision | tenon | PyTorch | Ratio | Difference |\n|---|---|---|---|---|---|")
    notes: list[str] = []
    agreements = [
        bench(name, device, precision, notes) for name in ROWS for precision in TOLERANCES
    ]
    print("", *notes, sep="\n")
    return 0 if all(agreements) else 1


if __name__ == "__main__":
    sys.exit(main())
