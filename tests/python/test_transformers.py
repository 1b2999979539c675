"""Trained transformers, from both of PyTorch's exporters, give ONNX Runtime's results."""

import re

import numpy as np
import onnxruntime
import pytest

import tenon
from benchmarks.engines import TOLERANCE, disagreement
from benchmarks.inputs import gpt2_step, images, spectrogram
from benchmarks.models.exported import WAYS, exported_path
from benchmarks.models.hub import CACHE

pytestmark = [pytest.mark.full, pytest.mark.parametrize("way", WAYS)]

# Ids in Whisper's vocabulary: start, English, transcribe, no timestamps.
WHISPER_PROMPT = [50258, 50259, 50359, 50363]


def load_both(name, way):
    path = exported_path(name, way)
    session = onnxruntime.InferenceSession(path)
    names = [output.name for output in session.get_outputs()]
    model = tenon.load(path, device="cpu")
    # Speed is not tested, but no product may be left to the scalar backend.
    slow = {node["op"] for node in model.plan()["nodes"] if node["backend"] == "reference"}
    assert not slow & {"matmul", "fc", "conv", "attention"}
    return model.run, lambda inputs: dict(zip(names, session.run(None, inputs), strict=True))


def tokenizer(repository):
    import transformers

    return transformers.AutoTokenizer.from_pretrained(repository, cache_dir=CACHE / "hub")


def test_gpt2_generates_32_tokens_from_an_empty_past(way):
    ours, theirs = load_both("gpt2", way)
    words = tokenizer("openai-community/gpt2")
    tokens, got, expected, generated = words.encode("The capital of France is"), None, None, []
    for _ in range(32):
        got, expected = ours(gpt2_step(tokens, got)), theirs(gpt2_step(tokens, expected))
        assert disagreement(got, expected) <= TOLERANCE
        tokens = [int(got["logits"][0, -1].argmax())]
        assert tokens == [expected["logits"][0, -1].argmax()]
        generated += tokens
    assert re.search("capital|France|French|Paris", words.decode(generated))


def test_distilbert_tells_praise_from_scorn(way):
    ours, theirs = load_both("distilbert", way)
    words = tokenizer("distilbert/distilbert-base-uncased-finetuned-sst-2-english")
    batch = words(["A wonderful, moving film.", "Dull."], padding=True, return_tensors="np")
    inputs = {name: batch[name] for name in ("input_ids", "attention_mask")}
    assert disagreement(ours(inputs), theirs(inputs)) <= TOLERANCE
    assert ours(inputs)["logits"].argmax(1).tolist() == [1, 0]


def test_vit(way):
    ours, theirs = load_both("vit", way)
    for inputs in (images(1), images(2, seed=1)):
        assert disagreement(ours(inputs), theirs(inputs)) <= TOLERANCE


def test_whisper_encoder_is_as_close_to_float64_as_onnxruntime(way):
    """It magnifies rounding: ONNX Runtime itself can be over 1e-4 from the true result."""
    import torch
    import transformers

    ours, theirs = load_both("whisper_encoder", way)
    network = transformers.WhisperModel.from_pretrained(
        "openai/whisper-tiny", cache_dir=CACHE / "hub"
    )
    inputs = spectrogram()
    with torch.no_grad():
        exact = network.encoder.double()(torch.from_numpy(inputs["input"]).double())
    truth = {"audio": exact.last_hidden_state.float().numpy()}
    assert disagreement(ours(inputs), truth) <= max(TOLERANCE, disagreement(theirs(inputs), truth))


def test_whisper_transcribes_as_onnxruntime_does(way):
    encoders, decoders = load_both("whisper_encoder", way), load_both("whisper_decoder", way)
    own_audio, audio = (encode(spectrogram())["audio"] for encode in encoders)
    ours, theirs = decoders
    tokens = list(WHISPER_PROMPT)
    for _ in range(6):
        inputs = {"input_ids": np.array([tokens]), "audio": audio}
        expected = theirs(inputs)
        assert disagreement(ours(inputs), expected) <= TOLERANCE
        tokens.append(int(expected["logits"][0, -1].argmax()))
        assert ours({**inputs, "audio": own_audio})["logits"][0, -1].argmax() == tokens[-1]


@pytest.mark.parametrize(
    "name", ["gpt2", "distilbert", "vit", "whisper_encoder", "whisper_decoder"]
)
def test_a_gpu_would_need_no_copy_back_but_the_outputs(name, way, source_dir):
    machine = source_dir / "examples/machines/two-a100.json"
    model = tenon.load(exported_path(name, way), device="/gpu:0", strict=True, machine=machine)
    returns = [copy for copy in model.plan()["copies"] if copy["to"] == "/cpu:0"]
    assert len(returns) == len(model.outputs)
