"""Valid operands and attributes for single nodes, which single_nodes.py then spoils."""

import math
import random
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

CONTRIBUTED = "com.microsoft"


@dataclass
class Fixed:
    """An operand whose elements matter, and so is a constant of the graph."""

    array: np.ndarray


Operand = np.ndarray | Fixed | None


@dataclass
class Node:
    op: str
    operands: list[Operand]
    attributes: dict[str, Any] = field(default_factory=dict)
    opset: int = 21
    domain: str = ""
    outputs: int = 1


Maker = Callable[[random.Random], Node]
MAKERS: dict[str, Maker] = {}


def maker(function: Maker) -> Maker:
    MAKERS[function.__name__] = function
    return function


def reals(*shape: int) -> np.ndarray:
    return np.ones(shape, np.float32)


def unsigned(*shape: int) -> np.ndarray:
    return np.ones(shape, np.uint8)


def integers(values: Any) -> Fixed:
    return Fixed(np.array(values, np.int64))


def floats(values: Any) -> Fixed:
    return Fixed(np.array(values, np.float32))


def sizes(rng: random.Random, count: int, least: int = 1, most: int = 4) -> list[int]:
    return [rng.randint(least, most) for _ in range(count)]


def maybe(rng: random.Random, operand: Operand) -> Operand:
    return rng.choice([operand, None])


def stored(rng: random.Random, array: np.ndarray) -> Operand:
    """Kernels pack weights that are constants, and then check them in other code."""
    return Fixed(array) if rng.randrange(2) else array


def window(rng: random.Random, rank: int, dilates: bool = True) -> dict[str, Any]:
    pads = {"pads": [rng.choice([0, 0, 0, 1, 1, 2]) for _ in range(2 * rank)]}
    automatic = [{"auto_pad": mode} for mode in ("SAME_UPPER", "SAME_LOWER", "VALID")]
    paddings: list[dict[str, Any]] = [{}, pads, pads, *automatic]
    padding = rng.choice(paddings)
    dilations = {"dilations": sizes(rng, rank, 1, 2)} if dilates and rng.random() < 0.4 else {}
    return {"strides": sizes(rng, rank, 1, rng.choice([1, 3, 5])), **padding, **dilations}


def convolution(rng: random.Random, rank: int) -> tuple[list[int], list[int], dict[str, Any]]:
    (group, depth, filters), kernel = sizes(rng, 3, 1, 2), sizes(rng, rank, 1, 3)
    attributes = window(rng, rank) | {"group": group} | rng.choice([{}, {"kernel_shape": kernel}])
    return [2, group * depth, *sizes(rng, rank, 1, 7)], [group * filters, depth, *kernel], attributes


@maker
def conv(rng: random.Random) -> Node:
    x, w, attributes = convolution(rng, rng.choice([1, 1, 2, 2, 3, 4]))
    operands = [reals(*x), stored(rng, reals(*w)), maybe(rng, reals(w[0]))]
    if rng.random() < 0.8:
        return Node("Conv", operands, attributes)
    return Node("FusedConv", operands, attributes | {"activation": "Relu"}, domain=CONTRIBUTED)


@maker
def conv_integer(rng: random.Random) -> Node:
    x, w, attributes = convolution(rng, rng.randint(1, 3))
    zeros = [maybe(rng, unsigned()), maybe(rng, rng.choice([unsigned(), unsigned(w[0])]))]
    return Node("ConvInteger", [unsigned(*x), unsigned(*w), *zeros], attributes)


@maker
def qlinear_conv(rng: random.Random) -> Node:
    x, w, attributes = convolution(rng, rng.randint(1, 3))
    each = rng.choice([[], [w[0]]])
    weights: list[Operand] = [unsigned(*w), reals(*each), Fixed(unsigned(*each))]
    if rng.random() < 0.5:
        # As the quantiser writes them, which the runtime packs ahead of time.
        weights = [Fixed(np.ones(w, np.int8)), Fixed(reals(*each)), Fixed(np.zeros(each, np.int8))]
    bias = maybe(rng, np.ones(w[0], np.int32))
    return Node("QLinearConv", [unsigned(*x), reals(), unsigned(), *weights, reals(), unsigned(), bias], attributes)


