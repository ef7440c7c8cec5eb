"""An ONNX model for MLServer."""

import os

import onnxruntime
from mlserver import MLModel
from mlserver.codecs import NumpyCodec
from mlserver.types import InferenceRequest, InferenceResponse


class OnnxModel(MLModel):
    async def load(self) -> bool:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 4
        self.session = onnxruntime.InferenceSession(os.environ["ONNX_MODEL"], options)
        return True

    async def predict(self, request: InferenceRequest) -> InferenceResponse:
        inputs = {tensor.name: NumpyCodec.decode_input(tensor) for tensor in request.inputs}
        arrays = zip(self.session.get_outputs(), self.session.run(None, inputs), strict=True)
        outputs = [NumpyCodec.encode_output(port.name, array) for port, array in arrays]
        return InferenceResponse(model_name=self.name, outputs=outputs)
