from tensormeta.v1 import comparison_pb2 as _comparison_pb2
from tensormeta.v1 import error_pb2 as _error_pb2
from tensormeta.v1 import signature_service_pb2 as _signature_service_pb2
from tensormeta.v1 import tensor_pb2 as _tensor_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class CreateTensorRequest(_message.Message):
    __slots__ = ("name", "tensor")
    NAME_FIELD_NUMBER: _ClassVar[int]
    TENSOR_FIELD_NUMBER: _ClassVar[int]
    name: str
    tensor: _tensor_pb2.TensorRef
    def __init__(self, name: _Optional[str] = ..., tensor: _Optional[_Union[_tensor_pb2.TensorRef, _Mapping]] = ...) -> None: ...

class CreateTensorResponse(_message.Message):
    __slots__ = ("name", "spec")
    NAME_FIELD_NUMBER: _ClassVar[int]
    SPEC_FIELD_NUMBER: _ClassVar[int]
    name: str
    spec: _tensor_pb2.TensorSpec
    def __init__(self, name: _Optional[str] = ..., spec: _Optional[_Union[_tensor_pb2.TensorSpec, _Mapping]] = ...) -> None: ...

class BatchCreateTensorsRequest(_message.Message):
    __slots__ = ("requests", "replace_prefix")
    REQUESTS_FIELD_NUMBER: _ClassVar[int]
    REPLACE_PREFIX_FIELD_NUMBER: _ClassVar[int]
    requests: _containers.RepeatedCompositeFieldContainer[CreateTensorRequest]
    replace_prefix: str
    def __init__(self, requests: _Optional[_Iterable[_Union[CreateTensorRequest, _Mapping]]] = ..., replace_prefix: _Optional[str] = ...) -> None: ...

class BatchCreateTensorsResponse(_message.Message):
    __slots__ = ("stored",)
    STORED_FIELD_NUMBER: _ClassVar[int]
    stored: int
    def __init__(self, stored: _Optional[int] = ...) -> None: ...

class ImportModelRequest(_message.Message):
    __slots__ = ("replace_prefix", "tensors", "signatures", "commit", "models")
    REPLACE_PREFIX_FIELD_NUMBER: _ClassVar[int]
    TENSORS_FIELD_NUMBER: _ClassVar[int]
    SIGNATURES_FIELD_NUMBER: _ClassVar[int]
    COMMIT_FIELD_NUMBER: _ClassVar[int]
    MODELS_FIELD_NUMBER: _ClassVar[int]
    replace_prefix: str
    tensors: _containers.RepeatedCompositeFieldContainer[CreateTensorRequest]
    signatures: _containers.RepeatedCompositeFieldContainer[_signature_service_pb2.PutSignatureRequest]
    commit: bool
    models: _containers.RepeatedCompositeFieldContainer[ModelRecord]
    def __init__(self, replace_prefix: _Optional[str] = ..., tensors: _Optional[_Iterable[_Union[CreateTensorRequest, _Mapping]]] = ..., signatures: _Optional[_Iterable[_Union[_signature_service_pb2.PutSignatureRequest, _Mapping]]] = ..., commit: bool = ..., models: _Optional[_Iterable[_Union[ModelRecord, _Mapping]]] = ...) -> None: ...

class ModelRecord(_message.Message):
    __slots__ = ("name", "record")
    NAME_FIELD_NUMBER: _ClassVar[int]
    RECORD_FIELD_NUMBER: _ClassVar[int]
    name: str
    record: bytes
    def __init__(self, name: _Optional[str] = ..., record: _Optional[bytes] = ...) -> None: ...

