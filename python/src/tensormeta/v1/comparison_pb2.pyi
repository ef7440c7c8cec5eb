from tensormeta.v1 import signature_service_pb2 as _signature_service_pb2
from tensormeta.v1 import tensor_pb2 as _tensor_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Compatibility(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    COMPATIBILITY_UNSPECIFIED: _ClassVar[Compatibility]
    COMPATIBILITY_COMPATIBLE: _ClassVar[Compatibility]
    COMPATIBILITY_BROKEN: _ClassVar[Compatibility]
    COMPATIBILITY_UNDECIDED: _ClassVar[Compatibility]

class Effect(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    EFFECT_UNSPECIFIED: _ClassVar[Effect]
    EFFECT_BREAKS: _ClassVar[Effect]
    EFFECT_UNDECIDED: _ClassVar[Effect]
    EFFECT_HARMLESS: _ClassVar[Effect]

class ChangeKind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    CHANGE_KIND_UNSPECIFIED: _ClassVar[ChangeKind]
    CHANGE_KIND_INPUT_REQUIRED: _ClassVar[ChangeKind]
    CHANGE_KIND_INPUT_REMOVED: _ClassVar[ChangeKind]
    CHANGE_KIND_INPUT_ADDED: _ClassVar[ChangeKind]
    CHANGE_KIND_INPUT_DTYPE: _ClassVar[ChangeKind]
    CHANGE_KIND_INPUT_SHAPE: _ClassVar[ChangeKind]
    CHANGE_KIND_INPUT_VALUES: _ClassVar[ChangeKind]
    CHANGE_KIND_SIZE_LIMIT: _ClassVar[ChangeKind]
    CHANGE_KIND_OUTPUT_REMOVED: _ClassVar[ChangeKind]
    CHANGE_KIND_OUTPUT_ADDED: _ClassVar[ChangeKind]
    CHANGE_KIND_OUTPUT_DTYPE: _ClassVar[ChangeKind]
    CHANGE_KIND_OUTPUT_SHAPE: _ClassVar[ChangeKind]
    CHANGE_KIND_UNCHECKED: _ClassVar[ChangeKind]
    CHANGE_KIND_LOOSENED: _ClassVar[ChangeKind]
COMPATIBILITY_UNSPECIFIED: Compatibility
COMPATIBILITY_COMPATIBLE: Compatibility
COMPATIBILITY_BROKEN: Compatibility
COMPATIBILITY_UNDECIDED: Compatibility
EFFECT_UNSPECIFIED: Effect
EFFECT_BREAKS: Effect
EFFECT_UNDECIDED: Effect
EFFECT_HARMLESS: Effect
CHANGE_KIND_UNSPECIFIED: ChangeKind
CHANGE_KIND_INPUT_REQUIRED: ChangeKind
CHANGE_KIND_INPUT_REMOVED: ChangeKind
CHANGE_KIND_INPUT_ADDED: ChangeKind
CHANGE_KIND_INPUT_DTYPE: ChangeKind
CHANGE_KIND_INPUT_SHAPE: ChangeKind
CHANGE_KIND_INPUT_VALUES: ChangeKind
CHANGE_KIND_SIZE_LIMIT: ChangeKind
CHANGE_KIND_OUTPUT_REMOVED: ChangeKind
CHANGE_KIND_OUTPUT_ADDED: ChangeKind
CHANGE_KIND_OUTPUT_DTYPE: ChangeKind
CHANGE_KIND_OUTPUT_SHAPE: ChangeKind
CHANGE_KIND_UNCHECKED: ChangeKind
CHANGE_KIND_LOOSENED: ChangeKind

class CompareModelsResponse(_message.Message):
    __slots__ = ("is_compatible", "compatibility", "changes", "omitted_changes", "weights", "working_memory", "is_within_max_growth", "diagnostics")
    IS_COMPATIBLE_FIELD_NUMBER: _ClassVar[int]
    COMPATIBILITY_FIELD_NUMBER: _ClassVar[int]
    CHANGES_FIELD_NUMBER: _ClassVar[int]
    OMITTED_CHANGES_FIELD_NUMBER: _ClassVar[int]
    WEIGHTS_FIELD_NUMBER: _ClassVar[int]
    WORKING_MEMORY_FIELD_NUMBER: _ClassVar[int]
    IS_WITHIN_MAX_GROWTH_FIELD_NUMBER: _ClassVar[int]
    DIAGNOSTICS_FIELD_NUMBER: _ClassVar[int]
    is_compatible: bool
    compatibility: Compatibility
    changes: _containers.RepeatedCompositeFieldContainer[Change]
    omitted_changes: int
    weights: Growth
    working_memory: Growth
    is_within_max_growth: bool
    diagnostics: _containers.RepeatedCompositeFieldContainer[_tensor_pb2.Diagnostic]
    def __init__(self, is_compatible: bool = ..., compatibility: _Optional[_Union[Compatibility, str]] = ..., changes: _Optional[_Iterable[_Union[Change, _Mapping]]] = ..., omitted_changes: _Optional[int] = ..., weights: _Optional[_Union[Growth, _Mapping]] = ..., working_memory: _Optional[_Union[Growth, _Mapping]] = ..., is_within_max_growth: bool = ..., diagnostics: _Optional[_Iterable[_Union[_tensor_pb2.Diagnostic, _Mapping]]] = ...) -> None: ...

class Change(_message.Message):
    __slots__ = ("kind", "effect", "subject", "message", "request", "is_refused")
    KIND_FIELD_NUMBER: _ClassVar[int]
    EFFECT_FIELD_NUMBER: _ClassVar[int]
    SUBJECT_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    REQUEST_FIELD_NUMBER: _ClassVar[int]
    IS_REFUSED_FIELD_NUMBER: _ClassVar[int]
    kind: ChangeKind
    effect: Effect
    subject: str
    message: str
    request: ExampleRequest
    is_refused: bool
    def __init__(self, kind: _Optional[_Union[ChangeKind, str]] = ..., effect: _Optional[_Union[Effect, str]] = ..., subject: _Optional[str] = ..., message: _Optional[str] = ..., request: _Optional[_Union[ExampleRequest, _Mapping]] = ..., is_refused: bool = ...) -> None: ...

class ExampleRequest(_message.Message):
    __slots__ = ("inputs", "outputs", "check_arguments")
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    OUTPUTS_FIELD_NUMBER: _ClassVar[int]
    CHECK_ARGUMENTS_FIELD_NUMBER: _ClassVar[int]
    inputs: _containers.RepeatedCompositeFieldContainer[_signature_service_pb2.Input]
    outputs: _containers.RepeatedScalarFieldContainer[str]
    check_arguments: str
    def __init__(self, inputs: _Optional[_Iterable[_Union[_signature_service_pb2.Input, _Mapping]]] = ..., outputs: _Optional[_Iterable[str]] = ..., check_arguments: _Optional[str] = ...) -> None: ...

class Growth(_message.Message):
    __slots__ = ("old_nbytes", "new_nbytes", "request", "is_peak", "is_within_max_growth")
    OLD_NBYTES_FIELD_NUMBER: _ClassVar[int]
    NEW_NBYTES_FIELD_NUMBER: _ClassVar[int]
    REQUEST_FIELD_NUMBER: _ClassVar[int]
    IS_PEAK_FIELD_NUMBER: _ClassVar[int]
    IS_WITHIN_MAX_GROWTH_FIELD_NUMBER: _ClassVar[int]
    old_nbytes: int
    new_nbytes: int
    request: ExampleRequest
    is_peak: bool
    is_within_max_growth: bool
    def __init__(self, old_nbytes: _Optional[int] = ..., new_nbytes: _Optional[int] = ..., request: _Optional[_Union[ExampleRequest, _Mapping]] = ..., is_peak: bool = ..., is_within_max_growth: bool = ...) -> None: ...
