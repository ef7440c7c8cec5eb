"""Valid single nodes of norms, recurrent layers, attention and quantisation, which single_nodes.py then spoils."""

import random
from typing import Any

import numpy as np
from operands import CONTRIBUTED, Fixed, Node, Operand, maker, maybe, reals, sizes, stored, unsigned


def counts(value: int, *shape: int) -> np.ndarray:
    return np.full(shape, value, np.int32)


def places(value: int, *shape: int) -> np.ndarray:
    return np.full(shape, value, np.int64)


def scale_and_zero() -> list[Operand]:
    return [reals(), unsigned()]


@maker
def layer_norm(rng: random.Random) -> Node:
    shape, op = sizes(rng, rng.randint(1, 4)), rng.choice(["Layer", "RMS", "SimplifiedLayer"])
    axis, dtype = rng.randrange(-len(shape), len(shape)), rng.choice("ffe")
    factors = [stored(rng, reals(*shape[rng.choice([axis, axis, -1, 0]) :]).astype(dtype)) for _ in range(2)]
    operands = [reals(*shape).astype(dtype), *factors[: 2 if op == "Layer" else 1]]
    return Node(f"{op}Normalization", operands, {"axis": axis}, 23, outputs=rng.choice([1, 3]) if op == "Layer" else 1)


@maker
def skip_norm(rng: random.Random) -> Node:
    shape, (op, most) = sizes(rng, rng.randint(2, 3)), rng.choice([("SkipLayer", 3), ("SkipSimplifiedLayer", 2)])
    factors = [stored(rng, reals(shape[-1])) for _ in range(rng.randint(1, most))]
    operands = [reals(*shape), reals(*rng.choice([shape, shape[-2:]])), *factors]
    return Node(f"{op}Normalization", operands, domain=CONTRIBUTED, outputs=rng.choice([1, 4]))


@maker
def channel_norm(rng: random.Random) -> Node:
    shape, opset = [2, 4, *sizes(rng, rng.randint(0, 2))], rng.choice([18, 21])
    match rng.randrange(3):
        case 0:
            factors = [reals(2 if opset == 18 else 4)] * 2
            return Node("GroupNormalization", [reals(*shape), *factors], {"num_groups": 2}, opset)
        case 1:
            return Node("InstanceNormalization", [reals(*shape), reals(4), reals(4)])
    trains = rng.randrange(2)
    return Node(
        "BatchNormalization", [reals(*shape), *[reals(4)] * 4], {"training_mode": trains}, outputs=1 + 2 * trains
    )


@maker
def plain_norm(rng: random.Random) -> Node:
    x = reals(*sizes(rng, rng.choice([1, 2, 4, 4])))
    match rng.randrange(5):
        case 0:
            return Node("LRN", [reals(*sizes(rng, 4))], {"size": 3})
        case 1:
            return Node("MeanVarianceNormalization", [x], rng.choice([{}, {"axes": [rng.randint(-3, 3)]}]))
        case 2:
            return Node("GatedRMSNorm", [x, reals(x.shape[-1]), x], domain=CONTRIBUTED)
        case 3:
            return Node(rng.choice(["BiasGelu", "FastGelu"]), [x, reals(x.shape[-1])], domain=CONTRIBUTED)
    return Node("LpNormalization", [x], {"axis": rng.randint(-2, 1)})


@maker
def embedding(rng: random.Random) -> Node:
    (batch, length, width), table = sizes(rng, 3), rng.choice([reals, reals, unsigned])
    segments, segment_table = rng.choice(
        [(None, None), (counts(rng.choice([0, 1, 1, 2]), batch, length), table(2, width))]
    )
    operands: list[Operand] = [counts(rng.choice([0, 4, 4, 5]), batch, length), segments, table(5, width)]
    operands += [table(3, width), segment_table, table(width), table(width), maybe(rng, counts(1, batch, length))]
    if table is unsigned:
        operands += [*[reals()] * 5, *[unsigned()] * 5]
        return Node("QEmbedLayerNormalization", operands, domain=CONTRIBUTED, outputs=2)
    operands.append(maybe(rng, counts(rng.choice([0, 2, 3]), rng.choice([1, batch]), length)))
    return Node("EmbedLayerNormalization", operands, domain=CONTRIBUTED, outputs=rng.randint(2, 3))


