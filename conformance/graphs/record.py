"""Record the shape of every node output under onnxruntime: record.py MODEL.onnx [...].

Writes MODEL.truth.json.gz next to each model. See README.md for the format.
"""

import gzip
import json
import re
import resource
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime as ort

Bindings = dict[str, int]
Run = dict[str, Any]

DATA_DEPENDENT_OPS = {"NonZero", "NonMaxSuppression", "Unique", "Compress"}
# One column per set of bindings. The first column at which a model runs is the base of its sweeps.
SIZES = {
    "batch": [2, 1, 3, 1, 5, 2, 1, 3, 1, 4],
    "images": [3, 1, 2, 4, 1, 2, 5, 1, 1, 2],
    "sequence": [7, 1, 13, 2, 33, 16, 1, 50, 17, 3],
    "source": [9, 1, 4, 17, 2, 31, 6, 70, 1, 3],
    "past": [5, 1, 0, 11, 8, 47, 20, 3, 0, 29],
    "height": [64, 1, 32, 37, 96, 61, 128, 75, 16, 39],
    "width": [96, 1, 32, 33, 64, 90, 160, 131, 64, 35],
    "samples": [800, 1, 401, 97, 1600, 1023, 555, 64, 16000, 39],
    "frames": [100, 1, 99, 100, 101, 99, 2, 100, 50, 1],
}
SWEEPS = {"batch": range(1, 5), "images": range(1, 5), "past": range(131), "sequence": [*range(1, 131), 512, 513]}
DEFAULT_SWEEP = range(1, 131)
# These count positions from the tokens or the mask, so their limit is on data and no shape is grounds for refusal.
FAILS_ON_DATA = {"longformer", "m2m100", "mpnet", "opt", "roberta"}
EDGES_PER_SWEEP = 3
MEMORY_BYTES = 5 << 30
# Published models are too slow to sweep.
PUBLISHED = {
    "minilm": [(2, 7), (1, 1), (3, 13), (1, 2), (5, 33), (1, 512), (1, 513)],
    "piper": [(1, 7), (1, 1), (2, 13), (1, 2), (1, 4), (3, 5), (1, 6), (1, 21)],
}


def input_dims(model: onnx.ModelProto) -> dict[str, list[int | str]]:
    weights = {tensor.name for tensor in model.graph.initializer}
    inputs = (value for value in model.graph.input if value.name not in weights)
    return {value.name: [d.dim_param or d.dim_value for d in value.type.tensor_type.shape.dim] for value in inputs}


def dim_names(model: onnx.ModelProto) -> list[str]:
    return list(dict.fromkeys(d for dims in input_dims(model).values() for d in dims if isinstance(d, str)))


def node_outputs(model: onnx.ModelProto) -> list[str]:
    return [name for node in model.graph.node for name in node.output if name]


def subgraphs(node: onnx.NodeProto) -> list[onnx.GraphProto]:
    return [attribute.g for attribute in node.attribute if attribute.HasField("g")]


def all_graphs(graph: onnx.GraphProto) -> Iterator[onnx.GraphProto]:
    yield graph
    for node in graph.node:
        for body in subgraphs(node):
            yield from all_graphs(body)


def all_nodes(graph: onnx.GraphProto) -> list[onnx.NodeProto]:
    return [node for inner in all_graphs(graph) for node in inner.node]


def stripped(model: onnx.ModelProto) -> onnx.ModelProto:
    """A copy that declares no shapes but those of its inputs."""
    copy = onnx.ModelProto()
    copy.CopyFrom(model)
    for graph in all_graphs(copy.graph):
        graph.ClearField("value_info")
        for output in graph.output:
            if output.type.HasField("tensor_type"):
                output.type.tensor_type.ClearField("shape")
    return copy


def exposed(model: onnx.ModelProto) -> onnx.ModelProto:
    """A stripped copy whose outputs are all the top-level node outputs."""
    copy = stripped(model)
    copy.graph.ClearField("output")
    copy.graph.output.extend(onnx.ValueInfoProto(name=name) for name in node_outputs(model))
    return copy


def sample(name: str, shape: list[int], dtype: np.dtype, bindings: Bindings, seed: int) -> np.ndarray:
    random = np.random.default_rng(seed)
    fixed = {
        "attention_mask": 1,
        "token_type_ids": 0,
        "input_lengths": bindings.get("phonemes"),
        "scales": [0.667, 1.0 + seed / 2, 0.8],  # noise, length, duration noise (durations grow as its exp)
    }
    if name in fixed:
        return np.full(shape, fixed[name], dtype)
    if dtype.kind in "iu":
        return random.integers(3, 60, shape).astype(dtype)
    return np.asarray(random.normal(0, 1 + seed, shape), dtype)


def session(model: onnx.ModelProto) -> ort.InferenceSession:
    """The reference: the CPU kernels, with no optimisation."""
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.enable_cpu_mem_arena = False
    options.log_severity_level = 4
    return ort.InferenceSession(model.SerializeToString(), options)


