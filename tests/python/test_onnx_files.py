"""Every ordinary way to write a model gives the plain file's result."""

import struct

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import tenon
from sketch import Sketch

RANDOM = np.random.default_rng(0)
X = RANDOM.standard_normal((2, 96), np.float32)
WEIGHT = RANDOM.standard_normal((96, 80), np.float32)  # Large enough to stay in the file.
BIAS = RANDOM.standard_normal(80, np.float32)


def plain_model():
    g = Sketch()
    g.output(g.Clip(g.Add(g.MatMul(g.input(X), WEIGHT), BIAS), "", 3.0))
    return g.model()


def assert_plain_result(source):
    model = tenon.load(source, device="cpu")
    (result,) = model.run({"input0": X}).values()
    np.testing.assert_allclose(result, np.minimum(X @ WEIGHT + BIAS, 3), atol=1e-4)
    return model


def weights_listed_as_inputs(model):
    model.ir_version = 3
    for weight in model.graph.initializer:
        model.graph.input.append(helper.make_tensor_value_info(weight.name, 1, weight.dims))


def weights_in_constant_nodes(model):
    while model.graph.initializer:
        weight = model.graph.initializer.pop()
        model.graph.node.insert(0, helper.make_node("Constant", [], [weight.name], value=weight))


def typed_fields(model):
    for weight in model.graph.initializer:
        weight.float_data.extend(numpy_helper.to_array(weight).ravel())
        weight.ClearField("raw_data")


def unsorted_nodes(model):
    model.graph.node.reverse()


def unnamed_nodes(model):
    for node in model.graph.node:
        node.ClearField("name")


def negative_and_unset_dimensions(model):
    rows, columns = model.graph.input[0].type.tensor_type.shape.dim
    rows.dim_value = -1
    columns.Clear()


def no_shape(model):
    model.graph.input[0].type.tensor_type.ClearField("shape")


def stale_shapes(model):
    inner, last = model.graph.node[0].output[0], model.graph.output[0]
    model.graph.value_info.append(helper.make_tensor_value_info(inner, TensorProto.INT8, [7]))
    last.CopyFrom(helper.make_tensor_value_info(last.name, 1, [1, 1000]))


def spelt_out_domain(model):
    model.opset_import[0].domain = model.graph.node[0].domain = "ai.onnx"


def unused_domain_and_weight(model):
    model.opset_import.append(helper.make_opsetid("com.example", 3))
    model.graph.initializer.append(helper.make_tensor("labels", TensorProto.STRING, [1], [b"a"]))


def newer_versions(model):
    model.ir_version, model.opset_import[0].version = 99, 99


def skipped_inputs_at_the_end(model):
    model.graph.node[0].input.append("")
    model.graph.node[0].output.append("")


@pytest.mark.parametrize(
    "vary",
    [
        weights_listed_as_inputs,
        weights_in_constant_nodes,
        typed_fields,
        unsorted_nodes,
        unnamed_nodes,
        negative_and_unset_dimensions,
        no_shape,
        stale_shapes,
        spelt_out_domain,
        unused_domain_and_weight,
        newer_versions,
        skipped_inputs_at_the_end,
    ],
)
def test_variation_loads(vary):
    model = plain_model()
    vary(model)
    assert len(assert_plain_result(model.SerializeToString()).inputs) == 1


@pytest.mark.parametrize("padding", range(4))
def test_weights_at_any_alignment_under_a_non_ascii_path(tmp_path, padding):
    model = plain_model()
    model.producer_name = "p" * padding
    path = tmp_path / "modèle 模型.onnx"
    path.write_bytes(model.SerializeToString())
    assert_plain_result(path)


def varint(number):
    low = number & 0x7F
    return bytes([low]) if number == low else bytes([low | 0x80]) + varint(number >> 7)


def field(number, payload):
    return varint(number << 3 | 2) + varint(len(payload)) + payload


def test_lists_packed_the_other_way_and_unknown_fields():
    model = plain_model()
    bias = model.graph.initializer.pop(1)
    unknown = (
        field(900, b"\xff") + varint(901 << 3) + varint(2**63) + varint(902 << 3 | 1) + b"8" * 8
    )
    floats = b"".join(varint(4 << 3 | 5) + struct.pack("<f", number) for number in BIAS)
    header = TensorProto(name=bias.name, data_type=1).SerializeToString()
    tensor = field(1, varint(len(BIAS))) + unknown + floats + header
    graph = model.graph.SerializeToString() + field(5, tensor) + unknown
    model.ClearField("graph")
    assert_plain_result(model.SerializeToString() + unknown + field(7, graph))