class ImportModelResponse(_message.Message):
    __slots__ = ("stored", "comparisons")
    class ComparisonsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: _comparison_pb2.CompareModelsResponse
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[_comparison_pb2.CompareModelsResponse, _Mapping]] = ...) -> None: ...
    STORED_FIELD_NUMBER: _ClassVar[int]
    COMPARISONS_FIELD_NUMBER: _ClassVar[int]
    stored: int
    comparisons: _containers.MessageMap[str, _comparison_pb2.CompareModelsResponse]
    def __init__(self, stored: _Optional[int] = ..., comparisons: _Optional[_Mapping[str, _comparison_pb2.CompareModelsResponse]] = ...) -> None: ...

class ListTensorsRequest(_message.Message):
    __slots__ = ("prefix", "page_size", "page_token")
    PREFIX_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    prefix: str
    page_size: int
    page_token: str
    def __init__(self, prefix: _Optional[str] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class ListTensorsResponse(_message.Message):
    __slots__ = ("tensors", "next_page_token")
    TENSORS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    tensors: _containers.RepeatedCompositeFieldContainer[_tensor_pb2.NamedTensor]
    next_page_token: str
    def __init__(self, tensors: _Optional[_Iterable[_Union[_tensor_pb2.NamedTensor, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class SummarizeTensorsRequest(_message.Message):
    __slots__ = ("prefix", "group_depth")
    PREFIX_FIELD_NUMBER: _ClassVar[int]
    GROUP_DEPTH_FIELD_NUMBER: _ClassVar[int]
    prefix: str
    group_depth: int
    def __init__(self, prefix: _Optional[str] = ..., group_depth: _Optional[int] = ...) -> None: ...

class SummarizeTensorsResponse(_message.Message):
    __slots__ = ("total", "by_dtype", "by_group", "diagnostics")
    class ByDtypeEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: TensorTotals
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[TensorTotals, _Mapping]] = ...) -> None: ...
    class ByGroupEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: TensorTotals
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[TensorTotals, _Mapping]] = ...) -> None: ...
    TOTAL_FIELD_NUMBER: _ClassVar[int]
    BY_DTYPE_FIELD_NUMBER: _ClassVar[int]
    BY_GROUP_FIELD_NUMBER: _ClassVar[int]
    DIAGNOSTICS_FIELD_NUMBER: _ClassVar[int]
    total: TensorTotals
    by_dtype: _containers.MessageMap[str, TensorTotals]
    by_group: _containers.MessageMap[str, TensorTotals]
    diagnostics: _containers.RepeatedCompositeFieldContainer[_tensor_pb2.Diagnostic]
    def __init__(self, total: _Optional[_Union[TensorTotals, _Mapping]] = ..., by_dtype: _Optional[_Mapping[str, TensorTotals]] = ..., by_group: _Optional[_Mapping[str, TensorTotals]] = ..., diagnostics: _Optional[_Iterable[_Union[_tensor_pb2.Diagnostic, _Mapping]]] = ...) -> None: ...

class TensorTotals(_message.Message):
    __slots__ = ("count", "numel", "nbytes")
    COUNT_FIELD_NUMBER: _ClassVar[int]
    NUMEL_FIELD_NUMBER: _ClassVar[int]
    NBYTES_FIELD_NUMBER: _ClassVar[int]
    count: int
    numel: _tensor_pb2.Quantity
    nbytes: _tensor_pb2.Quantity
    def __init__(self, count: _Optional[int] = ..., numel: _Optional[_Union[_tensor_pb2.Quantity, _Mapping]] = ..., nbytes: _Optional[_Union[_tensor_pb2.Quantity, _Mapping]] = ...) -> None: ...

class DeleteTensorRequest(_message.Message):
    __slots__ = ("name", "allow_missing")
    NAME_FIELD_NUMBER: _ClassVar[int]
    ALLOW_MISSING_FIELD_NUMBER: _ClassVar[int]
    name: str
    allow_missing: bool
    def __init__(self, name: _Optional[str] = ..., allow_missing: bool = ...) -> None: ...

class DeleteTensorResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class PurgeTensorsRequest(_message.Message):
    __slots__ = ("prefix",)
    PREFIX_FIELD_NUMBER: _ClassVar[int]
    prefix: str
    def __init__(self, prefix: _Optional[str] = ...) -> None: ...

class PurgeTensorsResponse(_message.Message):
    __slots__ = ("deleted",)
    DELETED_FIELD_NUMBER: _ClassVar[int]
    deleted: int
    def __init__(self, deleted: _Optional[int] = ...) -> None: ...

class DescribeRequest(_message.Message):
    __slots__ = ("tensor",)
    TENSOR_FIELD_NUMBER: _ClassVar[int]
    tensor: _tensor_pb2.TensorRef
    def __init__(self, tensor: _Optional[_Union[_tensor_pb2.TensorRef, _Mapping]] = ...) -> None: ...

class DescribeResponse(_message.Message):
    __slots__ = ("spec", "text", "rank", "numel", "element_bits", "nbytes", "storage_nbytes", "dim_order", "shape_dynamism", "is_contiguous", "is_channels_last", "is_non_overlapping_and_dense")
    SPEC_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    RANK_FIELD_NUMBER: _ClassVar[int]
    NUMEL_FIELD_NUMBER: _ClassVar[int]
    ELEMENT_BITS_FIELD_NUMBER: _ClassVar[int]
    NBYTES_FIELD_NUMBER: _ClassVar[int]
    STORAGE_NBYTES_FIELD_NUMBER: _ClassVar[int]
    DIM_ORDER_FIELD_NUMBER: _ClassVar[int]
    SHAPE_DYNAMISM_FIELD_NUMBER: _ClassVar[int]
    IS_CONTIGUOUS_FIELD_NUMBER: _ClassVar[int]
    IS_CHANNELS_LAST_FIELD_NUMBER: _ClassVar[int]
    IS_NON_OVERLAPPING_AND_DENSE_FIELD_NUMBER: _ClassVar[int]
    spec: _tensor_pb2.TensorSpec
    text: str
    rank: int
    numel: _tensor_pb2.Quantity
    element_bits: int
    nbytes: _tensor_pb2.Quantity
    storage_nbytes: _tensor_pb2.Quantity
    dim_order: _containers.RepeatedScalarFieldContainer[int]
    shape_dynamism: _tensor_pb2.ShapeDynamism
    is_contiguous: _tensor_pb2.Truth
    is_channels_last: _tensor_pb2.Truth
    is_non_overlapping_and_dense: _tensor_pb2.Truth
    def __init__(self, spec: _Optional[_Union[_tensor_pb2.TensorSpec, _Mapping]] = ..., text: _Optional[str] = ..., rank: _Optional[int] = ..., numel: _Optional[_Union[_tensor_pb2.Quantity, _Mapping]] = ..., element_bits: _Optional[int] = ..., nbytes: _Optional[_Union[_tensor_pb2.Quantity, _Mapping]] = ..., storage_nbytes: _Optional[_Union[_tensor_pb2.Quantity, _Mapping]] = ..., dim_order: _Optional[_Iterable[int]] = ..., shape_dynamism: _Optional[_Union[_tensor_pb2.ShapeDynamism, str]] = ..., is_contiguous: _Optional[_Union[_tensor_pb2.Truth, str]] = ..., is_channels_last: _Optional[_Union[_tensor_pb2.Truth, str]] = ..., is_non_overlapping_and_dense: _Optional[_Union[_tensor_pb2.Truth, str]] = ...) -> None: ...

class GetShapeRequest(_message.Message):
    __slots__ = ("tensor", "dim", "legacy_no_scalars")
    TENSOR_FIELD_NUMBER: _ClassVar[int]
    DIM_FIELD_NUMBER: _ClassVar[int]
    LEGACY_NO_SCALARS_FIELD_NUMBER: _ClassVar[int]
    tensor: _tensor_pb2.TensorRef
    dim: int
    legacy_no_scalars: bool
    def __init__(self, tensor: _Optional[_Union[_tensor_pb2.TensorRef, _Mapping]] = ..., dim: _Optional[int] = ..., legacy_no_scalars: bool = ...) -> None: ...

class GetShapeResponse(_message.Message):
    __slots__ = ("shape",)
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    shape: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, shape: _Optional[_Iterable[int]] = ...) -> None: ...

