"""The bundled `tensormeta` command, which reads model files and serves."""

import asyncio
import functools
import json
import os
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

_EXIT_FOR_NO = 1
_EXIT_FOR_USAGE = 2
# Diagnostics that cast no doubt on the answer, and so raise no `ModelWarning`.
_HARMLESS_CODES = ("LABEL_RENAMED", "MODEL_SKIPPED")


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
        output, errors = await process.communicate()
    except asyncio.CancelledError:
        process.kill()
        await process.wait()
        raise
    return _outcome(await process.wait(), output, errors.decode())


def _outcome(exit_code: int, output: bytes, errors: str) -> Any:
    # `fit` and `diff` exit with 1 when their answer is not a yes. It is an answer all the same.
    if exit_code != 0 and not (exit_code == _EXIT_FOR_NO and output):
        raise _refusal(errors) or failure(exit_code, errors)
    answer = json.loads(output)
    for diagnostic in answer.get("diagnostics", ()):
        if diagnostic["code"] not in _HARMLESS_CODES:
            warnings.warn(diagnostic["message"], ModelWarning, stacklevel=4)
    return answer


def _refusal(errors: str) -> Error | None:
    """With --json, a command that fails prints one `ErrorDetail` and nothing else, but for wrong usage."""
    try:
        detail = json_format.Parse(errors, ErrorDetail())
    except json_format.ParseError:
        return None
    detail.code = detail.code or grpc.StatusCode.INVALID_ARGUMENT.value[0]
    return Error(detail)


def failure(exit_code: int, errors: str) -> Error:
    """For a command that printed no `ErrorDetail`."""
    code = grpc.StatusCode.INVALID_ARGUMENT if exit_code == _EXIT_FOR_USAGE else grpc.StatusCode.UNKNOWN
    message = errors.strip().removeprefix("error: ").partition("\n\n")[0]
    return Error(ErrorDetail(code=code.value[0], message=message or f"tensormeta ended with status {exit_code}"))
