"""Rows with no peer: the matrix product against the peak, and how time and memory grow."""

import os
import subprocess
import sys
import time
from functools import partial
from operator import methodcaller
from pathlib import Path

import numpy as np

import tenon

from .engines import count_flops
from .inputs import Tensors, features, sentences
from .models import model_path
from .models.hub import CACHE
from .models.writer import GraphWriter
from .native import time_fma, vector_isa
from .timing import Turn, interleave, time_calls

PRODUCTS = ((128, 384, 1536), (512, 1024, 1024))


def print_product_shares(rounds: int) -> None:
    for m, k, n in PRODUCTS:
        x, weight = features(m, k)["input"], features(k, n, seed=1)["input"]
        product = tenon.input("x", "float32", [m, k]) @ weight
        model = tenon.compile({"y": product}, device="cpu", threads=1)
        np.testing.assert_allclose(model.run({"x": x})["y"], x.astype(float) @ weight, atol=1e-3)
        turns: list[Turn] = [partial(time_calls, partial(model.run, {"x": x})), time_fma]
        ours, peak = (min(samples) for samples in interleave(turns, rounds))
        rate = 2 * m * k * n / ours
        cells = vector_isa(), f"{m}x{k}x{n}", f"{rate / 1e9:.0f}", f"{1e-9 / peak:.0f}"
        print("|", " | ".join(map(str, cells)), f"| {rate * peak:.0%} |", flush=True)


def bench_products(rounds: int) -> None:
    print(
        "\n| Instructions | Product | GFLOP/s | Peak | Share |\n|---|---|---|---|---|", flush=True
    )
    # A process reads the limit once, so each needs its own.
    for isa in sorted({"avx2", vector_isa() or ""} if vector_isa() else ()):
        command = [sys.executable, "-m", __spec__.name, str(rounds)]
        subprocess.run(command, env={**os.environ, "TENON_MAX_ISA": isa}, check=True)


def chain(nodes: int) -> Path:
    """A long graph that no fusion shortens."""
    graph, x = GraphWriter(), "input"
    for _ in range(nodes // 2 - 1):
        x = graph.add("Add", graph.add("Tanh", x), x)
    x = graph.add("Add", graph.add("Tanh", x), x, output="output")
    path = CACHE / "models" / f"chain{nodes}.onnx"
    path.write_bytes(graph.serialize("chain", {"input": [1, 64]}, {x: [1, 64]}))
    return path


def load(path: Path, inputs: Tensors) -> tenon.Model:
    shapes = {name: array.shape for name, array in inputs.items()}
    return tenon.load(path, device="cpu", threads=1, shapes=shapes)


def time_load_and_run(path: Path, inputs: Tensors) -> list[float]:
    start = time.perf_counter()
    load(path, inputs).run(inputs)
    return [time.perf_counter() - start]


def print_growth(
    name: str,
    work: float,
    turns: list[Turn],
    models: list[tenon.Model],
    rounds: int,
) -> None:
    small, large = (min(samples) for samples in interleave(turns, rounds))
    less, more = (model.plan()["memory"]["/cpu:0"]["activations"] for model in models)
    print(f"| {name} | {work:.1f} | {large / small:.1f} | {more / less:.1f} |", flush=True)


def bench_growth(rounds: int) -> None:
    print("\n| Growth, as a factor | Work | Time | Activations |\n|---|---|---|---|")
    path = model_path("minilm")
    for name, larger in (("10x128", [128] * 10), ("1x512", [512])):
        batches = [sentences([128]), sentences(larger)]
        models = [load(path, inputs) for inputs in batches]
        turns: list[Turn] = [
            partial(time_calls, partial(model.run, inputs))
            for model, inputs in zip(models, batches, strict=True)
        ]
        less, more = (count_flops(path, methodcaller("__call__", inputs)) for inputs in batches)
        work = more / less
        print_growth(f"MiniLM, 1x128 to {name}", work, turns, models, rounds)
    paths, inputs = [chain(5_000), chain(50_000)], features(1, 64)
    turns = [partial(time_load_and_run, path, inputs) for path in paths]
    models = [load(path, inputs) for path in paths]
    print_growth("Load and run, 5,000 to 50,000 nodes", 10, turns, models, rounds)


if __name__ == "__main__":
    print_product_shares(int(sys.argv[1]))
