"""Runs each node of kernel_cases.py in ONNX Runtime, and fails if the process grows by more than `working_nbytes` said.

A case with no verdict fails too. $TENSORMETA names the binary.
"""

import multiprocessing
import sys
import tempfile
from pathlib import Path
from typing import Any

import onnxruntime as ort
from fitting import ask
from growth import RUNS, Growth
from kernel_cases import cases, model_of

# The pages of a kernel's code, which count as the runtime's own.
CODE_BYTES = 2 << 20


def working_bytes(path: str, inputs: dict[str, Any]) -> int:
    """What runs add to the loaded model and the inputs."""
    session = ort.InferenceSession(path, providers=["CPUExecutionProvider"])
    growth = Growth()
    for _ in range(RUNS):
        session.run(None, inputs)
    return growth.most()


def fault(case: str) -> str | None:
    model, inputs = model_of(case)
    with tempfile.TemporaryDirectory() as scratch:
        path = str(Path(scratch) / "node.onnx")
        Path(path).write_bytes(model.SerializeToString())
        formulas = ask("analyze", path, {}).get("signature", {}).get("workingNbytes")
        if not formulas:
            return f"{case} has no verdict"
        said = max(map(int, formulas)) - sum(array.nbytes for array in inputs.values())
        taken = working_bytes(path, inputs)
    return f"{case} took {taken} bytes, and {said} were counted" if taken > said + CODE_BYTES else None


def main() -> None:
    ort.set_default_logger_severity(3)
    # Each case gets a process of its own, whose heap has no memory of an earlier one.
    with multiprocessing.get_context("fork").Pool(1, maxtasksperchild=1) as pool:
        faults = [found for found in pool.map(fault, cases(), chunksize=1) if found]
    print(*faults, f"{len(cases())} kernels: {len(faults)} faults", sep="\n")
    sys.exit(bool(faults))


if __name__ == "__main__":
    main()