class GetStridesRequest(_message.Message):
    __slots__ = ("tensor", "dim", "legacy_no_scalars")
    TENSOR_FIELD_NUMBER: _ClassVar[int]
    DIM_FIELD_NUMBER: _ClassVar[int]
    LEGACY_NO_SCALARS_FIELD_NUMBER: _ClassVar[int]
    tensor: _tensor_pb2.TensorRef
    dim: int
    legacy_no_scalars: bool
    def __init__(self, tensor: _Optional[_Union[_tensor_pb2.TensorRef, _Mapping]] = ..., dim: _Optional[int] = ..., legacy_no_scalars: bool = ...) -> None: ...

class GetStridesResponse(_message.Message):
    __slots__ = ("strides",)
    STRIDES_FIELD_NUMBER: _ClassVar[int]
    strides: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, strides: _Optional[_Iterable[int]] = ...) -> None: ...

class GetDtypeRequest(_message.Message):
    __slots__ = ("tensor",)
    TENSOR_FIELD_NUMBER: _ClassVar[int]
    tensor: _tensor_pb2.TensorRef
    def __init__(self, tensor: _Optional[_Union[_tensor_pb2.TensorRef, _Mapping]] = ...) -> None: ...

class GetDtypeResponse(_message.Message):
    __slots__ = ("dtype", "name", "element_bits")
    DTYPE_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    ELEMENT_BITS_FIELD_NUMBER: _ClassVar[int]
    dtype: _tensor_pb2.Dtype
    name: str
    element_bits: int
    def __init__(self, dtype: _Optional[_Union[_tensor_pb2.Dtype, str]] = ..., name: _Optional[str] = ..., element_bits: _Optional[int] = ...) -> None: ...

