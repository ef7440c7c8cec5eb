"""Usage: TENSORMETA=BINARY real_models.py ADDRESS [NAME...] [--cache DIR].

Exports real architectures, all of conformance/graphs unless some are named. No verdict on them may be wrong, and the
ordinary requests that a named one runs must be proved.
"""

import argparse
import tempfile
import warnings
from pathlib import Path

import torch
import transformers
from architectures import CASES, EXAMPLE, INTEGER_INPUTS, Case
from client import Client
from export import save_program
from families import FAMILIES
from loaded_program import LoadedProgram
from rarer import RARER
from torch import Tensor
from verdicts import Verdicts

ARCHITECTURES = CASES | FAMILIES | RARER
ORDINARY = [{}, {"batch": 1}, {"batch": 3, "sequence": 12, "source": 20, "height": 96, "width": 64, "samples": 1600}]
UNUSUAL = [{"batch": 0}, {"sequence": 0}, {"sequence": 1}, {"sequence": 65}, {"past": 0}, {"past": 60}, {"source": 1}]
UNUSUAL += [{"height": 1}, {"width": 0}, {"height": 17, "width": 33}, {"samples": 1}, {"frames": 1}]
VOCABULARY = 64


def request(case: Case, changes: dict[str, int], greatest_id: int = VOCABULARY - 1) -> list[Tensor]:
    sizes = EXAMPLE | case.sizes | changes
    sizes |= {"past_values": sizes["past"], "total": sizes["past"] + sizes["sequence"]}

    def filled(name: str, shape: list[int]) -> Tensor:
        if name == "input_ids":
            return torch.linspace(3, greatest_id, torch.Size(shape).numel()).long().view(shape)
        return torch.ones(shape, dtype=torch.long) if name in INTEGER_INPUTS else torch.randn(shape)

    return [
        filled(name, [sizes[dim] if isinstance(dim, str) else dim for dim in dims])
        for name, dims in case.inputs.items()
    ]


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("address")
    parser.add_argument("names", nargs="*")
    parser.add_argument("--cache", type=Path, help="keep the exported files here")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    transformers.logging.set_verbosity_error()
    client, ordinary, unusual, wrong = Client(options.address), Verdicts(), Verdicts(), 0
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.names or ARCHITECTURES:
            torch.manual_seed(0)
            case, path = ARCHITECTURES[name](), (options.cache or Path(scratch)) / f"{name}.pt2"
            case.model.eval()
            try:
                if not path.exists():
                    save_program(case, path)
                program = LoadedProgram(name, path, options.address, client)
            except Exception as error:
                if options.names:
                    raise
                print(f"{name}: PyTorch cannot export and load it: {type(error).__name__}", flush=True)
                continue
            wrong += sum(not program.compare(request(case, changes), ordinary) for changes in ORDINARY)
            dims = {dim for dims in case.inputs.values() for dim in dims}
            requests = [request(case, changes) for changes in UNUSUAL if dims & changes.keys()]
            requests += [request(case, {}, VOCABULARY)] * ("input_ids" in case.inputs)
            wrong += sum(not program.compare(tensors, unusual) for tensors in requests)
    print(f"Ordinary requests: {ordinary.summary()}\nUnusual requests: {unusual.summary()}")
    if ordinary.counts["unchecked", True]:
        ordinary.print_causes(100)
    if wrong or not ordinary.counts["proved", True] or (options.names and ordinary.counts["unchecked", True]):
        raise SystemExit("a verdict is wrong, or an ordinary request is not proved")


main()
