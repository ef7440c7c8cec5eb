"""Random calls of every compute op, on permuted, empty, size-1, mixed-dtype and invalid inputs."""

import math
from collections.abc import Callable, Iterator

import oracle
import torch
from oracle import Json
from sampling import DTYPES, FORMATS, any_shape, axis, between, chance, laid_out, listed, pick, rng, size

UNARY = """abs neg sign exp exp2 expm1 log log2 log10 log1p sqrt rsqrt square reciprocal sin cos tan tanh erf sigmoid
floor ceil round trunc isnan isinf isfinite logical_not bitwise_not nan_to_num relu is_floating_point"""
ACTIVATIONS = """relu relu6 gelu silu mish softplus leaky_relu elu hardtanh hardswish hardsigmoid sigmoid tanh
logsigmoid selu celu softsign tanhshrink hardshrink softshrink relu_ leaky_relu_ elu_ hardtanh_ selu_ celu_"""
BINARY = """add sub mul div floor_divide remainder pow maximum minimum max min eq ne lt le gt ge greater less
logical_and logical_or logical_xor bitwise_and bitwise_or bitwise_xor bitwise_left_shift bitwise_right_shift subtract
multiply divide not_equal greater_equal less_equal"""
FUNCTION_TWINS = {name for name in [*UNARY.split(), "clamp", "clamp_min"] if hasattr(torch, f"{name}_")}
OPERATORS = ["+", "-", "*", "/", "//", "%", "**", "&", "|", "^", "<<", ">>"]
COMPARISONS = ["==", "!=", "<", "<=", ">", ">="]

Shape = list[int]
# The tensors of the case that is being made, and the dtype that most of them have.
inputs: dict[str, Json] = {}
usual_dtype = "float32"


def tensor(shape: Shape, dtype: str | None = None, prefix: str = "x") -> str:
    """Adds an input and gives its name. It holds ones, or zeros if the name starts with i."""
    name = f"{prefix}{len(inputs)}"
    inputs[name] = laid_out([max(length, 0) for length in shape], dtype or usual_dtype)
    return name


def other(shape: Shape, dtype: str | None = None, prefix: str = "x") -> str:
    """A tensor that mostly has this shape and dtype."""
    shape = list(shape)
    if shape and chance(0.04):
        shape[rng.randrange(len(shape))] = size()
    if chance(0.02):
        shape = pick([shape[1:], [1, *shape]])
    return tensor(shape, pick(DTYPES) if chance(0.05) else dtype, prefix)


def index(shape: Shape) -> str:
    return other(shape, pick(["int64", "int64", "int64", "int32"]), "i")


def narrower(shape: Shape) -> Shape:
    """A shape that broadcasts to this one."""
    return [1 if chance(0.2) else length for length in shape[between(0, len(shape)) if chance(0.3) else 0 :]]


def broadcasting(shape: Shape) -> str:
    return other(narrower(shape), pick(DTYPES) if chance(0.3) else None)


def number() -> str:
    return (
        "(1+2j)" if chance(0.03) else pick(["2", "2", "1", "3", "0", "-1", "0.5", "2.0", "-1.5", "True", "300", "1e9"])
    )


def operand(shape: Shape) -> str:
    return number() if chance(0.3) else broadcasting(shape)


def sizes(count: int) -> Shape:
    return [size() for _ in range(count)]


def maybe(text: str, p: float = 0.3) -> list[str]:
    return [text] if chance(p) else []


def dtype_keyword(p: float = 0.2) -> list[str]:
    return maybe(f"dtype=torch.{pick(DTYPES)}", p)


def call(names: str, first: str, *arguments: object) -> str:
    """One of these ops as a function, a method or in place, whichever PyTorch has."""
    name, rest = pick(names.split()), ", ".join(map(str, arguments))
    forms = [f"torch.{name}({first}, {rest})".replace(", )", ")")] * 2 if hasattr(torch, name) else []
    forms += [f"{first}.{method}({rest})" for method in (name, f"{name}_") if hasattr(torch.Tensor, method)]
    forms += [f"torch.{name}_({first}, {rest})"] if name in FUNCTION_TWINS else []
    return pick(forms)


