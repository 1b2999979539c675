"""Seeded inputs for the shared models."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Tensors = dict[str, NDArray[Any]]

# Ids in BERT's vocabulary: two markers, and the range of ordinary word pieces.
START_TOKEN, END_TOKEN, WORD_TOKENS = 101, 102, (1996, 29612)


def sentences(lengths: Sequence[int], seed: int = 0) -> Tensors:
    """A batch for MiniLM with one sentence of each length, padded to the longest."""
    ends = np.array(lengths)
    mask = (np.arange(ends.max()) < ends[:, None]).astype(np.int64)
    ids = np.random.default_rng(seed).integers(*WORD_TOKENS, size=mask.shape) * mask
    ids[:, 0] = START_TOKEN
    ids[np.arange(len(ends)), ends - 1] = END_TOKEN
    return {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}


def images(batch: int, seed: int = 0) -> Tensors:
    """Normalised 224x224 images that, like photographs, have structure at every scale."""
    rng = np.random.default_rng(seed)
    pixels = np.zeros((batch, 3, 224, 224))
    for cell in (1, 4, 14, 56, 224):
        patches = rng.normal(0, 0.45, (batch, 3, 224 // cell, 224 // cell))
        pixels += patches.repeat(cell, axis=2).repeat(cell, axis=3)
    return {"input": pixels.astype(np.float32)}


def features(*shape: int, seed: int = 0) -> Tensors:
    """Normally distributed values."""
    return {"input": np.random.default_rng(seed).standard_normal(shape, np.float32)}
