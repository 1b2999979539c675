"""The shared models are the networks they claim to be, and fit to test with."""

import numpy as np
import onnx
import pytest

from benchmarks.engines import TOLERANCE, disagreement, load_onnxruntime
from benchmarks.inputs import features, images
from benchmarks.models import model_path


def run_in_onnxruntime(name, inputs):
    return load_onnxruntime(model_path(name), inputs, 1).outputs()


@pytest.mark.parametrize(
    ("name", "make_inputs"),
    [
        ("mobilenetv2", lambda seed: images(1, seed)),
        ("lstm", lambda seed: features(96, 1, 128, seed=seed)),
        ("mlp", lambda seed: features(1, 784, seed=seed)),
    ],
)
def test_the_input_of_a_seeded_model_reaches_its_output(name, make_inputs):
    """If activations faded with depth, a wrong early layer would pass for right."""
    first, second = (run_in_onnxruntime(name, make_inputs(seed)) for seed in (0, 1))
    assert 0.1 < disagreement(first, second) < np.inf


@pytest.mark.full
@pytest.mark.parametrize("name", ["resnet18", "resnet50"])
def test_a_written_resnet_matches_pytorch(name):
    import torch

    from torch_models import trained_resnet

    inputs = images(2)
    with torch.no_grad():
        expected = trained_resnet(name)(torch.from_numpy(inputs["input"])).numpy()
    assert disagreement(run_in_onnxruntime(name, inputs), {"logits": expected}) < TOLERANCE / 10


@pytest.mark.full
def test_the_written_mobilenet_has_the_convolutions_of_torchvision():
    import torch
    import torchvision

    expected = [
        (tuple(layer.weight.shape), layer.stride, layer.groups)
        for layer in torchvision.models.mobilenet_v2().modules()
        if isinstance(layer, torch.nn.Conv2d)
    ]
    graph = onnx.load(model_path("mobilenetv2")).graph
    shapes = {tensor.name: tuple(tensor.dims) for tensor in graph.initializer}
    attribute = onnx.helper.get_node_attr_value
    written = [
        (shapes[node.input[1]], tuple(attribute(node, "strides")), attribute(node, "group"))
        for node in graph.node
        if node.op_type == "Conv"
    ]
    assert written == expected
