"""Attention, its rotary embeddings and its caches, and mixtures of experts."""

from typing import Any

import numpy as np
from builder import Builder, Dims, Shape
from onnx import TensorProto

from steps import since, step
from steps.layers import contributed, loosely, maybe, tokens, weights


def total_length(g: Builder, *names: str) -> str:
    """A dim that is the sum of these in the request that is known to run."""
    sizes = [g.base.sizes.setdefault(name, 2) for name in names]
    return names[0] if len(names) == 1 else g.symbol(sum(sizes))


def either(g: Builder, *dims: int | str) -> int | str:
    return g.rng.choice(dims)


def bias(g: Builder, heads: int, columns: str) -> str:
    return loosely(g, [either(g, "a", 1), g.rng.choice([heads, 1]), "b", columns])


def key_mask(g: Builder, columns: str) -> str:
    dims: Dims = g.rng.choice([["a"], ["a", columns], ["a", columns], ["a", "b", columns]])
    return loosely(g, dims, np.int32)


@since(23)
def attend(g: Builder, x: str, shape: Shape) -> str:
    heads, key_heads = g.rng.choice([(1, 1), (2, 2), (4, 2)])
    keys, has_past = g.rng.choice(["b", "c"]), g.rng.random() < 0.4
    attributes: dict[str, Any] = {"is_causal": g.rng.randrange(2)}
    if g.rng.random() < 0.5:
        operands = [loosely(g, ["a", heads, "b", 4]), *(loosely(g, ["a", key_heads, keys, 4]) for _ in range(2))]
    else:
        operands = [tokens(g, x, shape, 4 * heads), *(loosely(g, ["a", keys, 4 * key_heads]) for _ in range(2))]
        attributes |= {"q_num_heads": heads, "kv_num_heads": key_heads}
    columns = total_length(g, keys, "past") if has_past else keys
    mask = g.rng.choice([None, bias(g, heads, columns), loosely(g, ["b", columns], np.bool_)])
    past = [loosely(g, ["a", key_heads, "past", 4]) if has_past else None for _ in range(2)]
    lengths = maybe(g, loosely(g, ["a"], np.int64, (1, 2))) if g.opset >= 24 and not has_past else None
    count = g.rng.choice([3, 4] if has_past else [1, 3])
    return g.several("Attention", count, *operands, mask, *past, lengths, **attributes)[0]


@step
def attend_with_heads(g: Builder, x: str, shape: Shape) -> str:
    keys, has_past = g.rng.choice(["b", "c"]), g.rng.random() < 0.4
    dims: Dims = ["a", keys, 8] if has_past or g.rng.random() < 0.7 else ["a", 2, keys, 4]
    columns = total_length(g, keys, "past") if has_past else keys
    operands = tokens(g, x, shape, 8), loosely(g, dims), loosely(g, dims), maybe(g, weights(g, 24))
    past = [loosely(g, ["a", 2, "past", 4]) if has_past else None for _ in range(2)]
    masks = maybe(g, key_mask(g, columns)), maybe(g, bias(g, 2, columns))
    return contributed(g, "MultiHeadAttention", *operands, *masks, *past, count=g.rng.choice([1, 3]), num_heads=2)


@step
def project_and_attend(g: Builder, x: str, shape: Shape) -> str:
    past = maybe(g, loosely(g, [2, "a", 2, "past", 2]))
    columns = total_length(g, "b", "past") if past else "b"
    x, mask = tokens(g, x, shape, 3), maybe(g, key_mask(g, columns))
    attributes: dict[str, Any] = {"count": 2 if past else 1, "num_heads": 2, "unidirectional": g.rng.randrange(2)}
    if g.rng.random() < 0.7:
        extra = None if past else maybe(g, bias(g, 2, columns))
        return contributed(g, "Attention", x, weights(g, 3, 12), weights(g, 12), mask, past, extra, **attributes)
    quantised, scale, zero = g.several("DynamicQuantizeLinear", 3, x)
    projection = np.ones((3, 12), np.uint8), np.ones(12), scale, g.rng.choice([1.0, np.ones(12)])
    return contributed(g, "QAttention", quantised, *projection, mask, zero, None, past, **attributes)


