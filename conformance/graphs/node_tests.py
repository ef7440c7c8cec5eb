"""Scores AnalyzeGraph on the node tests that the onnx package generates: node_tests.py HOST:PORT

Small inputs are made constants. Where a test and onnxruntime disagree, the runtime counts. Exits 1 if a shape is
wrong, or if under 98% of the default domain's tensor outputs are exact, those sized by data aside.
"""

import sys
import warnings
from collections import Counter
from contextlib import suppress
from typing import Any

import numpy as np
import onnx
from client import Client
from onnx.backend.test.case.node import collect_testcases
from record import all_nodes, session, stripped
from score import LARGEST_KEPT_ELEMENTS, analyze, judge
from verdicts import is_refusal

GOAL = 0.98
SIZED_BY_DATA = {
    "Compress",
    "ImageDecoder",
    "NonMaxSuppression",
    "NonZero",
    "StringNormalizer",
    "StringSplit",
    "Unique",
}


def as_array(value: Any) -> np.ndarray | None:
    if isinstance(value, onnx.TensorProto):
        return onnx.numpy_helper.to_array(value)
    return np.asarray(value) if isinstance(value, np.ndarray | np.generic) else None


def with_constants(model: onnx.ModelProto, inputs: list[Any]) -> tuple[onnx.ModelProto, dict[str, Any]]:
    """The model with its small inputs as initializers, and what to feed to the others."""
    model, feeds = stripped(model), {}
    for port, value in list(zip(model.graph.input, inputs, strict=False)):
        array = as_array(value)
        if array is not None and array.size <= LARGEST_KEPT_ELEMENTS and port.type.HasField("tensor_type"):
            model.graph.initializer.append(onnx.numpy_helper.from_array(array, port.name))
            model.graph.input.remove(port)
        else:
            feeds[port.name] = value if array is None else array
    return model, feeds


def runtime_shape(model: onnx.ModelProto, feeds: dict[str, Any], output: str) -> list[int] | None:
    try:
        return list(session(model).run([output], feeds)[0].shape)
    except Exception:  # onnxruntime's errors share no narrower base class
        return None


def loads_but_fails(model: onnx.ModelProto, feeds: dict[str, Any]) -> bool:
    with suppress(Exception):
        session(model)
        return runtime_shape(model, feeds, model.graph.output[0].name) is None
    return False


def score_case(client: Client, case: Any) -> Counter[str]:
    inputs, outputs = case.data_sets[0]
    (model, feeds), tally = with_constants(case.model, inputs), Counter[str]()
    nodes = all_nodes(model.graph)
    is_counted = not any(node.domain or node.op_type in SIZED_BY_DATA for node in nodes)
    answer = analyze(client, model)
    if "error" in answer and is_refusal(answer["error"]) and loads_but_fails(model, feeds):
        return tally
    if "error" in answer:
        print(f"{case.name}: {answer['error']['message']}")
        return Counter(wrong=1)
    values = {value["name"]: value for value in answer["values"]}
    for port, expected in zip(model.graph.output, map(as_array, outputs), strict=False):
        if expected is None or not port.type.HasField("tensor_type"):
            continue
        value, code = values.get(port.name), port.type.tensor_type.elem_type
        dtype = "string" if code == onnx.TensorProto.STRING else onnx.helper.tensor_dtype_to_np_dtype(code).name
        verdict = judge(value, {}, dtype, list(expected.shape))
        if verdict == "wrong" and (shape := runtime_shape(model, feeds, port.name)) is not None:
            verdict = judge(value, {}, dtype, shape)
        if verdict == "wrong" or (verdict == "open" and is_counted):
            print(f"{case.name}: {verdict}: {port.name} is {dtype}{list(expected.shape)}, and we say {value}")
        tally.update(wrong=verdict == "wrong", outputs=is_counted, exact=is_counted and verdict == "right")
    return tally


def main() -> None:
    with warnings.catch_warnings(action="ignore"):
        cases = collect_testcases()
    client = Client(sys.argv[1])
    total = sum((score_case(client, case) for case in cases), Counter[str]())
    print(f"{len(cases)} tests: exact {total['exact']}/{total['outputs']}, wrong {total['wrong']}")
    sys.exit(total["wrong"] > 0 or not total["exact"] >= GOAL * total["outputs"] > 0)


if __name__ == "__main__":
    main()