@maker
def recurrent(rng: random.Random) -> Node:
    (length, batch, width, hidden), (op, gates) = sizes(rng, 4), rng.choice([("RNN", 1), ("GRU", 3), ("LSTM", 4)])
    direction, count = rng.choice([("forward", 1), ("reverse", 1), ("bidirectional", 2)])
    attributes, state = {"direction": direction, "hidden_size": hidden}, reals(count, batch, hidden)
    rest = [reals(count, 2 * gates * hidden), counts(rng.choice([0, 1, length, length + 1]), batch), state]
    optional = [maybe(rng, each) for each in rest + ([state, reals(count, 3 * hidden)] if op == "LSTM" else [])]
    if op == "LSTM" and rng.random() < 0.4:
        packed = [stored(rng, unsigned(count, size, 4 * hidden)) for size in (width, hidden)]
        each = rng.choice([[count], [count, 4 * hidden]])
        scales: list[Operand] = [reals(*each), Fixed(unsigned(*each))]
        operands = [reals(length, batch, width), *packed, *optional, *scales, *scales]
        return Node("DynamicQuantizeLSTM", operands, attributes, domain=CONTRIBUTED, outputs=3)
    matrices = [stored(rng, reals(count, gates * hidden, size)) for size in (width, hidden)]
    return Node(op, [reals(length, batch, width), *matrices, *optional], attributes, outputs=rng.randint(1, 2))


@maker
def linear_attention(rng: random.Random) -> Node:
    (batch, length, key, value), (heads, key_heads) = sizes(rng, 4), rng.choice([(1, 2), (2, 2), (4, 2), (3, 2)])
    operands: list[Operand] = [reals(batch, length, width) for width in (heads * key, 2 * key, 2 * value)]
    operands += [maybe(rng, reals(batch, 2, key, value)), reals(batch, length, 2), maybe(rng, reals(batch, length, 1))]
    rule = rng.choice(["linear", "gated", "delta", "gated_delta"])
    attributes = {"q_num_heads": heads, "kv_num_heads": key_heads, "update_rule": rule}
    return Node("LinearAttention", operands, attributes, domain=CONTRIBUTED, outputs=2)


def score_bias(rng: random.Random, batch: int, heads: int, length: int, total: int) -> np.ndarray:
    return reals(rng.choice([1, batch]), rng.choice([1, heads]), length, total)


def key_mask(rng: random.Random, batch: int, length: int, total: int) -> Operand:
    shape = rng.choice([[batch], [2 * batch], [3 * batch + 2], [batch, total], [batch, total], [batch, length, total]])
    return maybe(rng, counts(rng.choice([-1, 0, 1, 1, 1, 9]), *shape))


@maker
def attention(rng: random.Random) -> Node:
    (batch, length, keys, size, value), (heads, key_heads) = sizes(rng, 5), rng.choice([(1, 1), (2, 2), (4, 2)])
    past, attributes = rng.choice([0, 0, 2]), {"is_causal": rng.randrange(2)}
    split = [(heads, length, size), (key_heads, keys, size), (key_heads, keys, value)]
    operands: list[Operand] = [reals(batch, *each) for each in split]
    if rng.random() < 0.5:
        operands = [reals(batch, rows, count * each) for count, rows, each in split]
        attributes |= {"q_num_heads": heads, "kv_num_heads": key_heads}
    mask = score_bias(rng, batch, heads, length, past + keys)
    operands.append(maybe(rng, rng.choice([mask, mask[0], mask[0, 0] > 0])))
    if past:
        operands += [reals(batch, key_heads, past, each) for each in (size, value)]
    else:
        operands += [None, None, maybe(rng, places(rng.randint(0, keys + 1), batch))]
    return Node("Attention", operands, attributes, 24, outputs=rng.choice([3, 4] if past else [1, 2, 4]))


@maker
def multi_head_attention(rng: random.Random) -> Node:
    (batch, length, keys, size), past = sizes(rng, 4), rng.choice([0, 0, 2])
    key = rng.choice([reals(batch, keys, 2 * size)] * 3 + [reals(batch, 2, keys, size)])
    operands = [reals(batch, length, 2 * size), key, key, maybe(rng, reals(6 * size))]
    operands += [key_mask(rng, batch, length, past + keys), maybe(rng, score_bias(rng, batch, 2, length, past + keys))]
    operands += [reals(batch, 2, past, size)] * past
    attributes = {"num_heads": 2, "unidirectional": rng.randrange(2)}
    return Node("MultiHeadAttention", operands, attributes, domain=CONTRIBUTED, outputs=rng.randint(1, 3))


