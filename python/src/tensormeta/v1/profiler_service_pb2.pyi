from google.protobuf import duration_pb2 as _duration_pb2
from google.protobuf import timestamp_pb2 as _timestamp_pb2
from tensormeta.v1 import error_pb2 as _error_pb2
from tensormeta.v1 import tensor_pb2 as _tensor_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class RecordRequest(_message.Message):
    __slots__ = ("duration", "max_events")
    DURATION_FIELD_NUMBER: _ClassVar[int]
    MAX_EVENTS_FIELD_NUMBER: _ClassVar[int]
    duration: _duration_pb2.Duration
    max_events: int
    def __init__(self, duration: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ..., max_events: _Optional[int] = ...) -> None: ...

class RecordResponse(_message.Message):
    __slots__ = ("events", "dropped")
    EVENTS_FIELD_NUMBER: _ClassVar[int]
    DROPPED_FIELD_NUMBER: _ClassVar[int]
    events: _containers.RepeatedCompositeFieldContainer[OpEvent]
    dropped: int
    def __init__(self, events: _Optional[_Iterable[_Union[OpEvent, _Mapping]]] = ..., dropped: _Optional[int] = ...) -> None: ...

class OpEvent(_message.Message):
    __slots__ = ("op", "start", "duration", "inputs", "reason")
    OP_FIELD_NUMBER: _ClassVar[int]
    START_FIELD_NUMBER: _ClassVar[int]
    DURATION_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    op: str
    start: _timestamp_pb2.Timestamp
    duration: _duration_pb2.Duration
    inputs: _containers.RepeatedCompositeFieldContainer[OpInput]
    reason: _error_pb2.Reason
    def __init__(self, op: _Optional[str] = ..., start: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., duration: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ..., inputs: _Optional[_Iterable[_Union[OpInput, _Mapping]]] = ..., reason: _Optional[_Union[_error_pb2.Reason, str]] = ...) -> None: ...

class OpInput(_message.Message):
    __slots__ = ("tensor", "scalar", "scalar_list", "tensor_list")
    TENSOR_FIELD_NUMBER: _ClassVar[int]
    SCALAR_FIELD_NUMBER: _ClassVar[int]
    SCALAR_LIST_FIELD_NUMBER: _ClassVar[int]
    TENSOR_LIST_FIELD_NUMBER: _ClassVar[int]
    tensor: _tensor_pb2.TensorSpec
    scalar: str
    scalar_list: str
    tensor_list: TensorList
    def __init__(self, tensor: _Optional[_Union[_tensor_pb2.TensorSpec, _Mapping]] = ..., scalar: _Optional[str] = ..., scalar_list: _Optional[str] = ..., tensor_list: _Optional[_Union[TensorList, _Mapping]] = ...) -> None: ...

class TensorList(_message.Message):
    __slots__ = ("tensors",)
    TENSORS_FIELD_NUMBER: _ClassVar[int]
    tensors: _containers.RepeatedCompositeFieldContainer[_tensor_pb2.TensorSpec]
    def __init__(self, tensors: _Optional[_Iterable[_Union[_tensor_pb2.TensorSpec, _Mapping]]] = ...) -> None: ...
