"""Exports architectures of conformance/graphs, as small files for check_pytorch.py: export_programs.py FOLDER NAME...

A program's memory does not depend on its weights, so they are zeros, which compress. Beside each program goes a list of
its inputs, with the names of their sizes.
"""

import json
import sys
import tempfile
import zipfile
from pathlib import Path

import torch
from architectures import CASES, INTEGER_INPUTS, Case
from export import save_program
from families import FAMILIES
from rarer import RARER


class Blank(Case):
    def example(self) -> tuple[torch.Tensor, ...]:
        return tuple(torch.ones_like(tensor) for tensor in super().example())


def save(case: Case, path: Path) -> None:
    for parameter in case.model.eval().parameters():
        parameter.detach().zero_()
    with tempfile.TemporaryDirectory() as scratch:
        plain = Path(scratch) / path.name
        save_program(Blank(case.model, case.inputs, case.sizes), plain)
        with zipfile.ZipFile(plain) as source, zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as packed:
            for name in source.namelist():
                packed.writestr(name, source.read(name))
    inputs = [["int64" if name in INTEGER_INPUTS else "float32", dims] for name, dims in case.inputs.items()]
    path.with_suffix(".json").write_text(json.dumps(inputs) + "\n")


if __name__ == "__main__":
    for name in sys.argv[2:]:
        save((CASES | FAMILIES | RARER)[name](), Path(sys.argv[1]) / f"{name}.pt2")
