from tensormeta.v1 import comparison_pb2 as _comparison_pb2
from tensormeta.v1 import graph_service_pb2 as _graph_service_pb2
from tensormeta.v1 import signature_service_pb2 as _signature_service_pb2
from tensormeta.v1 import tensor_pb2 as _tensor_pb2
from tensormeta.v1 import tensor_service_pb2 as _tensor_service_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class FitLimit(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    FIT_LIMIT_UNSPECIFIED: _ClassVar[FitLimit]
    FIT_LIMIT_MEMORY: _ClassVar[FitLimit]
    FIT_LIMIT_REFUSED: _ClassVar[FitLimit]
    FIT_LIMIT_UNCHECKED: _ClassVar[FitLimit]
FIT_LIMIT_UNSPECIFIED: FitLimit
FIT_LIMIT_MEMORY: FitLimit
FIT_LIMIT_REFUSED: FitLimit
FIT_LIMIT_UNCHECKED: FitLimit

class ModelSource(_message.Message):
    __slots__ = ("name", "uri", "onnx", "config_json", "symbols", "constraints", "inputs")
    class InputsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    NAME_FIELD_NUMBER: _ClassVar[int]
    URI_FIELD_NUMBER: _ClassVar[int]
    ONNX_FIELD_NUMBER: _ClassVar[int]
    CONFIG_JSON_FIELD_NUMBER: _ClassVar[int]
    SYMBOLS_FIELD_NUMBER: _ClassVar[int]
    CONSTRAINTS_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    name: str
    uri: str
    onnx: bytes
    config_json: str
    symbols: _containers.RepeatedCompositeFieldContainer[_tensor_pb2.SymbolRange]
    constraints: _containers.RepeatedScalarFieldContainer[str]
    inputs: _containers.ScalarMap[str, str]
    def __init__(self, name: _Optional[str] = ..., uri: _Optional[str] = ..., onnx: _Optional[bytes] = ..., config_json: _Optional[str] = ..., symbols: _Optional[_Iterable[_Union[_tensor_pb2.SymbolRange, _Mapping]]] = ..., constraints: _Optional[_Iterable[str]] = ..., inputs: _Optional[_Mapping[str, str]] = ...) -> None: ...

class ModelOrigin(_message.Message):
    __slots__ = ("uri", "commit", "digest")
    URI_FIELD_NUMBER: _ClassVar[int]
    COMMIT_FIELD_NUMBER: _ClassVar[int]
    DIGEST_FIELD_NUMBER: _ClassVar[int]
    uri: str
    commit: str
    digest: str
    def __init__(self, uri: _Optional[str] = ..., commit: _Optional[str] = ..., digest: _Optional[str] = ...) -> None: ...

class InspectModelRequest(_message.Message):
    __slots__ = ("model", "include_tensors", "include_example")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    INCLUDE_TENSORS_FIELD_NUMBER: _ClassVar[int]
    INCLUDE_EXAMPLE_FIELD_NUMBER: _ClassVar[int]
    model: ModelSource
    include_tensors: bool
    include_example: bool
    def __init__(self, model: _Optional[_Union[ModelSource, _Mapping]] = ..., include_tensors: bool = ..., include_example: bool = ...) -> None: ...

class InspectModelResponse(_message.Message):
    __slots__ = ("tensors", "total", "signature", "unnamed", "by_dtype", "by_layer", "weight_nbytes", "runtimes", "context_length", "origin", "diagnostics", "example_inputs")
    class ByDtypeEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: _tensor_service_pb2.TensorTotals
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[_tensor_service_pb2.TensorTotals, _Mapping]] = ...) -> None: ...
    class ByLayerEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: _tensor_service_pb2.TensorTotals
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[_tensor_service_pb2.TensorTotals, _Mapping]] = ...) -> None: ...
    TENSORS_FIELD_NUMBER: _ClassVar[int]
    TOTAL_FIELD_NUMBER: _ClassVar[int]
    SIGNATURE_FIELD_NUMBER: _ClassVar[int]
    UNNAMED_FIELD_NUMBER: _ClassVar[int]
    BY_DTYPE_FIELD_NUMBER: _ClassVar[int]
    BY_LAYER_FIELD_NUMBER: _ClassVar[int]
    WEIGHT_NBYTES_FIELD_NUMBER: _ClassVar[int]
    RUNTIMES_FIELD_NUMBER: _ClassVar[int]
    CONTEXT_LENGTH_FIELD_NUMBER: _ClassVar[int]
    ORIGIN_FIELD_NUMBER: _ClassVar[int]
    DIAGNOSTICS_FIELD_NUMBER: _ClassVar[int]
    EXAMPLE_INPUTS_FIELD_NUMBER: _ClassVar[int]
    tensors: _containers.RepeatedCompositeFieldContainer[_tensor_pb2.NamedTensor]
    total: _tensor_service_pb2.TensorTotals
    signature: _signature_service_pb2.Signature
    unnamed: _tensor_service_pb2.TensorTotals
    by_dtype: _containers.MessageMap[str, _tensor_service_pb2.TensorTotals]
    by_layer: _containers.MessageMap[str, _tensor_service_pb2.TensorTotals]
    weight_nbytes: int
    runtimes: _containers.RepeatedScalarFieldContainer[str]
    context_length: int
    origin: ModelOrigin
    diagnostics: _containers.RepeatedCompositeFieldContainer[_tensor_pb2.Diagnostic]
    example_inputs: _containers.RepeatedCompositeFieldContainer[InputText]
    def __init__(self, tensors: _Optional[_Iterable[_Union[_tensor_pb2.NamedTensor, _Mapping]]] = ..., total: _Optional[_Union[_tensor_service_pb2.TensorTotals, _Mapping]] = ..., signature: _Optional[_Union[_signature_service_pb2.Signature, _Mapping]] = ..., unnamed: _Optional[_Union[_tensor_service_pb2.TensorTotals, _Mapping]] = ..., by_dtype: _Optional[_Mapping[str, _tensor_service_pb2.TensorTotals]] = ..., by_layer: _Optional[_Mapping[str, _tensor_service_pb2.TensorTotals]] = ..., weight_nbytes: _Optional[int] = ..., runtimes: _Optional[_Iterable[str]] = ..., context_length: _Optional[int] = ..., origin: _Optional[_Union[ModelOrigin, _Mapping]] = ..., diagnostics: _Optional[_Iterable[_Union[_tensor_pb2.Diagnostic, _Mapping]]] = ..., example_inputs: _Optional[_Iterable[_Union[InputText, _Mapping]]] = ...) -> None: ...