@maker
def conv_transpose(rng: random.Random) -> Node:
    rank = rng.choice([1, 1, 2, 3])
    x, w, attributes = convolution(rng, rank)
    if rng.random() < 0.3:
        attributes["output_padding"] = sizes(rng, rank, 0, 2)
    if rng.random() < 0.25:
        attributes["output_shape"] = rng.choice([[], [], x[:2]]) + sizes(rng, rank, 1, 9)
    bias = maybe(rng, reals(w[1] * attributes["group"]))
    return Node("ConvTranspose", [reals(*x), stored(rng, reals(x[1], *w[1:])), bias], attributes)


@maker
def deform_conv(rng: random.Random) -> Node:
    (group, offset_group, depth), kernel, moves = sizes(rng, 3, 1, 2), sizes(rng, 2, 1, 2), sizes(rng, 2)
    image, places = [a + b - 1 for a, b in zip(kernel, moves, strict=True)], offset_group * math.prod(kernel)
    operands: list[Operand] = [reals(2, 2 * depth * group, *image), reals(2, 2 * depth, *kernel)]
    operands += [reals(2, 2 * places, *moves), maybe(rng, reals(2)), maybe(rng, reals(2, places, *moves))]
    return Node("DeformConv", operands, {"group": group, "offset_group": offset_group}, 22)


@maker
def pool(rng: random.Random) -> Node:
    op, opset = rng.choice(["MaxPool", "AveragePool", "LpPool"]), rng.choice([7, 10, 11, 17, 18, 19, 22])
    rank, newest = rng.choice([1, 1, 1, 2, 2, 3, 4]), {"MaxPool": 10, "AveragePool": 19, "LpPool": 18}[op]
    attributes = window(rng, rank, opset >= newest) | {"kernel_shape": sizes(rng, rank)}
    if opset >= (18 if op == "LpPool" else 10):
        attributes["ceil_mode"] = rng.randrange(2)
    outputs = rng.randint(1, 2) if op == "MaxPool" and opset > 7 else 1
    dtype = rng.choice(["f", "f", "f", "d", "B"]) if op == "MaxPool" else "f"
    return Node(op, [reals(2, 2, *sizes(rng, rank, 1, 7)).astype(dtype)], attributes, opset, outputs=outputs)


@maker
def global_pool(rng: random.Random) -> Node:
    op = rng.choice(["GlobalMaxPool", "GlobalAveragePool", "GlobalLpPool"])
    return Node(op, [reals(*sizes(rng, rng.randint(3, 6)))], opset=rng.choice([13, 22]))


@maker
def qlinear_pool(rng: random.Random) -> Node:
    rank, scale = rng.randint(1, 4), floats(rng.choice([1, 1, 1000, 1e-9]))
    operands: list[Operand] = [unsigned(2, *sizes(rng, rank + 1, 1, 6)), scale, unsigned(), floats(1), unsigned()]
    layout, attributes = {"channels_last": rng.randrange(2)}, window(rng, rank, False)
    attributes |= {"kernel_shape": sizes(rng, rank), "ceil_mode": rng.randrange(2)}
    match rng.randrange(3):
        case 0:
            return Node("QLinearGlobalAveragePool", operands, layout, domain=CONTRIBUTED)
        case 1:
            return Node("NhwcMaxPool", operands[:1], attributes, domain=CONTRIBUTED)
    return Node("QLinearAveragePool", operands, attributes | layout, domain=CONTRIBUTED)


@maker
def max_unpool(rng: random.Random) -> Node:
    rank = rng.randint(1, 3)
    shape = sizes(rng, rank + 2)
    places = np.full(shape, rng.choice([0, 0, 3, -1]), np.int64)
    stated = rng.choice([None, integers([*shape[:2], *(2 * size + rng.randint(-2, 1) for size in shape[2:])])])
    attributes = {"kernel_shape": [2] * rank, "strides": [2] * rank, "pads": sizes(rng, 2 * rank, 0, 1)}
    return Node("MaxUnpool", [reals(*shape), places, stated], attributes)


