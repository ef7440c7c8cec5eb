"""Records the buffers that llama.cpp plans on a CPU. `llama-fit-params` must be on the path; conda-forge has it.

    python llama_cpp_recorder.py < models.jsonl > recording.jsonl

A model is an `architecture`, its `keys`, its `tensors` and some `requests`, so a recording can be recorded again.
"""

import json
import math
import os
import re
import struct
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

Json = dict[str, Any]

MIB = 2**20
ALIGNMENT = 32
# ggml's number for the type, the elements of a block, and its bytes
TYPES = {"F32": (0, 1, 4), "F16": (1, 1, 2), "Q8_0": (8, 32, 34), "Q4_K": (12, 256, 144), "Q6_K": (14, 256, 210)}


def encoded_text(text: str) -> bytes:
    return struct.pack("<Q", len(text)) + text.encode()


def encoded_value(value: Any) -> bytes:
    if isinstance(value, str):
        return struct.pack("<I", 8) + encoded_text(value)
    if isinstance(value, bool):
        return struct.pack("<I?", 7, value)
    if isinstance(value, float):
        return struct.pack("<If", 6, value)
    if isinstance(value, list):
        return struct.pack(f"<IIQ{len(value)}i", 9, 5, len(value), *value)
    return struct.pack("<II", 4, value)


def write_gguf(model: Json, path: Path) -> None:
    """The weights are a hole, so they take no disk."""
    architecture = model["architecture"]
    keys = {"general.architecture": architecture, "tokenizer.ggml.model": "none"} | model.get("other_keys", {})
    keys |= {f"{architecture}.{key}": value for key, value in model["keys"].items()}
    header = b"GGUF" + struct.pack("<IQQ", 3, len(model["tensors"]), len(keys))
    header += b"".join(encoded_text(key) + encoded_value(value) for key, value in keys.items())
    offset = 0
    for name, dtype, shape in model["tensors"]:
        number, block_elements, block_bytes = TYPES[dtype]
        header += encoded_text(name) + struct.pack(f"<I{len(shape)}QIQ", len(shape), *reversed(shape), number, offset)
        offset += math.prod(shape) // block_elements * block_bytes
        offset += -offset % ALIGNMENT
    header += bytes(-len(header) % ALIGNMENT)
    path.write_bytes(header)
    os.truncate(path, len(header) + offset)


def context_flags(request: Json) -> list[str]:
    """What `fit --runtime llama.cpp` stands for."""
    batch, dtype = request["batch"], request["cache_dtype"]
    flags = ["-c", batch * request["seq"], "-np", batch, "-ctk", dtype, "-ctv", dtype]
    if "chunk" in request:
        flags += ["-ub", request["chunk"], "-b", max(request["chunk"], 2048)]
    return [str(flag) for flag in flags]


def planned(path: Path, request: Json) -> Json:
    """From the log lines that a real load prints too. The tool's own summary counts the compute buffer twice."""
    command = ["llama-fit-params", "-m", str(path), "-v", *context_flags(request)]
    # The tool logs from a thread that it does not wait for, so on a busy machine its log may be cut short.
    for _ in range(5):
        log = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False).stderr
        if compute := re.search(r"sched_reserve: +CPU compute buffer size = +([\d.]+) MiB", log):
            break
    else:
        raise RuntimeError(f"llama.cpp planned nothing for {request}:\n{log[-1000:]}")
    first_context = log[: compute.end()]

    def total(pattern: str) -> int:
        return round(sum(map(float, re.findall(pattern, first_context))) * MIB)

    return {
        "cache": total(r"llama_(?:kv_cache|memory_recurrent): size = +([\d.]+) MiB"),
        "compute": round(float(compute[1]) * MIB),
        "output": total(r"output buffer size = +([\d.]+) MiB"),
    }


def recorded(model: Json, folder: Path) -> Json:
    """The model, with what llama.cpp plans for each request. It leaves `model.gguf` in the folder."""
    path = folder / "model.gguf"
    write_gguf(model, path)
    return model | {"requests": [request | planned(path, request) for request in model["requests"]]}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for line in sys.stdin:
            print(json.dumps(recorded(json.loads(line), Path(scratch))))
