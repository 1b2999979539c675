"""The profiler counts the right work, and its timeline follows the Trace Event Format."""

import gc
import json
import logging
import os
import pty
import subprocess
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
import pytest

import tenon
from sketch import Sketch
from tenon import ops

NAME = '</script><b>"'
ROWS, DEPTH, COLUMNS = 300, 200, 500
FEEDS = {"x": np.ones((ROWS, DEPTH), np.float32)}


@pytest.fixture
def split_model(monkeypatch):
    monkeypatch.setenv("TENON_CPU_DEVICES", "2")

    def make(**options):
        x = tenon.input("x", "float32", [None, DEPTH])
        product = ops.matmul(x, np.ones((DEPTH, COLUMNS), np.float32), name=NAME)
        with tenon.device("/cpu:1"):
            y = ops.tanh(product, name="squash")
        return tenon.compile({"y": y}, device="cpu", threads=2, **options)

    return make


def lanes_of(path):
    """Checks what the format asks of complete and metadata events, and groups the former."""
    names, lanes = {}, defaultdict(list)
    for event in json.loads(path.read_text())["traceEvents"]:
        assert isinstance(event["pid"], int)
        assert isinstance(event["name"], str)
        if event["ph"] == "X":
            assert event["ts"] >= 0
            assert event["dur"] >= 0
            lanes[event["pid"], names[event["pid"], event["tid"]]].append(event)
        else:
            assert event["ph"] == "M"
            names[event["pid"], event.get("tid")] = event["args"]["name"]
    for events in lanes.values():
        for earlier, later in pairwise(sorted(events, key=lambda event: event["ts"])):
            assert round(earlier["ts"] + earlier["dur"], 3) <= later["ts"]
    return lanes


def rows_by_op(tables):
    lines = tables.partition("By op\n")[2].partition("\n\n")[0].splitlines()[1:]
    return {line.split()[-1]: line.split() for line in lines}


def test_tables_and_timeline_count_every_node_copy_and_plan(split_model, tmp_path):
    model = split_model(profile=tmp_path / "trace.json")
    for _ in range(3):
        model.run(FEEDS)
    rows = rows_by_op(model.profile())
    product = rows.get("fc") or rows["matmul"]
    assert [row[0] for row in (product, rows["tanh"], rows["copy"], rows["planning"])] == ["3"] * 4
    assert sum(float(row[2][:-1]) for row in rows.values()) == pytest.approx(100, abs=0.3)
    assert (product[4:6], rows["copy"][4:6]) == (["GFLOP/s", "/cpu:0"], ["GB/s", "/cpu:1"])
    # Rate times time is the work, to the digits that the table shows.
    for row, work in (
        (product, 2 * ROWS * DEPTH * COLUMNS),
        (rows["copy"], 2 * 4 * ROWS * COLUMNS),
    ):
        milliseconds, rate = float(row[1]), float(row[3])
        assert (milliseconds - 5e-4) * (rate - 0.05) <= 3 * work / 1e6
        assert (milliseconds + 5e-4) * (rate + 0.05) >= 3 * work / 1e6

    lanes = lanes_of(tmp_path / "trace.json")
    assert Counter(e["name"] for e in lanes[1, "/cpu:0"]) == {"planning": 3, NAME: 3}
    assert Counter(e["cat"] for e in lanes[1, "/cpu:1"]) == {"copy": 3, "tanh": 3}
    assert lanes[1, "/cpu:0"][1]["args"]["flops"] == 2 * ROWS * DEPTH * COLUMNS
    assert 'class="heat"' in model.plan("html")


def test_threads_get_lanes_of_their_own(split_model, tmp_path):
    model = split_model(profile=tmp_path / "trace.json")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(model.run, [FEEDS] * 20))
    assert "20 runs" in model.profile()
    assert sum(map(len, lanes_of(tmp_path / "trace.json").values())) == 20 * 4


def test_the_variable_reports_when_the_model_goes(split_model, tmp_path, monkeypatch, caplog):
    caplog.set_level(logging.INFO, "tenon")
    monkeypatch.setenv("TENON_PROFILE", str(tmp_path / "trace.json"))
    split_model().run(FEEDS)
    gc.collect()
    assert "tanh: squash" in caplog.text
    assert len(lanes_of(tmp_path / "trace.json")) == 2


def test_no_profile_and_no_folder_are_errors(split_model, tmp_path):
    with pytest.raises(tenon.InvalidArgumentError, match="profile="):
        split_model().profile()
    with pytest.raises(tenon.FileError, match="cannot write"):
        split_model(profile=tmp_path / "missing" / "trace.json").profile()


@pytest.fixture
def command(build_dir, tmp_path):
    g = Sketch()
    g.output(g.Relu(g.MatMul(g.input(g.normal(64, 256)), g.normal(256, 256))))
    (tmp_path / "model.onnx").write_bytes(g.model().SerializeToString())

    def run(name, *flags, stderr=subprocess.PIPE):
        line = [build_dir / "bin/tenon", name, "model.onnx", *flags]
        return subprocess.run(
            line, cwd=tmp_path, stdout=subprocess.PIPE, stderr=stderr, text=True, check=False
        )

    return run


def test_the_commands_profile_and_keep_json_alone_on_stdout(command, tmp_path):
    assert "By node" in command("run", "--profile", "run.json").stdout
    assert lanes_of(tmp_path / "run.json")
    bench = command("bench", "--runs", "5", "--json", "--profile", "bench.json")
    assert json.loads(bench.stdout)["runs"] == 5
    assert "By node" in bench.stderr
    assert command("plan", "--html", "plan.html", "--profile", "plan.json").returncode == 0
    assert 'class="heat"' in (tmp_path / "plan.html").read_text()
    full = command("run", "--profile", "/dev/full")
    assert (full.returncode, "No space left" in full.stderr) == (1, True)


def test_progress_shows_only_on_a_terminal(command):
    screen, terminal = pty.openpty()
    command("bench", stderr=terminal)
    assert b"\rtiming run" in os.read(screen, 4096)
    os.close(screen)
    os.close(terminal)
    assert "timing run" not in command("bench").stderr
