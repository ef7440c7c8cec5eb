"""Makes the random graph of a seed, and records what onnxruntime does with requests to it."""

import hashlib
import json
import random
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
from builder import Arrays, Builder, Request
from isolation import CrashError, T, isolated, restart_clock
from record import Run, dim_names, exposed, session
from steps import Step

OPSETS = [13, 18, 18, 21, 21, 24]
STEPS_PER_GRAPH = 6
REQUESTS_PER_GRAPH = 20
GRAPHS_PER_PROCESS = 10
SIZES = [0, 1, 1, 1, 2, 2, 3, 3, 4, 5, 6, 7, 8, 9, 10, 12, 16, 17, 30]
MOVES_OF_A_RANGE = [0, 0, 0, 0, 0, 0, -1, 1, -3, 3]
OPS_THAT_READ_DATA = {"NonZero", "Compress", "Unique", "If"}
OUT_OF_MEMORY = re.compile(r"bad_alloc|Failed to allocate|Unable to allocate")
NOISE = re.compile(r"^\[ONNXRuntimeError] : \d+ : \w+ : |Non-zero status code returned while running |/\S+/")
SMALLEST_MODEL = '<ir_version: 10, opset_import: ["": 21]> g (float x) => (float y) { y = Abs(x) }'

Guard = Callable[[Callable[[], Run]], Run | str]


@dataclass
class Recording:
    """A graph with no runs is one that did not load."""

    seed: int
    onnx: bytes
    runs: list[Run]


def directly(function: Callable[[], T]) -> T | str:
    """What the function gives, or the runtime's message. Only for a forked process, which its clock may end."""
    restart_clock()
    try:
        return function()
    except Exception as error:  # onnxruntime's errors share no narrower base class
        return NOISE.sub("", " ".join(str(error).split()))


def in_a_process(function: Callable[[], T]) -> T | str:
    try:
        return isolated(partial(directly, function))
    except CrashError as crash:
        return str(crash)


def outputs_of(loaded: ort.InferenceSession, feeds: Arrays) -> Arrays:
    results = zip(loaded.get_outputs(), loaded.run(None, feeds), strict=True)
    return {port.name: result for port, result in results if isinstance(result, np.ndarray)}


def shapes_of(loaded: ort.InferenceSession, feeds: Arrays) -> Run:
    return {name: [str(x.dtype), list(x.shape)] for name, x in outputs_of(loaded, feeds).items()}


def observed_run(guard: Guard, loaded: ort.InferenceSession, feeds: Arrays) -> Run | None:
    """None if it passed the cap on memory, which is ours and says nothing of the request."""
    outcome = guard(partial(shapes_of, loaded, feeds))
    if isinstance(outcome, str) and OUT_OF_MEMORY.search(outcome):
        return None
    ranges = {name: [int(x.min()), int(x.max())] for name, x in feeds.items() if x.dtype.kind in "iu" and x.size}
    inputs = {name: list(x.shape) for name, x in feeds.items()}
    return {"inputs": inputs, "ranges": ranges, "error" if isinstance(outcome, str) else "values": outcome}


def hangs_on_data(guard: Guard, loaded: ort.InferenceSession, feeds: Arrays, run: Run) -> bool:
    """Whether the request runs with some floats and fails with others. Only "unchecked" is then right."""
    for fill in (1, -1):
        filled = {name: np.full_like(x, fill) if x.dtype.kind == "f" else x for name, x in feeds.items()}
        other = observed_run(guard, loaded, filled)
        if other and ("error" in other) != ("error" in run):
            return True
    return False


def prepare_runtime() -> None:
    """The first session registers every op, which the forked processes then need not do."""
    session(onnx.parser.parse_model(SMALLEST_MODEL))


