"""Softmax, normalisations and losses, in what ONNX's own cases leave out."""

import numpy as np
import pytest

import tenon
from single_node import MICROSOFT, Node, noise


def standardised(x, axes, epsilon=1e-5):
    x = x.astype(np.float64)
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + epsilon)


@pytest.mark.parametrize("op", ["Softmax", "LogSoftmax", "Hardmax"])
@pytest.mark.parametrize("opset", [11, 13])
@pytest.mark.parametrize("attributes", [{}, {"axis": 0}, {"axis": -2}, {"axis": 2}])
def test_softmax_keeps_the_meaning_of_its_opset(op, opset, attributes):
    Node(op, noise(2, 3, 4), opset=opset, **attributes).check_with_peer()


def test_old_softmax_takes_an_empty_tensor():
    Node("Softmax", noise(2, 0, 4), opset=11).check(noise(2, 0, 4))


def test_softmax_copes_with_extreme_scores():
    x = np.float32([[1e30, 1e30], [-np.inf, 0], [-1e4, -1e4], [np.nan, 0], [-np.inf, -np.inf]])
    nan = [np.nan, np.nan]
    Node("Softmax", x).check(np.float32([[0.5, 0.5], [0, 1], [0.5, 0.5], nan, nan]))
    Node("LogSoftmax", np.float32([0, -1000])).check(np.float32([0, -1000]))


@pytest.mark.parametrize("axis", [0, 1, -2, -1])
def test_layer_norm_gives_its_statistics(axis):
    x = noise(2, 3, 4)
    scale, bias = noise(*x.shape[axis:]), noise(*x.shape[axis:], seed=1)
    Node("LayerNormalization", x, scale, bias, axis=axis, outputs=3).check_with_peer()


def test_layer_norm_broadcasts_its_scale():
    x, scale = noise(2, 3, 4), noise(2, 1, 1)
    Node("LayerNormalization", x, scale, axis=1).check(np.float32(standardised(x, (1, 2)) * scale))
    with pytest.raises(tenon.Error, match="scale does not broadcast"):
        Node("LayerNormalization", x, noise(5)).run()


def test_layer_norm_is_not_upset_by_a_large_mean():
    x = noise(3, 100) + np.float32(1000)
    node = Node("LayerNormalization", x, np.ones(100, np.float32))
    node.check(np.float32(standardised(x, -1)), tolerance=1e-3)


def test_half_precision_squares_do_not_overflow():
    x, ones = np.float16([[300, -300, 300, -300]]), np.ones(4, np.float16)
    Node("RMSNormalization", x, ones).check(np.sign(x))
    Node("LayerNormalization", x, ones).check(np.sign(x))


@pytest.mark.parametrize("shape", [(4, 6), (2, 6, 5), (2, 6, 3, 2, 2)])
def test_batch_norm_takes_any_rank(shape):
    inputs = [noise(*shape), *(abs(noise(6, seed=seed)) for seed in range(4))]
    Node("BatchNormalization", *inputs, opset=7).check_with_peer()
    Node("BatchNormalization", *inputs, opset=15).check_with_peer()
    x, scale, bias, mean, variance = inputs
    axes, column = (0, *range(2, x.ndim)), (6, *[1] * (x.ndim - 2))
    Node("BatchNormalization", *inputs, training_mode=1, momentum=0.75, outputs=3).check(
        np.float32(standardised(x, axes) * scale.reshape(column) + bias.reshape(column)),
        0.75 * mean + 0.25 * x.mean(axes),
        0.75 * variance + 0.25 * x.var(axes),
    )


@pytest.mark.parametrize("shape", [(4, 6), (2, 6, 5), (2, 6, 3, 2)])
def test_batch_norm_of_features_far_from_zero_is_tuned_and_precise(shape):
    x, mean = noise(*shape) + np.float32(1e6), np.full(6, 1e6, np.float32)
    scale, bias, variance = noise(6), noise(6, seed=1), abs(noise(6, seed=2))
    y = tenon.ops.batch_norm(tenon.input("x", x.dtype, shape), scale, bias, mean, variance)
    model = tenon.compile({"y": y}, device="cpu")
    (result,) = model.run({"x": x}).values()
    expected = (np.float64(x).swapaxes(1, -1) - mean) / np.sqrt(variance + 1e-5) * scale + bias
    np.testing.assert_allclose(result, expected.swapaxes(1, -1), 1e-5, 1e-5)
    assert {node["backend"] for node in model.plan()["nodes"]} == {"simd"}


