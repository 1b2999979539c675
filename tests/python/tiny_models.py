"""Small ONNX models for the tests of the Python package and the commands."""

import numpy as np
from onnx import helper, numpy_helper


def declare(name, dtype, shape):
    return helper.make_tensor_value_info(
        name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape
    )


def build(nodes, inputs, outputs, **weights):
    """Inputs and outputs are (name, dtype, shape)."""
    graph = helper.make_graph(
        nodes,
        "tiny",
        [declare(*entry) for entry in inputs],
        [declare(*entry) for entry in outputs],
        [numpy_helper.from_array(array, name) for name, array in weights.items()],
    )
    return helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])


def echo(*ports):
    """Passes each (input name, output name, dtype, shape) through unchanged."""
    return build(
        [helper.make_node("Identity", [source], [target]) for source, target, _, _ in ports],
        {source: (source, dtype, shape) for source, _, dtype, shape in ports}.values(),
        [(target, dtype, shape) for _, target, dtype, shape in ports],
    ).SerializeToString()


WEIGHT = np.arange(12, dtype=np.float32).reshape(4, 3) - 5


def layer():
    """product = x @ WEIGHT and y = relu(product), for x of shape [batch, 4]."""
    return build(
        [
            helper.make_node("MatMul", ["x", "weight"], ["product"], "multiply"),
            helper.make_node("Relu", ["product"], ["y"], "rectify"),
        ],
        [("x", "float32", ["batch", 4])],
        [("y", "float32", ["batch", 3]), ("product", "float32", ["batch", 3])],
        weight=WEIGHT,
    )


def endless(length=2000):
    """A chain of products of x with itself: minutes of work for the reference backend at 512."""
    names = ["x", *(f"power{i}" for i in range(length))]
    return build(
        [helper.make_node("MatMul", [names[i], "x"], [names[i + 1]]) for i in range(length)],
        [("x", "float32", ["n", "n"])],
        [(names[-1], "float32", ["n", "n"])],
    ).SerializeToString()
