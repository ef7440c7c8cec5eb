"""Arguments as requests. Arrays are known by their attributes, so neither NumPy nor torch is imported."""

import math
import operator
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Protocol, SupportsIndex, TypeAlias

from ._results import Tensor
from .v1.signature_service_pb2 import Input
from .v1.tensor_pb2 import SymbolRange, TensorRef, TensorSpec


class Array(Protocol):
    """A NumPy array, a torch tensor, or anything like them."""

    @property
    def shape(self) -> Any: ...
    @property
    def dtype(self) -> Any: ...


TensorLike: TypeAlias = str | Array | TensorSpec | TensorRef
InputLike: TypeAlias = str | Array | Sequence[SupportsIndex] | Input
Constant: TypeAlias = SupportsIndex | float | str | tuple["Constant", ...] | list["Constant"] | None
Symbols: TypeAlias = Mapping[str, tuple[int | None, int | None]]

_STATIC_TEXT = re.compile(r"\s*([^\[]*?)\s*\[\s*((?:\d+(?:_\d+)*\s*(?:,\s*|(?=\])))*)\]\s*")


def texts(given: str | Iterable[str]) -> list[str]:
    """A lone string is one item, not its letters."""
    return [given] if isinstance(given, str) else list(given)


def symbol_ranges(symbols: Symbols | None) -> list[SymbolRange]:
    is_mapping = isinstance(symbols, Mapping | None)
    if not is_mapping or not all(
        isinstance(ends, tuple | list) and len(ends) == 2 for ends in (symbols or {}).values()
    ):
        raise TypeError("symbols maps each name to its least and greatest value, as in {'seq': (1, 512)}")
    return [SymbolRange(name=name, min=low, max=high) for name, (low, high) in (symbols or {}).items()]


def _source(constant: Constant) -> str:
    if isinstance(constant, tuple | list):
        items = "".join(f"{_source(item)}, " for item in constant)
        return f"({items})" if isinstance(constant, tuple) else f"[{items}]"
    # Infinity has no literal.
    return f'float("{constant}")' if isinstance(constant, float) and not math.isfinite(constant) else str(constant)


def split_bindings(bindings: Mapping[str, Constant]) -> tuple[dict[str, int], dict[str, str]]:
    """The integers, and all else as Python text."""
    integers = {
        name: operator.index(value)
        for name, value in bindings.items()
        if isinstance(value, SupportsIndex) and not isinstance(value, bool)
    }
    return integers, {name: _source(value) for name, value in bindings.items() if name not in integers}


def _dtype_name(array: Array) -> str:
    dtype = array.dtype
    # NumPy's kinds for objects, bytes and text, all of which carry a model's strings.
    if getattr(dtype, "kind", None) in ("O", "S", "U", "T"):
        return "string"
    return str(getattr(dtype, "name", dtype))


def _shape(name: str, sizes: Iterable[Any]) -> list[int]:
    sizes = list(sizes)
    if not all(isinstance(size, SupportsIndex) and not isinstance(size, bool) for size in sizes):
        raise TypeError(f"{name} needs a shape of whole numbers, such as (2, 7); to give its data, make it an array")
    return [operator.index(size) for size in sizes]


def _layout(array: Any) -> str:
    """The keywords of tensor text that say where an array's elements lie."""
    if hasattr(array, "untyped_storage"):
        if str(array.layout) != "torch.strided":
            raise ValueError(f"a tensor in the layout {array.layout} has no strides")
        return f"strides={array.stride()}, offset={array.storage_offset()}, buffer={array.untyped_storage().nbytes()}"
    if not hasattr(array, "strides"):
        return ""
    if any(stride < 0 or stride % array.itemsize for stride in array.strides):
        raise ValueError(f"the strides {array.strides} are negative or split an element, as no tensor's do; copy it")
    return f"strides={tuple(stride // array.itemsize for stride in array.strides)}"


def tensor_ref(tensor: TensorLike, bindings: Mapping[str, int] | None = None) -> TensorRef:
    reference = TensorRef()
    if isinstance(tensor, TensorRef):
        reference.CopyFrom(tensor)
    elif isinstance(tensor, Tensor | TensorSpec):
        reference.spec.CopyFrom(tensor.spec if isinstance(tensor, Tensor) else tensor)
    elif isinstance(tensor, str):
        # As on the command line.
        if tensor.startswith("@") or not set("[]()") & set(tensor):
            reference.name = tensor.removeprefix("@")
        else:
            reference.text = tensor
    elif hasattr(tensor, "shape") and hasattr(tensor, "dtype"):
        layout = _layout(tensor)
        reference.text = f"{_dtype_name(tensor)}{_shape('the tensor', tensor.shape)}" + (layout and f"({layout})")
    else:
        raise TypeError(f"give text such as 'f32[3, 1]', a stored name or an array, not {type(tensor).__name__}")
    reference.bindings.update(bindings or {})
    return reference


def _value_range(name: str, array: Any) -> tuple[int, int]:
    if not hasattr(array, "min") or getattr(array, "is_meta", False):
        raise ValueError(f"{name} has no data, so its values cannot be checked")
    if str(array.dtype) in ("torch.uint16", "torch.uint32", "torch.uint64"):
        # torch cannot compare these. Past 2**53 the figure is near, and as far outside any table.
        array = array.double()
    low, high = int(array.min()), int(array.max())
    # A uint64 past what the field holds is past any table's end too.
    return min(low, 2**63 - 1), min(high, 2**63 - 1)


def model_input(name: str, given: InputLike, check_values: bool) -> Input:
    encoded = Input()
    if isinstance(given, Input):
        encoded.CopyFrom(given)
    elif isinstance(given, str):
        if not (parts := _STATIC_TEXT.fullmatch(given)) or re.search(r"\b0\d", parts[2]):
            raise ValueError(f"{name} is {given!r}; as text, write a dtype and whole numbers, such as 'i64[2, 7]'")
        sizes = parts[2].strip().removesuffix(",")
        encoded = Input(dtype_name=parts[1] or None, shape=map(int, sizes.split(",")) if sizes else ())
    elif isinstance(given, Sequence) and not isinstance(given, bytes | bytearray):
        encoded.shape.extend(_shape(name, given))
    elif hasattr(given, "shape") and hasattr(given, "dtype"):
        encoded = Input(dtype_name=_dtype_name(given), shape=_shape(name, given.shape))
        if check_values and all(encoded.shape) and re.search(r"\bu?int\d", encoded.dtype_name):
            encoded.min_value, encoded.max_value = _value_range(name, given)
    else:
        raise TypeError(f"{name} must be an array, a shape or text such as 'i64[2, 7]', not {type(given).__name__}")
    encoded.name = name
    return encoded
