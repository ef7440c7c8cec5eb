"""Random tensors and arguments, from one seeded generator."""

import random

import oracle
import torch
from oracle import Json

DTYPES = [
    "bool", "uint8", "int8", "int16", "int32", "int64", "float16", "bfloat16", "float32", "float64", "complex64",
    "complex128",
]  # fmt: skip
FORMATS = ["contiguous_format", "channels_last", "channels_last_3d", "preserve_format"]

rng = random.Random()
pick, between = rng.choice, rng.randint


def chance(p: float) -> bool:
    return rng.random() < p


def size() -> int:
    return 0 if chance(0.04) else pick([1, 1, 1, 2, 2, 2, 3, 3, 4, 4, 5, 6])


def any_shape() -> list[int]:
    """Rich in sizes 0 and 1."""
    return [size() for _ in range(pick([0, 1, 1, 2, 2, 2, 3, 3, 3, 4, 4, 4, 5]))]


def tensor_spec(dtypes: list[str] = DTYPES) -> Json:
    return laid_out(any_shape(), pick(dtypes))


def laid_out(shape: list[int], dtype: str) -> Json:
    """Row-major, permuted, gapped, broadcast or arbitrary."""
    spec: Json = {"dtype": dtype, "shape": shape}
    if chance(0.35):
        return spec
    order = list(range(len(shape)))
    if len(shape) >= 4 and chance(0.4):
        order = [0, *order[2:], 1]
    elif chance(0.6):
        rng.shuffle(order)
    strides, step, gaps = [0] * len(shape), 1, chance(0.4)
    for dim in reversed(order):
        step *= 2 if gaps and chance(0.3) else 1
        strides[dim] = step
        step *= max(shape[dim], 1)
    if chance(0.25):
        strides = [pick([0, 0, 1, 2, 7]) if chance(0.35) else stride for stride in strides]
    spec |= {"strides": strides, "offset": pick([0, 0, 0, 1, 2, 8])}
    if chance(0.15):
        spare = oracle.extent(shape, strides, spec["offset"]) + between(0, 20)
        spec["buffer"] = spare * getattr(torch, spec["dtype"]).itemsize
    return spec


def axis(rank: int) -> int:
    return pick([rank, -rank - 1, rank + 1]) if chance(0.03) else between(-max(rank, 1), max(rank - 1, 0))


def listed(items: list) -> str:
    """As separate arguments, a tuple or a list."""
    text = ", ".join(map(str, items))
    if items and chance(0.6):
        return text
    return f"[{text}]" if chance(0.4) else f"({text}{',' if len(items) == 1 else ''})"
