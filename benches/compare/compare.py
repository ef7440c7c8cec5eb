"""Measures tensormeta beside a do-nothing tonic server (the floor) and Python over PyTorch (the peer).

Needs h2load (Debian's nghttp2-client) and requirements.txt. Exits 1 if a goal is missed.
"""

import argparse
import json
import random
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Any

from load import Call
from servers import HERE, ROOT, TARGET, Server, generate_stubs, release_build, start

PARTS = ["rest", "expand", "query", "check", "latency", "idioms"]
ROUNDS = 3
UNARY_CALLS, UNARY_IN_FLIGHT = 60_000, 32
ENCODER_INPUTS = ["input_ids", "attention_mask", "token_type_ids"]


def expands(count: int) -> list[dict[str, Any]]:
    rng, requests = random.Random(1), []
    for _ in range(count):
        target = [rng.randint(2, 512) for _ in range(4)]
        shape = [target[0], 1, rng.choice([1, target[2]]), target[3]]
        requests.append({"tensor": {"spec": {"dtype": "DTYPE_FLOAT32", "shape": shape}}, "shape": target})
    return requests


class Comparison:
    """One public method for each of PARTS. A server starts when a part first needs it."""

    def __init__(self, options: argparse.Namespace, stack: ExitStack) -> None:
        self.options, self.stack, self.all_met = options, stack, True
        self.folder = stack.enter_context(tempfile.TemporaryDirectory())
        generate_stubs(self.folder)
        from tensormeta.v1 import signature_service_pb2, tensor_service_pb2

        self.tensors: Any = tensor_service_pb2
        self.signatures: Any = signature_service_pb2

    @cached_property
    def _ours(self) -> Server:
        binary = self.options.server or release_build(ROOT, "tensormeta")
        return start(self.stack, [str(binary.resolve()), "serve", "--listen", "127.0.0.1:PORT"], self.folder)

    @cached_property
    def _floor(self) -> Server:
        binary = self.options.floor or release_build(HERE / "floor", "floor")
        return start(self.stack, [str(binary.resolve()), "PORT"], self.folder)

    @cached_property
    def _all(self) -> dict[str, Server]:
        peer = start(self.stack, [sys.executable, str(HERE / "peer.py"), "PORT"], self.folder)
        return {"tensormeta": self._ours, "floor": self._floor, "peer": peer}

    def _goal(self, result: str, goal: str, met: bool) -> None:
        print(f"  {result} (goal: {goal}){'' if met else '  MISSED'}")
        self.all_met &= met

    def _costs(self, title: str, calls: dict[str, Call], count: int, in_flight: int) -> dict[str, float]:
        """The median of rounds that take turns, so that drift in the machine's speed hits all alike."""
        runs: dict[str, list[float]] = {name: [] for name in calls}
        for _ in range(ROUNDS):
            for name, call in calls.items():
                share = self.options.scale / (20 if name == "peer" else 1)
                runs[name].append(call.cpu_micros(int(count * share), in_flight))
        costs = {name: statistics.median(values) for name, values in runs.items()}
        print(f"{title}, µs of server CPU a call:", ", ".join(f"{name} {cost:.1f}" for name, cost in costs.items()))
        return costs

    def _judge(self, costs: dict[str, float], most_of_floor: float, least_over_peer: float) -> None:
        of_floor, over_peer = costs["tensormeta"] / costs["floor"], costs["peer"] / costs["tensormeta"]
        self._goal(f"{of_floor:.2f} times the floor", f"at most {most_of_floor}", of_floor <= most_of_floor)
        self._goal(f"{over_peer:.1f} times cheaper than the peer", f"{least_over_peer}", over_peer >= least_over_peer)

    def _expand_call(self, server: Server) -> Call:
        request = self.tensors.ValidateExpandRequest(**expands(1)[0])
        return Call(server, "TensorService/ValidateExpand", request.SerializeToString())

    def _check_call(self) -> Call:
        signature = {
            "inputs": [{"name": name, "text": "i64[batch, seq<=512]"} for name in ENCODER_INPUTS],
            "outputs": [{"name": "last_hidden_state", "text": "f32[batch, seq, 384]"}],
        }
        put = self.signatures.PutSignatureRequest(name="encoder", signature=signature)
        Call(self._ours, "SignatureService/PutSignature", put.SerializeToString())
        inputs = [{"name": name, "dtype": "DTYPE_INT64", "shape": [2, 7]} for name in ENCODER_INPUTS]
        check = self.signatures.CheckInputsRequest(name="encoder", inputs=inputs)
        call = Call(self._ours, "SignatureService/CheckInputs", check.SerializeToString())
        if self.signatures.CheckInputsResponse.FromString(call.reply).output_nbytes.value != 2 * 7 * 384 * 4:
            sys.exit("CheckInputs gave the wrong output size")
        return call

    def rest(self) -> None:
        servers = self._all
        time.sleep(1)
        sizes = {name: server.process.memory_info().rss / 2**20 for name, server in servers.items()}
        print("At rest, MiB resident:", ", ".join(f"{name} {size:.1f}" for name, size in sizes.items()))
        self._goal(f"{sizes['tensormeta']:.1f} MiB", "under 20", sizes["tensormeta"] < 20)

    def expand(self) -> None:
        calls = {name: self._expand_call(server) for name, server in self._all.items()}
        ours, theirs = (self.tensors.ValidateExpandResponse.FromString(calls[n].reply) for n in ("tensormeta", "peer"))
        if ours.spec.strides != theirs.spec.strides:
            sys.exit("tensormeta and PyTorch disagree")
        self._judge(self._costs("Unary ValidateExpand", calls, UNARY_CALLS, UNARY_IN_FLIGHT), 1.0, 20)

    def query(self) -> None:
        request = self.tensors.QueryRequest(questions=[{"validate_expand": expand} for expand in expands(1000)])
        body = request.SerializeToString()
        calls = {name: Call(server, "TensorService/Query", body) for name, server in self._all.items()}
        ours, theirs = (
            [answer.validate_expand.spec.strides for answer in self.tensors.QueryResponse.FromString(reply).answers]
            for reply in (calls["tensormeta"].reply, calls["peer"].reply)
        )
        if ours != theirs:
            sys.exit("tensormeta and PyTorch disagree")
        self._judge(self._costs("Query of 1,000 expands", calls, 800, 2), 1.5, 10)

    def check(self) -> None:
        calls = {"CheckInputs": self._check_call(), "ValidateExpand": self._expand_call(self._ours)}
        costs = self._costs("Stored signature of three inputs", calls, UNARY_CALLS, UNARY_IN_FLIGHT)
        ratio = costs["CheckInputs"] / costs["ValidateExpand"]
        self._goal(f"{ratio:.2f} times a unary ValidateExpand", "at most 2", ratio <= 2)

    def latency(self) -> None:
        calls = {
            "floor ValidateExpand": self._expand_call(self._floor),
            "tensormeta ValidateExpand": self._expand_call(self._ours),
            "tensormeta CheckInputs": self._check_call(),
        }
        print("Latency at half load:")
        for name, call in calls.items():
            full_rate, rate, p50, p99 = call.latency_at_half_load(int(100_000 * self.options.scale))
            print(f"  {name}: p50 {p50:.0f} µs, p99 {p99:.0f} µs, at {rate:,.0f} of {full_rate:,.0f} calls a second")

    def idioms(self) -> None:
        from fake_tensor import time_idioms

        if not self.options.criterion:
            subprocess.run(["cargo", "bench", "--locked", "--bench", "engine", "--", "idioms"], cwd=ROOT, check=True)
        ours = {}
        for benchmark in (self.options.criterion or TARGET / "criterion").rglob("new/benchmark.json"):
            nanos = json.loads(benchmark.with_name("estimates.json").read_text())["median"]["point_estimate"]
            ours[json.loads(benchmark.read_text())["full_id"]] = nanos / 1000
        print("Idioms in process, µs for tensormeta and for FakeTensor:")
        ratios = []
        for name, (theirs, answered) in time_idioms(ROUNDS).items():
            micros = ours.get(f"idioms/{name}") or sys.exit(f"criterion has no estimate for idioms/{name}")
            ratios.append(theirs / micros)
            print(f"  {name:32}{micros:8.1f}{theirs:9.0f}{'' if answered else '  (FakeTensor gave up)'}")
        ratio = statistics.median(ratios)
        self._goal(f"median of {len(ratios)}: {ratio:.0f} times faster", "200", ratio >= 200)


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS, help="the parts to run")
    parser.add_argument("--server", type=Path, help="a tensormeta binary, instead of building one")
    parser.add_argument("--floor", type=Path, help="a floor binary, instead of building one")
    parser.add_argument("--criterion", type=Path, help="a folder of criterion's results, instead of running it")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of calls")
    options = parser.parse_args()
    with ExitStack() as stack:
        comparison = Comparison(options, stack)
        # Always in this order, so that memory is read before any load.
        for part in sorted(options.only, key=PARTS.index):
            getattr(comparison, part)()
        return comparison.all_met


if __name__ == "__main__":
    sys.exit(not main())
