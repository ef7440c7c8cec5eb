"""Compares the peak of activations with ONNX Runtime's resident memory on real models: memory.py BINARY"""

import ctypes
import json
import multiprocessing
import re
import resource
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import onnxruntime as ort
from huggingface_hub import hf_hub_download

Shapes = dict[str, list[int]]

MEMORY_BYTES = 4 << 30
TOKENS = ("input_ids", "attention_mask", "token_type_ids")
# Each model's file, or the name to export it from, with the shapes of one request.
MODELS: list[tuple[str, str, Shapes]] = [
    ("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx", {name: [8, 512] for name in TOKENS}),
    ("distilbert/distilgpt2", "", {"input_ids": [2, 512]}),
    ("microsoft/resnet-50", "", {"pixel_values": [16, 3, 224, 224]}),
]


def example(shapes: Shapes) -> dict[str, np.ndarray]:
    return {name: np.ones(shape, np.int64 if name in TOKENS else np.float32) for name, shape in shapes.items()}


def export(repository: str, shapes: Shapes, path: Path) -> None:
    import torch
    import transformers
    from architectures import Call

    ((name, x),) = example(shapes).items()
    if name in TOKENS:
        decoder = transformers.AutoModelForCausalLM.from_pretrained(repository, attn_implementation="eager")
        model = Call(decoder, lambda model, x: model(x, attention_mask=torch.ones_like(x), use_cache=False).logits)
    else:
        classifier = transformers.AutoModelForImageClassification.from_pretrained(repository)
        model = Call(classifier, lambda model, x: model(x).logits)
    axes = {name: {0: "batch", 1: "sequence"} if name in TOKENS else {0: "batch"}}
    torch.onnx.export(
        model.eval(), (torch.from_numpy(x[:2]),), path, dynamo=False, input_names=[name], dynamic_axes=axes
    )


def status_mib(key: str) -> float:
    return int(re.findall(rf"{key}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def growth_mib(path: str, shapes: Shapes, is_plain: bool) -> float:
    """How far resident memory rises above that of the loaded model, during one run."""
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    if is_plain:
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.enable_cpu_mem_arena = False
    session = ort.InferenceSession(path, options)
    # Gives back what loading freed, and resets the high-water mark.
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before = status_mib("VmRSS")
    session.run(None, example(shapes))
    return status_mib("VmHWM") - before


def predicted_mib(path: str, shapes: Shapes) -> float:
    inputs = [f"{name}={shape}" for name, shape in shapes.items()]
    answer = subprocess.run([sys.argv[1], "check", path, *inputs, "--json"], capture_output=True, check=True)
    return int(json.loads(answer.stdout)["peakNbytes"]["value"]) / 2**20


def main() -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    spawn = multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1, spawn, max_tasks_per_child=1) as fresh:
        for repository, file, shapes in MODELS:
            path = hf_hub_download(repository, file) if file else f"{folder}/model.onnx"
            if not file:
                fresh.submit(export, repository, shapes, Path(path)).result()
            plain, usual = (fresh.submit(growth_mib, path, shapes, is_plain).result() for is_plain in (True, False))
            print(
                f"{repository} at {next(iter(shapes.values()))}: predicted {predicted_mib(path, shapes):.0f} MiB, "
                f"plain runtime {plain:.0f} MiB, default settings {usual:.0f} MiB"
            )


if __name__ == "__main__":
    main()
