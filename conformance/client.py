"""A client that knows the server only through gRPC reflection and speaks proto JSON."""

from typing import Any

import grpc
from google.protobuf import descriptor_pool, json_format, message_factory
from google.rpc import error_details_pb2
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)
from grpc_status import rpc_status

Json = dict[str, Any]
SERVICES = ["TensorService", "SignatureService", "GraphService", "ModelService", "ProfilerService"]
DETAIL = "tensormeta.v1.ErrorDetail"


def plain(message: Any) -> Json:
    """A message as a dict with proto field names, real ints and short enum names."""

    def item(field: Any, value: Any) -> Any:
        if field.message_type:
            return plain(value)
        if field.enum_type:
            prefix = field.enum_type.values[0].name.removesuffix("UNSPECIFIED")
            return field.enum_type.values_by_number[value].name.removeprefix(prefix)
        return value

    found: Json = {}
    for field in message.DESCRIPTOR.fields:
        value = getattr(message, field.name)
        if field.message_type and field.message_type.GetOptions().map_entry:
            value_field = field.message_type.fields_by_name["value"]
            found[field.name] = {key: item(value_field, entry) for key, entry in value.items()}
        elif field.is_repeated:
            found[field.name] = [item(field, entry) for entry in value]
        elif not field.has_presence or message.HasField(field.name):
            found[field.name] = item(field, value)
    return found


class Client:
    def __init__(self, address: str) -> None:
        self.channel = grpc.insecure_channel(address)
        self.pool = descriptor_pool.DescriptorPool(ProtoReflectionDescriptorDatabase(self.channel))

    def method(self, name: str) -> Any:
        for service in SERVICES:
            methods = self.pool.FindServiceByName(f"tensormeta.v1.{service}").methods_by_name
            if name in methods:
                return methods[name]
        raise KeyError(name)

    def request(self, name: str, body: Json) -> Any:
        return json_format.ParseDict(body, message_factory.GetMessageClass(self.method(name).input_type)())

    def stub(self, name: str) -> Any:
        method = self.method(name)
        kind = "_".join("stream" if s else "unary" for s in (method.client_streaming, method.server_streaming))
        return getattr(self.channel, kind)(
            f"/{method.containing_service.full_name}/{name}",
            request_serializer=lambda request: request.SerializeToString(),
            response_deserializer=message_factory.GetMessageClass(method.output_type).FromString,
        )

    def call(self, name: str, body: Json, timeout: float = 20, **options: Any) -> Json:
        """The response, or {"error": ...} read from the status details."""
        try:
            return plain(self.stub(name)(self.request(name, body), timeout=timeout, **options))
        except grpc.RpcError as failure:
            return self.error(failure)

    def call_all(self, name: str, bodies: list[Json], timeout: float = 60) -> list[Json]:
        """As `call`, with all the calls under way at once."""
        stub = self.stub(name)
        calls = [stub.future(self.request(name, body), timeout=timeout) for body in bodies]
        return [self.error(call) if call.exception() else plain(call.result()) for call in calls]

    def error(self, failure: Any) -> Json:
        status = rpc_status.from_call(failure)
        details = {d.type_url.rpartition("/")[2]: d.value for d in status.details} if status else {}
        error = {"reason": "NO_DETAILS", "message": failure.details()}
        if {DETAIL, "google.rpc.ErrorInfo"} <= details.keys():
            error_type = message_factory.GetMessageClass(self.pool.FindMessageTypeByName(DETAIL))
            error = plain(error_type.FromString(details[DETAIL]))
            info = error_details_pb2.ErrorInfo.FromString(details["google.rpc.ErrorInfo"])
            agree = (info.domain, info.reason, status.code) == ("tensormeta", error["reason"], error["code"])
            if not (agree and status.message):
                error["reason"] = "INCONSISTENT_DETAILS"
        return {"error": error | {"code": failure.code().value[0]}}
