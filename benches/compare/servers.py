"""Builds and starts the servers under comparison, on loopback."""

import os
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import psutil

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
TARGET = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")).resolve()


class Server(NamedTuple):
    process: psutil.Process
    address: str


def release_build(crate: Path, binary: str) -> Path:
    subprocess.run(["cargo", "build", "--release", "--locked", "--target-dir", TARGET], cwd=crate, check=True)
    return TARGET / "release" / binary


def generate_stubs(folder: str) -> None:
    """Makes `tensormeta.v1` importable, here and in any server started in the folder."""
    protoc = [sys.executable, "-m", "grpc_tools.protoc", f"-I{ROOT / 'proto'}", f"--python_out={folder}"]
    subprocess.run([*protoc, f"--grpc_python_out={folder}", *(ROOT / "proto").rglob("*.proto")], check=True)
    sys.path.insert(0, folder)


def start(stack: ExitStack, command: list[str], folder: str) -> Server:
    """Runs the command until the stack closes. A word that ends in PORT gets a free port."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    words = [f"{word.removesuffix('PORT')}{port}" if word.endswith("PORT") else word for word in command]
    # The figures are for the default settings.
    env = {name: value for name, value in os.environ.items() if not name.startswith(("TENSORMETA_", "OTEL_", "RUST_"))}
    process = stack.enter_context(subprocess.Popen(words, cwd=folder, env=env | {"PYTHONPATH": folder}))
    stack.callback(process.kill)
    deadline = time.monotonic() + 120
    while process.poll() is None and time.monotonic() < deadline:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return Server(psutil.Process(process.pid), f"127.0.0.1:{port}")
        time.sleep(0.05)
    sys.exit(f"{' '.join(words)} did not start")
