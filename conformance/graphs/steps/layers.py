"""Operands that the families of a network's layers share. It has no step of its own."""

from typing import Any

import numpy as np
from builder import Builder, Dims, Shape


def contributed(g: Builder, op: str, *inputs: Any, count: int = 1, **attributes: Any) -> str:
    return g.several(op, count, *inputs, domain="com.microsoft", **attributes)[0]


def loosely(g: Builder, dims: Dims, dtype: Any = np.float32, values: tuple[int, int] = (0, 1)) -> str:
    """An input with these dims. Now and then one has a name of its own, so that requests may mismatch it."""
    sizes = [g.base.sizes.setdefault(dim, 4) if isinstance(dim, str) else dim for dim in dims]
    named = [g.symbol(size) if g.rng.random() < 0.08 else dim for dim, size in zip(dims, sizes, strict=True)]
    return g.input(named, dtype, values)


def weights(g: Builder, *shape: int) -> Any:
    return np.ones(shape) if g.rng.random() < 0.8 else loosely(g, shape)


def maybe(g: Builder, operand: Any) -> Any:
    return g.rng.choice([operand, None])


def tokens(g: Builder, x: str, shape: Shape, width: int) -> str:
    """A tensor of [batch, length, width]."""
    return g.op("MatMul", x, np.ones((shape[-1], width))) if len(shape) == 3 else loosely(g, ["a", "b", width])