class FitModelRequest(_message.Message):
    __slots__ = ("model", "memory_nbytes", "bindings", "runtime", "largest", "dtype", "cache_dtype", "chunk", "include_curve", "choose_length")
    class BindingsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    MODEL_FIELD_NUMBER: _ClassVar[int]
    MEMORY_NBYTES_FIELD_NUMBER: _ClassVar[int]
    BINDINGS_FIELD_NUMBER: _ClassVar[int]
    RUNTIME_FIELD_NUMBER: _ClassVar[int]
    LARGEST_FIELD_NUMBER: _ClassVar[int]
    DTYPE_FIELD_NUMBER: _ClassVar[int]
    CACHE_DTYPE_FIELD_NUMBER: _ClassVar[int]
    CHUNK_FIELD_NUMBER: _ClassVar[int]
    INCLUDE_CURVE_FIELD_NUMBER: _ClassVar[int]
    CHOOSE_LENGTH_FIELD_NUMBER: _ClassVar[int]
    model: ModelSource
    memory_nbytes: int
    bindings: _containers.ScalarMap[str, int]
    runtime: str
    largest: str
    dtype: str
    cache_dtype: str
    chunk: int
    include_curve: bool
    choose_length: bool
    def __init__(self, model: _Optional[_Union[ModelSource, _Mapping]] = ..., memory_nbytes: _Optional[int] = ..., bindings: _Optional[_Mapping[str, int]] = ..., runtime: _Optional[str] = ..., largest: _Optional[str] = ..., dtype: _Optional[str] = ..., cache_dtype: _Optional[str] = ..., chunk: _Optional[int] = ..., include_curve: bool = ..., choose_length: bool = ...) -> None: ...

