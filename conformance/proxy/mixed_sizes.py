"""16 callers send mixed sizes to MiniLM in a Triton whose memory is capped: mixed_sizes.py TENSORMETA MINILM_ONNX

The server is killed, as by the kernel, once it has grown by more than the cap since it loaded the model. The same
requests go to the bare server, to one behind the best fixed concurrency that is safe, and to one behind the proxy.
"""

import contextlib
import json
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import servers
import tritonclient.grpc
from callers import inputs_of, tokens
from servers import INPUTS, MODEL, Running
from tritonclient.utils import InferenceServerException

CALLERS = 16
LARGEST = (4, 512)
GOAL = 2

Shape = tuple[int, int]


@dataclass
class Run:
    has_lived: bool
    requests_per_second: float
    growth: int


def mixed_shapes() -> list[Shape]:
    """Mostly queries, some passages, and a few batches of whole documents."""
    rng = np.random.default_rng(0)
    shapes = [(1, int(length)) for length in rng.integers(4, 65, 432)]
    shapes += [(1, int(length)) for length in rng.integers(128, 385, 60)]
    shapes += [LARGEST] * 8
    return [shapes[index] for index in rng.permutation(len(shapes))]


def watch(server: Running, cap: int, done: threading.Event) -> int:
    """Returns the most that the server grew by."""
    pids = server.pids()

    def resident() -> int:
        return sum(servers.status_bytes(pid, "VmRSS") for pid in pids)

    loaded, growth = resident(), 0
    while growth <= cap and not done.wait(0.02):
        growth = max(growth, resident() - loaded)
    if growth > cap:
        server.kill()
    return growth


def run(onnx: str, shapes: list[Shape], cap: int, concurrency: int = CALLERS, tensormeta: str | None = None) -> Run:
    with contextlib.ExitStack() as stack:
        server = front = stack.enter_context(servers.triton(onnx))
        if tensormeta:
            flags = ["--model", f"{MODEL}={onnx}", "--memory", str(cap)]
            front = stack.enter_context(servers.proxy(tensormeta, server, *flags))
        client = stack.enter_context(tritonclient.grpc.InferenceServerClient(front.grpc))
        requests = [inputs_of(tritonclient.grpc, tokens(*shape, np.random.default_rng(0))) for shape in shapes]

        def is_answered(inputs: list[object]) -> bool:
            try:
                return client.infer(MODEL, inputs, client_timeout=120) is not None
            except InferenceServerException:
                return False

        done = threading.Event()
        growth = stack.enter_context(ThreadPoolExecutor(1)).submit(watch, server, cap, done)
        stack.callback(done.set)
        start = time.monotonic()
        # Callers that queue for a fixed number of places load the server as that many callers do.
        with ThreadPoolExecutor(concurrency) as callers:
            answered = sum(callers.map(is_answered, requests))
        seconds = time.monotonic() - start
        done.set()
        return Run(answered == len(shapes) and growth.result() <= cap, answered / seconds, growth.result())


def report(what: str, outcome: Run) -> Run:
    fate = f"lives, at {outcome.requests_per_second:.1f} requests a second" if outcome.has_lived else "dies"
    print(f"{what}: {fate}, having grown by {outcome.growth >> 20} MiB", flush=True)
    return outcome


def main(tensormeta: str, onnx: str) -> None:
    largest = [f"{name}={list(LARGEST)}" for name in INPUTS]
    checked = json.loads(subprocess.check_output([tensormeta, "check", onnx, *largest, "--json"]))
    # The least memory in which the proxy lets the largest request through.
    cap = int(checked["workingNbytes"]["value"])
    print(f"The cap is {cap >> 20} MiB.")
    shapes = mixed_shapes()
    bare = report(f"{CALLERS} at once", run(onnx, shapes, cap))

    # A concurrency is safe if the server survives that many of the largest requests at once, and the mix too.
    safe = 1
    while safe < CALLERS:
        if not report(f"{safe + 1} of the largest", run(onnx, [LARGEST] * (safe + 1), cap)).has_lived:
            break
        safe += 1
    for concurrency in range(safe, 0, -1):
        fixed = report(f"{concurrency} at once", run(onnx, shapes, cap, concurrency))
        if fixed.has_lived:
            break
    guarded = report("behind the proxy", run(onnx, shapes, cap, tensormeta=tensormeta))
    ratio = guarded.requests_per_second / fixed.requests_per_second
    print(f"The proxy's throughput is {ratio:.2f} times that of the fixed concurrency. The goal is {GOAL}.")
    sys.exit(bare.has_lived or not fixed.has_lived or not guarded.has_lived or ratio < GOAL)


if __name__ == "__main__":
    main(*sys.argv[1:])
