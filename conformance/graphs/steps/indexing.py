"""Steps that read or write at indices, which come from sizes, from tables and from the request."""

import numpy as np
from builder import Builder, Shape
from onnx import TensorProto

from steps import step
from steps.sizes import FAR, size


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


def tokens(g: Builder, rows: int) -> str:
    """An integer input whose elements fit a table of this many rows."""
    dims: list[int | str] = [g.rng.choice(["a", "b", "c"]) for _ in range(g.rng.randint(1, 2))]
    return g.input(dims, g.rng.choice([np.int64, np.int64, np.int32]), (0, max(rows - 1, 0)))


def indices(g: Builder, rows: int) -> str:
    """Indices from some source, perhaps after arithmetic or a table."""
    rng = g.rng
    match rng.randrange(6):
        case 0:
            found = g.constant([rng.randint(-rows, max(rows - 1, 0)) for _ in range(rng.randint(1, 4))])
        case 1 | 2:
            found = g.op("Cast", tokens(g, rows), to=TensorProto.INT64)
        case _:
            found = positions(g)
    match rng.randrange(12):
        case 0:
            return g.op("Abs", g.op("Sub", found, size(g, 0)))
        case 1:
            return g.op("Mod", found, rng.choice([max(rows, 1), 3, size(g, 0)]), fmod=rng.randrange(2))
        case 2:
            return g.op("Gather", [rng.randint(0, rows) for _ in range(rng.choice([4, 8, 16]))], found)
        case 3:
            counted = rng.choice([g.op("Greater", found, 0), g.op("Equal", found, found)])
            return g.op("Sub", g.op("CumSum", g.op("Cast", counted, to=TensorProto.INT64), -1), 1)
        case 4:
            return g.op("Clip", found, 0, rng.choice([rows - 1, size(g, 0)]))
        case 5:
            return g.op(rng.choice(["Add", "Mul", "Div"]), found, rng.randint(1, 2))
    return found


@step
def gather(g: Builder, x: str, shape: Shape) -> str:
    axis = g.axis(shape)
    return g.op("Gather", x, size(g) if g.rng.random() < 0.25 else indices(g, shape[axis]), axis=axis)


@step
def embed(g: Builder, x: str, shape: Shape) -> str:
    rows = g.rng.choice([4, 8, 16])
    return g.op("Gather", np.ones((rows, g.rng.choice([1, 2, shape[-1]]))), indices(g, rows))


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
