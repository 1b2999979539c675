"""Gradients and all-reduces. See docs/training.md."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from . import _native, ops
from ._errors import InvalidArgumentError
from ._graph import Node, Value, write_graph


class _Gradients(Node):
    """Its inputs are y and then the xs."""

    def write(self, graph: _native.Graph, inputs: Sequence[int]) -> list[int]:
        results = np.empty(len(inputs) - 1, np.int32)
        _native.add_gradients(graph, inputs[0], np.array(inputs[1:], np.int32), results)
        return [int(result) for result in results]


def gradients(y: Value, xs: Sequence[Value]) -> tuple[Value, ...]:
    """The gradient of the sum of y's elements, by each of xs."""
    if isinstance(xs, Value) or not all(isinstance(value, Value) for value in [y, *xs]):
        raise InvalidArgumentError("gradients takes a value and a list of values")
    node = _Gradients([y, *xs])
    results = tuple(Value(node, index, x.dtype, x.shape) for index, x in enumerate(xs))
    write_graph(results)  # An op without a rule raises here, and not only in compile.
    return results


def all_reduce(values: Sequence[Value], *, across_ranks: bool = False) -> tuple[Value, ...]:
    """The sum of the values, once on each value's device."""
    return ops.all_reduce(*values, outputs=len(values), across_ranks=across_ranks)


def ranks() -> tuple[int, int]:
    """This process's rank and the number of ranks: (0, 1) unless mpirun or srun started it."""
    return _native.ranks()
