"""Steps whose results hang on the data."""

from builder import Builder, Shape

from steps import step
from steps.sizes import size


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
