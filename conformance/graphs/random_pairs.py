"""Compares `tensormeta diff` with onnxruntime on random graphs, each beside an edited copy.

Exits 1 if a compatible pair breaks a request, if a break's request shows nothing, or if too few pairs are decided.
"""

import argparse
import copy
import random
import sys
from collections import Counter
from collections.abc import Callable
from functools import partial

import numpy as np
import onnx
from builder import Arrays, Builder
from isolation import CrashError, isolated
from onnx import numpy_helper
from pairs import Judge, diff
from random_runs import OPSETS, directly, outputs_of, prepare_runtime, requests
from record import all_nodes, dim_names, session
from steps import Step, all_steps

DECIDED_GOAL = 0.75
MOST_SHARED_STEPS = 3
# Each with its number of inputs.
TYPED_OPS = [("Relu", 1), ("Erf", 1), ("Mish", 1), ("Gelu", 1), ("Sqrt", 1), ("Add", 2), ("Max", 2), ("Where", 3)]
TYPED_DTYPES = ["float32", "float16", "float64", "int16", "int32", "bool"]

Edit = Callable[[random.Random, onnx.ModelProto], None]
Pair = tuple[str, onnx.ModelProto, onnx.ModelProto, list[Arrays]]


def labelled_dims(model: onnx.ModelProto) -> list[onnx.TensorShapeProto.Dimension]:
    return [dim for port in model.graph.input for dim in port.type.tensor_type.shape.dim if dim.dim_param]


def constants(model: onnx.ModelProto, kind: str) -> list[onnx.TensorProto]:
    tensors = (node.attribute[0].t for node in all_nodes(model.graph) if node.op_type == "Constant")
    return [tensor for tensor in tensors if (array := numpy_helper.to_array(tensor)).dtype.kind == kind and array.size]


def rename_labels(rng: random.Random, model: onnx.ModelProto) -> None:
    names = dim_names(model)
    renamed = dict(zip(names, rng.sample([*names, "other", "another"], len(names)), strict=True))
    for dim in labelled_dims(model):
        dim.dim_param = renamed[dim.dim_param]


def fix_size(rng: random.Random, model: onnx.ModelProto) -> None:
    rng.choice(labelled_dims(model)).dim_value = rng.choice([1, 2, 4])


def move_label(rng: random.Random, model: onnx.ModelProto) -> None:
    """Gives one size the label of another, or one of its own."""
    rng.choice(labelled_dims(model)).dim_param = rng.choice([*dim_names(model), "own"])


def change_integer(rng: random.Random, model: onnx.ModelProto) -> None:
    tensor = rng.choice(constants(model, "i"))
    array = numpy_helper.to_array(tensor).copy()
    array.flat[rng.randrange(array.size)] += rng.choice([-2, -1, 1, 2])
    tensor.CopyFrom(numpy_helper.from_array(array))


def change_attribute(rng: random.Random, model: onnx.ModelProto) -> None:
    lists = [attribute.ints for node in all_nodes(model.graph) for attribute in node.attribute]
    numbers = rng.choice([numbers for numbers in lists if numbers])
    numbers[rng.randrange(len(numbers))] += 1


def resize_table(rng: random.Random, model: onnx.ModelProto) -> None:
    tensor = rng.choice([tensor for tensor in constants(model, "f") if tensor.dims])
    array = numpy_helper.to_array(tensor)
    tensor.CopyFrom(numpy_helper.from_array(np.resize(array, (len(array) + rng.randint(1, 3), *array.shape[1:]))))


def retrain(rng: random.Random, model: onnx.ModelProto) -> None:
    for tensor in constants(model, "f"):
        array = numpy_helper.to_array(tensor)
        if rng.random() < 0.7:
            tensor.CopyFrom(numpy_helper.from_array(np.asarray(array * rng.choice([0, -1, 0.5, 3]), array.dtype)))


def drop_output(rng: random.Random, model: onnx.ModelProto) -> None:
    del model.graph.output[rng.choice(range(len(model.graph.output) - 1))]


def add_typed_node(rng: random.Random, model: onnx.ModelProto) -> None:
    """Adds a node that no output needs, on a dtype that it may have no kernel for, or at too old an opset."""
    op, count = rng.choice(TYPED_OPS)
    ones = numpy_helper.from_array(np.ones(2, rng.choice(TYPED_DTYPES)), "typed")
    model.graph.initializer.append(ones)
    model.graph.node.append(onnx.helper.make_node(op, [ones.name] * count, ["typed_result"]))


