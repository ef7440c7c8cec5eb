"""Exports each call of operator_cases.py, and fails if it takes more than its signature says, or has no verdict.

The heap's holes would hide a missing copy. So this runs with MALLOC_MMAP_THRESHOLD_=65536, which leaves none, and takes
their term out of the formulas. $TENSORMETA names the binary.
"""

import argparse
import os
import re
import sys
import tempfile
import warnings
from pathlib import Path
from typing import Any

import torch
from fitting import MIB, ask
from growth import Growth
from operator_cases import cases
from torch import Tensor, nn

BATCH = 16
# The buffers that MKL and oneDNN keep for each thread, which count as the runtime's own.
THREAD_BYTES = 2 * MIB
VARIANTS = [(torch.float32, False), (torch.float32, True), (torch.bfloat16, False)]


class Call(nn.Module):
    def __init__(self, text: str, is_strided: bool) -> None:
        super().__init__()
        self.text, self.is_strided = text, is_strided
        self.v, self.w, self.j = nn.Parameter(torch.ones(64)), nn.Parameter(torch.ones(64, 64)), torch.arange(32)
        if "lstm" in text or "gru" in text:
            self.lstm, self.gru = (kind(64, 64, 2, batch_first=True, bidirectional=True) for kind in (nn.LSTM, nn.GRU))

    def forward(self, x: Tensor, k: Tensor, i: Tensor) -> Any:
        if self.is_strided:
            x, k, i = (tensor.mT for tensor in (x, k, i))
        names = {"torch": torch, "F": nn.functional, "attend": nn.functional.scaled_dot_product_attention}
        names |= {"x": x, "k": k, "i": i, "v": self.v, "w": self.w, "j": self.j, **dict(self.named_children())}
        return eval(self.text, names | {"ones": lambda *shape: torch.ones(shape, dtype=x.dtype)})


def inputs(batch: int, dtype: torch.dtype) -> tuple[Tensor, ...]:
    x = torch.randn(batch, 32, 64, 64, dtype=dtype)
    return x, x > 0, (x > 0).long()


def without_holes(formula: str) -> int:
    """Its value at the batch, with 0 for each minimum that the threshold for mapping is in."""
    numbers = re.sub(r"\b[xki]_dim0\b", str(BATCH), formula)
    return int(eval(numbers, {"min": lambda *sizes: 0 if 32 * MIB in sizes else min(sizes)}))


def fault(text: str, dtype: torch.dtype, is_strided: bool) -> str | None:
    axes = [{0: torch.export.Dim.AUTO}] * 3
    given = inputs(BATCH, dtype)
    try:
        program = torch.export.export(Call(text, is_strided).to(dtype), given, dynamic_shapes=axes)
        module = program.module()
        module(*given)
    except (RuntimeError, NotImplementedError):
        # Some kernels have no 16-bit floats.
        if dtype == torch.bfloat16:
            return None
        raise
    growth = Growth()
    module(*given)
    taken = growth.most() + sum(tensor.nbytes for tensor in given)
    with tempfile.TemporaryDirectory() as scratch:
        program.example_inputs = inputs(2, dtype), {}
        torch.export.save(program, Path(scratch) / "call.pt2")
        formulas = ask("analyze", f"{scratch}/call.pt2", {})["signature"].get("workingNbytes")
    if not formulas:
        return "has no verdict"
    said = max(map(without_holes, formulas))
    return f"took {taken} bytes, and {said} were counted" if taken > said + THREAD_BYTES else None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--every", type=int, default=1, help="take every Nth case")
    parser.add_argument("--first", type=int, default=0)
    options = parser.parse_args()
    if os.environ.get("MALLOC_MMAP_THRESHOLD_") != "65536":
        sys.exit("set MALLOC_MMAP_THRESHOLD_=65536")
    warnings.simplefilter("ignore")
    torch.set_grad_enabled(False)
    chosen = [(text, *variant) for text in cases() for variant in VARIANTS][options.first :: options.every]
    faults = 0
    for case in chosen:
        if found := fault(*case):
            print(case, found, flush=True)
            faults += 1
    print(f"{len(chosen)} calls: {faults} faults")
    sys.exit(bool(faults))


if __name__ == "__main__":
    main()
