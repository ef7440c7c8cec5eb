from tensormeta.v1 import tensor_pb2 as _tensor_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Signature(_message.Message):
    __slots__ = ("inputs", "outputs", "symbols", "constraints", "findings", "peak_nbytes", "unchecked", "findings_by_node", "working_nbytes", "graph_digest", "argument_rules", "takes_other_inputs")
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    OUTPUTS_FIELD_NUMBER: _ClassVar[int]
    SYMBOLS_FIELD_NUMBER: _ClassVar[int]
    CONSTRAINTS_FIELD_NUMBER: _ClassVar[int]
    FINDINGS_FIELD_NUMBER: _ClassVar[int]
    PEAK_NBYTES_FIELD_NUMBER: _ClassVar[int]
    UNCHECKED_FIELD_NUMBER: _ClassVar[int]
    FINDINGS_BY_NODE_FIELD_NUMBER: _ClassVar[int]
    WORKING_NBYTES_FIELD_NUMBER: _ClassVar[int]
    GRAPH_DIGEST_FIELD_NUMBER: _ClassVar[int]
    ARGUMENT_RULES_FIELD_NUMBER: _ClassVar[int]
    TAKES_OTHER_INPUTS_FIELD_NUMBER: _ClassVar[int]
    inputs: _containers.RepeatedCompositeFieldContainer[Port]
    outputs: _containers.RepeatedCompositeFieldContainer[Port]
    symbols: _containers.RepeatedCompositeFieldContainer[_tensor_pb2.SymbolRange]
    constraints: _containers.RepeatedScalarFieldContainer[str]
    findings: _containers.RepeatedCompositeFieldContainer[_tensor_pb2.Finding]
    peak_nbytes: _containers.RepeatedScalarFieldContainer[str]
    unchecked: _containers.RepeatedCompositeFieldContainer[Unchecked]
    findings_by_node: _containers.RepeatedCompositeFieldContainer[_tensor_pb2.Finding]
    working_nbytes: _containers.RepeatedScalarFieldContainer[str]
    graph_digest: str
    argument_rules: _containers.RepeatedScalarFieldContainer[str]
    takes_other_inputs: bool
    def __init__(self, inputs: _Optional[_Iterable[_Union[Port, _Mapping]]] = ..., outputs: _Optional[_Iterable[_Union[Port, _Mapping]]] = ..., symbols: _Optional[_Iterable[_Union[_tensor_pb2.SymbolRange, _Mapping]]] = ..., constraints: _Optional[_Iterable[str]] = ..., findings: _Optional[_Iterable[_Union[_tensor_pb2.Finding, _Mapping]]] = ..., peak_nbytes: _Optional[_Iterable[str]] = ..., unchecked: _Optional[_Iterable[_Union[Unchecked, _Mapping]]] = ..., findings_by_node: _Optional[_Iterable[_Union[_tensor_pb2.Finding, _Mapping]]] = ..., working_nbytes: _Optional[_Iterable[str]] = ..., graph_digest: _Optional[str] = ..., argument_rules: _Optional[_Iterable[str]] = ..., takes_other_inputs: bool = ...) -> None: ...

class Unchecked(_message.Message):
    __slots__ = ("op", "node", "cause", "unless", "values", "more_nodes")
    OP_FIELD_NUMBER: _ClassVar[int]
    NODE_FIELD_NUMBER: _ClassVar[int]
    CAUSE_FIELD_NUMBER: _ClassVar[int]
    UNLESS_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    MORE_NODES_FIELD_NUMBER: _ClassVar[int]
    op: str
    node: str
    cause: str
    unless: str
    values: ValueLimit
    more_nodes: int
    def __init__(self, op: _Optional[str] = ..., node: _Optional[str] = ..., cause: _Optional[str] = ..., unless: _Optional[str] = ..., values: _Optional[_Union[ValueLimit, _Mapping]] = ..., more_nodes: _Optional[int] = ...) -> None: ...

class ValueLimit(_message.Message):
    __slots__ = ("input", "min", "max", "is_required")
    INPUT_FIELD_NUMBER: _ClassVar[int]
    MIN_FIELD_NUMBER: _ClassVar[int]
    MAX_FIELD_NUMBER: _ClassVar[int]
    IS_REQUIRED_FIELD_NUMBER: _ClassVar[int]
    input: str
    min: str
    max: str
    is_required: bool
    def __init__(self, input: _Optional[str] = ..., min: _Optional[str] = ..., max: _Optional[str] = ..., is_required: bool = ...) -> None: ...

