"""Rearranging ops, in what ONNX's own cases leave out."""

import itertools

import numpy as np
import pytest

import tenon
from single_node import Node, noise

LEAST, MOST = np.iinfo(np.int64).min, np.iinfo(np.int64).max


def counting(*shape, dtype=np.int64):
    return np.arange(np.prod(shape)).reshape(shape).astype(dtype)


@pytest.mark.parametrize("dtype", [np.bool_, np.uint8, np.float16, np.float32, np.int64])
def test_every_element_size_moves_intact(dtype):
    x = (counting(2, 3, 1, 301) % 127).astype(dtype)
    Node("Transpose", x, perm=[3, 0, 2, 1]).check(x.transpose(3, 0, 2, 1))
    Node("Slice", x, [-1, 7], [LEAST, 290], [1, -1], [-1, 3]).check(x[:, ::-1, :, 7:290:3])
    Node("Expand", x, [2, 1, 1, 4, 1]).check(np.broadcast_to(x, (2, 2, 3, 4, 301)))
    Node("Concat", x, x[:, :0], x[:, 1:], axis=-3).check(np.concatenate([x, x[:, 1:]], 1))
    Node("Split", x, [1, 0, 300], axis=3, outputs=3).check(*np.split(x, [1, 1], 3))
    Node("Tile", x, [2, 1, 3, 2]).check(np.tile(x, (2, 1, 3, 2)))


def test_slice_bounds_follow_numpy():
    x = counting(5)
    starts, ends = [-5, -2, 0, 4, 9, MOST], [LEAST, -6, -1, 2, 5, MOST]
    for start, end, step in itertools.product(starts, ends, [LEAST, -2, -1, 1, 3, MOST]):
        (result,) = Node("Slice", x, [start], [end], [0], [step]).run()
        assert result.tolist() == x.tolist()[start:end:step], (start, end, step)


def test_empty_tensors():
    x = noise(0, 3, 4)
    Node("Transpose", x).check(x.T)
    Node("Slice", x, [-1], [LEAST], [0], [-1]).check(x)
    Node("Reshape", x, [0, -1]).check(x.reshape(0, 12))
    Node("Reshape", x, [-1, 6]).check(x.reshape(0, 6))
    Node("Flatten", x, axis=3).check(x.reshape(0, 1))
    Node("Concat", x, x, axis=1).check(noise(0, 6, 4))
    Node("Tile", noise(2, 3), [0, 2]).check(noise(0, 6))
    Node("Pad", x, [1, 0, 0, 1, 0, 0], np.float32(7)).check(np.full((2, 3, 4), 7, np.float32))


def test_lists_are_attributes_in_old_opsets():
    x = noise(4, 1, 6)
    Node("Reshape", x, opset=4, shape=[0, 2, -1]).check(x.reshape(4, 2, 3))
    Node("Concat", x, x, opset=3).check(np.concatenate([x, x], 1))
    Node("Squeeze", x, opset=11, axes=[-2]).check(x[:, 0])
    Node("Squeeze", x, opset=11).check(x[:, 0])
    Node("Unsqueeze", x, opset=11, axes=[-1, 0]).check(x[None, ..., None])
    Node("Slice", x, opset=9, starts=[1, 2], ends=[3, 99], axes=[0, 2]).check(x[1:3, :, 2:])
    Node("Split", x, opset=11, split=[1, 3], outputs=2).check(x[:1], x[1:])
    padded = np.pad(x, [(1, 0), (0, 0), (0, 2)], constant_values=1.5)
    Node("Pad", x, opset=10, pads=[1, 0, 0, 0, 0, 2], value=1.5).check(padded)


@pytest.mark.parametrize("mode", ["constant", "reflect", "edge", "wrap"])
@pytest.mark.parametrize("pads", [(0, 0), (2, 1), (9, 11), (-1, 3), (5, -2), (-1, -1), (-3, 2)])
def test_pad_crops_and_then_follows_numpy(mode, pads):
    x = counting(4, 2, 4)
    kept = slice(max(-pads[0], 0), 4 + min(pads[1], 0))
    added = np.maximum(pads, 0)
    expected = np.pad(x[kept, :, kept], [added, (0, 0), added], mode)
    Node("Pad", x, np.repeat(pads, 2), None, [-1, 0], mode=mode).check(expected)


@pytest.mark.parametrize("shape", [(2, 18, 3, 6), (0, 9, 3, 3)])
def test_depth_and_space(shape):
    x = noise(*shape)
    for mode in ("DCR", "CRD"):
        Node("DepthToSpace", x, blocksize=3, mode=mode).check_with_peer()
    Node("SpaceToDepth", x, blocksize=3).check_with_peer()


X = noise(2, 3)


@pytest.mark.parametrize(
    ("node", "message"),
    [
        (Node("Reshape", X, [4, -1]), r"float32\[2, 3\] cannot be reshaped to float32\[4, \?\]"),
        (Node("Reshape", X, [-1, -1]), "may have one -1"),
        (Node("Reshape", X, [2**40, 2**40]), "too large"),
        (Node("Reshape", X, [0, 0, 0]), "copies axis 2"),
        (Node("Reshape", X, np.float32([6])), "must be int32 or int64"),
        (Node("Squeeze", X, [1]), "axis 1 has size 3"),
        (Node("Unsqueeze", X, [1, -3]), "axis 1 is given twice"),
        (Node("Transpose", X, perm=[0, 2]), "axis 2 is out of range"),
        (Node("Concat", X, X.T, axis=0), r"input 1 is float32\[3, 2\]"),
        (Node("Split", X, [1, MOST], outputs=2), "do not add up to 2"),
        (Node("Split", X, [3, -1], outputs=2), "do not add up to 2"),
        (Node("Slice", X, [0], [1], [0], [0]), "a step is 0"),
        (Node("Slice", X, [0], [1, 1]), "one length"),
        (Node("Expand", X, [2, 2]), "do not broadcast"),
        (Node("Tile", X, [MOST, 1]), "too large"),
        (Node("Pad", X, [0, MOST, 0, MOST]), "cannot be padded"),
        (Node("Pad", X, [-2, 0, -1, 0]), "cannot be padded"),
        (Node("Pad", X, [-2, 0, 1, 0], mode="edge"), "no elements to pad with"),
        (Node("Pad", X, [1, 1]), "must have 4"),
    ],
    ids=lambda value: value if isinstance(value, str) else value.node.op_type,
)
def test_errors_name_the_cause(node, message):
    with pytest.raises(tenon.Error, match=message):
        node.run()
