"""Compares the configs that we complete with what Triton's rule makes of the ports that ONNX Runtime reports."""

import os
from pathlib import Path

import onnxruntime
from command import expect, run, shape_of

CORPUS = Path(__file__).parents[1] / "graphs/models"


def completed_inputs(file: Path) -> tuple[bool, dict[str, list[int]]]:
    """Whether the model batches, and the shape of each input with -1 for a size that varies."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(os.fspath(file), options)
    inputs, outputs = (
        {port.name: [size if isinstance(size, int) else -1 for size in port.shape] for port in side}
        for side in (session.get_inputs(), session.get_outputs())
    )
    batches = all(shape[:1] == [-1] for shape in [*inputs.values(), *outputs.values()])
    return batches, {name: shape if shape[batches:] else [*shape, 1] for name, shape in inputs.items()}


def check(scratch: Path) -> str:
    files, unsure = sorted(CORPUS.glob("*.onnx")), 0
    for file in files:
        link = scratch / file.stem / "1/model.onnx"
        link.parent.mkdir(parents=True)
        link.symlink_to(file)
        is_read, report, errors = run("inspect", link.parents[1])
        expect(f"{file.name} is read: {errors}", is_read, True)
        signature = report["signature"]
        if any("whether Triton batches" in entry["cause"] for entry in signature.get("unchecked", [])):
            unsure += 1
            continue
        batches = {"name": "batch", "min": "1", "max": "4"} in signature.get("symbols", [])
        inputs = {port["name"]: shape_of(port["spec"]) for port in signature["inputs"]}
        expect(file.name, (batches, inputs), completed_inputs(file))
    expect("nearly all models are compared", unsure < len(files) / 10, True)
    return f"{len(files)} models, of which {unsure} are unchecked"