def test_batch_norm_without_spatial_has_parameters_per_position():
    inputs = [noise(2, 3, 4), *(abs(noise(3, 4, seed=seed)) for seed in range(4))]
    Node("BatchNormalization", *inputs, opset=7, spatial=0).check_with_peer()


def test_batch_norm_keeps_parameters_that_are_wider_than_x():
    one, zero, variance = np.float32([1]), np.float32([0]), np.float32([1e6])
    Node("BatchNormalization", np.float16([[2000]]), one, zero, zero, variance).check(
        np.float16([[2]])
    )


@pytest.mark.parametrize("shape", [(2, 6, 5), (2, 6, 3, 2, 2)])
def test_instance_and_group_norm_take_any_rank(shape):
    x, scale, bias = noise(*shape), noise(6), noise(6, seed=1)
    Node("InstanceNormalization", x, scale, bias, opset=6).check_with_peer()
    groups = standardised(x.reshape(2, 3, -1), -1)
    per_group = groups * scale[:3, None] + bias[:3, None]
    per_channel = groups.reshape(2, 6, -1) * scale[:, None] + bias[:, None]
    for opset, count, expected in [(18, 3, per_group), (21, 6, per_channel)]:
        node = Node("GroupNormalization", x, scale[:count], bias[:count], opset=opset, num_groups=3)
        node.check(np.float32(expected).reshape(shape))


@pytest.mark.parametrize("size", [1, 3, 4, 9])
def test_lrn_places_its_window(size):
    x = noise(2, 6, 5)
    padded = np.pad(x * x, [(0, 0), ((size - 1) // 2, size // 2), (0, 0)])
    sums = sum(padded[:, start : start + 6] for start in range(size))
    Node("LRN", x, size=size, alpha=0.5, bias=2.0).check(x / (2 + 0.5 / size * sums) ** 0.75)


@pytest.mark.parametrize("p", [1, 2])
def test_lp_norm_leaves_zeros(p):
    Node("LpNormalization", np.float32([[0, 0], [3, -4]]), p=p).check_with_peer()


def test_an_ignored_class_costs_nothing():
    scores = np.float32([[-np.inf, -1], [-2, -3]])
    Node("NegativeLogLikelihoodLoss", scores, [-100, 1], ignore_index=-100).check(np.float32(3))
    with pytest.raises(tenon.InvalidArgumentError, match="out of range"):
        Node("NegativeLogLikelihoodLoss", scores, [0, 2]).run()


def test_the_layer_norms_of_onnx_runtime():
    x, skip, (scale, shift, bias) = noise(2, 3, 8), noise(2, 3, 8, seed=1), noise(3, 8)
    with_sum = {"domain": MICROSOFT, "epsilon": 0.01, "outputs": [True, False, False, True]}
    Node("SimplifiedLayerNormalization", x, scale, opset=17, epsilon=0.01).check_with_peer()
    Node(
        "SkipLayerNormalization", x, skip[0], scale, domain=MICROSOFT, epsilon=0.01
    ).check_with_peer()
    Node("SkipLayerNormalization", x, skip, scale, shift, bias, **with_sum).check_with_peer()
    Node("SkipSimplifiedLayerNormalization", x, skip, scale, bias, **with_sum).check_with_peer()


@pytest.mark.parametrize("full", [False, True])
def test_embed_layer_norm(full):
    ids, flags = np.int32([[1, 4, 2], [0, 3, 3]]), np.int32([[1, 1, 1], [1, 0, 0]])
    inputs = [ids, flags, noise(5, 8), noise(6, 8), noise(2, 8), *noise(2, 8, seed=1), flags, ids]
    if not full:
        inputs = [ids, None, *inputs[2:4], None, *inputs[5:7]]
    node = Node("EmbedLayerNormalization", *inputs, domain=MICROSOFT, epsilon=0.01, outputs=3)
    node.check_with_peer()
