"""Usage: TENSORMETA=BINARY llama_cpp_fresh.py [SEED [COUNT]]. Checks `fit` against the llama.cpp that is on the path.

It plans COUNT of the recorded models at new sizes, and then really runs a small model.
"""

import gzip
import json
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

from llama_cpp_recorder import MIB, Json, context_flags, planned, write_gguf

# llama.cpp logs each of up to three caches to a hundredth of a MiB.
LOG_ROUNDING = 0.015 * MIB
MOST_OVER = 64 * MIB


def recorded_models() -> list[Json]:
    paths = sorted(Path(__file__).parent.glob("llama-cpp*.jsonl.gz"))
    return [json.loads(line) for path in paths for line in gzip.decompress(path.read_bytes()).splitlines()]


def drawn_request(model: Json, chance: random.Random) -> Json:
    # Planning really allocates the recurrent state, so the batch stays small.
    batch = round(2 ** chance.uniform(0, 5))
    # With a quantised cache, DBRX's graph has more nodes than llama.cpp makes room for.
    dtypes = ["f16", "f32"] if model["architecture"] == "dbrx" else ["f16", "f16", "f32", "q8_0", "q4_0"]
    seq, chunk = round(2 ** chance.uniform(6, 17) / batch), round(2 ** chance.uniform(7, 11))
    return {"batch": batch, "seq": seq, "cache_dtype": chance.choice(dtypes), "chunk": chunk}


def fit(path: Path, request: Json) -> Json:
    command = [os.environ["TENSORMETA"], "fit", str(path), "--memory", "1PiB", "--json"]
    command += ["--bind", f"batch={request['batch']}", "--bind", f"seq={request['seq']}"]
    command += ["--cache-dtype", request["cache_dtype"], "--chunk", str(request["chunk"])]
    report: Json = json.loads(subprocess.check_output(command, timeout=60))
    return report


def check_plans(path: Path, chance: random.Random, count: int) -> None:
    margins = []
    for model in chance.choices(recorded_models(), k=count):
        write_gguf(model, path)
        request = drawn_request(model, chance)
        real, ours = planned(path, request), fit(path, request)
        margin = ours["activations"] - real["compute"]
        if abs(ours["cache"] - real["cache"]) > LOG_ROUNDING or not 0 <= margin <= MOST_OVER:
            raise SystemExit(f"{model['name']} at {request}: llama.cpp plans {real}, and fit gives {ours}")
        margins.append(margin / MIB)
    print(f"ok: {count} plans, with exact caches and activations {min(margins):.2f} to {max(margins):.2f} MiB over")


def small_llama() -> Json:
    width, hidden, vocabulary, depth = 512, 2048, 32_000, 2
    keys: Json = {"block_count": depth, "context_length": 4096, "embedding_length": width, "vocab_size": vocabulary}
    keys |= {"feed_forward_length": hidden, "attention.head_count": 8, "attention.layer_norm_rms_epsilon": 1e-5}
    layer = {f"attn_{part}": [width, width] for part in ("q", "k", "v", "output")}
    layer |= {"ffn_gate": [hidden, width], "ffn_up": [hidden, width], "ffn_down": [width, hidden]}
    layer |= {"attn_norm": [width], "ffn_norm": [width]}
    shapes = {"token_embd": [vocabulary, width], "output_norm": [width]}
    shapes |= {f"blk.{index}.{name}": shape for index in range(depth) for name, shape in layer.items()}
    tensors = [(f"{name}.weight", "Q8_0" if len(shape) > 1 else "F32", shape) for name, shape in shapes.items()]
    return {"architecture": "llama", "keys": keys, "tensors": tensors}


def check_run(path: Path, model: Json, request: Json) -> None:
    """Fills every sequence, and compares the most that the process ever held with the total."""
    write_gguf(model, path)
    command = ["llama-batched-bench", "-m", str(path), *context_flags(request)]
    command += ["-npl", str(request["batch"]), "-npp", str(request["seq"] - 2), "-ntg", "2", "--output-format", "jsonl"]
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(command, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        log.seek(0)
        if status != 0:
            raise SystemExit(f"{command} failed: {log.read()[-1000:].decode(errors='replace')}")
    real, ours = usage.ru_maxrss * 1024, fit(path, request)
    if not ours["cache"] < real <= ours["total"]:
        raise SystemExit(f"a run at {request} held {real} bytes, and fit gives {ours}")
    print(f"ok: a run held {real / MIB:.0f} MiB, and fit gives {ours['total'] / MIB:.0f}")


def main(seed: int = 1, count: int = 24) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "model.gguf")
        check_plans(path, random.Random(seed), count)
        check_run(path, small_llama(), {"batch": 32, "seq": 64, "cache_dtype": "f16", "chunk": 512})


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
