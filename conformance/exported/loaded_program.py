"""Gives one request to the server and to the module that PyTorch loads from a .pt2, and compares the two."""

import os
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from client import Client, Json
from torch import Tensor
from torch.utils import _pytree as pytree
from verdicts import Verdicts, verdict_of

NAME = f"exported{os.getpid()}"


def described(name: str, tensor: Tensor) -> Json:
    stated = {"name": name, "dtype_name": str(tensor.dtype).removeprefix("torch."), "shape": list(tensor.shape)}
    if tensor.numel() and tensor.dtype in (torch.int32, torch.int64):
        return stated | {"min_value": int(tensor.min()), "max_value": int(tensor.max())}
    return stated


class LoadedProgram:
    """A file that is both imported into the server and loaded by PyTorch. The server holds one at a time."""

    def __init__(self, label: str, path: Path, address: str, client: Client) -> None:
        program = torch.export.load(path)
        command = [os.environ["TENSORMETA"], "import", str(path), "--name", NAME, "--server", address]
        imported = subprocess.run(command, capture_output=True, text=True, timeout=120)
        if imported.returncode:
            raise SystemExit(f"{label} cannot be imported: {imported.stderr}")
        self.label, self.client, self.module = label, client, program.module()
        self.inputs, self.outputs = program.graph_signature.user_inputs, program.graph_signature.user_outputs

    def described(self, tensors: Sequence[Tensor]) -> list[Json]:
        return [described(name, tensor) for name, tensor in zip(self.inputs, tensors, strict=True)]

    def ask(self, tensors: Sequence[Tensor]) -> Json:
        return self.client.call("CheckInputs", {"name": NAME, "inputs": self.described(tensors)})

    def compare(self, tensors: Sequence[Tensor], verdicts: Verdicts) -> bool:
        """Counts the request, and says whether the answer is right."""
        inputs, answer = self.described(tensors), self.ask(tensors)
        results, failure = self.run(tensors)
        place = f"{self.label} on {[list(given.values())[2:] for given in inputs]}"
        fault = verdicts.count(answer, failure, place)
        if not fault and verdict_of(answer) == "proved":
            fault = self.misstated_output(answer["outputs"], results)
        if fault:
            print(f"WRONG: {place}: {fault}", flush=True)
        return not fault

    def run(self, tensors: Sequence[Tensor]) -> tuple[list[Any], str | None]:
        """The results, or else the failure."""
        try:
            with torch.no_grad():
                return pytree.tree_leaves(self.module(*tensors)), None
        except (ArithmeticError, AssertionError, IndexError, RuntimeError, TypeError, ValueError) as error:
            return [], repr(error)[:160]

    def misstated_output(self, stated: list[Json], results: list[Any]) -> str | None:
        """A size of -1 is one that the data decides."""
        by_name = dict(zip(self.outputs, results, strict=True))
        for output in stated:
            ours, real = output["spec"]["shape"], list(getattr(by_name[output["name"]], "shape", []))
            if len(ours) != len(real) or any(size not in (-1, other) for size, other in zip(ours, real, strict=True)):
                return f"{output['name']} is said to be {ours}, but it is {real}"
        return None
