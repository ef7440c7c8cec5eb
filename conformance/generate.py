"""Records conformance cases from real PyTorch: generate.py FOLDER [SEED].

To move to a newer PyTorch, record seed 1 into conformance/cases, and fix what fails. Check that `REASONS` in oracle.py
still match PyTorch's wording, because an unrecognised error accepts any reason. Then run pytorch_names.py.
"""

import gzip
import itertools
import json
import math
import re
import sys
from collections.abc import Iterator
from pathlib import Path

import oracle
import torch
from compute import compute_cases
from idioms import IDIOMS
from layers import layer_cases
from oracle import Json
from pasted import pasted_cases
from sampling import DTYPES, FORMATS, axis, between, chance, listed, pick, rng, size, tensor_spec

RARE_DTYPES = [
    "uint16", "uint32", "uint64", "complex32", "float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz",
    "float8_e8m0fnu", "float4_e2m1fn_x2",
]  # fmt: skip


def expand_target(shape: list[int]) -> list[int]:
    target = [pick([s, -1, between(0, 4)] if s == 1 else [s, s, -1]) for s in shape]
    target = [pick([1, 1, 2, 3, 0]) for _ in range(pick([0, 0, 1, 2]))] + target
    if target and chance(0.3):
        target[rng.randrange(len(target))] = pick([-1, -2, 0, 1, 2, 7])
    return target[1:] if chance(0.05) else target


def regroup(shape: list[int]) -> list[int]:
    """Another shape with the same element count, now and then spoiled."""
    factors = [f for s in shape for f in {4: [2, 2], 6: pick([[2, 3], [3, 2]])}.get(s, [s])]
    if chance(0.2):
        rng.shuffle(factors)
    target: list[int] = []
    for factor in factors:
        if target and chance(0.5):
            target[-1] *= factor
        else:
            target.append(factor)
    while chance(0.25):
        target.insert(between(0, len(target)), 1)
    for value, p in [(-1, 0.3), (pick([-1, -2, 0, 5]), 0.07)]:
        if target and chance(p):
            target[rng.randrange(len(target))] = value
    return target


def subscript(shape: list[int]) -> str:
    def bound() -> str:
        return "" if chance(0.45) else str(between(-7, 7))

    def entry(length: int) -> str:
        if chance(0.3):
            return str(between(-length, length - 1) if length and chance(0.93) else length)
        step = f":{pick([1, 2, 2, 3, 9, 0, -1] if chance(0.15) else [1, 2, 3])}" if chance(0.3) else ""
        return ":" if chance(0.3) else f"{bound()}:{bound()}{step}"

    count = between(0, len(shape))
    if chance(0.3):
        entries = ["..."] + [entry(s) for s in shape[len(shape) - count :]]
    else:
        entries = [entry(s) for s in shape[:count]] + (["0"] * 2 if chance(0.03) else [])
    while chance(0.25) or not entries:
        entries.insert(between(0, len(entries)), "None")
    return f"x[{', '.join(entries)}]"


