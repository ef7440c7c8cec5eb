"""Runs the program that $TENSORMETA names."""

import json
import os
import subprocess
from typing import Any


def run(*arguments: object) -> tuple[bool, Any, str]:
    """Whether it succeeded, the JSON that it printed, and its standard error."""
    command = [os.environ["TENSORMETA"], *map(str, arguments), "--json"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    if result.returncode not in (0, 1):
        raise SystemExit(f"{command} ended with {result.returncode}: {result.stderr}")
    return result.returncode == 0, json.loads(result.stdout or "null"), result.stderr


def answer(*arguments: object) -> Any:
    succeeded, printed, errors = run(*arguments)
    expect(f"tensormeta {arguments}", (succeeded, errors), (True, ""))
    return printed


def expect(what: str, found: object, expected: object) -> None:
    if found != expected:
        raise SystemExit(f"{what}: found {found}, expected {expected}")


def dtype_of(spec: Any) -> str:
    return spec["dtype"].removeprefix("DTYPE_").lower()


def shape_of(spec: Any) -> list[int]:
    """With -1 for a size that varies."""
    return [int(size) for size in spec.get("shape", [])]


def tensors_of(path: object) -> dict[str, tuple[str, list[int], int]]:
    """The dtype, the shape and the bytes of each tensor that `inspect` reports."""
    return {
        tensor["name"]: (dtype_of(tensor["spec"]), shape_of(tensor["spec"]), int(tensor["nbytes"]["value"]))
        for tensor in answer("inspect", path)["tensors"]
    }
