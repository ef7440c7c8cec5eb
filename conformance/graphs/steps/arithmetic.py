"""Elementwise steps, and those that reduce an axis or work along one."""

from builder import Builder, Shape

from steps import step
from steps.sizes import size


@step
def broadcast(g: Builder, x: str, shape: Shape) -> str:
    other = g.pick()[0]
    if g.rng.random() < 0.2:
        return g.op("Where", g.op("Less", x, g.rng.choice([0.0, other])), x, g.pick()[0])
    return g.op(g.rng.choice(["Add", "Sub", "Mul", "Div", "Pow", "Max", "Sum", "PRelu"]), x, other)


@step
def along(g: Builder, x: str, shape: Shape) -> str:
    match g.rng.randrange(5):
        case 0:
            return g.op(g.rng.choice(["Relu", "Sigmoid", "Erf", "Sqrt", "Neg"]), x)
        case 1:
            return g.op("CumSum", x, g.axis(shape), reverse=g.rng.randrange(2))
        case 2:
            return g.op("Trilu", x, g.rng.choice([None, size(g, 1)]), upper=g.rng.randrange(2))
        case 3:
            return g.op("Clip", x, g.rng.choice([None, -1.0]), g.real(g.op("Identity", size(g, 0))))
    return g.op(g.rng.choice(["Softmax", "LogSoftmax", "Hardmax"]), x, axis=g.axis(shape))


@step
def reduce(g: Builder, x: str, shape: Shape) -> str:
    op = g.rng.choice(["ReduceSum", "ReduceMax", "ReduceMin", "ReduceMean", "ReduceProd", "ReduceL2", "ArgMax"])
    keepdims = g.rng.randrange(2)
    if op == "ArgMax":
        return g.real(g.op(op, x, axis=g.axis(shape), keepdims=keepdims))
    axes = g.rng.choice([[g.axis(shape)], [g.axis(shape)], [0, -1], None])
    if g.opset >= 18 or op == "ReduceSum":
        return g.op(op, x, axes, keepdims=keepdims)
    return g.op(op, x, axes=axes, keepdims=keepdims)