class GetNbytesRequest(_message.Message):
    __slots__ = ("tensor",)
    TENSOR_FIELD_NUMBER: _ClassVar[int]
    tensor: _tensor_pb2.TensorRef
    def __init__(self, tensor: _Optional[_Union[_tensor_pb2.TensorRef, _Mapping]] = ...) -> None: ...

class GetNbytesResponse(_message.Message):
    __slots__ = ("nbytes", "storage_nbytes")
    NBYTES_FIELD_NUMBER: _ClassVar[int]
    STORAGE_NBYTES_FIELD_NUMBER: _ClassVar[int]
    nbytes: _tensor_pb2.Quantity
    storage_nbytes: _tensor_pb2.Quantity
    def __init__(self, nbytes: _Optional[_Union[_tensor_pb2.Quantity, _Mapping]] = ..., storage_nbytes: _Optional[_Union[_tensor_pb2.Quantity, _Mapping]] = ...) -> None: ...

class ValidateExpandRequest(_message.Message):
    __slots__ = ("tensor", "shape", "sym_shape", "symbols")
    TENSOR_FIELD_NUMBER: _ClassVar[int]
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    SYM_SHAPE_FIELD_NUMBER: _ClassVar[int]
    SYMBOLS_FIELD_NUMBER: _ClassVar[int]
    tensor: _tensor_pb2.TensorRef
    shape: _containers.RepeatedScalarFieldContainer[int]
    sym_shape: _containers.RepeatedScalarFieldContainer[str]
    symbols: _containers.RepeatedCompositeFieldContainer[_tensor_pb2.SymbolRange]
    def __init__(self, tensor: _Optional[_Union[_tensor_pb2.TensorRef, _Mapping]] = ..., shape: _Optional[_Iterable[int]] = ..., sym_shape: _Optional[_Iterable[str]] = ..., symbols: _Optional[_Iterable[_Union[_tensor_pb2.SymbolRange, _Mapping]]] = ...) -> None: ...

