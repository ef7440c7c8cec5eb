"""The steps of a random graph. Each takes a float tensor and its shape at one size, and gives another float tensor."""

from collections.abc import Callable
from typing import Any

import numpy as np
from builder import Builder
from onnx import TensorProto, helper

Shape = list[int]
Step = Callable[[Builder, str, Shape], str]
STEPS: list[Step] = []
SCALES = [0.25, 0.3, 0.5, 0.6, 0.7, 1 / 3, 1.0, 1.1, 1.3, 1.5, 1.7, 2.0, 2.1]
FAR = [2**63 - 1, -(2**63), 2**31 - 1, -(2**63) + 1, 10**9]


def step(function: Step) -> Step:
    STEPS.append(function)
    return function


def size(g: Builder, depth: int = 2) -> Any:
    """An integer scalar: a number, a dimension, or arithmetic on them."""
    rng = g.rng
    match rng.randrange(10 if depth else 3):
        case 0:
            return rng.randint(-2, 6)
        case 1 | 2 | 3 | 4:
            x, shape = g.pick()
            return g.dim(x, g.axis(shape))
        case 5:
            return g.op(rng.choice(["Add", "Sub", "Mul", "Min", "Max"]), size(g, depth - 1), size(g, depth - 1))
        case 6:
            divisor = rng.choice([2, 3, 4, -2, g.op("Max", size(g, 0), 1)])
            op, attributes = rng.choice([("Div", {}), ("Mod", {}), ("Mod", {"fmod": 1})])
            return g.op(op, size(g, depth - 1), divisor, **attributes)
        case 7:
            return g.op("Where", test(g, depth - 1), size(g, depth - 1), size(g, depth - 1))
        case 8:
            return g.op(rng.choice(["Neg", "Abs"]), size(g, depth - 1))
    real = g.op("Cast", size(g, depth - 1), to=TensorProto.FLOAT)
    for _ in range(rng.randint(1, 2)):
        real = g.op(rng.choice(["Mul", "Div", "Add", "Sub"]), real, rng.choice([*SCALES, 3.0, 7.0]))
    return g.op("Cast", g.op(rng.choice(["Floor", "Ceil", "Identity"]), real), to=TensorProto.INT64)


def test(g: Builder, depth: int = 1) -> str:
    return g.op(g.rng.choice(["Equal", "Less", "Greater", "LessOrEqual"]), size(g, depth), size(g, depth))


def positions(g: Builder) -> str:
    """Indices whose ends depend on sizes."""
    rng = g.rng
    indices = g.op("Range", rng.choice([0, 0, size(g, 0)]), size(g, 1), rng.choice([1, 1, 2, -1]))
    match rng.randrange(7):
        case 0:
            return g.op(rng.choice(["Add", "Sub", "Mul", "Min", "Max"]), indices, size(g, 0))
        case 1:
            return g.op(rng.choice(["Add", "Sub"]), g.op("Unsqueeze", indices, [1]), g.op("Range", 0, size(g, 0), 1))
        case 2:
            return g.op(
                "Slice", indices, [rng.randint(-3, 3)], [rng.choice([-1, 3, *FAR])], [0], [rng.choice([1, 2, -1])]
            )
        case 3:
            return g.op("Expand", indices, g.vector([size(g, 0), 1]))
        case 4:
            return g.op(rng.choice(["Add", "Sub"]), indices, g.op("Div", indices, 2))
    return indices


def images(g: Builder, x: str, shape: Shape) -> tuple[str, Shape]:
    return (x, shape) if len(shape) > 2 else (g.op("Unsqueeze", x, [0, 1]), [1, 1, *shape])


def window(g: Builder, rank: int) -> tuple[list[int], dict[str, Any]]:
    def each(*choices: int) -> list[int]:
        return [g.rng.choice(choices) for _ in range(rank)]

    padding = g.rng.choice(
        [{"pads": each(0, 0, 1, 2) + each(0, 1)}] * 4 + [{"auto_pad": "SAME_UPPER"}, {"auto_pad": "VALID"}]
    )
    return each(1, 2, 3, 4), {"strides": each(1, 2, 3), "dilations": each(1, 1, 2), **padding}


