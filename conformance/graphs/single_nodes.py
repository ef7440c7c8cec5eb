"""Compares a server's verdicts with onnxruntime on graphs of one node, whose operands are valid or slightly spoilt.

A random graph runs at one size at least, so it never has an operand of the wrong rank or a constant that fits no size.
These do. Exits 1 if a verdict or a shape is wrong.
"""

import argparse
import random
import sys
from collections import Counter
from functools import partial

import network_operands  # noqa: F401  (it registers its makers)
import numpy as np
import onnx
import onnxruntime
from builder import Arrays, declared
from client import Client
from isolation import CrashError, isolated
from onnx import helper, numpy_helper
from operands import CONTRIBUTED, MAKERS, Fixed, Node, Operand
from random_graphs import faults_in_outputs, inputs_of
from random_runs import directly, in_a_process, observed_run, prepare_runtime
from record import Run, session
from score import analyze
from verdicts import Verdicts, kind_of

NODES_PER_PROCESS = 25


def spoilt_shape(rng: random.Random, shape: list[int]) -> list[int]:
    at = rng.randint(0, max(len(shape) - 1, 0))
    if not shape or rng.random() < 0.12:
        return [*shape[:at], rng.choice([1, 1, 0, 2]), *shape[at:]]
    other = rng.choice([[0], [0], [0], [1], [1], [shape[at] + 1], [2 * shape[at]], []])
    return [*shape[:at], *other, *shape[at + 1 :]]


def spoilt(rng: random.Random, operand: Operand) -> Operand:
    if isinstance(operand, Fixed):
        array = operand.array.copy()
        if array.size and array.dtype == np.int64 and rng.random() < 0.5:
            array.flat[rng.randrange(array.size)] = rng.choice([-1, 0, 1, 5])
            return Fixed(array)
        return Fixed(np.resize(array, spoilt_shape(rng, list(array.shape))))
    return None if operand is None else np.resize(operand, spoilt_shape(rng, list(operand.shape)))


def halved(operand: Operand) -> Operand:
    if isinstance(operand, Fixed):
        return Fixed(operand.array.astype(np.float16)) if operand.array.dtype == np.float32 else operand
    return operand.astype(np.float16) if operand is not None and operand.dtype == np.float32 else operand


def drawn(maker: str, seed: int) -> Node:
    rng = random.Random(f"{maker} {seed}")
    node = MAKERS[maker](rng)
    given = [at for at, operand in enumerate(node.operands) if operand is not None]
    for at in rng.choices([given[0], *given], k=rng.choice([0, 1, 1, 1, 2, 3])):
        node.operands[at] = spoilt(rng, node.operands[at])
    if rng.random() < 0.1:
        # One size is emptied wherever it is, so that operands still agree.
        gone = rng.randint(2, 4)
        for at, operand in enumerate(node.operands):
            if isinstance(operand, np.ndarray):
                node.operands[at] = np.resize(operand, [0 if size == gone else size for size in operand.shape])
    if rng.random() < 0.15:
        node.operands = list(map(halved, node.operands))
    return node


def graph_of(node: Node) -> tuple[onnx.ModelProto, Arrays]:
    """Every dim of every input has a name of its own."""
    named = {f"x{at}": operand for at, operand in enumerate(node.operands) if operand is not None}
    feeds = {name: operand for name, operand in named.items() if isinstance(operand, np.ndarray)}
    constants = [numpy_helper.from_array(each.array, name) for name, each in named.items() if isinstance(each, Fixed)]
    inputs = [declared(name, x.dtype, [f"{name}_{axis}" for axis in range(x.ndim)]) for name, x in feeds.items()]
    read = [f"x{at}" if f"x{at}" in named else "" for at in range(int(max(named)[1:]) + 1)]
    outputs = [f"y{at}" for at in range(node.outputs)]
    made = helper.make_node(node.op, read, outputs, domain=node.domain, **node.attributes)
    graph = helper.make_graph([made], "single", inputs, [onnx.ValueInfoProto(name=y) for y in outputs], constants)
    opsets = [helper.make_opsetid("", node.opset), helper.make_opsetid(CONTRIBUTED, 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10), feeds


def record(node: Node, survives_crashes: bool = False) -> Run | None:
    """None if the model does not load."""
    guard, (model, feeds) = in_a_process if survives_crashes else directly, graph_of(node)
    loaded = partial(session, model)
    if isinstance(guard(lambda: bool(loaded())), str):
        return None
    return observed_run(guard, loaded(), feeds)


def record_all(nodes: list[Node]) -> list[Run | None]:
    try:
        return isolated(lambda: [record(node) for node in nodes])
    except CrashError:
        return [record(node, survives_crashes=True) for node in nodes]


def described(node: Node) -> str:
    def shown(operand: Operand) -> str:
        if isinstance(operand, Fixed):
            return f"={operand.array.tolist()}" if 0 < operand.array.size <= 10 else f"=...{list(operand.array.shape)}"
        return "-" if operand is None else f"{operand.dtype.char}{list(operand.shape)}"

    return f"{node.op}-{node.opset}({' '.join(map(shown, node.operands))}) {node.attributes}"


def faults_of(client: Client, node: Node, run: Run, verdicts: Verdicts) -> list[str]:
    answer = analyze(client, graph_of(node)[0], store_as="single")
    if "error" not in answer:
        answer = client.call("CheckInputs", {"name": "single", "inputs": inputs_of(run)})
    wrong_verdict = verdicts.count(answer, run.get("error"), described(node))
    is_comparable = "values" in run and "error" not in answer
    return [wrong_verdict] if wrong_verdict else faults_in_outputs(answer, run) if is_comparable else []


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("address", help="the server's HOST:PORT")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=100, help="how many nodes of each kind")
    parser.add_argument("--only", nargs="+", choices=MAKERS, default=list(MAKERS), help="these kinds of node")
    parser.add_argument("--causes", type=int, default=10, help="how many causes of unchecked requests to list")
    arguments = parser.parse_args()
    seeds = range(arguments.first, arguments.first + arguments.count)
    nodes = [drawn(maker, seed) for maker in arguments.only for seed in seeds]
    onnxruntime.set_default_logger_severity(4)
    prepare_runtime()
    batches = (nodes[first : first + NODES_PER_PROCESS] for first in range(0, len(nodes), NODES_PER_PROCESS))
    runs = [run for batch in batches for run in record_all(batch)]
    client, verdicts, seen = Client(arguments.address), Verdicts(), Counter[str]()
    for node, run in zip(nodes, runs, strict=True):
        for fault in faults_of(client, node, run, verdicts)[:1] if run else []:
            seen[kind := node.op + kind_of(fault)] += 1
            if seen[kind] <= 3:
                print(f"{described(node)}\n    {fault}")
    verdicts.print_causes(arguments.causes)
    print(f"{verdicts.summary()}\nnodes with a fault {seen.total()}")
    sys.exit(seen.total() > 0 or not (verdicts.counts["proved", True] and verdicts.counts["refused", False]))


if __name__ == "__main__":
    main()