class ValidateExpandResponse(_message.Message):
    __slots__ = ("spec",)
    SPEC_FIELD_NUMBER: _ClassVar[int]
    spec: _tensor_pb2.TensorSpec
    def __init__(self, spec: _Optional[_Union[_tensor_pb2.TensorSpec, _Mapping]] = ...) -> None: ...

class EvaluateRequest(_message.Message):
    __slots__ = ("program", "inputs", "symbols", "bindings", "trace", "return_partial", "constraints", "find_conditions", "constants")
    class InputsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: _tensor_pb2.TensorRef
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[_tensor_pb2.TensorRef, _Mapping]] = ...) -> None: ...
    class BindingsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    class ConstantsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    PROGRAM_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    SYMBOLS_FIELD_NUMBER: _ClassVar[int]
    BINDINGS_FIELD_NUMBER: _ClassVar[int]
    TRACE_FIELD_NUMBER: _ClassVar[int]
    RETURN_PARTIAL_FIELD_NUMBER: _ClassVar[int]
    CONSTRAINTS_FIELD_NUMBER: _ClassVar[int]
    FIND_CONDITIONS_FIELD_NUMBER: _ClassVar[int]
    CONSTANTS_FIELD_NUMBER: _ClassVar[int]
    program: str
    inputs: _containers.MessageMap[str, _tensor_pb2.TensorRef]
    symbols: _containers.RepeatedCompositeFieldContainer[_tensor_pb2.SymbolRange]
    bindings: _containers.ScalarMap[str, int]
    trace: bool
    return_partial: bool
    constraints: _containers.RepeatedScalarFieldContainer[str]
    find_conditions: bool
    constants: _containers.ScalarMap[str, str]
    def __init__(self, program: _Optional[str] = ..., inputs: _Optional[_Mapping[str, _tensor_pb2.TensorRef]] = ..., symbols: _Optional[_Iterable[_Union[_tensor_pb2.SymbolRange, _Mapping]]] = ..., bindings: _Optional[_Mapping[str, int]] = ..., trace: bool = ..., return_partial: bool = ..., constraints: _Optional[_Iterable[str]] = ..., find_conditions: bool = ..., constants: _Optional[_Mapping[str, str]] = ...) -> None: ...

class EvaluateResponse(_message.Message):
    __slots__ = ("values", "steps", "error", "findings", "is_tuple", "peak_nbytes")
    VALUES_FIELD_NUMBER: _ClassVar[int]
    STEPS_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    FINDINGS_FIELD_NUMBER: _ClassVar[int]
    IS_TUPLE_FIELD_NUMBER: _ClassVar[int]
    PEAK_NBYTES_FIELD_NUMBER: _ClassVar[int]
    values: _containers.RepeatedCompositeFieldContainer[Value]
    steps: _containers.RepeatedCompositeFieldContainer[Step]
    error: _error_pb2.ErrorDetail
    findings: _containers.RepeatedCompositeFieldContainer[_tensor_pb2.Finding]
    is_tuple: bool
    peak_nbytes: _tensor_pb2.Quantity
    def __init__(self, values: _Optional[_Iterable[_Union[Value, _Mapping]]] = ..., steps: _Optional[_Iterable[_Union[Step, _Mapping]]] = ..., error: _Optional[_Union[_error_pb2.ErrorDetail, _Mapping]] = ..., findings: _Optional[_Iterable[_Union[_tensor_pb2.Finding, _Mapping]]] = ..., is_tuple: bool = ..., peak_nbytes: _Optional[_Union[_tensor_pb2.Quantity, _Mapping]] = ...) -> None: ...

