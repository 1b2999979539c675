"""Trained transformers, exported once into .cache by the environment that has PyTorch."""

import hashlib
import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

from .hub import CACHE

WAYS = ("torchscript", "dynamo")


def exported_path(name: str, way: str = WAYS[0]) -> Path:
    """Returns the ONNX file of one of the networks in export.py, by one of PyTorch's exporters."""
    script = Path(__file__).with_name("export.py")
    version = hashlib.sha256(script.read_bytes()).hexdigest()[:8]
    path = CACHE / "models" / f"{name}-{way}-{version}.onnx"
    if not path.exists():
        python = (
            sys.executable if find_spec("torch") else CACHE.parent / ".deps/venv-full/bin/python"
        )
        partial = path.with_suffix(f".{os.getpid()}.partial")
        path.parent.mkdir(parents=True, exist_ok=True)
        result = subprocess.run(
            [python, "-P", script, name, way, partial],
            env={**os.environ, "HF_HUB_CACHE": str(CACHE / "hub")},
            capture_output=True,
            text=True,
            check=False,
        )
        if result.returncode:
            raise RuntimeError(f"exporting {name} failed:\n{result.stderr[-4000:]}")
        partial.replace(path)
    return path