def function(names: str, *arguments: object) -> str:
    return f"{pick(names.split())}({', '.join(map(str, arguments))})"


def functional(names: str, *arguments: object) -> str:
    return "F." + function(names, *arguments)


def axes(rank: int) -> str:
    return str(axis(rank) if chance(0.6) else tuple(axis(rank) for _ in range(pick([0, 1, 2, 2, 3]))))


def length_at(shape: Shape, dim: int) -> int:
    return shape[dim] if -len(shape) <= dim < len(shape) else 1


def replaced(shape: Shape, dim: int, length: int) -> Shape:
    return [length if place == dim % len(shape) else old for place, old in enumerate(shape)]


def each(count: int, options: list[int]) -> object:
    """One setting for all of a window's dimensions, or one for each."""
    return pick(options) if chance(0.5) else tuple(pick(options) for _ in range(count + chance(0.02)))


def image(count: int, channels: int) -> Shape:
    return [*sizes(pick([1, 1, 1, 0])), channels, *(size() + pick([0, 3, 5]) for _ in range(count))]


def unary(shape: Shape) -> str:
    x = tensor(shape)
    return pick([
        *[call(UNARY, x) for _ in range(10)], *[functional(ACTIVATIONS, x) for _ in range(4)], f"{pick('-~')}{x}",
        functional("relu silu mish leaky_relu elu hardtanh hardswish hardsigmoid", x, "inplace=True"),
        functional("glu", x, axis(len(shape))), call("round", x, "decimals=1"), f"F.gelu({x}, approximate='tanh')",
        functional("dropout", x, pick([0, 0.5, 0.5, 1, 2]), pick([True, False]), *maybe("True")),
        pick([f"{x}.type(torch.{pick(DTYPES)})", f"{x}.cpu()", f"{x}.ndimension()", f"{x}.fill_({number()})"]),
        pick([f"{x}.zero_()", f"{x}.detach()", f"{x}.clone().detach_()"]),
        f"{x}.type(torch.{pick(['Long', 'Byte', 'Half'])}Tensor)",
        functional("prelu", x, other(pick([shape[1:2], [1]]))),
        pick([f"torch.finfo({x}.dtype).bits", f"torch.iinfo({x}.dtype).{pick(['min', 'max', 'bits'])}"]),
    ])  # fmt: skip


def binary(shape: Shape) -> str:
    x, y = tensor(narrower(shape) if chance(0.2) else shape), operand(shape)
    return pick([
        *[call(BINARY, x, y) for _ in range(8)], call("add sub", x, y, f"alpha={number()}"),
        call("div", x, y, f"rounding_mode={pick(['floor', 'trunc', None])!r}"),
        f"{x} {pick(OPERATORS + COMPARISONS)} {y}", f"({y}) {pick(OPERATORS + COMPARISONS)} {x}",
        f"{x} {pick(OPERATORS)}= {y}\n{x}", pick([f"{x}.copy_({y})", f"torch.polar({x}, {x}.abs())"]),
    ])  # fmt: skip


def ternary(shape: Shape) -> str:
    x, kind = tensor(shape), between(0, 5)
    if kind == 0:
        limit = pick([number, lambda: broadcasting(shape)])
        return call("clamp clip", x, *maybe(f"min={limit()}", 0.8), *maybe(f"max={limit()}", 0.7))
    if kind == 1:
        return call("clamp_min clamp_max", x, operand(shape))
    if kind == 2:
        return call("lerp", x, other(narrower(shape)), pick([number(), other(narrower(shape))]))
    if kind == 3:
        return call("addcmul", x, broadcasting(shape), broadcasting(shape), *maybe(f"value={number()}"))
    mask, y = other(narrower(shape), "bool"), operand(shape)
    if kind == 4:
        return pick([f"torch.where({mask}, {x}, {y})", f"torch.where({mask}, {y}, 0.)", f"{x}.where({mask}, {y})"])
    return call("masked_fill", x, mask, pick([number(), "-torch.inf", other([])]))