class Value(_message.Message):
    __slots__ = ("tensor", "integer", "truth", "dtype", "real", "aliases_input")
    TENSOR_FIELD_NUMBER: _ClassVar[int]
    INTEGER_FIELD_NUMBER: _ClassVar[int]
    TRUTH_FIELD_NUMBER: _ClassVar[int]
    DTYPE_FIELD_NUMBER: _ClassVar[int]
    REAL_FIELD_NUMBER: _ClassVar[int]
    ALIASES_INPUT_FIELD_NUMBER: _ClassVar[int]
    tensor: _tensor_pb2.TensorSpec
    integer: _tensor_pb2.Quantity
    truth: _tensor_pb2.Truth
    dtype: _tensor_pb2.Dtype
    real: float
    aliases_input: _tensor_pb2.Truth
    def __init__(self, tensor: _Optional[_Union[_tensor_pb2.TensorSpec, _Mapping]] = ..., integer: _Optional[_Union[_tensor_pb2.Quantity, _Mapping]] = ..., truth: _Optional[_Union[_tensor_pb2.Truth, str]] = ..., dtype: _Optional[_Union[_tensor_pb2.Dtype, str]] = ..., real: _Optional[float] = ..., aliases_input: _Optional[_Union[_tensor_pb2.Truth, str]] = ...) -> None: ...

class Step(_message.Message):
    __slots__ = ("op", "line", "column", "inputs", "outputs", "copies")
    OP_FIELD_NUMBER: _ClassVar[int]
    LINE_FIELD_NUMBER: _ClassVar[int]
    COLUMN_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    OUTPUTS_FIELD_NUMBER: _ClassVar[int]
    COPIES_FIELD_NUMBER: _ClassVar[int]
    op: str
    line: int
    column: int
    inputs: _containers.RepeatedCompositeFieldContainer[Value]
    outputs: _containers.RepeatedCompositeFieldContainer[Value]
    copies: _tensor_pb2.Truth
    def __init__(self, op: _Optional[str] = ..., line: _Optional[int] = ..., column: _Optional[int] = ..., inputs: _Optional[_Iterable[_Union[Value, _Mapping]]] = ..., outputs: _Optional[_Iterable[_Union[Value, _Mapping]]] = ..., copies: _Optional[_Union[_tensor_pb2.Truth, str]] = ...) -> None: ...

class Question(_message.Message):
    __slots__ = ("describe", "get_shape", "get_strides", "get_dtype", "get_nbytes", "validate_expand", "evaluate", "check_inputs")
    DESCRIBE_FIELD_NUMBER: _ClassVar[int]
    GET_SHAPE_FIELD_NUMBER: _ClassVar[int]
    GET_STRIDES_FIELD_NUMBER: _ClassVar[int]
    GET_DTYPE_FIELD_NUMBER: _ClassVar[int]
    GET_NBYTES_FIELD_NUMBER: _ClassVar[int]
    VALIDATE_EXPAND_FIELD_NUMBER: _ClassVar[int]
    EVALUATE_FIELD_NUMBER: _ClassVar[int]
    CHECK_INPUTS_FIELD_NUMBER: _ClassVar[int]
    describe: DescribeRequest
    get_shape: GetShapeRequest
    get_strides: GetStridesRequest
    get_dtype: GetDtypeRequest
    get_nbytes: GetNbytesRequest
    validate_expand: ValidateExpandRequest
    evaluate: EvaluateRequest
    check_inputs: _signature_service_pb2.CheckInputsRequest
    def __init__(self, describe: _Optional[_Union[DescribeRequest, _Mapping]] = ..., get_shape: _Optional[_Union[GetShapeRequest, _Mapping]] = ..., get_strides: _Optional[_Union[GetStridesRequest, _Mapping]] = ..., get_dtype: _Optional[_Union[GetDtypeRequest, _Mapping]] = ..., get_nbytes: _Optional[_Union[GetNbytesRequest, _Mapping]] = ..., validate_expand: _Optional[_Union[ValidateExpandRequest, _Mapping]] = ..., evaluate: _Optional[_Union[EvaluateRequest, _Mapping]] = ..., check_inputs: _Optional[_Union[_signature_service_pb2.CheckInputsRequest, _Mapping]] = ...) -> None: ...

