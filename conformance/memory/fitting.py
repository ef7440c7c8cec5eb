"""Asks `fit` about a model, and compares its answers with recordings. $TENSORMETA names the binary."""

import json
import os
import random
import statistics
import subprocess
import sys
from pathlib import Path
from typing import Any, NoReturn

Json = dict[str, Any]
Bindings = dict[str, int]

HERE = Path(__file__).parent
MIB = 1 << 20
SIDES = [32, 64, 96, 160, 224]
LENGTHS = [5, 16, 40, 100, 128, 250, 400]
CHOICES = {"height": SIDES, "width": SIDES, "samples": [4000, 16000, 30000], "past": [0, 3, 20, 100]}
ATTEMPTS = 16


def ask(command: str, path: str, bindings: Bindings, *flags: str) -> Json:
    """The answer, which is empty if the command gave none."""
    binds = [f"--bind={name}={value}" for name, value in bindings.items()]
    arguments = [os.environ["TENSORMETA"], command, path, *binds, *flags, "--json"]
    answer: Json = json.loads(subprocess.run(arguments, capture_output=True).stdout or "{}")
    return answer


def input_shapes(path: str, bindings: Bindings) -> dict[str, list[str]]:
    ports = ask("analyze", path, bindings)["signature"]["inputs"]
    return {port["name"]: port["spec"].get("symShape") or port["spec"].get("shape", []) for port in ports}


def random_lengths(names: list[str], rng: random.Random) -> Bindings:
    """Values for sizes with the names that conformance/graphs gives them."""
    sizes = {name: rng.choice(CHOICES.get(name, LENGTHS)) for name in names}
    if "total" in sizes:
        sizes["total"] = sizes["past"] + sizes["sequence"]
    return sizes


def record(script: str, path: str, inputs: object) -> Json:
    arguments = [sys.executable, str(HERE / script), path, json.dumps(inputs)]
    growth: Json = json.loads(subprocess.run(arguments, stdout=subprocess.PIPE, check=True).stdout)
    return growth


def ratio(path: str, recording: Json) -> float:
    """What `fit` says, as a multiple of what the process grew by."""
    total = ask("fit", path, recording["bindings"], "--memory=1TiB")["total"]
    times: float = total / max(recording["runs"])
    print(f"{times:.2f} times for {recording['model']} at {recording['bindings']}", file=sys.stderr)
    return times


def conclude(ratios: list[float]) -> NoReturn:
    summary = f"least {min(ratios):.2f}, median {statistics.median(ratios):.2f}, most {max(ratios):.2f}"
    print(f"{len(ratios)} requests: {summary}", file=sys.stderr)
    sys.exit(min(ratios) < 1)