def raise_version(rng: random.Random, model: onnx.ModelProto) -> None:
    """Raises the IR version or one import, often past what the runtime has."""
    if rng.random() < 0.3:
        model.ir_version += rng.randint(1, 8)
    else:
        rng.choice(model.opset_import).version += rng.choice([1, 2, 20])


EDITS: list[Edit] = [
    *(rename_labels, fix_size, move_label, change_integer, change_integer, change_attribute, resize_table, retrain),
    *(drop_output, add_typed_node, raise_version),
]


def with_hidden_step(builder: Builder, step: Step) -> onnx.ModelProto:
    """The graph and one more step, which shows only as a scalar. It asks more of a request, and keeps the outputs."""
    builder = copy.deepcopy(builder)
    known = set(builder.shapes)
    builder.attempt(step.add)
    added = [name for name in builder.shapes if name not in known] or list(known)
    builder.nodes.append(onnx.helper.make_node("Size", [min(added)], ["count"]))
    builder.shapes = {name: shape for name, shape in builder.shapes.items() if name in known} | {"count": []}
    return builder.model()


def sample_requests(rng: random.Random, builder: Builder, model: onnx.ModelProto) -> list[Arrays]:
    """Requests that meet the model's own labels, around the one that the builder knows to run."""
    around = copy.deepcopy(builder)
    for port in model.graph.input:
        dtype = onnx.helper.tensor_dtype_to_np_dtype(port.type.tensor_type.elem_type)
        dims = [dim.dim_param or dim.dim_value for dim in port.type.tensor_type.shape.dim]
        known = around.arrays[port.name].shape if port.name in around.arrays else [rng.choice([2, 4])] * len(dims)
        around.inputs[port.name] = dtype, dims
        around.base.sizes |= {dim: size for dim, size in zip(dims, known, strict=True) if isinstance(dim, str)}
        if dtype.kind in "iu":
            around.base.ranges.setdefault(port.name, (0, 3))
    drawn = requests(around, model) + requests(around, model)[1:]
    return [{port.name: around.sample(port.name, request) for port in model.graph.input} for request in drawn]


def draw_pair(seed: int, steps: list[Step]) -> Pair:
    rng = random.Random(seed)
    *shared, first, second = chosen = rng.choices(steps, k=rng.randint(1, MOST_SHARED_STEPS) + 2)
    opset = max(rng.choice(OPSETS), *(step.since for step in chosen))
    builder = Builder(rng, opset, lambda model, feeds: directly(lambda: outputs_of(session(model), feeds)))
    for step in shared:
        builder.attempt(step.add)
    old = with_hidden_step(builder, first)
    new = copy.deepcopy(old)
    edit = rng.choice([*EDITS, None, None, None])
    try:
        if edit:
            edit(rng, new)
    except IndexError:  # The graph has nothing of the kind that the edit changes.
        edit = None
    if not edit:
        new = with_hidden_step(builder, second)
    if rng.random() < 0.5 and edit not in (add_typed_node, raise_version):
        old, new = new, old
    return edit.__name__ if edit else "another_step", old, new, sample_requests(rng, builder, old)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=500, help="how many pairs; a single one is printed in full")
    arguments = parser.parse_args()
    steps, judge, by_edit = all_steps(), Judge(), Counter[tuple[str, str]]()
    prepare_runtime()
    for seed in range(arguments.first, arguments.first + arguments.count):
        try:
            edit, old, new, sample = isolated(partial(draw_pair, seed, steps))
        except CrashError:
            judge.tally["not loaded"] += 1
            continue
        answer = diff(old, new)
        by_edit[edit, answer["compatibility"].removeprefix("COMPATIBILITY_").lower()] += 1
        if arguments.count == 1:
            print(edit, onnx.printer.to_text(old), onnx.printer.to_text(new), *answer.get("changes", []), sep="\n")
        for fault in judge.judge(old, new, sample, answer)[:1]:
            print(f"seed {seed}, {edit}: {fault}", flush=True)
    for edit in sorted({edit for edit, _ in by_edit}):
        print(
            f"{edit:17}",
            *(f"{verdict} {by_edit[edit, verdict]:<5}" for verdict in ("compatible", "broken", "undecided")),
        )
    judge.report()
    print(f"the goal is {DECIDED_GOAL:.0%} decided; --first SEED --count 1 prints one pair")
    has_all = all(judge.tally[kind] for kind in ("requests to compatible pairs", "breaks confirmed", "new not loaded"))
    sys.exit(bool(judge.tally["wrong"]) or not has_all or judge.decided_share() < DECIDED_GOAL)


if __name__ == "__main__":
    main()
