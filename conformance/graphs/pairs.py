"""Holds what `tensormeta diff` says of two graphs against onnxruntime's runs of both. $TENSORMETA is the program."""

import json
import math
import os
import subprocess
import tempfile
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np
import onnx
from builder import Arrays
from client import Json
from isolation import CrashError, isolated
from random_runs import OUT_OF_MEMORY, Guard, directly, in_a_process, shapes_of
from record import Run, input_dims, session

MOST_ELEMENTS = 1 << 22

# The dtype and shape of each output, or the runtime's message.
Outcome = Run | str


def diff(old: onnx.ModelProto, new: onnx.ModelProto, *flags: str) -> Json:
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, name) for name in ("old.onnx", "new.onnx")]
        for path, model in zip(paths, (old, new), strict=True):
            path.write_bytes(model.SerializeToString())
        ran = subprocess.run([os.environ["TENSORMETA"], "--json", "diff", *paths, *flags], capture_output=True)
    if not ran.stdout:
        raise RuntimeError(f"diff gave no answer: {ran.stderr.decode()}")
    answer: Json = json.loads(ran.stdout)
    if answer["isCompatible"] != (ran.returncode == 0):
        raise RuntimeError(f"the exit code is {ran.returncode} for {answer}")
    return answer


def feeds_of(request: Json) -> Arrays | None:
    """The tensors of a change's request. None if they are too large to make."""
    noise, feeds = np.random.default_rng(0), {}
    for given in request.get("inputs", []):
        shape, dtype = [int(size) for size in given.get("shape", [])], given["dtype"].removeprefix("DTYPE_").lower()
        if math.prod(shape) > MOST_ELEMENTS:
            return None
        if "minValue" in given or not dtype.startswith("float"):
            feeds[given["name"]] = np.full(shape, int(given.get("minValue", 1)), dtype)
        else:
            feeds[given["name"]] = np.asarray(noise.standard_normal(shape), dtype)
    return feeds


def outcomes(model: onnx.ModelProto, requests: list[Arrays]) -> list[Outcome] | None:
    """None if the model does not load. The requests share a process, unless one of them crashes it."""

    def run_all(guard: Guard) -> list[Outcome] | None:
        loaded = directly(partial(session, model))
        return None if isinstance(loaded, str) else [guard(partial(shapes_of, loaded, feeds)) for feeds in requests]

    for guard in (directly, in_a_process):
        try:
            return isolated(partial(run_all, guard))
        except CrashError:
            continue
    return None


def keeps(was: Run, outcome: Outcome) -> bool:
    return not isinstance(outcome, str) and was.items() <= outcome.items()


def breaks_labels(model: onnx.ModelProto, feeds: Arrays) -> bool:
    """Whether the request gives one label two sizes. A check refuses that, and the runtime does not look."""
    sizes: dict[str, set[int]] = {}
    for name, dims in input_dims(model).items():
        for dim, size in zip(dims, feeds[name].shape if name in feeds else (), strict=False):
            if isinstance(dim, str):
                sizes.setdefault(dim, set()).add(size)
    return any(len(found) > 1 for found in sizes.values())


class Judge:
    def __init__(self) -> None:
        self.tally = Counter[str]()

    def judge(self, old: onnx.ModelProto, new: onnx.ModelProto, requests: list[Arrays], answer: Json) -> list[str]:
        """Counts the pair, and says what is wrong with the answer. `requests` are a sample of the old model's."""
        changes = [change for change in answer.get("changes", []) if change["effect"] == "EFFECT_BREAKS"]
        breaks = [(change, feeds) for change in changes if (feeds := feeds_of(change["request"])) is not None]
        tried = [feeds for _, feeds in breaks] + requests
        on_old, on_new = outcomes(old, tried), outcomes(new, tried)
        verdict = answer["compatibility"].removeprefix("COMPATIBILITY_").lower()
        if on_old is None:
            self.tally["not loaded"] += 1
            return []
        if on_new is None:
            # Another provider may load it, so no request is a break, and the pair is not one to be decided.
            is_wrong = verdict == "compatible" and not all(isinstance(was, str) for was in on_old)
            self.tally.update({"new not loaded": 1, "wrong": is_wrong})
            return ["compatible, but the new model does not load"] if is_wrong else []
        self.tally[verdict] += 1
        self.tally["breaks not run"] += len(changes) - len(breaks)

        faults, is_broken = [], False
        for place, (feeds, was, now) in enumerate(zip(tried, on_old, on_new, strict=True)):
            shown = {name: list(array.shape) for name, array in feeds.items()}
            if any(isinstance(outcome, str) and OUT_OF_MEMORY.search(outcome) for outcome in (was, now)):
                self.tally["breaks not run"] += place < len(breaks)
            elif place < len(breaks):
                message = breaks[place][0]["message"]
                if isinstance(was, str):
                    faults.append(f"the request for '{message}' fails on the old model: {shown}: {was}")
                elif not keeps(was, now):
                    self.tally["breaks confirmed"] += 1
                elif breaks_labels(new, feeds):
                    self.tally["breaks of labels"] += 1
                else:
                    faults.append(f"the request for '{message}' runs alike on the new model: {shown}")
            elif not isinstance(was, str):
                self.tally["requests to compatible pairs"] += verdict == "compatible"
                is_broken |= not keeps(was, now)
                if verdict == "compatible" and not keeps(was, now):
                    faults.append(f"compatible, but {shown} gave {was}, and now {now}")
        self.tally["undecided and broken"] += verdict == "undecided" and is_broken
        self.tally["wrong"] += bool(faults)
        return faults

    def decided_share(self) -> float:
        decided = self.tally["compatible"] + self.tally["broken"]
        return decided / max(decided + self.tally["undecided"], 1)

    def report(self) -> None:
        tally = self.tally
        print(f"compatible {tally['compatible']}, broken {tally['broken']}, undecided {tally['undecided']}", end="")
        print(f" ({self.decided_share():.1%} decided), and {tally['not loaded']} whose old model does not load")
        print(f"pairs in which only the new model does not load {tally['new not loaded']}")
        print(f"requests that ran on the old model of a compatible pair {tally['requests to compatible pairs']}")
        print(f"breaks that the runtime confirms {tally['breaks confirmed']}", end="")
        print(f", that only break the labels {tally['breaks of labels']}, too large to run {tally['breaks not run']}")
        print(f"undecided pairs with a request that breaks {tally['undecided and broken']}")
        print(f"pairs with a wrong answer {tally['wrong']}")
