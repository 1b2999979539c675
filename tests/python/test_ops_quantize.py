"""Quantised operators against ONNX Runtime and NumPy, with their weights fed and constant."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import tenon
from single_node import MICROSOFT, Node, assert_matches, noise

SCALE = np.float32(0.02)


def whole(dtype, *shape):
    limits = np.iinfo(dtype)
    return np.random.default_rng([1, *shape]).integers(limits.min, limits.max, shape, dtype, True)


def weight(dtype, *shape):
    """Seven bits, since ONNX Runtime's sums of eight saturate on CPUs without VNNI."""
    return whole(dtype, *shape) // 2


def scales(*shape):
    return np.abs(noise(*shape)) / 100 + np.float32(0.001)


def microsoft(op, *inputs, **attributes):
    return Node(op, *inputs, domain=MICROSOFT, **attributes)


def assert_close(result, expected, tolerance):
    """A requantised value that is nearly a half may round either way."""
    if expected.dtype.itemsize > 1:
        assert_matches(result, expected, tolerance)
        return
    assert (result.dtype, result.shape) == (expected.dtype, expected.shape)
    steps = np.abs(result.astype(int) - expected)
    assert steps.max() <= 1
    assert steps.mean() < 0.02


def check(node, fast_op=None, tolerance=1e-4):
    """`fast_op` is what simd must run once all but the first input are constants."""
    expected = node.run_peer()
    first, *rest = node.feeds
    model = onnx.load_from_string(node.model("dynamic"))
    del model.graph.input[1:]
    model.graph.initializer.extend(numpy_helper.from_array(node.feeds[n], n) for n in rest)
    loaded = tenon.load(model.SerializeToString(), device="cpu")
    with_constants = list(loaded.run({first: node.feeds[first]}).values())
    for results in (with_constants, node.run(), node.run("dynamic", backend="reference")):
        for result, wanted in zip(results, expected, strict=True):
            assert_close(result, wanted, tolerance)
    assert not fast_op or (fast_op, "simd") in kernels(loaded)


def kernels(model):
    return [(node["op"], node["backend"]) for node in model.plan()["nodes"]]


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_conversions_along_an_axis(axis):
    x = noise(3, 4, 5)
    scale, zero = scales(x.shape[axis]), whole(np.int8, x.shape[axis])
    Node("QuantizeLinear", x, scale, zero, axis=axis).check_with_peer()
    Node("DequantizeLinear", whole(np.int8, 3, 4, 5), scale, zero, axis=axis).check_with_peer()


@pytest.mark.parametrize("length", [8, 7])
def test_conversions_in_blocks(length):
    parameters, blocks = (scales(3, 2, 5), whole(np.uint8, 3, 2, 5)), {"block_size": 4}
    Node("QuantizeLinear", noise(3, length, 5), *parameters, **blocks).check_with_peer()
    Node("DequantizeLinear", whole(np.uint8, 3, length, 5), *parameters, **blocks).check_with_peer()


def test_a_scale_of_the_wrong_length_is_refused():
    with pytest.raises(tenon.Error, match="the scale"):
        Node("QuantizeLinear", noise(3, 4), scales(5)).run()


@pytest.mark.parametrize("x", [noise(7, 33), -np.abs(noise(70)), np.zeros(5, np.float32)])
def test_dynamic_quantization(x):
    Node("DynamicQuantizeLinear", x, outputs=3).check_with_peer(tolerance=0)


def test_integer_products_are_exact_beyond_float32():
    x, y = whole(np.uint8, 3, 4000) | 128, whole(np.uint8, 4000, 5) | 128
    x_zero, y_zero = np.uint8([1, 2, 3]), np.uint8([0, 1, 2, 3, 4])
    expected = (x.astype(np.int32) - x_zero[:, None]) @ (y.astype(np.int32) - y_zero)
    assert expected.min() > 2**24
    Node("MatMulInteger", x, y, x_zero, y_zero).check(expected)
    check(Node("MatMulInteger", x, y, x_zero[0], y_zero), "quantized_fc")


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
@pytest.mark.parametrize("columns", [(), (70,)], ids=["per tensor", "per column"])
def test_matrix_products(dtype, columns):
    x, x_zero, bias = whole(np.uint8, 2, 9, 37), np.uint8(120), noise(70)
    y = weight(dtype, 37, 70), scales(*columns), weight(dtype, *columns)
    check(Node("QLinearMatMul", x, SCALE, x_zero, *y, SCALE * 9, x_zero), "quantized_fc")
    check(microsoft("DynamicQuantizeMatMul", noise(2, 9, 37), *y, bias), "quantized_fc")
    check(
        microsoft("MatMulIntegerToFloat", x, y[0], SCALE, y[1], x_zero, y[2], bias), "quantized_fc"
    )
    check(Node("MatMulInteger", x, y[0], x_zero, y[2]), "quantized_fc")
    gemm = x[0], SCALE, x_zero, y[0].T.copy(), *y[1:], whole(np.int16, 70).astype(np.int32)
    check(microsoft("QGemm", *gemm, transB=1, alpha=0.5), "quantized_fc")
    check(microsoft("QGemm", *gemm, SCALE * 9, x_zero, transB=1), "quantized_fc")


