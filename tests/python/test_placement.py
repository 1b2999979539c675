"""Placement from Python. The first three examples are those of TensorFlow's GPU guide."""

import logging

import numpy as np
import onnxruntime
import pytest

import tenon
from benchmarks.engines import TOLERANCE, disagreement, load_onnxruntime
from benchmarks.inputs import sentences
from benchmarks.models import model_path
from sketch import Sketch
from tenon import ops

pytestmark = pytest.mark.filterwarnings("error::tenon.TenonWarning")

CPUS = ["/cpu:0", "/cpu:1", "/cpu:2"]


@pytest.fixture(autouse=True)
def three_cpus(monkeypatch, caplog):
    monkeypatch.setenv("TENON_CPU_DEVICES", "3")
    caplog.set_level(logging.INFO, "tenon")


def evaluate(value):
    return tenon.compile({"y": value}, device="cpu", log_placement=True).run({})["y"].tolist()


def guide_product(name):
    a = tenon.constant([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]])
    return ops.matmul(a, tenon.constant([[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]]), name=name)


def test_a_long_line_of_the_log_keeps_its_end(caplog):
    name = "é" * 3000
    evaluate(guide_product(name))
    assert caplog.messages[0].startswith(f"{name} (matmul): /cpu:0 ")


def test_a_missing_gpu_gives_the_sum_one_warning_and_the_reason(caplog):
    with tenon.device("/gpu:99"):
        total = ops.add(tenon.constant([1, 2, 3]), tenon.constant([1, 2, 3]), name="c")
    with pytest.warns(tenon.TenonWarning, match="/gpu:99 cannot be used") as warnings:
        assert evaluate(total) == [2, 4, 6]
    (line,), (warning,) = caplog.messages, warnings
    assert line.startswith("c (add): /cpu:0 ")
    assert line.endswith("; asked for /gpu:99; " + str(warning.message).partition("/cpu:0: ")[2])


def test_a_product_of_constants_runs_where_it_is_put(caplog):
    with tenon.device("/cpu:1"):
        product = guide_product("c")
    assert evaluate(product) == [[22, 28], [49, 64]]
    assert [line.rpartition(" ")[0] for line in caplog.messages] == ["c (matmul): /cpu:1"]


def test_two_devices_multiply_and_a_third_adds(caplog):
    with tenon.device("/cpu:0"):
        products = []
        for index in (1, 2):
            with tenon.device(f"/cpu:{index}"):
                products.append(guide_product(f"c{index}"))
        total = ops.sum(*products, name="total")
    assert evaluate(total) == [[44, 56], [98, 128]]
    assert [line.rpartition(" ")[0] for line in caplog.messages] == [
        "c1 (matmul): /cpu:1",
        "c2 (matmul): /cpu:2",
        "c1 (copy): /cpu:1 ->",
        "c2 (copy): /cpu:2 ->",
        "total (sum): /cpu:0",
    ]


def dense_layer():
    g = Sketch()
    hidden = g.Gemm(g.input(g.normal(2, 4)), g.normal(4, 4), g.normal(4))
    g.output(g.Add(g.Relu(hidden), g.inputs[0].name))
    return g


def devices_of(model):
    return {node["name"]: node["device"] for node in model.plan()["nodes"]}


@pytest.mark.parametrize("pattern", ["gemm0", "gem*", "op:Gemm", "op:GEMM"])
def test_a_files_node_moves_whole_and_no_fusion_crosses_the_boundary(pattern):
    model = dense_layer().load(place={pattern: "/cpu:1"})
    assert devices_of(model) == {"gemm0": "/cpu:1", "relu1": "/cpu:0", "add2": "/cpu:0"}
    assert model.plan()["copies"] == [
        {"value": "gemm0_0", "from": "/cpu:1", "to": "/cpu:0", "bytes": 32}
    ]


def test_a_type_leaves_the_parts_of_other_nodes_alone():
    model = dense_layer().load(place={"op:Add": "/cpu:1"})
    assert devices_of(model) == {"gemm0": "/cpu:0", "add2": "/cpu:1"}


def test_a_type_that_only_the_plan_shows_can_be_placed():
    assert devices_of(dense_layer().load(place={"op:fc": "/cpu:1"}))["gemm0"] == "/cpu:1"
    later = dense_layer().load(place={"op:fc": "/cpu:1", "gemm0": "/cpu:2"})
    assert devices_of(later)["gemm0"] == "/cpu:2"