@maker
def projected_attention(rng: random.Random) -> Node:
    (batch, length, width, size), past = sizes(rng, 4), rng.choice([0, 0, 2])
    mask, cache = key_mask(rng, batch, length, past + length), reals(2, batch, 2, past, size) if past else None
    attributes: dict[str, Any] = {"num_heads": 2, "unidirectional": rng.randrange(2)}
    outputs = 2 if past else rng.randint(1, 2)
    if rng.random() < 0.3:
        each = rng.choice([[], [6 * size]])
        operands = [unsigned(batch, length, width), stored(rng, unsigned(width, 6 * size)), reals(6 * size), reals()]
        operands += [reals(*each), mask, maybe(rng, unsigned()), maybe(rng, unsigned(*each)), cache]
        return Node("QAttention", operands, attributes, domain=CONTRIBUTED, outputs=outputs)
    value = rng.choice([size, size, 3])
    if value != size:
        attributes["qkv_hidden_sizes"] = [2 * size, 2 * size, 2 * value]
    columns, bias = 4 * size + 2 * value, None if past else maybe(rng, score_bias(rng, batch, 2, length, length))
    operands = [reals(batch, length, width), stored(rng, reals(width, columns)), reals(columns), mask, cache, bias]
    return Node("Attention", operands, attributes, domain=CONTRIBUTED, outputs=outputs)


@maker
def grouped_attention(rng: random.Random) -> Node:
    (length, held), size = rng.choice([(1, 3), (1, 0), (3, 0), (2, 2)]), rng.choice([8, 16, 16, 32])
    batch, total, room = rng.choice([1, 1, 2]), held + length, rng.choice([held, held, 6])
    new = rng.choice([length] * 7 + [0])
    apart: list[Operand] = [reals(batch, length, 4 * size), *[reals(batch, new, 2 * size)] * 2]
    packed: list[Operand] = [reals(batch, length, 8 * size), None, None]
    operands = rng.choice([apart, packed])
    operands += [reals(batch, 2, room, size) if held or rng.random() < 0.8 else None] * 2
    operands += [counts(total - rng.choice([1, 1, 1, 1, 0, 2, -2, 4]), batch), Fixed(counts(total))]
    table = reals(rng.choice([4, 4, 6]), 8) if size > 8 and rng.random() < 0.7 else None
    operands += [table, table, maybe(rng, places(rng.choice([0, held, held, 3, 4]), batch, length))]
    operands += [maybe(rng, score_bias(rng, batch, 4, length, total)), maybe(rng, reals(4))]
    attributes: dict[str, Any] = {"num_heads": 4, "kv_num_heads": 2, "do_rotary": int(table is not None)}
    attributes |= rng.choice([{}, {}, {"local_window_size": 2}, {"softcap": 9.0}, {"causal": 0}])
    return Node("GroupQueryAttention", operands, attributes, domain=CONTRIBUTED, outputs=rng.choice([1, 3, 3]))


@maker
def rotary(rng: random.Random) -> Node:
    (batch, length, pairs), partly = sizes(rng, 3), rng.random() < 0.3
    size, attributes = 2 * pairs + 2 * partly, {"rotary_embedding_dim": 2 * pairs * partly, "num_heads": 2}
    x, table = rng.choice([reals(batch, 2, length, size), reals(batch, length, 2 * size)]), reals(5, pairs)
    position = rng.choice([-1, 0, 1, 1, 4, 4, 5])
    if rng.random() < 0.5:
        attributes |= rng.choice([{}, {"is_packed_batching": 1}, {} if partly else {"num_heads": 0}])
        positions = stored(rng, places(position, *rng.choice([[], [1], [batch, length], [batch, length]])))
        return Node("RotaryEmbedding", [x, positions, table, table], attributes, domain=CONTRIBUTED)
    looked_up: list[Operand] = [table, table, stored(rng, places(position, batch, length))]
    per_token: list[Operand] = [reals(batch, length, pairs)] * 2
    return Node("RotaryEmbedding", [x, *rng.choice([looked_up, per_token])], attributes, 23)


@maker
def multimodal_rotary(rng: random.Random) -> Node:
    (batch, length), sections = sizes(rng, 2), sizes(rng, 3, 0, 2)
    size, table = 2 * sum(sections), reals(3, sum(sections))
    x = rng.choice([reals(batch, 2, length, size), reals(batch, length, 2 * size)])
    attributes = {"mrope_section": sections, "mrope_layout": rng.randrange(2), "num_heads": 2}
    operands: list[Operand] = [x, places(rng.choice([0, 2, 2, 3]), 3, batch, length), table, table]
    return Node("MRotaryEmbedding", operands, attributes, domain=CONTRIBUTED)


@maker
def tensor_scatter(rng: random.Random) -> Node:
    update = sizes(rng, rng.randint(2, 4))
    axis = rng.randrange(1, len(update))
    cache, starts = [*update[:axis], 5, *update[axis + 1 :]], stored(rng, places(rng.randint(-1, 4), update[0]))
    attributes = {"axis": axis - rng.choice([0, len(update)]), "mode": rng.choice(["linear", "circular"])}
    return Node("TensorScatter", [reals(*cache), reals(*update), maybe(rng, starts)], attributes, 24)