class FitModelResponse(_message.Message):
    __slots__ = ("fits", "largest", "symbol", "runtime", "weight_nbytes", "cache_nbytes", "activation_nbytes", "overhead_nbytes", "total_nbytes", "memory_nbytes", "spare_nbytes", "limit", "limit_cause", "traded_symbols", "trade", "formulas", "remarks", "unknown_cause", "advice", "notes", "diagnostics", "origin", "curve", "chosen_bindings")
    class FormulasEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    class RemarksEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    class ChosenBindingsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    FITS_FIELD_NUMBER: _ClassVar[int]
    LARGEST_FIELD_NUMBER: _ClassVar[int]
    SYMBOL_FIELD_NUMBER: _ClassVar[int]
    RUNTIME_FIELD_NUMBER: _ClassVar[int]
    WEIGHT_NBYTES_FIELD_NUMBER: _ClassVar[int]
    CACHE_NBYTES_FIELD_NUMBER: _ClassVar[int]
    ACTIVATION_NBYTES_FIELD_NUMBER: _ClassVar[int]
    OVERHEAD_NBYTES_FIELD_NUMBER: _ClassVar[int]
    TOTAL_NBYTES_FIELD_NUMBER: _ClassVar[int]
    MEMORY_NBYTES_FIELD_NUMBER: _ClassVar[int]
    SPARE_NBYTES_FIELD_NUMBER: _ClassVar[int]
    LIMIT_FIELD_NUMBER: _ClassVar[int]
    LIMIT_CAUSE_FIELD_NUMBER: _ClassVar[int]
    TRADED_SYMBOLS_FIELD_NUMBER: _ClassVar[int]
    TRADE_FIELD_NUMBER: _ClassVar[int]
    FORMULAS_FIELD_NUMBER: _ClassVar[int]
    REMARKS_FIELD_NUMBER: _ClassVar[int]
    UNKNOWN_CAUSE_FIELD_NUMBER: _ClassVar[int]
    ADVICE_FIELD_NUMBER: _ClassVar[int]
    NOTES_FIELD_NUMBER: _ClassVar[int]
    DIAGNOSTICS_FIELD_NUMBER: _ClassVar[int]
    ORIGIN_FIELD_NUMBER: _ClassVar[int]
    CURVE_FIELD_NUMBER: _ClassVar[int]
    CHOSEN_BINDINGS_FIELD_NUMBER: _ClassVar[int]
    fits: bool
    largest: int
    symbol: str
    runtime: str
    weight_nbytes: int
    cache_nbytes: int
    activation_nbytes: int
    overhead_nbytes: int
    total_nbytes: int
    memory_nbytes: int
    spare_nbytes: int
    limit: FitLimit
    limit_cause: str
    traded_symbols: _containers.RepeatedScalarFieldContainer[str]
    trade: _containers.RepeatedCompositeFieldContainer[FitTrade]
    formulas: _containers.ScalarMap[str, str]
    remarks: _containers.ScalarMap[str, str]
    unknown_cause: str
    advice: str
    notes: _containers.RepeatedCompositeFieldContainer[_tensor_pb2.Diagnostic]
    diagnostics: _containers.RepeatedCompositeFieldContainer[_tensor_pb2.Diagnostic]
    origin: ModelOrigin
    curve: FitCurve
    chosen_bindings: _containers.ScalarMap[str, int]
    def __init__(self, fits: bool = ..., largest: _Optional[int] = ..., symbol: _Optional[str] = ..., runtime: _Optional[str] = ..., weight_nbytes: _Optional[int] = ..., cache_nbytes: _Optional[int] = ..., activation_nbytes: _Optional[int] = ..., overhead_nbytes: _Optional[int] = ..., total_nbytes: _Optional[int] = ..., memory_nbytes: _Optional[int] = ..., spare_nbytes: _Optional[int] = ..., limit: _Optional[_Union[FitLimit, str]] = ..., limit_cause: _Optional[str] = ..., traded_symbols: _Optional[_Iterable[str]] = ..., trade: _Optional[_Iterable[_Union[FitTrade, _Mapping]]] = ..., formulas: _Optional[_Mapping[str, str]] = ..., remarks: _Optional[_Mapping[str, str]] = ..., unknown_cause: _Optional[str] = ..., advice: _Optional[str] = ..., notes: _Optional[_Iterable[_Union[_tensor_pb2.Diagnostic, _Mapping]]] = ..., diagnostics: _Optional[_Iterable[_Union[_tensor_pb2.Diagnostic, _Mapping]]] = ..., origin: _Optional[_Union[ModelOrigin, _Mapping]] = ..., curve: _Optional[_Union[FitCurve, _Mapping]] = ..., chosen_bindings: _Optional[_Mapping[str, int]] = ...) -> None: ...

