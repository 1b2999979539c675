"""A pytest plugin that saves each small model that tests load, with its feeds, as a fuzz seed."""

import hashlib
from pathlib import Path

import onnx
import pytest


def pytest_addoption(parser):
    parser.addoption("--seed-folder", type=Path, required=True)


@pytest.fixture(autouse=True)
def record_models(request, monkeypatch):
    import tenon
    from fuzz_seeds import LONGEST_INPUT, onnx_seed

    load, run = tenon.load, tenon.Model.run
    sources, seeds = {}, []

    def recording_load(source, **options):
        if not isinstance(source, bytes) or len(source) > LONGEST_INPUT:
            return load(source, **options)
        seeds.append(source)
        model = load(source, **options)
        sources[model] = seeds.pop()
        return model

    def recording_run(model, feeds=None, **options):
        results = run(model, feeds, **options)
        if source := sources.pop(model, None):
            seeds.append(onnx_seed(onnx.load_from_string(source), feeds or {}, sum(source)))
        return results

    monkeypatch.setattr(tenon, "load", recording_load)
    monkeypatch.setattr(tenon.Model, "run", recording_run)
    yield
    for seed in [*seeds, *sources.values()]:
        if len(seed) <= LONGEST_INPUT:
            name = hashlib.sha1(seed).hexdigest()
            (request.config.getoption("seed_folder") / name).write_bytes(seed)
