"""Recurrent layers, in what ONNX's own cases leave out."""

import numpy as np
import pytest

import tenon
from single_node import Node, noise

STEPS, BATCH, INPUTS, HIDDEN = 5, 4, 3, 7
GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
RAGGED = np.int32([5, 1, 3, 0])


def layer_inputs(op, direction="forward", lengths=None):
    ways, rows = 1 + (direction == "bidirectional"), GATES[op] * HIDDEN
    weights = [noise(ways, rows, INPUTS), noise(ways, rows, HIDDEN) / 3, noise(ways, 2 * rows)]
    inputs = [noise(STEPS, BATCH, INPUTS), *weights, lengths, noise(ways, BATCH, HIDDEN)]
    if op == "LSTM":
        inputs += [noise(ways, BATCH, HIDDEN, seed=1), noise(ways, 3 * HIDDEN)]
    return inputs


def layer(op, inputs=None, lengths=None, **attributes):
    inputs = inputs or layer_inputs(op, attributes.get("direction"), lengths)
    attributes = {"outputs": 2 + (op == "LSTM"), "hidden_size": HIDDEN} | attributes
    return Node(op, *inputs, **attributes)


@pytest.mark.parametrize("lengths", [None, RAGGED], ids=["full", "ragged"])
@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
@pytest.mark.parametrize("op", GATES)
def test_directions_and_lengths(op, direction, lengths):
    layer(op, lengths=lengths, direction=direction).check_with_peer()


@pytest.mark.parametrize(
    ("op", "attributes"),
    [
        ("LSTM", {"clip": 0.5}),
        ("LSTM", {"input_forget": 1}),
        ("LSTM", {"opset": 7, "outputs": [False, False, True]}),
        ("LSTM", {"activations": ["Sigmoid", "Softsign", "Relu"]}),
        ("GRU", {"linear_before_reset": 1, "clip": 0.5}),
        ("GRU", {"outputs": [False, True]}),
        ("RNN", {"activations": ["Elu"], "activation_alpha": [0.5], "clip": 1.0}),
        ("RNN", {"activations": ["Softplus"]}),
    ],
)
def test_attributes(op, attributes):
    layer(op, **attributes).check_with_peer()


def test_parameters_go_to_the_functions_that_take_them():
    layer(
        "GRU",
        direction="bidirectional",
        activations=["HardSigmoid", "LeakyRelu", "Sigmoid", "ScaledTanh"],
        activation_alpha=[0.3, 0.1, 0.7],
        activation_beta=[0.4, 1.5],
    ).check_with_peer()


@pytest.mark.parametrize("op", GATES)
def test_batch_first_is_the_same_layer_transposed(op):
    inputs = layer_inputs(op, "bidirectional", RAGGED)
    y, *states = layer(op, inputs, direction="bidirectional").run_peer()
    swapped = [x.swapaxes(0, 1) if i in (0, 5, 6) else x for i, x in enumerate(inputs)]
    expected = y.transpose(2, 0, 1, 3), *(state.swapaxes(0, 1) for state in states)
    layer(op, swapped, direction="bidirectional", layout=1).check(*expected)


@pytest.mark.parametrize(
    ("node", "message"),
    [
        (layer("GRU", lengths=RAGGED + 1), "length is 6; it must be from 0 to 5"),
        (layer("GRU", lengths=RAGGED[:3]), r"lengths is int32\[3\], but must be int32\[4\]"),
        (layer("GRU", layer_inputs("RNN")), r"w is .* but must be float32\[1, 21, 3\]"),
        (layer("LSTM", hidden_size=8), "hidden_size does not match"),
        (layer("RNN", activations=["Gelu"]), "the activation 'Gelu' is not supported"),
    ],
    ids=lambda value: value if isinstance(value, str) else value.node.op_type,
)
def test_errors_name_the_cause(node, message):
    with pytest.raises(tenon.Error, match=message):
        node.run()
