"""Scores a running server's AnalyzeGraph against onnxruntime's runs: score.py HOST:PORT FOLDER...

Needs onnx, onnxruntime, huggingface_hub, and conformance/client.py on the path. Exits 1 if a goal is missed.
"""

import math
import sys
from collections import Counter
from functools import cache
from pathlib import Path
from typing import Any

import grpc
import numpy as np
import onnx
from client import Client, Json, plain
from huggingface_hub import hf_hub_download
from record import all_graphs, input_dims, read_truth, stripped, subgraphs
from verdicts import share, verdict_of

PUBLISHED = {
    "minilm": ("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"),
    "piper": ("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"),
}
SHARES_ITS_INPUT = {"Reshape", "Flatten", "Squeeze", "Unsqueeze", "Identity"}
GOALS = {"varying": 0.99, "failures": 0.98, "peaks": 0.98}
LARGEST_KEPT_ELEMENTS = 1024


def file_of(path: Path) -> Path:
    return Path(hf_hub_download(*PUBLISHED[path.stem])) if path.stem in PUBLISHED else path


def load(path: Path) -> onnx.ModelProto:
    """The model with no declared shapes but its inputs', and no large weights."""
    model = stripped(onnx.load(file_of(path)))
    for tensor in (tensor for graph in all_graphs(model.graph) for tensor in graph.initializer):
        if math.prod(tensor.dims) > LARGEST_KEPT_ELEMENTS:
            tensor.ClearField("raw_data")
            tensor.ClearField("float_data")
    return model


def analyze(client: Client, model: onnx.ModelProto, store_as: str = "") -> Json:
    """The analysis with every value, or {"error": ...}. With a name, its signature is stored."""
    request = client.request("AnalyzeGraph", {"include_values": True})
    request.onnx = model.SerializeToString()
    try:
        reply = client.stub("AnalyzeGraph")(request, timeout=60)
        if store_as:
            put = client.request("PutSignature", {"name": store_as})
            put.signature.CopyFrom(reply.signature)
            client.stub("PutSignature")(put, timeout=60)
    except grpc.RpcError as failure:
        return client.error(failure)
    return plain(reply)


def peak_nbytes(graph: onnx.GraphProto, run: Json) -> int:
    """The most bytes that are live at any node of one recorded run."""
    dtypes = {
        value.name: onnx.helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type) for value in graph.input
    }
    values = run["values"] | {name: (dtypes[name], shape) for name, shape in run["inputs"].items()}
    buffer_of = {name: name for name in run["inputs"]}
    first, last = dict.fromkeys(buffer_of, 0), dict.fromkeys(buffer_of, len(graph.node))
    for step, node in enumerate(graph.node):
        read = [buffer_of[name] for name in node.input if name in buffer_of]
        last |= {buffer: max(last[buffer], step) for buffer in read}
        if node.op_type in SHARES_ITS_INPUT and node.input[0] in buffer_of:
            buffer_of[node.output[0]] = buffer_of[node.input[0]]
        elif read:
            for name in filter(None, node.output):
                buffer_of[name], first[name], last[name] = name, step, step
    last |= {buffer_of[value.name]: len(graph.node) for value in graph.output if value.name in buffer_of}
    change = np.zeros(len(graph.node) + 2, np.int64)
    for buffer in first:
        dtype, shape = values[buffer]
        nbytes = np.dtype(dtype).itemsize * math.prod(shape)
        change[first[buffer]] += nbytes
        change[last[buffer] + 1] -= nbytes
    return int(change.cumsum().max())


@cache
def compiled(expr: str) -> Any:
    return compile(expr, "<expr>", "eval")


def number(expr: str, point: Json) -> Any:
    """None if a symbol in it has no value."""
    try:
        return eval(compiled(expr), {"__builtins__": {}, "min": min, "max": max}, point)
    except NameError:
        return None


def judge(value: Json | None, point: Json, dtype: str, shape: list[int]) -> str:
    if value is None or value["unknown"]:
        return "open"
    sizes = [number(size, point) for size in value["shape"]]
    if value["dtype"].lower().replace("_", "") != dtype.replace("_", "") or len(sizes) != len(shape):
        return "wrong"
    if any(got not in (None, want) for got, want in zip(sizes, shape, strict=True)):
        return "wrong"
    return "open" if None in sizes else "right"


def shape_at(dims: list[int | str], bindings: Json) -> list[int]:
    return [bindings[dim] if isinstance(dim, str) else dim for dim in dims]


