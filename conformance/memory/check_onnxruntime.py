"""Runs the largest batch that `fit` gives in ONNX Runtime, and fails if the process grows by more than `fit` said.

With no models, it takes MiniLM in 1 GiB and a few of the corpus, and replays the recordings of published models.
$TENSORMETA names the binary. Each new recording is printed as a line for onnxruntime.jsonl.
"""

import argparse
import json
import random
import sys
from collections.abc import Iterator
from pathlib import Path

import fitting
from fitting import ATTEMPTS, HERE, MIB, Bindings, Json, ask, conclude, input_shapes, random_lengths, ratio
from huggingface_hub import hf_hub_download

CORPUS = HERE.parent / "graphs" / "models"
MINILM = "hf://Xenova/all-MiniLM-L6-v2/onnx/model.onnx"
USUAL_MODELS = ["gpt2.ts14.onnx", "lstm.dynamo.onnx", "swin.dynamo.onnx", "unet.ts14.onnx"]


def path_of(model: str) -> str:
    if not model.startswith("hf://"):
        return model if Path(model).exists() else str(CORPUS / model)
    owner, name, file = model.removeprefix("hf://").split("/", 2)
    return str(hf_hub_download(f"{owner}/{name}", file))


def at_largest_batch(model: str, bindings: Bindings, memory: int) -> Bindings | None:
    report = ask("fit", path_of(model), bindings, f"--memory={memory}")
    return bindings | {report["symbol"]: report["largest"]} if report.get("largest") else None


def random_sizes(model: str, rng: random.Random) -> Bindings:
    """Sizes at which the model runs, with a batch that takes from 100 to 400 MiB beside the smallest request."""
    sizes = (size for shape in input_shapes(path_of(model), {}).values() for size in shape)
    batch, *others = dict.fromkeys(size for size in sizes if size.isidentifier())
    for _ in range(ATTEMPTS):
        bindings = random_lengths(others, rng)
        least = ask("fit", path_of(model), bindings | {batch: 1}, "--memory=1TiB").get("total")
        if least and (found := at_largest_batch(model, bindings, least + rng.randint(100, 400) * MIB)):
            return found
    sys.exit(f"{model}: fit gave no batch at any of {ATTEMPTS} sizes")


def record(model: str, bindings: Bindings) -> Json:
    path = path_of(model)
    shapes = {name: [int(size) for size in shape] for name, shape in input_shapes(path, bindings).items()}
    growth = fitting.record("record_onnxruntime.py", path, shapes)
    recording = {"model": model, "bindings": bindings, "inputs": shapes, **growth}
    print(json.dumps(recording), flush=True)
    return recording


def usual_recordings(rng: random.Random) -> Iterator[Json]:
    recorded = map(json.loads, (HERE / "onnxruntime.jsonl").read_text().splitlines())
    yield from (recording for recording in recorded if recording["model"] == MINILM)
    for tokens in [128, 512]:
        bindings = at_largest_batch(MINILM, {"sequence_length": tokens}, 1024 * MIB)
        if bindings is None:
            sys.exit(f"no batch of {tokens} tokens fits in 1 GiB")
        recording = record(MINILM, bindings)
        if max(recording["runs"]) > 1024 * MIB:
            sys.exit(f"MiniLM took more than 1 GiB at {bindings}")
        yield recording
    yield from (record(model, random_sizes(model, rng)) for model in USUAL_MODELS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", help="paths, names in the corpus, or hf://OWNER/NAME/FILE")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    rng = random.Random(options.seed)
    given = (record(model, random_sizes(model, rng)) for model in options.models)
    recordings = given if options.models else usual_recordings(rng)
    conclude([ratio(path_of(recording["model"]), recording) for recording in recordings])


if __name__ == "__main__":
    main()
