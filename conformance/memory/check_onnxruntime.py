"""Runs the largest batch that `fit` gives in ONNX Runtime, and fails if the process grows by more than `fit` said.

With no models, it takes MiniLM in 1 GiB and a few of the corpus, and replays the recordings of published models.
$TENSORMETA names the binary. Each new recording is printed as a line for onnxruntime.jsonl.
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download

Json = dict[str, Any]
Bindings = dict[str, int]

HERE = Path(__file__).parent
CORPUS = HERE.parent / "graphs" / "models"
MINILM = "hf://Xenova/all-MiniLM-L6-v2/onnx/model.onnx"
USUAL_MODELS = ["gpt2.ts14.onnx", "lstm.dynamo.onnx", "swin.dynamo.onnx", "unet.ts14.onnx"]
MIB = 1 << 20
SIDES = [32, 64, 96, 160, 224]
LENGTHS = [5, 16, 40, 100, 128, 250, 400]
CHOICES = {"height": SIDES, "width": SIDES, "samples": [4000, 16000, 30000], "past": [0, 3, 20, 100]}
ATTEMPTS = 8


def path_of(model: str) -> str:
    if not model.startswith("hf://"):
        return model if Path(model).exists() else str(CORPUS / model)
    owner, name, file = model.removeprefix("hf://").split("/", 2)
    return str(hf_hub_download(f"{owner}/{name}", file))


def ask(command: str, model: str, bindings: Bindings, *flags: str) -> Json:
    """The answer, which is empty if the command gave none."""
    binds = [f"--bind={name}={value}" for name, value in bindings.items()]
    arguments = [os.environ["TENSORMETA"], command, path_of(model), *binds, *flags, "--json"]
    answer: Json = json.loads(subprocess.run(arguments, capture_output=True).stdout or "{}")
    return answer


def input_shapes(model: str, bindings: Bindings) -> dict[str, list[str]]:
    ports = ask("analyze", model, bindings)["signature"]["inputs"]
    return {port["name"]: port["spec"].get("symShape") or port["spec"].get("shape", []) for port in ports}


def at_largest_batch(model: str, bindings: Bindings, memory: int) -> Bindings | None:
    report = ask("fit", model, bindings, f"--memory={memory}")
    return bindings | {report["symbol"]: report["largest"]} if report.get("largest") else None


def random_sizes(model: str, rng: random.Random) -> Bindings:
    """Sizes at which the model runs, with a batch that takes from 100 to 400 MiB beside the smallest request."""
    sizes = (size for shape in input_shapes(model, {}).values() for size in shape)
    batch, *others = dict.fromkeys(size for size in sizes if size.isidentifier())
    for _ in range(ATTEMPTS):
        bindings = {name: rng.choice(CHOICES.get(name, LENGTHS)) for name in others}
        if "total" in bindings:
            bindings["total"] = bindings["past"] + bindings["sequence"]
        least = ask("fit", model, bindings | {batch: 1}, "--memory=1TiB").get("total")
        if least and (found := at_largest_batch(model, bindings, least + rng.randint(100, 400) * MIB)):
            return found
    sys.exit(f"{model}: fit gave no batch at any of {ATTEMPTS} sizes")


def record(model: str, bindings: Bindings) -> Json:
    shapes = {name: [int(size) for size in shape] for name, shape in input_shapes(model, bindings).items()}
    arguments = [sys.executable, str(HERE / "record_onnxruntime.py"), path_of(model), json.dumps(shapes)]
    growth = json.loads(subprocess.run(arguments, stdout=subprocess.PIPE, check=True).stdout)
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


def ratio(recording: Json) -> float:
    """What `fit` says, as a multiple of what the process grew by."""
    total = ask("fit", recording["model"], recording["bindings"], "--memory=1TiB")["total"]
    times: float = total / max(recording["runs"])
    print(f"{times:.2f} times for {recording['model']} at {recording['bindings']}", file=sys.stderr)
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", help="paths, names in the corpus, or hf://OWNER/NAME/FILE")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    rng = random.Random(options.seed)
    given = (record(model, random_sizes(model, rng)) for model in options.models)
    ratios = [ratio(recording) for recording in (given if options.models else usual_recordings(rng))]
    summary = f"least {min(ratios):.2f}, median {statistics.median(ratios):.2f}, most {max(ratios):.2f}"
    print(f"{len(ratios)} requests: {summary}", file=sys.stderr)
    sys.exit(min(ratios) < 1)


if __name__ == "__main__":
    main()
