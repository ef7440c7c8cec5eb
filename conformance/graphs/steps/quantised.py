"""Quantising, and the ops on quantised tensors that are neither matrix products nor windows."""

import math
from typing import Any

import numpy as np
from builder import Builder, Shape

from steps import since, step
from steps.layers import contributed, loosely, maybe, weights

SCALE_AND_ZERO = 0.5, np.uint8(3)


def round_trip(g: Builder, x: str, scales: Shape, **attributes: Any) -> str:
    scale, zero = weights(g, *scales), maybe(g, np.zeros(scales, g.rng.choice([np.uint8, np.int8])))
    return g.op("DequantizeLinear", g.op("QuantizeLinear", x, scale, zero, **attributes), scale, zero, **attributes)


def quantised(g: Builder, x: str) -> tuple[Any, ...]:
    """The tensor as bytes, with its scale and zero point."""
    if g.rng.random() < 0.3:
        return tuple(g.several("DynamicQuantizeLinear", 3, x))
    return g.op("QuantizeLinear", x, *SCALE_AND_ZERO), *SCALE_AND_ZERO


@step
def quantise(g: Builder, x: str, shape: Shape) -> str:
    axis = g.axis(shape)
    return round_trip(g, x, g.rng.choice([[], [1], [shape[axis]], [shape[axis]]]), axis=axis)


@since(21)
def quantise_in_blocks(g: Builder, x: str, shape: Shape) -> str:
    axis, block, scales = g.axis(shape), g.rng.choice([1, 2, 3, 4]), list(shape)
    scales[axis] = math.ceil(shape[axis] / block)
    return round_trip(g, x, scales, axis=axis, block_size=block)


@step
def compute_quantised(g: Builder, x: str, shape: Shape) -> str:
    own, other = quantised(g, x), quantised(g, g.pick()[0])
    match g.rng.randrange(5):
        case 0:
            result = contributed(g, g.rng.choice(["QLinearSigmoid", "QLinearLeakyRelu"]), *own, *SCALE_AND_ZERO)
        case 1:
            result = contributed(g, "QLinearSoftmax", *own, *SCALE_AND_ZERO, axis=g.axis(shape), opset=13)
        case 2:
            result = contributed(g, "QLinearConcat", *SCALE_AND_ZERO, *own, *other, axis=g.axis(shape))
        case 3:
            result = contributed(g, "QLinearWhere", g.op("Less", g.pick()[0], 0.0), *own, *other, *SCALE_AND_ZERO)
        case _:
            result = contributed(g, g.rng.choice(["QLinearAdd", "QLinearMul"]), *own, *other, *SCALE_AND_ZERO)
    return g.op("DequantizeLinear", result, *SCALE_AND_ZERO)


@step
def quantised_gemm(g: Builder, x: str, shape: Shape) -> str:
    each, rows = g.rng.choice([[], [3]]), quantised(g, g.op("Flatten", x, axis=len(shape) - 1))
    matrix = np.ones((shape[-1], 3), np.uint8), weights(g, *each), np.zeros(each, np.uint8)
    return contributed(g, "QGemm", *rows, *matrix, maybe(g, np.ones(3, np.int32)))


@step
def gather_blocks(g: Builder, x: str, shape: Shape) -> str:
    bits = g.rng.choice([4, 8])
    table, zeros = np.ones((5, 4 * bits), np.uint8), maybe(g, np.zeros((5, bits // 4), np.uint8))
    ids = loosely(g, g.rng.choice([["a"], ["a", "b"]]), np.int64, (0, 4))
    return contributed(g, "GatherBlockQuantized", table, ids, weights(g, 5, 2), zeros, bits=bits, block_size=16)
