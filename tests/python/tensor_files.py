"""Input files in every form that `tenon run` reads, written by NumPy, onnx and the csv module."""

import csv
import io
import zipfile
from unittest import mock

import numpy as np
from onnx import helper, numpy_helper

from tiny_models import echo

# No suffix: a file is known by its contents.
FILE_NAME = "données 输入"

VALUES = np.array([[1.5, -2.25, 3], [0.125, 1234.5, -6e-5], [7, 8, 1.234], [1e6, 0, 12]])
NAMES = ["width", "Größe, in cm", "高さ1"]


def send(cli, folder, content, dtype, *flags, shape=None, status=0, **keywords):
    """Sends a file through a model that takes `dtype`. Returns the result, or else the error."""
    (folder / "m.onnx").write_bytes(echo(("x", "y", dtype, shape)))
    (folder / FILE_NAME).write_bytes(content)
    result = cli(
        "run",
        "m.onnx",
        f"--input=x={FILE_NAME}",
        "--output-dir=.",
        *flags,
        status=status,
        **keywords,
    )
    return result.stderr if status else np.load(folder / "y.npy")


def written(write, *arguments, **keywords):
    file = io.BytesIO()
    write(file, *arguments, **keywords)
    return file.getvalue()


def npy(array, version=None):
    return written(np.lib.format.write_array, array, version)


