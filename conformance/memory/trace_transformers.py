"""Counts the tensors that transformers keeps alive while it serves a request, at real sizes and with no GPU.

    python trace_transformers.py transformers-models.json out.jsonl

The model runs on the CPU, but an op with a large float result only gets untouched memory of the right shape. So a
model of billions of weights takes seconds and little real memory. Scratch space inside a kernel is not seen, so a
device needs more.
"""

import gc
import json
import sys
import weakref
from pathlib import Path
from typing import Any

import torch
import transformers
from record_transformers import Json, build, describe, requests_of, serve
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

# In elements.
LARGE = 50_000


def tensors(tree: Any) -> list[Any]:
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, torch.Tensor)]


def like(tensor: Any, device: str) -> Any:
    return torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device=device)


def stand_in(result: Any) -> Any:
    # T5 makes indices of floats, so those must not be whatever the memory held.
    is_read = result.numel() <= LARGE or not result.is_floating_point()
    return like(result, "cpu").zero_() if is_read else like(result, "cpu")


def without_arithmetic(op: Any, args: Any, kwargs: Json) -> Any:
    if op.is_view or not any(t.is_floating_point() and t.numel() > LARGE for t in tensors((args, kwargs))):
        return op(*args, **kwargs)
    if op._schema.is_mutable:
        return kwargs.get("out", args[0])
    meta_args, meta_kwargs = tree_map_only(torch.Tensor, lambda t: like(t, "meta"), (args, kwargs))
    try:
        results = op(*meta_args, **meta_kwargs | ({"device": "meta"} if kwargs.get("device") else {}))
    except (RuntimeError, NotImplementedError):  # the result's shape depends on data
        return op(*args, **kwargs)
    has_only_floats = all(t.is_floating_point() for t in tensors(results))
    if not (has_only_floats or op is torch.ops.aten._to_copy.default) or op is torch.ops.aten._unsafe_view.default:
        return op(*args, **kwargs)
    return tree_map_only(torch.Tensor, stand_in, results)


class LiveBytes(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()
        self.storages: dict[int, int] = {}
        self.live = self.peak = 0

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Json | None = None) -> Any:
        with self:
            if (results := op.decompose(*args, **kwargs or {})) is not NotImplemented:
                return results
        results = without_arithmetic(op, args, kwargs or {})
        given = {t.untyped_storage()._cdata for t in tensors((args, kwargs))}
        for storage in (t.untyped_storage() for t in tensors(results)):
            if storage._cdata not in given and storage._cdata not in self.storages:
                self.storages[storage._cdata] = storage.nbytes()
                self.live += storage.nbytes()
                weakref.finalize(storage, self.release, storage._cdata)
        self.peak = max(self.peak, self.live)
        return results

    def release(self, key: int) -> None:
        self.live -= self.storages.pop(key)


def trace(entry: Json) -> Json:
    # The last model has cycles of references, and its untouched memory counts towards a limit on the process.
    gc.collect()
    model = build(entry, "meta")
    described = describe(entry, model, "traced")
    model = model.to_empty(device="cpu")
    for buffer in model.buffers():
        buffer.zero_()
    requests = []
    for request in requests_of(entry):
        with LiveBytes() as counter:
            serve(model, entry["task"], request)
        requests.append(request | {"allocated": described["weights"] + counter.peak})
    return described | {"requests": requests}


if __name__ == "__main__":
    transformers.logging.set_verbosity_error()
    with open(sys.argv[2], "w") as out:
        for entry in json.loads(Path(sys.argv[1]).read_text()):
            print(json.dumps(trace(entry)), file=out, flush=True)
