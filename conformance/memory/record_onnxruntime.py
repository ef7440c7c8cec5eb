"""Prints how far a process grows as ONNX Runtime, with default settings on a CPU, loads a model and serves one size.

    python record_onnxruntime.py model.onnx '{"input_ids": [8, 512], "attention_mask": [8, 512]}'

The second run needs more than the first: it takes the block that the first one planned, and the arena keeps both.
"""

import json
import sys

import numpy as np
import onnxruntime as ort
from growth import RUNS, Growth


def dtype_of(port_type: str) -> str:
    """NumPy's name for the elements of a port such as `tensor(float)`."""
    name = port_type.removeprefix("tensor(").removesuffix(")")
    return "float32" if name == "float" else name


def main(path: str, shapes: dict[str, list[int]]) -> None:
    growth = Growth()
    session = ort.InferenceSession(path, providers=["CPUExecutionProvider"])
    loaded = growth.most()
    inputs = {port.name: np.ones(shapes[port.name], dtype_of(port.type)) for port in session.get_inputs()}
    runs = []
    for _ in range(RUNS):
        session.run(None, inputs)
        runs.append(growth.most())
    print(json.dumps({"loaded": loaded, "runs": runs, "versions": {"onnxruntime": ort.__version__}}))


if __name__ == "__main__":
    main(sys.argv[1], json.loads(sys.argv[2]))
