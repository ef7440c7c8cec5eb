"""Sends one request many times with h2load, and measures the server's CPU time or latency."""

import itertools
import re
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path
from typing import NamedTuple

import grpc
from servers import Server

# h2load paces each connection in ticks of 10 ms, so an even load takes many connections.
PACED_CONNECTIONS = 256


class Latency(NamedTuple):
    full_rate: float
    rate: float
    p50_micros: float
    p99_micros: float


class Call:
    """A request, and the reply that the server gave to it."""

    def __init__(self, server: Server, method: str, message: bytes) -> None:
        self.server, self.path = server, f"/tensormeta.v1.{method}"
        with grpc.insecure_channel(server.address) as channel:
            stub: grpc.UnaryUnaryMultiCallable[bytes, bytes] = channel.unary_unary(self.path)
            self.reply = stub(message, timeout=60)
        self.body, self.reply_bytes = b"\0" + len(message).to_bytes(4, "big") + message, 5 + len(self.reply)
        self.options = ["-H", "content-type: application/grpc", "-H", "te: trailers"]

    def repeat(self, calls: int, *options: str) -> float:
        """Returns the calls per second."""
        with tempfile.NamedTemporaryFile() as body:
            Path(body.name).write_bytes(self.body)
            url = f"http://{self.server.address}{self.path}"
            command = ["h2load", f"-n{calls}", f"-d{body.name}", *options, *self.options, url]
            report = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
        found = re.search(r"([\d.]+) req/s.*\((\d+)\) data", report, re.DOTALL)
        # h2load ignores grpc-status, so the byte count is what shows that every call was answered.
        if not found or int(found[2]) != calls * self.reply_bytes:
            sys.exit(f"some calls to {url} failed:\n{report}")
        return float(found[1])

    def cpu_micros(self, calls: int, in_flight: int) -> float:
        """The server's CPU time a call, with `in_flight` calls on each of 4 connections."""
        calls = max(calls, 4)
        before = sum(self.server.process.cpu_times()[:2])
        self.repeat(calls, "-c4", f"-m{in_flight}")
        return (sum(self.server.process.cpu_times()[:2]) - before) * 1e6 / calls

    def latency_at_half_load(self, calls: int) -> Latency:
        """Full load is one call always in flight on each connection. Then calls go out by the clock at half that."""
        calls = PACED_CONNECTIONS * max(calls // PACED_CONNECTIONS, 4)
        full_rate = self.repeat(calls, f"-c{PACED_CONNECTIONS}", "-m1")
        with tempfile.NamedTemporaryFile("r") as log:
            # Connections open a millisecond apart, so that their ticks do not coincide.
            pace = [f"--rps={full_rate / 2 / PACED_CONNECTIONS}", "--rate=1", "--rate-period=1ms"]
            rate = self.repeat(calls, f"-c{PACED_CONNECTIONS}", "-m32", *pace, f"--log-file={log.name}")
            percentiles = statistics.quantiles([int(line.split()[2]) for line in log], n=100)
        return Latency(full_rate, rate, percentiles[49], percentiles[98])


class CallsInTurn(Call):
    """Several requests, one after another on one connection, which h2load cannot send."""

    def __init__(self, server: Server, method: str, messages: list[bytes]) -> None:
        super().__init__(server, method, messages[0])
        self.messages = messages

    def repeat(self, calls: int, *options: str) -> float:
        began = time.perf_counter()
        with grpc.insecure_channel(self.server.address) as channel:
            stub: grpc.UnaryUnaryMultiCallable[bytes, bytes] = channel.unary_unary(self.path)
            for message in itertools.islice(itertools.cycle(self.messages), calls):
                stub(message, timeout=60)
        return calls / (time.perf_counter() - began)


class JsonCall(Call):
    """The same as JSON. `options` go to h2load, after those of each run."""

    def __init__(self, server: Server, method: str, text: str, options: list[str]) -> None:
        self.server, self.path, self.body = server, f"/tensormeta.v1.{method}", text.encode()
        url, headers = f"http://{server.address}{self.path}", {"content-type": "application/json"}
        with urllib.request.urlopen(urllib.request.Request(url, self.body, headers), timeout=60) as response:
            self.reply = response.read()
        self.reply_bytes, self.options = len(self.reply), ["-H", "content-type: application/json", *options]