@step
def broadcast(g: Builder, x: str, shape: Shape) -> str:
    return g.op(g.rng.choice(["Add", "Max", "Mul", "PRelu"]), x, g.pick()[0])


@step
def reshape(g: Builder, x: str, shape: Shape) -> str:
    sizes: list[Any] = [g.rng.choice([0, g.dim(x, axis), g.dim(x, axis)]) for axis in range(len(shape))]
    at = g.rng.randrange(len(shape))
    sizes[at : at + g.rng.randint(1, 2)] = g.rng.choice(
        [[-1], [-1, 2], [size(g), -1], [g.op("Div", sizes[at], 2), 2], [size(g)]]
    )
    if g.rng.random() < 0.3:
        g.rng.shuffle(sizes)
    return g.op("Reshape", x, g.vector(sizes), allowzero=g.rng.randrange(2))


@step
def rearrange(g: Builder, x: str, shape: Shape) -> str:
    match g.rng.randrange(6):
        case 0:
            return g.op("Flatten", x, axis=g.axis(shape))
        case 1:
            return g.op("Squeeze", x, g.rng.choice([None, [g.axis(shape)]]))
        case 2:
            return g.op("Unsqueeze", x, [g.axis(shape)])
        case 3:
            return g.op(g.rng.choice(["DepthToSpace", "SpaceToDepth"]), x, blocksize=2)
    return g.op("Transpose", x, perm=g.rng.sample(range(len(shape)), len(shape)))


@step
def grow(g: Builder, x: str, shape: Shape) -> str:
    sizes = g.vector([g.rng.choice([1, 1, size(g, 1)]) for _ in shape])
    return g.op("ConstantOfShape", sizes) if g.rng.random() < 0.3 else g.op(g.rng.choice(["Expand", "Tile"]), x, sizes)


@step
def take(g: Builder, x: str, shape: Shape) -> str:
    start, end = (g.vector([g.rng.choice([size(g), size(g), g.rng.randint(-9, 9), g.rng.choice(FAR)])]) for _ in "se")
    return g.op("Slice", x, start, end, [g.axis(shape)], [g.rng.choice([1, 1, 1, 2, 3, -1, -2])])


@step
def split(g: Builder, x: str, shape: Shape) -> str:
    axis, first = g.axis(shape), size(g, 1)
    match g.rng.randrange(4):
        case 0:
            return g.several("Split", 3, x, axis=axis, num_outputs=3)[g.rng.randrange(3)]
        case 1:
            pieces = g.op("SplitToSequence", x, g.rng.choice([None, 2]), axis=axis, keepdims=g.rng.randrange(2))
            return g.op("ConcatFromSequence", pieces, axis=0, new_axis=g.rng.randrange(2))
    rest = g.rng.choice([2, g.op("Sub", g.dim(x, axis), first)])
    return g.several("Split", 2, x, g.vector([first, rest]), axis=axis)[1]


@step
def join(g: Builder, x: str, shape: Shape) -> str:
    other = g.rng.choice([g.pick()[0], take(g, x, shape)])
    return g.op("Concat", *g.rng.sample([x, other], 2), axis=g.axis(shape))


@step
def pad(g: Builder, x: str, shape: Shape) -> str:
    mode = g.rng.choice(["constant", "reflect", "edge"])
    return g.op("Pad", x, g.vector([size(g, 1), size(g, 1)]), None, [g.axis(shape)], mode=mode)


@step
def gather(g: Builder, x: str, shape: Shape) -> str:
    return g.op("Gather", x, g.rng.choice([positions(g), positions(g), size(g)]), axis=g.axis(shape))


@step
def coordinates(g: Builder, x: str, shape: Shape) -> str:
    columns = [positions(g) for _ in range(g.rng.randint(1, 2))]
    common = g.op("Shape", g.op("Max", *columns))
    indices = g.op("Concat", *(g.op("Unsqueeze", g.op("Expand", each, common), [-1]) for each in columns), axis=-1)
    match g.rng.randrange(3):
        case 0:
            return g.op("GatherElements", x, indices, axis=g.axis(shape))
        case 1:
            return g.op("ScatterND", g.pick()[0], indices, g.op("GatherND", x, indices))
    return g.op("GatherND", x, indices)


