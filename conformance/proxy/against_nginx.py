"""What the proxy costs beside nginx as a plain proxy: against_nginx.py TENSORMETA MINILM_ONNX

Needs an optimised build, and Debian's nginx-light and wrk. The server behind both does next to nothing.
"""

import contextlib
import http.client
import json
import os
import random
import re
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import servers
from servers import INPUTS, MODEL, Address, Running

PATH = f"/v2/models/{MODEL}/infer"
ROUNDS = 5
SECONDS = 3
TENSOR_BYTES = 64 << 20
NGINX = """
daemon off; worker_processes {workers}; pid {folder}/pid; error_log stderr;
events {{}}
http {{
  access_log off; client_max_body_size 0; keepalive_requests 1000000000;
  client_body_temp_path {folder}/body; proxy_temp_path {folder}/proxy; fastcgi_temp_path {folder}/fastcgi;
  uwsgi_temp_path {folder}/uwsgi; scgi_temp_path {folder}/scgi;
  {upstream}
  server {{ listen {address} reuseport; location = /ready {{ return 200; }} location / {{ {action} }} }}
}}
"""
WRK_SCRIPT = """
local requests, sent = {}, 0
init = function(arguments)
  for body in io.lines(arguments[1]) do
    table.insert(requests, wrk.format("POST", nil, {["content-type"] = "application/json"}, body))
  end
end
request = function() sent = sent + 1; return requests[sent % #requests + 1] end
"""


@contextlib.contextmanager
def nginx(action: str, upstream: str = "", workers: str = "auto") -> Iterator[Running]:
    with tempfile.TemporaryDirectory() as folder:
        [address] = servers.free_addresses(1)
        config = Path(folder, "nginx.conf")
        settings = {"workers": workers, "folder": folder, "upstream": upstream, "address": address, "action": action}
        config.write_text(NGINX.format(**settings))
        with servers.running(["/usr/sbin/nginx", "-c", config], [address], (address, "/ready"), {}) as started:
            yield started


def nginx_before(server: Address) -> contextlib.AbstractContextManager[Running]:
    """At its fastest: it keeps its connections, logs nothing, and streams bodies through large buffers."""
    upstream = f"upstream model {{ server {server.http}; keepalive 64; keepalive_requests 1000000000; }}"
    action = """proxy_pass http://model; proxy_http_version 1.1; proxy_set_header Connection "";
        proxy_request_buffering off; client_body_buffer_size 256k;"""
    return nginx(action, upstream)


def cpu_seconds(server: Running) -> float:
    fields = [Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split() for pid in server.pids()]
    return sum(int(stat[11]) + int(stat[12]) for stat in fields) / os.sysconf("SC_CLK_TCK")


def small_body(rng: random.Random) -> str:
    length = rng.randint(4, 32)
    data = [[rng.randrange(30522) for _ in range(length)], [1] * length, [0] * length]
    tensors = zip(INPUTS, data, strict=True)
    inputs = [{"name": name, "shape": [1, length], "datatype": "INT64", "data": values} for name, values in tensors]
    return json.dumps({"inputs": inputs}, separators=(",", ":"))


def microseconds_per_request(front: Running, folder: Path) -> float:
    before = cpu_seconds(front)
    load = ["wrk", "-t1", "-c32", f"-d{SECONDS}s", "-s", f"{folder}/post.lua", f"http://{front.http}{PATH}"]
    printed = subprocess.check_output([*load, "--", folder / "bodies"], text=True)
    assert "Non-2xx" not in printed and "Socket errors" not in printed, printed
    return 1e6 * (cpu_seconds(front) - before) / int(re.findall(r"(\d+) requests in", printed)[0])


