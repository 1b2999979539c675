"""Reductions, in what ONNX's own cases leave out."""

import numpy as np
import pytest

import tenon
from single_node import Node, assert_matches, evaluate, noise
from tenon import ops


@pytest.mark.parametrize("keep_dims", [False, True])
@pytest.mark.parametrize("axes", [None, (0,), (-1,), (0, 2), (3, 1), (0, 1, 2, 3)])
@pytest.mark.parametrize("shape", [(2, 3, 1, 300), (2, 0, 3, 4)])
def test_reduce_sum_follows_numpy(shape, axes, keep_dims):
    x = noise(*shape)
    expected = np.sum(x, axes, np.float64, keepdims=keep_dims).astype(np.float32)
    result = evaluate(ops.reduce_sum, x, axes=axes, keep_dims=keep_dims)
    assert_matches(result, np.asarray(expected), 1e-4)


@pytest.mark.parametrize(("shape", "axis"), [((4_000_000,), 0), ((2_000_000, 2), 0)])
def test_long_sums_do_not_drift(shape, axis):
    x = np.full(shape, 0.1, np.float32)
    total = x.sum(axis, np.float64).astype(np.float32)
    Node("ReduceSum", x, [axis], keepdims=0).check(total, declarations=["fixed"])
    Node("ReduceMean", x, [axis], keepdims=0).check(x[0], declarations=["fixed"], tolerance=1e-6)


def test_half_precision_accumulates_widely():
    x = np.ones(4096, np.float16)
    Node("ReduceSum", x).check(np.float16([4096]))
    Node("CumSum", x, 0).check(np.arange(1, 4097).astype(np.float16))
    Node("ReduceL2", 300 * x[:4]).check(np.float16([600]))


def test_large_integers_stay_exact():
    x = np.array([2**60 + 1, 2**60 + 3, 2**60 + 2])
    for op, expected in [("Sum", 3 * 2**60 + 6), ("Mean", 2**60 + 2), ("Max", 2**60 + 3)]:
        Node(f"Reduce{op}", x).check([expected])
    Node("ArgMax", x).check([1])
    Node("CumSum", x, 0).check(np.cumsum(x))
    Node("ReduceMin", np.array([2**63 + 1, 5], np.uint64)).check(np.uint64([5]))


@pytest.mark.parametrize("axis", [0, 1])
def test_nan_survives_at_every_position(axis):
    x = noise(67, 67)
    np.fill_diagonal(x, np.nan)
    for op in ["ReduceMax", "ReduceMin", "ReduceLogSumExp"]:
        Node(op, x, [axis], keepdims=0).check(np.full(67, np.nan, np.float32))
    for op in ["ArgMax", "ArgMin"]:
        Node(op, x, axis=axis, keepdims=0).check(np.arange(67))


def test_an_empty_axis_gives_the_identity():
    x = np.zeros((2, 0), np.int32)
    for op, identity in [("Sum", 0), ("Prod", 1), ("Max", -(2**31)), ("Min", 2**31 - 1)]:
        Node(f"Reduce{op}", x, [1]).check(np.full((2, 1), identity, np.int32))
    with pytest.raises(tenon.Error, match="axis 1 is empty"):
        Node("ArgMax", x, axis=1).run()


def test_log_sum_exp_does_not_overflow():
    x = np.array([[1000, 1000], [-1000, -1001], [-np.inf, -np.inf], [np.inf, 0]])
    Node("ReduceLogSumExp", x, [1], keepdims=0).check(np.logaddexp(*x.T), tolerance=1e-12)


def test_no_axes_can_mean_none():
    x, none = noise(2, 3), np.zeros(0, np.int64)
    Node("ReduceSum", x, none).check(x.sum(keepdims=True))
    Node("ReduceSum", x, none, noop_with_empty_axes=1).check(x)
    Node("ReduceL2", x, none, noop_with_empty_axes=1).check(abs(x))


@pytest.mark.parametrize("op", ["Sum", "Mean", "Max", "Prod", "L1", "L2", "SumSquare", "LogSum"])
def test_axes_were_an_attribute(op):
    Node(f"Reduce{op}", abs(noise(2, 3, 4)), opset=11, axes=[-1, 0]).check_with_peer()


@pytest.mark.parametrize("shape", [(2, 3, 7), (2, 3, 4, 5), (1, 2, 3, 4, 5)])
def test_global_pools_take_any_rank(shape):
    x, axes = noise(*shape), tuple(range(2, len(shape)))
    Node("GlobalAveragePool", x).check(x.mean(axes, keepdims=True))
    Node("GlobalMaxPool", x).check(x.max(axes, keepdims=True))
    Node("GlobalLpPool", x, p=3).check(np.cbrt((abs(x) ** 3).sum(axes, keepdims=True)))


def test_an_axis_out_of_range_is_named():
    with pytest.raises(tenon.InvalidArgumentError, match="axis -3 is out of range for rank 2"):
        Node("ReduceSum", noise(2, 3), [-3]).run()
    with pytest.raises(tenon.InvalidArgumentError, match="axis 2 is out of range for rank 2"):
        Node("CumSum", noise(2, 3), 2).run()
