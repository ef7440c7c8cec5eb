"""Runs a case on real PyTorch (CPU, eager) and records what happened."""

import math
import re
import warnings
from typing import Any

import torch

warnings.simplefilter("ignore")

Json = dict[str, Any]

# Fragments that identify a class of PyTorch failure. Any other failure accepts any reason.
REASONS = {
    "number of sizes provided": ["EXPAND_RANK"],
    "must match the existing size": ["EXPAND_SIZE_MISMATCH"],
    "non-existing dimension": ["EXPAND_INFERRED_NEW_DIM"],
    "unflatten got an unexpected error": [],
    "invalid shape dimension": ["NEGATIVE_SIZE"],
    "don't multiply up": ["NUMEL_MISMATCH"],
    "but tensor has no dimensions": ["DIM_OUT_OF_RANGE"],
    "out of bounds for dimension": ["INDEX_OUT_OF_RANGE"],
    "out of range for tensor of size": ["INDEX_OUT_OF_RANGE"],
    "view size is not compatible": ["VIEW_NEEDS_COPY"],
    "is invalid for input of size": ["NUMEL_MISMATCH"],
    "Dimension out of range": ["DIM_OUT_OF_RANGE"],
    "out of bounds for storage": ["OUT_OF_BUFFER"],
    "must match the size of tensor": ["BROADCAST_MISMATCH"],
    "Attempting to broadcast": ["BROADCAST_MISMATCH"],
}


class NegativeSize(Exception):
    """PyTorch lets a negative size through when another size is 0. The service must not."""


def number(entry: int | str, point: dict[str, int]) -> int:
    """The value of a size expression at one assignment of its symbols."""
    if isinstance(entry, int):
        return entry
    return eval(entry, {"__builtins__": {}, "min": min, "max": max}, point)


def extent(shape: list[int], strides: list[int], offset: int) -> int:
    """Elements of storage that a view needs."""
    if 0 in shape:
        return 0
    return offset + 1 + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))


def build(spec: Json, point: dict[str, int]) -> torch.Tensor:
    dtype = getattr(torch, spec["dtype"])
    shape = [number(size, point) for size in spec["shape"]]
    if "dim_order" in spec:
        return torch.empty_permuted(shape, spec["dim_order"], dtype=dtype)
    if "strides" not in spec:
        memory_format = getattr(torch, spec.get("memory_format", "contiguous_format"))
        return torch.empty(shape, dtype=dtype, memory_format=memory_format)
    strides = [number(stride, point) for stride in spec["strides"]]
    offset = number(spec.get("offset", 0), point)
    length = spec["buffer"] // dtype.itemsize if "buffer" in spec else extent(shape, strides, offset)
    return torch.empty(length, dtype=dtype).as_strided(shape, strides, offset)


def layout(tensor: torch.Tensor) -> Json:
    return {
        "dtype": str(tensor.dtype).removeprefix("torch."),
        "shape": list(tensor.shape),
        "strides": list(tensor.stride()),
        "offset": tensor.storage_offset(),
    }


def shares_storage(a: torch.Tensor, b: torch.Tensor) -> bool:
    return a.untyped_storage()._cdata == b.untyped_storage()._cdata


def record(value: Any, inputs: list[torch.Tensor]) -> list[Any]:
    if isinstance(value, tuple | list):
        return [entry for item in value for entry in record(item, inputs)]
    if isinstance(value, torch.Tensor):
        if min(value.shape, default=0) < 0:
            raise NegativeSize
        return [layout(value) | {"aliases": any(shares_storage(value, t) for t in inputs)}]
    if isinstance(value, torch.dtype):
        return [str(value).removeprefix("torch.")]
    return [value]


def run(program: str, specs: Json, point: dict[str, int] | None = None) -> tuple[Json, Any]:
    """Returns the outcome ({"values"} or {"error"}) and the last line's live value."""
    point = point or {}
    tensors = {name: build(spec, point) for name, spec in specs.items()}
    scope = {"torch": torch, **point, **tensors}
    value = None
    for line, statement in enumerate(program.split("\n"), 1):
        target, _, source = statement.partition(" = ")
        try:
            value = eval(source or target, scope)
            values = record(value, list(tensors.values()))
            if source:
                scope["_"] = value
                exec(f"{target} = _", scope)
        except NegativeSize:
            reasons = ["NEGATIVE_SIZE"] + ["EXPAND_INFERRED_NEW_DIM"] * ("-1" in statement)
            return {"error": {"line": line, "reasons": reasons}}, None
        except (RuntimeError, IndexError, TypeError, ValueError, ZeroDivisionError) as error:
            reasons = next((r for text, r in REASONS.items() if text in str(error)), [])
            if re.search(r"(expand|broadcast_to)\(.*-[2-9]", statement):
                reasons = [*reasons, "NEGATIVE_SIZE"] + ["EXPAND_INFERRED_NEW_DIM"] * ("-1" in statement)
            return {"error": {"line": line, "reasons": reasons}, "why": str(error)}, None
    return {"values": values}, value


def execute(program: str, tensors: dict[str, torch.Tensor], **others: Any) -> Json:
    """The outcome of any statements that end in an expression. A failure may have any reason."""
    scope = {"torch": torch, "F": torch.nn.functional, "nn": torch.nn, "math": math, **tensors, **others}
    *statements, last = program.split("\n")
    try:
        exec("\n".join(statements), scope)
        return {"values": record(eval(last, scope), list(tensors.values()))}
    except NameError:
        raise
    except Exception as error:
        return {"why": str(error).partition("\n")[0]}


def describe(spec: Json) -> Json:
    tensor = build(spec, {})
    found = layout(tensor)
    channels_last = {4: torch.channels_last, 5: torch.channels_last_3d}.get(tensor.dim())
    return found | {
        "numel": math.prod(found["shape"]),
        "nbytes": tensor.nbytes,
        "storage_nbytes": extent(found["shape"], found["strides"], found["offset"]) * tensor.itemsize,
        "element_bits": 8 * tensor.itemsize,
        "dim_order": spec.get("dim_order", list(tensor.dim_order())),
        "is_contiguous": tensor.is_contiguous(),
        "is_channels_last": bool(channels_last and tensor.is_contiguous(memory_format=channels_last)),
        "is_non_overlapping_and_dense": torch.ops.aten.is_non_overlapping_and_dense(tensor),
    }
