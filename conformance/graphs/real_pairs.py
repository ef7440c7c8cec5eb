"""Compares `tensormeta diff` with onnxruntime on a folder's models: each with a retrained copy, and with every other
export of its architecture. Exits 1 if an answer is wrong.
"""

import argparse
import copy
import itertools
import sys
from pathlib import Path

import numpy as np
import onnx
from builder import Arrays
from onnx import numpy_helper
from pairs import Judge, diff
from random_runs import prepare_runtime
from record import SIZES, all_graphs, dim_names, input_dims, sample

COLUMNS = 4


def with_numbered_outputs(path: Path) -> onnx.ModelProto:
    """Each exporter has its own names for the outputs, which alone would break every pair."""
    model = onnx.load(path)
    renamed = {port.name: f"output{place}" for place, port in enumerate(model.graph.output)}
    for graph in all_graphs(model.graph):
        for names in (names for node in graph.node for names in (node.input, node.output)):
            names[:] = [renamed.get(name, name) for name in names]
        for value in (*graph.output, *graph.value_info):
            value.name = renamed.get(value.name, value.name)
    return model


def retrained(model: onnx.ModelProto) -> onnx.ModelProto:
    """A copy with other weights, and other names for its sizes."""
    model = copy.deepcopy(model)
    for tensor in model.graph.initializer:
        array = numpy_helper.to_array(tensor)
        if array.dtype == np.float32 and array.size > 4:
            tensor.CopyFrom(numpy_helper.from_array(array * np.float32(-1.5), tensor.name))
    names = dim_names(model)
    for graph in all_graphs(model.graph):
        for value in (*graph.input, *graph.output, *graph.value_info):
            for dim in (dim for dim in value.type.tensor_type.shape.dim if dim.dim_param):
                for name in names:
                    dim.dim_param = dim.dim_param.replace(name, name.upper())
    return model


def requests(model: onnx.ModelProto) -> list[Arrays]:
    """Some of the recorded sizes, and the first of them with each size at 0."""
    names = dim_names(model)
    columns = [{name: SIZES.get(name, [4, 1, 7, 12])[column] for name in names} for column in range(COLUMNS)]
    columns += [columns[0] | {name: 0} for name in names if name != "total"]
    types = {port.name: port.type.tensor_type.elem_type for port in model.graph.input}
    found = []
    for sizes in columns:
        sizes["total"] = sizes.get("past", 0) + sizes.get("sequence", 0)
        feeds = {}
        for name, dims in input_dims(model).items():
            shape = [sizes[dim] if isinstance(dim, str) else dim for dim in dims]
            feeds[name] = sample(name, shape, onnx.helper.tensor_dtype_to_np_dtype(types[name]), sizes, 0)
        found.append(feeds)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="it holds files named ARCHITECTURE.EXPORT.onnx")
    parser.add_argument("--filled", action="store_true", help="leave out the requests that have an empty input")
    arguments = parser.parse_args()
    models = {path.stem: with_numbered_outputs(path) for path in sorted(arguments.folder.glob("*.onnx"))}
    others = [(old, new) for old, new in itertools.permutations(models, 2) if Path(old).stem == Path(new).stem]
    prepare_runtime()
    wrong = 0
    for title, pairs in [
        ("retrained copies", [(name, model, retrained(model)) for name, model in models.items()]),
        ("other exports", [(f"{old} to {new}", models[old], models[new]) for old, new in others]),
    ]:
        judge = Judge()
        for name, old, new in pairs:
            sample_requests, flags = requests(old), []
            if arguments.filled:
                sample_requests = [feeds for feeds in sample_requests if all(array.size for array in feeds.values())]
                flags = [f"--symbol={symbol}>=1" for symbol in dim_names(old)]
            answer = diff(old, new, *flags)
            if not answer["isCompatible"]:
                change = answer["changes"][0]
                print(f"{name}: {change['effect'].removeprefix('EFFECT_').lower()}: {change['message'][:150]}")
            for fault in judge.judge(old, new, sample_requests, answer):
                print(f"{name}: WRONG: {fault}")
        print(f"{title}:")
        judge.report()
        wrong += judge.tally["wrong"]
    sys.exit(wrong > 0 or not others)


if __name__ == "__main__":
    main()
