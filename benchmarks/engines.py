"""The runtimes under comparison, behind one interface, and what it means for two to agree."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path

import numpy as np

from .inputs import Tensors

# The largest difference allowed between two runtimes, as a share of the largest output value.
TOLERANCE = 1e-4


@dataclass(frozen=True)
class Runner:
    """A loaded model with its inputs."""

    call: Callable[[], object]  # The runtime's own call, with nothing around it to time.
    outputs: Callable[[], Tensors]


@dataclass(frozen=True)
class Engine:
    module: str
    load: Callable[[Path, Tensors, int], Runner]  # Takes the model, its inputs and a thread count.

    def version(self) -> str:
        return str(import_module(self.module).__version__)


def load_tenon(path: Path, inputs: Tensors, threads: int) -> Runner:
    import tenon

    call = partial(tenon.load(path, device="/cpu:0", threads=threads).run, inputs)
    return Runner(call, call)


def load_onnxruntime(path: Path, inputs: Tensors, threads: int) -> Runner:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    call = partial(session.run, names, inputs)
    return Runner(call, lambda: dict(zip(names, call(), strict=True)))


TENON = Engine("tenon", load_tenon)
PEERS = (Engine("onnxruntime", load_onnxruntime),)


def disagreement(actual: Tensors, expected: Tensors) -> float:
    """The largest difference in any output, as a share of that output's largest expected value.

    It is infinite if names, shapes or types differ, or if a value is not finite.
    """
    if actual.keys() != expected.keys():
        return np.inf
    worst = 0.0
    for name, wanted in expected.items():
        got = actual[name]
        if got.shape != wanted.shape or got.dtype != wanted.dtype:
            return np.inf
        share = float(np.abs(got.astype(np.float64) - wanted).max() / np.abs(wanted).max())
        worst = max(worst, share if np.isfinite(share) else np.inf)
    return worst