class Port(_message.Message):
    __slots__ = ("name", "spec", "text", "unranked", "is_optional", "min_value", "max_value", "is_inferred", "is_range_assumed", "leeway")
    NAME_FIELD_NUMBER: _ClassVar[int]
    SPEC_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    UNRANKED_FIELD_NUMBER: _ClassVar[int]
    IS_OPTIONAL_FIELD_NUMBER: _ClassVar[int]
    MIN_VALUE_FIELD_NUMBER: _ClassVar[int]
    MAX_VALUE_FIELD_NUMBER: _ClassVar[int]
    IS_INFERRED_FIELD_NUMBER: _ClassVar[int]
    IS_RANGE_ASSUMED_FIELD_NUMBER: _ClassVar[int]
    LEEWAY_FIELD_NUMBER: _ClassVar[int]
    name: str
    spec: _tensor_pb2.TensorSpec
    text: str
    unranked: _tensor_pb2.Dtype
    is_optional: bool
    min_value: int
    max_value: int
    is_inferred: bool
    is_range_assumed: bool
    leeway: Leeway
    def __init__(self, name: _Optional[str] = ..., spec: _Optional[_Union[_tensor_pb2.TensorSpec, _Mapping]] = ..., text: _Optional[str] = ..., unranked: _Optional[_Union[_tensor_pb2.Dtype, str]] = ..., is_optional: bool = ..., min_value: _Optional[int] = ..., max_value: _Optional[int] = ..., is_inferred: bool = ..., is_range_assumed: bool = ..., leeway: _Optional[_Union[Leeway, _Mapping]] = ...) -> None: ...

class Leeway(_message.Message):
    __slots__ = ("other_dtypes", "is_dtype_assumed", "is_shape_assumed", "may_broadcast", "stand_ins", "waives_findings")
    OTHER_DTYPES_FIELD_NUMBER: _ClassVar[int]
    IS_DTYPE_ASSUMED_FIELD_NUMBER: _ClassVar[int]
    IS_SHAPE_ASSUMED_FIELD_NUMBER: _ClassVar[int]
    MAY_BROADCAST_FIELD_NUMBER: _ClassVar[int]
    STAND_INS_FIELD_NUMBER: _ClassVar[int]
    WAIVES_FINDINGS_FIELD_NUMBER: _ClassVar[int]
    other_dtypes: _containers.RepeatedScalarFieldContainer[_tensor_pb2.Dtype]
    is_dtype_assumed: bool
    is_shape_assumed: bool
    may_broadcast: bool
    stand_ins: _containers.RepeatedScalarFieldContainer[str]
    waives_findings: bool
    def __init__(self, other_dtypes: _Optional[_Iterable[_Union[_tensor_pb2.Dtype, str]]] = ..., is_dtype_assumed: bool = ..., is_shape_assumed: bool = ..., may_broadcast: bool = ..., stand_ins: _Optional[_Iterable[str]] = ..., waives_findings: bool = ...) -> None: ...

class PutSignatureRequest(_message.Message):
    __slots__ = ("name", "signature")
    NAME_FIELD_NUMBER: _ClassVar[int]
    SIGNATURE_FIELD_NUMBER: _ClassVar[int]
    name: str
    signature: Signature
    def __init__(self, name: _Optional[str] = ..., signature: _Optional[_Union[Signature, _Mapping]] = ...) -> None: ...

class PutSignatureResponse(_message.Message):
    __slots__ = ("signature",)
    SIGNATURE_FIELD_NUMBER: _ClassVar[int]
    signature: Signature
    def __init__(self, signature: _Optional[_Union[Signature, _Mapping]] = ...) -> None: ...

class GetSignatureRequest(_message.Message):
    __slots__ = ("name",)
    NAME_FIELD_NUMBER: _ClassVar[int]
    name: str
    def __init__(self, name: _Optional[str] = ...) -> None: ...

class GetSignatureResponse(_message.Message):
    __slots__ = ("signature",)
    SIGNATURE_FIELD_NUMBER: _ClassVar[int]
    signature: Signature
    def __init__(self, signature: _Optional[_Union[Signature, _Mapping]] = ...) -> None: ...