def static_op(shape: list[int]) -> str:
    rank = len(shape)
    a, b = axis(rank), axis(rank)
    length = shape[a] if -rank <= a < rank else 1
    order = [d - rank if chance(0.2) else d for d in rng.sample(range(rank), rank)]
    if order and chance(0.05):
        order[0] = axis(rank)
    start, cut, moved = between(-length, length), between(0, length), between(0, rank)
    strided = [size() for _ in range(between(0, 3))]
    return pick([
        f"x.expand({listed(expand_target(shape))})",
        f"torch.broadcast_to(x, {tuple(expand_target(shape))})",
        *[f"x.{op}({listed(regroup(shape))})" for op in ["view"] * 4 + ["reshape"] * 3],
        f"torch.reshape(x, {tuple(regroup(shape))})",
        f"x.permute({listed(order)})",
        pick([f"x.transpose({a}, {b})", f"torch.transpose(x, dim0={a}, dim1={b})", f"x.swapaxes({a}, {b})"]),
        pick(["x.t()", "x.T", "x.mT"]),
        pick([f"x.movedim({a}, {b})", f"x.movedim({tuple(order[:moved])}, {tuple(range(moved))})"]),
        pick(["x.squeeze()", f"x.squeeze({a})", f"x.squeeze(dim={(a, b)})"]),
        pick([f"x.unsqueeze({axis(rank + 1)})", f"torch.unsqueeze(x, dim={axis(rank + 1)})"]),
        pick(["x.flatten()", "x.ravel()", f"x.flatten({a})", f"x.flatten(start_dim={a}, end_dim={b})"]),
        f"x.unflatten({a}, {tuple(regroup([length]))})",
        f"x.narrow({a}, {start}, {between(0, max(length - start % max(length, 1), 0) + chance(0.1))})",
        f"x.select({a}, {start})",
        *[subscript(shape) for _ in range(3)],
        pick(["x.diagonal()", f"x.diagonal({between(-3, 3)}, {a}, {b})", f"x.diagonal(dim1={a}, dim2={b})"]),
        f"x.unfold({a}, {between(0, length + chance(0.1))}, {pick([1, 1, 2, 3, 0] if chance(0.2) else [1, 2])})",
        f"x.as_strided({tuple(strided)}, {tuple(between(0, 3) for _ in strided)}{pick(['', ', 0', ', 3'])})",
        pick([f"x.split({between(0, 3)}, {a})", f"x.split([{cut}, {length - cut + chance(0.1)}], dim={a})"]),
        pick([f"x.chunk({between(0, 4)}, {a})", f"x.unbind({a})"]),
        f"x.view(torch.{pick(DTYPES)})",
        pick(["x.contiguous()", "x.contiguous()", f"x.contiguous(memory_format=torch.{pick(FORMATS[:3])})"]),
        pick(["x.clone()", "x.clone()", f"x.clone(memory_format=torch.{pick(FORMATS)})", "torch.empty_like(x)"]),
        pick([f"x.to(torch.{pick(DTYPES)})", f"x.to(memory_format=torch.{pick(FORMATS)})"]),
    ])  # fmt: skip


def static_query(rank: int) -> str:
    return pick([
        "x.shape", "x.size()", "x.stride()", f"x.size({axis(rank)})", f"x.stride({axis(rank)})",
        "x.dim(), x.ndim, x.numel(), x.nbytes, x.element_size(), x.storage_offset(), x.dtype",
        "x.is_contiguous()", f"x.is_contiguous(memory_format=torch.{pick(FORMATS[:3])})", "x.dim_order()",
    ])  # fmt: skip


def two_tensor_case() -> tuple[str, Json]:
    x, y = tensor_spec(), tensor_spec()
    if chance(0.75):
        fitting = pick([regroup(x["shape"]), expand_target(x["shape"])])
        y = {"dtype": y["dtype"], "shape": [max(s, 1) for s in fitting]}
    program = pick([
        "x.expand_as(y)", "x.view_as(y)", "x.reshape_as(y)", "torch.broadcast_tensors(x, y)",
        "torch.broadcast_shapes(x.shape, y.shape)", "torch.promote_types(x.dtype, y.dtype)",
        "torch.result_type(x, y)", "x.reshape(*y.shape[:-1], -1)", "torch.view_as_real(x)",
        f"torch.view_as_complex(torch.empty({(*x['shape'], 2)}, dtype=torch.{x['dtype']}).transpose(0, {axis(2)}))",
        f"torch.empty({tuple(x['shape'])}, memory_format=torch.{pick(FORMATS[:3])}, dtype=y.dtype)",
    ])  # fmt: skip
    return program, {"x": x, "y": y}


def static_case(program: str, inputs: Json) -> Json:
    outcome, _ = oracle.run(program, inputs)
    outcome.pop("why", None)
    return {"inputs": inputs, "program": program} | outcome