def archive(members, method=zipfile.ZIP_DEFLATED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", method) as writer:
        for name, content in members.items():
            writer.writestr(name, content)
    return file.getvalue()


def large_npz(save):
    """With the records that NumPy writes for an archive of over 2 GiB."""
    with mock.patch.object(zipfile, "ZIP64_LIMIT", 8):
        return written(save, other=np.ones(3), x=VALUES)


class Pipe(io.BytesIO):
    """Makes zipfile put each member's sizes after its data."""

    def seek(self, *_):
        raise OSError


def streamed_npz():
    pipe = Pipe()
    np.savez_compressed(pipe, x=VALUES)
    return pipe.getvalue()


def typed_pb(array):
    code = helper.np_dtype_to_tensor_dtype(array.dtype)
    return helper.make_tensor("t", code, array.shape, array.ravel()).SerializeToString()


def raw_pb(array):
    return numpy_helper.from_array(array, "t").SerializeToString()


def spelt(spell=repr, marks=".,"):
    """The cells of VALUES, with `marks` for the decimal point and the thousands separator."""
    swap = {ord("."): marks[0], ord(","): marks[1]}
    return [[spell(value).translate(swap) for value in row] for row in VALUES.tolist()]


def sheet(rows, encoding="utf-8", before="", **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return (before + text.getvalue()).encode(encoding, "replace")


def indexed(heading, labels, names=NAMES):
    return [[*heading, *names], *([label, *row] for label, row in zip(labels, CELLS, strict=True))]


CELLS = spelt()
COMMA_CELLS = spelt(marks=",.")
HEADED = [NAMES, *CELLS]
TITLE = [["Results; March 3, 2024", "", ""], ["", "", ""]]

# Each of these holds VALUES.
BINARY_FORMS = {
    "npy": npy(VALUES),
    "npy_fortran_big_endian": npy(VALUES.astype(">f8", order="F"), (3, 0)),
    "npz_stored": written(np.savez, other=np.ones(3), x=VALUES, xx=np.ones(2)),
    "npz_deflated": written(np.savez_compressed, x=VALUES, other=np.ones(3)),
    "npz_unnamed": written(np.savez, VALUES),
    "npz_beside_objects": written(np.savez, notes=np.array([{}]), x=np.asfortranarray(VALUES)),
    "npz_zip64_stored": large_npz(np.savez),
    "npz_zip64_deflated": large_npz(np.savez_compressed),
    "npz_streamed": streamed_npz(),
    "pb_raw": raw_pb(VALUES),
    "pb_typed": typed_pb(VALUES),
}
TABLE_FORMS = {
    "plain": sheet(CELLS, lineterminator="\n"),
    "crlf_and_header": sheet(HEADED),
    "cr": sheet(HEADED, lineterminator="\r"),
    "no_last_line_break": sheet(CELLS).rstrip(),
    "dos_end_of_file": sheet(CELLS) + b"\x1a",
    "title": sheet(TITLE + HEADED),
    "title_without_header": sheet([["Results"], *CELLS]),
    "notes_with_numbers": sheet([["2024 results"], ["Year", "2024"], [], *HEADED]),
    "header_of_two_rows": sheet([NAMES, ["", "cm", "%"], *CELLS]),
    "header_with_line_break": sheet([["a\n1", 'b "2"', "c"], *CELLS]),
    "all_quoted": sheet(HEADED, quoting=csv.QUOTE_ALL),
    "semicolons": sheet(HEADED, delimiter=";"),
    "decimal_commas": sheet([*TITLE, NAMES, *COMMA_CELLS], delimiter=";"),
    "quoted_decimal_commas": sheet(COMMA_CELLS),
    "tabs": sheet(HEADED, delimiter="\t"),
    "tabs_and_decimal_commas": sheet(COMMA_CELLS, delimiter="\t"),
    "bars": sheet(HEADED, delimiter="|"),
    "sep_line": sheet([NAMES, *COMMA_CELLS], "utf-8-sig", "sep=;\r\n", delimiter=";"),
    "sep_line_of_any_separator": sheet(CELLS, before='"sep=:"\n', delimiter=":"),
    "byte_order_mark": sheet(CELLS, "utf-8-sig"),
    "utf16_le": sheet(HEADED, "utf-16-le", "\ufeff", delimiter="\t"),
    "utf16_be": sheet([["😀"], *HEADED], "utf-16-be", "\ufeff"),
    "utf16_unmarked": sheet(CELLS, "utf-16-le"),
    "utf32": sheet(HEADED, "utf-32"),
    "windows_1252": sheet([NAMES, *spelt("{:,}".format, ",\xa0")], "cp1252", delimiter=";"),
    "empty_rows": sheet([[], NAMES, [], *CELLS[:2], [""] * 3, *CELLS[2:], [" "], [""] * 3, []]),
    "trailing_separators": sheet([*row, "", ""] for row in HEADED),
    "empty_first_column": sheet(["", *row] for row in [["Title"], *HEADED]),
    "padded": sheet(spelt(" {:>10}\xa0".format)),
    "scientific": sheet(spelt("{:+.6E}".format)),
    "thousands": sheet(spelt("{:,}".format)),
    "thousands_with_points": sheet(spelt("{:,}".format, ",."), delimiter=";"),
    "thousands_with_spaces": sheet(spelt("{:,}".format, ",\u202f"), "utf-16", delimiter=";"),
    "thousands_with_apostrophes": sheet(spelt("{:,}".format, ".'"), delimiter=";"),
    "typographic_minus": sheet(spelt(lambda value: repr(value).replace("-", "\u2212"))),
    "savetxt": written(np.savetxt, VALUES, header="a b c\n1 2 3", footer="4 rows"),
    "aligned": written(np.savetxt, VALUES, "%16.5f"),
    "pandas_index": sheet(indexed([""], [3, 0, 9, 1])),
    "pandas_without_names": sheet(indexed([""], range(4), range(3))),
    "pandas_index_saved_twice": sheet(indexed(["Unnamed: 0"], range(4))),
    "r_row_names": sheet(
        [NAMES, *([str(i + 1), *row] for i, row in enumerate(VALUES.tolist()))],
        quoting=csv.QUOTE_NONNUMERIC,
    ),
}
# So do these, for an input whose shape shows that a column or a row is left over.
TABLES_WITH_EXTRAS = {
    "counted_rows": sheet(indexed(["sample"], range(1, 5))),
    "identifiers": sheet(indexed(["ID"], [105, 17, 300, 2])),
    "labels": sheet(TITLE + indexed(["animal"], ["cat", "dog", "eel", "7 fish"])),
    "dates": sheet(indexed(["day"], [f"2024-03-0{day}" for day in range(1, 5)])[1:]),
    "numbered_header": sheet([range(3), *CELLS]),
}


def tensor_file_seeds():
    """Yields (name, bytes) for every form."""
    yield from BINARY_FORMS.items()
    for name, content in (TABLE_FORMS | TABLES_WITH_EXTRAS).items():
        yield f"csv_{name}", content
    yield "csv_one_column", b"x\r\n1,5\r\n2\r\nTRUE\r\n-inf\r\n"
    for dtype in ["?", "f2", "f4", "i1", "i4", "i8", "u2", "u8"]:
        array = np.arange(6).reshape(2, 3).astype(dtype)
        for write in npy, raw_pb, typed_pb:
            yield f"{write.__name__}_{array.dtype}", write(array)
