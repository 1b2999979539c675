"""tenon.load and Model: arrays, errors and manners."""

import functools
import gc
import logging
import pickle
import signal
import subprocess
import sys
import threading
import tracemalloc
import warnings
from collections import UserDict
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest

import tenon
import tiny_models
from tiny_models import WEIGHT, echo

X = np.arange(8, dtype=np.float32).reshape(2, 4) - 3
DTYPES = ["bool", "float16", "float32", "float64", ml_dtypes.bfloat16] + [
    f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)
]
LAYER = tiny_models.layer().SerializeToString()


@pytest.fixture(scope="module")
def layer():
    return tenon.load(LAYER, device="cpu:0")


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)


def test_a_model_loads_from_a_path_or_from_bytes(tmp_path):
    path = tmp_path / "modèle 模型.onnx"
    path.write_bytes(LAYER)
    for source in (path, str(path), LAYER, bytearray(LAYER), memoryview(LAYER)):
        outputs = tenon.load(source).run({"x": X})
        assert list(outputs) == ["y", "product"]
        np.testing.assert_array_equal(outputs["y"], np.maximum(X @ WEIGHT, 0))


def test_inputs_and_outputs_are_described(layer):
    assert layer.inputs == (("x", "float32", ("batch", 4)),)
    assert [(o.name, o.shape) for o in layer.outputs] == [
        ("y", ("batch", 3)),
        ("product", ("batch", 3)),
    ]


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype_passes_through(dtype):
    x = np.array([[0, 1, 100], [7, 0, 3]]).astype(dtype)
    y = tenon.load(echo(("x", "y", dtype, [2, 3]))).run({"x": x})["y"]
    np.testing.assert_array_equal(y, x, strict=True)
    assert not np.shares_memory(x, y)


def read_only(array):
    array.flags.writeable = False
    return array


class OnlyDLPack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


FORMS = {
    "strided": lambda x: np.repeat(x, 2, axis=1)[:, ::2],
    "reversed": lambda x: x[::-1].copy()[::-1],
    "fortran": np.asfortranarray,
    "big-endian": lambda x: x.astype(">f4"),
    "big-endian fortran": lambda x: np.asfortranarray(x.astype(">f4")),
    "read-only": lambda x: read_only(x.copy()),
    "misaligned": lambda x: np.frombuffer(b"-" + x.tobytes(), "f4", offset=1).reshape(x.shape),
    "unpickled": lambda x: pickle.loads(pickle.dumps(x)),
    "memoryview": memoryview,
    "dlpack": OnlyDLPack,
    "list of floats": lambda x: x.tolist(),
    "list of ints": lambda x: x.astype(int).tolist(),
}


@pytest.mark.parametrize("form", FORMS)
def test_any_form_of_array_gives_the_right_answer(layer, form):
    np.testing.assert_array_equal(layer.run({"x": FORMS[form](X)})["product"], X @ WEIGHT)


@pytest.mark.parametrize("x", [np.array(2.5, "f4"), np.array(2.5, ">f4"), np.float32(2.5), 2.5])
def test_a_scalar_keeps_rank_zero(x):
    y = tenon.load(echo(("x", "y", "float32", []))).run({"x": x})["y"]
    np.testing.assert_array_equal(y, np.array(2.5, "f4"), strict=True)


def test_an_empty_batch_runs(layer):
    assert layer.run({"x": X[:0]})["y"].shape == (0, 3)


def test_any_mapping_holds_the_inputs(layer):
    np.testing.assert_array_equal(layer.run(UserDict(x=X))["product"], X @ WEIGHT)


@pytest.mark.parametrize(
    ("form", "copies"), [("read-only", 0), ("dlpack", 0), ("unpickled", 0), ("fortran", 1)]
)
def test_numpy_copies_neither_contiguous_inputs_nor_outputs(layer, form, copies):
    x = np.ones((100_000, 4), np.float32)
    given = FORMS[form](x)
    tracemalloc.start()
    y = layer.run({"x": given})["y"]
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak // y.nbytes == copies
    assert np.shares_memory(np.from_dlpack(y), y)


def test_outputs_outlive_later_runs_and_their_model():
    model = tenon.load(LAYER)
    first = model.run({"x": X})["product"]
    model.run({"x": -X})
    del model
    gc.collect()
    first += 1
    np.testing.assert_array_equal(first, X @ WEIGHT + 1)


def test_runs_keep_no_reference_to_their_arrays(layer):
    x = X.copy()
    wrong = X[:, :2].copy()
    before = sys.getrefcount(x), sys.getrefcount(wrong), sys.getrefcount(x.dtype)
    for _ in range(100):
        layer.run({"x": x})
        with pytest.raises(tenon.InvalidArgumentError):
            layer.run({"x": wrong})
    gc.collect()
    assert (sys.getrefcount(x), sys.getrefcount(wrong), sys.getrefcount(x.dtype)) == before


@pytest.mark.parametrize(
    ("inputs", "words"),
    [
        ({}, ["'x' is missing"]),
        ({"z": X}, ["no input 'z'", "takes 'x'"]),
        ({"x": X, "z": X}, ["no input 'z'"]),
        ({"x": X.astype("f8")}, ["x", "float32", "float64"]),
        ({"x": X.astype("c8")}, ["x", "float32", "complex64"]),
        ({"x": X[:, :3]}, ["x", "4", "2, 3"]),
        ({"x": None}, ["x", "NoneType"]),
        ({"x": [[1, 2, 3, 4], [5]]}, ["x", "not an array"]),
        ([X], ["mapping", "list"]),
    ],
)
def test_a_wrong_input_says_what_was_expected_and_given(layer, inputs, words):
    with pytest.raises(tenon.InvalidArgumentError) as error:
        layer.run(inputs)
    assert [word for word in words if word not in str(error.value)] == []
    np.testing.assert_array_equal(layer.run({"x": X})["product"], X @ WEIGHT)


