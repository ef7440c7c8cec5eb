"""Arguments as requests. Arrays are known by their attributes, so neither NumPy nor torch is imported."""

import math
import operator
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Protocol, SupportsIndex, TypeAlias, TypeGuard

from ._reports import ExampleInput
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
InputLike: TypeAlias = str | Array | Sequence[SupportsIndex] | Sequence[Sequence[Any]] | Input | ExampleInput
Constant: TypeAlias = SupportsIndex | float | str | tuple["Constant", ...] | list["Constant"] | None
Symbols: TypeAlias = Mapping[str, tuple[int | None, int | None]]

_MAX_RANK = 64
_INTEGER_DTYPE = re.compile(r"\b(bool|u?int(8|16|32|64))\b")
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


def _value_range(array: Any) -> tuple[int, int] | None:
    """None if the array has no data at hand, as a meta, fake or sparse tensor has not."""
    is_sparse = hasattr(array, "untyped_storage") and str(array.layout) != "torch.strided"
    if not hasattr(array, "min") or getattr(array, "is_meta", False) or hasattr(array, "fake_mode") or is_sparse:
        return None
    if str(array.dtype) in ("torch.uint16", "torch.uint32", "torch.uint64"):
        # torch cannot compare these. Past 2**53 the figure is near, and as far outside any table.
        array = array.cpu().double()
    elif hasattr(array, "mask") and hasattr(array, "filled"):
        # A model gets the elements that NumPy masks too.
        array = array.data
    return int(array.min()), int(array.max())


def _is_list(given: object) -> TypeGuard[Sequence[Any]]:
    return isinstance(given, Sequence) and not isinstance(given, str | bytes | bytearray)


def _flattened(name: str, rows: Sequence[Any]) -> tuple[list[int], list[Any]]:
    """The shape and the elements of nested lists."""
    shape, items = [len(rows)], list(rows)
    while any(map(_is_list, items)):
        lengths = {len(item) if _is_list(item) else -1 for item in items}
        if len(lengths) > 1 or len(shape) == _MAX_RANK:
            raise ValueError(f"{name} has no shape, since its rows differ in length or depth; pad them")
        shape.append(lengths.pop())
        items = [element for item in items for element in item]
    if any(getattr(item, "shape", ()) != () for item in items):
        raise TypeError(f"{name} is a list that holds arrays; stack them into one")
    return shape, items


def _set_values(encoded: Input, ends: tuple[int, int] | None) -> None:
    if ends is not None:
        # A value past what the field holds is past any table's end too.
        encoded.min_value, encoded.max_value = (max(-(2**63), min(end, 2**63 - 1)) for end in ends)


def model_input(name: str, given: InputLike, check_values: bool) -> Input:
    encoded = Input()
    if isinstance(given, Input):
        encoded.CopyFrom(given)
    elif isinstance(given, ExampleInput):
        encoded = Input(dtype_name=given.dtype, shape=given.shape, min_value=given.min_value, max_value=given.max_value)
    elif isinstance(given, str):
        if not (parts := _STATIC_TEXT.fullmatch(given)) or re.search(r"\b0\d", parts[2]):
            raise ValueError(f"{name} is {given!r}; as text, write a dtype and whole numbers, such as 'i64[2, 7]'")
        sizes = parts[2].strip().removesuffix(",")
        encoded = Input(dtype_name=parts[1] or None, shape=map(int, sizes.split(",")) if sizes else ())
    elif _is_list(given) and any(map(_is_list, given)):
        shape, elements = _flattened(name, given)
        encoded.shape.extend(shape)
        if check_values and elements and all(isinstance(element, SupportsIndex) for element in elements):
            integers = list(map(operator.index, elements))
            _set_values(encoded, (min(integers), max(integers)))
    elif _is_list(given):
        encoded.shape.extend(_shape(name, given))
    elif hasattr(given, "shape") and hasattr(given, "dtype"):
        encoded = Input(dtype_name=_dtype_name(given), shape=_shape(name, given.shape))
        if check_values and all(encoded.shape) and _INTEGER_DTYPE.search(encoded.dtype_name):
            _set_values(encoded, _value_range(given))
    else:
        raise TypeError(f"{name} must be an array, a shape or text such as 'i64[2, 7]', not {type(given).__name__}")
    encoded.name = name
    return encoded