def requests(builder: Builder, model: onnx.ModelProto) -> list[Request]:
    """The request that is known to run, and others that move some of its sizes and ranges."""
    rng, names = builder.rng, dim_names(model)
    sizes = {name: builder.base.sizes[name] for name in names}
    ranges = {
        port.name: builder.base.ranges[port.name] for port in model.graph.input if port.name in builder.base.ranges
    }
    found = [Request(sizes, ranges)]
    for _ in range(REQUESTS_PER_GRAPH):
        moved = {name: rng.choice(SIZES) for name in rng.sample(names, rng.randint(min(1, len(names)), len(names)))}
        ends = {name: [end + rng.choice(MOVES_OF_A_RANGE) for end in pair] for name, pair in ranges.items()}
        request = Request(sizes | moved, {name: (min(pair), max(pair)) for name, pair in ends.items()})
        found += [] if request in found else [request]
    return found


def record(seed: int, steps: list[Step], survives_crashes: bool) -> Recording:
    guard = in_a_process if survives_crashes else directly
    rng = random.Random(seed)
    chosen = rng.choices(steps, k=STEPS_PER_GRAPH)
    opset = max(rng.choice(OPSETS), *(step.since for step in chosen))
    builder = Builder(rng, opset, lambda model, feeds: guard(lambda: outputs_of(session(model), feeds)))
    for step in chosen:
        builder.attempt(step.add)
    model = builder.model()
    recording = Recording(seed, model.SerializeToString(), [])
    observed = exposed(model)
    # A constant's shape says nothing, and they are half of all nodes.
    constants = {node.output[0] for node in model.graph.node if node.op_type == "Constant"}
    ports = [port for port in observed.graph.output if port.name not in constants]
    observed.graph.ClearField("output")
    observed.graph.output.extend(ports)
    load = cache(partial(session, observed))
    if not ports or isinstance(guard(lambda: bool(load())), str):
        return recording
    loaded, reads_data = load(), any(node.op_type in OPS_THAT_READ_DATA for node in model.graph.node)
    for request in requests(builder, model):
        feeds = {port.name: builder.sample(port.name, request) for port in model.graph.input}
        if run := observed_run(guard, loaded, feeds):
            is_on_data = reads_data and hangs_on_data(guard, loaded, feeds, run)
            recording.runs.append({"bindings": request.sizes, "hangs_on_data": is_on_data} | run)
    return recording


def record_all(seeds: list[int], steps: list[Step]) -> list[Recording]:
    """Graphs share a process while none crashes. One that does gets a process for each run."""
    try:
        return isolated(lambda: [record(seed, steps, survives_crashes=False) for seed in seeds])
    except CrashError:
        if len(seeds) > 1:
            return [recording for seed in seeds for recording in record_all([seed], steps)]
        return [record(seeds[0], steps, survives_crashes=True)]


class Recordings:
    """A folder of recordings. Its name stands for all that decides them, so none is ever stale."""

    def __init__(self, parent: Path, steps: list[Step]) -> None:
        here = Path(__file__).parent
        sources = [here / "builder.py", Path(__file__), *sorted(here.glob("steps/*.py"))]
        deciding = [ort.__version__, [step.name for step in steps], [path.read_text() for path in sources]]
        self.folder, self.steps = parent / hashlib.sha256(repr(deciding).encode()).hexdigest()[:12], steps
        self.folder.mkdir(parents=True, exist_ok=True)

    def path(self, seed: int, suffix: str) -> Path:
        return self.folder / f"{seed}.{suffix}"

    def complete(self, seeds: range) -> None:
        missing = [seed for seed in seeds if not self.path(seed, "json").exists()]
        prepare_runtime()
        for first in range(0, len(missing), GRAPHS_PER_PROCESS):
            for recording in record_all(missing[first : first + GRAPHS_PER_PROCESS], self.steps):
                self.path(recording.seed, "onnx").write_bytes(recording.onnx)
                partly_written = self.path(recording.seed, "part")
                partly_written.write_text(json.dumps(recording.runs, separators=(",", ":")))
                partly_written.rename(self.path(recording.seed, "json"))

    def read(self, seed: int) -> Recording:
        return Recording(seed, self.path(seed, "onnx").read_bytes(), json.loads(self.path(seed, "json").read_text()))
