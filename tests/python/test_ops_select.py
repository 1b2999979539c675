"""Ops that choose by value, in what ONNX's own cases leave out."""

import numpy as np
import pytest

import tenon
from single_node import Node, noise


@pytest.mark.parametrize("largest", [0, 1])
@pytest.mark.parametrize("k", [0, 1, 17, 40])
def test_top_k_keeps_ties_in_order(k, largest):
    x = noise(2, 40, 3).round()
    order = np.argsort(-x if largest else x, 1, kind="stable")[:, :k]
    node = Node("TopK", x, [k], axis=1, largest=largest, outputs=2)
    node.check(np.take_along_axis(x, order, 1), order)


def test_top_k_orders_nan_and_large_integers():
    x = np.float32([1, np.nan, -np.inf, np.inf])
    Node("TopK", x, opset=9, k=2, outputs=2).check(x[[1, 3]], [1, 3])
    for x in np.uint64([2**63, 2**63 + 1, 5]), np.int64([2**60, 2**60 + 1, -5]):
        Node("TopK", x, [2], outputs=[False, True]).check([1, 0])


def test_top_k_of_too_many():
    with pytest.raises(tenon.Error, match="k is 4, but axis 0 has size 3"):
        Node("TopK", noise(3), [4], outputs=2).run()


@pytest.mark.parametrize(
    "x", [noise(3, 4, 5).round(), np.zeros((2, 3), bool), noise(2, 0), np.float32([-0.0, np.nan])]
)
def test_nonzero_follows_numpy(x):
    Node("NonZero", x).check(np.array(x.nonzero()))


def test_each_run_finds_its_own_shape():
    model = tenon.load(Node("NonZero", np.ones(3)).model("fixed"), device="/cpu:0")
    for x in [1.0, 0, 1], [0.0, 0, 0], [1.0, 1, 1], [0.0, 1, 1]:
        assert model.run({"x0": np.array(x)})["y0"].tolist() == [np.flatnonzero(x).tolist()]


@pytest.mark.parametrize("axis", [None, 0, -2])
@pytest.mark.parametrize("shape", [(9, 8, 1), (2, 30, 2), (0, 0, 2)])
def test_unique_follows_numpy(shape, axis):
    x = (noise(*shape) * 0.7).astype(np.int32)
    values, firsts, inverse, counts = np.unique(x, True, True, True, axis)
    Node("Unique", x, axis=axis, outputs=4).check(values, firsts, inverse.ravel(), counts)


def test_unique_in_order_of_appearance():
    x = noise(50).round() + np.float32(0)
    Node("Unique", x, sorted=0, outputs=4).check_with_peer()


@pytest.mark.parametrize("condition", [[False, False], [False, True, True], []])
def test_compress_follows_numpy(condition):
    x, condition = noise(2, 3), np.array(condition, bool)
    Node("Compress", x, condition, axis=-1).check(x.compress(condition, -1))


@pytest.mark.parametrize("centred", [0, 1])
@pytest.mark.parametrize(("most", "least_score"), [(2**63 - 1, 0.5), (5, None), (9, 99), (0, 0)])
def test_non_max_suppression(centred, most, least_score):
    boxes, scores = np.abs(noise(2, 200, 4)), noise(2, 3, 200)
    threshold = None if least_score is None else np.float32([least_score])
    inputs = boxes, scores, [most], np.float32([0.3]), threshold
    Node("NonMaxSuppression", *inputs, center_point_box=centred).check_with_peer()


def test_suppression_of_no_boxes():
    Node("NonMaxSuppression", noise(1, 0, 4), noise(1, 2, 0), [3]).check(np.zeros((0, 3), np.int64))


NGRAMS = {
    "pool_int64s": [0, 2, 0, 1, 1, 1, 2, 0, 1, 2, 0, 2, 2, 2],
    "ngram_counts": [0, 2, 8],
    "ngram_indexes": [3, 0, 6, 1, 2, 5, 4],
    "weights": [0.5, 1.5, 2.0, 3.0, 0.25, 4.0, 5.0],
    "min_gram_length": 1,
    "max_gram_length": 3,
    "max_skip_count": 2,
    "mode": "TF",
}


@pytest.mark.parametrize("shape", [(30,), (3, 11), (2, 2)])
@pytest.mark.parametrize(
    "twist", [{}, {"mode": "IDF", "min_gram_length": 2}, {"mode": "TFIDF", "max_gram_length": 2}]
)
def test_tf_idf_counts_ngrams(shape, twist):
    x = np.random.default_rng(0).integers(0, 3, shape, np.int32)
    Node("TfIdfVectorizer", x, **NGRAMS | twist).check_with_peer()


@pytest.mark.parametrize(
    ("twist", "message"),
    [
        ({"ngram_counts": [0, 2, 40]}, "ngram_counts does not fit"),
        ({"ngram_indexes": [0, 1]}, "ngram_counts does not fit"),
        ({"ngram_indexes": [-1] * 7}, "ngram_indexes is out of range"),
        ({"mode": "IDF", "weights": [1.0]}, "fewer weights"),
        ({"mode": "BM25"}, "mode must be"),
        ({"max_skip_count": 2**62}, "at most"),
    ],
)
def test_tf_idf_names_a_bad_attribute(twist, message):
    with pytest.raises(tenon.Error, match=message):
        Node("TfIdfVectorizer", np.arange(4), **NGRAMS | twist).run()
