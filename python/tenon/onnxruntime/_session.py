"""InferenceSession over a model of tenon's."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from .. import _native
from .._errors import Error
from .._model import Model, Source, ValueInfo, read_graph
from .._options import to_fields
from ._errors import InvalidArgument, translated
from ._options import RunOptions, SessionOptions, model_options
from ._providers import CPU, CUDA, Providers, Settings, device_options

if TYPE_CHECKING:
    from numpy.typing import NDArray

_ONNX_TYPES = {"float32": "float", "float64": "double"}
_TEXT_FIELDS = ("producer_name", "graph_name", "domain", "description", "graph_description")
_NO_VERSION = 2**63 - 1
_NEVER_STOP = bytearray(1)


@dataclass(frozen=True)
class NodeArg:
    name: str
    type: str
    shape: list[int | str | None]


@dataclass(frozen=True)
class ModelMetadata:
    producer_name: str
    graph_name: str
    domain: str
    description: str
    graph_description: str
    version: int
    custom_metadata_map: dict[str, str]


class InferenceSession:
    def __init__(
        self,
        path_or_bytes: Source,
        sess_options: SessionOptions | None = None,
        providers: Providers | None = None,
        provider_options: Sequence[Settings] | None = None,
        **tuning: object,
    ) -> None:
        self._source = path_or_bytes
        self._options = sess_options or SessionOptions()
        self.set_providers(providers, provider_options)

    def set_providers(
        self, providers: Providers | None = None, provider_options: Sequence[Settings] | None = None
    ) -> None:
        """Loads the model anew on the providers' device."""
        options = model_options(self._options) | device_options(providers, provider_options)
        try:
            fields = to_fields(options)
            graph = read_graph(self._source)
            self._description = _native.describe_graph(graph)
            self._model = Model(_native.compile_graph(graph, fields))
        except Error as error:
            raise translated(error) from None
        self._output_names = [output.name for output in self._model.outputs]
        self._gpus: list[str] | None = None

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, object],
        run_options: RunOptions | None = None,
    ) -> list[NDArray[Any]]:
        """Returns the named outputs, or all of them if none is named."""
        stop = run_options._stop if run_options else _NEVER_STOP
        try:
            outputs = _native.run(self._model._handle, input_feed, stop)
        except Error as error:
            raise translated(error) from None
        try:
            return [outputs[name] for name in output_names or self._output_names]
        except KeyError as name:
            there_are = ", ".join(map(repr, outputs))
            raise InvalidArgument(f"there is no output {name}; there are {there_are}") from None

    def _node_arg(self, info: ValueInfo) -> NodeArg:
        sizes = self._options._dimensions
        shape = [sizes.get(dim, dim) if isinstance(dim, str) else dim for dim in info.shape or ()]
        return NodeArg(info.name, f"tensor({_ONNX_TYPES.get(info.dtype, info.dtype)})", shape)

    def get_inputs(self) -> list[NodeArg]:
        return [self._node_arg(info) for info in self._model.inputs]

    def get_outputs(self) -> list[NodeArg]:
        return [self._node_arg(info) for info in self._model.outputs]

    def get_overridable_initializers(self) -> list[NodeArg]:
        """There are none: tenon compiles every initializer in as a constant."""
        return []

    def get_modelmeta(self) -> ModelMetadata:
        description = json.loads(self._description)
        metadata = description["metadata"]
        return ModelMetadata(
            **{key: metadata.get(key, "") for key in _TEXT_FIELDS},
            version=int(metadata.get("version") or _NO_VERSION),
            custom_metadata_map=description["custom_metadata"],
        )

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        """The providers that really run the model, each with its settings."""
        if self._gpus is None:
            used = (node["device"] for node in self._model.plan()["nodes"])
            self._gpus = [name.removeprefix("/gpu:") for name in used if name.startswith("/gpu:")]
        return {CUDA: {"device_id": self._gpus[0]}, CPU: {}} if self._gpus else {CPU: {}}

    def get_providers(self) -> list[str]:
        return list(self.get_provider_options())

    def get_session_options(self) -> SessionOptions:
        return self._options

    def disable_fallback(self) -> None:
        """A run that fails is never tried again on another device."""

    def enable_fallback(self) -> None:
        """Accepted; tenon falls back only when it loads a model."""
