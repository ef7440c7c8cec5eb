"""Runs programs in PyTorch at random sizes, and fails if a process grows by more than `fit` said.

A program is one that export_programs.py wrote. With none, it takes a few of those in programs/. $TENSORMETA names the
binary. Each new recording is printed as a line for pytorch.jsonl.
"""

import argparse
import json
import random
import sys
from pathlib import Path

from fitting import ATTEMPTS, HERE, MIB, Bindings, Json, ask, conclude, input_shapes, random_lengths, ratio, record

USUAL_PROGRAMS = ["llama.pt2", "mobilenet.pt2", "wav2vec2.pt2"]


def path_of(program: str) -> str:
    return program if Path(program).exists() else str(HERE / "programs" / program)


def random_recording(program: str, rng: random.Random) -> Json:
    """Its batch has from 20 to 400 MiB of live tensors."""
    path = path_of(program)
    inputs = json.loads(Path(path).with_suffix(".json").read_text())
    dims = [dim for _, dims in inputs for dim in dims]
    stated = [size for shape in input_shapes(path, {}).values() for size in shape]

    def bindings(sizes: Bindings) -> Bindings:
        return {symbol: sizes[dim] for dim, symbol in zip(dims, stated, strict=True) if symbol.isidentifier()}

    names = sorted({dim for dim in dims if isinstance(dim, str)})
    fixed = {dim: int(size) for dim, size in zip(dims, stated, strict=True) if dim in names and size.isdigit()}
    for _ in range(ATTEMPTS):
        sizes = random_lengths(names, rng) | fixed | {"batch": 2}
        if pair := ask("fit", path, bindings(sizes), "--memory=1TiB", "--runtime=ideal").get("activations"):
            sizes["batch"] = max(2, round(2 * 20 * MIB * 20 ** rng.random() / pair))
            shapes = [[dtype, [sizes.get(dim, dim) for dim in dims]] for dtype, dims in inputs]
            growth = record("record_pytorch.py", path, shapes)
            recording = {"model": program, "bindings": bindings(sizes), "inputs": shapes, **growth}
            print(json.dumps(recording), flush=True)
            return recording
    sys.exit(f"{program} runs at none of {ATTEMPTS} sizes")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", nargs="*", default=USUAL_PROGRAMS, help="paths, or names in programs/")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    rng = random.Random(options.seed)
    conclude([ratio(path_of(program), random_recording(program, rng)) for program in options.programs])


if __name__ == "__main__":
    main()
