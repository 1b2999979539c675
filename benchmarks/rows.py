"""What is timed: each row is a model and the inputs it runs on."""

from collections.abc import Callable
from dataclasses import dataclass

from .inputs import Tensors, features, images, sentences


@dataclass(frozen=True)
class Row:
    model: str
    inputs: Callable[[], Tensors]


ROWS = {
    "minilm-1x16": Row("minilm", lambda: sentences([16])),
    "minilm-1x128": Row("minilm", lambda: sentences([128])),
    "minilm-8x128": Row("minilm", lambda: sentences([128] * 8)),
    "resnet18": Row("resnet18", lambda: images(1)),
    "resnet50": Row("resnet50", lambda: images(1)),
    "mobilenetv2": Row("mobilenetv2", lambda: images(1)),
    "lstm": Row("lstm", lambda: features(96, 1, 128)),
    "mlp-1": Row("mlp", lambda: features(1, 784)),
    "mlp-64": Row("mlp", lambda: features(64, 784)),
    "three-ops": Row("three_ops", lambda: features(1, 8)),
}