@pytest.mark.parametrize("raw", [True, False])
@pytest.mark.parametrize("code", [1, 2, 3, 4, 5, 6, 7, 9, 10, 11, 12, 13, 16])
def test_constant_of_every_dtype(code, raw):
    dtype = np.dtype(helper.tensor_dtype_to_np_dtype(code))
    numbers = [np.iinfo(dtype).min, np.iinfo(dtype).max, 1] if dtype.kind in "iu" else [-1.5, 0, 3]
    expected = np.array(numbers, dtype)
    g = Sketch()
    g.initializers.append(helper.make_tensor("c", code, [3], expected, raw=raw))
    g.output("c")
    result = g.load().run()["c"]
    assert (result.dtype, result.tobytes()) == (dtype, expected.tobytes())


def move_out(weight, folder, location, offset=0, **entries):
    path = folder / location
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(b"\xff" * offset + weight.raw_data + b"\xff" * 5)
    weight.ClearField("raw_data")
    weight.data_location = TensorProto.EXTERNAL
    for key, value in {"location": location, "offset": offset, **entries}.items():
        weight.external_data.add(key=key, value=str(value))


def test_external_data_in_several_files(tmp_path, monkeypatch):
    model = plain_model()
    move_out(model.graph.initializer[0], tmp_path, "weights/größe.bin", offset=3)
    move_out(model.graph.initializer[1], tmp_path, "./bias..bin", length=BIAS.nbytes)
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    assert_plain_result(tmp_path / "model.onnx")
    monkeypatch.chdir(tmp_path)
    assert_plain_result("model.onnx")


def test_external_data_in_a_hub_cache(tmp_path):
    blobs, snapshot = tmp_path / "blobs", tmp_path / "snapshot"
    blobs.mkdir()
    snapshot.mkdir()
    onnx.save(plain_model(), snapshot / "m.onnx", save_as_external_data=True, location="m.data")
    for number, file in enumerate(list(snapshot.iterdir())):
        file.rename(blobs / str(number))
        file.symlink_to(f"../blobs/{number}")
    assert_plain_result(snapshot / "m.onnx")


def test_ports_keep_their_declared_shapes():
    g = Sketch()
    g.output(g.Relu(g.input(g.normal(2, 3, 4), ["batch", 3, None])))
    model = g.model()
    model.graph.output[0].CopyFrom(helper.make_tensor_value_info("relu0_0", 1, ["rows", 3, 4]))
    loaded = tenon.load(model.SerializeToString(), device="cpu")
    assert loaded.inputs == (("input0", "float32", ("batch", 3, None)),)
    assert loaded.outputs == (("relu0_0", "float32", ("rows", 3, 4)),)


def test_nodes_keep_their_names_and_their_parts_get_distinct_ones():
    g = Sketch()
    x = g.input(g.normal(3, 3))
    g.output(g.Relu(g.Gemm(x, x, x, beta=2.0)))
    g.nodes[1].ClearField("name")
    names = [node["name"] for node in g.load(optimize=False).plan()["nodes"]]
    assert names[-2:] == ["gemm0", "Relu_1"]
    assert len(set(names)) == len(names) == 4
    assert all(name.startswith("gemm0/") for name in names[:2])


def test_functions_are_inlined():
    leak = helper.make_node("LeakyRelu", ["a"], ["t"])
    leak.attribute.add(name="alpha", ref_attr_name="slope", type=onnx.AttributeProto.FLOAT)
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("own", 1)]
    body = [leak, helper.make_node("Clip", ["t", "", "top"], ["b"])]
    inner = helper.make_function("own", "Leak", ["a", "top"], ["b"], body, opsets, ["slope"])
    call = helper.make_node("Leak", ["a"], ["b"], domain="own")
    call.attribute.add(name="slope", ref_attr_name="rate", type=onnx.AttributeProto.FLOAT)
    default = [helper.make_attribute("rate", 0.25)]
    outer = helper.make_function("own", "Wrap", ["a"], ["b"], [call], opsets, [], default)

    g = Sketch()
    x = g.input(np.array([-4, 8], np.float32))
    g.output(g.Leak(x, 5.0, slope=0.5, domain="own"), g.Leak(x, domain="own"))
    g.output(g.Wrap(x, domain="own"), g.Wrap(x, rate=2.0, domain="own"))
    model = g.model()
    model.functions.extend([outer, inner])
    model.opset_import.append(opsets[1])
    results = tenon.load(model.SerializeToString(), device="cpu").run(g.feeds)
    np.testing.assert_allclose(list(results.values()), [[-2, 5], [-0.04, 8], [-1, 8], [-8, 8]])


def test_a_long_chain_in_reverse_order():
    length = 50_000
    g = Sketch()
    value, one = g.input(np.zeros(2, np.float32)), g.constant(1.0)
    for _ in range(length):
        value = g.Add(value, one)
    g.output(value)
    g.nodes.reverse()
    assert g.load().run(g.feeds)[value].tolist() == [length, length]
