"""Small networks with seeded weights."""

from itertools import pairwise

import numpy as np

from .writer import GraphWriter

LSTM_WIDTH = 128


def lstm() -> bytes:
    """Two LSTM layers, laid out as PyTorch exports them."""
    rng = np.random.default_rng(1)
    graph = GraphWriter()
    x = "input"
    for output in ("", "output"):
        weights, recurrence = rng.normal(
            0, 1.5 / LSTM_WIDTH**0.5, (2, 1, 4 * LSTM_WIDTH, LSTM_WIDTH)
        )
        bias = rng.normal(0, 0.2, (1, 8 * LSTM_WIDTH))
        x = graph.add("LSTM", x, weights, recurrence, bias, hidden_size=LSTM_WIDTH)
        x = graph.add("Squeeze", x, np.array([1], np.int64), output=output)
    shape: list[int | str] = ["steps", "batch", LSTM_WIDTH]
    return graph.serialize("lstm", {"input": shape}, {x: shape})


def mlp() -> bytes:
    """Three dense layers: 784, 512, 256 and 10 features."""
    rng = np.random.default_rng(2)
    graph = GraphWriter()
    x = "input"
    for fan_in, fan_out in pairwise((784, 512, 256, 10)):
        weights = rng.normal(0, (2 / fan_in) ** 0.5, (fan_out, fan_in))
        last = fan_out == 10
        bias = rng.normal(0, 0.1, fan_out)
        x = graph.add("Gemm", x, weights, bias, transB=1, output="output" if last else "")
        if not last:
            x = graph.add("Relu", x)
    return graph.serialize("mlp", {"input": ["batch", 784]}, {x: ["batch", 10]})


def three_ops() -> bytes:
    """So little arithmetic that a run takes as long as the call around it."""
    rng = np.random.default_rng(3)
    graph = GraphWriter()
    x = graph.add("Mul", "input", rng.normal(size=8))
    x = graph.add("Add", x, rng.normal(size=8))
    x = graph.add("Relu", x, output="output")
    return graph.serialize("three_ops", {"input": [1, 8]}, {x: [1, 8]})
