"""Random ops. The draws are seeded, and each bound is at least five standard errors wide."""

import numpy as np
import pytest

import tenon
from single_node import Node

COUNT = 40_000
LIKE = np.zeros((2, COUNT // 2), np.float32)


def test_uniform():
    (x,) = Node("RandomUniform", shape=[COUNT], low=-1.0, high=3.0, seed=1.0).run()
    shares = np.histogram(x, 8, (-1, 3))[0] / COUNT
    assert x.dtype == np.float32
    assert shares.sum() == pytest.approx(1)
    np.testing.assert_allclose(shares, 1 / 8, atol=0.01)


def test_normal():
    (x,) = Node("RandomNormalLike", LIKE.astype(np.float64), mean=5.0, scale=2.0, seed=1.0).run()
    assert (x.dtype, x.shape) == (np.float64, LIKE.shape)
    quantiles = np.quantile(x, [0.0228, 0.1587, 0.5, 0.8413, 0.9772])
    np.testing.assert_allclose(quantiles, [1, 3, 5, 7, 9], atol=0.15)
    assert abs(np.corrcoef(x[0, :-1], x[0, 1:])[0, 1]) < 0.04


def test_bernoulli():
    chances = np.float32([0, 0.2, 1]).repeat(COUNT).reshape(3, -1)
    (x,) = Node("Bernoulli", chances, seed=1.0).run()
    assert x.mean(1).tolist() == [0, pytest.approx(0.2, abs=0.01), 1]


def test_multinomial():
    logits = np.float32([[0, -np.inf, np.log(3)], [9, 9, 9]])
    (x,) = Node("Multinomial", logits, sample_size=COUNT, seed=1.0).run()
    shares = [np.bincount(row) / COUNT for row in x]
    assert x.dtype == np.int32
    np.testing.assert_allclose(shares, [[0.25, 0, 0.75], [1 / 3] * 3], atol=0.013)


@pytest.mark.parametrize(
    "node",
    [
        lambda seed: Node("RandomNormal", shape=[8], seed=seed),
        lambda seed: Node("RandomUniformLike", LIKE[:, :4], seed=seed),
    ],
    ids=["fixed shape", "like an input"],
)
def test_runs_differ_and_a_seed_repeats_the_series(node):
    def series(seed):
        model = tenon.load(node(seed).model("dynamic"), device="/cpu:0")
        return [model.run(node(seed).feeds)["y0"].tobytes() for _ in range(3)]

    assert series(1.0) == series(1.0)
    assert len({*series(1.0), *series(2.0), *series(None), *series(None)}) == 12
