"""Published models for speech, scanned text and file types give ONNX Runtime's results."""

from functools import cache

import numpy as np
import onnxruntime
import pytest

import tenon
import tenon.onnxruntime
from benchmarks.engines import TOLERANCE, disagreement, load_onnxruntime
from benchmarks.media_inputs import SENTENCE, WAVEFORM_TOLERANCE, file_bytes, page, phonemes
from benchmarks.models import model_path
from sketch import Sketch
from test_fusions import needs_simd

pytestmark = pytest.mark.filterwarnings("error::tenon.TenonWarning")

VOICE_RATE = 22050
PROGRAM = b"".join(b"int times_%d(int x) {\n    return %d * x;\n}\n\n" % (i, i) for i in range(60))
TABLE = b"".join(b"%d,item %d,%.2f\n" % (i, i * 37 % 101, i / 7) for i in range(200))
INPUTS = {
    "piper": lambda: [phonemes(SENTENCE[:9]), phonemes(), phonemes(SENTENCE[:9][::-1])],
    "ocr_detector": lambda: [page(160, 320), page(256, 96, seed=1), page(160, 320, seed=2)],
    "magika": lambda: [
        file_bytes(PROGRAM),
        file_bytes(TABLE, np.random.default_rng(0).bytes(2048)),
    ],
}


@cache
def expected_outputs(name):
    run = load_onnxruntime(model_path(name), {}, 1).run
    return [run(inputs) for inputs in INPUTS[name]()]


@pytest.mark.parametrize(
    "options",
    [
        {"threads": 1},
        {"threads": 3},
        pytest.param({"optimize": False}, marks=pytest.mark.full),
        pytest.param({"backend": "onednn"}, marks=pytest.mark.full),
    ],
    ids=str,
)
@pytest.mark.parametrize("name", INPUTS)
def test_model_matches_onnxruntime(name, options):
    model = tenon.load(model_path(name), device="/cpu:0", **options)
    tolerance = WAVEFORM_TOLERANCE if name == "piper" else TOLERANCE
    for inputs, expected in zip(INPUTS[name](), expected_outputs(name), strict=True):
        assert disagreement(model.run(inputs), expected) <= tolerance


@needs_simd
@pytest.mark.parametrize("name", INPUTS)
def test_reference_gets_none_of_the_heavy_ops(name):
    nodes = tenon.load(model_path(name), device="/cpu:0").plan()["nodes"]
    left_over = {node["op"] for node in nodes if node["backend"] == "reference"}
    assert not left_over & {"conv", "conv_transpose", "fc", "resize", "pad", "max_pool"}


def speech_between_silences(rate):
    voice = expected_outputs("piper")[1]["output"].ravel()
    speech = np.interp(np.arange(0, len(voice), VOICE_RATE / rate), np.arange(len(voice)), voice)
    samples = np.pad(speech, rate)
    return (samples + np.random.default_rng(0).normal(0, 0.002, samples.shape)).astype(np.float32)


def listen(session, streams, rate):
    """Each 32 ms frame's chance of speech. The session's own state and 4 ms of sound carry over."""
    frame, context = rate * 32 // 1000, rate * 4 // 1000
    state, chances = np.zeros((2, len(streams), 128), np.float32), []
    for start in range(context, streams.shape[1] - frame, frame):
        samples = streams[:, start - context : start + frame]
        chance, state = session.run(None, {"input": samples, "state": state, "sr": np.array(rate)})
        chances.append(chance)
    return np.hstack(chances)


def test_voice_detector_follows_streams_as_onnxruntime_does():
    ours, theirs = (
        runtime.InferenceSession(model_path("silero_vad"), providers=["CPUExecutionProvider"])
        for runtime in (tenon.onnxruntime, onnxruntime)
    )
    # The rate picks one of two networks in the file.
    for rate, count in [(16000, 1), (8000, 1), (16000, 3)]:
        speech = speech_between_silences(rate)
        streams = np.stack([speech / (1 + i) for i in range(count)])
        chances = listen(ours, streams, rate)
        np.testing.assert_allclose(chances, listen(theirs, streams, rate), 0, TOLERANCE)
        assert chances[:, :25].max() < 0.5 < np.median(chances[:, 35:-35])


@needs_simd
@pytest.mark.parametrize("threads", [1, 3])
def test_products_take_subnormals_as_zero_and_nothing_else_does(threads):
    tiny = np.full((1, 64, 64, 64), 1e-39, np.float32)
    g = Sketch()
    x = g.input(tiny)
    g.output(g.Conv(x, np.full((64, 64, 1, 1), 1e30)), g.Mul(x, 2.0))
    model = tenon.load(g.model().SerializeToString(), device="/cpu:0", threads=threads)
    for _ in range(2):
        product, doubled = model.run(g.feeds).values()
        assert not product.any()
        np.testing.assert_array_equal(doubled.view(np.int32), 2 * tiny.view(np.int32))
