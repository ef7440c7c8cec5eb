"""Checks bodies that Triton's own client writes: of every datatype, and for a real model."""

import json
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
from command import expect, run
from huggingface_hub import hf_hub_download
from tritonclient.http import InferenceServerClient, InferInput
from tritonclient.utils import np_to_triton_dtype

INTEGERS = [np.dtype(f"{kind}{width}") for kind in "iu" for width in (1, 2, 4, 8)]
FLOATS = [np.dtype(dtype) for dtype in (np.float16, ml_dtypes.bfloat16, np.float32, np.float64)]


def body(arrays: dict[str, Any], is_binary: bool) -> bytes:
    inputs = [
        InferInput(name, list(array.shape), np_to_triton_dtype(array.dtype)).set_data_from_numpy(array, is_binary)
        for name, array in arrays.items()
    ]
    return bytes(InferenceServerClient.generate_request_body(inputs)[0])


def verdict(model: object, request: bytes, scratch: Path) -> str:
    """`proved`, or what keeps the request from it."""
    path = scratch / "request"
    path.write_bytes(request)
    is_accepted, response, errors = run("check", model, "--request", path)
    if not is_accepted:
        return "refused: " + "; ".join(violation["message"] for violation in json.loads(errors)["violations"])
    return "; ".join(response.get("unchecked", []) + response.get("uncheckedValues", [])) or "proved"


def check_datatypes(scratch: Path) -> int:
    rng, count, signature = np.random.default_rng(1), 0, scratch / "signature.json"
    texts = np.array([["", "é"], ['}"', "four"]], object)
    for dtype in INTEGERS + FLOATS:
        low = 3 if dtype.kind == "u" else -100
        numbers = {"name": "x", "text": f"{dtype.name}[b, 3]", "minValue": low, "maxValue": 100}
        others = [{"name": "text", "text": "string[2, 2]"}, {"name": "flags", "text": "bool[2]"}]
        signature.write_text(json.dumps({"inputs": [numbers, *others]}))
        # JSON has no form for floats of 16 bits.
        for is_binary in [True] if dtype in FLOATS[:2] else [True, False]:
            for value in (low - 1, low, 100, 101):
                x = rng.integers(low, 100, (2, 3)).astype(dtype)
                x[rng.integers(2), rng.integers(3)] = value
                request = body({"text": texts, "x": x, "flags": np.array([True, False])}, is_binary)
                refusal = f"refused: x holds the value {value}, but the signature allows only {low}<=value<=100"
                expected = "proved" if low <= value <= 100 else refusal
                expect(f"{dtype} {x.tolist()}", verdict(signature, request, scratch), expected)
                count += 1
    return count


def check_minilm(scratch: Path) -> None:
    model = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    refusal = "refused: input_ids holds the value 99999, but the signature allows only -30522<=value<=30521"
    for token, expected in [(99_999, refusal), (2088, "proved")]:
        ids = np.array([[101, 7592, token, 102], [101, 7592, 102, 0]], np.int64)
        arrays = {"input_ids": ids, "attention_mask": (ids != 0).astype(np.int64), "token_type_ids": ids * 0}
        expect(f"MiniLM with the token {token}", verdict(model, body(arrays, is_binary=True), scratch), expected)


def check(scratch: Path) -> str:
    count = check_datatypes(scratch)
    check_minilm(scratch)
    return f"{count} bodies of every datatype, and MiniLM's verdicts"
