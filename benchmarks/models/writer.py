"""A few lines of convenience over onnx.helper."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

Array = NDArray[Any]
Shapes = Mapping[str, Sequence[int | str]]


class GraphWriter:
    """Collects the nodes of a float32 graph. An array given as an input becomes an initializer."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.initializers: list[onnx.TensorProto] = []

    def add(self, op: str, *inputs: str | Array, output: str = "", **attributes: Any) -> str:
        """Appends a node and returns the name of its output."""
        name = f"{op.lower()}_{len(self.nodes)}"
        names = [x if isinstance(x, str) else self._constant(x) for x in inputs]
        self.nodes.append(helper.make_node(op, names, [output or name], name, **attributes))
        return output or name

    def serialize(self, name: str, inputs: Shapes, outputs: Shapes) -> bytes:
        graph = helper.make_graph(
            self.nodes, name, _declare(inputs), _declare(outputs), self.initializers
        )
        model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
        return bytes(model.SerializeToString())

    def _constant(self, array: Array) -> str:
        name = f"constant_{len(self.initializers)}"
        stored = array.astype(np.float32) if array.dtype.kind == "f" else array
        self.initializers.append(numpy_helper.from_array(stored, name))
        return name


def _declare(shapes: Shapes) -> list[onnx.ValueInfoProto]:
    return [helper.make_tensor_value_info(n, onnx.TensorProto.FLOAT, s) for n, s in shapes.items()]
