"""Image classifiers, written without PyTorch and with their batch normalisations unfolded."""

from collections.abc import Mapping, Sequence
from itertools import count, takewhile

import numpy as np
from safetensors.numpy import load_file

from .hub import download
from .writer import Array, GraphWriter

# Expansion factor, output channels, repeats and first stride, from the MobileNetV2 paper.
MOBILENET_STAGES = (
    (1, 16, 1, 1),
    (6, 24, 2, 2),
    (6, 32, 3, 2),
    (6, 64, 4, 2),
    (6, 96, 3, 1),
    (6, 160, 3, 2),
    (6, 320, 1, 1),
)


class ClassifierWriter(GraphWriter):
    def conv_norm(
        self, x: str, kernel: Array, norm: Sequence[Array], stride: int, group: int = 1
    ) -> str:
        """A padded convolution, then normalisation by scale, bias, mean and variance."""
        size = kernel.shape[-1]
        x = self.add(
            "Conv",
            x,
            kernel,
            kernel_shape=[size] * 2,
            strides=[stride] * 2,
            pads=[size // 2] * 4,
            group=group,
        )
        return self.add("BatchNormalization", x, *norm, epsilon=1e-5)

    def classify(self, name: str, x: str, weights: Array, bias: Array) -> bytes:
        x = self.add("Flatten", self.add("GlobalAveragePool", x))
        x = self.add("Gemm", x, weights, bias, transB=1, output="logits")
        return self.serialize(name, {"input": ["batch", 3, 224, 224]}, {x: ["batch", len(bias)]})


class ResNetWriter(ClassifierWriter):
    """Reads the network's depth and kind of block from the names in a PyTorch state dict."""

    def __init__(self, state: Mapping[str, Array]) -> None:
        super().__init__()
        self.state = state

    def layer(self, x: str, conv: str, norm: str, stride: int) -> str:
        parts = ("weight", "bias", "running_mean", "running_var")
        statistics = [self.state[f"{norm}.{part}"] for part in parts]
        return self.conv_norm(x, self.state[f"{conv}.weight"], statistics, stride)

    def block(self, x: str, name: str, stride: int) -> str:
        # The first 3x3 convolution carries the stride.
        strides = (1, stride, 1) if f"{name}.conv3.weight" in self.state else (stride, 1)
        y = x
        for index, step in enumerate(strides, 1):
            y = self.layer(y, f"{name}.conv{index}", f"{name}.bn{index}", step)
            if index < len(strides):
                y = self.add("Relu", y)
        if f"{name}.downsample.0.weight" in self.state:
            x = self.layer(x, f"{name}.downsample.0", f"{name}.downsample.1", stride)
        return self.add("Relu", self.add("Add", y, x))

    def stage(self, x: str, number: int) -> str:
        names = (f"layer{number}.{index}" for index in count())
        for index, name in enumerate(takewhile(lambda n: f"{n}.conv1.weight" in self.state, names)):
            x = self.block(x, name, 2 if number > 1 and index == 0 else 1)
        return x


def resnet(repository: str) -> bytes:
    """A ResNet with the trained weights of a timm repository on the hub."""
    state = load_file(download(repository, "model.safetensors"))
    graph = ResNetWriter(state)
    x = graph.add("Relu", graph.layer("input", "conv1", "bn1", 2))
    x = graph.add("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for number in range(1, 5):
        x = graph.stage(x, number)
    return graph.classify(repository, x, state["fc.weight"], state["fc.bias"])


class MobileNetWriter(ClassifierWriter):
    """Draws weights at a scale that lets activations neither fade nor saturate with depth."""

    def __init__(self) -> None:
        super().__init__()
        self.rng = np.random.default_rng(4)

    def layer(
        self,
        x: str,
        shape: tuple[int, int, int],
        stride: int = 1,
        group: int = 1,
        clip: bool = True,
    ) -> str:
        """`shape` is the output channels, the input channels of a group and the kernel's size."""
        outputs, inputs, size = shape
        gain = 2.0 if clip else 1.0
        kernel = self.rng.normal(0, (gain / inputs) ** 0.5 / size, (outputs, inputs, size, size))
        scale, variance = self.rng.uniform(0.7, 1.3, (2, outputs))
        bias, mean = self.rng.normal(0, 0.05, (2, outputs))
        x = self.conv_norm(x, kernel, (scale, bias, mean, variance), stride, group)
        return self.add("Clip", x, np.array(0.0), np.array(6.0)) if clip else x

    def block(self, x: str, inputs: int, outputs: int, expansion: int, stride: int) -> str:
        width = inputs * expansion
        y = self.layer(x, (width, inputs, 1)) if expansion > 1 else x
        y = self.layer(y, (width, 1, 3), stride, group=width)
        y = self.layer(y, (outputs, width, 1), clip=False)
        return self.add("Add", x, y) if stride == 1 and inputs == outputs else y


def mobilenet_v2() -> bytes:
    """MobileNetV2 with seeded, untrained weights."""
    graph = MobileNetWriter()
    channels = 32
    x = graph.layer("input", (channels, 3, 3), stride=2)
    for expansion, outputs, repeats, stride in MOBILENET_STAGES:
        for index in range(repeats):
            x = graph.block(x, channels, outputs, expansion, stride if index == 0 else 1)
            channels = outputs
    x = graph.layer(x, (1280, channels, 1))
    weights = graph.rng.normal(0, 1280**-0.5, (1000, 1280))
    return graph.classify("mobilenetv2", x, weights, graph.rng.normal(0, 0.05, 1000))