def compare_small_requests(tensormeta: str, onnx: str, folder: Path) -> bool:
    rng = random.Random(0)
    (folder / "bodies").write_text("\n".join(small_body(rng) for _ in range(1000)))
    (folder / "post.lua").write_text(WRK_SCRIPT)
    model = ["--model", f"{MODEL}={onnx}"]
    with (
        nginx("""default_type application/json; return 200 '{"outputs":[]}';""", workers="1") as server,
        nginx_before(server) as plain,
        servers.proxy(tensormeta, server, *model) as checking,
        servers.proxy(tensormeta, server, *model, "--memory", "2GiB") as admitting,
    ):
        fronts = [plain, checking, admitting]
        rounds = [[microseconds_per_request(front, folder) for front in fronts] for _ in range(ROUNDS)]
        assert servers.verdicts(checking, "proved") > 0 and servers.verdicts(checking, "unknown_model") == 0
    print(f"A small request costs nginx {statistics.median(costs[0] for costs in rounds):.1f} µs of CPU.")
    medians = []
    for index, name in [(1, "the proxy"), (2, "the proxy with --memory")]:
        ratios = sorted(costs[index] / costs[0] for costs in rounds)
        medians.append(statistics.median(ratios))
        cost = statistics.median(costs[index] for costs in rounds)
        print(
            f"  {name}: {cost:.1f} µs, {medians[-1]:.2f} times ({ratios[0]:.2f} to {ratios[-1]:.2f}); the goal is 1.5"
        )
    return max(medians) <= 1.5


class Sink(BaseHTTPRequestHandler):
    """Reads a body to its end, and answers with nothing."""

    protocol_version = "HTTP/1.1"

    def do_POST(self) -> None:
        self.connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        missing, buffer = int(self.headers["content-length"]), memoryview(bytearray(1 << 20))
        while missing and (count := self.rfile.readinto(buffer[:missing])):
            missing -= count
        self.wfile.write(b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\n\r\n")


def mebibytes_per_second(front: Running, callers: int, header: bytes, body: bytes) -> float:
    def call(_: int) -> int:
        sent = 0
        with contextlib.closing(http.client.HTTPConnection(front.http, timeout=60)) as connection:
            while time.monotonic() < start + SECONDS / 2:
                connection.request("POST", PATH, body, {"inference-header-content-length": str(len(header))})
                with connection.getresponse() as response:
                    assert response.status == 200, response.read()
                sent += TENSOR_BYTES >> 20
        return sent

    start = time.monotonic()
    with ThreadPoolExecutor(callers) as threads:
        return sum(threads.map(call, range(callers))) / (time.monotonic() - start)


def compare_large_tensors(tensormeta: str, folder: Path) -> bool:
    (folder / "images.json").write_text(json.dumps({"inputs": [{"name": "x", "text": "f32[batch, 4, 512, 512]"}]}))
    tensor = {"name": "x", "datatype": "FP32", "shape": [16, 4, 512, 512]}
    header = json.dumps({"inputs": [tensor | {"parameters": {"binary_data_size": TENSOR_BYTES}}]}).encode()
    body = header + random.Random(0).randbytes(TENSOR_BYTES)
    is_met = True
    with ThreadingHTTPServer(("127.0.0.1", 0), Sink) as sink:
        threading.Thread(target=sink.serve_forever, daemon=True).start()
        server = Address(f"127.0.0.1:{sink.server_port}")
        with (
            nginx_before(server) as plain,
            servers.proxy(tensormeta, server, "--model", f"{MODEL}={folder}/images.json") as proxy,
        ):
            at_rest = servers.status_bytes(proxy.process.pid, "VmRSS")
            for callers in (1, 4):
                rounds = [
                    [mebibytes_per_second(front, callers, header, body) for front in (plain, proxy)]
                    for _ in range(ROUNDS)
                ]
                theirs, ours = map(statistics.median, zip(*rounds, strict=True))
                ratios = sorted(speeds[1] / speeds[0] for speeds in rounds)
                ratio = statistics.median(ratios)
                copies = (servers.status_bytes(proxy.process.pid, "VmHWM") - at_rest) / TENSOR_BYTES / callers
                print(f"64 MiB tensors, {callers} at once: nginx {theirs:.0f} MiB/s, the proxy {ours:.0f} MiB/s")
                print(f"  {ratio:.2f} times ({ratios[0]:.2f} to {ratios[-1]:.2f}); the goal is 0.5")
                print(f"  {copies:.2f} copies of each in memory at the peak; the goal is 1")
                is_met &= ratio >= 0.5 and round(copies) <= 1
        sink.shutdown()
    return is_met


def main(tensormeta: str, onnx: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        goals = [
            compare_small_requests(tensormeta, onnx, Path(folder)),
            compare_large_tensors(tensormeta, Path(folder)),
        ]
    sys.exit(not all(goals))


if __name__ == "__main__":
    main(*sys.argv[1:])
