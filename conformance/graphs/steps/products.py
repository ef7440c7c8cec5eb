"""Matrix products."""

import numpy as np
from builder import Builder, Shape

from steps import step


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