@maker
def col2im(rng: random.Random) -> Node:
    rank = rng.randint(1, 3)
    block, moves = sizes(rng, rank, 1, 3), sizes(rng, rank, 0, 3)
    image = [a + b - 1 for a, b in zip(block, moves, strict=True)]
    attributes = rng.choice([{}, {}, {"strides": [2] * rank}, {"pads": [1, 0] * rank}, {"dilations": [2] * rank}])
    return Node(
        "Col2Im", [reals(2, 2 * math.prod(block), math.prod(moves)), integers(image), integers(block)], attributes
    )


@maker
def resize(rng: random.Random) -> Node:
    shape, opset = sizes(rng, rng.choice([1, 2, 3, 4, 4, 4, 5])), rng.choice([9, 10, 11, 13, 18, 19])
    moved = [rng.random() < (0.15 if axis < min(2, len(shape) - 2) else 0.7) for axis in range(len(shape))]
    scales = [rng.choice([0.3, 0.5, 1.5, 2, 2]) if moves else 1 for moves in moved]
    wanted = [rng.randint(0, 6) if moves else size for moves, size in zip(moved, shape, strict=True)]
    attributes: dict[str, Any] = {"mode": rng.choice(["nearest", "linear", "cubic"])}
    x = reals(*shape).astype(rng.choice("fffB"))
    if opset <= 10:
        return Node("Upsample" if opset == 9 else "Resize", [x, floats(scales)], attributes, opset)
    modes = ["half_pixel", "asymmetric", "align_corners", "pytorch_half_pixel", "tf_crop_and_resize"]
    attributes["coordinate_transformation_mode"] = mode = rng.choice(modes)
    count = len(shape)
    if opset >= 18:
        attributes["antialias"] = int(rng.random() < 0.2)
        attributes["keep_aspect_ratio_policy"] = rng.choice(["stretch"] * 6 + ["not_larger", "not_smaller"])
        if rng.random() < 0.3:
            count = rng.randint(1, count)
            attributes["axes"] = list(range(len(shape) - count, len(shape)))
    absent = floats([]) if opset == 11 or rng.random() < 0.3 else None
    region = floats([0] * count + [1] * count) if mode == "tf_crop_and_resize" else absent
    target: list[Operand] = rng.choice([[floats(scales[-count:])], [absent, integers(wanted[-count:])]])
    return Node("Resize", [x, region, *target], attributes, opset)


@maker
def grid_sample(rng: random.Random) -> Node:
    rank, opset = rng.choice([1, 2, 2, 2, 3]), rng.choice([16, 20, 22])
    mode = rng.choice(["bilinear", "nearest", "bicubic"] if opset == 16 else ["linear", "nearest", "cubic"])
    attributes = {"mode": mode, "padding_mode": rng.choice(["zeros", "border", "reflection"])}
    operands: list[Operand] = [reals(2, *sizes(rng, rank + 1)), reals(2, *sizes(rng, rank), rank)]
    return Node("GridSample", operands, attributes | {"align_corners": rng.randrange(2)}, opset)


@maker
def affine_grid(rng: random.Random) -> Node:
    rank = rng.randint(2, 3)
    operands: list[Operand] = [reals(2, rank, rank + 1), integers([2, *sizes(rng, rank + 1)])]
    return Node("AffineGrid", operands, {"align_corners": rng.randrange(2)})


@maker
def regions(rng: random.Random) -> Node:
    x, count, image = reals(2, *sizes(rng, 3)), rng.randint(1, 3), rng.choice([0, 1, 1, 2, -1])
    match rng.randrange(4):
        case 0:
            return Node("MaxRoiPool", [x, floats([[image, 0, 0, 1, 1]] * count)], {"pooled_shape": [2, 2]})
        case 1:
            operands: list[Operand] = [x, reals(count, 4), np.full(count, image, np.int32)]
            return Node("CropAndResize", [*operands, Fixed(np.array([2, 2], np.int32))], domain=CONTRIBUTED)
    attributes = {"output_height": 2, "sampling_ratio": rng.randrange(3), "mode": rng.choice(["avg", "max"])}
    return Node(
        "RoiAlign",
        [x, stored(rng, reals(count, 4)), np.full(count, image, np.int64)],
        attributes,
        rng.choice([10, 16]),
    )


