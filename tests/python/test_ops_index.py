"""Gathers and scatters, in what ONNX's own cases leave out."""

import numpy as np
import pytest

import tenon
from single_node import Node, noise

X = noise(3, 4, 5)


@pytest.mark.parametrize("axis", [0, 1, -1])
@pytest.mark.parametrize("indices", [-3, [[2, -1], [0, 0]], []])
def test_gather_follows_numpy(axis, indices):
    indices = np.array(indices, np.int32)
    Node("Gather", X, indices, axis=axis).check(X.take(indices, axis))


def test_indices_may_be_smaller_than_the_input():
    indices = np.array([[[3, -4], [0, 1], [2, 3]]] * 2)
    Node("GatherElements", X, indices, axis=1).check(np.take_along_axis(X[:2, :, :2], indices, 1))
    Node("ScatterElements", X, indices, noise(2, 3, 2), axis=1).check_with_peer()


def test_gather_nd_with_batches():
    indices = np.array([[[1], [-1]], [[0], [3]], [[2], [2]]])
    Node("GatherND", X, indices, batch_dims=1).check(X[np.arange(3)[:, None], indices[..., 0]])


@pytest.mark.parametrize(
    ("reduction", "function"),
    [("add", np.add), ("mul", np.multiply), ("max", np.maximum), ("min", np.minimum)],
)
@pytest.mark.parametrize(
    "values",
    [np.uint64([2**63 + 1, 3, 2**60 + 1, 7, 5]), np.float32([1, np.nan, np.nan, 2, -3])],
    ids=["large", "nan"],
)
def test_scatter_reductions_follow_numpy(reduction, function, values):
    x, updates, indices = values[:2], values[2:], np.array([0, -2, 1])
    expected = x.copy()
    with np.errstate(invalid="ignore"):
        function.at(expected, indices, updates)
    Node("ScatterElements", x, indices, updates, reduction=reduction).check(expected)
    Node("ScatterND", x, indices[:, None], updates, reduction=reduction).check(expected)


def test_scatter_of_nothing_copies():
    Node("ScatterND", X, np.zeros((0, 2), np.int64), noise(0, 5)).check(X)


def test_circular_cache_wraps_only_its_own_axis():
    cache, update = noise(5, 2), noise(5, 1)
    expected = cache.copy()
    expected[range(5), [0, 1, 0, 1, 0]] = update[:, 0]
    Node("TensorScatter", cache, update, range(5), opset=24, axis=1, mode="circular").check(
        expected
    )


@pytest.mark.parametrize("index", [3, -4, 2**62, -(2**63)])
def test_indices_are_checked(index):
    for node in [
        Node("Gather", X, [0, index]),
        Node("GatherElements", X, [[[index]]]),
        Node("GatherND", X, [[index, 0]]),
        Node("ScatterElements", X, [[[index]]], noise(1, 1, 1)),
        Node("ScatterND", X, [[index, 0]], noise(1, 5)),
    ]:
        with pytest.raises(tenon.Error, match=f"index {index} is out of range .* size 3"):
            node.run()


@pytest.mark.parametrize(
    ("node", "message"),
    [
        (Node("Gather", X[:0], [0]), "axis of size 0"),
        (Node("GatherElements", X, np.zeros((1, 5, 1), np.int64)), "larger than x on axis 1"),
        (Node("GatherND", X, [[0, 0, 0, 0]]), "4 coordinates"),
        (Node("ScatterND", X, [[0]], noise(1, 4)), r"must be float32\[1, 4, 5\]"),
        (Node("TensorScatter", X, X[:, :2], [0, 3, 0], opset=24), "does not fit at index 3"),
        (Node("ReverseSequence", X, [1, 2, 3, 4]), "length is 4; it must be from 0 to 3"),
    ],
    ids=lambda value: value if isinstance(value, str) else value.node.op_type,
)
def test_errors_name_the_cause(node, message):
    with pytest.raises(tenon.Error, match=message):
        node.run()
