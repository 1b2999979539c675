"""Elementwise ops, in what ONNX's own cases leave out."""

import numpy as np
import pytest

import tenon
from single_node import MICROSOFT, RANKED, Node, assert_matches, evaluate, noise
from sketch import Sketch
from tenon import ops

SIGNED = [np.int8, np.int16, np.int32, np.int64]
UNSIGNED = [np.uint8, np.uint16, np.uint32, np.uint64]


def edge_values(dtype):
    limits = np.iinfo(dtype)
    values = [limits.min, limits.min + 1, -7, -1, 0, 1, 2, 7, limits.max // 3, limits.max]
    return np.array([value for value in values if value >= limits.min], dtype)


def wrapped(function, x, y):
    """Applies a function of Python's exact integers to every pair, and wraps the results."""
    exact = [[function(int(a), int(b)) % 2**64 for b in y] for a in x]
    return np.array(exact, np.uint64).astype(x.dtype)


def truncated_quotient(a, b):
    return 0 if b == 0 else abs(a) // abs(b) * (-1 if (a < 0) != (b < 0) else 1)


@pytest.mark.parametrize("dtype", SIGNED + UNSIGNED)
@pytest.mark.parametrize(
    ("op", "attributes", "function"),
    [
        ("Add", {}, lambda a, b: a + b),
        ("Sub", {}, lambda a, b: a - b),
        ("Mul", {}, lambda a, b: a * b),
        ("Div", {}, truncated_quotient),
        ("Mod", {}, lambda a, b: a % b if b else 0),
        ("Mod", {"fmod": 1}, lambda a, b: a - b * truncated_quotient(a, b) if b else 0),
        ("Max", {}, max),
        ("Min", {}, min),
    ],
)
def test_integer_arithmetic_is_exact_and_never_traps(op, attributes, function, dtype):
    x = edge_values(dtype)
    Node(op, x[:, None], x, **attributes).check(wrapped(function, x, x), declarations=["fixed"])


@pytest.mark.parametrize("dtype", [np.int64, np.uint64])
@pytest.mark.parametrize(
    ("op", "function"),
    [
        ("Equal", np.equal),
        ("Less", np.less),
        ("LessOrEqual", np.less_equal),
        ("Greater", np.greater),
        ("GreaterOrEqual", np.greater_equal),
    ],
)
def test_comparisons_tell_the_largest_integers_apart(op, function, dtype):
    x = np.append(edge_values(dtype), dtype(np.iinfo(dtype).max - 1))
    Node(op, x[:, None], x).check(function(x[:, None], x))


@pytest.mark.parametrize("exponent_dtype", [np.int64, np.int8, np.float32])
def test_integer_powers_are_exact(exponent_dtype):
    bases, exponents = np.array([3, -3, 2, 1, -1, -1, 0]), [39, 39, -1, -5, -5, -4, 0]
    expected = np.array([3**39, -(3**39), 0, 1, -1, 1, 1])
    Node("Pow", bases, np.array(exponents, exponent_dtype)).check(expected)


def test_a_shift_by_the_width_or_more_leaves_nothing():
    x, by = np.full(4, 2**64 - 1, np.uint64), np.array([63, 64, 65, 2**63], np.uint64)
    Node("BitShift", x, by, direction="LEFT").check(np.array([2**63, 0, 0, 0], np.uint64))
    Node("BitShift", x, by, direction="RIGHT").check(np.array([1, 0, 0, 0], np.uint64))


def test_casts_keep_large_integers():
    large = np.array([2**63 + 2**40, 2**53 + 1], np.uint64)
    Node("Cast", large, to=7).check(large.astype(np.int64))
    Node("Cast", large, to=11).check(large.astype(np.float64), tolerance=0)
    Node("Cast", np.array([256, 0, -1]), to=9).check([True, False, True])
    Node("Cast", np.float32([-1.9, 1.9, 0.5]), to=6).check(np.int32([-1, 1, 0]))


def test_nan_survives_at_every_position():
    x = noise(67, 67)
    np.fill_diagonal(x, np.nan)
    y, low, high = noise(67, 67, seed=1), np.float32(-0.5), np.float32(0.5)
    Node("Relu", x).check(np.maximum(x, 0))
    Node("Clip", x, low, high).check(np.clip(x, low, high))
    Node("Sign", x).check(np.sign(x))
    for op, function in [("Max", np.maximum), ("Min", np.minimum)]:
        Node(op, x, y).check(function(x, y))
        Node(op, y, x).check(function(y, x))


@pytest.mark.parametrize(
    "op", ["Celu", "Elu", "HardSigmoid", "HardSwish", "Mish", "Selu", "Sigmoid", "Softplus", "Tanh"]
)
def test_activations_hold_far_from_zero(op):
    Node(op, np.float32([-1e4, -100, -20, 0, 20, 100, 1e4]), opset=22).check_with_peer()


def test_tanh_keeps_the_precision_of_float64():
    sizes = np.concatenate([np.geomspace(1e-300, 1e300, 999), np.linspace(0, 25, 9999), [np.inf]])
    x = np.concatenate([sizes, -sizes, [np.nan]])
    (result,) = Node("Tanh", x).run()
    np.testing.assert_allclose(result, np.tanh(x), rtol=1e-15, atol=0)
    np.testing.assert_array_equal(np.signbit(result[:-1]), np.signbit(x[:-1]))


@pytest.mark.parametrize(
    ("x_shape", "y_shape"),
    [((), ()), ((3, 1, 600), (4, 1)), ((2, 1, 3, 1), (1, 5, 1, 7)), ((0, 3), (1,)), ((1,), (2, 0))],
)
def test_operands_broadcast(x_shape, y_shape):
    x, y = noise(*x_shape), noise(*y_shape, seed=1)
    Node("Sub", x, y).check(x - y)
    Node("Where", y > 0, x, y).check(np.where(y > 0, x, y))
    Node("Sum", x, y, x).check(x + y + x)
    Node("Mean", y, x).check((x + y) / np.float32(2))


def test_old_opsets_keep_their_meaning():
    x, per_channel = noise(2, 3, 3), noise(3)
    Node("Add", x, per_channel, opset=6, broadcast=1, axis=1).check(
        x + per_channel[:, None], declarations=RANKED
    )
    Node("Mul", x, per_channel, opset=6, broadcast=1).check(x * per_channel)
    Node("PRelu", x, per_channel, opset=6).check(
        np.where(x < 0, x * per_channel[:, None], x), declarations=RANKED
    )
    Node("PRelu", x, per_channel, opset=7).check(np.where(x < 0, x * per_channel, x))
    Node("Clip", x, opset=6, max=0.25).check(np.minimum(x, 0.25))
    Node("Dropout", x, opset=7, ratio=0.5, outputs=2).check(x, np.ones_like(x))


def test_dropout_runs_only_where_it_drops_nothing():
    x = noise(5)
    Node("Dropout", x, np.float32(0.5), False).check(x)
    with pytest.raises(tenon.UnsupportedError, match="training mode"):
        Node("Dropout", x, np.float32(0.5), True).run()


@pytest.mark.parametrize(
    ("op", "bias", "attributes"),
    [
        ("Gelu", False, {}),
        ("BiasGelu", True, {}),
        ("FastGelu", False, {}),
        ("FastGelu", True, {}),
        ("QuickGelu", False, {}),
        ("QuickGelu", False, {"alpha": 1.0}),
    ],
)
def test_the_gelus_of_onnx_runtime(op, bias, attributes):
    inputs = [noise(2, 3, 8), noise(8)][: 1 + bias]
    Node(op, *inputs, domain=MICROSOFT, **attributes).check_with_peer()


@pytest.mark.parametrize("count", [1, 2, 40])
def test_sum_adds_a_list_of_tensors(count):
    terms = [noise(3, 100, seed=seed) for seed in range(count)]
    assert_matches(evaluate(ops.sum, *terms), np.sum(terms, 0, np.float64).astype(np.float32))
    large = [np.array([2**53 + 1, -seed]) for seed in range(count)]
    assert_matches(evaluate(ops.sum, *large), np.sum(large, 0))


@pytest.mark.parametrize(
    ("op", "inputs", "message"),
    [
        ("sum", [noise(2, 3), noise(1, 3)], r"input 1 is float32\[1, 3\].*does not broadcast"),
        ("sum", [noise(2), noise(2, dtype=np.float64)], "input 1 is float64"),
        ("add", [noise(2, 3), noise(4)], "3 meets 4"),
        ("clip", [noise(4), noise(2)], r"one element, but is float32\[2\]"),
        ("where", [noise(2) > 0, noise(2), np.arange(2)], "x is float32, but y is int64"),
        ("sqrt", [np.arange(2)], "does not take int64"),
    ],
)
def test_a_mistake_is_named(op, inputs, message):
    with pytest.raises(tenon.InvalidArgumentError, match=message):
        evaluate(getattr(ops, op), *inputs)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("optimize", [False, True])
def test_exported_atan2_on_the_negative_axis(dtype, optimize):
    g = Sketch(dtype=dtype)
    y, x = g.input(dtype([0, 0, 1, -1, 1])), g.input(dtype([-2, 2, -1, -1, 1]))
    zero, pi = g.CastLike(0.0, y), g.CastLike(np.pi, y)
    angle = g.Atan(g.Div(y, x))
    up, down = g.Add(angle, pi), g.Sub(angle, pi)
    g.output(g.Where(g.Less(x, zero), g.Where(g.Greater(y, zero), up, down), angle))
    g.output(g.Where(g.Greater(g.Neg(y), zero), up, down))
    mended, other = g.load(optimize=optimize).run(g.feeds).values()
    np.testing.assert_allclose(mended, np.arctan2(*g.feeds.values()), 1e-6)
    np.testing.assert_allclose(other[:2], -np.pi, 1e-6)