@step
def attend_in_groups(g: Builder, x: str, shape: Shape) -> str:
    """A prompt or a step after it, with a cache that grows or has room to spare."""
    length, held = g.rng.choice([(1, 3), (1, 0), (3, 0), (2, 2)])
    batch, new = g.symbol(1 if length > 1 and held else 2), g.rng.choice([g.symbol(length)] * 3 + [length])
    total, room = g.symbol(held + length), g.symbol(g.rng.choice([held, 8]))
    if g.rng.random() < 0.5:
        operands = [loosely(g, [batch, new, width]) for width in (32, 16, 16)]
    else:
        operands = [loosely(g, [batch, new, 64]), "", ""]
    has_past = held or g.rng.random() < 0.7
    past = [loosely(g, [batch, 1, room, 16]) if has_past else None for _ in range(2)]
    mask = loosely(g, [batch, total], np.int64, (1, 1))
    attended = g.op("ReduceSum", mask, [1], keepdims=g.rng.randrange(2))
    counted = g.op("Cast", g.op("Sub", attended, 1), to=TensorProto.INT32)
    lasts = g.rng.choice([counted, counted, loosely(g, [batch], np.int32, (held + length - 1,) * 2)])
    table = maybe(g, np.ones((9, 8)))
    positions = g.rng.choice([None, None, loosely(g, [batch, new], np.int64, (held, held + length - 1))])
    extra = g.rng.choice([None, None, loosely(g, [either(g, batch, 1), 1, new, total])])
    inputs = *operands, *past, lasts, g.op("Cast", g.dim(mask, 1), to=TensorProto.INT32), table, table, positions, extra
    attributes = {"num_heads": 2, "kv_num_heads": 1, "do_rotary": int(table is not None)}
    return contributed(g, "GroupQueryAttention", *inputs, count=3, **attributes)


def rotated(g: Builder, x: str, shape: Shape) -> tuple[str, str, dict[str, Any]]:
    """An input with two heads of 4, each token's position, and the attributes that go with them."""
    x = g.rng.choice([tokens(g, x, shape, 8), loosely(g, ["a", 2, "b", 4])])
    source = loosely(g, ["a", "b"])
    counted = g.op("Expand", g.op("Range", 0, g.dim(source, 1), 1), g.op("Shape", source))
    positions = g.rng.choice([loosely(g, ["a", "b"], np.int64, (0, 8)), g.op("Add", counted, g.rng.randrange(3))])
    return x, positions, {"num_heads": 2, "interleaved": g.rng.randrange(2)}


@since(23)
def rotate(g: Builder, x: str, shape: Shape) -> str:
    (x, positions, attributes), pairs = rotated(g, x, shape), g.rng.choice([1, 2])
    table, given = g.rng.choice([(weights(g, 10, pairs), positions), (loosely(g, ["a", "b", pairs]), None)])
    return g.op("RotaryEmbedding", x, table, table, given, rotary_embedding_dim=2 * (pairs % 2), **attributes)


@step
def rotate_from(g: Builder, x: str, shape: Shape) -> str:
    (x, positions, attributes), table = rotated(g, x, shape), weights(g, 10, 2)
    first = g.rng.choice([g.input([1], np.int64, (2, 2)), [1], g.dim(g.pick()[0], 0)])
    attributes |= g.rng.choice([{}, {"num_heads": 0}, {"rotary_embedding_dim": 2}])
    return contributed(g, "RotaryEmbedding", x, g.rng.choice([positions, first]), table, table, **attributes)


@since(24)
def write_to_cache(g: Builder, x: str, shape: Shape) -> str:
    cache = loosely(g, ["a", either(g, 10, g.symbol(10)), 2])
    places = g.rng.choice([None, loosely(g, ["a"], np.int64, (0, 2)), g.op("Expand", 1, g.op("Shape", cache, end=1))])
    return g.op("TensorScatter", cache, tokens(g, x, shape, 2), places, mode=g.rng.choice(["linear", "circular"]))


@step
def route_to_experts(g: Builder, x: str, shape: Shape) -> str:
    x = tokens(g, x, shape, 4)
    routed = g.op("MatMul", g.op("Flatten", x, axis=2), np.ones((4, 3)))
    router = g.rng.choice([routed, routed, loosely(g, [total_length(g, "a", "b", "a", "b"), 3])])
    layers = np.ones((3, 6, 4)), maybe(g, np.ones((3, 6))), np.ones((3, 4, 6))
    return contributed(g, "MoE", x, router, *layers, k=2, activation_type="silu")
