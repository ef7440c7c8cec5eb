"""Gives the tensors of a graph other dtypes, and tries a graph whose inputs are all constants on onnxruntime."""

import warnings

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from random_runs import directly
from record import session

# The attributes by which an op chooses its first output's dtype.
DTYPE_ATTRIBUTES = ("to", "dtype", "output_dtype", "output_datatype")


def converted(tensor: TensorProto, code: int) -> TensorProto:
    """The tensor with the same name and shape, and with the nearest elements that the dtype has."""
    if tensor.data_type == code:
        return tensor
    is_text = tensor.data_type == TensorProto.STRING
    numbers = np.ones(tensor.dims) if is_text else numpy_helper.to_array(tensor).real.astype(np.float64)
    if code == TensorProto.STRING:
        return numpy_helper.from_array(numbers.astype(str).astype(object), tensor.name)
    with warnings.catch_warnings(action="ignore"):
        return numpy_helper.from_array(numbers.astype(helper.tensor_dtype_to_np_dtype(code)), tensor.name)


def set_attribute(node: onnx.NodeProto, name: str, value: float | str) -> None:
    others = [attribute for attribute in node.attribute if attribute.name != name]
    node.ClearField("attribute")
    node.attribute.extend([*others, helper.make_attribute(name, value)])


def failure(model: onnx.ModelProto) -> str | None:
    """Why the model does not load or run. Its outputs stay in the runtime, since NumPy lacks some dtypes."""
    outcome = directly(lambda: session(model).run_with_ort_values(None, {}))
    return outcome if isinstance(outcome, str) else None
