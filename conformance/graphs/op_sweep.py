"""Compares a server's verdicts with onnxruntime on the proved cases of the rules, under other dtypes and opsets.

Many of those models do not load. Exits 1 if one that fails is proved, or if too few of those that run are.
"""

import argparse
import random
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import cache

import numpy as np
import onnx
import onnxruntime
from client import Client
from isolation import CrashError, isolated
from onnx import TensorProto, helper, numpy_helper
from onnxruntime.capi._pybind_state import get_all_operator_schema
from random_runs import prepare_runtime
from record import all_nodes
from retyping import DTYPE_ATTRIBUTES, converted, failure, set_attribute
from rule_cases import RULES, expectations, request
from score import analyze
from verdicts import kind_of, share

PROVED_GOAL = 0.95
MODELS_PER_PROCESS = 200
NEWEST_OPSET = onnx.defs.onnx_opset_version()
EVERY_DTYPE = [code for code in TensorProto.DataType.values() if code]
# Most ops know only the first 13 codes, and most conversions are to another float, so those are drawn more often.
DTYPES = EVERY_DTYPE + 3 * EVERY_DTYPE[:13] + 8 * [TensorProto.FLOAT16, TensorProto.DOUBLE, TensorProto.BFLOAT16]
ODD_VALUES: dict[str, list[float | str]] = {"STRING": ["unheard_of"], "INT": [-3, 0, 1, 2], "FLOAT": [-1.0, 0.0]}
HIDDEN = "in a branch that is not taken"
# Such a branch is not walked, so what its sizes and most of its attributes' values mean is not looked at.
BEYOND_TYPES = re.compile("ShapeInferenceError|Exception during initialization")

# Changes a model, and says how.
Change = Callable[[random.Random, onnx.ModelProto], str]


def proved_models() -> dict[str, list[onnx.ModelProto]]:
    """By op, each proved request of the cases, with its inputs made constants."""
    by_op = defaultdict(list)
    for table in sorted(RULES.rglob("*.cases")):
        for expectation in (one for one in expectations(table) if one.keyword == "proved"):
            model, feeds = request(expectation)
            model.graph.ClearField("input")
            model.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in feeds.items())
            for op in {node.domain + node.op_type for node in all_nodes(model.graph)} - {"Constant"}:
                by_op[op].append(model)
    return by_op


def constants(graph: onnx.GraphProto) -> Iterator[TensorProto]:
    yield from graph.initializer
    yield from (node.attribute[0].t for node in all_nodes(graph) if node.op_type == "Constant")


def name_of(code: int) -> str:
    return str(TensorProto.DataType.Name(code)).lower()


def retype(rng: random.Random, model: onnx.ModelProto) -> str:
    """Gives another dtype to one constant, or more often to all that have its dtype."""
    tensors = list(constants(model.graph))
    if not tensors:
        return ""
    chosen, code = rng.choice([tensors[0], *tensors]), rng.choice(DTYPES)
    alike = [tensor for tensor in tensors if tensor.data_type == chosen.data_type] if rng.random() < 0.8 else [chosen]
    change = f"{len(alike)} of {name_of(chosen.data_type)} as {name_of(code)}"
    for tensor in alike:
        tensor.CopyFrom(converted(tensor, code))
    return change


def move_opset(rng: random.Random, model: onnx.ModelProto) -> str:
    model.opset_import[0].version = rng.randint(6, NEWEST_OPSET)
    return f"opset {model.opset_import[0].version}"


def choose_output_dtype(rng: random.Random, model: onnx.ModelProto) -> str:
    code = rng.choice(DTYPES)
    for node in all_nodes(model.graph):
        for name in sorted(set(DTYPE_ATTRIBUTES) & set(attribute_kinds()[node.domain + node.op_type])):
            set_attribute(node, name, code)
            return f"{name}={name_of(code)}"
    return ""


def spoil_node(rng: random.Random, model: onnx.ModelProto) -> str:
    node = rng.choice([node for node in all_nodes(model.graph) if node.op_type != "Constant"])
    match rng.randrange(4):
        case 0 if node.input:
            node.input.append(node.input[0])
            return "one more input"
        case 1:
            node.output.append("spare")
            return "one more output"
        case 2 if node.attribute:
            return f"no {node.attribute.pop(rng.randrange(len(node.attribute))).name}"
        case _:
            node.attribute.append(helper.make_attribute("unheard_of", 1))
            return "one more attribute"


@cache
def attribute_kinds() -> dict[str, dict[str, str]]:
    """By op, the kind of each attribute that it has at any opset."""
    kinds: dict[str, dict[str, str]] = defaultdict(dict)
    for schema in get_all_operator_schema():
        kinds[schema.domain + schema.name] |= {name: one.type.name for name, one in schema.attributes.items()}
    return kinds


