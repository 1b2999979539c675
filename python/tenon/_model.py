"""Compiled models: loading, running and planning."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias, overload

from . import _native
from ._errors import InvalidArgumentError
from ._options import Options, to_fields

if TYPE_CHECKING:
    from numpy.typing import NDArray
    from typing_extensions import Unpack

    from ._device_array import DeviceArray

Shape: TypeAlias = tuple[int | str | None, ...] | None
Source: TypeAlias = "str | os.PathLike[str] | bytes | bytearray | memoryview"

_FORMATS = {"text": 0, "json": 1, "dot": 2, "html": 3}


class ValueInfo(NamedTuple):
    """An input or an output. A dynamic dimension is its name or None; an unknown shape is None."""

    name: str
    dtype: str
    shape: Shape


class Model:
    """What `load` and `compile` return. Any number of threads may run it at once."""

    def __init__(self, handle: _native.Model) -> None:
        self._handle = handle
        inputs, outputs = _native.signature(handle)
        self.inputs = tuple(ValueInfo(*info) for info in inputs)
        self.outputs = tuple(ValueInfo(*info) for info in outputs)

    @overload
    def run(self, inputs: Mapping[str, object] | None = None) -> dict[str, NDArray[Any]]: ...
    @overload
    def run(
        self, inputs: Mapping[str, object] | None = None, *, keep_on_device: bool
    ) -> dict[str, NDArray[Any] | DeviceArray]: ...

    def run(
        self, inputs: Mapping[str, object] | None = None, *, keep_on_device: bool = False
    ) -> Any:
        """Takes every input by name, and returns every output by name.

        With `keep_on_device`, an output that a GPU computed stays there, as a `DeviceArray`.
        """
        return _native.run(self._handle, {} if inputs is None else inputs, bool(keep_on_device))

    @overload
    def plan(self) -> dict[str, Any]: ...
    @overload
    def plan(self, format: Literal["text", "json", "dot", "html"]) -> str: ...

    def plan(self, format: str | None = None) -> Any:
        """Where every node runs and why, the copies and the memory: as data, or as a document."""
        if format is None:
            import json

            return json.loads(self.plan("json"))
        if format not in _FORMATS:
            raise InvalidArgumentError(f"the format {format!r} is none of {', '.join(_FORMATS)}")
        return _native.plan(self._handle, _FORMATS[format])

    def profile(self) -> str:
        """Writes the timeline of the runs so far, and returns tables of their time."""
        tables = _native.profile(self._handle)
        if tables is None:
            raise InvalidArgumentError('no profile was asked for; load with profile="trace.json"')
        return tables

    def trim(self) -> None:
        """Gives back the working memory and plans of finished runs, and the libraries' caches."""
        _native.trim(self._handle)

    def __repr__(self) -> str:
        inputs, outputs = ([info.name for info in side] for side in (self.inputs, self.outputs))
        return f"<tenon.Model from {inputs} to {outputs}>"


def read_graph(source: Source) -> _native.Graph:
    if isinstance(source, bytes | bytearray | memoryview):
        return _native.load_bytes(bytes(source))
    return _native.load_file(os.fsencode(source))


def load(path_or_bytes: Source, **options: Unpack[Options]) -> Model:
    """Compiles an ONNX model, given as the path of its file or as its bytes."""
    fields = to_fields(options)
    return Model(_native.compile_graph(read_graph(path_or_bytes), fields))
