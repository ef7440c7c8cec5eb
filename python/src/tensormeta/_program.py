"""The bundled `tensormeta` command, which reads model files and serves."""

import asyncio
import functools
import json
import os
import re
import subprocess
import warnings
from collections.abc import Mapping, Sequence
from importlib import metadata
from pathlib import Path
from typing import Any

import grpc
from google.protobuf import json_format

from ._errors import Error, ModelWarning
from .v1.error_pb2 import ErrorDetail

_EXIT_FOR_USAGE = 2


@functools.cache
def path() -> Path:
    """The copy that was installed with this package, whatever PATH holds."""
    recorded = next(file for file in metadata.files("tensormeta") or () if file.stem == "tensormeta")
    # `pip install --target` moves the command after it has recorded the path.
    moved = Path(__file__).parents[1] / "bin" / recorded.name
    return moved if moved.is_file() else Path(recorded.locate()).resolve()


def environment(settings: Mapping[str, str]) -> dict[str, str]:
    """Variables that are meant for another server, or for this process, must not steer the command."""
    foreign = ("TENSORMETA_", "OTEL_", "RUST_LOG", "CLICOLOR")
    return {name: value for name, value in os.environ.items() if not name.startswith(foreign)} | dict(settings)


def run(arguments: Sequence[str], settings: Mapping[str, str]) -> Any:
    """What the command prints with --json."""
    command = [str(path()), "--json", *arguments]
    done = subprocess.run(command, env=environment(settings), stdin=subprocess.DEVNULL, capture_output=True)
    return _outcome(done.returncode, done.stdout, done.stderr.decode())


async def run_async(arguments: Sequence[str], settings: Mapping[str, str]) -> Any:
    pipes: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    process = await asyncio.create_subprocess_exec(path(), "--json", *arguments, env=environment(settings), **pipes)
    try:
        output, remarks = await process.communicate()
    except asyncio.CancelledError:
        process.kill()
        await process.wait()
        raise
    return _outcome(await process.wait(), output, remarks.decode())


def _outcome(exit_code: int, output: bytes, remarks: str) -> Any:
    for warning in re.findall(r"^warning: (.*)", remarks, re.MULTILINE):
        warnings.warn(warning, ModelWarning, stacklevel=5)
    if exit_code == 0:
        return json.loads(output)
    if printed := re.search(r"^\{.*", remarks, re.MULTILINE | re.DOTALL):
        detail = json_format.Parse(printed[0], ErrorDetail())
        detail.code = detail.code or grpc.StatusCode.INVALID_ARGUMENT.value[0]
        raise Error(detail)
    raise failure(exit_code, remarks)


def failure(exit_code: int, remarks: str) -> Error:
    """For a command that printed no `ErrorDetail`."""
    code = grpc.StatusCode.INVALID_ARGUMENT if exit_code == _EXIT_FOR_USAGE else grpc.StatusCode.UNKNOWN
    message = remarks.strip().removeprefix("error: ").partition("\n\n")[0]
    return Error(ErrorDetail(code=code.value[0], message=message or f"tensormeta ended with status {exit_code}"))
