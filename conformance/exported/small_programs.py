"""Usage: TENSORMETA=BINARY small_programs.py ADDRESS [OPTION...].

Exports the expressions of expressions.py, and checks random requests to each: small sizes, 0 and 1 among them, and
indices on both sides of each table's end. No proved request may fail, and no refused one may run.
"""

import argparse
import hashlib
import random
import tempfile
import warnings
from pathlib import Path

import torch
from client import Client
from expressions import INPUTS, TRACED, Expression, expressions
from loaded_program import LoadedProgram
from torch import Tensor
from verdicts import Verdicts

SIZES = [0, 1, 1, 2, 2, 3, 4, 5, 7, 8, 9, 12, 16, 17, 18]
LEAST = [0] * 8 + [1, 1, 2, -1, -2, -16, -17]
GREATEST = [0, 1, 1, 1, 2, 3, 5, 7, 8, 14, 15, 16, 17, 5000, 2**32, 2**63 - 1]
# Many programs are here because they cannot be checked, so these only catch a fall in precision.
LEAST_PROVED, LEAST_REFUSED = 0.8, 0.55


def tensor(name: str, sizes: dict[str, int], least: int, greatest: int) -> Tensor:
    dtype, dims = INPUTS[name]
    shape = [sizes[dim] if isinstance(dim, str) else dim for dim in dims]
    if dtype.is_floating_point:
        return torch.randn(shape)
    elements = torch.randint(least, min(greatest, 2**62) + 1, shape)
    elements.view(-1)[:1], elements.view(-1)[-1:] = least, greatest
    return elements


def random_request(expression: Expression, rng: random.Random) -> list[Tensor]:
    sizes = {dim: rng.choice(SIZES) if rng.random() < 0.7 else traced for dim, traced in TRACED.items()}
    return [tensor(name, sizes, *sorted([rng.choice(LEAST), rng.choice(GREATEST)])) for name in expression.inputs]


def save(expression: Expression, path: Path, is_decomposed: bool) -> None:
    example = tuple(tensor(name, TRACED, 1, 1) for name in expression.inputs)
    axes = tuple(
        {axis: torch.export.Dim.AUTO for axis, dim in enumerate(INPUTS[name][1]) if isinstance(dim, str)}
        for name in expression.inputs
    )
    program = torch.export.export(expression, example, dynamic_shapes=(axes,))
    torch.export.save(program.run_decompositions() if is_decomposed else program, path)


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("address")
    parser.add_argument("--every", type=int, default=1, help="take every Nth expression")
    parser.add_argument("--requests", type=int, default=30, help="for each expression")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--decomposed", action="store_true", help="lower the programs to core ATen ops first")
    parser.add_argument("--cache", type=Path, help="keep the exported files here")
    parser.add_argument("--causes", type=int, metavar="N", help="show the N most common causes of unchecked requests")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    torch.manual_seed(options.seed)
    client, verdicts, wrong = Client(options.address), Verdicts(), 0
    chosen = expressions()[options.seed % options.every :: options.every]
    with tempfile.TemporaryDirectory() as scratch:
        for expression in chosen:
            key = hashlib.sha256(f"{expression.text} {options.decomposed}".encode()).hexdigest()[:16]
            path, rng = (options.cache or Path(scratch)) / f"{key}.pt2", random.Random(f"{key} {options.seed}")
            if not path.exists():
                save(expression, path, options.decomposed)
            program = LoadedProgram(expression.text, path, options.address, client)
            requests = (random_request(expression, rng) for _ in range(options.requests))
            wrong += sum(not program.compare(tensors, verdicts) for tensors in requests)
    print(f"{len(chosen)} programs: {verdicts.summary()}")
    if options.causes:
        verdicts.print_causes(options.causes)
    proves = verdicts.counts["proved", True] >= LEAST_PROVED * verdicts.total(runs=True)
    refuses = verdicts.counts["refused", False] >= LEAST_REFUSED * verdicts.total(runs=False)
    if wrong or not (proves and refuses):
        raise SystemExit("a verdict is wrong, or too many requests are unchecked")


if __name__ == "__main__":
    main()
