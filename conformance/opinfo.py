"""Runs the samples of the installed PyTorch's OpInfo database for the ops that a server has: opinfo.py HOST:PORT [N]

With N, it takes every Nth sample of each op and dtype, and of its error inputs. Exits 1 if a goal is missed.
"""

import sys
from collections.abc import Iterator
from typing import Any

import oracle
import torch
from agreement import Verdict, differs_as_listed, judge_static, judge_symbolic, report
from client import Client, Json
from torch.testing._internal.common_methods_invocations import op_db
from torch.testing._internal.common_utils import set_rng_seed

AGREEING_GOAL, SETTLED_GOAL = 0.99, 0.95
DTYPES = [torch.float32, torch.bfloat16, torch.int64, torch.bool, torch.complex64]
# PyTorch's reflected operators, whose samples have the tensor first.
REFLECTED = {"radd": "+", "rsub": "-", "rmul": "*", "rdiv": "/", "rmod": "%", "rpow": "**", "rmatmul": "@"}
REFLECTED |= {"rand": "&", "ror": "|", "rxor": "^"}


def written(value: Any, tensors: dict[str, torch.Tensor]) -> str:
    """The value as Python text. Each tensor in it is added to `tensors`."""
    if isinstance(value, torch.Tensor):
        tensors[name := f"x{len(tensors)}"] = value
        return name
    if isinstance(value, list | tuple):
        items = "".join(f"{written(item, tensors)}, " for item in value)
        return f"[{items}]" if isinstance(value, list) else f"({items})"
    if isinstance(value, torch.device):
        return repr(str(value))
    if isinstance(value, float) and value - value != 0:
        return f"float('{value}')"
    return repr(value.item() if hasattr(value, "item") else value)


def calls(name: str, sample: Any, ops: set[str]) -> Iterator[tuple[str, dict[str, torch.Tensor]]]:
    """The sample as a call of the op, and of its in-place twin."""
    tensors: dict[str, torch.Tensor] = {}
    first, *rest = (written(value, tensors) for value in (sample.input, *sample.args))
    keywords = [f"{key}={written(value, tensors)}" for key, value in sample.kwargs.items()]
    if name in ("where", "einsum") and rest:  # Their samples have a tensor first.
        first, rest[0] = rest[0], first
    arguments = ", ".join([*rest, *keywords])
    if name.strip("_") in REFLECTED and name.startswith("__"):
        yield f"({rest[0]}) {REFLECTED[name.strip('_')]} {first}", tensors
    elif name == "__getitem__":
        yield f"{first}[{rest[0]}]", tensors
    elif name.startswith("F."):
        yield f"{name}({first}, {arguments})", tensors
    elif name.startswith("linalg.") or callable(getattr(torch, name, None)):
        yield f"torch.{name}({first}, {arguments})", tensors
    else:
        yield f"{first}.{name}{f'({arguments})' if callable(getattr(torch.Tensor, name)) else ''}", tensors
    if f"{name}_" in ops and isinstance(sample.input, torch.Tensor):
        yield f"{name}_({first}, {arguments})" if name.startswith("F.") else f"{first}.{name}_({arguments})", tensors


def spec(tensor: torch.Tensor) -> Json:
    found = oracle.layout(tensor) | {"buffer": tensor.untyped_storage().nbytes()}
    return found if tensor.dim() else {key: value for key, value in found.items() if key != "strides"}


def apart(tensor: torch.Tensor) -> torch.Tensor:
    """The same layout and data in storage of its own, as each input of a request is."""
    empty = torch.empty(0, dtype=tensor.dtype)
    return empty.set_(tensor.untyped_storage().clone(), tensor.storage_offset(), tensor.shape, tensor.stride())


def samples(op: Any, stride: int) -> Iterator[Any]:
    """Each list is seeded, so that a sample is the same whichever others are taken."""
    for dtype in (dtype for dtype in DTYPES if op.supports_dtype(dtype, "cpu")):
        set_rng_seed(0)
        yield from list(op.sample_inputs("cpu", dtype))[DTYPES.index(dtype) % stride :: stride]
    if op.error_inputs_func:
        set_rng_seed(0)
        yield from [error.sample_input for error in op.error_inputs("cpu")][len(op.name) % stride :: stride]


def cases(ops: set[str], stride: int) -> Iterator[Json]:
    """What PyTorch does with the text of each sample."""
    known = ops | {"__getitem__", *(f"__{name}__" for name in REFLECTED)}
    for op in op_db:
        names = [name.replace("nn.functional.", "F.") for name in (op.name, *(alias.name for alias in op.aliases))]
        names = [name for name in names if name in known]
        for sample in samples(op, stride) if names else []:
            for program, tensors in (call for name in names for call in calls(name, sample, ops)):
                if all(tensor.layout == torch.strided for tensor in tensors.values()):
                    inputs = {name: spec(tensor) for name, tensor in tensors.items()}
                    outcome = oracle.execute(program, {name: apart(tensor) for name, tensor in tensors.items()})
                    yield {"program": program, "inputs": inputs} | outcome


def main() -> None:
    client = Client(sys.argv[1])
    ops = {signature.partition("(")[0] for signature in client.call("GetCapabilities", {})["ops"]}
    stride = int(sys.argv[2]) if len(sys.argv) > 2 else 1
    recorded = list(cases(ops, stride))
    fixed = [judge_static(client, case) for case in recorded]
    dynamic = [judge_symbolic(client, case) for case in recorded]
    static = report("Static sizes", recorded, fixed)
    symbolic = report("Every size a symbol", recorded, dynamic)
    runs = {"static": fixed, "symbolic": dynamic}
    is_listed = differs_as_listed("opinfo_differences.txt", recorded, runs, is_whole=stride == 1)
    is_right = is_listed and not static[Verdict.WRONG] and not symbolic[Verdict.WRONG]
    settled = symbolic[Verdict.AGREES] + symbolic[Verdict.LAYOUT]
    sys.exit(not (is_right and static[Verdict.AGREES] >= AGREEING_GOAL and settled >= SETTLED_GOAL))


if __name__ == "__main__":
    main()