class Recorder:
    def __init__(self, model: onnx.ModelProto) -> None:
        self.session = session(exposed(model))
        self.names = node_outputs(model)
        self.dims = input_dims(model)
        self.types = {value.name: value.type.tensor_type.elem_type for value in model.graph.input}

    def run(self, bindings: Bindings, seed: int = 0) -> Run:
        shapes = {name: [bindings[d] if isinstance(d, str) else d for d in dims] for name, dims in self.dims.items()}
        feeds = {
            name: sample(name, shape, onnx.helper.tensor_dtype_to_np_dtype(self.types[name]), bindings, seed)
            for name, shape in shapes.items()
        }
        run = {"bindings": bindings, "inputs": shapes}
        try:
            results = self.session.run(self.names, feeds)
        except Exception as error:  # onnxruntime's errors share no narrower base class
            node = re.search(r"Name:'([^']+)'", str(error))
            return run | {"error": str(error).splitlines()[0], "node": node and node[1]}
        tensors = ((name, x) for name, x in zip(self.names, results, strict=True) if isinstance(x, np.ndarray))
        return run | {"values": {name: [x.dtype.name, list(x.shape)] for name, x in tensors}}

    def changed_by_data(self, runs: list[Run]) -> set[str]:
        changed = set()
        for run in [run for run in runs if "values" in run][:3]:
            for seed in (1, 2):
                other = self.run(run["bindings"], seed).get("values", {})
                changed |= {name for name, value in other.items() if value != run["values"][name]}
        return changed


def downstream(model: onnx.ModelProto, changed: set[str]) -> list[str]:
    """The changed values, the outputs of data-dependent ops, and all that is computed from either."""
    reached = set(changed)
    for node in model.graph.node:
        nodes = [node, *(inner for body in subgraphs(node) for inner in all_nodes(body))]
        if any(n.op_type in DATA_DEPENDENT_OPS or reached.intersection(n.input) for n in nodes):
            reached.update(filter(None, node.output))
    return sorted(reached)


def record(model: onnx.ModelProto, bindings: Iterable[Bindings]) -> dict[str, Any]:
    """The ground truth of a model at the given sizes of its named input dims."""
    recorder = Recorder(model)
    runs = [recorder.run(sizes) for sizes in bindings]
    changed = recorder.changed_by_data(runs)
    return {"runs": runs, "on_data": downstream(model, changed), "changed": sorted(changed)}


def complete(sizes: Bindings, names: list[str]) -> Bindings:
    """Adds the sizes that a well-behaved caller derives from the others."""
    past = sizes.get("past", 0)
    derived = {"total": past + sizes.get("sequence", 0), "past_values": past}
    return {name: (derived | sizes)[name] for name in names}


def explore(model: onnx.ModelProto) -> tuple[list[Bindings], list[dict[str, Any]]]:
    """Sweeps each dim in turn, and picks bindings on both sides of the first sizes where the outcome flips."""
    recorder, names = Recorder(model), dim_names(model)
    columns = [dict(zip(SIZES, column, strict=True)) for column in zip(*SIZES.values(), strict=True)]
    base = next(sizes for sizes in columns if "values" in recorder.run(complete(sizes, names)))
    picked, sweeps = [complete(sizes, names) for sizes in columns], []
    for dim in names:
        tried = [complete(base | {dim: size}, names) for size in SWEEPS.get(dim, DEFAULT_SWEEP)]
        ok = ["values" in recorder.run(sizes) for sizes in tried]
        edges = [i for i in range(1, len(ok)) if ok[i] != ok[i - 1]][:EDGES_PER_SWEEP]
        picked += [tried[j] for i in edges for j in (i - 1, i)] or [tried[-1]]
        sweeps.append({"dim": dim, "bindings": tried, "ok": ok})
    return list({tuple(sizes.values()): sizes for sizes in picked}.values()), sweeps


def truth_path(model: Path) -> Path:
    return model.with_suffix(".truth.json.gz")


def read_truth(model: Path) -> dict[str, Any]:
    return json.loads(gzip.decompress(truth_path(model).read_bytes()))


def main() -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    for path in map(Path, sys.argv[1:]):
        model = onnx.load(path)
        if path.stem in PUBLISHED:
            bindings = [dict(zip(dim_names(model), sizes, strict=True)) for sizes in PUBLISHED[path.stem]]
            sweeps: list[dict[str, Any]] = []
        else:
            bindings, sweeps = explore(model)
        truth = {"model": path.name, **record(model, bindings), "sweeps": sweeps}
        truth["fails_on_data"] = path.name.partition(".")[0] in FAILS_ON_DATA
        truth_path(path).write_bytes(gzip.compress(json.dumps(truth, separators=(",", ":")).encode(), mtime=0))
        failed = sum("error" in run for run in truth["runs"])
        print(f"{path.name}: {len(bindings)} runs, {failed} fail, {len(truth['on_data'])} on data", flush=True)


if __name__ == "__main__":
    main()
