"""Compares a server's verdicts, shapes and bounds with onnxruntime's runs of random graphs.

Exits 1 if any is wrong, or if too few valid requests are proved or too few failing ones refused.
"""

import argparse
import math
import os
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
from client import Client, Json
from random_runs import Recording, Recordings
from record import Run, subgraphs
from score import analyze, judge, number, peak_nbytes
from steps import Step, all_steps
from verdicts import PROVED_GOAL, REFUSED_GOAL, Verdicts, share, verdict_of

# The analysis leaves out what is made from constants alone, which may be a few sizes.
SLACK_NBYTES = 1024


def faults_in_outputs(answer: Json, run: Run) -> list[str]:
    """What a check says of the outputs that the run contradicts."""
    faults = []
    for output in answer["outputs"]:
        dtype, shape = run["values"][output["name"]]
        stated, nbytes = output["spec"]["shape"], np.dtype(dtype).itemsize * math.prod(shape)
        if len(stated) != len(shape) or any(size not in (-1, true) for size, true in zip(stated, shape, strict=True)):
            faults.append(f"the output {output['name']} is {shape}, not {stated}")
        # Strings have no size in bytes.
        bounds = output.get("nbytes", {})
        if not bounds.get("lower_bound", 0) <= nbytes <= bounds.get("upper_bound", nbytes):
            faults.append(f"the output {output['name']} is {shape}, outside {bounds}")
    return faults


def faults_in_peak(graph: onnx.GraphProto, answer: Json, run: Run) -> list[str]:
    """A run shows no tensor inside a subgraph or a sequence, so only graphs without them are compared."""
    if "peak_nbytes" not in answer or any(subgraphs(node) or "Sequence" in node.op_type for node in graph.node):
        return []
    peak, bound = peak_nbytes(graph, run), answer["peak_nbytes"].get("upper_bound", math.inf)
    return [f"the peak is {peak}, above {answer['peak_nbytes']}"] if peak > bound + SLACK_NBYTES else []


def inputs_of(run: Run) -> list[Json]:
    ends = {name: {"min_value": least, "max_value": greatest} for name, (least, greatest) in run["ranges"].items()}
    return [{"name": name, "shape": shape, **ends.get(name, {})} for name, shape in run["inputs"].items()]


class Comparison:
    def __init__(self, client: Client, shows_all: bool) -> None:
        self.client, self.shows_all = client, shows_all
        self.verdicts, self.tally = Verdicts(), Counter[str]()
        # Several comparisons may share a server.
        self.name = f"random-{os.getpid()}"

    def faults_in_values(self, analysis: Json, answer: Json, run: Run) -> list[str]:
        values, point, faults = {value["name"]: value for value in analysis["values"]}, answer["bindings"], []
        assumed = (found["condition"] for found in analysis["signature"]["findings"] if not found["is_required"])
        holds = all(number(condition, point) is not False for condition in assumed)
        for name, (dtype, shape) in run["values"].items():
            verdict = judge(values[name] if holds else None, point, dtype, shape)
            self.tally["shapes"] += 1
            self.tally["exact"] += verdict == "right"
            faults += [f"{name} is {dtype}{shape}, not {values[name]}"] if verdict == "wrong" else []
        return faults

    def faults(self, recording: Recording) -> list[str]:
        model = onnx.load_from_string(recording.onnx)
        analysis = analyze(self.client, model, store_as=self.name)
        if "error" in analysis:
            answers = [analysis] * len(recording.runs)
        else:
            checks = [{"name": self.name, "inputs": inputs_of(run)} for run in recording.runs]
            answers = self.client.call_all("CheckInputs", checks)
        faults = []
        for run, answer in zip(recording.runs, answers, strict=True):
            place = f"seed {recording.seed}"
            wrong_verdict = self.verdicts.count(answer, run.get("error"), place, run["hangs_on_data"])
            found = [wrong_verdict] if wrong_verdict else []
            if "values" in run and "error" not in answer:
                found += faults_in_outputs(answer, run) + self.faults_in_values(analysis, answer, run)
                found += faults_in_peak(model.graph, answer, run)
            request = f"{run['bindings']}" + (f" with values {run['ranges']}" if run["ranges"] else "")
            faults += [f"at {request}, {fault}" for fault in found]
            if self.shows_all:
                said = answer["error"]["message"] if "error" in answer else answer["unchecked"] or ""
                print(f"{request}: {verdict_of(answer)} {said}\n    runtime: {run.get('error', 'it runs')}")
        return faults

    def add(self, recording: Recording) -> None:
        if self.shows_all:
            print(onnx.printer.to_text(onnx.load_from_string(recording.onnx)))
        if not recording.runs:
            self.tally["not loaded"] += 1
            return
        self.tally["graphs"] += 1
        if faults := self.faults(recording):
            self.tally["wrong"] += 1
            print(f"seed {recording.seed}: {faults[0]}", flush=True)

    def report(self, most_causes: int) -> bool:
        self.verdicts.print_causes(most_causes)
        print(f"{self.tally['graphs']} graphs, and {self.tally['not loaded']} that onnxruntime did not load")
        print(f"graphs with a fault {self.tally['wrong']}; --first SEED --count 1 prints one with all its requests")
        print(f"exact shapes {share(self.tally['exact'], self.tally['shapes'])}")
        print(self.verdicts.summary())
        print(f"the goals are {PROVED_GOAL:.0%} and {REFUSED_GOAL:.0%}")
        return not self.tally["wrong"] and self.tally["exact"] > 0 and self.verdicts.meets_goals()


def parse_arguments(steps: list[Step]) -> argparse.Namespace:
    names = sorted({name for step in steps for name in (step.family, step.name)})
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("address", help="the server's HOST:PORT")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=500, help="how many graphs; a single one is printed in full")
    parser.add_argument("--only", nargs="+", choices=names, metavar="NAME", help="draw from these families or steps")
    parser.add_argument("--cache", type=Path, help="a folder that keeps each SEED.onnx and its runs for the next time")
    parser.add_argument("--causes", type=int, default=10, help="how many causes of unchecked requests to list")
    return parser.parse_args()


def main() -> None:
    steps = all_steps()
    arguments = parse_arguments(steps)
    drawn = [step for step in steps if not arguments.only or {step.family, step.name} & set(arguments.only)]
    seeds = range(arguments.first, arguments.first + arguments.count)
    with tempfile.TemporaryDirectory() as scratch:
        recordings = Recordings(arguments.cache or Path(scratch), drawn)
        recordings.complete(seeds)
        comparison = Comparison(Client(arguments.address), shows_all=len(seeds) == 1)
        for seed in seeds:
            comparison.add(recordings.read(seed))
    sys.exit(not comparison.report(arguments.causes))


if __name__ == "__main__":
    main()
