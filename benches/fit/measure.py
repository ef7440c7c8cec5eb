"""Usage: measure.py BINARY. Times whole runs of `fit` on checkpoints of 100 layers, for transformers and llama.cpp.

Each is a recorded model of conformance/memory whose layers are repeated, with holes for its weights.
"""

import gzip
import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

RECORDINGS = Path(__file__).parents[2] / "conformance/memory"
sys.path.insert(0, str(RECORDINGS))

from check_transformers import write_checkpoint  # noqa: E402
from llama_cpp_recorder import write_gguf  # noqa: E402

Json = dict[str, Any]

LAYERS, RUNS, GOAL_MS = 100, 21, 50
QUESTIONS = {
    "a verdict": ["--bind=batch=8", "--bind=seq=4096"],
    "the largest batch": ["--bind=seq=4096"],
    "the largest seq": ["--bind=batch=8"],
    "the trade": [],
}
LAYER = re.compile(r"\b(layers|blk)\.(\d+)\.")


def recorded(recording: str, **wanted: str) -> Json:
    with gzip.open(RECORDINGS / f"{recording}.jsonl.gz", "rt") as lines:
        models: list[Json] = [json.loads(line) for line in lines]
    return next(model for model in models if wanted.items() <= model.items())


def deepened(tensors: list[Any], period: int) -> list[Any]:
    """With the first `period` layers over and over."""
    result = []
    for name, *rest in tensors:
        if not (match := LAYER.search(name)):
            result.append([name, *rest])
        elif int(match[2]) < period:
            result += [[LAYER.sub(rf"\1.{index}.", name), *rest] for index in range(int(match[2]), LAYERS, period)]
    return result


def safetensors(name: str, period: int, scratch: Path) -> Path:
    model = recorded("transformers", name=name)
    config = model["config"] | {"num_hidden_layers": LAYERS}
    if "layer_types" in config:
        config["layer_types"] = (config["layer_types"][:period] * LAYERS)[:LAYERS]
    (scratch / name).mkdir()
    write_checkpoint({"config": config, "tensors": deepened(model["tensors"], period)}, scratch / name)
    return scratch / name


def gguf(architecture: str, scratch: Path) -> Path:
    model = recorded("llama-cpp", architecture=architecture)
    model |= {"keys": model["keys"] | {"block_count": LAYERS}, "tensors": deepened(model["tensors"], 1)}
    write_gguf(model, scratch / f"{architecture}.gguf")
    return scratch / f"{architecture}.gguf"


def milliseconds(command: list[str]) -> float:
    start = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return 1000 * (time.perf_counter() - start)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        periods = {"llama-8b": 1, "gemma3-4b": 6, "qwen3-next-4-layers": 4}
        paths = [("transformers", safetensors(name, period, scratch)) for name, period in periods.items()]
        paths += [("llama.cpp", gguf(architecture, scratch)) for architecture in ("llama", "gemma3")]
        print(f"The median of {RUNS} runs, in ms. The goal is under {GOAL_MS}.\n")
        print("| Runtime | Layers of |", " | ".join(QUESTIONS), "|\n" + "|---" * (2 + len(QUESTIONS)) + "|")
        for runtime, path in paths:
            command = [sys.argv[1], "fit", str(path), "--memory=320GiB", f"--runtime={runtime}", "--json"]
            medians = [
                statistics.median(milliseconds(command + flags) for _ in range(RUNS)) for flags in QUESTIONS.values()
            ]
            print(f"| {runtime} | {path.stem} |", " | ".join(f"{median:.0f}" for median in medians), "|", flush=True)


if __name__ == "__main__":
    main()
