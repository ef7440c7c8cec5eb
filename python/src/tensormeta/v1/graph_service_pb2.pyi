from tensormeta.v1 import signature_service_pb2 as _signature_service_pb2
from tensormeta.v1 import tensor_pb2 as _tensor_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class AnalyzeGraphRequest(_message.Message):
    __slots__ = ("onnx", "symbols", "constraints", "bindings", "include_values", "include_memory", "stop_at_failure")
    class BindingsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    ONNX_FIELD_NUMBER: _ClassVar[int]
    SYMBOLS_FIELD_NUMBER: _ClassVar[int]
    CONSTRAINTS_FIELD_NUMBER: _ClassVar[int]
    BINDINGS_FIELD_NUMBER: _ClassVar[int]
    INCLUDE_VALUES_FIELD_NUMBER: _ClassVar[int]
    INCLUDE_MEMORY_FIELD_NUMBER: _ClassVar[int]
    STOP_AT_FAILURE_FIELD_NUMBER: _ClassVar[int]
    onnx: bytes
    symbols: _containers.RepeatedCompositeFieldContainer[_tensor_pb2.SymbolRange]
    constraints: _containers.RepeatedScalarFieldContainer[str]
    bindings: _containers.ScalarMap[str, int]
    include_values: bool
    include_memory: bool
    stop_at_failure: bool
    def __init__(self, onnx: _Optional[bytes] = ..., symbols: _Optional[_Iterable[_Union[_tensor_pb2.SymbolRange, _Mapping]]] = ..., constraints: _Optional[_Iterable[str]] = ..., bindings: _Optional[_Mapping[str, int]] = ..., include_values: bool = ..., include_memory: bool = ..., stop_at_failure: bool = ...) -> None: ...

class AnalyzeGraphResponse(_message.Message):
    __slots__ = ("signature", "values", "weight_nbytes", "peak_nbytes", "warnings", "memory", "diagnostics")
    SIGNATURE_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    WEIGHT_NBYTES_FIELD_NUMBER: _ClassVar[int]
    PEAK_NBYTES_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    MEMORY_FIELD_NUMBER: _ClassVar[int]
    DIAGNOSTICS_FIELD_NUMBER: _ClassVar[int]
    signature: _signature_service_pb2.Signature
    values: _containers.RepeatedCompositeFieldContainer[GraphValue]
    weight_nbytes: _tensor_pb2.Quantity
    peak_nbytes: _tensor_pb2.Quantity
    warnings: _containers.RepeatedScalarFieldContainer[str]
    memory: MemoryProfile
    diagnostics: _containers.RepeatedCompositeFieldContainer[_tensor_pb2.Diagnostic]
    def __init__(self, signature: _Optional[_Union[_signature_service_pb2.Signature, _Mapping]] = ..., values: _Optional[_Iterable[_Union[GraphValue, _Mapping]]] = ..., weight_nbytes: _Optional[_Union[_tensor_pb2.Quantity, _Mapping]] = ..., peak_nbytes: _Optional[_Union[_tensor_pb2.Quantity, _Mapping]] = ..., warnings: _Optional[_Iterable[str]] = ..., memory: _Optional[_Union[MemoryProfile, _Mapping]] = ..., diagnostics: _Optional[_Iterable[_Union[_tensor_pb2.Diagnostic, _Mapping]]] = ...) -> None: ...

class GraphValue(_message.Message):
    __slots__ = ("name", "op", "dtype", "shape", "unknown")
    NAME_FIELD_NUMBER: _ClassVar[int]
    OP_FIELD_NUMBER: _ClassVar[int]
    DTYPE_FIELD_NUMBER: _ClassVar[int]
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    UNKNOWN_FIELD_NUMBER: _ClassVar[int]
    name: str
    op: str
    dtype: _tensor_pb2.Dtype
    shape: _containers.RepeatedScalarFieldContainer[str]
    unknown: str
    def __init__(self, name: _Optional[str] = ..., op: _Optional[str] = ..., dtype: _Optional[_Union[_tensor_pb2.Dtype, str]] = ..., shape: _Optional[_Iterable[str]] = ..., unknown: _Optional[str] = ...) -> None: ...

class MemoryProfile(_message.Message):
    __slots__ = ("bindings", "live_nbytes", "peak_index", "peak_node", "peak_op", "live_at_peak", "is_lower_bound")
    class BindingsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    BINDINGS_FIELD_NUMBER: _ClassVar[int]
    LIVE_NBYTES_FIELD_NUMBER: _ClassVar[int]
    PEAK_INDEX_FIELD_NUMBER: _ClassVar[int]
    PEAK_NODE_FIELD_NUMBER: _ClassVar[int]
    PEAK_OP_FIELD_NUMBER: _ClassVar[int]
    LIVE_AT_PEAK_FIELD_NUMBER: _ClassVar[int]
    IS_LOWER_BOUND_FIELD_NUMBER: _ClassVar[int]
    bindings: _containers.ScalarMap[str, int]
    live_nbytes: _containers.RepeatedScalarFieldContainer[int]
    peak_index: int
    peak_node: str
    peak_op: str
    live_at_peak: _containers.RepeatedCompositeFieldContainer[LiveValue]
    is_lower_bound: bool
    def __init__(self, bindings: _Optional[_Mapping[str, int]] = ..., live_nbytes: _Optional[_Iterable[int]] = ..., peak_index: _Optional[int] = ..., peak_node: _Optional[str] = ..., peak_op: _Optional[str] = ..., live_at_peak: _Optional[_Iterable[_Union[LiveValue, _Mapping]]] = ..., is_lower_bound: bool = ...) -> None: ...

class LiveValue(_message.Message):
    __slots__ = ("value", "nbytes")
    VALUE_FIELD_NUMBER: _ClassVar[int]
    NBYTES_FIELD_NUMBER: _ClassVar[int]
    value: GraphValue
    nbytes: int
    def __init__(self, value: _Optional[_Union[GraphValue, _Mapping]] = ..., nbytes: _Optional[int] = ...) -> None: ...
