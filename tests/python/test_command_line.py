"""The tenon command: usage, exit statuses, JSON, and what it prints."""

import json
import subprocess

import numpy as np
import pytest
from onnx import TensorProto, helper

import tenon
import tiny_models
from tiny_models import WEIGHT, echo

X = np.arange(8, dtype=np.float32).reshape(2, 4) - 3


@pytest.fixture(autouse=True)
def layer(tmp_path):
    (tmp_path / "layer.onnx").write_bytes(tiny_models.layer().SerializeToString())
    np.save(tmp_path / "x.npy", X)


def test_run_summarises_and_saves(cli, tmp_path):
    result = cli("run", "layer.onnx", "--input", "x=x.npy", "--output-dir=out/deep")
    product = X @ WEIGHT
    statistics = f"min {product.min():g}, max {product.max():g}, mean {product.mean():g}"
    assert f"product: float32 [2, 3], {statistics}" in result.stdout
    assert result.stderr == ""
    np.testing.assert_array_equal(np.load(tmp_path / "out/deep/product.npy"), product, strict=True)
    assert sorted(path.name for path in tmp_path.glob("out/deep/*")) == ["product.npy", "y.npy"]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("", "Usage"),
        ("walk", "walk"),
        ("run", "MODEL"),
        ("run layer.onnx extra", "extra"),
        ("run layer.onnx --devise cpu", "--devise"),
        ("run layer.onnx --device", "needs a value"),
        ("run layer.onnx --device --strict", "needs a value"),
        ("run absent.onnx --device tpu:0", "/gpu:"),
        ("run layer.onnx --backend mkl", "openblas"),
        ("run layer.onnx --threads 0", "--threads"),
        ("run layer.onnx --threads 2x", "--threads"),
        ("run layer.onnx --strict=yes", "no value"),
        ("run layer.onnx --place multiply", "multiply"),
        ("run layer.onnx --memory-limit lots", "lots"),
        ("run layer.onnx --shape x=2by4", "2by4"),
        ("run layer.onnx --input x=", "NAME=FILE"),
        ("run layer.onnx --input x=x.npy --input x=x.npy", "twice"),
        ("run layer.onnx --input x=x.npy --shape x=3x4", "[2, 4]"),
        ("plan layer.onnx --json --dot", "only one"),
        ("devices now", "now"),
    ],
)
def test_wrong_usage_is_status_2(cli, line, words):
    result = cli(*line.split(), status=2)
    assert words in result.stderr
    assert result.stdout == ""


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("run absent.onnx", ["absent.onnx"]),
        ("inspect x.npy", ["x.npy"]),
        ("run layer.onnx --input x=absent.npy", ["absent.npy"]),
        ("run layer.onnx --input z=x.npy", ["z", "x"]),
        ("bench layer.onnx --input x=wide.npy --json", ["batch, 4", "2, 5"]),
        ("run layer.onnx --output-dir x.npy", ["x.npy", "directory"]),
    ],
)
def test_a_failure_is_status_1(cli, tmp_path, line, words):
    np.save(tmp_path / "wide.npy", np.zeros((2, 5), np.float32))
    result = cli(*line.split(), status=1)
    assert [word for word in words if word not in result.stderr] == []
    assert result.stdout == ""


@pytest.mark.parametrize("command", ["run", "bench", "plan"])
def test_a_required_device_that_cannot_serve_is_status_3(cli, command):
    assert "/gpu:99" in cli(command, "layer.onnx", "--device=/gpu:99", "--strict", status=3).stderr


def test_a_fallback_succeeds_and_keeps_its_warning_out_of_the_json(cli):
    result = cli("plan", "layer.onnx", "--device", "cuda:99", "--log-placement", "--json")
    nodes = json.loads(result.stdout)["nodes"]
    assert {(node["requested"], node["device"]) for node in nodes} == {("/gpu:99", "/cpu:0")}
    assert result.stderr.count("warning") == 1
    assert "rectify" in result.stderr


def test_a_flag_beats_its_variable(cli, monkeypatch):
    monkeypatch.setenv("TENON_DEVICE", "/gpu:99")
    monkeypatch.setenv("TENON_STRICT", "1")
    cli("run", "layer.onnx", status=3)
    cli("run", "layer.onnx", "--device", "cpu:0")
    monkeypatch.setenv("TENON_DEVICE", "abacus")
    assert "abacus" in cli("run", "layer.onnx", status=2).stderr


