"""Steps that move elements: reshaping, slicing, joining and padding."""

from typing import Any

from builder import Builder, Shape

from steps import step
from steps.sizes import FAR, size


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
    mode = g.rng.choice(["constant", "reflect", "edge", "wrap"])
    amounts = [g.rng.choice([size(g, 1), g.rng.randint(-2, 3)]) for _ in "be"]
    axis = g.axis(shape)
    if g.opset >= 18 and g.rng.random() < 0.5:
        return g.op("Pad", x, g.vector(amounts), None, [axis], mode=mode)
    pads = [amount if at == axis % len(shape) else 0 for amount in amounts for at in range(len(shape))]
    return g.op("Pad", x, g.vector(pads), mode=mode)