@pytest.mark.parametrize("values", [[1.5], [300], [-1], [float("nan")]])
def test_a_list_is_not_squeezed_into_an_integer_dtype(values):
    with pytest.raises(tenon.InvalidArgumentError, match="uint8, which cannot hold"):
        tenon.load(echo(("x", "y", "uint8", [1]))).run({"x": values})


def test_errors_have_types(tmp_path):
    with pytest.raises(tenon.FileError, match="absent"):
        tenon.load(tmp_path / "absent.onnx")
    with pytest.raises(tenon.InvalidModelError):
        tenon.load(LAYER[:50])
    with pytest.raises(tenon.UnsupportedError, match="Zelu"):
        tenon.load(LAYER.replace(b"Relu", b"Zelu"))
    with pytest.raises(tenon.DeviceUnavailableError, match="/gpu:99"):
        tenon.load(LAYER, device="/gpu:99", strict=True)
    with pytest.raises(tenon.OutOfMemoryError):
        tenon.load(LAYER, device="/cpu:0", memory_limit={"/cpu:0": 8})
    with pytest.raises(TypeError, match="devise"):
        tenon.load(LAYER, devise="/cpu:0")


@pytest.mark.parametrize(
    "option",
    [{"device": "tpu"}, {"backend": "mkl"}, {"threads": 0}, {"place": {"*": "x"}}, {"place": "*"}],
)
def test_a_misspelt_option_is_an_invalid_argument(option):
    with pytest.raises(tenon.InvalidArgumentError):
        tenon.load(LAYER, **option)


def test_options_reach_the_plan(monkeypatch):
    monkeypatch.setenv("TENON_CPU_DEVICES", "2")
    model = tenon.load(
        LAYER, device="cpu:0", backend="reference", place={"rect*": "cpu:1"}, shapes={"x": (10, 4)}
    )
    plan = model.plan()
    assert [(n["name"], n["device"], n["backend"]) for n in plan["nodes"] if n["op"] != "copy"] == [
        ("multiply", "/cpu:0", "reference"),
        ("rectify", "/cpu:1", "reference"),
    ]
    assert plan["copies"][0]["bytes"] == 10 * 3 * 4
    assert "rectify" in model.plan("text")


def test_a_fallback_warns_once_at_the_callers_line():
    with pytest.warns(tenon.TenonWarning, match="/gpu:99") as caught:
        model = tenon.load(LAYER, device="/gpu:99")
    assert [warning.filename for warning in caught] == [__file__]
    np.testing.assert_array_equal(model.run({"x": X})["product"], X @ WEIGHT)


def test_a_warning_can_be_made_an_error():
    with warnings.catch_warnings(action="error"), pytest.raises(tenon.TenonWarning):
        tenon.load(LAYER, device="/gpu:99")


def test_the_placement_log_goes_to_logging_or_else_to_stderr(caplog):
    tenon.load(LAYER, device="cpu:0", log_placement=True)
    assert {(record.name, record.levelno) for record in caplog.records} == {("tenon", logging.INFO)}
    assert "rectify" in caplog.text
    assert "rectify" in python(f"import tenon; tenon.load({LAYER}, log_placement=True)").stderr


def test_threads_share_a_model(layer):
    def work(seed):
        for rows in range(1, 60):
            x = np.random.default_rng([seed, rows]).integers(-9, 9, (rows, 4)).astype(np.float32)
            np.testing.assert_array_equal(layer.run({"x": x})["product"], x @ WEIGHT)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(8)))


def test_ctrl_c_from_another_thread_stops_a_run():
    """The timer's thread can only send the signal if the run has let go of the interpreter."""
    model = tenon.load(tiny_models.endless(), device="cpu:0", backend="reference")
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
    finished = []
    with pytest.raises(KeyboardInterrupt):
        # map and extend are C, so a run that reached its end would be recorded before any handler.
        run = functools.partial(tenon._native.run, model._handle)
        finished.extend(map(run, [{"x": np.eye(256, dtype=np.float32)}]))
    signal.signal(signal.SIGINT, previous)
    assert finished == []
    identity = np.eye(2, dtype=np.float32)
    np.testing.assert_array_equal(*model.run({"x": identity}).values(), identity)


def test_importing_loads_no_plugin_no_driver_and_no_other_package():
    code = """
import sys, numpy
before = set(sys.modules)
import tenon
print({name.partition(".")[0] for name in set(sys.modules) - before} - sys.stdlib_module_names)
print([line for line in open("/proc/self/maps") if "libtenon_" in line or "libcuda" in line])
"""
    assert python(code).stdout == "{'tenon'}\n[]\n"


def test_bfloat16_without_ml_dtypes_names_the_package():
    code = f"""
import sys
sys.modules["ml_dtypes"] = None
import tenon
try:
    tenon.load({echo(("x", "y", ml_dtypes.bfloat16, [1]))}).run({{"x": [1]}})
except tenon.UnsupportedError as error:
    print(error)
"""
    assert "pip install ml_dtypes" in python(code).stdout
