"""The clients' methods. Each says what to send and how to read the answer, and leaves the waiting to its client."""

import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Protocol, SupportsIndex, TypeAlias, TypeVar

from google.protobuf.message import Message

from . import _decode as decode
from ._connection import Connection
from ._encode import (
    Constant,
    InputLike,
    Symbols,
    TensorLike,
    model_input,
    split_bindings,
    symbol_ranges,
    tensor_ref,
    texts,
)
from ._results import Checked, Created, Description, Evaluation, Tensor
from .v1.signature_service_pb2 import CheckInputsRequest
from .v1.tensor_service_pb2 import CreateTensorRequest, DescribeRequest, EvaluateRequest, ValidateExpandRequest

T = TypeVar("T")


class Caller(Protocol):
    # None for the functions that need no server.
    _connection: Connection | None
    # Whether its server is the one that `local` started.
    _is_local: bool
    tensors: Any
    signatures: Any
    graphs: Any


@dataclass
class Call(Generic[T]):
    method: Callable[[Message], Any]
    request: Message
    read: Callable[[Any], T]


@dataclass
class Command(Generic[T]):
    """Work for the bundled command, whose readers take only what they need of a model's files."""

    arguments: list[str]
    server: Connection | None
    read: Callable[[Any], T]


Operation: TypeAlias = Call[T] | Command[T]


def check(
    self: Caller,
    name: str,
    inputs: Mapping[str, InputLike],
    *,
    outputs: str | Iterable[str] = (),
    bindings: Mapping[str, int] | None = None,
    max_output_nbytes: int | None = None,
    max_peak_nbytes: int | None = None,
    max_working_nbytes: int | None = None,
    check_values: bool = True,
) -> Operation[Checked]:
    """Checks a request against the stored signature, or raises SIGNATURE_MISMATCH with every violation.

    An input is an array, nested lists, a shape such as (2, 7), or text such as "i64[2, 7]". Of integers, the least and
    the greatest are sent, which catches a token that is not in the vocabulary. `check_values=False` reads no data.
    """
    request = CheckInputsRequest(
        name=name,
        inputs=[model_input(port, given, check_values) for port, given in inputs.items()],
        bindings=bindings,
        outputs=texts(outputs),
        max_output_nbytes=max_output_nbytes,
        max_peak_nbytes=max_peak_nbytes,
        max_working_nbytes=max_working_nbytes,
    )
    return Call(self.signatures.CheckInputs, request, decode.checked)


def create(
    self: Caller, name: str, tensor: TensorLike, *, bindings: Mapping[str, int] | None = None
) -> Operation[Created]:
    """Stores a descriptor under a name such as "gpt2/wte.weight". With "" for a name, the server picks one."""
    request = CreateTensorRequest(name=name, tensor=tensor_ref(tensor, bindings))
    return Call(self.tensors.CreateTensor, request, decode.created)


def describe(self: Caller, tensor: TensorLike, *, bindings: Mapping[str, int] | None = None) -> Operation[Description]:
    """The shape, strides and bytes of text such as "f32[batch<=8, 3]", a stored name, an array or an earlier result."""
    return Call(self.tensors.Describe, DescribeRequest(tensor=tensor_ref(tensor, bindings)), decode.description)


def expand(
    self: Caller,
    tensor: TensorLike,
    shape: Sequence[SupportsIndex | str],
    *,
    symbols: Symbols | None = None,
    bindings: Mapping[str, int] | None = None,
) -> Operation[Tensor]:
    """The view that PyTorch's expand gives. A size may be an expression, whose new symbols go in `symbols`."""
    if isinstance(shape, str):
        raise TypeError("give the shape as a sequence, such as (3, 4) or ('n', 4)")
    sizes = [size if isinstance(size, str) else str(operator.index(size)) for size in shape]
    request = ValidateExpandRequest(
        tensor=tensor_ref(tensor, bindings), sym_shape=sizes, symbols=symbol_ranges(symbols)
    )
    return Call(self.tensors.ValidateExpand, request, decode.expanded)


def evaluate(
    self: Caller,
    program: str,
    inputs: Mapping[str, TensorLike] | None = None,
    *,
    symbols: Symbols | None = None,
    bindings: Mapping[str, Constant] | None = None,
    constraints: str | Iterable[str] = (),
    find_conditions: bool = False,
    trace: bool = False,
) -> Operation[Evaluation]:
    """Runs PyTorch code on metadata. With `find_conditions`, what the sizes must meet is returned and not raised.

    A binding is a number, None, a boolean, a tuple, or Python text such as "nn.Linear(4, 8)".
    """
    integers, constants = split_bindings(bindings or {})
    request = EvaluateRequest(
        program=program,
        inputs={name: tensor_ref(tensor) for name, tensor in (inputs or {}).items()},
        symbols=symbol_ranges(symbols),
        bindings=integers,
        constants=constants,
        constraints=texts(constraints),
        find_conditions=find_conditions,
        trace=trace,
    )
    return Call(self.tensors.Evaluate, request, decode.evaluation)