def reduction(shape: Shape) -> str:
    x, rank, keeps = tensor(shape), len(shape), maybe("keepdim=True", 0.4)
    order = pick([0, 1, 2, 2, 3, -1, 0.5, "torch.inf"])
    return pick([
        call("sum mean prod amax amin max min argmax argmin any all var std norm", x),
        call("sum mean", x, axes(rank), *keeps, *dtype_keyword()), call("prod", x, axis(rank), *keeps),
        call("amax amin any all logsumexp", x, axes(rank), *keeps),
        call("max min argmax argmin", x, axis(rank), *keeps),
        call("max min", x, f"dim={axis(rank)}") + pick([".values", ".indices", "[0]"]),
        call("var std", x, f"dim={axes(rank)}", *keeps, *maybe(pick(["unbiased=False", "correction=0"]))),
        call("norm", x, pick([order, "'fro'"]), axes(rank), *keeps),
        function("torch.linalg.vector_norm", x, order, *maybe(axes(rank), 0.8), *keeps, *dtype_keyword(0.1)),
    ])  # fmt: skip


def scan(shape: Shape) -> str:
    x, dim = tensor(shape), axis(len(shape))
    if chance(0.15):
        ends = [f"{end}={other(replaced(shape, dim, size()))}" for end in ("prepend", "append") if chance(0.3)]
        return call("diff", x, between(0, 3), dim, *ends)
    return pick([
        call("cumsum cumprod softmax log_softmax", x, dim, *dtype_keyword()),
        functional("softmax log_softmax", x, f"dim={dim}", *dtype_keyword()),
        call("topk", x, between(0, length_at(shape, dim) + chance(0.1)), dim),
        call("sort argsort", x, f"dim={dim}", *maybe("descending=True"), *maybe("stable=True")),
    ])  # fmt: skip


def product(shape: Shape) -> str:
    (b, m, k, n), batch, kind = sizes(4), shape[:2], between(0, 7)
    if kind < 3:
        x = tensor([k] if chance(0.15) else [*narrower(batch), m, k])
        y = other([k] if chance(0.15) else [*narrower(batch), k, n])
        return pick([call("matmul", x, y), f"{x} @ {y}"])
    if kind == 3:
        return call("outer", other([m]), broadcasting([n]))
    if kind == 4:
        return functional("linear", tensor([*shape[:3], k]), other([n, k]), *maybe(other([n]), 0.6))
    plain, adding, lead = pick([("mm", "addmm", []), ("bmm", "baddbmm", [b])])
    x, y = other([*lead, m, k]), other([*lead, k, n])
    return call(plain, x, y) if kind == 5 else call(adding, other(narrower([*lead, m, n])), x, y, *maybe("beta=0"))


def einsum(shape: Shape) -> str:
    lengths, has_dots = {letter: size() for letter in "abcdE"}, chance(0.25)
    terms, operands = [], []
    for _ in range(pick([1, 2, 2, 2, 2, 3])):
        letters = rng.choices(list(lengths), k=3) if chance(0.1) else rng.sample(list(lengths), between(0, 4))
        lead = narrower(shape[:2]) if has_dots else []
        terms.append("..." * has_dots + "".join(letters))
        operands.append(other([*lead, *(1 if chance(0.05) else lengths[letter] for letter in letters)]))
    used = sorted(set("".join(terms)) - {"."})
    result = "->" + "..." * (has_dots and chance(0.8)) + "".join(rng.sample(used, between(0, len(used))))
    return function("torch.einsum", repr(",".join(terms) + result * chance(0.85)), listed(operands))


