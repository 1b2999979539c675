"""Stands in for the onnxruntime module: `import tenon.onnxruntime as ort`. See docs/python.md."""

from . import capi
from ._options import (
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    RunOptions,
    SessionOptions,
)
from ._providers import get_all_providers, get_available_providers, get_device
from ._session import InferenceSession, ModelMetadata, NodeArg

# The release whose interface this follows, for programs that test it. tenon's own is elsewhere.
__version__ = "1.26.0"

__all__ = [
    "ExecutionMode",
    "ExecutionOrder",
    "GraphOptimizationLevel",
    "InferenceSession",
    "ModelMetadata",
    "NodeArg",
    "RunOptions",
    "SessionOptions",
    "capi",
    "disable_telemetry_events",
    "get_all_providers",
    "get_available_providers",
    "get_device",
    "preload_dlls",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
]


def disable_telemetry_events() -> None:
    """tenon has no telemetry."""


def preload_dlls(*arguments: object, **keywords: object) -> None:
    """tenon loads its libraries when a model needs them."""


def set_default_logger_severity(severity: int) -> None:
    """tenon's warnings are filtered through the warnings module."""


def set_default_logger_verbosity(verbosity: int) -> None:
    """tenon logs only what it is asked to."""
