"""Times a decoder layer against FakeTensor, and an op against an older build: programs.py BINARY [OLDER_BINARY]

Needs the packages of requirements.txt. Times are CPU times, and the server's include protobuf and parsing.
"""

import logging
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import grpc
import torch
from servers import HERE, Server, generate_stubs, start
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.fx.experimental.symbolic_shapes import ShapeEnv

LAYER = (HERE / "decoder_layer.txt").read_text()
SHAPES = {"hidden": "b, s, 4096", "cos": "b, s, 128", "sin": "b, s, 128", "mask": "b, 1, s, s"}
SPEED_GOAL = 200
ROUNDS, CHAIN, BATCH = 5, 2000, 20


def cost(work: Callable[[], object], clock: Callable[[], float]) -> float:
    """Microseconds for one run, over at least a second of the clock."""
    work()
    began, runs = clock(), 0
    while clock() - began < 1:
        work()
        runs += 1
    return (clock() - began) * 1e6 / runs


def served_cost(server: Server, program: str, inputs: dict[str, str]) -> float:
    messages = import_module("tensormeta.v1.tensor_service_pb2")
    question = {"evaluate": {"program": program, "inputs": {name: {"text": text} for name, text in inputs.items()}}}
    request = messages.QueryRequest(questions=[question] * BATCH)
    with grpc.insecure_channel(server.address) as channel:
        query = import_module("tensormeta.v1.tensor_service_pb2_grpc").TensorServiceStub(channel).Query
        answer = query(request).answers[-1]
        assert answer.HasField("evaluate"), answer
        return cost(lambda: query(request), lambda: sum(server.process.cpu_times()[:2])) / BATCH


def fake_run(scope: dict[str, Any], is_backed: bool) -> None:
    """The layer on new symbols. Its text was compiled and its layers were made beforehand."""
    shapes = ShapeEnv()
    with FakeTensorMode(shape_env=shapes, allow_non_fake_inputs=True) as mode, torch.no_grad():
        if is_backed:
            b, s = mode.from_tensor(scope["example"], static_shapes=False).shape
        else:
            b, s = shapes.create_unbacked_symint(), shapes.create_unbacked_symint()
            torch._check(b >= 1)
            torch._check(s >= 1)
        inputs = {name: torch.empty(eval(shape, {"b": b, "s": s}), device="meta") for name, shape in SHAPES.items()}
        assert scope["forward"](scope["self"], **inputs).dim() == 3


def compare_layer(server: Server) -> bool:
    logging.disable()
    scope = {"torch": torch, "nn": torch.nn, "F": torch.nn.functional, "self": SimpleNamespace()}
    with torch.device("meta"):
        exec(LAYER, scope)
        scope["example"] = torch.empty(3, 17)
    inputs = {name: f"f32[{shape}]" for name, shape in SHAPES.items()}
    works: dict[str, Callable[[], float]] = {
        "tensormeta": lambda: served_cost(server, LAYER, inputs),
        "FakeTensor, backed symbols": lambda: cost(lambda: fake_run(scope, True), time.process_time),
        "FakeTensor, unbacked symbols": lambda: cost(lambda: fake_run(scope, False), time.process_time),
    }
    ours, *theirs = medians(works).items()
    print(f"A decoder layer with dynamic batch and length: {ours[1]:,.0f} µs")
    for name, micros in theirs:
        print(f"  {name}: {micros:,.0f} µs, {micros / ours[1]:.0f} times as long (goal: {SPEED_GOAL})")
    return all(micros >= SPEED_GOAL * ours[1] for _, micros in theirs)


def medians(works: dict[str, Callable[[], float]]) -> dict[str, float]:
    """They take turns, so that a change in the machine's load meets them all."""
    rounds = [[work() for work in works.values()] for _ in range(ROUNDS)]
    return dict(zip(works, map(statistics.median, zip(*rounds, strict=True)), strict=True))


def compare_lookup(servers: dict[str, Server]) -> None:
    """Ops that do next to nothing, so that finding them and binding their arguments is most of the cost."""
    for call in (".t()", ".contiguous()", ".float()"):
        works: dict[str, Callable[[], float]] = {
            name: partial(served_cost, server, "x" + call * CHAIN, {"x": "f32[2, 3]"})
            for name, server in servers.items()
        }
        print(f"x{call}:", ", ".join(f"{name} {micros / CHAIN:.3f} µs" for name, micros in medians(works).items()))


def main() -> None:
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        generate_stubs(folder)
        servers = {
            name: start(stack, [str(Path(binary).resolve()), "serve", "--listen", "127.0.0.1:PORT"], folder)
            for name, binary in zip(("this build", "the older build"), sys.argv[1:], strict=False)
        }
        is_fast = compare_layer(servers["this build"])
        compare_lookup(servers)
    sys.exit(not is_fast)


if __name__ == "__main__":
    main()
