"""The one exception."""

from dataclasses import dataclass
from typing import Any, Self

import grpc
from grpc_status import rpc_status

from ._decode import diagnostic
from ._fields import optional, size
from ._results import Diagnostic
from ._sizes import Shape
from .v1.error_pb2 import ErrorDetail, Reason

_CODES = {code.value[0]: code for code in grpc.StatusCode}


class ModelWarning(UserWarning):
    """A doubt about a model's file, or a limit that an import loosened."""


@dataclass(frozen=True)
class DynamicDim:
    """A dimension that was asked for as a number and has no fixed size."""

    dim: int
    expr: str
    lower_bound: int | None
    upper_bound: int | None


@dataclass(frozen=True)
class Candidate:
    """One of a folder's several models. Give its `uri` in place of the folder."""

    uri: str
    nbytes: int | None


class Error(Exception):
    """Any failure of a call, with the fields of `ErrorDetail`. One that does not apply is None or empty.

    `reason` is a name such as "SIGNATURE_MISMATCH". With no answer from a server it is the name of the gRPC code,
    such as "UNAVAILABLE", and for a model's file that cannot be read it is "INVALID_ARGUMENT".
    """

    def __init__(self, detail: ErrorDetail) -> None:
        super().__init__(detail.message)
        self.detail = detail
        self.code: grpc.StatusCode = _CODES.get(detail.code, grpc.StatusCode.UNKNOWN)
        is_named = detail.reason and detail.reason in Reason.values()
        self.reason: str = Reason.Name(detail.reason).removeprefix("REASON_") if is_named else self.code.name
        self.message: str = detail.message
        self.op: str | None = detail.op or None
        self.subject: str | None = detail.subject or None
        self.shape: Shape = tuple(map(size, detail.shape))
        self.target_shape: Shape = tuple(map(size, detail.target_shape))
        self.dim: int | None = optional(detail, "dim")
        self.expected: str | None = detail.expected or None
        self.actual: str | None = detail.actual or None
        self.dynamic_dims: tuple[DynamicDim, ...] = tuple(
            DynamicDim(dim.dim, dim.expr, optional(dim, "lower_bound"), optional(dim, "upper_bound"))
            for dim in detail.dynamic_dims
        )
        self.condition: str | None = detail.condition or None
        self.holds_at: dict[str, int] = dict(detail.holds_at)
        self.fails_at: dict[str, int] = dict(detail.fails_at)
        self.line: int | None = detail.line or None
        self.column: int | None = detail.column or None
        self.violations: tuple[Error, ...] = tuple(map(Error, detail.violations))
        self.violation_count: int = detail.violation_count
        self.truncated: bool = detail.truncated
        self.is_unsupported: bool = detail.is_unsupported
        self.candidates: tuple[Candidate, ...] = tuple(
            Candidate(candidate.uri, optional(candidate, "nbytes")) for candidate in detail.candidates
        )
        self.example: tuple[str, ...] = tuple(detail.example)
        self.retry_after_seconds: int | None = optional(detail, "retry_after_seconds")
        self.diagnostics: tuple[Diagnostic, ...] = tuple(map(diagnostic, detail.diagnostics))

    @classmethod
    def from_rpc_error(cls, failure: grpc.RpcError) -> Self:
        """Decodes what a generated stub raised."""
        status, detail = rpc_status.from_call(failure), ErrorDetail()
        if not (status and any(packed.Unpack(detail) for packed in status.details)):
            detail = ErrorDetail(code=failure.code().value[0], message=failure.details())
        return cls(detail)

    def __str__(self) -> str:
        return f"{self.reason}: {self.message}"

    def __reduce__(self) -> tuple[Any, ...]:
        # So that it crosses from a worker process.
        return type(self), (self.detail,)
