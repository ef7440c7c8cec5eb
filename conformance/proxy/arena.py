"""How mixed sizes add up in one ONNX Runtime session: arena.py TENSORMETA [MODEL ...]

Callers send random sizes. Each request is charged its `working_nbytes` times an allowance, and they are admitted in
order while their charges stay within a budget. The figure is the most that the process ever grew, over that budget.

Run it with MALLOC_MMAP_THRESHOLD_=131072 to see the arena alone. Otherwise glibc keeps freed inputs for each thread.
"""

import json
import os
import random
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from servers import status_bytes

MODELS = Path(__file__).parents[1] / "graphs" / "models"
CORPUS = ["bert.ts14", "resnet.dynamo", "unet.dynamo", "vocoder.dynamo"]
BUDGET = 256 << 20
CALLERS = 16
# The gaps build up slowly, so a short run understates them.
SECONDS = 120
# With none, and with the proxy's.
ALLOWANCES = [1, 2]
DTYPES = {"DTYPE_INT64": np.int64, "DTYPE_FLOAT32": np.float32}

Sizes = dict[str, int]


def random_sizes(signature: dict[str, Any], rng: random.Random) -> Sizes:
    """Lengths are multiples of 8 up to 512, which every model here takes."""
    names = [symbol["name"] for symbol in signature["symbols"]]
    return {name: round(2 ** rng.uniform(0, 7)) if "batch" in name else 8 * rng.randint(1, 64) for name in names}


class Admission:
    def __init__(self) -> None:
        self.turn = threading.Lock()
        self.freed = threading.Condition()
        self.used = 0

    def run(self, nbytes: int, work: Callable[[], None]) -> None:
        with self.turn, self.freed:
            self.freed.wait_for(lambda: self.used + nbytes <= BUDGET)
            self.used += nbytes
        work()
        with self.freed:
            self.used -= nbytes
            self.freed.notify()


def growth(model: Path, signature: dict[str, Any], allowance: float) -> tuple[float, int]:
    """The process's growth over the budget, and how many requests ran."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model, options)
    formulas = [compile(formula, "formula", "eval") for formula in signature["workingNbytes"]]
    admission = Admission()
    finished: list[int] = []

    def infer(sizes: Sizes) -> None:
        specs = {port["name"]: port["spec"] for port in signature["inputs"]}
        shapes = {name: [eval(size, {}, sizes) for size in spec["symShape"]] for name, spec in specs.items()}
        session.run(None, {name: np.ones(shapes[name], DTYPES[spec["dtype"]]) for name, spec in specs.items()})

    def call(seed: int) -> None:
        rng = random.Random(seed)
        while time.monotonic() < end:
            sizes = random_sizes(signature, rng)
            nbytes = max(eval(formula, {}, sizes) for formula in formulas)
            if nbytes <= BUDGET:
                admission.run(min(round(nbytes * allowance), BUDGET), partial(infer, sizes))
                finished.append(nbytes)

    # Loading has a peak of its own.
    Path("/proc/self/clear_refs").write_text("5")
    loaded = status_bytes(os.getpid(), "VmRSS")
    end = time.monotonic() + SECONDS
    threads = [threading.Thread(target=call, args=(seed,)) for seed in range(CALLERS)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    return (status_bytes(os.getpid(), "VmHWM") - loaded) / BUDGET, len(finished)


def main(tensormeta: str, *models: str) -> None:
    for model in [*map(Path, models)] or [MODELS / f"{name}.onnx" for name in CORPUS]:
        signature = json.loads(subprocess.check_output([tensormeta, "inspect", model, "--json"]))["signature"]
        for allowance in ALLOWANCES:
            # A process for each, since an arena gives nothing back.
            with ProcessPoolExecutor(1) as process:
                ratio, count = process.submit(growth, model, signature, allowance).result()
            print(
                f"{model.stem}, charged {allowance} times, {count} requests: grew by {ratio:.2f} of the budget",
                flush=True,
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