def test_a_pattern_that_matches_nothing_warns():
    with pytest.warns(tenon.TenonWarning, match="'conv\\*' matches no node"):
        dense_layer().load(place={"conv*": "/cpu:1"})


def random_graph(seed):
    """Branches, shared values, views, shape arithmetic and sizes that only the run tells."""
    g = Sketch(seed)
    values = [g.input(g.normal(3, 6), ["rows", 6]) for _ in range(2)]

    def pick():
        return values[g.random.integers(max(0, len(values) - 6), len(values))]

    def through_view(x):
        return g.Reshape(g.Relu(g.Reshape(x, [-1, 2, 3])), g.Shape(x))

    def through_selection(x):
        return g.Add(x, g.ReduceSum(g.Compress(x, [True, False, True, True, False, True], axis=1)))

    def through_halves(x):
        return g.Concat(*reversed(g.Split(x, axis=1, outputs=2)), axis=1)

    def attention(query, key, value):
        # Bounded scores keep the softmax from magnifying rounding errors.
        return g.MatMul(g.Softmax(g.MatMul(g.Tanh(query), g.Transpose(g.Tanh(key)))), value)

    makers = [
        lambda: g.Add(pick(), pick()),
        lambda: g.Mul(g.Tanh(pick()), pick()),
        lambda: g.Relu(g.Gemm(pick(), g.normal(6, 6) / 3, g.normal(6))),
        lambda: attention(pick(), pick(), pick()),
        lambda: g.Sum(pick(), pick(), g.Neg(g.normal(6))),
        lambda: g.Identity(pick()),
        lambda: through_view(pick()),
        lambda: through_selection(g.Sigmoid(pick())),
        lambda: through_halves(pick()),
    ]
    for _ in range(g.random.integers(3, 20)):
        values.append(makers[g.random.integers(len(makers))]())
    g.output(values[-1], *g.random.choice(values[2:], 2).tolist())
    return g


@pytest.mark.parametrize("first_seed", range(0, 300, 50))
def test_random_placements_give_the_single_device_result(first_seed):
    for seed in range(first_seed, first_seed + 50):
        g = random_graph(seed)
        session = onnxruntime.InferenceSession(g.model().SerializeToString())
        whole = g.load()
        split = g.load(place={node.name: g.random.choice(CPUS) for node in g.nodes})
        moves = [(copy["value"], copy["to"]) for copy in split.plan()["copies"]]
        assert len(set(moves)) == len(moves), seed
        for rows in (3, 40, 3):
            feeds = {name: g.normal(rows, 6) for name in g.feeds}
            single = whole.run(feeds)
            assert disagreement(split.run(feeds), single) <= 1e-5, seed
            expected = dict(zip(g.outputs, session.run(None, feeds), strict=True))
            assert disagreement(single, expected) <= TOLERANCE, seed


def test_a_failure_on_another_device_is_reported_and_the_model_lives_on():
    index = tenon.input("index", np.int64, [1])
    with tenon.device("/cpu:1"):
        picked = ops.gather(tenon.constant([1.0, 2.0]), index, name="pick")
    model = tenon.compile({"y": -picked + ops.cast(index, to="float32")}, device="/cpu:0")
    with pytest.raises(tenon.InvalidArgumentError, match=r"'pick'.* on /cpu:1"):
        model.run({"index": np.array([2])})
    assert model.run({"index": np.array([1])})["y"].tolist() == [-1]


def test_minilm_split_by_layer_matches_and_copies_only_the_state_and_the_mask():
    inputs = sentences([16, 9])
    model = tenon.load(
        model_path("minilm"),
        device="/cpu:0",
        place={"/encoder/layer.[3-5]/*": "/cpu:1"},
        shapes={name: array.shape for name, array in inputs.items()},
    )
    expected = load_onnxruntime(model_path("minilm"), inputs, 1).outputs()
    assert disagreement(model.run(inputs), expected) <= TOLERANCE
    plan = model.plan()
    assert sorted((c["from"], c["to"], c["bytes"]) for c in plan["copies"]) == [
        ("/cpu:0", "/cpu:1", 2 * 16 * 4),
        ("/cpu:0", "/cpu:1", 2 * 16 * 384 * 4),
    ]
    three_layers = 3 * (4 * 384 * 384 + 2 * 384 * 1536) * 4
    assert three_layers <= plan["memory"]["/cpu:1"]["weights"] < 1.05 * three_layers
    assert 8 <= model.plan("dot").count("label=") <= 16