def score_model(client: Client, path: Path) -> Counter[str]:
    model, truth, tally = load(path), read_truth(path), Counter[str]()
    reply = analyze(client, model, store_as=path.stem)
    if "error" in reply:
        print(f"{path.stem}: {reply['error']['message']}")
        return Counter(wrong=1)
    values, dims = {value["name"]: value for value in reply["values"]}, input_dims(model)
    assumptions = [found["condition"] for found in reply["signature"]["findings"] if not found["is_required"]]

    def wrong(what: str) -> None:
        tally["wrong"] += 1
        if tally["wrong"] <= 3:
            print(f"{path.stem}: {what}")

    def check(bindings: Json, runs: bool) -> Json | None:
        shapes = {name: shape_at(shape, bindings) for name, shape in dims.items()}
        inputs = [{"name": name, "shape": shape} for name, shape in shapes.items()]
        answer = client.call("CheckInputs", {"name": path.stem, "inputs": inputs})
        if "error" in answer and (runs or answer["error"]["reason"] != "SIGNATURE_MISMATCH"):
            wrong(f"refused {bindings}: {answer['error']['message']}")
        is_proved = verdict_of(answer) == "proved"
        if is_proved and not runs:
            wrong(f"proved {bindings}, which fails")
        if runs and all(size >= 1 for shape in shapes.values() for size in shape):
            tally.update({"ordinary": 1, "ordinary proved": int(is_proved)})
            if not is_proved and tally["ordinary"] - tally["ordinary proved"] == 1:
                print(f"{path.stem}: at {bindings}, unchecked: {answer.get('unchecked', [])[:3]}")
        if not runs and not truth.get("fails_on_data"):
            tally.update({"failures": 1, "failures right": int("error" in answer)})
        return None if "error" in answer else answer

    for sweep in truth["sweeps"]:
        for bindings, runs in zip(sweep["bindings"], sweep["ok"], strict=True):
            check(bindings, runs)
    unresolved, shapes, on_data = set(), dict[str, set[str]](), set(truth["on_data"])
    for run in truth["runs"]:
        answer = check(run["bindings"], "values" in run)
        if "values" not in run:
            continue
        holds = answer is not None and all(number(c, answer["bindings"]) is not False for c in assumptions)
        point = answer["bindings"] if answer else {}
        for name, (dtype, shape) in run["values"].items():
            shapes.setdefault(name, set()).add(str(shape))
            verdict = judge(values.get(name) if holds else None, point, dtype, shape)
            if verdict != "right":
                unresolved.add(name)
            if verdict == "wrong":
                wrong(f"{name} is {dtype}{shape} at {run['bindings']}, not {values[name]}")
        if not on_data and not any(map(subgraphs, model.graph.node)):
            want = peak_nbytes(model.graph, run)
            got = (answer or {}).get("peak_nbytes", {}).get("value")
            if got is not None and not want - 1024 <= got <= 1.05 * want + 1024:
                wrong(f"the peak is {want} at {run['bindings']}, not {got}")
            tally.update({"peaks": 1, "peaks right": int(got is not None)})
    varying = {name for name in shapes.keys() - on_data if len(shapes[name]) > 1}
    tally.update({"varying": len(varying), "varying right": len(varying - unresolved)})
    tally.update({"models": 1, "models proved": int(tally["ordinary proved"] == tally["ordinary"])})
    return tally


def summary(tally: Counter[str]) -> str:
    shares = ", ".join(f"{kind} {tally[f'{kind} right']}/{tally[kind]}" for kind in GOALS)
    return f"{shares}, proved {tally['ordinary proved']}/{tally['ordinary']}, wrong {tally['wrong']}"


def recorded_models(folders: list[Path]) -> list[Path]:
    truths = sorted(path for folder in folders for path in folder.glob("*.truth.json.gz"))
    return [truth.with_name(truth.name.replace(".truth.json.gz", ".onnx")) for truth in truths]


def score(client: Client, folders: list[Path]) -> bool:
    total = Counter[str]()
    for path in recorded_models(folders):
        total += (tally := score_model(client, path))
        print(f"{path.stem}: {summary(tally)}", flush=True)
    print(summary(total))
    print(
        f"ordinary requests (valid, with every size at least 1) proved: "
        f"{share(total['ordinary proved'], total['ordinary'])}, "
        f"and all of them for {total['models proved']} of {total['models']} models"
    )
    return not total["wrong"] and all(total[f"{kind} right"] >= goal * total[kind] > 0 for kind, goal in GOALS.items())


if __name__ == "__main__":
    sys.exit(not score(Client(sys.argv[1]), list(map(Path, sys.argv[2:]))))
