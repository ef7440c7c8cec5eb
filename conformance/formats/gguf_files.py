"""Compares `inspect` with gguf's reader, on files from gguf's writer."""

import random
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from command import expect, tensors_of

PLAIN_NAMES = {"F32": "float32", "F16": "float16", "F64": "float64", "BF16": "bfloat16"}
PLAIN_NAMES |= {f"I{bits}": f"int{bits}" for bits in (8, 16, 32, 64)}
# The package gives this block two scales of float32. In ggml, which loads the files, they are float16.
gguf.GGML_QUANT_SIZES[gguf.GGMLQuantizationType.Q8_1] = (32, 36)


def finish(writer: Any) -> None:
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def write(path: Path, seed: int, alignment: int = 32, **options: Any) -> None:
    """A tensor of every type, and a key of every type."""
    rng, writer = random.Random(seed), gguf.GGUFWriter(path, "llama", **options)
    if alignment != 32:
        writer.add_custom_alignment(alignment)
    for kind in ("uint8", "int8", "uint16", "int16", "uint32", "int32", "uint64", "int64", "float32", "float64"):
        getattr(writer, f"add_{kind}")(f"test.{kind}", 7)
    writer.add_bool("test.bool", True)
    writer.add_array("test.nested", [[1, 2], [3]])
    writer.add_chat_template("é" * 5000)
    writer.add_token_list([f"token {index}" for index in range(3000)])
    writer.add_token_scores([0.5] * 3000)
    for kind, (_, block_bytes) in gguf.GGML_QUANT_SIZES.items():
        outer = [rng.randint(1, 4) for _ in range(rng.randint(0, 3))]
        data = np.zeros([*outer, block_bytes * rng.randint(1, 3)], np.uint8)
        writer.add_tensor(f"blk.{kind.name}", data, raw_dtype=kind)
    finish(writer)


def reported(paths: list[Path]) -> dict[str, tuple[str, list[int], int]]:
    tensors = (tensor for path in paths for tensor in gguf.GGUFReader(path).tensors)
    return {
        tensor.name: (
            PLAIN_NAMES.get(tensor.tensor_type.name, tensor.tensor_type.name.lower()),
            tensor.shape.tolist()[::-1],
            tensor.n_bytes,
        )
        for tensor in tensors
    }


def check(scratch: Path) -> str:
    kinds: dict[str, dict[str, Any]] = {
        "plain": {},
        "version 2": {},
        "aligned": {"alignment": 256},
        "big-endian": {"endianess": gguf.GGUFEndian.BIG},
        "split": {"split_max_tensors": 10},
        "keys apart": {"split_max_tensors": 20, "small_first_shard": True},
    }
    for seed, (name, options) in enumerate(kinds.items()):
        folder = scratch / name
        folder.mkdir()
        write(folder / "model.gguf", seed, **options)
        paths = sorted(folder.iterdir())
        if name == "version 2":
            paths[0].write_bytes(paths[0].read_bytes().replace(b"GGUF\x03", b"GGUF\x02", 1))
        expect(f"GGUF, {name}", tensors_of(paths[0]), reported(paths))
    return f"{len(kinds)} kinds of file, each with all {len(gguf.GGML_QUANT_SIZES)} types"
