"""A small network with every kind of product, large enough to be shared between threads."""

import re

import numpy as np
import onnx
import onnxruntime
from onnx.helper import make_node

from tests.python.tiny_models import build

PRODUCTS = ["conv1", "conv2", "project", "scores", "mix"]


def network(random):
    def weights(*shape):
        return (random.standard_normal(shape) / np.sqrt(np.prod(shape[1:]))).astype(np.float32)

    nodes = [
        make_node("Conv", ["x", "w1", "b1"], ["c1"], "conv1", pads=[1] * 4),
        make_node("Relu", ["c1"], ["r1"]),
        make_node("MaxPool", ["r1"], ["p1"], kernel_shape=[2, 2], strides=[2, 2]),
        make_node("Conv", ["p1", "w2"], ["c2"], "conv2", pads=[1] * 4),
        make_node("Tanh", ["c2"], ["t2"]),
        make_node("Reshape", ["t2", "rows"], ["tokens"]),
        make_node("Gemm", ["tokens", "w3", "b3"], ["g"], "project", transB=1),
        make_node("LayerNormalization", ["g", "gain"], ["n"]),
        make_node("Transpose", ["g"], ["keys"]),
        make_node("MatMul", ["n", "keys"], ["s"], "scores"),
        make_node("Sigmoid", ["s"], ["gates"]),
        make_node("MatMul", ["gates", "n"], ["y"], "mix"),
    ]
    return build(
        nodes,
        [("x", "float32", [2, 3, 24, 24])],
        [("y", "float32", [80, 72])],
        w1=weights(24, 3, 3, 3),
        b1=weights(24),
        w2=weights(40, 24, 3, 3),
        rows=np.array([80, 144]),
        w3=weights(72, 144),
        b3=weights(72),
        gain=weights(72),
    )


class SmallModel:
    def __init__(self, folder):
        random = np.random.default_rng(0)
        self.proto, self.path, self.input = network(random), folder / "m.onnx", folder / "x.npy"
        onnx.save(self.proto, self.path)
        x = random.standard_normal((2, 3, 24, 24), np.float32)
        np.save(self.input, x)
        (self.expected,) = onnxruntime.InferenceSession(self.path).run(None, {"x": x})

    def compare(self, saved):
        tolerance = 2e-5 * np.abs(self.expected).max()
        np.testing.assert_allclose(np.load(saved), self.expected, rtol=0, atol=tolerance)

    def run(self, target, *options, **variables):
        """Holds the result to ONNX Runtime's, and gives the backend of each product."""
        arguments = ["--input", f"x={self.input}", "--output-dir", "out", "--log-placement"]
        log = target.run("tenon", "run", self.path, *arguments, *options, **variables).stderr
        self.compare(target.folder / "out/y.npy")
        return {name: re.search(rf"^{name} \(\w+\): \S+ (\w+)", log, re.M)[1] for name in PRODUCTS}