def join(shape: Shape) -> str:
    rank, kind = len(shape), between(0, 9)
    dim, mixed = axis(rank), pick(DTYPES) if chance(0.2) else None
    if kind < 2:
        parts = [other([0] if chance(0.05) else replaced(shape, dim, size()), mixed) for _ in range(between(0, 2))]
        return f"torch.{pick(['cat', 'concat', 'concatenate'])}([{', '.join([tensor(shape), *parts])}], {dim})"
    if kind == 2:
        return f"torch.stack(({tensor(shape)}, {other(shape, mixed)}), dim={axis(rank + 1)})"
    if kind == 3:
        vectors = [other(sizes(pick([1, 1, 1, 0]))) for _ in range(between(1, 3))]
        return function("torch.meshgrid", listed(vectors), *maybe(f"indexing={pick(['ij', 'xy'])!r}", 0.8))
    x, length, cut = tensor(shape), length_at(shape, dim), between(0, length_at(shape, dim))
    if kind == 4 and chance(0.4):
        return call("repeat_interleave", x, tensor(pick([[], [1], [length]]), "int64"), dim)
    counts = [pick([1, 1, 2, 3, 0, -1] if chance(0.1) else [1, 2]) for _ in range(rank + pick([0, 0, 0, 1, -1]))]
    return pick([
        f"{x}.repeat({listed(counts)})", call("tile", x, tuple(counts)),
        call("repeat_interleave", x, between(-1, 3), *maybe(str(dim), 0.8)),
        call("flip", x, [axis(rank) for _ in range(between(0, 2))]), call("tril triu", x, *maybe(str(between(-2, 2)))),
        call("roll", x, pick([f"{between(-3, 3)}", f"{between(-3, 3)}, {dim}", f"(1, -2), {(dim, axis(rank))}"])),
        call("tensor_split", x, pick([between(0, 4), [between(-4, 6) for _ in range(between(0, 3))]]), dim),
        call("split_with_sizes", x, [cut, length - cut + chance(0.1)], dim),
    ])  # fmt: skip


def pad(shape: Shape) -> str:
    if chance(0.25):
        factor = pick([1, 2, 2, 3, 0] if chance(0.2) else [2])
        if chance(0.5):
            return functional("pixel_shuffle", other([*shape[:2], size() * factor**2, *sizes(2)]), factor)
        return functional("pixel_unshuffle", other([*shape[:2], size(), size() * factor, size() * factor]), factor)
    mode = pick(["constant", "constant", "reflect", "replicate", "circular"])
    count = between(0, len(shape)) if mode == "constant" else between(1, 3)
    ends = [pick([0, 1, 1, 2, 3, -1, -2] if chance(0.3) else [0, 1, 2]) for _ in range(2 * count + chance(0.02))]
    x = other(shape if mode == "constant" else image(count, size()))
    return functional("pad", x, tuple(ends), repr(mode), *maybe(number(), 0.3 if mode == "constant" else 0.02))


def subscript(shape: Shape) -> str:
    """Indexing by any mix of integers, slices, tensors, lists and masks, and assignment through it."""
    x, common, items, dim = tensor(shape), sizes(between(1, 2)), [], 0
    if chance(0.2):
        items, dim = ["..."], between(0, len(shape))
    while dim < len(shape) and (not items or items[0] == "..." or chance(0.75)):
        length, kind = shape[dim], between(0, 9)
        if kind < 3:
            items.append(tensor(narrower(common), pick(["int64", "int64", "int32"]), "i"))
        elif kind == 3 and not any(item.startswith("x") for item in items):
            covered = shape[dim : dim + between(1, 2)]
            items.append(tensor(covered if chance(0.95) else sizes(len(covered)), "bool"))
            dim += len(covered) - 1
        elif kind == 4:
            items.append(str([between(-length, max(length - 1, 0)) for _ in range(common[-1])]))
        else:
            items.append(pick([":", ":", "1:", "::2", "0", "-1", str([chance(0.5) for _ in range(length)])]))
        items += maybe(pick(["None", "None", "True"]), 0.1)
        dim += 1
    # Whether a mask's count broadcasts with other indices is a matter of data.
    if any(item.startswith("x") for item in items):
        items = [":" if item[0] in "i[" else item for item in items]
    target = f"{x}[{', '.join(items or ['...'])},]"
    if chance(0.6):
        return target
    picked = oracle.execute(target, built()).get("values", [{"shape": []}])[0]["shape"]
    return f"{target} = {number() if chance(0.3) else other(narrower(picked))}\n{x}"


