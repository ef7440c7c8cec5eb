from tensormeta.v1 import tensor_pb2 as _tensor_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Reason(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    REASON_UNSPECIFIED: _ClassVar[Reason]
    REASON_INVALID_FIELD: _ClassVar[Reason]
    REASON_SYNTAX: _ClassVar[Reason]
    REASON_UNKNOWN_NAME: _ClassVar[Reason]
    REASON_INVALID_OP_ARGUMENT: _ClassVar[Reason]
    REASON_NEGATIVE_SIZE: _ClassVar[Reason]
    REASON_DIM_OUT_OF_RANGE: _ClassVar[Reason]
    REASON_INDEX_OUT_OF_RANGE: _ClassVar[Reason]
    REASON_OVERFLOW: _ClassVar[Reason]
    REASON_EXPAND_RANK: _ClassVar[Reason]
    REASON_EXPAND_SIZE_MISMATCH: _ClassVar[Reason]
    REASON_EXPAND_INFERRED_NEW_DIM: _ClassVar[Reason]
    REASON_BROADCAST_MISMATCH: _ClassVar[Reason]
    REASON_NUMEL_MISMATCH: _ClassVar[Reason]
    REASON_VIEW_NEEDS_COPY: _ClassVar[Reason]
    REASON_DYNAMIC_SIZE_ACCESS: _ClassVar[Reason]
    REASON_DEPENDS_ON_SYMBOLS: _ClassVar[Reason]
    REASON_SYMBOL_OUT_OF_RANGE: _ClassVar[Reason]
    REASON_SYMBOL_CONFLICT: _ClassVar[Reason]
    REASON_SIGNATURE_MISMATCH: _ClassVar[Reason]
    REASON_MISSING_INPUT: _ClassVar[Reason]
    REASON_UNEXPECTED_INPUT: _ClassVar[Reason]
    REASON_DTYPE_MISMATCH: _ClassVar[Reason]
    REASON_RANK_MISMATCH: _ClassVar[Reason]
    REASON_SIZE_MISMATCH: _ClassVar[Reason]
    REASON_CONSTRAINT_VIOLATED: _ClassVar[Reason]
    REASON_NOT_FOUND: _ClassVar[Reason]
    REASON_ALREADY_EXISTS: _ClassVar[Reason]
    REASON_LIMIT_EXCEEDED: _ClassVar[Reason]
    REASON_OVERLOADED: _ClassVar[Reason]
    REASON_STORE_UNAVAILABLE: _ClassVar[Reason]
    REASON_STORE_FULL: _ClassVar[Reason]
    REASON_UNAUTHENTICATED: _ClassVar[Reason]
    REASON_PERMISSION_DENIED: _ClassVar[Reason]
    REASON_INTERNAL: _ClassVar[Reason]
    REASON_OUT_OF_BUFFER: _ClassVar[Reason]
    REASON_MESSAGE_TOO_LARGE: _ClassVar[Reason]
    REASON_DEADLINE_EXCEEDED: _ClassVar[Reason]
    REASON_INVALID_MODEL: _ClassVar[Reason]
    REASON_SEVERAL_MODELS: _ClassVar[Reason]
    REASON_NO_ANSWER: _ClassVar[Reason]
    REASON_SOURCE_NOT_ALLOWED: _ClassVar[Reason]
    REASON_SOURCE_DENIED: _ClassVar[Reason]
    REASON_SOURCE_UNAVAILABLE: _ClassVar[Reason]
    REASON_SOURCE_CHANGED: _ClassVar[Reason]
    REASON_SOURCE_IGNORES_RANGES: _ClassVar[Reason]
REASON_UNSPECIFIED: Reason
REASON_INVALID_FIELD: Reason
REASON_SYNTAX: Reason
REASON_UNKNOWN_NAME: Reason
REASON_INVALID_OP_ARGUMENT: Reason
REASON_NEGATIVE_SIZE: Reason
REASON_DIM_OUT_OF_RANGE: Reason
REASON_INDEX_OUT_OF_RANGE: Reason
REASON_OVERFLOW: Reason
REASON_EXPAND_RANK: Reason
REASON_EXPAND_SIZE_MISMATCH: Reason
REASON_EXPAND_INFERRED_NEW_DIM: Reason
REASON_BROADCAST_MISMATCH: Reason
REASON_NUMEL_MISMATCH: Reason
REASON_VIEW_NEEDS_COPY: Reason
REASON_DYNAMIC_SIZE_ACCESS: Reason
REASON_DEPENDS_ON_SYMBOLS: Reason
REASON_SYMBOL_OUT_OF_RANGE: Reason
REASON_SYMBOL_CONFLICT: Reason
REASON_SIGNATURE_MISMATCH: Reason
REASON_MISSING_INPUT: Reason
REASON_UNEXPECTED_INPUT: Reason
REASON_DTYPE_MISMATCH: Reason
REASON_RANK_MISMATCH: Reason
REASON_SIZE_MISMATCH: Reason
REASON_CONSTRAINT_VIOLATED: Reason
REASON_NOT_FOUND: Reason
REASON_ALREADY_EXISTS: Reason
REASON_LIMIT_EXCEEDED: Reason
REASON_OVERLOADED: Reason
REASON_STORE_UNAVAILABLE: Reason
REASON_STORE_FULL: Reason
REASON_UNAUTHENTICATED: Reason
REASON_PERMISSION_DENIED: Reason
REASON_INTERNAL: Reason
REASON_OUT_OF_BUFFER: Reason
REASON_MESSAGE_TOO_LARGE: Reason
REASON_DEADLINE_EXCEEDED: Reason
REASON_INVALID_MODEL: Reason
REASON_SEVERAL_MODELS: Reason
REASON_NO_ANSWER: Reason
REASON_SOURCE_NOT_ALLOWED: Reason
REASON_SOURCE_DENIED: Reason
REASON_SOURCE_UNAVAILABLE: Reason
REASON_SOURCE_CHANGED: Reason
REASON_SOURCE_IGNORES_RANGES: Reason

class ErrorDetail(_message.Message):
    __slots__ = ("reason", "code", "message", "op", "subject", "shape", "target_shape", "dim", "expected", "actual", "dynamic_dims", "condition", "holds_at", "fails_at", "line", "column", "violations", "truncated", "violation_count", "is_unsupported", "diagnostics", "candidates", "example", "retry_after_seconds")
    class HoldsAtEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    class FailsAtEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    REASON_FIELD_NUMBER: _ClassVar[int]
    CODE_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    OP_FIELD_NUMBER: _ClassVar[int]
    SUBJECT_FIELD_NUMBER: _ClassVar[int]
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    TARGET_SHAPE_FIELD_NUMBER: _ClassVar[int]
    DIM_FIELD_NUMBER: _ClassVar[int]
    EXPECTED_FIELD_NUMBER: _ClassVar[int]
    ACTUAL_FIELD_NUMBER: _ClassVar[int]
    DYNAMIC_DIMS_FIELD_NUMBER: _ClassVar[int]
    CONDITION_FIELD_NUMBER: _ClassVar[int]
    HOLDS_AT_FIELD_NUMBER: _ClassVar[int]
    FAILS_AT_FIELD_NUMBER: _ClassVar[int]
    LINE_FIELD_NUMBER: _ClassVar[int]
    COLUMN_FIELD_NUMBER: _ClassVar[int]
    VIOLATIONS_FIELD_NUMBER: _ClassVar[int]
    TRUNCATED_FIELD_NUMBER: _ClassVar[int]
    VIOLATION_COUNT_FIELD_NUMBER: _ClassVar[int]
    IS_UNSUPPORTED_FIELD_NUMBER: _ClassVar[int]
    DIAGNOSTICS_FIELD_NUMBER: _ClassVar[int]
    CANDIDATES_FIELD_NUMBER: _ClassVar[int]
    EXAMPLE_FIELD_NUMBER: _ClassVar[int]
    RETRY_AFTER_SECONDS_FIELD_NUMBER: _ClassVar[int]
    reason: Reason
    code: int
    message: str
    op: str
    subject: str
    shape: _containers.RepeatedScalarFieldContainer[str]
    target_shape: _containers.RepeatedScalarFieldContainer[str]
    dim: int
    expected: str
    actual: str
    dynamic_dims: _containers.RepeatedCompositeFieldContainer[DynamicDim]
    condition: str
    holds_at: _containers.ScalarMap[str, int]
    fails_at: _containers.ScalarMap[str, int]
    line: int
    column: int
    violations: _containers.RepeatedCompositeFieldContainer[ErrorDetail]
    truncated: bool
    violation_count: int
    is_unsupported: bool
    diagnostics: _containers.RepeatedCompositeFieldContainer[_tensor_pb2.Diagnostic]
    candidates: _containers.RepeatedCompositeFieldContainer[ModelCandidate]
    example: _containers.RepeatedScalarFieldContainer[str]
    retry_after_seconds: int
    def __init__(self, reason: _Optional[_Union[Reason, str]] = ..., code: _Optional[int] = ..., message: _Optional[str] = ..., op: _Optional[str] = ..., subject: _Optional[str] = ..., shape: _Optional[_Iterable[str]] = ..., target_shape: _Optional[_Iterable[str]] = ..., dim: _Optional[int] = ..., expected: _Optional[str] = ..., actual: _Optional[str] = ..., dynamic_dims: _Optional[_Iterable[_Union[DynamicDim, _Mapping]]] = ..., condition: _Optional[str] = ..., holds_at: _Optional[_Mapping[str, int]] = ..., fails_at: _Optional[_Mapping[str, int]] = ..., line: _Optional[int] = ..., column: _Optional[int] = ..., violations: _Optional[_Iterable[_Union[ErrorDetail, _Mapping]]] = ..., truncated: bool = ..., violation_count: _Optional[int] = ..., is_unsupported: bool = ..., diagnostics: _Optional[_Iterable[_Union[_tensor_pb2.Diagnostic, _Mapping]]] = ..., candidates: _Optional[_Iterable[_Union[ModelCandidate, _Mapping]]] = ..., example: _Optional[_Iterable[str]] = ..., retry_after_seconds: _Optional[int] = ...) -> None: ...

class ModelCandidate(_message.Message):
    __slots__ = ("uri", "nbytes")
    URI_FIELD_NUMBER: _ClassVar[int]
    NBYTES_FIELD_NUMBER: _ClassVar[int]
    uri: str
    nbytes: int
    def __init__(self, uri: _Optional[str] = ..., nbytes: _Optional[int] = ...) -> None: ...

class DynamicDim(_message.Message):
    __slots__ = ("dim", "expr", "lower_bound", "upper_bound")
    DIM_FIELD_NUMBER: _ClassVar[int]
    EXPR_FIELD_NUMBER: _ClassVar[int]
    LOWER_BOUND_FIELD_NUMBER: _ClassVar[int]
    UPPER_BOUND_FIELD_NUMBER: _ClassVar[int]
    dim: int
    expr: str
    lower_bound: int
    upper_bound: int
    def __init__(self, dim: _Optional[int] = ..., expr: _Optional[str] = ..., lower_bound: _Optional[int] = ..., upper_bound: _Optional[int] = ...) -> None: ...
