"""PyTorch networks for the tests marked `full`."""

import timm
import torch
import torchvision
from safetensors.torch import load_file

from benchmarks.inputs import images
from benchmarks.models.hub import download


def trained_resnet(name):
    network = timm.create_model(name)
    network.load_state_dict(load_file(download(f"timm/{name}.a1_in1k", "model.safetensors")))
    return network.eval()


def seeded_mobilenet():
    """Untrained, with normalisation statistics taken from images so that activations stay alive."""
    torch.manual_seed(0)
    network = torchvision.models.mobilenet_v2()
    for layer in network.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
            torch.nn.init.uniform_(layer.bias, 0.0, 1.0)
    with torch.no_grad():
        network.train()(torch.from_numpy(images(8, seed=9)["input"]))
    return network.eval()


def seeded_lstm():
    torch.manual_seed(0)
    return torch.nn.LSTM(128, 128, num_layers=2).eval()


def export(network, inputs, path, dynamo):
    example = torch.from_numpy(inputs["input"])
    torch.onnx.export(network, (example,), path, input_names=["input"], dynamo=dynamo)


NETWORKS = {
    "resnet18": lambda: trained_resnet("resnet18"),
    "resnet50": lambda: trained_resnet("resnet50"),
    "mobilenetv2": seeded_mobilenet,
    "lstm": seeded_lstm,
}
