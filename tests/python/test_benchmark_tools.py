"""The comparison and the turn-taking that the model tests and the benchmark rely on."""

import numpy as np
import pytest

from benchmarks import timing
from benchmarks.engines import disagreement

EXPECTED = {"y": np.array([1, -4], np.float32)}


def test_disagreement_is_a_share_of_the_largest_expected_value():
    assert disagreement({"y": np.array([2, -4], np.float32)}, EXPECTED) == 0.25


@pytest.mark.parametrize(
    "actual",
    [
        {"z": np.array([1, -4], np.float32)},
        {"y": np.array([[1, -4]], np.float32)},
        {"y": np.array([1, -4], np.float64)},
        {"y": np.array([1, np.nan], np.float32)},
    ],
    ids=["name", "shape", "dtype", "nan"],
)
def test_a_malformed_output_never_agrees(actual):
    assert disagreement(actual, EXPECTED) == np.inf


def test_turns_alternate_and_keep_their_own_samples(monkeypatch):
    monkeypatch.setattr(timing, "PAUSE_SECONDS", 0)
    clock = iter(range(6))
    samples = timing.interleave([lambda: [next(clock)]] * 2, rounds=3)
    assert samples == [[0, 3, 4], [1, 2, 5]]
