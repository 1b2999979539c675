"""Graphs built in Python, against NumPy."""

import operator
import pydoc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tenon
from tenon import ops

A = np.array([[1, 2, 3], [4, 5, 6]], np.float32)
B = np.array([[2, 2, 1], [0.5, 5, 3]], np.float32)
ARITHMETIC = [operator.add, operator.sub, operator.mul, operator.truediv, operator.pow]
COMPARISONS = [operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge]


def check(value, expected):
    expected = np.asarray(expected)
    assert (value.dtype, value.shape) == (expected.dtype.name, expected.shape)
    np.testing.assert_allclose(value.numpy(), expected, rtol=1e-6, strict=True)


@pytest.mark.parametrize("apply", ARITHMETIC + COMPARISONS)
def test_operators_take_values_arrays_and_numbers_on_either_side(apply):
    a = tenon.constant(A)
    check(apply(a, tenon.constant(B)), apply(A, B))
    check(apply(a, B), apply(A, B))
    check(apply(B, a), apply(B, A))
    check(apply(a, 2), apply(A, 2))
    check(apply(2, a), apply(2, A))
    check(apply(np.float32(2.5), a), apply(2.5, A))


def test_the_other_operators():
    a = tenon.constant(A)
    check(a @ B.T, A @ B.T)
    check(B.T @ a, B.T @ A)
    check(abs(-a + 2), abs(-A + 2))
    check(~(a > 4) & (a > 1) | (a > 5), ~(A > 4) & (A > 1) | (A > 5))
    with pytest.raises(TypeError, match="numpy"):
        bool(a > 1)


def test_literals_take_the_dtype_that_the_op_needs():
    a = tenon.constant(A, "float64")
    wide = A.astype("float64")
    check(ops.reshape(a, [3, 2]), wide.reshape(3, 2))
    check(ops.gather(a, [2, 0], axis=1), wide[:, [2, 0]])
    check(ops.clip(a, max=4), wide.clip(None, 4))
    check(ops.where(a > 2, a, 0.1), np.where(wide > 2, wide, 0.1))
    check(ops.where(a > 2, 0, a), np.where(wide > 2, 0, wide))
    check(tenon.constant([1, 2], "int8") + 1, np.array([2, 3], "int8"))
    check(ops.reshape(tenon.constant([0.5]), []), np.float32(0.5))
    check(ops.concat([a, [[7, 8, 9]]], axis=0), np.vstack([wide, [7, 8, 9]]))
    assert tenon.constant([2**63 + 1, 1], "uint64").numpy().tolist() == [2**63 + 1, 1]
    check(tenon.constant([0.5]), np.array([0.5], "float32"))


def test_the_four_core_ops():
    ones = ops.fill_constant(shape=[2, 2, 3], value=0.5, dtype=np.float32)
    weight = np.arange(12, dtype=np.float32).reshape(6, 2) - 7
    hidden = ops.fc(ones, weight, bias=[1, 4], in_num_col_dims=1, activation="relu")
    product = ops.matmul(hidden, A, transpose_x=True, alpha=2)
    expected = 2 * np.maximum(np.full((2, 6), 0.5, "f4") @ weight + np.float32([1, 4]), 0).T @ A
    assert expected.any()
    check(ops.sum([product, product, tenon.constant(A)]), 2 * expected + A)
    check(ops.reduce_sum(product, axes=[0], keep_dims=False), expected.sum(0))


def test_an_op_with_several_outputs():
    for part, expected in zip(ops.split(A, axis=1, outputs=3), np.split(A, 3, 1), strict=True):
        check(part, expected)


def test_a_compiled_graph_takes_only_the_inputs_that_it_needs():
    x, unused = tenon.input("x", "float32", [None, 3]), tenon.input("unused", np.int64)
    assert ((x + 1).shape, unused.shape) == ((None, 3), None)
    model = tenon.compile({"twice": x * 2, "same": x})
    assert [info.name for info in model.inputs] == ["x"]
    for rows in (2, 1):
        outputs = model.run({"x": A[:rows]})
        np.testing.assert_array_equal(outputs["twice"], 2 * A[:rows])
        np.testing.assert_array_equal(outputs["same"], A[:rows])


def test_a_constant_is_a_copy():
    array = A.copy()
    value = tenon.constant(array)
    array[:] = 0
    check(value, A)


def test_a_long_chain_needs_no_recursion():
    value = x = tenon.input("x", "int64", [])
    for _ in range(3000):
        value = value + x
    assert value.numpy({"x": 2}) == 6002


@pytest.mark.parametrize(
    ("mistake", "kind", "words"),
    [
        (lambda a: a @ a, tenon.InvalidArgumentError, "matmul"),
        (lambda a: a + A.astype("f8"), tenon.InvalidArgumentError, "float64"),
        (lambda a: ops.fc(a, A.T, activation="rule"), tenon.InvalidArgumentError, "relu"),
        (lambda a: ops.matmul(a, A.T, alfa=2), TypeError, "alpha"),
        (lambda a: ops.transpose(a, perm=[0.5, 1]), tenon.InvalidArgumentError, "perm"),
        (lambda a: ops.matmull, AttributeError, "matmull"),
        (lambda a: tenon.constant([1, 2]) + 0.5, tenon.InvalidArgumentError, "0.5"),
        (lambda a: tenon.input("x", "complex64"), tenon.InvalidArgumentError, "complex64"),
        (lambda a: ops.fill_constant(shape=[], value=2**60 + 1), tenon.Error, "cannot hold"),
        (np.asarray, TypeError, "numpy"),
        (lambda a: tenon.compile([a]), tenon.InvalidArgumentError, "names"),
        (lambda a: tenon.device("tpu:0").__enter__(), tenon.InvalidArgumentError, "/gpu:"),
    ],
)
def test_a_mistake_raises_where_it_is_made(mistake, kind, words):
    with pytest.raises(kind, match=words):
        mistake(tenon.constant(A))


def test_ops_can_be_listed_and_explained():
    assert {"fc", "fill_constant", "not_", "sum"} <= set(dir(ops))
    assert "in_num_col_dims=1" in pydoc.render_doc(ops.fc)


def test_the_inner_scope_wins_and_other_threads_are_outside_it(monkeypatch):
    monkeypatch.setenv("TENON_CPU_DEVICES", "3")
    x = tenon.input("x", "float32", [2, 3])
    with tenon.device("/cpu:1"), ThreadPoolExecutor(1) as pool:
        with tenon.device("cpu:2"):
            inner = ops.exp(x, name="inner")
        outer = ops.neg(inner, name="outer")
        elsewhere = pool.submit(ops.abs, outer, name="elsewhere").result()
    model = tenon.compile({"y": ops.sqrt(elsewhere, name="after")}, device="cpu:0", optimize=False)
    devices = {node["name"]: node["device"] for node in model.plan()["nodes"]}
    expected = {"inner": "/cpu:2", "outer": "/cpu:1", "elsewhere": "/cpu:0", "after": "/cpu:0"}
    assert expected.items() <= devices.items()
    np.testing.assert_allclose(model.run({"x": A})["y"], np.exp(A / 2), rtol=1e-6)


def test_a_scope_is_the_default_device_of_a_model():
    y = -tenon.input("x", "float32", [1])
    with tenon.device("/gpu:99"):
        with pytest.raises(tenon.DeviceUnavailableError):
            tenon.compile({"y": y}, strict=True)
        assert y.numpy({"x": [1]}, device="/cpu:0", strict=True) == -1
