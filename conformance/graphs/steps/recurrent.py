"""Recurrent layers."""

from typing import Any

import numpy as np
from builder import Builder, Shape

from steps import step
from steps.layers import contributed, loosely, maybe, tokens, weights

HIDDEN = 2


@step
def recur(g: Builder, x: str, shape: Shape) -> str:
    op, gates = g.rng.choice([("RNN", 1), ("GRU", 3), ("LSTM", 4), ("DynamicQuantizeLSTM", 4)])
    direction, count = g.rng.choice([("forward", 1), ("reverse", 1), ("bidirectional", 2)])
    x, width = (x, shape[-1]) if len(shape) == 3 else (loosely(g, ["a", "b", 3]), 3)
    full = g.op("Expand", g.op("Cast", g.dim(x, 0), to=6), g.vector([g.dim(x, 1)]))
    lengths = g.rng.choice([None, None, full, loosely(g, ["b"], np.int32, (1, 2))])
    rest = maybe(g, weights(g, count, 2 * gates * HIDDEN)), lengths, maybe(g, loosely(g, [count, "b", HIDDEN]))
    attributes: dict[str, Any] = {"hidden_size": HIDDEN, "direction": direction}
    if op == "DynamicQuantizeLSTM":
        matrices = [np.ones((count, size, gates * HIDDEN), np.uint8) for size in (width, HIDDEN)]
        each = g.rng.choice([[count], [count, gates * HIDDEN]])
        scales = [np.ones(each), np.zeros(each, np.uint8)] * 2
        return contributed(g, op, x, *matrices, *rest, None, None, *scales, **attributes)
    matrices = [weights(g, count, gates * HIDDEN, size) for size in (width, HIDDEN)]
    return g.rng.choice(g.several(op, 2, x, *matrices, *rest, **attributes))


@step
def attend_linearly(g: Builder, x: str, shape: Shape) -> str:
    rule = g.rng.choice(["linear", "gated", "delta", "gated_delta"])
    operands = tokens(g, x, shape, 8), loosely(g, ["a", "b", 4]), loosely(g, ["a", "b", 6])
    decay = loosely(g, ["a", "b", g.rng.choice([2, 4])]) if "gated" in rule else None
    beta = loosely(g, ["a", "b", g.rng.choice([2, 1])]) if "delta" in rule else None
    inputs = *operands, maybe(g, loosely(g, ["a", 2, 2, 3])), decay, beta
    return contributed(g, "LinearAttention", *inputs, count=2, q_num_heads=4, kv_num_heads=2, update_rule=rule)
