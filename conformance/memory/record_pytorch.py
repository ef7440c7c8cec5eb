"""Prints how far a process grows as PyTorch loads a program and runs it at one size, on a CPU without gradients.

python record_pytorch.py model.pt2 '[["int64", [8, 512]], ["int64", [8, 512]]]'
"""

import json
import sys
import warnings

import torch
from growth import RUNS, Growth


def main(path: str, inputs: list[tuple[str, list[int]]]) -> None:
    warnings.simplefilter("ignore")
    growth = Growth()
    module = torch.export.load(path).module()
    loaded = growth.most()
    tensors = [torch.ones(shape, dtype=getattr(torch, dtype)) for dtype, shape in inputs]
    runs = []
    for _ in range(RUNS):
        with torch.no_grad():
            module(*tensors)
        runs.append(growth.most())
    print(json.dumps({"loaded": loaded, "runs": runs, "versions": {"torch": torch.__version__}}))


if __name__ == "__main__":
    main(sys.argv[1], json.loads(sys.argv[2]))