class FitCurve(_message.Message):
    __slots__ = ("symbol", "lengths", "points")
    SYMBOL_FIELD_NUMBER: _ClassVar[int]
    LENGTHS_FIELD_NUMBER: _ClassVar[int]
    POINTS_FIELD_NUMBER: _ClassVar[int]
    symbol: str
    lengths: _containers.RepeatedScalarFieldContainer[str]
    points: _containers.RepeatedCompositeFieldContainer[FitPoint]
    def __init__(self, symbol: _Optional[str] = ..., lengths: _Optional[_Iterable[str]] = ..., points: _Optional[_Iterable[_Union[FitPoint, _Mapping]]] = ...) -> None: ...

class FitPoint(_message.Message):
    __slots__ = ("length", "bindings", "largest")
    class BindingsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    LENGTH_FIELD_NUMBER: _ClassVar[int]
    BINDINGS_FIELD_NUMBER: _ClassVar[int]
    LARGEST_FIELD_NUMBER: _ClassVar[int]
    length: int
    bindings: _containers.ScalarMap[str, int]
    largest: int
    def __init__(self, length: _Optional[int] = ..., bindings: _Optional[_Mapping[str, int]] = ..., largest: _Optional[int] = ...) -> None: ...

class FitTrade(_message.Message):
    __slots__ = ("bound", "largest")
    BOUND_FIELD_NUMBER: _ClassVar[int]
    LARGEST_FIELD_NUMBER: _ClassVar[int]
    bound: int
    largest: int
    def __init__(self, bound: _Optional[int] = ..., largest: _Optional[int] = ...) -> None: ...

class AnalyzeModelRequest(_message.Message):
    __slots__ = ("model", "bindings", "include_values", "include_memory", "stop_at_failure")
    class BindingsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    MODEL_FIELD_NUMBER: _ClassVar[int]
    BINDINGS_FIELD_NUMBER: _ClassVar[int]
    INCLUDE_VALUES_FIELD_NUMBER: _ClassVar[int]
    INCLUDE_MEMORY_FIELD_NUMBER: _ClassVar[int]
    STOP_AT_FAILURE_FIELD_NUMBER: _ClassVar[int]
    model: ModelSource
    bindings: _containers.ScalarMap[str, int]
    include_values: bool
    include_memory: bool
    stop_at_failure: bool
    def __init__(self, model: _Optional[_Union[ModelSource, _Mapping]] = ..., bindings: _Optional[_Mapping[str, int]] = ..., include_values: bool = ..., include_memory: bool = ..., stop_at_failure: bool = ...) -> None: ...

class AnalyzeModelResponse(_message.Message):
    __slots__ = ("analysis", "origin", "no_signature_cause")
    ANALYSIS_FIELD_NUMBER: _ClassVar[int]
    ORIGIN_FIELD_NUMBER: _ClassVar[int]
    NO_SIGNATURE_CAUSE_FIELD_NUMBER: _ClassVar[int]
    analysis: _graph_service_pb2.AnalyzeGraphResponse
    origin: ModelOrigin
    no_signature_cause: str
    def __init__(self, analysis: _Optional[_Union[_graph_service_pb2.AnalyzeGraphResponse, _Mapping]] = ..., origin: _Optional[_Union[ModelOrigin, _Mapping]] = ..., no_signature_cause: _Optional[str] = ...) -> None: ...

class CheckModelRequest(_message.Message):
    __slots__ = ("model", "inputs", "bindings", "outputs", "max_output_nbytes", "max_peak_nbytes", "max_working_nbytes")
    class BindingsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    MODEL_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    BINDINGS_FIELD_NUMBER: _ClassVar[int]
    OUTPUTS_FIELD_NUMBER: _ClassVar[int]
    MAX_OUTPUT_NBYTES_FIELD_NUMBER: _ClassVar[int]
    MAX_PEAK_NBYTES_FIELD_NUMBER: _ClassVar[int]
    MAX_WORKING_NBYTES_FIELD_NUMBER: _ClassVar[int]
    model: ModelSource
    inputs: _containers.RepeatedCompositeFieldContainer[InputText]
    bindings: _containers.ScalarMap[str, int]
    outputs: _containers.RepeatedScalarFieldContainer[str]
    max_output_nbytes: int
    max_peak_nbytes: int
    max_working_nbytes: int
    def __init__(self, model: _Optional[_Union[ModelSource, _Mapping]] = ..., inputs: _Optional[_Iterable[_Union[InputText, _Mapping]]] = ..., bindings: _Optional[_Mapping[str, int]] = ..., outputs: _Optional[_Iterable[str]] = ..., max_output_nbytes: _Optional[int] = ..., max_peak_nbytes: _Optional[int] = ..., max_working_nbytes: _Optional[int] = ...) -> None: ...

