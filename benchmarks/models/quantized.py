"""Narrower forms of a float32 model, made by ONNX Runtime's own tools."""

from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

import onnx

from ..inputs import Tensors


class Samples:
    """The inputs that the quantiser measures ranges on."""

    def __init__(self, samples: Iterable[Tensors]) -> None:
        self.samples = iter(samples)

    def get_next(self) -> Tensors | None:
        return next(self.samples, None)


def static(source: Path, form: str, samples: Iterable[Tensors], per_channel: bool) -> bytes:
    """uint8 activations and int8 weights, in the form "QDQ" or "QOperator"."""
    from onnxruntime.quantization import QuantFormat, QuantType, quantize_static

    # BERT's mask and normalisation do not survive 8 bits, so users leave them in float32.
    has_images = any(node.op_type == "Conv" for node in onnx.load(source).graph.node)
    with TemporaryDirectory() as folder:
        target = Path(folder) / "model.onnx"
        quantize_static(
            source,
            target,
            Samples(samples),
            quant_format=QuantFormat[form],
            op_types_to_quantize=None if has_images else ["MatMul"],
            per_channel=per_channel,
            activation_type=QuantType.QUInt8,
            weight_type=QuantType.QInt8,
        )
        return target.read_bytes()


def half(source: Path) -> bytes:
    """float16 throughout, with float32 inputs and outputs."""
    from onnxruntime.transformers.float16 import convert_float_to_float16

    model = convert_float_to_float16(onnx.load(source), keep_io_types=True)
    return bytes(model.SerializeToString())