def set_odd_value(rng: random.Random, model: onnx.ModelProto) -> str:
    node = rng.choice([node for node in all_nodes(model.graph) if node.op_type != "Constant"])
    kinds = attribute_kinds()[node.domain + node.op_type]
    choices = [(name, value) for name, kind in sorted(kinds.items()) for value in ODD_VALUES.get(kind, [])]
    if not choices:
        return ""
    name, value = rng.choice(choices)
    set_attribute(node, name, value)
    return f"{name}={value}"


def hide_in_branch(rng: random.Random, model: onnx.ModelProto) -> str:
    """Moves the graph into a branch that is not taken, where it must load all the same."""
    scalar = numpy_helper.from_array(np.ones((), np.float32))

    def branch(name: str, nodes: list[onnx.NodeProto], initializers: list[TensorProto]) -> onnx.GraphProto:
        nodes = [*nodes, helper.make_node("Constant", [], [name], value=scalar)]
        return helper.make_graph(nodes, name, [], [onnx.ValueInfoProto(name=name)], initializers)

    skipped = branch("skipped", list(model.graph.node), list(model.graph.initializer))
    choice = helper.make_node("If", ["always"], ["chosen"], then_branch=branch("taken", [], []), else_branch=skipped)
    always = numpy_helper.from_array(np.array(True), "always")
    model.graph.CopyFrom(helper.make_graph([choice], "hidden", [], [onnx.ValueInfoProto(name="chosen")], [always]))
    return HIDDEN


CHANCES: list[tuple[Change, float]] = [
    (retype, 0.7),
    (retype, 0.1),
    (move_opset, 0.5),
    (choose_output_dtype, 0.5),
    (set_odd_value, 0.15),
    (spoil_node, 0.05),
    (hide_in_branch, 0.1),
]


def drawn(seed: int, by_op: dict[str, list[onnx.ModelProto]]) -> tuple[str, str, onnx.ModelProto]:
    """An op, what was changed in a model that has it, and that model."""
    rng, model = random.Random(seed), onnx.ModelProto()
    op = rng.choice(sorted(by_op))
    model.CopyFrom(rng.choice(by_op[op]))
    changes = [change(rng, model) for change, chance in CHANCES if rng.random() < chance]
    return op, ", ".join(filter(None, changes)), model


def failures(models: list[onnx.ModelProto]) -> list[str | None]:
    try:
        return isolated(lambda: list(map(failure, models)))
    except CrashError as crash:
        if len(models) == 1:
            return [str(crash)]
        return failures(models[: len(models) // 2]) + failures(models[len(models) // 2 :])


def doubt_about(client: Client, model: onnx.ModelProto) -> str | None:
    """Why the model is not proved to run."""
    answer = analyze(client, model)
    if "error" in answer:
        return str(answer["error"]["message"])
    return next((entry["cause"] for entry in answer["signature"]["unchecked"]), None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("address", help="the server's HOST:PORT")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=10_000, help="how many models; a single one is printed in full")
    parser.add_argument("--only", nargs="+", help="these ops")
    parser.add_argument("--causes", type=int, default=10, help="how many causes to list for models that run unproved")
    arguments = parser.parse_args()
    by_op = {op: models for op, models in proved_models().items() if op in (arguments.only or [op])}
    seeds = range(arguments.first, arguments.first + arguments.count)
    draws = [drawn(seed, by_op) for seed in seeds]
    models = [model for _, _, model in draws]
    onnxruntime.set_default_logger_severity(4)
    prepare_runtime()
    batches = (models[first : first + MODELS_PER_PROCESS] for first in range(0, len(models), MODELS_PER_PROCESS))
    errors = [error for batch in batches for error in failures(batch)]

    client, tally, causes = Client(arguments.address), Counter[tuple[bool, bool]](), Counter[str]()
    for seed, (op, changes, model), error in zip(seeds, draws, errors, strict=True):
        if error and HIDDEN in changes and BEYOND_TYPES.search(error):
            continue
        doubt = doubt_about(client, model)
        tally[not doubt, not error] += 1
        if arguments.count == 1:
            print(onnx.printer.to_text(model), doubt or "proved", error or "it runs", sep="\n")
        if error and not doubt:
            print(f"seed {seed}, {op}, {changes}: proved, but it fails: {error}")
        elif doubt and not error:
            causes[f"{op}: {kind_of(doubt)}"] += 1
    print("most common causes among models that run and are not proved:")
    for cause, count in causes.most_common(arguments.causes):
        print(f"{count:7}  {cause}")
    running, failing = (tally[True, runs] + tally[False, runs] for runs in (True, False))
    print(f"proved among those that fail {share(tally[True, False], failing)}")
    print(f"proved among those that run {share(tally[True, True], running)}")
    sys.exit(tally[True, False] > 0 or failing == 0 or not tally[True, True] >= PROVED_GOAL * running > 0)


if __name__ == "__main__":
    main()
