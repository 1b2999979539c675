"""Trains a small network to tell three spirals apart, with each batch split over several devices.

python examples/train_spirals.py                  two CPU devices
python examples/train_spirals.py /gpu:0 /gpu:1    two GPUs
mpirun -n 2 python examples/train_spirals.py      two processes, each with two CPU devices
"""

import os
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

import tenon
from tenon import ops

CLASSES, HIDDEN, POINTS, STEPS, LEARNING_RATE = 3, 32, 600, 500, 1.0
SHAPES = {"w1": (2, HIDDEN), "b1": (HIDDEN,), "w2": (HIDDEN, CLASSES), "b2": (CLASSES,)}


def spirals(random: np.random.Generator) -> tuple[NDArray[Any], NDArray[Any]]:
    classes = random.integers(CLASSES, size=POINTS)
    radius = random.uniform(0.1, 1, POINTS)
    angle = 2 * np.pi * classes / CLASSES + 4 * radius + random.normal(0, 0.2, POINTS)
    return (radius * [np.cos(angle), np.sin(angle)]).T.astype("float32"), classes


def network(points: tenon.Value, weights: dict[str, tenon.Value]) -> tenon.Value:
    hidden = ops.fc(points, weights["w1"], weights["b1"], activation="tanh")
    return ops.fc(hidden, weights["w2"], weights["b2"])


def training_step(devices: Sequence[str], weights: dict[str, tenon.Value]) -> tenon.Model:
    """A model that takes the weights and a shard per device, and gives the loss and new weights."""
    shares = []
    for index, device in enumerate(devices):
        with tenon.device(device):
            logits = network(tenon.input(f"points{index}", "float32", [None, 2]), weights)
            classes = tenon.input(f"classes{index}", "int64", [None])
            loss = ops.reduce_sum(ops.softmax_cross_entropy(logits, classes)) / POINTS
        shares.append([loss, *tenon.gradients(loss, list(weights.values()))])
    loss, *gradients = (
        tenon.all_reduce(parts, across_ranks=True)[0] for parts in zip(*shares, strict=True)
    )
    with tenon.device(devices[0]):
        updated = {
            f"new {name}": ops.sgd(weight, gradient, LEARNING_RATE)
            for (name, weight), gradient in zip(weights.items(), gradients, strict=True)
        }
    return tenon.compile({"loss": loss, **updated})


def main(devices: Sequence[str]) -> None:
    rank, rank_count = tenon.ranks()
    random = np.random.default_rng(0)  # Every rank starts from the same weights.
    arrays = {name: random.normal(0, 0.5, dims).astype("float32") for name, dims in SHAPES.items()}
    points, classes = spirals(random)
    shards: dict[str, NDArray[Any]] = {}
    for index in range(len(devices)):
        share = slice(rank * len(devices) + index, None, rank_count * len(devices))
        shards |= {f"points{index}": points[share], f"classes{index}": classes[share]}

    weights = {name: tenon.input(name, "float32", dims) for name, dims in SHAPES.items()}
    model = training_step(devices, weights)
    for step in range(STEPS):
        results = model.run(arrays | shards)
        arrays = {name: results[f"new {name}"] for name in SHAPES}
        if rank == 0 and step % 100 == 0:
            print(f"step {step}: loss {results['loss']:.5f}")

    points, classes = spirals(random)
    logits = network(tenon.constant(points), weights).numpy(arrays, device=devices[0])
    if rank == 0:
        print(f"accuracy on new points: {np.mean(logits.argmax(1) == classes):.3f}")


if __name__ == "__main__":
    os.environ.setdefault("TENON_CPU_DEVICES", "2")
    main(sys.argv[1:] or ["/cpu:0", "/cpu:1"])
