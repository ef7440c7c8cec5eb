"""Sends one request many times with h2load, and measures the server's CPU time or latency."""

import re
import statistics
import subprocess
import sys
import tempfile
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

    def __init__(self, server: Server, method: str, body: bytes) -> None:
        self.server, self.path, self.body = server, f"/tensormeta.v1.{method}", body
        with grpc.insecure_channel(server.address) as channel:
            stub: grpc.UnaryUnaryMultiCallable[bytes, bytes] = channel.unary_unary(self.path)
            self.reply = stub(body, timeout=60)

    def repeat(self, calls: int, *options: str) -> float:
        """Returns the calls per second."""
        with tempfile.NamedTemporaryFile() as frame:
            Path(frame.name).write_bytes(b"\0" + len(self.body).to_bytes(4, "big") + self.body)
            headers = ["-H", "content-type: application/grpc", "-H", "te: trailers"]
            url = f"http://{self.server.address}{self.path}"
            command = ["h2load", f"-n{calls}", f"-d{frame.name}", *options, *headers, url]
            report = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
        found = re.search(r"([\d.]+) req/s.*\((\d+)\) data", report, re.DOTALL)
        # h2load ignores grpc-status, so the byte count is what shows that every call was answered.
        if not found or int(found[2]) != calls * (5 + len(self.reply)):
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
