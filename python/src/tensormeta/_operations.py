"""The clients' methods. Each says what to send and how to read the answer, and leaves the waiting to its client."""

import operator
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Protocol, SupportsIndex, TypeAlias, TypeVar

from google.protobuf import json_format
from google.protobuf.message import Message

from . import _decode as decode
from ._connection import Connection, PathLike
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
from ._results import Analysis, Checked, Created, Description, Evaluation, Imported, Tensor
from .v1.graph_service_pb2 import AnalyzeGraphRequest, AnalyzeGraphResponse
from .v1.signature_service_pb2 import CheckInputsRequest, Signature
from .v1.tensor_pb2 import Diagnostic
from .v1.tensor_service_pb2 import CreateTensorRequest, DescribeRequest, EvaluateRequest, ValidateExpandRequest

T = TypeVar("T")

_MAX_REQUEST_BYTES = 16 << 20


class Caller(Protocol):
    _connection: Connection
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
    settings: dict[str, str]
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


def _model_arguments(
    path: PathLike, symbols: Symbols | None, constraints: str | Iterable[str], inputs: Mapping[str, str] | None
) -> list[str]:
    arguments = [f"--constraint={constraint}" for constraint in texts(constraints)]
    for symbol in symbol_ranges(symbols):
        low = f"{symbol.min}<=" if symbol.HasField("min") else ""
        high = f"<={symbol.max}" if symbol.HasField("max") else ""
        arguments.append(f"--symbol={low}{symbol.name}{high}")
    arguments += [f"--input={name}={tensor}" for name, tensor in (inputs or {}).items()]
    return [*arguments, "--", os.fspath(path)]


def analyze(
    self: Caller,
    model: PathLike | bytes,
    *,
    symbols: Symbols | None = None,
    constraints: str | Iterable[str] = (),
    inputs: Mapping[str, str] | None = None,
    bindings: Mapping[str, int] | None = None,
    include_values: bool = False,
) -> Operation[Analysis]:
    """A model's outputs, the conditions on its inputs, its weights and its peak of memory. Stores nothing.

    A file or folder of any size is analysed on this machine. The bytes of an ONNX model are sent to the server.
    """
    if isinstance(model, bytes):
        if inputs or len(model) > _MAX_REQUEST_BYTES:
            raise ValueError("give the file's path to replace inputs, or for a model of more than 16 MiB")
        request = AnalyzeGraphRequest(
            onnx=model,
            symbols=symbol_ranges(symbols),
            constraints=texts(constraints),
            bindings=bindings,
            include_values=include_values,
        )
        return Call(self.graphs.AnalyzeGraph, request, decode.analysis)
    arguments = ["analyze", *(f"--bind={name}={value}" for name, value in (bindings or {}).items())]
    arguments += ["--values"] * include_values + _model_arguments(model, symbols, constraints, inputs)
    return Command(arguments, {}, lambda json: decode.analysis(json_format.ParseDict(json, AnalyzeGraphResponse())))


def import_model(
    self: Caller,
    path: PathLike,
    name: str,
    *,
    symbols: Symbols | None = None,
    constraints: str | Iterable[str] = (),
    inputs: Mapping[str, str] | None = None,
    values: Mapping[str, tuple[int, int]] | None = None,
) -> Operation[Imported]:
    """Stores a model's signature as `name` and its tensors under `name/`, all or nothing. No weights are sent.

    `symbols` and `constraints` add limits of your own, and `inputs` replaces ports whose labels are wrong. `values`
    narrows an input to a least and a greatest element, as in {"input_ids": (0, 30521)}.
    """
    connection = self._connection
    variables = {
        "SERVER": connection.url,
        "TOKEN": connection.token,
        "CLIENT_TIMEOUT": connection.timeout,
        "CLIENT_TLS_CA": connection.tls_ca,
        "CLIENT_TLS_CERT": connection.tls_cert,
        "CLIENT_TLS_KEY": connection.tls_key,
    }

    def read(json: Any) -> Imported:
        stated = {name.strip().rstrip("/"): json["signature"]} if "signature" in json else json.get("signatures", {})
        signatures = {key: decode.signature(json_format.ParseDict(one, Signature())) for key, one in stated.items()}
        diagnostics = [json_format.ParseDict(one, Diagnostic()) for one in json.get("diagnostics", ())]
        return Imported(int(json.get("stored", 0)), signatures, tuple(map(decode.diagnostic, diagnostics)))

    ranges = [f"--values={port}={low}..{high}" for port, (low, high) in (values or {}).items()]
    arguments = ["import", f"--name={name}", *ranges, *_model_arguments(path, symbols, constraints, inputs)]
    return Command(arguments, {f"TENSORMETA_{key}": str(value) for key, value in variables.items() if value}, read)