def gather(shape: Shape) -> str:
    dim, kind, count = axis(len(shape)), between(0, 7), size()
    if kind == 0:
        return functional("embedding", index(shape), other(sizes(2)), *maybe(f"padding_idx={between(-3, 3)}"))
    if kind == 1:
        return functional("one_hot", index(shape), *maybe(str(between(0, 4)), 0.8))
    x, within = tensor(shape), replaced([between(min(length, 1), length) for length in shape], dim, count)
    if kind == 2:
        return call("index_select", x, dim, index([count]))
    if kind == 3:
        return call("index_add", x, dim, index([count]), other(replaced(shape, dim, count)))
    if kind == 4:
        return call("gather", x, dim, index(within))
    if kind == 5:
        return call("masked_scatter", x, other(narrower(shape), "bool", "i"), other([2 * math.prod(shape)]))
    source = other([length + chance(0.2) for length in within])
    return call("scatter", x, dim, index(within), number()) if chance(0.2) else call(
        "scatter scatter_add", x, dim, index(within), source
    )  # fmt: skip


def factory(shape: Shape) -> str:
    x, options = tensor(shape), [*dtype_keyword(0.5), *maybe("device='cpu'")]
    wanted = [-1 if chance(0.02) else length for length in any_shape()]
    like = [*options, *maybe(f"memory_format=torch.{pick(FORMATS)}", 0.15)]
    ends = [pick([between(-3, 9), between(0, 9), between(-9, 30) / 4]) for _ in range(between(1, 3))]
    return pick([
        "torch." + function("zeros ones rand randn", listed(wanted), *options),
        function("torch.full", wanted, number(), *options), f"{x}." + function("new_full", wanted, number(), *options),
        f"{x}." + function("new_zeros new_ones new_empty", listed(wanted), *options),
        "torch." + function("zeros_like ones_like rand_like randn_like", x, *like),
        function("torch.full_like", x, number(), *like), function("torch.arange", *ends, *options),
        function("torch.linspace", number(), number(), between(-1, 5), *options),
        f"{x}." + function("new_tensor", shape, *options),
        function("torch.eye", size(), *maybe(str(between(-1, 3))), *options),
        function("torch.tensor", pick([number(), f"[{number()}, {number()}]", f"[{shape}, {shape}]", x]), *options),
    ])  # fmt: skip


def convolution(_: Shape) -> str:
    is_transposed, groups = chance(0.35), pick([1, 1, 1, 2, 3])
    count, taken, given = between(1, 3), size(), size()
    x, kernel = other(image(count, taken * groups)), [pick([1, 1, 2, 3, 3, 4]) for _ in range(count)]
    weight = other([taken * groups, given, *kernel] if is_transposed else [given * groups, taken, *kernel])
    padding = each(count, [0, 1, 2]) if is_transposed or chance(0.8) else pick(["'same'", "'valid'"])
    settings = [
        *maybe(f"stride={each(count, [1, 2, 2, 3])}", 0.5), *maybe(f"padding={padding}", 0.6), f"groups={groups}",
        *maybe(f"dilation={each(count, [1, 2])}"), *maybe(f"output_padding={each(count, [0, 1])}", 0.4 * is_transposed),
    ]  # fmt: skip
    name = f"conv{'_transpose' * is_transposed}{count}d"
    return functional(name, x, weight, other([given * groups]) if chance(0.5) else None, *settings)


def pool(_: Shape) -> str:
    count = pick([1, 1, 2, 2, 3])
    x, kernel = other(image(count, size())), each(count, [1, 2, 2, 3, 3, 4])
    steps = [*maybe(f"stride={each(count, [1, 2, 3])}", 0.6), *maybe(f"padding={each(count, [0, 1, 1, 2])}")]
    dilation, rounds_up = maybe(f"dilation={each(count, [1, 2])}"), maybe("ceil_mode=True", 0.4)
    return pick([
        functional(f"max_pool{count}d", x, kernel, *steps, *dilation, *rounds_up, *maybe("return_indices=True")),
        functional(f"avg_pool{count}d", x, kernel, *steps, *rounds_up),
        functional(f"adaptive_avg_pool{count}d", x, each(count, [1, 1, 2, 3, 7, 0] if chance(0.2) else [1, 3])),
        *[functional("unfold", x, kernel, *steps, *dilation)] * (count == 2),
        functional(f"adaptive_max_pool{count}d", x, each(count, [1, 2, 3]), *maybe("True")),
    ])  # fmt: skip


