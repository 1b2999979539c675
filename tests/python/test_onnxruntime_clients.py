"""Packages written for ONNX Runtime give their usual answers with tenon in its place."""

import json
import sys
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pytest

pytestmark = pytest.mark.full

ROOT = Path(__file__).resolve().parents[2]
LINES = ["The ferry leaves at 7:45", "Tickets cost 12 euros", "Bring a warm coat"]


def ask_through(runtime, question):
    module = sys.modules["onnxruntime"] = import_module(runtime)
    answer = question()
    assert sys.modules["onnxruntime"] is module
    has_native_part = "onnxruntime.capi.onnxruntime_pybind11_state" in sys.modules
    assert has_native_part == (runtime == "onnxruntime")
    return answer


def ask_both(question):
    """A package binds its runtime when it is imported, so each gets a process of its own."""
    for runtime in ("tenon.onnxruntime", "onnxruntime"):
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            yield process.submit(ask_through, runtime, question).result()


def identify_files():
    from magika import Magika

    magika = Magika()
    names = ["runtime/graph/graph.c", "benchmarks/timing.py", "docs/simd.md", "Makefile"]
    table = json.dumps([{"id": i, "name": f"item {i}"} for i in range(40)], indent=2)
    results = magika.identify_paths([ROOT / name for name in names])
    results.append(magika.identify_bytes(table.encode()))
    return [str(result.output.label) for result in results], [result.score for result in results]


def read_notice():
    from PIL import Image, ImageDraw, ImageFont
    from rapidocr import RapidOCR

    image = Image.new("RGB", (640, 320), "white")
    for index, line in enumerate(LINES):
        place = (40, 40 + 90 * index)
        ImageDraw.Draw(image).text(place, line, "black", ImageFont.load_default(36))
    result = RapidOCR()(np.asarray(image))
    return list(result.txts), result.scores, result.boxes


def test_magika():
    (labels, scores), (usual_labels, usual_scores) = ask_both(identify_files)
    assert labels == usual_labels == ["c", "python", "markdown", "makefile", "json"]
    np.testing.assert_allclose(scores, usual_scores, 0, 1e-4)


def test_rapidocr():
    (texts, scores, boxes), (usual_texts, usual_scores, usual_boxes) = ask_both(read_notice)
    assert texts == usual_texts == LINES
    np.testing.assert_array_equal(boxes, usual_boxes)
    np.testing.assert_allclose(scores, usual_scores, 0, 1e-4)
