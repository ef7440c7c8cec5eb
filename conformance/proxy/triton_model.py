"""An ONNX model for Triton's Python backend, the only one in PyPI's build. Requests run side by side in one session."""

import os
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import onnxruntime
import triton_python_backend_utils as triton


class TritonPythonModel:
    def initialize(self, _: dict[str, str]) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 4
        self.session = onnxruntime.InferenceSession(os.environ["ONNX_MODEL"], options)
        self.threads = ThreadPoolExecutor(16)

    def execute(self, requests: list[Any]) -> None:
        for request in requests:
            inputs = {tensor.name(): tensor.as_numpy().copy() for tensor in request.inputs()}
            self.threads.submit(self.answer, inputs, request.get_response_sender())

    def answer(self, inputs: dict[str, Any], sender: Any) -> None:
        try:
            outputs = zip(self.session.get_outputs(), self.session.run(None, inputs), strict=True)
            response = triton.InferenceResponse([triton.Tensor(port.name, array) for port, array in outputs])
        except Exception as error:
            response = triton.InferenceResponse(error=triton.TritonError(str(error)))
        sender.send(response, triton.TRITONSERVER_RESPONSE_COMPLETE_FINAL)
