"""This machine: its devices, and whether tenon works on them."""

from typing import Any

from . import _native


def program_path(name: str) -> str:
    from pathlib import Path

    return str(Path(__file__).parent / "bin" / name)


def devices() -> list[dict[str, Any]]:
    """Every CPU device and NVIDIA GPU, and why any is hidden or unusable. It starts the driver."""
    import json

    return list(json.loads(_native.describe_devices())["devices"])
