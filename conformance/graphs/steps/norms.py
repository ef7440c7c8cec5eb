"""Normalisations, and the embeddings and activations that ONNX Runtime fuses with them."""

import numpy as np
from builder import Builder, Dims, Shape

from steps import since, step
from steps.layers import contributed, loosely, maybe, tokens, weights


@since(17)
def layer_norm(g: Builder, x: str, shape: Shape) -> str:
    axis = g.rng.choice([-1, g.axis(shape)])
    scale, bias = (g.rng.choice([weights(g, *shape[axis:])] * 4 + [weights(g, 1), g.pick()[0]]) for _ in range(2))
    if g.rng.random() < 0.6:
        return g.several("LayerNormalization", g.rng.choice([1, 3]), x, scale, maybe(g, bias), axis=axis)[0]
    return g.op("RMSNormalization" if g.opset >= 23 else "SimplifiedLayerNormalization", x, scale, axis=axis)


@step
def skip_norm(g: Builder, x: str, shape: Shape) -> str:
    x, skip = g.rng.choice([(x, x), (x, g.pick()[0]), (tokens(g, x, shape, shape[-1]), None)])
    batches: list[Dims] = [["a"], ["c"], [1], []]
    skip = skip or loosely(g, [*g.rng.choice(batches), "b", shape[-1]])
    op = g.rng.choice(["SkipLayerNormalization", "SkipSimplifiedLayerNormalization"])
    return contributed(g, op, x, skip, weights(g, shape[-1]), maybe(g, weights(g, shape[-1])))


@step
def channel_norm(g: Builder, x: str, shape: Shape) -> str:
    op, count = g.rng.choice([("BatchNormalization", 4), ("InstanceNormalization", 2)])
    return g.op(op, x, *(weights(g, shape[1] if len(shape) > 1 else 1) for _ in range(count)))


@since(21)
def group_norm(g: Builder, x: str, shape: Shape) -> str:
    factors = (weights(g, *shape[1:2]) for _ in range(2))
    return g.op("GroupNormalization", x, *factors, num_groups=g.rng.choice([1, 2]))


@step
def plain_norm(g: Builder, x: str, shape: Shape) -> str:
    match g.rng.randrange(3):
        case 0:
            return g.op("LRN", x, size=3)
        case 1:
            return g.op("MeanVarianceNormalization", x, axes=[g.rng.randrange(len(shape))])
    return g.op("LpNormalization", x, axis=g.axis(shape), p=g.rng.choice([1, 2]))


@step
def fused_activation(g: Builder, x: str, shape: Shape) -> str:
    op = g.rng.choice(["BiasGelu", "FastGelu", "Gelu", "QuickGelu"])
    return contributed(g, op, x, weights(g, shape[-1]) if op in ("BiasGelu", "FastGelu") else None)


@step
def embed(g: Builder, x: str, shape: Shape) -> str:
    def ids(greatest: int, dims: Dims = ("a", "b")) -> str:
        return loosely(g, dims, np.int32, (0, greatest))

    segments, table = g.rng.choice([(None, None), (ids(1), weights(g, 2, 4))])
    positions = g.rng.choice([None, None, ids(8), ids(8, [1, "b"])])
    tables = weights(g, 12, 4), weights(g, 9, 4), table, weights(g, 4), weights(g, 4)
    inputs = ids(11), segments, *tables, maybe(g, ids(1)), positions
    sums, lengths = g.several("EmbedLayerNormalization", 2, *inputs, domain="com.microsoft")
    if g.rng.random() < 0.5:
        return sums
    return contributed(g, "Attention", sums, np.ones((4, 12)), np.ones(12), lengths, num_heads=2)
