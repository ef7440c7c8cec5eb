"""Prints PyTorch's public names, for src/engine/torch/table/pytorch_names.txt."""

import textwrap
from types import ModuleType

import torch

NAMESPACES = {"torch": torch, "Tensor": torch.Tensor, "F": torch.nn.functional, "linalg": torch.linalg, "nn": torch.nn}

for title, namespace in NAMESPACES.items():
    public = [name for name in dir(namespace) if not name.startswith("_")]
    names = [name for name in public if title == "torch" or not isinstance(getattr(namespace, name), ModuleType)]
    print(textwrap.fill(" ".join(names), 120, initial_indent=f"{title}: ", subsequent_indent=f"{title}: "))
