"""PyTorch networks with seeded weights, exported as ONNX. Under the rig they are made small."""

import json
import tempfile
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ..inputs import Tensors, features, images, sentences
from .machine import BUILD, RIG, run


def _minilm() -> tuple[Any, Tensors]:
    from transformers import BertConfig, BertModel

    config = BertConfig(
        hidden_size=384,
        intermediate_size=1536,
        num_attention_heads=12,
        num_hidden_layers=2 if RIG else 6,
    )
    return BertModel(config, add_pooling_layer=False), sentences([8 if RIG else 128])


def _vision(name: str) -> tuple[Any, Tensors]:
    """Normalisation statistics are taken from images, so that activations stay alive."""
    import torchvision

    network, step = torchvision.models.get_model(name), 7 if RIG else 1
    for layer in network.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
            torch.nn.init.uniform_(layer.weight, 0.2, 0.6)
            torch.nn.init.uniform_(layer.bias, 0.0, 1.0)
    with torch.no_grad():
        network.train()(torch.from_numpy(images(8, seed=9)["input"][..., ::step, ::step]))
    return network, {"input": images(1)["input"][..., ::step, ::step].copy()}


def _lstm() -> tuple[Any, Tensors]:
    return torch.nn.LSTM(128, 128, num_layers=2), features(4 if RIG else 96, 1, 128)


MAKERS: dict[str, Callable[[], tuple[Any, Tensors]]] = {
    "minilm": _minilm,
    "resnet18": partial(_vision, "resnet18"),
    "resnet50": partial(_vision, "resnet50"),
    "mobilenetv2": partial(_vision, "mobilenet_v2"),
    "lstm": _lstm,
}


@dataclass(frozen=True)
class Replay:
    """A run after two others on other inputs, which is the kind that a benchmark times."""

    outputs: Tensors
    kernels: list[dict[str, Any]]

    def slow_paths(self) -> list[str]:
        """The backend takes these in silence, and they give the right numbers."""
        on_gpus = [kernel for kernel in self.kernels if kernel["device"].startswith("/gpu")]
        found = {
            "got no algorithm from NVIDIA's libraries": [
                kernel for kernel in on_gpus if kernel["algorithm"] == "direct"
            ],
            "ran outside a CUDA graph": [kernel for kernel in on_gpus if not kernel["replayed"]],
        }
        return [
            f"{len(kernels)} of {len(on_gpus)} kernels {what}, first {kernels[0]['node']}"
            for what, kernels in found.items()
            if kernels
        ]


@dataclass(frozen=True)
class Network:
    """The first output of the ONNX file is named "output"."""

    module: Any
    inputs: Tensors
    path: Path

    def _arguments(self) -> list[object]:
        files = [f"--input={name}={self.path.with_name(name)}.npy" for name in self.inputs]
        return [self.path, "--strict", *files]

    def outputs(self, *flags: str) -> Tensors:
        with tempfile.TemporaryDirectory() as folder:
            run("bin/tenon", "run", *self._arguments(), "--output-dir", folder, *flags)
            return {"output": np.load(Path(folder, "output.npy"))}

    def replay(self, *flags: str) -> Replay:
        with tempfile.NamedTemporaryFile(suffix=".npy") as file:
            kernels = run("tests/cuda_replay", *self._arguments(), "--output", file.name, *flags)
            return Replay({"output": np.load(file.name)}, json.loads(kernels))

    def seconds(self, *flags: str) -> float:
        report = json.loads(run("bin/tenon", "bench", *self._arguments(), "--json", *flags))
        return float(report["median_ms"]) / 1e3

    def call_pytorch(self, device: str) -> Tensors:
        """From host memory to host memory, as a run of the `tenon` command is."""
        given = {name: torch.from_numpy(array).to(device) for name, array in self.inputs.items()}
        with torch.inference_mode():
            result = self.module(given["input"]) if "input" in given else self.module(**given)
        return {"output": (result if torch.is_tensor(result) else result[0]).cpu().numpy()}


def _export(module: Any, inputs: Tensors, path: Path) -> None:
    """With the TorchScript exporter, as the other one needs a further package."""
    names = list(inputs)
    shell = torch.nn.Module()
    shell.inner = module
    shell.forward = lambda *given: (
        module(*given) if names == ["input"] else module(**dict(zip(names, given, strict=True)))[0]
    )
    example = tuple(map(torch.from_numpy, inputs.values()))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            shell.eval(),
            example,
            str(path),
            input_names=names,
            output_names=["output"],
            dynamo=False,
        )


@cache
def network(name: str) -> Network:
    torch.manual_seed(0)
    module, inputs = MAKERS[name]()
    path = BUILD / "models" / name / "model.onnx"
    path.parent.mkdir(parents=True, exist_ok=True)
    _export(module, inputs, path)
    for input_name, array in inputs.items():
        np.save(path.with_name(f"{input_name}.npy"), array)
    return Network(module, inputs, path)