class Answer(_message.Message):
    __slots__ = ("describe", "get_shape", "get_strides", "get_dtype", "get_nbytes", "validate_expand", "evaluate", "check_inputs", "error")
    DESCRIBE_FIELD_NUMBER: _ClassVar[int]
    GET_SHAPE_FIELD_NUMBER: _ClassVar[int]
    GET_STRIDES_FIELD_NUMBER: _ClassVar[int]
    GET_DTYPE_FIELD_NUMBER: _ClassVar[int]
    GET_NBYTES_FIELD_NUMBER: _ClassVar[int]
    VALIDATE_EXPAND_FIELD_NUMBER: _ClassVar[int]
    EVALUATE_FIELD_NUMBER: _ClassVar[int]
    CHECK_INPUTS_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    describe: DescribeResponse
    get_shape: GetShapeResponse
    get_strides: GetStridesResponse
    get_dtype: GetDtypeResponse
    get_nbytes: GetNbytesResponse
    validate_expand: ValidateExpandResponse
    evaluate: EvaluateResponse
    check_inputs: _signature_service_pb2.CheckInputsResponse
    error: _error_pb2.ErrorDetail
    def __init__(self, describe: _Optional[_Union[DescribeResponse, _Mapping]] = ..., get_shape: _Optional[_Union[GetShapeResponse, _Mapping]] = ..., get_strides: _Optional[_Union[GetStridesResponse, _Mapping]] = ..., get_dtype: _Optional[_Union[GetDtypeResponse, _Mapping]] = ..., get_nbytes: _Optional[_Union[GetNbytesResponse, _Mapping]] = ..., validate_expand: _Optional[_Union[ValidateExpandResponse, _Mapping]] = ..., evaluate: _Optional[_Union[EvaluateResponse, _Mapping]] = ..., check_inputs: _Optional[_Union[_signature_service_pb2.CheckInputsResponse, _Mapping]] = ..., error: _Optional[_Union[_error_pb2.ErrorDetail, _Mapping]] = ...) -> None: ...

class QueryRequest(_message.Message):
    __slots__ = ("questions",)
    QUESTIONS_FIELD_NUMBER: _ClassVar[int]
    questions: _containers.RepeatedCompositeFieldContainer[Question]
    def __init__(self, questions: _Optional[_Iterable[_Union[Question, _Mapping]]] = ...) -> None: ...

class QueryResponse(_message.Message):
    __slots__ = ("answers",)
    ANSWERS_FIELD_NUMBER: _ClassVar[int]
    answers: _containers.RepeatedCompositeFieldContainer[Answer]
    def __init__(self, answers: _Optional[_Iterable[_Union[Answer, _Mapping]]] = ...) -> None: ...

class StreamQueryRequest(_message.Message):
    __slots__ = ("questions",)
    QUESTIONS_FIELD_NUMBER: _ClassVar[int]
    questions: _containers.RepeatedCompositeFieldContainer[Question]
    def __init__(self, questions: _Optional[_Iterable[_Union[Question, _Mapping]]] = ...) -> None: ...

class StreamQueryResponse(_message.Message):
    __slots__ = ("answers",)
    ANSWERS_FIELD_NUMBER: _ClassVar[int]
    answers: _containers.RepeatedCompositeFieldContainer[Answer]
    def __init__(self, answers: _Optional[_Iterable[_Union[Answer, _Mapping]]] = ...) -> None: ...

class GetCapabilitiesRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class GetCapabilitiesResponse(_message.Message):
    __slots__ = ("version", "limits", "ops")
    class LimitsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    VERSION_FIELD_NUMBER: _ClassVar[int]
    LIMITS_FIELD_NUMBER: _ClassVar[int]
    OPS_FIELD_NUMBER: _ClassVar[int]
    version: str
    limits: _containers.ScalarMap[str, int]
    ops: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, version: _Optional[str] = ..., limits: _Optional[_Mapping[str, int]] = ..., ops: _Optional[_Iterable[str]] = ...) -> None: ...
