"""Responses as results."""

from collections.abc import Iterable
from typing import Any

from google.protobuf.message import Message

from . import _results as results
from ._fields import optional, size
from ._sizes import Quantity, Shape
from .v1 import graph_service_pb2, signature_service_pb2, tensor_pb2, tensor_service_pb2

_TRUTHS = {tensor_pb2.TRUTH_ALWAYS: True, tensor_pb2.TRUTH_NEVER: False}


def dtype_name(number: int) -> str:
    # A newer server may have more dtypes.
    is_known = number in tensor_pb2.Dtype.values()
    return tensor_pb2.Dtype.Name(number).removeprefix("DTYPE_").lower() if is_known else f"dtype {number}"


def quantity(message: tensor_pb2.Quantity) -> Quantity:
    return Quantity(*(optional(message, name) for name in ("value", "expr", "lower_bound", "upper_bound")))


def optional_quantity(message: Message, field: str) -> Quantity | None:
    return quantity(getattr(message, field)) if message.HasField(field) else None


def _ranges(symbols: Iterable[tensor_pb2.SymbolRange]) -> dict[str, results.Range]:
    return {symbol.name: results.Range(optional(symbol, "min"), optional(symbol, "max")) for symbol in symbols}


def _sizes(numbers: Iterable[int], expressions: Iterable[str]) -> Shape:
    return tuple(map(size, expressions)) or tuple(numbers)


def tensor_fields(spec: tensor_pb2.TensorSpec) -> dict[str, Any]:
    return {
        "dtype": dtype_name(spec.dtype),
        "shape": _sizes(spec.shape, spec.sym_shape),
        "strides": _sizes(spec.strides, spec.sym_strides),
        "storage_offset": size(spec.sym_storage_offset) if spec.sym_storage_offset else spec.storage_offset,
        "symbols": _ranges(spec.symbols),
        "spec": spec,
    }


def expanded(response: tensor_service_pb2.ValidateExpandResponse) -> results.Tensor:
    return results.Tensor(**tensor_fields(response.spec))


def created(response: tensor_service_pb2.CreateTensorResponse) -> results.Created:
    return results.Created(**tensor_fields(response.spec), name=response.name)


def description(response: tensor_service_pb2.DescribeResponse) -> results.Description:
    return results.Description(
        **tensor_fields(response.spec),
        text=response.text,
        numel=quantity(response.numel),
        nbytes=optional_quantity(response, "nbytes"),
        storage_nbytes=optional_quantity(response, "storage_nbytes"),
        dim_order=tuple(response.dim_order),
        is_contiguous=_TRUTHS.get(response.is_contiguous),
        is_channels_last=_TRUTHS.get(response.is_channels_last),
        is_non_overlapping_and_dense=_TRUTHS.get(response.is_non_overlapping_and_dense),
    )


def checked(response: signature_service_pb2.CheckInputsResponse) -> results.Checked:
    return results.Checked(
        bindings=dict(sorted(response.bindings.items())),
        outputs={
            output.name: results.Output(**tensor_fields(output.spec), nbytes=optional_quantity(output, "nbytes"))
            for output in response.outputs
        },
        input_nbytes=quantity(response.input_nbytes),
        output_nbytes=quantity(response.output_nbytes),
        peak_nbytes=optional_quantity(response, "peak_nbytes"),
        unchecked=tuple(response.unchecked),
        unchecked_values=tuple(response.unchecked_values),
        working_nbytes=optional_quantity(response, "working_nbytes"),
    )


def _finding(finding: tensor_pb2.Finding) -> results.Finding:
    return results.Finding(
        condition=finding.condition,
        is_required=finding.is_required,
        op=finding.op or None,
        node=finding.node or None,
        line=finding.line or None,
        fails_at=dict(finding.fails_at),
    )


def _value(value: tensor_service_pb2.Value) -> results.Value:
    match value.WhichOneof("kind"):
        case "tensor":
            return results.TensorValue(**tensor_fields(value.tensor), aliases_input=_TRUTHS.get(value.aliases_input))
        case "integer":
            return value.integer.value if value.integer.HasField("value") else quantity(value.integer)
        case "truth":
            return _TRUTHS.get(value.truth)
        case "dtype":
            return dtype_name(value.dtype)
        case "real":
            return value.real
    return None


def _step(step: tensor_service_pb2.Step) -> results.Step:
    inputs, outputs = tuple(map(_value, step.inputs)), tuple(map(_value, step.outputs))
    return results.Step(step.op, step.line, step.column, inputs, outputs, _TRUTHS.get(step.copies))


def evaluation(response: tensor_service_pb2.EvaluateResponse) -> results.Evaluation:
    return results.Evaluation(
        values=tuple(map(_value, response.values)),
        is_tuple=response.is_tuple,
        findings=tuple(map(_finding, response.findings)),
        steps=tuple(map(_step, response.steps)),
        peak_nbytes=optional_quantity(response, "peak_nbytes"),
    )


def _port(port: signature_service_pb2.Port) -> results.Port:
    dtype = port.spec.dtype or port.unranked
    return results.Port(
        dtype=dtype_name(dtype) if dtype else None,
        shape=_sizes(port.spec.shape, port.spec.sym_shape) if port.HasField("spec") else None,
        is_optional=port.is_optional,
        min_value=optional(port, "min_value"),
        max_value=optional(port, "max_value"),
        is_range_assumed=port.is_range_assumed,
    )


def _value_limit(limit: signature_service_pb2.ValueLimit) -> results.ValueLimit:
    return results.ValueLimit(limit.input, size(limit.min), size(limit.max), limit.is_required)


def _unchecked(entry: signature_service_pb2.Unchecked) -> results.Unchecked:
    return results.Unchecked(
        op=entry.op or None,
        node=entry.node or None,
        cause=entry.cause,
        unless=entry.unless or None,
        values=_value_limit(entry.values) if entry.HasField("values") else None,
        more_nodes=entry.more_nodes,
    )


def signature(message: signature_service_pb2.Signature) -> results.Signature:
    return results.Signature(
        inputs={port.name: _port(port) for port in message.inputs},
        outputs={port.name: _port(port) for port in message.outputs},
        symbols=_ranges(message.symbols),
        constraints=tuple(message.constraints),
        findings=tuple(map(_finding, message.findings)),
        unchecked=tuple(map(_unchecked, message.unchecked)),
        peak_nbytes=tuple(map(size, message.peak_nbytes)),
        working_nbytes=tuple(map(size, message.working_nbytes)),
    )


def _graph_value(value: graph_service_pb2.GraphValue) -> results.GraphValue:
    dtype, shape = dtype_name(value.dtype) if value.dtype else None, tuple(map(size, value.shape))
    return results.GraphValue(value.op, dtype, None if value.unknown else shape, value.unknown or None)


def diagnostic(message: tensor_pb2.Diagnostic) -> results.Diagnostic:
    return results.Diagnostic(message.code, message.subject or None, message.message)


def analysis(response: graph_service_pb2.AnalyzeGraphResponse) -> results.Analysis:
    return results.Analysis(
        signature=signature(response.signature) if response.HasField("signature") else None,
        weight_nbytes=optional_quantity(response, "weight_nbytes"),
        peak_nbytes=optional_quantity(response, "peak_nbytes"),
        values={value.name: _graph_value(value) for value in response.values},
        warnings=tuple(response.warnings),
        diagnostics=tuple(map(diagnostic, response.diagnostics)),
    )
