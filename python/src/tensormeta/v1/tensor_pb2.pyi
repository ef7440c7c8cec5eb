from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Dtype(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    DTYPE_UNSPECIFIED: _ClassVar[Dtype]
    DTYPE_BOOL: _ClassVar[Dtype]
    DTYPE_UINT8: _ClassVar[Dtype]
    DTYPE_UINT16: _ClassVar[Dtype]
    DTYPE_UINT32: _ClassVar[Dtype]
    DTYPE_UINT64: _ClassVar[Dtype]
    DTYPE_INT8: _ClassVar[Dtype]
    DTYPE_INT16: _ClassVar[Dtype]
    DTYPE_INT32: _ClassVar[Dtype]
    DTYPE_INT64: _ClassVar[Dtype]
    DTYPE_FLOAT16: _ClassVar[Dtype]
    DTYPE_BFLOAT16: _ClassVar[Dtype]
    DTYPE_FLOAT32: _ClassVar[Dtype]
    DTYPE_FLOAT64: _ClassVar[Dtype]
    DTYPE_COMPLEX32: _ClassVar[Dtype]
    DTYPE_COMPLEX64: _ClassVar[Dtype]
    DTYPE_COMPLEX128: _ClassVar[Dtype]
    DTYPE_FLOAT8_E4M3FN: _ClassVar[Dtype]
    DTYPE_FLOAT8_E4M3FNUZ: _ClassVar[Dtype]
    DTYPE_FLOAT8_E5M2: _ClassVar[Dtype]
    DTYPE_FLOAT8_E5M2FNUZ: _ClassVar[Dtype]
    DTYPE_FLOAT8_E8M0FNU: _ClassVar[Dtype]
    DTYPE_FLOAT4_E2M1FN_X2: _ClassVar[Dtype]
    DTYPE_QINT8: _ClassVar[Dtype]
    DTYPE_QUINT8: _ClassVar[Dtype]
    DTYPE_QINT32: _ClassVar[Dtype]
    DTYPE_FLOAT6_E2M3FN: _ClassVar[Dtype]
    DTYPE_FLOAT6_E3M2FN: _ClassVar[Dtype]
    DTYPE_FLOAT4_E2M1FN: _ClassVar[Dtype]
    DTYPE_INT4: _ClassVar[Dtype]
    DTYPE_UINT4: _ClassVar[Dtype]
    DTYPE_INT2: _ClassVar[Dtype]
    DTYPE_UINT2: _ClassVar[Dtype]
    DTYPE_STRING: _ClassVar[Dtype]
    DTYPE_QUINT4X2: _ClassVar[Dtype]
    DTYPE_QUINT2X4: _ClassVar[Dtype]
    DTYPE_BITS1X8: _ClassVar[Dtype]
    DTYPE_BITS2X4: _ClassVar[Dtype]
    DTYPE_BITS4X2: _ClassVar[Dtype]
    DTYPE_BITS8: _ClassVar[Dtype]
    DTYPE_BITS16: _ClassVar[Dtype]
    DTYPE_BCOMPLEX32: _ClassVar[Dtype]
    DTYPE_Q4_0: _ClassVar[Dtype]
    DTYPE_Q4_1: _ClassVar[Dtype]
    DTYPE_Q5_0: _ClassVar[Dtype]
    DTYPE_Q5_1: _ClassVar[Dtype]
    DTYPE_Q8_0: _ClassVar[Dtype]
    DTYPE_Q8_1: _ClassVar[Dtype]
    DTYPE_Q2_K: _ClassVar[Dtype]
    DTYPE_Q3_K: _ClassVar[Dtype]
    DTYPE_Q4_K: _ClassVar[Dtype]
    DTYPE_Q5_K: _ClassVar[Dtype]
    DTYPE_Q6_K: _ClassVar[Dtype]
    DTYPE_Q8_K: _ClassVar[Dtype]
    DTYPE_IQ2_XXS: _ClassVar[Dtype]
    DTYPE_IQ2_XS: _ClassVar[Dtype]
    DTYPE_IQ3_XXS: _ClassVar[Dtype]
    DTYPE_IQ1_S: _ClassVar[Dtype]
    DTYPE_IQ4_NL: _ClassVar[Dtype]
    DTYPE_IQ3_S: _ClassVar[Dtype]
    DTYPE_IQ2_S: _ClassVar[Dtype]
    DTYPE_IQ4_XS: _ClassVar[Dtype]
    DTYPE_IQ1_M: _ClassVar[Dtype]
    DTYPE_TQ1_0: _ClassVar[Dtype]
    DTYPE_TQ2_0: _ClassVar[Dtype]
    DTYPE_MXFP4: _ClassVar[Dtype]
    DTYPE_NVFP4: _ClassVar[Dtype]
    DTYPE_Q1_0: _ClassVar[Dtype]
    DTYPE_Q2_0: _ClassVar[Dtype]

class MemoryFormat(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    MEMORY_FORMAT_UNSPECIFIED: _ClassVar[MemoryFormat]
    MEMORY_FORMAT_CONTIGUOUS: _ClassVar[MemoryFormat]
    MEMORY_FORMAT_CHANNELS_LAST: _ClassVar[MemoryFormat]
    MEMORY_FORMAT_CHANNELS_LAST_3D: _ClassVar[MemoryFormat]

class ShapeDynamism(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    SHAPE_DYNAMISM_UNSPECIFIED: _ClassVar[ShapeDynamism]
    SHAPE_DYNAMISM_STATIC: _ClassVar[ShapeDynamism]
    SHAPE_DYNAMISM_DYNAMIC_BOUND: _ClassVar[ShapeDynamism]
    SHAPE_DYNAMISM_DYNAMIC_UNBOUND: _ClassVar[ShapeDynamism]

class Truth(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    TRUTH_UNSPECIFIED: _ClassVar[Truth]
    TRUTH_ALWAYS: _ClassVar[Truth]
    TRUTH_NEVER: _ClassVar[Truth]
    TRUTH_DEPENDS: _ClassVar[Truth]
DTYPE_UNSPECIFIED: Dtype
DTYPE_BOOL: Dtype
DTYPE_UINT8: Dtype
DTYPE_UINT16: Dtype
DTYPE_UINT32: Dtype
DTYPE_UINT64: Dtype
DTYPE_INT8: Dtype
DTYPE_INT16: Dtype
DTYPE_INT32: Dtype
DTYPE_INT64: Dtype
DTYPE_FLOAT16: Dtype
DTYPE_BFLOAT16: Dtype
DTYPE_FLOAT32: Dtype
DTYPE_FLOAT64: Dtype
DTYPE_COMPLEX32: Dtype
DTYPE_COMPLEX64: Dtype
DTYPE_COMPLEX128: Dtype
DTYPE_FLOAT8_E4M3FN: Dtype
DTYPE_FLOAT8_E4M3FNUZ: Dtype
DTYPE_FLOAT8_E5M2: Dtype
DTYPE_FLOAT8_E5M2FNUZ: Dtype
DTYPE_FLOAT8_E8M0FNU: Dtype
DTYPE_FLOAT4_E2M1FN_X2: Dtype
DTYPE_QINT8: Dtype
DTYPE_QUINT8: Dtype
DTYPE_QINT32: Dtype
DTYPE_FLOAT6_E2M3FN: Dtype
DTYPE_FLOAT6_E3M2FN: Dtype
DTYPE_FLOAT4_E2M1FN: Dtype
DTYPE_INT4: Dtype
DTYPE_UINT4: Dtype
DTYPE_INT2: Dtype
DTYPE_UINT2: Dtype
DTYPE_STRING: Dtype
DTYPE_QUINT4X2: Dtype
DTYPE_QUINT2X4: Dtype
DTYPE_BITS1X8: Dtype
DTYPE_BITS2X4: Dtype
DTYPE_BITS4X2: Dtype
DTYPE_BITS8: Dtype
DTYPE_BITS16: Dtype
DTYPE_BCOMPLEX32: Dtype
DTYPE_Q4_0: Dtype
DTYPE_Q4_1: Dtype
DTYPE_Q5_0: Dtype
DTYPE_Q5_1: Dtype
DTYPE_Q8_0: Dtype
DTYPE_Q8_1: Dtype
DTYPE_Q2_K: Dtype
DTYPE_Q3_K: Dtype
DTYPE_Q4_K: Dtype
DTYPE_Q5_K: Dtype
DTYPE_Q6_K: Dtype
DTYPE_Q8_K: Dtype
DTYPE_IQ2_XXS: Dtype
DTYPE_IQ2_XS: Dtype
DTYPE_IQ3_XXS: Dtype
DTYPE_IQ1_S: Dtype
DTYPE_IQ4_NL: Dtype
DTYPE_IQ3_S: Dtype
DTYPE_IQ2_S: Dtype
DTYPE_IQ4_XS: Dtype
DTYPE_IQ1_M: Dtype
DTYPE_TQ1_0: Dtype
DTYPE_TQ2_0: Dtype
DTYPE_MXFP4: Dtype
DTYPE_NVFP4: Dtype
DTYPE_Q1_0: Dtype
DTYPE_Q2_0: Dtype
MEMORY_FORMAT_UNSPECIFIED: MemoryFormat
MEMORY_FORMAT_CONTIGUOUS: MemoryFormat
MEMORY_FORMAT_CHANNELS_LAST: MemoryFormat
MEMORY_FORMAT_CHANNELS_LAST_3D: MemoryFormat
SHAPE_DYNAMISM_UNSPECIFIED: ShapeDynamism
SHAPE_DYNAMISM_STATIC: ShapeDynamism
SHAPE_DYNAMISM_DYNAMIC_BOUND: ShapeDynamism
SHAPE_DYNAMISM_DYNAMIC_UNBOUND: ShapeDynamism
TRUTH_UNSPECIFIED: Truth
TRUTH_ALWAYS: Truth
TRUTH_NEVER: Truth
TRUTH_DEPENDS: Truth

class SymbolRange(_message.Message):
    __slots__ = ("name", "min", "max")
    NAME_FIELD_NUMBER: _ClassVar[int]
    MIN_FIELD_NUMBER: _ClassVar[int]
    MAX_FIELD_NUMBER: _ClassVar[int]
    name: str
    min: int
    max: int
    def __init__(self, name: _Optional[str] = ..., min: _Optional[int] = ..., max: _Optional[int] = ...) -> None: ...

class Quantity(_message.Message):
    __slots__ = ("value", "expr", "lower_bound", "upper_bound")
    VALUE_FIELD_NUMBER: _ClassVar[int]
    EXPR_FIELD_NUMBER: _ClassVar[int]
    LOWER_BOUND_FIELD_NUMBER: _ClassVar[int]
    UPPER_BOUND_FIELD_NUMBER: _ClassVar[int]
    value: int
    expr: str
    lower_bound: int
    upper_bound: int
    def __init__(self, value: _Optional[int] = ..., expr: _Optional[str] = ..., lower_bound: _Optional[int] = ..., upper_bound: _Optional[int] = ...) -> None: ...

class TensorSpec(_message.Message):
    __slots__ = ("dtype", "shape", "sym_shape", "strides", "sym_strides", "dim_order", "memory_format", "storage_offset", "sym_storage_offset", "symbols", "buffer_nbytes", "sym_buffer_nbytes")
    DTYPE_FIELD_NUMBER: _ClassVar[int]
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    SYM_SHAPE_FIELD_NUMBER: _ClassVar[int]
    STRIDES_FIELD_NUMBER: _ClassVar[int]
    SYM_STRIDES_FIELD_NUMBER: _ClassVar[int]
    DIM_ORDER_FIELD_NUMBER: _ClassVar[int]
    MEMORY_FORMAT_FIELD_NUMBER: _ClassVar[int]
    STORAGE_OFFSET_FIELD_NUMBER: _ClassVar[int]
    SYM_STORAGE_OFFSET_FIELD_NUMBER: _ClassVar[int]
    SYMBOLS_FIELD_NUMBER: _ClassVar[int]
    BUFFER_NBYTES_FIELD_NUMBER: _ClassVar[int]
    SYM_BUFFER_NBYTES_FIELD_NUMBER: _ClassVar[int]
    dtype: Dtype
    shape: _containers.RepeatedScalarFieldContainer[int]
    sym_shape: _containers.RepeatedScalarFieldContainer[str]
    strides: _containers.RepeatedScalarFieldContainer[int]
    sym_strides: _containers.RepeatedScalarFieldContainer[str]
    dim_order: _containers.RepeatedScalarFieldContainer[int]
    memory_format: MemoryFormat
    storage_offset: int
    sym_storage_offset: str
    symbols: _containers.RepeatedCompositeFieldContainer[SymbolRange]
    buffer_nbytes: int
    sym_buffer_nbytes: str
    def __init__(self, dtype: _Optional[_Union[Dtype, str]] = ..., shape: _Optional[_Iterable[int]] = ..., sym_shape: _Optional[_Iterable[str]] = ..., strides: _Optional[_Iterable[int]] = ..., sym_strides: _Optional[_Iterable[str]] = ..., dim_order: _Optional[_Iterable[int]] = ..., memory_format: _Optional[_Union[MemoryFormat, str]] = ..., storage_offset: _Optional[int] = ..., sym_storage_offset: _Optional[str] = ..., symbols: _Optional[_Iterable[_Union[SymbolRange, _Mapping]]] = ..., buffer_nbytes: _Optional[int] = ..., sym_buffer_nbytes: _Optional[str] = ...) -> None: ...

class TensorRef(_message.Message):
    __slots__ = ("name", "spec", "text", "bindings")
    class BindingsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    NAME_FIELD_NUMBER: _ClassVar[int]
    SPEC_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    BINDINGS_FIELD_NUMBER: _ClassVar[int]
    name: str
    spec: TensorSpec
    text: str
    bindings: _containers.ScalarMap[str, int]
    def __init__(self, name: _Optional[str] = ..., spec: _Optional[_Union[TensorSpec, _Mapping]] = ..., text: _Optional[str] = ..., bindings: _Optional[_Mapping[str, int]] = ...) -> None: ...

class Finding(_message.Message):
    __slots__ = ("condition", "is_required", "op", "node", "line", "fails_at")
    class FailsAtEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    CONDITION_FIELD_NUMBER: _ClassVar[int]
    IS_REQUIRED_FIELD_NUMBER: _ClassVar[int]
    OP_FIELD_NUMBER: _ClassVar[int]
    NODE_FIELD_NUMBER: _ClassVar[int]
    LINE_FIELD_NUMBER: _ClassVar[int]
    FAILS_AT_FIELD_NUMBER: _ClassVar[int]
    condition: str
    is_required: bool
    op: str
    node: str
    line: int
    fails_at: _containers.ScalarMap[str, int]
    def __init__(self, condition: _Optional[str] = ..., is_required: bool = ..., op: _Optional[str] = ..., node: _Optional[str] = ..., line: _Optional[int] = ..., fails_at: _Optional[_Mapping[str, int]] = ...) -> None: ...

class Diagnostic(_message.Message):
    __slots__ = ("code", "subject", "message")
    CODE_FIELD_NUMBER: _ClassVar[int]
    SUBJECT_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    code: str
    subject: str
    message: str
    def __init__(self, code: _Optional[str] = ..., subject: _Optional[str] = ..., message: _Optional[str] = ...) -> None: ...

class NamedTensor(_message.Message):
    __slots__ = ("name", "spec", "nbytes")
    NAME_FIELD_NUMBER: _ClassVar[int]
    SPEC_FIELD_NUMBER: _ClassVar[int]
    NBYTES_FIELD_NUMBER: _ClassVar[int]
    name: str
    spec: TensorSpec
    nbytes: Quantity
    def __init__(self, name: _Optional[str] = ..., spec: _Optional[_Union[TensorSpec, _Mapping]] = ..., nbytes: _Optional[_Union[Quantity, _Mapping]] = ...) -> None: ...
