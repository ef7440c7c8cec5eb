"""Arithmetic on sizes, which the steps take their targets, bounds and conditions from."""

from typing import Any

from builder import Builder
from onnx import TensorProto

SCALES = [0.25, 0.3, 0.5, 0.6, 0.7, 1 / 3, 1.0, 1.1, 1.3, 1.5, 1.7, 2.0, 2.1]
FAR = [2**63 - 1, -(2**63), 2**31 - 1, -(2**63) + 1, 10**9]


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
