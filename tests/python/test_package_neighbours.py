"""tenon in one process with ONNX Runtime and PyTorch."""

import itertools
import subprocess
import sys

import numpy as np
import pytest

import tenon
import tiny_models
from tiny_models import WEIGHT

CUBE = tiny_models.endless(2)
USES = {
    "tenon": f"""
for backend in (None, "onednn", "openblas"):
    model = tenon.load({CUBE}, device="cpu:0", backend=backend, threads=2)
    assert numpy.array_equal(*model.run({{"x": x}}).values(), cube), backend
""",
    "onnxruntime": f"""
assert numpy.array_equal(*onnxruntime.InferenceSession({CUBE}).run(None, {{"x": x}}), cube)
""",
    "torch": """
torch.set_num_threads(3)
assert numpy.array_equal(torch.linalg.matrix_power(torch.from_numpy(x), 3), cube)
""",
}


def use_in_order(modules):
    """Imports and uses each module in turn, then uses them again. Returns the OpenMP runtimes."""
    code = "import numpy, re\nx = numpy.random.default_rng(0).integers(-2, 3, (200, 200))\n"
    code += "x, cube = x.astype('f4'), x @ x @ x\n"
    code += "".join(f"import {module}{USES[module]}" for module in modules * 2)
    if "torch" in modules:
        code += f"{USES['tenon']}assert torch.get_num_threads() == 3\n"
    code += r"print(*set(re.findall(r'\S*/lib[gi]?omp\S*', open('/proc/self/maps').read())))"
    return subprocess.check_output([sys.executable, "-c", code], text=True).split()


@pytest.mark.parametrize("modules", list(itertools.permutations(["tenon", "onnxruntime"])), ids=str)
def test_beside_onnxruntime(modules):
    assert len(use_in_order(modules)) == 1


@pytest.mark.full
@pytest.mark.parametrize("modules", list(itertools.permutations(USES)), ids=str)
def test_beside_pytorch_and_onnxruntime(modules):
    assert len(use_in_order(modules)) == 1


@pytest.mark.full
def test_dlpack_works_both_ways_with_pytorch():
    import torch

    model = tenon.load(tiny_models.layer().SerializeToString())
    x = torch.arange(8.0).reshape(4, 2).T
    for given in (x, x.contiguous()):
        product = model.run({"x": given})["product"]
        np.testing.assert_array_equal(product, x.numpy() @ WEIGHT)
    assert torch.from_dlpack(product).data_ptr() == product.ctypes.data
    with pytest.raises(tenon.InvalidArgumentError, match="detach"):
        model.run({"x": x.clone().requires_grad_()})