@step
def reduce(g: Builder, x: str, shape: Shape) -> str:
    op = g.rng.choice(["ReduceSum", "ReduceMax", "ReduceMean"])
    return g.op(op, x, [g.axis(shape)], keepdims=g.rng.randrange(2))


@step
def multiply(g: Builder, x: str, shape: Shape) -> str:
    other = g.pick()[0]
    match g.rng.randrange(5):
        case 0:
            return g.op("Gemm", x, other, g.rng.choice([None, g.pick()[0]]), transB=g.rng.randrange(2))
        case 1:
            return g.op(
                "Einsum", x, other, equation=g.rng.choice(["...i,...i->...", "...ij,...kj", "i...,...j->ji..."])
            )
        case 2:
            flags = {name: g.rng.randrange(2) for name in ("transA", "transB", "transBatchA", "transBatchB")}
            return g.op("FusedMatMul", x, g.rng.choice([x, other]), domain="com.microsoft", **flags)
    return g.op("MatMul", x, g.rng.choice([other, np.ones((shape[-1], 3))]))


@step
def convolve(g: Builder, x: str, shape: Shape) -> str:
    x, shape = images(g, x, shape)
    kernel, attributes = window(g, len(shape) - 2)
    if g.rng.random() < 0.6:
        return g.op("Conv", x, np.ones((2, shape[1], *kernel)), **attributes)
    return g.op("ConvTranspose", x, np.ones((shape[1], 2, *kernel)), **attributes)


@step
def pool(g: Builder, x: str, shape: Shape) -> str:
    x, shape = images(g, x, shape)
    kernel, attributes = window(g, len(shape) - 2)
    op = g.rng.choice(["MaxPool", "AveragePool", "LpPool"])
    return g.op(op, x, kernel_shape=kernel, ceil_mode=g.rng.randrange(2), **attributes)


@step
def resize(g: Builder, x: str, shape: Shape) -> str:
    if g.rng.random() < 0.3:
        return g.op("Resize", x, None, None, g.vector([size(g)]), axes=[len(shape) - 1])
    return g.op("Resize", x, None, [1.0] * (len(shape) - 1) + [g.rng.choice(SCALES)])


@step
def by_data(g: Builder, x: str, shape: Shape) -> str:
    mask = g.op("Greater", x, 0.0)
    match g.rng.randrange(4):
        case 0:
            return g.several("TopK", 2, x, g.vector([size(g, 1)]), axis=g.axis(shape))[0]
        case 1:
            return g.op("Compress", g.pick()[0], g.op("Reshape", mask, [-1]), axis=0)
        case 2:
            return g.op("Unique", x)
    return g.op("GatherND", x, g.op("Transpose", g.op("NonZero", mask)))


def simple(g: Builder, x: str, shape: Shape) -> str:
    return g.rng.choice([broadcast, take, join, gather, reshape, rearrange, pad, lambda *_: x])(g, x, shape)


@step
def branch(g: Builder, x: str, shape: Shape) -> str:
    on_data = g.op("Greater", g.op("ReduceSum", x, keepdims=0), 0.0)
    sides = {side: g.subgraph([], lambda: [simple(g, x, shape)]) for side in ("then_branch", "else_branch")}
    return g.op("If", g.rng.choice([test(g), test(g), on_data]), **sides)


@step
def loop(g: Builder, x: str, shape: Shape) -> str:
    trip, going, state = g.name(), g.name(), g.name()
    inputs = [
        helper.make_tensor_value_info(trip, TensorProto.INT64, []),
        helper.make_tensor_value_info(going, TensorProto.BOOL, []),
        helper.make_tensor_value_info(state, TensorProto.FLOAT, None),
    ]

    def body() -> list[str]:
        goes_on = g.op("Less", trip, size(g, 0)) if g.rng.random() < 0.3 else going
        grown = g.op("Concat", state, x, axis=0) if g.rng.random() < 0.3 else simple(g, state, shape)
        return [goes_on, grown, g.op("Gather", x, trip) if g.rng.random() < 0.5 else x]

    trips = g.op("Min", size(g, 1), 6)
    return g.rng.choice(g.several("Loop", 2, trips, np.array(True), x, body=g.subgraph(inputs, body)))