def factors(rng: random.Random) -> tuple[list[int], list[int]]:
    rows, inner, columns = sizes(rng, 3)
    batch = sizes(rng, 2, 1, 3)
    return [*batch, rows, inner][-rng.randint(1, 4) :], rng.choice(
        [[inner], *[[*batch[at:], inner, columns] for at in (0, 1, 2, 2)]]
    )


@maker
def matmul(rng: random.Random) -> Node:
    left, right = factors(rng)
    weights = stored(rng, reals(*right))
    if rng.random() < 0.6:
        return Node("MatMul", [reals(*left), weights])
    flags = {name: int(rng.random() < 0.3) for name in ("transA", "transB", "transBatchA", "transBatchB")}
    return Node("FusedMatMul", [reals(*left), weights], flags, domain=CONTRIBUTED)


@maker
def quantized_matmul(rng: random.Random) -> Node:
    left, right = factors(rng)
    each = rng.choice([[], [], [1], right[-1:], [*right[:-2], 1, right[-1]]])
    a, b, zero = unsigned(*left), stored(rng, unsigned(*right)), unsigned(*each)
    bias = maybe(rng, reals(right[-1]))
    match rng.randrange(4):
        case 0:
            return Node("MatMulInteger", [a, b, maybe(rng, unsigned()), maybe(rng, zero)])
        case 1:
            return Node("QLinearMatMul", [a, reals(), unsigned(), b, reals(*each), zero, reals(), unsigned()])
        case 2:
            operands: list[Operand] = [reals(*left), b, reals(*each), maybe(rng, zero), bias]
            return Node("DynamicQuantizeMatMul", operands, domain=CONTRIBUTED)
    operands = [a, b, reals(), reals(*each), maybe(rng, unsigned()), maybe(rng, zero), bias]
    return Node("MatMulIntegerToFloat", operands, domain=CONTRIBUTED)


