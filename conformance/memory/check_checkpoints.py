"""Saves a tiny model of each family, really runs it, and compares what `check` and `fit` say of its files.

    python check_checkpoints.py [--seed N] [--every N] [KIND...]

A proved request must run and give the stated outputs, and a refused one must fail.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import config_defaults
import torch
import transformers
from record_transformers import CONTINUING, Json, build, inputs_for
from transformers_draws import KINDS, SOURCES, draw

# A tiny model's context is 24 tokens, and RoBERTa has positions for 22.
LENGTHS = [1, 22, 23, 24, 25, 40]


def tensormeta(*arguments: object) -> tuple[int, Json]:
    command = [os.environ["TENSORMETA"], *map(str, arguments), "--json"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    return result.returncode, json.loads(result.stdout or "{}")


def variations(model: Any, usual: Json) -> Iterator[Json]:
    """The usual request with other dtypes, other shapes, and further inputs."""
    ids, mask = usual["input_ids"], usual["attention_mask"].clone()
    mask[0, 0] = 0
    positions = torch.arange(5).flip(0).expand(2, 5)
    yield {name: tensor.int() for name, tensor in (usual | {"position_ids": positions}).items()}
    yield usual | {"attention_mask": mask.bool(), "token_type_ids": torch.zeros_like(ids).int()}
    yield usual | {"attention_mask": mask.float()}
    yield usual | {"attention_mask": torch.ones(2, 6, dtype=torch.uint8)}
    yield usual | {"input_ids": ids.short()}
    yield from (usual | {"position_ids": other} for other in (positions[:1], positions - 1, positions + 20))
    embeddings = model.get_input_embeddings()(ids).detach()
    yield {name: tensor for name, tensor in usual.items() if name != "input_ids"} | {"inputs_embeds": embeddings}


def requests(model: Any, task: str) -> Iterator[Json]:
    config = model.config.get_text_config()
    has_target = model.config.is_encoder_decoder and task in ("seq2seq", "speech")

    def request(batch: int, length: int, target: int = 3) -> Json:
        inputs = inputs_for(model, task, batch, length, is_padded=False)
        return inputs | ({"decoder_input_ids": torch.full((batch, target), 5)} if has_target else {})

    yield from (request(2, length) for length in LENGTHS)
    if has_target:
        yield from (request(1, 24, target) for target in (24, 25))
    if "input_ids" in (usual := request(1, 4)):
        yield {name: tensor[:, :0] for name, tensor in usual.items()}
        yield {name: tensor for name, tensor in usual.items() if name != "attention_mask"}
        yield from (
            usual | {"input_ids": torch.full((1, 4), id)} for id in (-1, config.vocab_size - 1, config.vocab_size)
        )
        yield from variations(model, request(2, 5))
        yield request(2, 40) | {"position_ids": torch.full((2, 40), 2)}
    if hasattr(config, "type_vocab_size"):
        yield from (usual | {"token_type_ids": torch.full((1, 4), kind)} for kind in (1, 2))


def outputs_of(model: Any, task: str, inputs: Json) -> Json | None:
    try:
        with torch.inference_mode():
            outputs = model(**inputs, **({"logits_to_keep": 1} if task in CONTINUING else {}))
    except (IndexError, RuntimeError, TypeError, ValueError):
        return None
    return {name: list(value.shape) for name, value in outputs.items() if isinstance(value, torch.Tensor)}


def as_kserve_input(name: str, tensor: Any) -> Json:
    datatype = str(tensor.dtype).removeprefix("torch.").upper().replace("FLOAT", "FP")
    return {"name": name, "datatype": datatype, "shape": list(tensor.shape), "data": tensor.flatten().tolist()}


def compare(entry: Json, folder: Path, verdicts: Counter[str]) -> Iterator[str]:
    model = build(entry, "cpu")
    model.save_pretrained(folder)
    fitted = tensormeta("fit", folder, "--memory=1TiB")[1]
    if not fitted.get("fits") or fitted["weights"] < sum(parameter.nbytes for parameter in model.parameters()):
        yield f"its own files give {fitted}"
        return
    for inputs in requests(model, entry["task"]):
        body = folder / "request.body"
        body.write_text(json.dumps({"inputs": [as_kserve_input(name, tensor) for name, tensor in inputs.items()]}))
        code, answer = tensormeta("check", folder, "--request", body)
        verdict = "refused" if code == 1 else "unchecked" if answer.get("unchecked") else "proved"
        verdicts[verdict] += 1
        real = outputs_of(model, entry["task"], inputs)
        stated = {port["name"]: [int(size) for size in port["spec"]["shape"]] for port in answer.get("outputs", [])}
        if (
            code > 1
            or (verdict == "refused" and real)
            or (verdict == "proved" and not (real and stated.items() <= real.items()))
        ):
            shapes = {name: list(tensor.shape) for name, tensor in inputs.items()}
            yield f"{shapes} is {verdict} with {stated}, and transformers gives {real}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("kinds", nargs="*", help="by default, every model_type that is listed")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--every", type=int, default=1, help="take one kind in so many")
    arguments = parser.parse_args()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    faults = []
    if config_defaults.lines() != (SOURCES / "defaults.jsonl").read_text().splitlines():
        faults.append("defaults.jsonl is not what config_defaults.py writes")
    verdicts: Counter[str] = Counter()
    sample = KINDS[arguments.seed % arguments.every :: arguments.every]
    # Gemma 3n's towers have no tiny form, so a quick sample leaves out its gigabytes.
    for kind in arguments.kinds or [kind for kind in sample if kind != "gemma3n" or arguments.every == 1]:
        with tempfile.TemporaryDirectory() as scratch:
            entry = draw(arguments.seed, kind, is_tiny=True)
            for fault in compare(entry, Path(scratch), verdicts):
                print(f"{entry['name']}: {fault}", flush=True)
                faults.append(f"{entry['name']} differs")
    print(", ".join(f"{count} {verdict}" for verdict, count in sorted(verdicts.items())))
    sys.exit("\n".join(faults) or None)


if __name__ == "__main__":
    main()
