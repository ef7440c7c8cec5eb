"""A tour of tensormeta from Python: client.py [HOST:PORT]. docs/clients.md says how to generate the stubs."""

import sys

import grpc
from grpc_status import rpc_status
from tensormeta.v1.error_pb2 import REASON_DYNAMIC_SIZE_ACCESS, ErrorDetail
from tensormeta.v1.signature_service_pb2 import CheckInputsRequest, Input, Port, PutSignatureRequest, Signature
from tensormeta.v1.signature_service_pb2_grpc import SignatureServiceStub
from tensormeta.v1.tensor_pb2 import DTYPE_FLOAT32, DTYPE_INT64, TensorRef, TensorSpec
from tensormeta.v1.tensor_service_pb2 import CreateTensorRequest, GetShapeRequest, ValidateExpandRequest
from tensormeta.v1.tensor_service_pb2_grpc import TensorServiceStub


def error_detail(failure: grpc.RpcError) -> ErrorDetail:
    """The detail of a refusal. Other failures, such as an unreachable server, have none and are raised again."""
    status, detail = rpc_status.from_call(failure), ErrorDetail()
    if status and any(packed.Unpack(detail) for packed in status.details):
        return detail
    raise failure


channel = grpc.insecure_channel(sys.argv[1] if len(sys.argv) > 1 else "127.0.0.1:50051")
tensors, signatures = TensorServiceStub(channel), SignatureServiceStub(channel)

# Store a descriptor, then ask about it by name.
column = TensorRef(spec=TensorSpec(dtype=DTYPE_FLOAT32, shape=[3, 1]))
created = tensors.CreateTensor(CreateTensorRequest(name="example/column", tensor=column))
print(f"created {created.name} with strides {created.spec.strides}")

view = tensors.ValidateExpand(ValidateExpandRequest(tensor=TensorRef(name=created.name), shape=[3, 4])).spec
print(f"expanded to {view.shape} with strides {view.strides}")

# A dynamic size is never guessed. The error says which dimension it is, and its bounds.
try:
    tensors.GetShape(GetShapeRequest(tensor=TensorRef(text="i64[n<=25, 2]")))
except grpc.RpcError as failure:
    detail = error_detail(failure)
    if detail.reason != REASON_DYNAMIC_SIZE_ACCESS:
        raise
    for dim in detail.dynamic_dims:
        most = dim.upper_bound if dim.HasField("upper_bound") else "unbounded"
        print(f"dimension {dim.dim} is {dim.expr}, from {dim.lower_bound} to {most}")

# Store a model's signature, then check requests against it.
encoder = Signature(
    inputs=[Port(name="ids", text="i64[batch, seq<=512]"), Port(name="mask", text="i64[batch, seq]")],
    outputs=[Port(name="hidden", text="f32[batch, seq, 384]")],
)
signatures.PutSignature(PutSignatureRequest(name="example/encoder", signature=encoder))

for mask in ([2, 7], [2, 8]):
    inputs = [Input(name="ids", dtype=DTYPE_INT64, shape=[2, 7]), Input(name="mask", dtype=DTYPE_INT64, shape=mask)]
    try:
        for output in signatures.CheckInputs(CheckInputsRequest(name="example/encoder", inputs=inputs)).outputs:
            print(f"accepted: {output.name} is {output.spec.shape}, {output.nbytes.value} bytes")
    except grpc.RpcError as failure:
        for violation in error_detail(failure).violations:
            print(f"refused: {violation.subject} has {violation.actual} in dimension {violation.dim}")
