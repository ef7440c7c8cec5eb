"""Measures tensormeta beside a do-nothing tonic server (the floor) and Python over PyTorch (the peer).

Needs h2load (Debian's nghttp2-client) and requirements.txt. Exits 1 if a goal is missed.
"""

import argparse
import json
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Any

from load import Call, CallsInTurn, JsonCall
from servers import HERE, ROOT, TARGET, Server, generate_stubs, release_build, start

PARTS = ["rest", "expand", "query", "json", "check", "ports", "latency", "worst", "idioms"]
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
    def _binary(self) -> str:
        return str((self.options.server or release_build(ROOT, "tensormeta")).resolve())

    @cached_property
    def _ours(self) -> Server:
        return start(self.stack, [self._binary, "serve", "--listen", "127.0.0.1:PORT"], self.folder)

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
        self._judge(self._costs("Unary ValidateExpand", calls, UNARY_CALLS, UNARY_IN_FLIGHT), 1.15, 20)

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
        self._judge(self._costs("Query of 1,000 expands", calls, 800, 2), 1.3, 10)

    def json(self) -> None:
        binary = self._expand_call(self._ours)
        # HTTP/1.1 clients send one call at a time on a connection, so beside them gRPC does too.
        for version, options, in_flight in [("HTTP/2", [], UNARY_IN_FLIGHT), ("HTTP/1.1", ["--h1"], 1)]:
            text = JsonCall(self._ours, "TensorService/ValidateExpand", json.dumps(expands(1)[0]), options)
            strides = [int(stride) for stride in json.loads(text.reply)["spec"]["strides"]]
            if strides != self.tensors.ValidateExpandResponse.FromString(binary.reply).spec.strides:
                sys.exit("JSON and gRPC disagree")
            title = f"Unary ValidateExpand, {in_flight} at a time"
            costs = self._costs(title, {"gRPC": binary, "JSON": text}, UNARY_CALLS, in_flight)
            ratio = costs["JSON"] / costs["gRPC"]
            self._goal(f"JSON on {version} costs {ratio:.2f} times gRPC", "at most 3", ratio <= 3)

    def check(self) -> None:
        calls = {"CheckInputs": self._check_call(), "ValidateExpand": self._expand_call(self._ours)}
        costs = self._costs("Stored signature of three inputs", calls, UNARY_CALLS, UNARY_IN_FLIGHT)
        ratio = costs["CheckInputs"] / costs["ValidateExpand"]
        self._goal(f"{ratio:.2f} times a unary ValidateExpand", "at most 2", ratio <= 2)

    def _decoder_check(self, name: str, layers: int) -> Any:
        """Stores a decoder with a key and a value for each layer, going in and coming out, and gives a check of it."""
        caches = [f"{layer}.{part}" for layer in range(layers) for part in ("key", "value")]
        past = [{"name": f"past_key_values.{cache}", "text": "f16[batch, 8, past, 128]"} for cache in caches]
        present = [{"name": f"present.{cache}", "text": "f16[batch, 8, past + seq, 128]"} for cache in caches]
        signature = {"inputs": [{"name": "input_ids", "text": "i64[batch, seq]"}, *past], "outputs": present}
        put = self.signatures.PutSignatureRequest(name=name, signature=signature)
        Call(self._ours, "SignatureService/PutSignature", put.SerializeToString())
        inputs = [{"name": port["name"], "dtype": "DTYPE_FLOAT16", "shape": [2, 8, 100, 128]} for port in past]
        ids = {"name": "input_ids", "dtype": "DTYPE_INT64", "shape": [2, 1]}
        return self.signatures.CheckInputsRequest(name=name, inputs=[ids, *inputs])

    def _query_call(self, kind: str, requests: list[Any]) -> Call:
        query = self.tensors.QueryRequest(questions=[{kind: request} for request in requests])
        call = Call(self._ours, "TensorService/Query", query.SerializeToString())
        if not all(answer.HasField(kind) for answer in self.tensors.QueryResponse.FromString(call.reply).answers):
            sys.exit(f"a {kind} in a Query failed")
        return call

    def ports(self) -> None:
        checks = {f"{layers} layers": self._decoder_check(f"decoder/{layers}", layers) for layers in (8, 64, 72, 512)}
        method = "SignatureService/CheckInputs"
        calls = {name: Call(self._ours, method, check.SerializeToString()) for name, check in checks.items()}
        costs = self._costs("Stored decoder", calls, 2000, 4)
        ratio = costs["72 layers"] / costs["64 layers"]
        self._goal(f"{ratio:.2f} times the cost for 1.125 times the ports", "at most 1.25", ratio <= 1.25)
        ratio = costs["512 layers"] / costs["8 layers"]
        self._goal(f"{ratio:.0f} times the cost for 64 times the ports", "at most 80", ratio <= 80)

        models = [self._decoder_check(f"model/{index:02}", 72) for index in range(50)]
        messages = [check.SerializeToString() for check in models]
        calls = {
            "one model": CallsInTurn(self._ours, method, messages[:1]),
            "50 models": CallsInTurn(self._ours, method, messages),
        }
        costs = self._costs("Unary checks of 72 layers, in turn", calls, 2000, 1)
        ratio = costs["50 models"] / costs["one model"]
        self._goal(f"50 models cost {ratio:.2f} times what one does", "at most 1.25", ratio <= 1.25)

        ports = len(models) * (4 * 72 + 1)
        calls = {
            "one model": self._query_call("check_inputs", models[:1] * len(models)),
            "50 models": self._query_call("check_inputs", models),
            "10,000 expands": self._query_call("validate_expand", expands(10_000)),
        }
        costs = self._costs("Query of 50 checks of 72 layers", calls, 100, 1)
        ratio = costs["50 models"] / costs["one model"]
        self._goal(f"50 models cost {ratio:.2f} times what one does", "at most 1.25", ratio <= 1.25)
        ratio = costs["one model"] / ports / (costs["10,000 expands"] / 10_000)
        self._goal(f"a port costs {ratio:.2f} times an expand", "at most 1", ratio <= 1)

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

    def worst(self) -> None:
        """The callers are those of a test, which starts a new server for each kind."""
        tests = [self.options.tests] if self.options.tests else ["cargo", "test", "--locked", "--test", "server", "--"]
        command = [*tests, "eight_worst", "--ignored", "--nocapture"]
        env = os.environ | {"TENSORMETA": self._binary}
        run = subprocess.run(command, cwd=ROOT, env=env, stdout=subprocess.PIPE, text=True, check=False)
        print("Eight worst callers:")
        peaks = re.findall(r"([\w -]+: peak (\d+) MiB.*)", run.stdout)
        for line, peak in peaks:
            self._goal(line.strip(), "under 512 MiB", int(peak) < 512)
        if run.returncode != 0 or not peaks:
            self._goal("the test failed", "it passes", False)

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
    binary = os.environ.get("TENSORMETA")
    parser.add_argument("--server", type=Path, default=binary, help="a tensormeta binary, instead of building one")
    parser.add_argument("--tests", type=Path, help="the program of tests/server, instead of building it")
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
