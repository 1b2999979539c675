import numpy as np
import pytest

import tenon

DEVICES = ["/cpu:1", "/cpu:2", "/cpu:0"]


@pytest.fixture(autouse=True)
def three_devices(monkeypatch):
    monkeypatch.setenv("TENON_CPU_DEVICES", "3")


def spread(x, devices=DEVICES):
    """2x, 3x and so on, each on a device of its own."""
    values = []
    for factor, device in enumerate(devices, 2):
        with tenon.device(device):
            values.append(x * factor)
    return values


def sums_in(model):
    return [node for node in model.plan()["nodes"] if node["op"] == "sum"]


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("optimize", [False, True])
def test_independent_all_reduces_become_one(dynamic, optimize):
    shapes = {"a": (2, 3), "b": (), "c": (0, 2), "d": (5,)}
    feeds = {k: np.arange(1, np.prod(s) + 1, dtype="float32").reshape(s) for k, s in shapes.items()}
    outputs = {}
    for name, shape in shapes.items():
        x = tenon.input(name, "float32", [None] * len(shape) if dynamic else shape)
        # Each is used before the next is made, so fusing has to reorder.
        for device, total in zip(DEVICES, tenon.all_reduce(spread(x)), strict=True):
            with tenon.device(device):
                outputs[name + device] = total + 1
    model = tenon.compile(outputs, optimize=optimize)
    for name, result in model.run(feeds).items():
        np.testing.assert_array_equal(result, feeds[name[0]] * 9 + 1, strict=True)
    assert [len(node["fused"]) for node in sums_in(model)] == ([3] if optimize else [0] * 4)
    assert len(model.plan()["copies"]) == (4 if optimize else 16)


def test_each_result_is_on_its_values_device():
    totals = tenon.all_reduce(spread(tenon.input("x", "float32", [4])))
    plan = tenon.compile(dict(zip(DEVICES, totals, strict=True))).plan()
    assert [node["device"] for node in plan["nodes"] if "unpack" in node["name"]] == DEVICES


def test_all_reduces_stay_apart_if_one_feeds_the_other_or_they_are_unlike():
    x, n = tenon.input("x", "float32", [2]), tenon.input("n", "int64", [2])
    first = tenon.all_reduce(spread(x))[0]
    outputs = {
        "chained": tenon.all_reduce(spread(first))[1],
        "integers": tenon.all_reduce(spread(n))[2],
        "narrower": tenon.all_reduce(spread(x, DEVICES[:2]))[0],
        "elsewhere": tenon.all_reduce(spread(x, DEVICES[::-1]))[0],
    }
    model = tenon.compile(outputs)
    results = model.run({"x": [1, 2], "n": [2**55, -1]})
    assert [r.tolist() for r in results.values()] == [[81, 162], [9 * 2**55, -9], [5, 10], [9, 18]]
    assert [node["fused"] for node in sums_in(model)] == [[]] * 5


def test_inputs_and_constants_take_part_and_a_lone_process_is_the_only_rank():
    x = tenon.input("x", "float32", [2])
    total = tenon.all_reduce([x, tenon.constant([10.0, 20.0])], across_ranks=True)[1]
    assert total.numpy({"x": [1, 2]}).tolist() == [11, 22]
    assert tenon.ranks() == (0, 1)


def test_shapes_must_agree_even_if_only_a_run_tells():
    x, y = tenon.input("x", "float32", [None, None]), tenon.input("y", "float32", [None, None])
    feeds = {"x": np.ones((2, 3), "float32"), "y": np.ones((3, 2), "float32")}
    with pytest.raises(tenon.InvalidArgumentError, match=r"shape: \[2, 3\] and \[3, 2\]"):
        tenon.all_reduce([x, y])[0].numpy(feeds)
    with pytest.raises(tenon.InvalidArgumentError, match="input 1"):
        tenon.all_reduce([tenon.constant(array) for array in feeds.values()])
    with pytest.raises(tenon.InvalidArgumentError, match="an output for each"):
        tenon.ops.all_reduce(x, y)