class ListSignaturesRequest(_message.Message):
    __slots__ = ("prefix", "page_size", "page_token")
    PREFIX_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    prefix: str
    page_size: int
    page_token: str
    def __init__(self, prefix: _Optional[str] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class ListSignaturesResponse(_message.Message):
    __slots__ = ("names", "next_page_token")
    NAMES_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    names: _containers.RepeatedScalarFieldContainer[str]
    next_page_token: str
    def __init__(self, names: _Optional[_Iterable[str]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class DeleteSignatureRequest(_message.Message):
    __slots__ = ("name", "allow_missing")
    NAME_FIELD_NUMBER: _ClassVar[int]
    ALLOW_MISSING_FIELD_NUMBER: _ClassVar[int]
    name: str
    allow_missing: bool
    def __init__(self, name: _Optional[str] = ..., allow_missing: bool = ...) -> None: ...

class DeleteSignatureResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class CheckInputsRequest(_message.Message):
    __slots__ = ("name", "signature", "inputs", "bindings", "outputs", "max_output_nbytes", "max_peak_nbytes", "max_working_nbytes")
    class BindingsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    NAME_FIELD_NUMBER: _ClassVar[int]
    SIGNATURE_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    BINDINGS_FIELD_NUMBER: _ClassVar[int]
    OUTPUTS_FIELD_NUMBER: _ClassVar[int]
    MAX_OUTPUT_NBYTES_FIELD_NUMBER: _ClassVar[int]
    MAX_PEAK_NBYTES_FIELD_NUMBER: _ClassVar[int]
    MAX_WORKING_NBYTES_FIELD_NUMBER: _ClassVar[int]
    name: str
    signature: Signature
    inputs: _containers.RepeatedCompositeFieldContainer[Input]
    bindings: _containers.ScalarMap[str, int]
    outputs: _containers.RepeatedScalarFieldContainer[str]
    max_output_nbytes: int
    max_peak_nbytes: int
    max_working_nbytes: int
    def __init__(self, name: _Optional[str] = ..., signature: _Optional[_Union[Signature, _Mapping]] = ..., inputs: _Optional[_Iterable[_Union[Input, _Mapping]]] = ..., bindings: _Optional[_Mapping[str, int]] = ..., outputs: _Optional[_Iterable[str]] = ..., max_output_nbytes: _Optional[int] = ..., max_peak_nbytes: _Optional[int] = ..., max_working_nbytes: _Optional[int] = ...) -> None: ...

class Input(_message.Message):
    __slots__ = ("name", "dtype", "dtype_name", "shape", "min_value", "max_value")
    NAME_FIELD_NUMBER: _ClassVar[int]
    DTYPE_FIELD_NUMBER: _ClassVar[int]
    DTYPE_NAME_FIELD_NUMBER: _ClassVar[int]
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    MIN_VALUE_FIELD_NUMBER: _ClassVar[int]
    MAX_VALUE_FIELD_NUMBER: _ClassVar[int]
    name: str
    dtype: _tensor_pb2.Dtype
    dtype_name: str
    shape: _containers.RepeatedScalarFieldContainer[int]
    min_value: int
    max_value: int
    def __init__(self, name: _Optional[str] = ..., dtype: _Optional[_Union[_tensor_pb2.Dtype, str]] = ..., dtype_name: _Optional[str] = ..., shape: _Optional[_Iterable[int]] = ..., min_value: _Optional[int] = ..., max_value: _Optional[int] = ...) -> None: ...

class CheckInputsResponse(_message.Message):
    __slots__ = ("bindings", "outputs", "input_nbytes", "output_nbytes", "unchecked", "peak_nbytes", "unchecked_values", "diagnostics", "working_nbytes")
    class BindingsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    BINDINGS_FIELD_NUMBER: _ClassVar[int]
    OUTPUTS_FIELD_NUMBER: _ClassVar[int]
    INPUT_NBYTES_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_NBYTES_FIELD_NUMBER: _ClassVar[int]
    UNCHECKED_FIELD_NUMBER: _ClassVar[int]
    PEAK_NBYTES_FIELD_NUMBER: _ClassVar[int]
    UNCHECKED_VALUES_FIELD_NUMBER: _ClassVar[int]
    DIAGNOSTICS_FIELD_NUMBER: _ClassVar[int]
    WORKING_NBYTES_FIELD_NUMBER: _ClassVar[int]
    bindings: _containers.ScalarMap[str, int]
    outputs: _containers.RepeatedCompositeFieldContainer[_tensor_pb2.NamedTensor]
    input_nbytes: _tensor_pb2.Quantity
    output_nbytes: _tensor_pb2.Quantity
    unchecked: _containers.RepeatedScalarFieldContainer[str]
    peak_nbytes: _tensor_pb2.Quantity
    unchecked_values: _containers.RepeatedScalarFieldContainer[str]
    diagnostics: _containers.RepeatedCompositeFieldContainer[_tensor_pb2.Diagnostic]
    working_nbytes: _tensor_pb2.Quantity
    def __init__(self, bindings: _Optional[_Mapping[str, int]] = ..., outputs: _Optional[_Iterable[_Union[_tensor_pb2.NamedTensor, _Mapping]]] = ..., input_nbytes: _Optional[_Union[_tensor_pb2.Quantity, _Mapping]] = ..., output_nbytes: _Optional[_Union[_tensor_pb2.Quantity, _Mapping]] = ..., unchecked: _Optional[_Iterable[str]] = ..., peak_nbytes: _Optional[_Union[_tensor_pb2.Quantity, _Mapping]] = ..., unchecked_values: _Optional[_Iterable[str]] = ..., diagnostics: _Optional[_Iterable[_Union[_tensor_pb2.Diagnostic, _Mapping]]] = ..., working_nbytes: _Optional[_Union[_tensor_pb2.Quantity, _Mapping]] = ...) -> None: ...