@pytest.mark.parametrize("group", [1, 2, 6])
def test_convolutions(group):
    x, w, zero = whole(np.uint8, 2, 6, 9, 8), weight(np.int8, 6, 6 // group, 3, 3), np.uint8(99)
    window = {"group": group, "pads": [1, 0, 2, 1], "strides": [2, 1]}
    bias = whole(np.int16, 6).astype(np.int32)
    inputs = x, SCALE, zero, w, scales(6), np.zeros(6, np.int8), SCALE * 5, zero, bias
    check(Node("QLinearConv", *inputs, **window), "quantized_conv")
    check(Node("ConvInteger", x, w.view(np.uint8), zero, zero, **window), "quantized_conv")


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
def test_operators_between_conversions(dtype):
    x = whole(dtype, 2, 5, 7, 9), np.float32(0.0213), dtype(7)
    y, out = (whole(dtype, 7, 9), np.float32(0.0137), dtype(20)), (np.float32(0.0311), dtype(64))
    shares = np.float32(1 / 256), dtype(np.iinfo(dtype).min)
    check(microsoft("QLinearAdd", *x, *y, *out), "add")
    check(microsoft("QLinearMul", *x, *y, *out), "mul")
    check(microsoft("QLinearLeakyRelu", *x, *out, alpha=0.1), "lookup")
    check(microsoft("QLinearSigmoid", *x, *shares), "lookup")
    check(microsoft("QLinearConcat", *out, *x, x[0][:, :2], *y[1:], x[0], *out, axis=1))
    check(microsoft("QLinearWhere", noise(5, 1, 9) > 0, *x, *y, *out))
    window = {"kernel_shape": [3, 2], "pads": [1, 0, 1, 1], "strides": [2, 1]}
    for channels_last in (0, 1):
        check(microsoft("QLinearAveragePool", *x, *out, channels_last=channels_last, **window))
        check(microsoft("QLinearGlobalAveragePool", *x, *out, channels_last=channels_last))
    for opset in (11, 13):
        node = microsoft("QLinearSoftmax", *x, *shares, axis=2)
        node.node.attribute.append(helper.make_attribute("opset", opset))
        check(node)
    check(Node("MaxPool", x[0], kernel_shape=[2, 2]))


@pytest.mark.parametrize("rows", [(), (1,), (2, 9)])
@pytest.mark.parametrize("zeros", [None, whole(np.uint8, 70 * 2), noise(70 * 3) + 8])
def test_4bit_weights(rows, zeros):
    inputs = noise(*rows, 90), whole(np.uint8, 70, 3, 16), scales(70 * 3), zeros, None, noise(70)
    check(microsoft("MatMulNBits", *inputs, K=90, N=70, bits=4, block_size=32), "fc_4bit")


@pytest.mark.parametrize("bits", [2, 8])
@pytest.mark.parametrize("has_zeros", [False, True])
def test_other_widths_of_weights(bits, has_zeros):
    zeros = whole(np.uint8, 70, -(-3 * bits // 8)) if has_zeros else None
    inputs = noise(2, 9, 90), whole(np.uint8, 70, 3, 4 * bits), scales(70, 3), zeros, None
    check(microsoft("MatMulNBits", *inputs, noise(70), K=90, N=70, bits=bits, block_size=32), "fc")


def test_4bit_weights_in_reordered_blocks():
    groups = np.random.default_rng(0).permutation(np.arange(128, dtype=np.int32) // 32)
    operands, packed = (noise(3, 128), whole(np.uint8, 8, 4, 16), scales(32)), whole(np.uint8, 16)
    sizes = {"K": 128, "N": 8, "block_size": 32}
    real = np.float32([packed & 15, packed >> 4]).T.ravel()
    for zeros in (None, real):
        check(node := microsoft("MatMulNBits", *operands, zeros, groups, **sizes), "fc")
    # Beside g_idx, ONNX Runtime ignores zero points that are packed.
    microsoft("MatMulNBits", *operands, packed, groups, **sizes).check(*node.run_peer())


def test_3bit_weights_are_refused():
    inputs = noise(1, 32), whole(np.uint8, 4, 1, 12), scales(4)
    with pytest.raises(tenon.UnsupportedError, match="2, 4 or 8 bits"):
        microsoft("MatMulNBits", *inputs, K=32, N=4, bits=3, block_size=32).run()


@pytest.mark.parametrize("kind", [0, 1], ids=["fp4", "nf4"])
def test_bitsandbytes_weights(kind):
    inputs = noise(2, 3, 37), whole(np.uint8, 241), scales(31) * 100
    check(microsoft("MatMulBnb4", *inputs, K=37, N=13, block_size=16, quant_type=kind), "fc")


@pytest.mark.parametrize("columns", [(), (48,)], ids=["per tensor", "per column"])
def test_attention(columns):
    operands = whole(np.uint8, 2, 5, 16), weight(np.int8, 16, 48), noise(48), SCALE
    inputs = *operands, scales(*columns), np.int32([5, 3]), np.uint8(120), weight(np.int8, *columns)
    check(microsoft("QAttention", *inputs, num_heads=2), "quantized_fc")
    past = noise(2, 2, 2, 3, 8)
    inputs = *inputs[:5], None, *inputs[6:], past
    check(microsoft("QAttention", *inputs, num_heads=2, unidirectional=1, outputs=2))


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
def test_embed_layer_norm(dtype):
    ids, flags = np.int32([[1, 4, 2], [0, 3, 3]]), np.int32([[1, 1, 1], [1, 0, 0]])
    tables = [whole(dtype, rows, 8) for rows in (5, 6, 2)]
    inputs = ids, flags, *tables, *whole(dtype, 2, 8), flags, *scales(5), *whole(dtype, 5)
    check(microsoft("QEmbedLayerNormalization", *inputs, epsilon=0.01, outputs=2))


@pytest.mark.parametrize("shape", [(2,), (2, 24)], ids=["per tensor", "per column"])
def test_lstm_is_the_float_one_of_its_weights(shape):
    x, w, r = noise(5, 3, 7), weight(np.int8, 2, 7, 24), weight(np.int8, 2, 6, 24)
    scale, zero = scales(*shape) / 4, np.zeros(shape, np.int8)
    layer = {"hidden_size": 6, "direction": "bidirectional", "outputs": 3}
    real = [(q * scale.reshape(2, 1, -1)).transpose(0, 2, 1).copy() for q in (w, r)]
    node = microsoft("DynamicQuantizeLSTM", x, w, r, *[None] * 5, scale, zero, scale, zero, **layer)
    node.check(*Node("LSTM", x, *real, opset=14, **layer).run_peer())
    # ONNX Runtime also rounds x and the state to bytes, in steps of up to 0.02.
    check(node, "quantized_lstm", tolerance=0.02)


def load(nodes, x, outputs, **constants):
    dtype = helper.np_dtype_to_tensor_dtype(x.dtype)
    graph = helper.make_graph(
        nodes,
        "graph",
        [helper.make_tensor_value_info("x", dtype, x.shape)],
        [helper.make_empty_tensor_value_info(name) for name in outputs],
        [numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()],
    )
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid(MICROSOFT, 1)]
    model = helper.make_model(graph, opset_imports=opsets)
    return tenon.load(model.SerializeToString(), device="cpu")


def sub_byte(code, values):
    return np.array(values).astype(helper.tensor_dtype_to_np_dtype(code))


@pytest.mark.parametrize(
    ("code", "least", "most"),
    [
        (TensorProto.INT4, -8, 7),
        (TensorProto.UINT4, 0, 15),
        (TensorProto.INT2, -2, 1),
        (TensorProto.UINT2, 0, 3),
    ],
)
def test_4bit_and_2bit_tensors(code, least, most):
    x, w = noise(5, 7) * 3, np.random.default_rng(0).integers(least, most + 1, (3, 7))
    nodes = [
        helper.make_node("Identity", ["zero"], ["z"]),
        helper.make_node("QuantizeLinear", ["x", "s", "z"], ["q"]),
        helper.make_node("DequantizeLinear", ["q", "s", "z"], ["a"]),
        helper.make_node("QuantizeLinear", ["x", "s"], ["p"], output_dtype=code),
        helper.make_node("DequantizeLinear", ["p", "s"], ["b"]),
        helper.make_node("Transpose", ["w"], ["t"]),
        helper.make_node("DequantizeLinear", ["t", "s"], ["c"]),
    ]
    constants = {"s": np.float32(0.25), "zero": sub_byte(code, 1), "w": sub_byte(code, w)}
    results = load(nodes, x, "abc", **constants).run({"x": x})
    np.testing.assert_array_equal(results["a"], np.round(x * 4).clip(least - 1, most - 1) / 4)
    np.testing.assert_array_equal(results["b"], np.round(x * 4).clip(least, most) / 4)
    np.testing.assert_array_equal(results["c"], w.T / 4)
    with pytest.raises(tenon.UnsupportedError, match=r"input 1 cannot be u?int[24]"):
        load([helper.make_node("CastLike", ["x", "w"], ["y"])], x, "y", w=constants["w"])


def test_products_share_one_quantization():
    x, w = noise(4, 8), weight(np.int8, 8, 8)
    nodes = [
        helper.make_node("DynamicQuantizeMatMul", ["x", name, "s"], [name * 2], domain=MICROSOFT)
        for name in "ab"
    ]
    model = load(nodes, x, ["aa", "bb"], a=w, b=-w, s=SCALE)
    (expected,) = microsoft("DynamicQuantizeMatMul", x, w, SCALE).run_peer()
    assert_matches(model.run({"x": x})["bb"], -expected)
    ops = [op for op, _ in kernels(model)]
    assert (ops.count("choose_quantization"), ops.count("quantize")) == (1, 1)


def test_weights_alone_are_dequantized_at_load():
    x, w = noise(4, 8), weight(np.int8, 8, 5)
    nodes = [
        helper.make_node("DequantizeLinear", ["q", "s"], ["w"]),
        helper.make_node("MatMul", ["x", "w"], ["y"]),
    ]
    model = load(nodes, x, ["y", "w"], q=w, s=SCALE)
    assert_matches(model.run({"x": x})["y"], x @ (w * SCALE))
    assert ("fc", "simd") in kernels(model)
    assert "dequantize" not in dict(kernels(model))


def test_half_nodes_run_in_float32_between_two_casts():
    x, w = noise(4, 8, dtype=np.float16), noise(8, 8, dtype=np.float16)
    nodes = [
        helper.make_node("MatMul", ["x", "w"], ["a"]),
        helper.make_node("Softmax", ["a"], ["b"]),
        helper.make_node("Add", ["b", "x"], ["y"]),
    ]
    model = load(nodes, x, ["y"], w=w)
    powers = np.exp(x.astype(float) @ w)
    expected = powers / powers.sum(1, keepdims=True) + x
    assert_matches(model.run({"x": x})["y"], expected.astype(np.float16), 1e-3)
    assert kernels(model) == [(op, "simd") for op in ("cast", "fc", "softmax", "add", "cast")]


def test_a_models_own_cast_to_half_still_rounds():
    x = noise(40)
    nodes = [
        helper.make_node("Cast", ["x"], ["a"], to=TensorProto.FLOAT16),
        helper.make_node("Neg", ["a"], ["b"]),
        helper.make_node("Cast", ["b"], ["y"], to=TensorProto.FLOAT),
    ]
    assert_matches(load(nodes, x, ["y"]).run({"x": x})["y"], -np.float32(np.float16(x)), 0)


INDICES = np.array([[4, -1, 0], [2, 99, -99]])


@pytest.mark.parametrize("bits", [2, 4, 8])
@pytest.mark.parametrize("has_zeros", [False, True])
def test_gather_from_blocks_of_bytes(bits, has_zeros):
    random = np.random.default_rng(bits)
    table = random.integers(256, size=(5, 48 * bits // 8), dtype=np.uint8)
    zeros = random.integers(256, size=(5, -(-3 * bits // 8)), dtype=np.uint8)
    inputs = table, INDICES, noise(5, 3), *[zeros] * has_zeros
    node = Node("GatherBlockQuantized", *inputs, domain=MICROSOFT, bits=bits, block_size=16)
    node.check_with_peer(declarations=("fixed", "dynamic"))


@pytest.mark.parametrize(("axis", "blocked_axis"), [(0, 0), (0, 1), (1, 0), (1, 1)])
@pytest.mark.parametrize(("dtype", "low"), [("int4", -8), ("uint4", 0)])
def test_gather_from_blocks_of_nibbles(axis, blocked_axis, dtype, low):
    random = np.random.default_rng(0)
    blocks = (2, 20) if blocked_axis == 0 else (20, 2)
    table, zeros = (random.integers(low, low + 16, shape) for shape in [(20, 20), blocks])
    attributes = {"gather_axis": axis, "quantize_axis": blocked_axis, "block_size": 16}
    inputs = table, INDICES, noise(*blocks), zeros
    node = Node("GatherBlockQuantized", *inputs, domain=MICROSOFT, **attributes)
    narrow = {name: node.feeds.pop(name).astype(dtype) for name in ("x0", "x3")}
    model = onnx.load_from_string(node.model("fixed"))
    model.graph.initializer.extend(onnx.numpy_helper.from_array(a, n) for n, a in narrow.items())
    node.model = lambda _: model.SerializeToString()
    node.check_with_peer(declarations=["fixed"])
