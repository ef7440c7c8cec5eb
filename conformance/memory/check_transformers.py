"""Compares `fit` with what transformers allocates, for the program that $TENSORMETA names.

    python check_transformers.py [--seed N] [--every N] [--save FILE] [KIND...]    traces random models
    python check_transformers.py --replay FILE...                                  takes a recording instead

It fails if `cache + activations` is ever under a trace, if `total` is under what a device took, or if a lone
config gives less than the weights.
"""

import argparse
import gzip
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from transformers_draws import KINDS, Json, draw

SAFETENSORS = {"float32": ("F32", 4), "float16": ("F16", 2), "bfloat16": ("BF16", 2)}


def write_checkpoint(model: Json, folder: Path) -> None:
    """The weights are a hole in the file, so they take no disk."""
    (folder / "config.json").write_text(json.dumps(model["config"]))
    entries, end = {}, 0
    for name, dtype, shape in model["tensors"]:
        spelling, width = SAFETENSORS[dtype]
        start, end = end, end + width * math.prod(shape)
        entries[name] = {"dtype": spelling, "shape": shape, "data_offsets": [start, end]}
    header = json.dumps(entries).encode()
    with open(folder / "model.safetensors", "wb") as file:
        file.write(len(header).to_bytes(8, "little") + header)
        file.truncate(8 + len(header) + end)


def fit(path: Path, model: Json, request: Json) -> Json:
    sizes = {"batch": request["batch"]} | ({} if "image_size" in model["config"] else {"seq": request["seq"]})
    if model["task"] in ("seq2seq", "speech"):
        sizes["target"] = request.get("new", 2) + 1
    elif "new" in request:
        sizes["prompt"] = request["seq"] - request["new"]
    flags = [f"--bind={name}={value}" for name, value in sizes.items()]
    command = [os.environ["TENSORMETA"], "fit", str(path), "--memory=1PiB", "--json", *flags]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    answer: Json = json.loads(result.stdout or "{}")
    return answer | {"errors": result.stderr.strip()}


def allowed_excess(model: Json) -> int:
    """What a lone config may add to the weights of a built model, since one that is loaded from files may have it."""
    config, weights = model["config"], int(model["weights"])
    if "t5" in config["model_type"]:
        # A head of its own, or weights kept in float32.
        return weights
    text = config.get("text_config", config)
    may_be_untied = config.get("tie_word_embeddings") != text.get(
        "tie_word_embeddings", config.get("tie_word_embeddings")
    )
    head = int(text["vocab_size"] * text["hidden_size"]) * SAFETENSORS[config["dtype"]][1] if may_be_untied else 0
    return weights // 1000 + head


def compare(model: Json, folder: Path, ratios: list[float]) -> Iterator[str]:
    """Adds each request's ratio, and gives the faults."""
    write_checkpoint(model, folder)
    shown = []
    for request in (request for request in model["requests"] if request["allocated"]):
        ours = fit(folder, model, request)
        if not ours.get("fits"):
            yield f"there is no verdict: {ours['errors']}"
            return
        if "reserved" in request:
            ratio = ours["total"] / (request["reserved"] + model["outside_allocator"])
        else:
            ratio = (ours["cache"] + ours["activations"]) / (request["allocated"] - model["weights"])
        ratios.append(ratio)
        shown.append(f"{request['batch']}x{request['seq']} {ratio:.2f}")
        if ratio < 1:
            yield f"it is under, with {ratio:.4f} of the bytes of {request}"
    print(f"{model['name']:24} {model['task']:10} {model['config']['dtype']:8}", *shown, sep="  ", flush=True)
    weights = fit(folder / "config.json", model, model["requests"][0])["weights"]
    # Gemma 3n's tower is timm's, which no config describes.
    if model["config"]["model_type"] != "gemma3n" and not 0 <= weights - model["weights"] <= allowed_excess(model):
        yield f"its config gives {weights} bytes of weights, and it has {model['weights']}"


def traced(arguments: argparse.Namespace) -> Iterator[Json]:
    import transformers
    from trace_transformers import trace

    transformers.logging.set_verbosity_error()
    for kind in arguments.kinds or KINDS[arguments.seed % arguments.every :: arguments.every]:
        model = trace(draw(arguments.seed, kind))
        if arguments.save:
            with open(arguments.save, "a") as out:
                print(json.dumps(model), file=out)
        yield model


def replayed(paths: list[str]) -> Iterator[Json]:
    for path in paths:
        with gzip.open(path, "rt") if path.endswith(".gz") else open(path) as lines:
            yield from map(json.loads, lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("kinds", nargs="*", help="by default, every model_type that is listed")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--every", type=int, default=1, help="take one kind in so many")
    parser.add_argument("--save", help="a file to add the traces to")
    parser.add_argument("--replay", nargs="+")
    arguments = parser.parse_args()
    ratios: list[float] = []
    faults = []
    with tempfile.TemporaryDirectory() as scratch:
        for model in replayed(arguments.replay) if arguments.replay else traced(arguments):
            faults += [f"{model['name']}: {fault}" for fault in compare(model, Path(scratch), ratios)]
    ratios.sort()
    print(
        f"{len(ratios)} requests: least {ratios[0]:.2f}, median {statistics.median(ratios):.2f},",
        f"nine in ten within {ratios[math.ceil(0.9 * len(ratios)) - 1]:.2f}, most {ratios[-1]:.2f}",
    )
    sys.exit("\n".join(faults) or None)


if __name__ == "__main__":
    main()
