"""The responses of `ModelService` as results."""

import re
from collections.abc import Mapping
from typing import Any

from google.protobuf import json_format

from . import _reports as reports
from ._decode import diagnostic, dtype_name, optional_quantity, quantity, signature, tensor_fields
from ._fields import optional
from .v1 import comparison_pb2, model_service_pb2, signature_service_pb2, tensor_pb2, tensor_service_pb2

_LIMITS: dict[int, Any] = {
    model_service_pb2.FIT_LIMIT_MEMORY: "memory",
    model_service_pb2.FIT_LIMIT_REFUSED: "refused",
    model_service_pb2.FIT_LIMIT_UNCHECKED: "unchecked",
}
_EFFECTS: dict[int, Any] = {comparison_pb2.EFFECT_BREAKS: "breaks", comparison_pb2.EFFECT_HARMLESS: "harmless"}
_COMPATIBILITIES: dict[int, Any] = {
    comparison_pb2.COMPATIBILITY_COMPATIBLE: "compatible",
    comparison_pb2.COMPATIBILITY_BROKEN: "broken",
}


def _natural_order(name: str) -> list[tuple[int, str]]:
    """A sort key that puts "h.2" before "h.10"."""
    return [(len(run) if index % 2 else 0, run) for index, run in enumerate(re.split("([0-9]+)", name))]


def _totals(totals: tensor_service_pb2.TensorTotals) -> reports.Totals:
    return reports.Totals(totals.count, quantity(totals.numel), quantity(totals.nbytes))


def _groups(groups: Mapping[str, tensor_service_pb2.TensorTotals]) -> dict[str, reports.Totals]:
    return {name: _totals(groups[name]) for name in sorted(groups, key=_natural_order)}


def _weight(tensor: tensor_pb2.NamedTensor) -> reports.Weight:
    return reports.Weight(**tensor_fields(tensor.spec), nbytes=optional_quantity(tensor, "nbytes"))


def inspection(json: dict[str, Any]) -> reports.Inspection:
    """From an `InspectModelResponse`, which for a Triton repository has one of its own kind for each model."""
    models = {name: inspection(model) for name, model in json.pop("models", {}).items()}
    response = json_format.ParseDict(json, model_service_pb2.InspectModelResponse())
    tensors = sorted(response.tensors, key=lambda tensor: _natural_order(tensor.name))
    origin = [text or None for text in (response.origin.uri, response.origin.commit, response.origin.digest)]
    return reports.Inspection(
        signature=signature(response.signature) if response.HasField("signature") else None,
        total=_totals(response.total) if response.HasField("total") else None,
        weight_nbytes=optional(response, "weight_nbytes"),
        by_dtype=_groups(response.by_dtype),
        by_layer=_groups(response.by_layer),
        tensors={tensor.name: _weight(tensor) for tensor in tensors},
        runtimes=tuple(response.runtimes),
        context_length=optional(response, "context_length"),
        origin=reports.Origin(*origin) if any(origin) else None,
        models=models,
        diagnostics=tuple(map(diagnostic, response.diagnostics)),
    )


def fit(json: dict[str, Any]) -> reports.Fit:
    response = json_format.ParseDict(json, model_service_pb2.FitModelResponse())
    return reports.Fit(
        fits=optional(response, "fits"),
        symbol=response.symbol or None,
        largest=optional(response, "largest"),
        limit=_LIMITS.get(response.limit),
        limit_cause=response.limit_cause or None,
        runtime=response.runtime,
        memory_nbytes=response.memory_nbytes,
        weight_nbytes=optional(response, "weight_nbytes"),
        cache_nbytes=optional(response, "cache_nbytes"),
        activation_nbytes=optional(response, "activation_nbytes"),
        overhead_nbytes=optional(response, "overhead_nbytes"),
        total_nbytes=optional(response, "total_nbytes"),
        spare_nbytes=optional(response, "spare_nbytes"),
        traded_symbols=tuple(response.traded_symbols),
        trade=tuple(reports.Trade(row.bound, optional(row, "largest")) for row in response.trade),
        formulas=dict(sorted(response.formulas.items())),
        unknown_cause=response.unknown_cause or None,
        advice=response.advice or None,
        notes=tuple(map(diagnostic, response.notes)),
        diagnostics=tuple(map(diagnostic, response.diagnostics)),
    )


def _example_input(given: signature_service_pb2.Input) -> reports.ExampleInput:
    dtype = dtype_name(given.dtype) if given.dtype else given.dtype_name or None
    ends = optional(given, "min_value"), optional(given, "max_value")
    return reports.ExampleInput(dtype, tuple(given.shape), *ends)


def _example(owner: comparison_pb2.Change | comparison_pb2.Growth) -> reports.Example | None:
    if not owner.HasField("request"):
        return None
    inputs = {given.name: _example_input(given) for given in owner.request.inputs}
    return reports.Example(inputs, tuple(owner.request.outputs), owner.request.check_arguments)


def _change(change: comparison_pb2.Change) -> reports.Change:
    # A newer server may have more kinds.
    is_known = change.kind in comparison_pb2.ChangeKind.values()
    return reports.Change(
        kind=comparison_pb2.ChangeKind.Name(change.kind if is_known else 0).removeprefix("CHANGE_KIND_"),
        effect=_EFFECTS.get(change.effect, "undecided"),
        subject=change.subject or None,
        message=change.message,
        request=_example(change),
        is_refused=change.is_refused,
    )


def _growth(growth: comparison_pb2.Growth) -> reports.Growth:
    return reports.Growth(
        old_nbytes=optional(growth, "old_nbytes"),
        new_nbytes=optional(growth, "new_nbytes"),
        request=_example(growth),
        is_peak=growth.is_peak,
        is_within_max_growth=optional(growth, "is_within_max_growth"),
    )


def comparison(json: dict[str, Any]) -> reports.Comparison:
    response = json_format.ParseDict(json, comparison_pb2.CompareModelsResponse())
    return reports.Comparison(
        is_compatible=response.is_compatible,
        compatibility=_COMPATIBILITIES.get(response.compatibility, "undecided"),
        changes=tuple(map(_change, response.changes)),
        omitted_changes=response.omitted_changes,
        weights=_growth(response.weights),
        working_memory=_growth(response.working_memory),
        is_within_max_growth=optional(response, "is_within_max_growth"),
        diagnostics=tuple(map(diagnostic, response.diagnostics)),
    )


def imported(name: str, json: dict[str, Any]) -> reports.Imported:
    stated = {name: json["signature"]} if "signature" in json else json.get("signatures", {})
    return reports.Imported(
        stored=int(json.get("stored", 0)),
        signatures={
            key: signature(json_format.ParseDict(one, signature_service_pb2.Signature())) for key, one in stated.items()
        },
        diagnostics=tuple(
            diagnostic(json_format.ParseDict(one, tensor_pb2.Diagnostic())) for one in json.get("diagnostics", ())
        ),
        comparisons={key: comparison(one) for key, one in json.get("comparisons", {}).items()},
    )
