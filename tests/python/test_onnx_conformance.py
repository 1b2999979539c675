"""Each of ONNX's node cases passes or is refused as unsupported. `-k conv` picks some by name."""

from contextlib import suppress

import pytest

import tenon
from onnx_cases import INEXACT_FILES, ORDINARY, RANDOM, all_nodes, cases

# Raise this as ops are added. Cases of random ops, whose numbers cannot be compared, do not count.
FEWEST_PASSES = 1514

# What BERT, ResNet, MobileNet, MLPs and recurrent networks are made of.
ESSENTIAL_OPS = """
    Add And BatchNormalization Cast Clip Concat Constant ConstantOfShape Conv Div Equal Erf Expand
    Flatten GRU Gather GatherElements GatherND Gelu Gemm GlobalAveragePool GreaterOrEqual
    HardSigmoid HardSwish Identity IsNaN LSTM LayerNormalization LeakyRelu LogSoftmax MatMul Max
    MaxPool Mul Pow Range ReduceL2 ReduceMean ReduceSum Relu Reshape Shape Sigmoid Slice Softmax
    Split Sqrt Squeeze Sub Tanh Transpose Unsqueeze Where
"""


def is_essential(case):
    nodes = all_nodes(case.model.graph)
    casts = {
        attribute.i for node in nodes for attribute in node.attribute if attribute.name == "to"
    }
    return case.is_ordinary and case.ops <= set(ESSENTIAL_OPS.split()) and casts <= ORDINARY


@pytest.mark.parametrize("case", cases(), ids=lambda case: case.name)
def test_case_passes_or_is_refused(case):
    refusal = case.refusal
    assert refusal is None or not is_essential(case), refusal


def test_enough_cases_pass():
    passed = 0
    for case in cases():
        with suppress(AssertionError, tenon.Error):  # The case's own test reports these.
            comparable = not case.ops & RANDOM and case.name not in INEXACT_FILES
            passed += comparable and case.refusal is None
    assert passed >= FEWEST_PASSES