def describe_cases(count: int) -> Iterator[Json]:
    for _ in range(count):
        spec = tensor_spec(DTYPES + RARE_DTYPES)
        rank = len(spec["shape"])
        if "strides" not in spec and rank in (4, 5) and chance(0.4):
            spec["memory_format"] = FORMATS[rank - 3]
        elif "strides" not in spec and chance(0.4):
            spec["dim_order"] = rng.sample(range(rank), rank)
        yield {"tensor": spec, "expect": oracle.describe(spec)}


def expand_cases(count: int) -> Iterator[Json]:
    for _ in range(count):
        spec = tensor_spec()
        target = expand_target(spec["shape"])
        if chance(0.1):  # Several faults, of which the rightmost is reported.
            target = [pick([-1, 7, 7]) for _ in target]
        outcome, _ = oracle.run(f"x.expand({tuple(target)})", {"x": spec})
        at = re.search(r"(?:non-singleton|non-existing) dimension (\d+)", outcome.pop("why", ""))
        if "error" in outcome and min(target, default=0) < -1:
            outcome["error"]["reasons"] = sorted({*outcome["error"]["reasons"], "NEGATIVE_SIZE"})
        elif at:
            outcome["error"] |= {"dim": int(at[1]), "reasons": outcome["error"]["reasons"][:1]}
        if "error" in outcome and not spec["shape"] and -1 in target:
            outcome["error"]["reasons"] = ["EXPAND_INFERRED_NEW_DIM", "NEGATIVE_SIZE"]
        yield {"tensor": spec, "target": target} | outcome


def program_cases(count: int) -> Iterator[Json]:
    for _ in range(count):
        if chance(0.1):
            yield static_case(*two_tensor_case())
            continue
        inputs, lines = {"x": tensor_spec()}, []
        value = oracle.build(inputs["x"], {})
        for _ in range(pick([1, 1, 2, 2, 3, 4])):
            lines.append(f"x = {static_op(list(value.shape))}")
            _, value = oracle.run("\n".join(lines), inputs)
            if isinstance(value, tuple) and value and chance(0.5):
                index = between(-len(value), len(value) - 1)
                lines[-1], value = f"{lines[-1]}[{index}]", value[index]
            if not isinstance(value, torch.Tensor):
                break
        else:
            lines += [static_query(value.dim())] if chance(0.15) else []
        yield static_case("\n".join(lines), inputs)


def symbolic_op(rank: int) -> str:
    a, b = (between(0, max(rank - 1, 0)) for _ in range(2))
    sizes = [f"x.size({d})" for d in range(rank)]
    before, after, n = sizes[:a], sizes[a + 1 :], f"x.size({a})"
    merged = [*before, "*".join(sizes[a : a + 2]) or "1", *sizes[a + 2 :]]
    skip = ":, " * a
    return pick([
        f"x.transpose({a}, {b})", f"x.permute({tuple(rng.sample(range(rank), rank))})",
        f"x.unsqueeze({between(0, rank)})", f"x.squeeze({a})", "x.contiguous()", f"x.flatten({a})",
        f"x.expand({tuple([pick('bs2'), *['-1'] * rank])})".replace("'", ""),
        f"x.expand([{', '.join([*before, pick(['b', 's', '4']), *after])}])",
        f"x.{pick(['view', 'reshape'])}([{', '.join(merged)}])",
        f"x.{pick(['view', 'reshape'])}([{', '.join([*before, '-1'])}])",
        f"x.{pick(['view', 'reshape'])}([{', '.join([*before, pick(['-1', f'{n} // 2']), '2', *after])}])",
        f"x[{skip}{pick([':2', '1:', ':-1', '::2', '-2:', ':s', '1::2'])}]",
        f"x[{skip}{pick(['0', '-1', '1'])}]",
        f"x.narrow({a}, {pick(['0', '1'])}, {pick([f'{n} - 1', f'{n} // 2', '1', 'b'])})",
        f"x.unfold({a}, 2, {between(1, 2)})", f"x.diagonal(0, {a}, {b})",
    ])  # fmt: skip