def resample(_: Shape) -> str:
    if chance(0.25):
        batch, count = size(), between(2, 3)
        x, grid = other([batch, size(), *sizes(count)]), other([batch, *sizes(count), count])
        return functional("grid_sample", x, grid, *maybe(repr(pick(["nearest", "bicubic"]))), "align_corners=False")
    count = between(1, 3)
    mode = pick(["nearest", "nearest-exact", "area", *[["linear"], ["bilinear", "bicubic"], ["trilinear"]][count - 1]])
    target = pick([f"size={each(count, [1, 2, 5, 8])}", f"scale_factor={pick([2, 2.0, 0.5, 0.7, 1.5, 1, 1 / 3])}"])
    options = [*maybe("align_corners=True", 0.1), *maybe("antialias=True", 0.1)]
    options += maybe("recompute_scale_factor=True", 0.1)
    return functional("interpolate", other([size(), *image(count, size())[-count - 1 :]]), target, f"{mode=}", *options)


def normalize(shape: Shape) -> str:
    x, kind, channels = tensor(shape), between(0, 4), shape[1:2]
    if kind == 0:
        return functional("normalize", x, pick([1, 2.0, "torch.inf"]), axis(len(shape)))
    trailing = shape[-between(1, 2) :]
    dtype = "float32" if chance(0.1) else None
    weight, bias = (other(trailing if kind < 3 else channels, dtype) if chance(0.6) else None for _ in range(2))
    if kind < 3:
        return functional("rms_norm", x, trailing, weight) if kind == 1 else functional(
            "layer_norm", x, trailing, weight, bias
        )  # fmt: skip
    if kind == 3:
        return functional("group_norm", x, pick([1, 2, *channels]), weight, bias)
    statistics = [other(channels, dtype), other(channels, dtype)] if chance(0.8) else [None, None]
    return functional("batch_norm instance_norm", x, *statistics, weight, bias, chance(0.4))


def attention(_: Shape) -> str:
    (queries, keys, width), lead, group = sizes(3), sizes(pick([0, 1, 2, 2, 2, 2, 3])), pick([1, 1, 1, 2])
    heads = [*lead[:-1], *(count * group for count in lead[-1:])]
    shared = narrower(lead) if chance(0.1) else lead
    query, key = tensor([*heads, queries, width]), other([*shared, keys, width])
    value = tensor([*shared, keys, width if chance(0.8) else size()])
    mask = other(narrower([*heads, queries, keys]), pick(["bool", None])) if chance(0.4) else None
    options = [*maybe("dropout_p=0.1", 0.1), *maybe("is_causal=True", 0.05 if mask else 0.4), *maybe("scale=0.5")]
    return functional("scaled_dot_product_attention", query, key, value, mask, *options, f"enable_gqa={group > 1}")


KINDS: list[Callable[[Shape], str]] = [
    *[unary, binary] * 4, *[ternary, reduction, product, join, subscript, gather] * 2, scan, einsum, pad, factory,
    convolution, pool, resample, normalize, attention,
]  # fmt: skip


def built() -> dict[str, torch.Tensor]:
    """The inputs, with data that is valid as an index and as a divisor."""
    tensors = {name: oracle.build(spec, {}) for name, spec in inputs.items()}
    for name, made in tensors.items():
        torch.empty(0, dtype=made.dtype).set_(made.untyped_storage()).fill_(not name.startswith("i"))
    return tensors


def compute_cases(count: int) -> Iterator[Json]:
    global usual_dtype
    for _ in range(count):
        inputs.clear()
        usual_dtype = "float32" if chance(0.55) else pick(DTYPES)
        program = pick(KINDS)(any_shape())
        outcome = oracle.execute(program, built())
        yield {"inputs": {name: spec for name, spec in inputs.items() if name in program}, "program": program} | outcome
