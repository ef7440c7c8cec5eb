"""Starts Triton, MLServer and the proxy on loopback, and stops them again. Linux only."""

import contextlib
import http.client
import importlib.util
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
MODEL = "minilm"
INPUTS = ["input_ids", "attention_mask", "token_type_ids"]
OUTPUT = "last_hidden_state"
START_SECONDS = 120


@dataclass
class Address:
    http: str
    grpc: str = ""
    metrics: str = ""


@dataclass(kw_only=True)
class Running(Address):
    process: subprocess.Popen[bytes]

    def pids(self) -> list[int]:
        """The process and its children."""
        lists = Path(f"/proc/{self.process.pid}/task").glob("*/children")
        return [self.process.pid, *(int(pid) for listed in lists for pid in listed.read_text().split())]

    def kill(self) -> None:
        """Ends the process group that was made for it."""
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)


def status_bytes(pid: int, field: str) -> int:
    """A field of /proc/PID/status, such as VmRSS. 0 for a process that has ended."""
    try:
        return 1024 * int(re.findall(rf"{field}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[0])
    except (OSError, IndexError):
        return 0


def free_addresses(count: int) -> list[str]:
    with contextlib.ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [f"127.0.0.1:{held.getsockname()[1]}" for held in sockets]


def port_of(address: str) -> int:
    return int(address.rpartition(":")[2])


def fetch(address: str, path: str, body: bytes | None = None) -> tuple[int, bytes]:
    """Sends the path exactly as it is written."""
    with contextlib.closing(http.client.HTTPConnection(address, timeout=60)) as connection:
        connection.request("GET" if body is None else "POST", path, body, {"content-type": "application/json"})
        response = connection.getresponse()
        return response.status, response.read()


@contextlib.contextmanager
def running(
    command: Sequence[str | Path], addresses: Sequence[str], ready: tuple[str, str], variables: dict[str, str]
) -> Iterator[Running]:
    """Runs the command until the block ends. `ready` is an address and a path that answers 200 once it serves."""
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(command, env=os.environ | variables, stdout=log, stderr=log, start_new_session=True)
        server = Running(*addresses, process=process)
        try:
            end = time.monotonic() + START_SECONDS
            while not is_ready(*ready):
                if process.poll() is not None or time.monotonic() > end:
                    log.seek(0)
                    sys.exit(f"{command[0]} did not start:\n{log.read().decode(errors='replace')}")
                time.sleep(0.2)
            yield server
        finally:
            server.kill()
            process.wait()


def is_ready(address: str, path: str) -> bool:
    try:
        return fetch(address, path)[0] == 200
    except OSError:
        return False


@contextlib.contextmanager
def triton(onnx: str) -> Iterator[Running]:
    """The Triton of PyPI's nvidia-pytriton, which must be installed beside this Python."""
    spec = importlib.util.find_spec("pytriton")
    assert spec and spec.origin, "nvidia-pytriton is not installed"
    home = Path(spec.origin).parent / "tritonserver"
    stub = home / "python_backend_stubs" / sysconfig.get_python_version() / "triton_python_backend_stub"
    with tempfile.TemporaryDirectory() as scratch:
        backend, model = Path(scratch, "backends/python"), Path(scratch, "models", MODEL)
        backend.mkdir(parents=True)
        for file in [*(home / "backends/python").iterdir(), stub]:
            (backend / file.name).symlink_to(file)
        (model / "1").mkdir(parents=True)
        shutil.copy(HERE / "triton_model.py", model / "1/model.py")
        ports = [f'input {{ name: "{name}" data_type: TYPE_INT64 dims: [-1, -1] }}' for name in INPUTS]
        ports.append(f'output {{ name: "{OUTPUT}" data_type: TYPE_FP32 dims: [-1, -1, 384] }}')
        (model / "config.pbtxt").write_text("\n".join(['backend: "python"', *ports]))
        addresses = free_addresses(2)
        shared_memory = Path(scratch).name
        command: list[str | Path] = [
            *(home / "bin/tritonserver", f"--model-repository={model.parent}", f"--backend-directory={backend.parent}"),
            *("--http-address=127.0.0.1", f"--http-port={port_of(addresses[0])}", "--allow-metrics=false"),
            *("--grpc-address=127.0.0.1", f"--grpc-port={port_of(addresses[1])}"),
            f"--backend-config=python,shm-region-prefix-name={shared_memory}",
        ]
        variables = {
            "LD_LIBRARY_PATH": sysconfig.get_config_var("LIBDIR"),
            # The backend takes the packages of the first Python that it finds.
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
            "ONNX_MODEL": onnx,
        }
        try:
            with running(command, addresses, (addresses[0], f"/v2/models/{MODEL}/ready"), variables) as server:
                yield server
        finally:
            # A Triton that is killed leaves these behind.
            for region in Path("/dev/shm").glob(f"{shared_memory}*"):
                region.unlink()


@contextlib.contextmanager
def mlserver(program: str, onnx: str) -> Iterator[Running]:
    with tempfile.TemporaryDirectory() as scratch:
        addresses = free_addresses(2)
        settings = {
            "host": "127.0.0.1",
            "http_port": port_of(addresses[0]),
            "grpc_port": port_of(addresses[1]),
            "metrics_endpoint": None,
            "metrics_dir": scratch,
            "environments_dir": scratch,
            "parallel_workers": 0,
            "debug": False,
        }
        Path(scratch, "settings.json").write_text(json.dumps(settings))
        model = {"name": MODEL, "implementation": "mlserver_model.OnnxModel", "parameters": {"version": "1"}}
        Path(scratch, "model-settings.json").write_text(json.dumps(model))
        variables = {"PYTHONPATH": str(HERE), "ONNX_MODEL": onnx}
        ready = (addresses[0], f"/v2/models/{MODEL}/ready")
        with running([program, "start", scratch], addresses, ready, variables) as server:
            yield server


@contextlib.contextmanager
def proxy(tensormeta: str, server: Address, *flags: str) -> Iterator[Running]:
    address, metrics = free_addresses(2)
    command = [tensormeta, "proxy", "--listen", address, "--metrics-listen", metrics, "--upstream", server.http, *flags]
    if server.grpc:
        command += ["--grpc-upstream", server.grpc]
    with running(command, [address, address, metrics], (metrics, "/healthz"), {}) as started:
        yield started


def verdicts(started: Running, verdict: str) -> int:
    """How many requests a proxy has given this verdict."""
    text = fetch(started.metrics, "/metrics")[1].decode()
    return sum(map(int, re.findall(rf'proxy_verdicts_total{{.*verdict="{verdict}".*}} (\d+)', text)))
