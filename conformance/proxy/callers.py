"""Sends tensors with tritonclient, in each of the protocol's encodings."""

import queue
from dataclasses import dataclass
from typing import Any

import grpc
import numpy as np
import tritonclient.grpc
import tritonclient.http
from servers import MODEL, OUTPUT, Running
from tritonclient.grpc import service_pb2, service_pb2_grpc
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

Tensors = dict[str, np.ndarray]


@dataclass
class Outcome:
    # "OK", an HTTP status, the name of a gRPC code, or "ERROR" for that of a message on a stream.
    status: str
    # The whole answer, or the error's message.
    content: bytes


def inputs_of(client: Any, tensors: Tensors, **options: bool) -> list[Any]:
    inputs = [client.InferInput(name, array.shape, np_to_triton_dtype(array.dtype)) for name, array in tensors.items()]
    return [each.set_data_from_numpy(tensors[each.name()], **options) for each in inputs]


class Caller:
    def __init__(self, server: Running) -> None:
        self.address = server.http
        self.http = tritonclient.http.InferenceServerClient(server.http)
        self.grpc = tritonclient.grpc.InferenceServerClient(server.grpc)
        self.stub = service_pb2_grpc.GRPCInferenceServiceStub(grpc.insecure_channel(server.grpc))
        self.streamed: queue.Queue[Outcome] | None = None

    def close(self) -> None:
        self.http.close()
        self.grpc.close()

    def infer(self, encoding: str, tensors: Tensors, compression: str | None = None) -> Outcome:
        """`encoding` is json, binary, grpc, typed or stream."""
        try:
            if encoding in ("json", "binary"):
                return self.over_http(tensors, encoding == "binary", compression)
            if encoding == "typed":
                return self.with_typed_contents(tensors)
            if encoding == "stream":
                return self.on_stream([tensors])[0]
            inputs = inputs_of(tritonclient.grpc, tensors)
            options = {"request_id": "1", "client_timeout": 120, "compression_algorithm": compression}
            return of_message(self.grpc.infer(MODEL, inputs, **options).get_response())
        except InferenceServerException as error:
            if error.status() == "500":
                # MLServer closes the connection after one, with no word.
                self.http.close()
                self.http = tritonclient.http.InferenceServerClient(self.address)
            return Outcome(str(error.status()).removeprefix("StatusCode."), str(error.message()).encode())
        except grpc.RpcError as error:
            return Outcome(error.code().name, str(error.details()).encode())

    def over_http(self, tensors: Tensors, is_binary: bool, compression: str | None) -> Outcome:
        inputs = inputs_of(tritonclient.http, tensors, binary_data=is_binary)
        outputs = [tritonclient.http.InferRequestedOutput(OUTPUT, binary_data=is_binary)]
        options = {"request_id": "1", "request_compression_algorithm": compression}
        result = self.http.infer(MODEL, inputs, outputs=outputs, **options)
        return Outcome("OK", repr(result.get_response()).encode() + result.as_numpy(OUTPUT).tobytes())

    def with_typed_contents(self, tensors: Tensors) -> Outcome:
        request = service_pb2.ModelInferRequest(model_name=MODEL, id="1")
        for name, array in tensors.items():
            tensor = request.inputs.add(name=name, datatype=np_to_triton_dtype(array.dtype), shape=array.shape)
            lists = {"int64": "int64_contents", "int32": "int_contents", "float32": "fp32_contents"}
            tensor.contents.SetInParent()
            getattr(tensor.contents, lists[array.dtype.name]).extend(array.ravel().tolist())
        return of_message(self.stub.ModelInfer(request, timeout=120))

    def on_stream(self, requests: list[Tensors]) -> list[Outcome]:
        """Sends them all with no ids before it reads an answer. One stream serves every call."""
        if self.streamed is None:
            outcomes = self.streamed = queue.Queue()

            def receive(result: Any, error: Any) -> None:
                outcomes.put(Outcome("ERROR", error.message().encode()) if error else of_message(result.get_response()))

            self.grpc.start_stream(receive)
        for tensors in requests:
            self.grpc.async_stream_infer(MODEL, inputs_of(tritonclient.grpc, tensors))
        return [self.streamed.get(timeout=120) for _ in requests]


def of_message(response: Any) -> Outcome:
    return Outcome("OK", response.SerializeToString(deterministic=True))


def tokens(batch: int, length: int, rng: np.random.Generator) -> Tensors:
    """A valid request to MiniLM, if it is no longer than 512."""
    shape = (batch, length)
    return {
        "input_ids": rng.integers(0, 30522, shape),
        "attention_mask": np.ones(shape, np.int64),
        "token_type_ids": rng.integers(0, 2, shape),
    }
