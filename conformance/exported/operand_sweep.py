"""Usage: TENSORMETA=BINARY operand_sweep.py ADDRESS [OPTION...].

Exports the programs of operand_cases.py with a symbol for every dimension, and changes one size at a time. That finds
what a kernel demands of its operands and tracing leaves no guard for.
"""

import argparse
import hashlib
import re
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from client import Client
from loaded_program import LoadedProgram
from operand_cases import CASES
from torch import Tensor, nn
from verdicts import Verdicts, verdict_of

DTYPES = {
    "f": torch.float32,
    "h": torch.float16,
    "i": torch.int64,
    "b": torch.int8,
    "m": torch.bool,
    "n": torch.float32,
}
OPERAND = re.compile(r"\b([fhibmn])\(([\d, ]*)\)")
# It only catches a fall in precision.
MOST_UNCHECKED = 0.25


class Program(nn.Module):
    def __init__(self, text: str) -> None:
        super().__init__()
        self.text = OPERAND.sub(lambda operand: "take().shape[0]" if operand[1] == "n" else "take()", text)

    def forward(self, *inputs: Tensor) -> Any:
        names = {"torch": torch, "aten": torch.ops.aten, "F": nn.functional, "take": iter(inputs).__next__}
        return eval(self.text, names | {"attend": nn.functional.scaled_dot_product_attention})


def example_of(text: str) -> list[Tensor]:
    return [
        torch.ones([int(size) for size in re.findall(r"\d+", sizes)], dtype=DTYPES[kind])
        for kind, sizes in OPERAND.findall(text)
    ]


def save(text: str, example: list[Tensor], path: Path, is_decomposed: bool) -> None:
    axes = tuple(dict.fromkeys(range(tensor.ndim), torch.export.Dim.AUTO) for tensor in example)
    program = torch.export.export(Program(text), tuple(example), dynamic_shapes=(axes,))
    torch.export.save(program.run_decompositions() if is_decomposed else program, path)


def requests(example: list[Tensor]) -> Iterator[list[Tensor]]:
    """Each size changes alone, then with all that equal it, and then those change without it."""
    sizes = {(place, axis): size for place, tensor in enumerate(example) for axis, size in enumerate(tensor.shape)}
    seen = set()
    for dim, size in sizes.items():
        equals = {other for other in sizes if sizes[other] == size}
        for dims in ({dim}, equals, equals - {dim}):
            for new in (size, 0, 1, size - 1, size + 1, 2 * size):
                shapes = tuple(
                    tuple(new if (place, axis) in dims else old for axis, old in enumerate(tensor.shape))
                    for place, tensor in enumerate(example)
                )
                if shapes not in seen:
                    seen.add(shapes)
                    yield [tensor.new_ones(shape) for tensor, shape in zip(example, shapes, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("address")
    parser.add_argument("--every", type=int, default=1, help="take every Nth program")
    parser.add_argument("--first", type=int, default=0, help="start at this program")
    parser.add_argument("--decomposed", action="store_true", help="lower the programs to core ATen ops first")
    parser.add_argument("--cache", type=Path, help="keep the exported files here")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    client, verdicts, wrong, unchecked = Client(options.address), Verdicts(), 0, 0
    chosen = CASES[options.first :: options.every]
    with tempfile.TemporaryDirectory() as scratch:
        for text in chosen:
            key = hashlib.sha256(f"{text} {options.decomposed}".encode()).hexdigest()[:16]
            path = (options.cache or Path(scratch)) / f"{key}.pt2"
            example = example_of(text)
            if not path.exists():
                save(text, example, path, options.decomposed)
            program = LoadedProgram(text, path, options.address, client)
            for tensors in requests(example):
                # These are not run, since some kernels read past the end of an operand that does not fit.
                if verdict_of(program.ask(tensors)) == "unchecked":
                    unchecked += 1
                else:
                    wrong += not program.compare(tensors, verdicts)
    total = verdicts.counts.total() + unchecked
    print(f"{len(chosen)} programs, {total} requests: {wrong} wrong verdicts, {unchecked} unchecked")
    if wrong or unchecked > MOST_UNCHECKED * total:
        raise SystemExit("a verdict is wrong, or too many requests are unchecked")


if __name__ == "__main__":
    main()
