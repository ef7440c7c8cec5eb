"""Times the always-valid idioms on PyTorch's FakeTensor with unbacked symbols, set-up included."""

import gzip
import json
import logging
import statistics
import time
from typing import Any, NamedTuple

import torch
from servers import ROOT
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.fx.experimental.symbolic_shapes import GuardOnDataDependentSymNode, ShapeEnv


class Timing(NamedTuple):
    micros: float
    answered: bool


def run(case: dict[str, Any]) -> Timing:
    began, answered = time.perf_counter(), True
    shapes, symbols = ShapeEnv(), {}
    with FakeTensorMode(shape_env=shapes):
        for name, (low, high) in case["symbols"].items():
            symbols[name] = shapes.create_unbacked_symint()
            torch._check(symbols[name] >= low)
            if high is not None:
                torch._check(symbols[name] <= high)
        scope = {"torch": torch, **symbols}
        for name, spec in case["inputs"].items():
            shape = [eval(str(size), scope) for size in spec["shape"]]
            scope[name] = torch.empty(shape, dtype=getattr(torch, spec["dtype"]))
        try:
            exec(case["program"], scope)
        except GuardOnDataDependentSymNode:
            answered = False
    return Timing((time.perf_counter() - began) * 1e6, answered)


def time_idioms(rounds: int) -> dict[str, Timing]:
    """The median for each idiom, after one run that warms PyTorch's caches."""
    logging.disable()  # PyTorch logs a long report whenever it gives up.
    with gzip.open(ROOT / "conformance/cases/idioms.jsonl.gz") as lines:
        cases = [case for case in map(json.loads, lines) if case["verdict"] == "always"]
    timings = {}
    for case in cases:
        answered = run(case).answered
        timings[case["name"]] = Timing(statistics.median(run(case).micros for _ in range(rounds)), answered)
    return timings
