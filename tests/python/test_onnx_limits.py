"""Models past the stated limits are refused in little memory, and odd ones within them end."""

import subprocess

import numpy as np
import pytest
from onnx import helper

import tenon
from single_node import Node
from sketch import Sketch
from test_onnx_files import field
from test_onnx_refusals import model_of_calls

LONG = 2**40


def with_nodes(encoded):
    graph = field(11, helper.make_tensor_value_info("x", 1, [1]).SerializeToString()) + encoded
    return b"\x08\x08" + field(8, b"\x10\x11") + field(7, graph)


def node(op, *parts):
    return field(1, field(4, op) + field(1, b"x") + field(2, b"y") + b"".join(parts))


def ports(number, count):
    values = (helper.make_tensor_value_info(f"v{i}", 1, [1]) for i in range(count))
    return b"".join(field(number, value.SerializeToString()) for value in values)


def graph_passed_to_many_calls():
    """The file has 300 nodes, and its one subgraph is imported 8,192 times."""
    model = model_of_calls(12, 2, last="If")
    idle = [helper.make_node("Constant", [], []) for _ in range(256)]
    idle.append(helper.make_node("Constant", [], ["yes"], value_int=1))
    branch = helper.make_graph(idle, "branch", [], [helper.make_empty_tensor_value_info("yes")])
    model.graph.node[0].attribute.append(helper.make_attribute("branch", branch))
    for call in (call for function in model.functions for call in function.node):
        for name in ["then_branch", "else_branch"] if call.op_type == "If" else ["branch"]:
            call.attribute.add(name=name, ref_attr_name="branch")
    return model.SerializeToString()


def roi_align(region, copies=1, **attributes):
    x = np.linspace(-9, 3, 25, dtype=np.float32).reshape(1, 1, 5, 5)
    regions = np.float32([region] * copies)
    return Node("RoiAlign", x, regions, np.zeros(copies, np.int64), opset=16, **attributes)


TOO_MUCH = {
    "nodes": ("1000000 nodes", lambda: with_nodes(node(b"Relu") * 1_000_001)),
    "inlined nodes": ("1000000 nodes", lambda: model_of_calls(40, 2).SerializeToString()),
    "nodes of a graph argument": ("1000000 nodes", graph_passed_to_many_calls),
    "nesting": ("48 deep", lambda: model_of_calls(49, 1).SerializeToString()),
    "rank": ("10 dimensions", lambda: Node("Relu", np.ones([1] * 11, "f")).model("fixed")),
    "graph inputs": ("16384 inputs", lambda: with_nodes(ports(11, 16_384))),
    "node inputs": ("16384 inputs", lambda: with_nodes(node(b"Sum", field(1, b"x") * 16_384))),
    "attributes": ("256 attributes", lambda: with_nodes(node(b"Relu", field(5, b"") * 257))),
    "items": (
        "16777216 items",
        lambda: with_nodes(
            node(b"Transpose", field(5, field(1, b"perm") + field(8, bytes(2**24 + 1))))
        ),
    ),
    "samples": ("64", lambda: roi_align([0, 0, 3, 3], sampling_ratio=65).model("fixed")),
    "operands": ("256 inputs", lambda: with_nodes(node(b"Einsum", field(1, b"x") * 256))),
}
MOST_MEMORY = 256 << 20


@pytest.mark.parametrize("limit", TOO_MUCH)
def test_a_model_past_a_limit_is_refused_in_little_memory(build_dir, tmp_path, limit):
    words, build = TOO_MUCH[limit]
    path = tmp_path / "model.onnx"
    path.write_bytes(build())
    bounded = f'ulimit -v {MOST_MEMORY >> 10}; exec "$0" inspect "$1"'
    command = ["sh", "-c", bounded, build_dir / "bin/tenon", path]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 1
    assert f"more than {words}" in result.stderr


def test_a_long_name_keeps_its_end():
    g = Sketch()
    g.output(g.Relu(g.input(g.normal(2))))
    g.nodes[0].name = "é" * 100_000 + "end"
    assert g.load().plan()["nodes"][0]["name"] == "é" * 2046 + "end"


