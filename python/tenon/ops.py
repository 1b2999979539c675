"""Every op of docs/operators.md as a function, made from the runtime's own op records.

`ops.matmul(x, y, transpose_y=True)` adds a node. An op named like a keyword of Python takes an
underscore: `ops.not_`. `help(ops.fc)` lists an op's inputs and attributes.
"""

from __future__ import annotations

import functools
import keyword
from collections.abc import Container, Sequence
from typing import TYPE_CHECKING, Any, overload

import numpy as np

from . import _native
from ._arrays import dtype_name, is_floating, is_literal
from ._errors import InvalidArgumentError
from ._graph import Operation, Value, accepts_dtypes, constant, outputs_of

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from ._graph import Attributes


def _describe_attribute(entry: dict[str, Any]) -> str:
    name, default = entry["name"], entry.get("default")
    if entry["required"]:
        return f"{name}=..."
    return f"{name}={default:g}" if isinstance(default, float) else f"{name}={default!r}"


class _Op:
    def __init__(self, record: dict[str, Any]) -> None:
        self._record = record
        self._name: str = record["name"]
        self._kinds = {entry["name"]: entry["kind"] for entry in record["attributes"]}
        self.__doc__ = repr(self)

    @overload
    def __call__(
        self, *inputs: object, name: str | None = None, outputs: None = None, **keywords: object
    ) -> Value: ...
    @overload
    def __call__(
        self, *inputs: object, name: str | None = None, outputs: int, **keywords: object
    ) -> tuple[Value, ...]: ...

    def __call__(
        self,
        *inputs: object,
        name: str | None = None,
        outputs: int | None = None,
        **keywords: object,
    ) -> Value | tuple[Value, ...]:
        """Adds a node called `name`. Given a count of `outputs`, it returns a tuple."""
        if outputs is None and self._record["min_outputs"] > 1:
            raise TypeError(f"{self._name} needs outputs={self._record['min_outputs']} or more")
        given = {key: value for key, value in keywords.items() if value is not None}
        attributes = tuple(
            (key, self._attribute(key, given.pop(key))) for key in self._kinds if key in given
        )
        count = 1 if outputs is None else outputs
        operands = self._values(self._positions(inputs, given), attributes, count)
        results = outputs_of(Operation(self._name, operands, attributes, count, name))
        return results[0] if outputs is None else results

    def _positions(self, inputs: Sequence[object], named: dict[str, object]) -> list[object]:
        """Puts the inputs that were given by keyword after those given by position."""
        if self._record["max_inputs"] is None and len(inputs) == 1:
            first = inputs[0]
            if isinstance(first, list | tuple) and not all(map(is_literal, first)):
                inputs = first
        rest = self._record["inputs"][len(inputs) :]
        for key in named.keys() - rest:
            raise TypeError(f"unexpected keyword {key!r} for {self!r}")
        operands = [*inputs, *(named.get(key) for key in rest)]
        while operands and operands[-1] is None:
            operands.pop()
        return operands

    def _values(
        self, operands: Sequence[object], attributes: Attributes, output_count: int
    ) -> list[Value | None]:
        """Makes constants of the operands, and gives literals the dtypes that the op accepts.

        In `reshape(x, [2, 3])` they must stay integers; in `add(x, 1)` they must follow x.
        """
        values = [
            x if isinstance(x, Value) else None if x is None or is_literal(x) else constant(x)
            for x in operands
        ]
        literals = {i: np.asarray(x) for i, x in enumerate(operands) if is_literal(x)}
        peer = next((v.dtype for v in values if v is not None and v.dtype != "bool"), None)

        def convert(following: Container[int]) -> list[Value | None]:
            converted = list(values)
            for index, literal in literals.items():
                own = None if literal.size else "int64"
                converted[index] = constant(operands[index], peer if index in following else own)
            return converted

        fractions = {i for i, x in literals.items() if i == 0 or (x.size and x.dtype.kind == "f")}
        fewest = fractions if peer and is_floating(peer) else set()
        scalars = {index for index, literal in literals.items() if literal.ndim == 0}
        for following in (fewest, fewest | scalars) if literals else ():
            candidate = convert(following)
            if accepts_dtypes(Operation(self._name, candidate, attributes, output_count, None)):
                return candidate
        return convert(literals)

    def _attribute(self, key: str, value: Any) -> str | NDArray[Any]:
        if self._kinds[key] == "dtype":
            return dtype_name(value)
        if isinstance(value, str):
            return value
        if self._kinds[key] == "float" and isinstance(value, int) and float(value) != value:
            raise InvalidArgumentError(
                f"{self._name}: {key} is a float64, which cannot hold {value}"
            )
        numbers = np.array(value, ndmin=1)
        if numbers.ndim > 1 or numbers.dtype.kind not in "biuf":
            raise InvalidArgumentError(f"{self._name}: {key} cannot be {value!r}")
        whole = np.can_cast(numbers.dtype, np.int64) or numbers.size == 0
        return numbers.astype(np.int64 if whole else np.float64)

    def __repr__(self) -> str:
        attributes = map(_describe_attribute, self._record["attributes"])
        return f"{self._name}({', '.join([*self._record['inputs'], *attributes])})"


@functools.cache
def _catalog() -> dict[str, _Op]:
    import json

    records = json.loads(_native.describe_ops())["ops"]
    return {r["name"] + "_" * keyword.iskeyword(r["name"]): _Op(r) for r in records}


def __getattr__(name: str) -> _Op:
    if name.startswith("_") or name not in _catalog():
        raise AttributeError(f"tenon has no op {name!r}; dir(tenon.ops) lists them")
    return _catalog()[name]


def __dir__() -> list[str]:
    return sorted(_catalog())
