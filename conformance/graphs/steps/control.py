"""Steps with subgraphs."""

import numpy as np
from builder import Builder, Shape
from onnx import TensorProto, helper

from steps import step
from steps.arithmetic import broadcast
from steps.indexing import gather
from steps.shaping import join, pad, rearrange, reshape, take
from steps.sizes import size, test


def simple(g: Builder, x: str, shape: Shape) -> str:
    return g.rng.choice([broadcast, take, join, gather, reshape, rearrange, pad, lambda *_: x])(g, x, shape)


@step
def branch(g: Builder, x: str, shape: Shape) -> str:
    on_data = g.op("Greater", g.op("ReduceSum", x, keepdims=0), 0.0)
    sides = {side: g.subgraph([], lambda: [simple(g, x, shape)]) for side in ("then_branch", "else_branch")}
    return g.op("If", g.rng.choice([test(g), test(g), on_data]), **sides)


@step
def loop(g: Builder, x: str, shape: Shape) -> str:
    trip, going, state = g.name(), g.name(), g.name()
    inputs = [
        helper.make_tensor_value_info(trip, TensorProto.INT64, []),
        helper.make_tensor_value_info(going, TensorProto.BOOL, []),
        helper.make_tensor_value_info(state, TensorProto.FLOAT, None),
    ]

    def body() -> list[str]:
        goes_on = g.op("Less", trip, size(g, 0)) if g.rng.random() < 0.3 else going
        grown = g.op("Concat", state, x, axis=0) if g.rng.random() < 0.3 else simple(g, state, shape)
        return [goes_on, grown, g.op("Gather", x, trip) if g.rng.random() < 0.5 else x]

    trips = g.op("Min", size(g, 1), 6)
    return g.rng.choice(g.several("Loop", 2, trips, np.array(True), x, body=g.subgraph(inputs, body)))
