"""The files that `tenon run` reads and writes, against NumPy."""

import resource

import ml_dtypes
import numpy as np
import pytest

from tensor_files import FILE_NAME, npy
from tiny_models import echo

DTYPES = ["?", "f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8"]


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_version_order_and_byte_order(send, dtype):
    x = (np.arange(24).reshape(2, 3, 4) * 37 % 5 * 31).astype(dtype)
    for version, order, byte_order in [(1, "C", "<"), (2, "F", "<"), (3, "C", ">"), (1, "F", ">")]:
        stored = x.astype(x.dtype.newbyteorder(byte_order), order=order)
        np.testing.assert_array_equal(send(npy(stored, (version, 0)), dtype), x, strict=True)


@pytest.mark.parametrize("shape", [(), (1,), (0,), (2, 0, 3), (70_000,)])
def test_any_shape(send, shape):
    x = np.random.default_rng(0).random(shape, np.float32)
    np.testing.assert_array_equal(send(npy(np.asarray(x)), "f4"), x, strict=True)


def test_a_header_as_other_writers_spell_it(send):
    header = b'{"shape":(2L,1L),"fortran_order":False,"descr":"=i2"}\n'
    content = b"\x93NUMPY\x01\x00" + bytes([len(header), 0]) + header + np.int16([5, -6]).tobytes()
    np.testing.assert_array_equal(send(content, "i2"), [[5], [-6]])


@pytest.mark.parametrize(
    ("values", "stored", "wanted"),
    [
        ([0.1, -1e-50, np.inf, np.nan], "f8", "f4"),
        ([-(2**31), 2**31 - 1], "i8", "i4"),
        ([-(2**63), 3, -0.0], "f8", "i8"),
        ([2**64 - 2**11], "f8", "u8"),
        ([2**24, -(2**63)], "i8", "f4"),
        ([-128, 127], "i1", "i8"),
        ([0, 1], "i8", "?"),
        ([True, False], "?", "f2"),
    ],
)
def test_values_are_converted(send, values, stored, wanted):
    x = np.array(values, stored)
    np.testing.assert_array_equal(send(npy(x), wanted), x.astype(wanted), strict=True)


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_halves_round_to_nearest_even(send, dtype):
    with np.errstate(invalid="ignore"):
        every = np.arange(2**16, dtype=np.uint16).view(dtype).astype(np.float32)
    finite = np.sort(every[np.isfinite(every)])
    ties = finite[:-1] / 2 + finite[1:] / 2
    x = np.concatenate([every, ties, np.nextafter(ties, 0), np.nextafter(ties, finite[-1])])
    with np.errstate(invalid="ignore"):
        expected = x.astype(dtype).astype(np.float32)
    np.testing.assert_array_equal(send(npy(x), dtype), expected)


@pytest.mark.parametrize(
    ("value", "stored", "wanted"),
    [
        (2**31, "int64", "int32"),
        (-1, "int8", "uint64"),
        (2**63, "uint64", "int64"),
        (2**24 + 1, "int32", "float32"),
        (2**53 + 1, "int64", "float64"),
        (2**64 - 1, "uint64", "float64"),
        (2049, "int32", "float16"),
        (2, "uint8", "bool"),
        (1.5, "float32", "int64"),
        (np.nan, "float32", "int32"),
        (1e39, "float64", "float32"),
        (65520, "float32", "float16"),
    ],
)
def test_a_conversion_that_changes_an_integer_or_overflows_is_refused(send, value, stored, wanted):
    error = send(npy(np.array([0, value], stored)), wanted, status=1)
    assert f"expected {wanted}, given {stored} whose element [1] is {value}" in error


GOOD = npy(np.zeros((2, 3), np.float32))


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "empty"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        (b"<!doctype html>", "web page"),
        (GOOD[:6], "truncated"),
        (GOOD[:40], "truncated"),
        (GOOD[:-1], "truncated"),
        (GOOD + GOOD, "more than one array"),
        (GOOD.replace(b"\x01\x00", b"\x09\x00", 1), "version 9"),
        (GOOD.replace(b"(2, 3)", b"(-2,3)"), "damaged"),
        (GOOD.replace(b"(2, 3), }" + b" " * 20, b"(4294967296, 4294967296, 1),}"), "truncated"),
        (npy(np.zeros(2, np.complex64)), "<c8"),
        (npy(np.array(["text"])), "<U4"),
        (npy(np.array([{}])), "|O"),
        (npy(np.zeros(2, [("a", "f4")])), "records"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_named_for_what_it_is(send, content, words):
    error = send(content, "f4", status=1)
    assert FILE_NAME in error
    assert words in error


def test_outputs_get_safe_names_of_their_own_inside_the_folder(cli, tmp_path):
    files = {
        "a/b": "a_b_2",
        "a_b": "a_b",
        "a:b": "a_b_3",
        "../up": "_._up",
        "/root": "_root",
        "..": "_.",
        "é=1\n": "é=1_",
        "x" * 300: "x" * 192,
        "x" * 301: "x" * 192 + "_2",
    }
    ports = [(f"in={i}", name, "int32", []) for i, name in enumerate(files)]
    (tmp_path / "m.onnx").write_bytes(echo(*ports))
    for i in range(len(files)):
        np.save(tmp_path / f"v={i}.npy", np.int32(i))
    (tmp_path / "out").mkdir()
    (tmp_path / "out/a_b.npy").symlink_to("../outside.npy")
    before = set(tmp_path.iterdir())
    inputs = [f"--input=in={i}=v={i}.npy" for i in range(len(files))]
    cli("run", "m.onnx", *inputs, "--output-dir", "out")
    saved = {path.name: np.load(path) for path in (tmp_path / "out").iterdir()}
    assert saved == {f"{stem}.npy": i for i, stem in enumerate(files.values())}
    assert set(tmp_path.iterdir()) == before


def test_an_output_that_cannot_be_written_whole_leaves_the_old_file(cli, tmp_path):
    (tmp_path / "m.onnx").write_bytes(echo(("x", "y", "float32", [100_000])))
    (tmp_path / "y.npy").write_bytes(b"old")

    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    result = cli("run", "m.onnx", "--output-dir=.", status=1, preexec_fn=limit_files)
    assert "cannot write ./y.npy" in result.stderr
    assert (tmp_path / "y.npy").read_bytes() == b"old"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["m.onnx", "y.npy"]


def test_a_full_disk_is_an_error(cli, tmp_path):
    (tmp_path / "m.onnx").write_bytes(echo(("x", "y", "float32", [1])))
    error = cli("plan", "m.onnx", "--html=/dev/full", status=1).stderr
    assert "cannot write /dev/full: No space left" in error