class InputText(_message.Message):
    __slots__ = ("name", "text", "min_value", "max_value")
    NAME_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    MIN_VALUE_FIELD_NUMBER: _ClassVar[int]
    MAX_VALUE_FIELD_NUMBER: _ClassVar[int]
    name: str
    text: str
    min_value: int
    max_value: int
    def __init__(self, name: _Optional[str] = ..., text: _Optional[str] = ..., min_value: _Optional[int] = ..., max_value: _Optional[int] = ...) -> None: ...

class CheckModelResponse(_message.Message):
    __slots__ = ("check", "origin")
    CHECK_FIELD_NUMBER: _ClassVar[int]
    ORIGIN_FIELD_NUMBER: _ClassVar[int]
    check: _signature_service_pb2.CheckInputsResponse
    origin: ModelOrigin
    def __init__(self, check: _Optional[_Union[_signature_service_pb2.CheckInputsResponse, _Mapping]] = ..., origin: _Optional[_Union[ModelOrigin, _Mapping]] = ...) -> None: ...

class CompareModelsRequest(_message.Message):
    __slots__ = ("old", "new", "max_growth_percent", "values")
    class ValuesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: ElementRange
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[ElementRange, _Mapping]] = ...) -> None: ...
    OLD_FIELD_NUMBER: _ClassVar[int]
    NEW_FIELD_NUMBER: _ClassVar[int]
    MAX_GROWTH_PERCENT_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    old: ModelSource
    new: ModelSource
    max_growth_percent: float
    values: _containers.MessageMap[str, ElementRange]
    def __init__(self, old: _Optional[_Union[ModelSource, _Mapping]] = ..., new: _Optional[_Union[ModelSource, _Mapping]] = ..., max_growth_percent: _Optional[float] = ..., values: _Optional[_Mapping[str, ElementRange]] = ...) -> None: ...

class ImportFromSourceRequest(_message.Message):
    __slots__ = ("model", "name", "values")
    class ValuesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: ElementRange
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[ElementRange, _Mapping]] = ...) -> None: ...
    MODEL_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    model: ModelSource
    name: str
    values: _containers.MessageMap[str, ElementRange]
    def __init__(self, model: _Optional[_Union[ModelSource, _Mapping]] = ..., name: _Optional[str] = ..., values: _Optional[_Mapping[str, ElementRange]] = ...) -> None: ...

class ElementRange(_message.Message):
    __slots__ = ("min", "max")
    MIN_FIELD_NUMBER: _ClassVar[int]
    MAX_FIELD_NUMBER: _ClassVar[int]
    min: int
    max: int
    def __init__(self, min: _Optional[int] = ..., max: _Optional[int] = ...) -> None: ...

class ImportFromSourceResponse(_message.Message):
    __slots__ = ("stored", "total", "signature", "origin", "diagnostics", "comparisons")
    class ComparisonsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: _comparison_pb2.CompareModelsResponse
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[_comparison_pb2.CompareModelsResponse, _Mapping]] = ...) -> None: ...
    STORED_FIELD_NUMBER: _ClassVar[int]
    TOTAL_FIELD_NUMBER: _ClassVar[int]
    SIGNATURE_FIELD_NUMBER: _ClassVar[int]
    ORIGIN_FIELD_NUMBER: _ClassVar[int]
    DIAGNOSTICS_FIELD_NUMBER: _ClassVar[int]
    COMPARISONS_FIELD_NUMBER: _ClassVar[int]
    stored: int
    total: _tensor_service_pb2.TensorTotals
    signature: _signature_service_pb2.Signature
    origin: ModelOrigin
    diagnostics: _containers.RepeatedCompositeFieldContainer[_tensor_pb2.Diagnostic]
    comparisons: _containers.MessageMap[str, _comparison_pb2.CompareModelsResponse]
    def __init__(self, stored: _Optional[int] = ..., total: _Optional[_Union[_tensor_service_pb2.TensorTotals, _Mapping]] = ..., signature: _Optional[_Union[_signature_service_pb2.Signature, _Mapping]] = ..., origin: _Optional[_Union[ModelOrigin, _Mapping]] = ..., diagnostics: _Optional[_Iterable[_Union[_tensor_pb2.Diagnostic, _Mapping]]] = ..., comparisons: _Optional[_Mapping[str, _comparison_pb2.CompareModelsResponse]] = ...) -> None: ...
