"""Usage: models.py BINARY SERVER_URL. Checks the import of two real models."""

import json
import math
import subprocess
import sys
from typing import Any

import onnx
from huggingface_hub import hf_hub_download
from safetensors import safe_open

BINARY, SERVER = sys.argv[1:]
FILES = {
    "model.safetensors": hf_hub_download("distilbert/distilgpt2", "model.safetensors"),
    "model.onnx": hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"),
}
# `fit` reads it beside the checkpoint.
hf_hub_download("distilbert/distilgpt2", "config.json")

# The dtype, the shape and the bytes of each tensor.
Tensors = dict[str, tuple[str, list[int], int]]


def run(*arguments: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run([BINARY, *arguments, "--server", SERVER, "--json"], capture_output=True, text=True)


def answer(*arguments: str) -> Any:
    result = run(*arguments)
    if result.returncode != 0:
        sys.exit(f"tensormeta {' '.join(arguments)} failed: {result.stderr}")
    return json.loads(result.stdout)


def expect(what: str, found: object, expected: object) -> None:
    if found != expected:
        sys.exit(f"{what}: found {found}, expected {expected}")
    print(f"ok: {what}")


def dtype_of(spec: Any) -> str:
    return spec["dtype"].removeprefix("DTYPE_").lower()


def stored(model: str) -> Tensors:
    return {
        tensor["name"].removeprefix(f"{model}/"): (
            dtype_of(tensor["spec"]),
            [int(size) for size in tensor["spec"].get("shape", [])],
            int(tensor["nbytes"]["value"]),
        )
        for tensor in answer("list", f"{model}/")["tensors"]
    }


def check_distilgpt2() -> None:
    path = FILES["model.safetensors"]
    answer("import", path, "--name", "distilgpt2")
    with safe_open(path, "numpy") as file:
        arrays = ((name, file.get_tensor(name)) for name in file.offset_keys())
        reported: Tensors = {name: (array.dtype.name, list(array.shape), array.nbytes) for name, array in arrays}
    expect("distilgpt2 has the tensors that safetensors reports", stored("distilgpt2"), reported)
    total = answer("summary", "distilgpt2")["total"]
    expect("distilgpt2's totals", (int(total["count"]), int(total["nbytes"]["value"])), (82, 352_816_128))


def reported_port(port: onnx.ValueInfoProto) -> tuple[str, str, list[str]]:
    tensor = port.type.tensor_type
    dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)
    return port.name, dtype.name, [dim.dim_param or str(dim.dim_value) for dim in tensor.shape.dim]


def check_minilm() -> None:
    path = FILES["model.onnx"]
    signature = answer("import", path, "--name", "minilm")["signature"]
    graph = onnx.load(path).graph
    reported: Tensors = {}
    for tensor in graph.initializer:
        dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type)
        reported[tensor.name] = (dtype.name, list(tensor.dims), math.prod(tensor.dims) * dtype.itemsize)
    expect("MiniLM has the tensors that onnx reports", stored("minilm"), reported)
    for side, ports in [("inputs", graph.input), ("outputs", graph.output)]:
        found = [(port["name"], dtype_of(port["spec"]), port["spec"]["symShape"]) for port in signature[side]]
        expect(f"MiniLM has the {side} that onnx reports", found, [reported_port(port) for port in ports])

    def request(tokens: int, mask: int) -> list[str]:
        sizes = {"input_ids": tokens, "attention_mask": mask, "token_type_ids": tokens}
        return ["check", "minilm", *(f"{name}=i64[2,{size}]" for name, size in sizes.items())]

    accepted = answer(*request(7, 7))
    expect("the output for [2, 7]", [output["spec"]["shape"] for output in accepted["outputs"]], [["2", "7", "384"]])
    expect("its bytes", int(accepted["outputNbytes"]["value"]), 21_504)
    for what, tokens, mask in [("a longer mask", 7, 8), ("513 tokens", 513, 513)]:
        result = run(*request(tokens, mask))
        expect(f"{what} is refused", (result.returncode, "REASON_SIGNATURE_MISMATCH" in result.stderr), (1, True))


check_distilgpt2()
check_minilm()