@maker
def packed_matmul(rng: random.Random) -> Node:
    inner, columns, bits = rng.choice([16, 32, 40]), rng.randint(1, 3), rng.choice([4, 4, 8, 2])
    blocks, are_constants = -(-inner // 16), rng.randrange(3) > 0

    def kept(array: np.ndarray) -> Operand:
        return Fixed(array) if are_constants else array

    zero_shape = [columns, -(-blocks * bits // 8)]
    zeros = [unsigned(*zero_shape), unsigned(math.prod(zero_shape)), reals(columns, blocks), reals(columns * blocks)]
    scales = rng.choice([reals(columns, blocks), reals(columns * blocks)])
    operands: list[Operand] = [reals(*sizes(rng, rng.randint(0, 2)), inner), kept(unsigned(columns, blocks, 2 * bits))]
    operands += [kept(scales), maybe(rng, kept(rng.choice(zeros))), None, maybe(rng, reals(columns))]
    if rng.random() < 0.2:
        packed = [kept(unsigned(-(-inner * columns // 2))), kept(reals(-(-inner * columns // 16)))]
        sized = {"K": inner, "N": columns, "block_size": 16, "quant_type": rng.randrange(2)}
        return Node("MatMulBnb4", [operands[0], *packed], sized, domain=CONTRIBUTED)
    attributes = {"K": inner, "N": columns, "bits": bits, "block_size": 16, "accuracy_level": rng.choice([0, 4])}
    return Node("MatMulNBits", operands, attributes, domain=CONTRIBUTED)


@maker
def gemm(rng: random.Random) -> Node:
    (rows, inner, columns), flags = sizes(rng, 3), {name: rng.randrange(2) for name in ("transA", "transB")}
    a, b = reals(rows, inner), reals(inner, columns)
    a, b = a.T.copy() if flags["transA"] else a, b.T.copy() if flags["transB"] else b
    bias = maybe(rng, reals(*rng.choice([[], [1], [columns], [rows, 1], [1, columns], [rows, columns]])))
    operands, attributes = [a, stored(rng, b), bias], flags | {"beta": rng.choice([1.0, 1.0, 0.0])}
    if rng.random() < 0.8:
        return Node("Gemm", operands, attributes, rng.choice([9, 13, 21]))
    return Node("FusedGemm", operands, attributes | {"activation": "Relu"}, domain=CONTRIBUTED)


@maker
def distances(rng: random.Random) -> Node:
    return Node("CDist", [reals(2, 3), reals(4, 3)], {"metric": "euclidean"}, domain=CONTRIBUTED)


@maker
def einsum(rng: random.Random) -> Node:
    equations = ["ij,jk->ik", "bic,bjc->bij", "ii->i", "ii", "ij->", "ij->ji", "i,j", "...i,...i->...", "...ij,...kj"]
    equations += [
        "i...,...j->ji...",
        "ij,jk,kl->il",
        "bij,bij->b",
        "iij,j->i",
        "...i->i",
        "ij,ij->ij",
        "ij,k->i",
        "i,->i",
    ]
    equation, size_of = rng.choice(equations), dict(zip("bcijkl", sizes(rng, 6), strict=True)) | {".": 2}
    terms = [term.replace("...", "." * rng.choice([0, 1, 1, 1, 2])) for term in equation.split("->")[0].split(",")]
    return Node("Einsum", [reals(*(size_of[letter] for letter in term)) for term in terms], {"equation": equation})


@maker
def dft(rng: random.Random) -> Node:
    shape, opset = [*sizes(rng, rng.randint(1, 3), 1, 5), rng.randint(1, 2)], rng.choice([17, 20])
    attributes = {"onesided": rng.randrange(2), "inverse": rng.randrange(2)}
    axis, length = rng.randint(-len(shape), len(shape) - 1), maybe(rng, integers(rng.randint(0, 8)))
    if opset == 17:
        return Node("DFT", [reals(*shape), length], attributes | rng.choice([{}, {"axis": axis}]), opset)
    return Node("DFT", [reals(*shape), length, maybe(rng, integers(axis))], attributes, opset)


@maker
def stft(rng: random.Random) -> Node:
    frame, signal = rng.randint(1, 6), reals(2, rng.randint(3, 12), *rng.choice([[], [1], [1], [2]]))
    operands: list[Operand] = [
        signal,
        integers(rng.randint(1, 4)),
        maybe(rng, reals(frame)),
        maybe(rng, integers(frame)),
    ]
    return Node("STFT", operands, {"onesided": rng.randrange(2)})


@maker
def signal_window(rng: random.Random) -> Node:
    if rng.random() < 0.3:
        lengths = [integers(rng.randint(0, 4)), integers(rng.randint(0, 16)), integers(8000)]
        return Node("MelWeightMatrix", [*lengths, floats(0), floats(rng.choice([2000, 4000, 9000]))])
    op = rng.choice(["HannWindow", "HammingWindow", "BlackmanWindow"])
    return Node(op, [integers(rng.randint(0, 4))], {"periodic": rng.randrange(2)})


@maker
def top_k(rng: random.Random) -> Node:
    shape, k = sizes(rng, rng.randint(1, 3)), rng.randint(0, 3)
    axis = {"axis": rng.randrange(-len(shape), len(shape))}
    if rng.random() < 0.2:
        return Node("TopK", [reals(*shape)], axis | {"k": k}, 9, outputs=2)
    return Node("TopK", [reals(*shape), integers([k])], axis, outputs=2)


@maker
def selection(rng: random.Random) -> Node:
    shape = sizes(rng, rng.randint(1, 3))
    axis = rng.choice([{}, {"axis": rng.randrange(-len(shape), len(shape))}])
    match rng.randrange(3):
        case 0:
            return Node("NonZero", [reals(*shape)])
        case 1:
            return Node("Compress", [reals(*shape), np.ones(rng.randint(1, 5), bool)], axis)
    return Node("Unique", [reals(*shape)], axis | {"sorted": rng.randrange(2)}, outputs=rng.randint(1, 4))


@maker
def suppression(rng: random.Random) -> Node:
    limits = [integers([rng.randint(-1, 3)]), floats([rng.choice([0, 0.5, 0.5, 1, 1.5, -0.5])]), floats([0])]
    return Node("NonMaxSuppression", [reals(2, 3, 4), reals(2, 2, 3), *(maybe(rng, each) for each in limits)])


@maker
def text(rng: random.Random) -> Node:
    words = np.full([*rng.choice([[], [1]]), rng.randint(1, 3)], "a b", object)
    match rng.randrange(3):
        case 0:
            return Node("StringSplit", [words], outputs=2)
        case 1:
            return Node("StringNormalizer", [words], {"locale": "C"} | rng.choice([{}, {"stopwords": ["the"]}]))
    grams = {"max_gram_length": 1, "min_gram_length": 1, "max_skip_count": 0, "mode": "TF", "ngram_counts": [0]}
    attributes = grams | {"ngram_indexes": [0, 1], "pool_int64s": [1, 2]}
    return Node("TfIdfVectorizer", [np.ones(sizes(rng, rng.randint(1, 2)), np.int64)], attributes)


@maker
def loss(rng: random.Random) -> Node:
    batch, classes, *places = sizes(rng, rng.randint(2, 4))
    labels = np.full([batch, *places], rng.choice([0, 0, -1, -classes, classes - 1, classes, -100]), np.int64)
    attributes = {"reduction": rng.choice(["none", "sum", "mean"])} | rng.choice([{}, {"ignore_index": -100}])
    op, outputs = rng.choice([("NegativeLogLikelihoodLoss", 1), ("SoftmaxCrossEntropyLoss", rng.randint(1, 2))])
    operands = [reals(batch, classes, *places), stored(rng, labels), maybe(rng, reals(classes))]
    return Node(op, operands, attributes, rng.choice([13, 22]), outputs=outputs)


@maker
def causal_conv(rng: random.Random) -> Node:
    (batch, channels, length, kernel), dilation = sizes(rng, 4), rng.randint(1, 2)
    operands: list[Operand] = [reals(batch, channels, length), reals(channels, 1, kernel), maybe(rng, reals(channels))]
    operands.append(maybe(rng, reals(batch, channels, (kernel - 1) * dilation)))
    attributes = {"dilation": dilation, "activation": rng.choice(["none", "silu"])}
    return Node("CausalConvWithState", operands, attributes, domain=CONTRIBUTED, outputs=2)


@maker
def division(rng: random.Random) -> Node:
    dtype = np.dtype(rng.choice(["int8", "int32", "int64", "float32"]))
    least = np.iinfo(dtype).min if dtype.kind == "i" else -9
    dividend = np.array(rng.choice([least, 5, [least, 5], [5, least]]), dtype)
    divisor = np.array(rng.choice([-1, -1, 0, 2, [-1, 2]]), dtype)
    op, attributes = rng.choice([("Div", {}), ("Div", {}), ("Mod", {}), ("Mod", {"fmod": 1})])
    operands: list[Operand] = [stored(rng, dividend), Fixed(divisor)]
    return Node(op, operands, attributes, rng.choice([14, 21, 28]))


@maker
def rare(rng: random.Random) -> Node:
    match rng.randrange(4):
        case 0:
            return Node("BitCast", [reals(*sizes(rng, 2))], {"to": rng.choice([5, 6, 12])}, 26)
        case 1:
            return Node("Inverse", [reals(*sizes(rng, rng.randrange(2)), 2, 2)], domain=CONTRIBUTED)
        case 2:
            return Node("ImageScaler", [reals(1, 2, 3, 3)], {"bias": [1.0, 2.0]}, 9)
    return Node("MatMulInteger16", [np.ones(shape, np.int16) for shape in factors(rng)], domain=CONTRIBUTED)
