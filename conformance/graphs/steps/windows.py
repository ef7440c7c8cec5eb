"""Convolution, pooling, resizing, sampling and Fourier transforms."""

from typing import Any

import numpy as np
from builder import Builder, Shape

from steps import since, step
from steps.sizes import SCALES, size


def images(g: Builder, x: str, shape: Shape) -> tuple[str, Shape]:
    return (x, shape) if len(shape) > 2 else (g.op("Unsqueeze", x, [0, 1]), [1, 1, *shape])


def planes(g: Builder, x: str, shape: Shape) -> tuple[str, Shape]:
    """The tensor with four dimensions, unless it has more."""
    missing = list(range(4 - len(shape)))
    return (g.op("Unsqueeze", x, missing), [1] * len(missing) + shape) if missing else (x, shape)


def window(g: Builder, rank: int) -> tuple[list[int], dict[str, Any]]:
    def each(*choices: int) -> list[int]:
        return [g.rng.choice(choices) for _ in range(rank)]

    automatic = {"auto_pad": g.rng.choice(["SAME_UPPER", "SAME_LOWER", "VALID"])}
    padding = g.rng.choice([{"pads": each(0, 0, 1, 2) + each(0, 1)}] * 2 + [automatic])
    dilations = g.rng.choice([{}, {"dilations": each(1, 2)}])
    return each(1, 2, 3, 4), {"strides": each(1, 2, 3), **dilations, **padding}


@step
def convolve(g: Builder, x: str, shape: Shape) -> str:
    x, shape = images(g, x, shape)
    kernel, attributes = window(g, len(shape) - 2)
    groups = g.rng.choice([1, 1, 2, max(shape[1], 1)])
    bias = g.rng.choice([None, np.ones(2 * groups)])
    if g.rng.random() < 0.6:
        return g.op("Conv", x, np.ones((2 * groups, shape[1] // groups, *kernel)), bias, group=groups, **attributes)
    extra = {"output_padding": [g.rng.randrange(stride) for stride in attributes["strides"]]}
    attributes |= g.rng.choice([{}, {}, extra, {"output_shape": [2 * length for length in shape[2:]]}])
    return g.op("ConvTranspose", x, np.ones((shape[1], 2, *kernel)), bias, group=groups, **attributes)


@step
def pool(g: Builder, x: str, shape: Shape) -> str:
    x, shape = images(g, x, shape)
    if g.rng.random() < 0.2:
        return g.op(g.rng.choice(["GlobalAveragePool", "GlobalMaxPool"]), x)
    kernel, attributes = window(g, len(shape) - 2)
    op = g.rng.choice(["MaxPool", "AveragePool", "LpPool"])
    outputs = g.rng.randint(1, 2) if op == "MaxPool" else 1
    return g.several(op, outputs, x, kernel_shape=kernel, ceil_mode=g.rng.randrange(2), **attributes)[0]


@step
def resize(g: Builder, x: str, shape: Shape) -> str:
    mode = g.rng.choice(["nearest", "nearest", "linear", "cubic"])
    moved = range(len(shape))[-g.rng.randint(1, 2) :]
    if g.rng.random() < 0.6:
        scales = [g.rng.choice(SCALES) if axis in moved else 1.0 for axis in range(len(shape))]
        return g.op("Resize", x, None, scales, mode=mode)
    if g.opset >= 18 and g.rng.random() < 0.5:
        return g.op("Resize", x, None, None, g.vector([size(g) for _ in moved]), axes=list(moved), mode=mode)
    sizes = [size(g) if axis in moved else g.rng.choice([g.dim(x, axis), own]) for axis, own in enumerate(shape)]
    return g.op("Resize", x, None, None, g.vector(sizes), mode=mode)


@since(20)
def sample(g: Builder, x: str, shape: Shape) -> str:
    x, shape = planes(g, x, shape)
    batch = g.rng.choice([g.dim(x, 0), shape[0]])
    if g.rng.random() < 0.3:
        return g.op("RoiAlign", x, np.ones((2, 4)), [0, g.rng.randrange(2)], output_height=2, sampling_ratio=1)
    matrices = g.op("Expand", np.ones((1, 2, 3)), g.vector([batch, 1, 1]))
    return g.op("GridSample", x, g.op("AffineGrid", matrices, g.vector([batch, 1, size(g, 1), size(g, 0)])))


@since(20)
def transform(g: Builder, x: str, shape: Shape) -> str:
    signal = g.op("Unsqueeze", g.op("Flatten", x, axis=len(shape) - 1), [2])
    if g.rng.random() < 0.5:
        length = g.rng.choice([None, size(g, 1)])
        return g.op("DFT", signal, length, 1, onesided=g.rng.randrange(2))
    frame = g.rng.choice([2, 4, size(g, 0)])
    return g.op("STFT", signal, g.rng.randint(1, 3), g.rng.choice([None, g.op("HannWindow", frame)]), frame)