def test_plan_takes_placements_and_writes_each_format(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("TENON_CPU_DEVICES", "2")
    line = ["plan", "layer.onnx", "--device=cpu:0", "--place=*=cpu:1", "--place", "mul*=cpu:0"]
    nodes = json.loads(cli(*line, "--backend=reference", "--json").stdout)["nodes"]
    placed = {node["name"]: (node["device"], node["backend"]) for node in nodes}
    assert placed["multiply"] == ("/cpu:0", "reference")
    assert placed["rectify"] == ("/cpu:1", "reference")
    assert "rectify" in cli(*line).stdout
    assert "digraph" in cli(*line, "--dot").stdout
    assert cli(*line, "--html", "plan.html").stdout == ""
    (tmp_path / "link.html").symlink_to("target.html")
    cli(*line, "--html", "link.html")
    for page in ("plan.html", "target.html"):
        assert "rectify" in (tmp_path / page).read_text()


def test_bench_reports_ordered_times(cli):
    report = json.loads(cli("bench", "layer.onnx", "--shape=x=7x4", "--runs=9", "--json").stdout)
    assert report["inputs"] == [{"name": "x", "dtype": "float32", "shape": [7, 4]}]
    assert report["runs"] == 9
    assert 0 < report["min_ms"] <= report["median_ms"] <= report["p90_ms"]
    assert "median" in cli("bench", "layer.onnx").stdout


def test_inspect_devices_and_check(cli):
    model = json.loads(cli("inspect", "layer.onnx", "--json").stdout)
    assert model["inputs"] == [{"name": "x", "dtype": "float32", "shape": ["batch", 4]}]
    assert model["ops"] == {"MatMul": 1, "Relu": 1}
    assert "MatMul" in cli("inspect", "layer.onnx").stdout
    assert json.loads(cli("devices", "--json").stdout)["devices"][0]["device"] == "/cpu:0"
    assert "/cpu:0" in cli("devices").stdout
    assert json.loads(cli("check", "--json").stdout)["ok"] is True


def test_help_and_version(cli):
    assert cli("--version").stdout == f"tenon {tenon.__version__}\n"
    for command in ("run", "bench", "plan", "inspect", "devices", "check"):
        assert command in cli("--help").stdout
        assert "--help" in cli(command, "--help").stdout


def test_a_full_stdout_is_a_failure(build_dir, tmp_path):
    with open("/dev/full", "w") as full:  # noqa: PTH123
        line = [build_dir / "bin/tenon", "inspect", tmp_path / "layer.onnx"]
        assert subprocess.run(line, stdout=full, check=False).returncode == 1


@pytest.mark.parametrize(
    "line",
    [
        "run --output-dir out --log-placement",
        "run --input nope=x.npy",
        "bench --runs 1 --json",
        "inspect",
        "inspect --json",
        "plan",
        "plan --json",
        "plan --dot",
    ],
)
def test_names_cannot_steer_the_terminal(cli, tmp_path, line):
    name = 'a\x1b[2J\x9b\x7f\r\x07"b'
    (tmp_path / "m.onnx").write_bytes(echo((name, name + "!", "float32", [name])))
    result = cli(*line.split(), "m.onnx", status=int("nope" in line))
    assert (result.stdout + result.stderr).replace("\n", "").isprintable()
    if "--json" in line and "plan" not in line:
        assert json.loads(result.stdout)["inputs"][0]["name"] == name


def test_seeded_inputs_suit_their_names_and_share_named_sizes(cli, tmp_path):
    names = ["input_ids", "attention_mask", "token_type_ids", "position_ids"]
    ports = [(name, f"{name}_out", "int64", ["batch", "sequence"]) for name in names]
    ports += [("pixels", "pixels_out", "float16", ["batch", "other", 50])]
    (tmp_path / "m.onnx").write_bytes(echo(*ports))
    for folder in "ab":
        result = cli("run", "m.onnx", "--shape", "attention_mask=2x30", "--output-dir", folder)
    assert result.stderr.count("seeded") == 5
    assert "input_ids int64[2, 30]" in cli("plan", "m.onnx", "--shape=attention_mask=2x30").stdout
    first, second = ([np.load(tmp_path / f / f"{port[1]}.npy") for port in ports] for f in "ab")
    np.testing.assert_equal(first, second)
    ids, mask, types, positions, pixels = first
    assert (ids.shape, set(ids.flat)) == ((2, 30), set(range(1, 10)))
    assert (set(mask.flat), set(types.flat)) == ({1}, {0})
    np.testing.assert_array_equal(positions, [range(30)] * 2)
    assert pixels.shape == (2, 1, 50)
    assert 0 <= pixels.min() < 0.2 < 0.8 < pixels.max() <= 1


def test_the_only_input_needs_no_name(cli, tmp_path):
    np.savez(tmp_path / "x.npz", X)
    for name in ("x.npy", "x.npz"):
        cli("run", "layer.onnx", "--input", name, "--output-dir", name[2:])
        np.testing.assert_array_equal(np.load(tmp_path / name[2:] / "product.npy"), X @ WEIGHT)


def test_a_run_that_fails_on_guessed_sizes_points_to_the_shape_flag(cli, tmp_path):
    x = helper.make_tensor_value_info("x", TensorProto.FLOAT, [1, 1, "length"])
    y = helper.make_tensor_value_info("y", TensorProto.FLOAT, None)
    pool = helper.make_node("MaxPool", ["x"], ["y"], kernel_shape=[3])
    model = helper.make_model(helper.make_graph([pool], "pool", [x], [y]))
    (tmp_path / "pool.onnx").write_bytes(model.SerializeToString())
    assert "--shape" in cli("run", "pool.onnx", status=1).stderr
    assert "--shape" not in cli("run", "pool.onnx", "--shape=x=1x1x2", status=1).stderr


def test_a_misspelt_variable_is_wrong_usage_for_devices(cli, monkeypatch):
    monkeypatch.setenv("TENON_CPU_DEVICES", "two")
    assert "TENON_CPU_DEVICES" in cli("devices", status=2).stderr
