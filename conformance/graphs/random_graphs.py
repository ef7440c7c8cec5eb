"""Compares random graphs with onnxruntime's runs of them: random_graphs.py HOST:PORT [COUNT [FIRST_SEED]]

Exits 1 if a shape or a bound is wrong, or if a request that runs is refused.
"""

import multiprocessing
import random
import resource
import sys
from collections import Counter
from collections.abc import Iterator

import numpy as np
import onnx
from builder import Builder
from client import Client, Json
from record import MEMORY_BYTES, Recorder, Run, stripped
from score import analyze, judge, number
from steps import STEPS

SECONDS_PER_GRAPH = 12
STEPS_PER_GRAPH = 6
RUNS_PER_GRAPH = 24
SIZES = [0, 1, 1, 1, 2, 2, 3, 3, 4, 5, 6, 7, 8, 9, 10, 12, 16, 17, 30]


def build(rng: random.Random) -> tuple[onnx.ModelProto, list[Run]]:
    """A graph that runs at one size at least, and its runs at that size and around it."""
    builder = Builder(rng)
    for _ in range(STEPS_PER_GRAPH):
        builder.attempt(rng.choice(STEPS))
    model, names = builder.model(), list(builder.sizes)
    if not model.graph.node:
        return model, []
    recorder, tried = Recorder(model), [builder.sizes]
    for _ in range(RUNS_PER_GRAPH):
        tried.append(
            builder.sizes | {name: rng.choice(SIZES) for name in rng.sample(names, rng.randint(1, len(names)))}
        )
    return model, [recorder.run(sizes, seed) for seed, sizes in enumerate(tried)]


def recorded(seeds: range) -> Iterator[tuple[int, onnx.ModelProto, list[Run]]]:
    """Builds in another process, since onnxruntime never returns from a few graphs. Those are left out."""
    waiting = list(seeds)
    while waiting:
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            # The time that it takes to start is no graph's.
            pool.apply(len, [()])
            try:
                while waiting:
                    seed = waiting.pop(0)
                    yield seed, *pool.apply_async(build, [random.Random(seed)]).get(SECONDS_PER_GRAPH)
            except multiprocessing.TimeoutError:
                print(f"seed {seed}: left out, since onnxruntime did not finish", flush=True)


def faults_in_outputs(answer: Json, run: Run) -> list[str]:
    """What a check says of the outputs that the run contradicts."""
    faults = []
    for output in answer["outputs"]:
        dtype, shape = run["values"][output["name"]]
        stated, nbytes = output["spec"]["shape"], np.dtype(dtype).itemsize * np.prod(shape)
        if len(stated) != len(shape) or any(size not in (-1, true) for size, true in zip(stated, shape, strict=True)):
            faults.append(f"the output {output['name']} is {shape}, not {stated}")
        if not output["nbytes"]["lower_bound"] <= nbytes <= output["nbytes"].get("upper_bound", nbytes):
            faults.append(f"the output {output['name']} is {shape}, outside {output['nbytes']}")
    return faults


def compare(client: Client, model: onnx.ModelProto, runs: list[Run], tally: Counter[str]) -> list[str]:
    reply = analyze(client, stripped(model), store_as="random")
    if "error" in reply:
        return [reply["error"]["message"]]
    values, faults = {value["name"]: value for value in reply["values"]}, []
    assumed = [found["condition"] for found in reply["signature"]["findings"] if not found["is_required"]]
    for run in runs:
        inputs = [{"name": name, "shape": shape} for name, shape in run["inputs"].items()]
        answer = client.call("CheckInputs", {"name": "random", "inputs": inputs})
        if "values" not in run:
            tally.update(failures=1, refused="error" in answer)
        elif "error" in answer:
            faults.append(f"at {run['bindings']}, refused: {answer['error']['message']}")
        else:
            found = faults_in_outputs(answer, run)
            holds = all(number(condition, answer["bindings"]) is not False for condition in assumed)
            for name, (dtype, shape) in run["values"].items():
                verdict = judge(values[name] if holds else None, answer["bindings"], dtype, shape)
                tally.update(shapes=1, exact=verdict == "right")
                found += [f"{name} is {dtype}{shape}, not {values[name]}"] if verdict == "wrong" else []
            faults += [f"at {run['bindings']}, {fault}" for fault in found]
    return faults


def main() -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    client, tally = Client(sys.argv[1]), Counter[str]()
    count, first = (int(sys.argv[at]) if at < len(sys.argv) else default for at, default in ((2, 500), (3, 0)))
    for seed, model, runs in recorded(range(first, first + count)):
        if runs and (faults := compare(client, model, runs, tally)):
            tally["wrong"] += 1
            print(f"seed {seed}: {faults[0]}", flush=True)
            if count == 1:
                print(onnx.printer.to_text(model))
    print("exact {exact}/{shapes}, refused {refused}/{failures}, graphs with a fault {wrong}".format_map(tally))
    sys.exit(tally["wrong"] > 0 or tally["exact"] == 0 or tally["refused"] == 0)


if __name__ == "__main__":
    main()