def test_a_body_reads_many_values_that_later_nodes_compute():
    g = Sketch()
    count = 5000
    names = [f"late{i}" for i in range(count)]
    total = helper.make_empty_tensor_value_info("total")
    branch = helper.make_graph([helper.make_node("Sum", names, ["total"])], "branch", [], [total])
    g.output(g.If(g.input(np.array(True)), then_branch=branch, else_branch=branch))
    g.nodes += [helper.make_node("Constant", [], [name], value_float=2.0) for name in names]
    assert list(g.load().run(g.feeds).values()) == [2 * count]


def scan(**axes):
    each = helper.make_empty_tensor_value_info("each")
    body = helper.make_graph([], "body", [each], [each])
    return Node("Scan", np.ones(2, "f"), body=body, num_scan_inputs=1, **axes)


EXTREME_AXES = [
    scan(**{axes: [axis]})
    for axes in ("scan_input_axes", "scan_output_axes")
    for axis in (2**63 - 1, -(2**63))
]
EXTREME_AXES.append(Node("Add", *np.ones((2, 2), "f"), opset=6, broadcast=1, axis=-(2**63)))


@pytest.mark.parametrize("declaration", ["fixed", "unranked"])
@pytest.mark.parametrize("subject", EXTREME_AXES)
def test_an_extreme_axis_is_refused(subject, declaration):
    with pytest.raises(tenon.Error, match=f"node '{subject.node.op_type}_0"):
        subject.run(declaration)


def hollow(*shape):
    return np.empty(shape, np.float32)


# An empty tensor takes no memory, so nothing but the kernel stops a loop over its other axes.
BIAS = np.float32([3])
HOLLOW = {
    "conv": (
        Node("Conv", hollow(1, 0, LONG), hollow(1, 0, 1), BIAS, strides=[2**31 - 1]),
        np.full((1, 1, 513), 3, np.float32),
    ),
    "wide conv": (
        Node("Conv", hollow(1, 0, 2**20, 2**20), hollow(1, 0, 2**20, 2**20), BIAS),
        np.full((1, 1, 1, 1), 3, np.float32),
    ),
    "conv_transpose": (
        Node("ConvTranspose", hollow(1, 0, LONG), hollow(0, 1, 1), BIAS, output_shape=[2]),
        np.full((1, 1, 2), 3, np.float32),
    ),
    "unique": (Node("Unique", hollow(LONG, 2, 0), axis=1), hollow(LONG, 1, 0)),
}


@pytest.mark.parametrize("op", HOLLOW)
def test_the_long_axes_of_an_empty_input_take_no_time(op):
    subject, expected = HOLLOW[op]
    subject.check(expected, declarations=["fixed"])


def test_an_empty_tensor_splits_into_few_pieces_or_is_refused():
    g = Sketch()
    pieces = g.SplitToSequence(g.input(hollow(0, LONG)), g.input(np.array(LONG // 2)), axis=1)
    g.output(g.SequenceLength(pieces))
    model = g.load()
    assert list(model.run(g.feeds).values()) == [2]
    with pytest.raises(tenon.Error, match="too large"):
        model.run(g.feeds | {"input1": np.array(1)})


@pytest.mark.parametrize("backend", ["simd", "onednn", "reference"])
def test_a_window_far_larger_than_the_image_takes_no_time(backend):
    x = np.arange(25, dtype=np.float32).reshape(1, 1, 5, 5)
    pool = Node("MaxPool", x, auto_pad="SAME_UPPER", kernel_shape=[2**31 - 1] * 2)
    np.testing.assert_array_equal(pool.run(backend=backend), [np.full_like(x, 24)])


def test_a_window_is_checked_before_its_weight_is_packed_whatever_is_known_of_the_bias():
    g = Sketch()
    bias = g.input(g.normal(4), None)
    g.output(g.Conv(g.input(g.normal(1, 2, 6)), g.normal(4, 2, 3), bias, dilations=[2, 2]))
    with pytest.raises(tenon.InvalidModelError, match="dilations has 2 items"):
        g.load()


@pytest.mark.parametrize("mode", ["avg", "max"])
def test_a_region_far_larger_than_the_image_takes_no_time(mode):
    region = [-1000.25, -1500.25, 1999.75, 1199.75]  # No sample lies on an edge.
    [expected] = roi_align(region, mode=mode).run_peer()
    [result] = roi_align(region, copies=5000, mode=mode).run()
    np.testing.assert_allclose(result, np.broadcast_to(expected, result.shape), 1e-3)