def symbolic_case(program: str, inputs: Json, symbols: Json, points: list[Json]) -> Json:
    table = [[point, oracle.run(program, inputs, point)[0].get("values")] for point in points]
    return {"inputs": inputs, "symbols": symbols, "program": program, "table": table}


def rests_on_a_copy(lines: list[str], inputs: Json, points: list[Json]) -> bool:
    """Whether the last line copies at some points and gives a non-contiguous view at others."""
    kinds = set()
    for point in points:
        _, pair = oracle.run("\n".join([*lines[:-1], "old = x", lines[-1], "old, x"]), inputs, point)
        if pair:
            old, new = pair
            kinds.add("copy" if not oracle.shares_storage(old, new) else new.is_contiguous())
    return {"copy", False} <= kinds


def symbolic_cases(count: int) -> Iterator[Json]:
    """Ranges are small, so each table holds PyTorch's outcome for every assignment."""
    for _ in range(count):
        symbols = {name: pick([[1, 4], [1, 4], [2, 5], [0, 3]]) for name in "bs"}
        ranges = [range(low, high + 1) for low, high in symbols.values()]
        points = [dict(zip(symbols, values, strict=True)) for values in itertools.product(*ranges)]
        shape = [pick(["b", "s", "b", "s", "2*s", "s + 1", "b*s", 1, 2, 4, 6]) for _ in range(between(0, 3))]
        shape.insert(between(0, len(shape)), pick("bs"))
        inputs, lines, rank = {"x": {"dtype": "float32", "shape": shape}}, [], len(shape)
        for _ in range(between(1, 4)):
            lines.append(f"x = {symbolic_op(rank)}")
            _, value = oracle.run("\n".join(lines), inputs, points[-1])
            if value is None or rests_on_a_copy(lines, inputs, points):
                break
            rank = value.dim()
        else:
            lines += [pick(["x.is_contiguous()", "x.numel()", "x.shape"])] if chance(0.15) else []
        yield symbolic_case("\n".join(lines), inputs, symbols, points)


def idiom_cases(idioms: list[tuple]) -> Iterator[Json]:
    """Ranges are realistic, so each table holds samples: both ends and their neighbours."""
    for name, verdict, shapes, symbols, program in idioms:
        samples = [
            sorted(
                {v for v in (low, low + 1, low + 2, 8, 13, 130, 600, high or 0) if low <= v <= min(high or 600, 600)}
            )
            for low, high in symbols.values()
        ]
        points = [dict(zip(symbols, values, strict=True)) for values in itertools.product(*samples)]
        small = [point for point in points if math.prod(max(v, 1) for v in point.values()) <= 4000]
        inputs = {key: {"dtype": "float16", "shape": shape} for key, shape in shapes.items()}
        case = symbolic_case(program, inputs, symbols, small)
        valid = {values is not None for _, values in case["table"]}
        assert valid == {"always": {True}, "sometimes": {True, False}, "never": {False}}[verdict], name
        yield {"name": name, "verdict": verdict} | case


def write(path: Path, cases: Iterator[Json]) -> None:
    lines = [json.dumps(case, separators=(",", ":")) + "\n" for case in cases]
    path.write_bytes(gzip.compress("".join(lines).encode(), mtime=0))
    print(f"{path.name}: {len(lines)} cases from torch {torch.__version__}")


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    rng.seed(seed := int(sys.argv[2]) if len(sys.argv) > 2 else 1)
    write(folder / "describe.jsonl.gz", describe_cases(2000))
    write(folder / "expand.jsonl.gz", expand_cases(3000))
    write(folder / "programs.jsonl.gz", program_cases(15000))
    write(folder / "symbolic.jsonl.gz", symbolic_cases(2000))
    write(folder / "idioms.jsonl.gz", idiom_cases(IDIOMS))
    rng.seed(seed)
    write(folder / "compute.jsonl.gz", compute_cases(8000))
    write(folder / "layers.jsonl.gz", layer_cases(800))
    write(folder / "pasted.jsonl.gz", pasted_cases())
