"""The patterns of integer and 16-bit arithmetic. They join those of fusion_patterns.

Each rounds only an input of its own, since rounding would magnify the error of a computed value.
"""

import numpy as np

from fusion_patterns import as_cube, becomes, near_miss, spread


def whole(g, dtype, *shape):
    limits = np.iinfo(dtype)
    return g.random.integers(limits.min, limits.max, shape, dtype, endpoint=True)


def dequantized(g, value, dtype, n, axis):
    shape = () if axis is None else (n,)
    scale, zero = g.random.uniform(0.002, 0.01, shape), whole(g, dtype, *shape) // 4
    return g.DequantizeLinear(value, scale, np.asarray(zero, dtype), axis=axis or 0)


@becomes("quantized_fc")
@becomes("quantized_fc", weight_axis=1)
@becomes("quantized_fc", x_dtype=np.int8)
@near_miss(weight_axis=0)
@near_miss(x_axis=3)
@near_miss(x_axis=2)
@near_miss(varying_weight=True)
def dequantized_product(g, x, y, n, x_axis=None, weight_axis=None, x_dtype=np.uint8, **twists):
    left = dequantized(g, g.input(whole(g, x_dtype, n, n, n, n)), x_dtype, n, x_axis)
    weight = whole(g, np.int8, n, n)
    weight = g.input(weight) if twists else weight
    return g.Add(g.MatMul(left, dequantized(g, weight, np.int8, n, weight_axis)), x)


@near_miss()
@near_miss(weight_axis=0)
@near_miss(weight_axis=1)
@near_miss(x_axis=1)
def dequantized_convolution(g, x, y, n, x_axis=None, weight_axis=None):
    image = dequantized(g, g.input(whole(g, np.uint8, n, n, n, n)), np.uint8, n, x_axis)
    weight = dequantized(g, whole(g, np.int8, n, n, 3, 3), np.int8, n, weight_axis)
    return g.Add(g.Conv(image, weight, g.normal(n), pads=[1] * 4), x)


@becomes("quantized_fc")
@becomes("quantized_fc", factor="columns")
@near_miss(factor="rows")
@near_miss(factor="deep")
@near_miss(through=3)
def integer_product(g, x, y, n, factor="one", through=None):
    sums = g.MatMulInteger(g.input(whole(g, np.uint8, n, n, n, n)), whole(g, np.int8, n, n) // 2)
    sums = g.Cast(sums, to=through) if through else sums
    factors = {"one": 1.0, "columns": g.normal(n), "rows": g.normal(n, 1), "deep": spread(1.0, 5)}
    scaled = g.Mul(g.Cast(sums, to=1), factors[factor] / 1e4)
    return g.Add(as_cube(g, scaled, n) if factor == "deep" else scaled, x)


@near_miss(scales=(0.1, 0.1))
@near_miss(scales=(0.1, 0.2))
@near_miss(zeros=(0, 100))
def twice_quantized(g, x, y, n, scales=(0.1, 0.1), zeros=(128, 128)):
    source = g.input(g.normal(n, n, n, n))
    first, second = (
        g.DequantizeLinear(g.QuantizeLinear(source, scale, np.uint8(zero)), scale, np.uint8(zero))
        for scale, zero in zip(scales, zeros, strict=True)
    )
    return g.Add(g.Mul(first, second), x)


@near_miss()
def pooled_bytes(g, x, y, n):
    pooled = g.MaxPool(g.input(whole(g, np.int8, n, n, n, n)), kernel_shape=[3, 3], pads=[1] * 4)
    return g.Add(g.Mul(g.Cast(pooled, to=1), 0.01), x)


@near_miss()
def half_product(g, x, y, n):
    """Small whole numbers are exact at either width."""
    small = g.random.integers(1, 4, (n,) * 4)
    weight = g.Cast(g.random.integers(-1, 2, (n, n)).astype(float), to=10)
    product = g.Relu(g.MatMul(g.Cast(g.input(small.astype(np.float32)), to=10), weight))
    return g.Add(g.Cast(product, to=1), x)