@maker
def experts(rng: random.Random) -> Node:
    rows, fusion, (width, inner) = sizes(rng, rng.randint(1, 2)), rng.randrange(2), rng.choice([(16, 32), (32, 32)])
    attributes: dict[str, Any] = {"k": rng.randint(1, 3), "swiglu_fusion": fusion}
    attributes |= {"activation_type": "swiglu" if fusion else "gelu", "normalize_routing_weights": rng.randrange(2)}
    operands: list[Operand] = [reals(*rows, width), reals(int(np.prod(rows)), 3)]
    bits, block = rng.choice([0, 4, 8]), rng.choice([0, 16])
    for outputs, inputs in ((inner << fusion, width), (width, inner)):
        if bits:
            operands.append(Fixed(unsigned(3, outputs, inputs * bits // 8)))
            operands.append(Fixed(reals(3, outputs, *([inputs // block] if block else []))))
        else:
            operands.append(Fixed(reals(3, outputs, inputs)))
        operands.append(maybe(rng, Fixed(reals(3, outputs))))
    if bits:
        attributes |= {"expert_weight_bits": bits} | ({"block_size": block} if block else {})
    return Node("QMoE" if bits else "MoE", operands, attributes, domain=CONTRIBUTED)


@maker
def quantize(rng: random.Random) -> Node:
    shape, block = sizes(rng, rng.randint(1, 3)), rng.choice([0, 0, 0, 1, 2])
    axis = rng.randrange(-len(shape), len(shape))
    scales = list(shape) if block else rng.choice([[], [1], [shape[axis]], [shape[axis]]])
    if block:
        scales[axis] = -(-shape[axis] // block)
    op, x = rng.choice([("QuantizeLinear", reals(*shape)), ("DequantizeLinear", unsigned(*shape))])
    operands = [x, stored(rng, reals(*scales)), maybe(rng, stored(rng, unsigned(*scales)))]
    if block:
        return Node(op, operands, {"axis": axis, "block_size": block})
    return Node(op, operands, {"axis": axis}, rng.choice([13, 19, 25]), rng.choice(["", "", CONTRIBUTED]))


@maker
def qlinear(rng: random.Random) -> Node:
    shape, op = sizes(rng, rng.randint(1, 3)), rng.choice(["Add", "Mul", "Sigmoid", "Softmax", "Where", "Concat"])
    x, result, axis = [unsigned(*shape), *scale_and_zero()], scale_and_zero(), rng.randrange(-1, len(shape))
    match op:
        case "Sigmoid" | "Softmax":
            operands = x + result
        case "Where":
            operands = [np.ones(shape, bool), *x, *x, *result]
        case _:
            operands = result + x + x if op == "Concat" else x + x + result
    attributes = {"Concat": {"axis": axis}, "Softmax": {"axis": axis, "opset": rng.choice([11, 13])}}.get(op, {})
    return Node(f"QLinear{op}", operands, attributes, domain=CONTRIBUTED)


@maker
def quantized_gemm(rng: random.Random) -> Node:
    (rows, inner, columns), first, second = sizes(rng, 3), rng.randrange(2), rng.randrange(2)
    each, left, right = rng.choice([[], [columns]]), [rows, inner], [inner, columns]
    operands = [unsigned(*left[:: 1 - 2 * first]), *scale_and_zero(), stored(rng, unsigned(*right[:: 1 - 2 * second]))]
    operands += [reals(*each), unsigned(*each), maybe(rng, counts(1, columns)), *rng.choice([[], scale_and_zero()])]
    return Node("QGemm", operands, {"transA": first, "transB": second}, domain=CONTRIBUTED)


@maker
def gather_blocks(rng: random.Random) -> Node:
    leading, width, bits = sizes(rng, rng.randint(1, 2)), rng.choice([4, 8, 20, 32]), rng.choice([2, 4, 8])
    blocks = -(-width * 8 // bits // 16)
    operands: list[Operand] = [unsigned(*leading, width), places(rng.randint(-5, 5), *sizes(rng, rng.randint(0, 2)))]
    operands += [reals(*leading, blocks), maybe(rng, unsigned(*leading, -(-blocks * bits // 8)))]
    attributes = {"bits": bits, "block_size": 16, "quantize_axis": rng.choice([-1, len(leading)])}
    return Node("GatherBlockQuantized", operands, attributes, domain=CONTRIBUTED)
