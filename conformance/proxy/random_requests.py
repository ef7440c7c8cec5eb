"""Sends random requests to MiniLM, each to the bare server and through the proxy, and compares what comes back.

What the bare server runs must come back as the same bytes. What it fails on must be refused, and never reach it.
"""

import argparse
import contextlib
import json
import re
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator

import numpy as np
import servers
import tritonclient.http
from callers import Caller, Outcome, Tensors, tokens
from servers import INPUTS, MODEL, Running, fetch
from tritonclient.utils import InferenceServerException, shared_memory

ENCODINGS = {"Triton": ["json", "binary", "grpc", "typed", "stream"], "MLServer": ["json", "grpc", "typed"]}
COMPRESSIONS = {"Triton": [None, None, "gzip", "deflate"], "MLServer": [None, None, "gzip"]}
REFUSED = {"400", "INVALID_ARGUMENT", "ERROR"}
# Spellings of the path, of which each server takes some.
PATHS = [
    *(f"/v2/models/{MODEL}/infer{end}" for end in ["/", "?x=1", ";x", "#x", "%0A", "%00"]),
    *(f"/v2/models/{MODEL}/{end}" for end in ["%69nfer", "/infer", "generate"]),
    *(f"/v2/models/{MODEL}/versions/{version}/infer" for version in ["1", "01"]),
    *(f"/v2/models/{name}/infer" for name in ["%6Dinilm", "MINILM", "minilm%00", "x/../minilm"]),
    *(f"{start}{MODEL}/infer" for start in ["/v2/models%2F", "//v2/models/", "/V2/models/", "http://x/v2/models/"]),
]


def random_request(rng: np.random.Generator) -> Tensors:
    """About half have one fault, and some lie just inside a limit."""
    batch, length = int(rng.integers(1, 3)), int(rng.integers(1, 9))
    tensors = tokens(batch, length, rng)
    name = INPUTS[rng.integers(3)]
    place = (rng.integers(batch), rng.integers(length))
    match rng.integers(16):
        case 0:
            return tokens(1, int(rng.choice([512, 513, 700], p=[0.03, 0.47, 0.5])), rng)
        case 1 | 2:
            tensors["input_ids"][place] = rng.choice([30521, 30522, -30522, -30523, -1, 2**31, 2**63 - 1, -(2**63)])
        case 3:
            tensors["token_type_ids"][place] = rng.choice([1, 2, -2, -3, 30000])
        case 4:
            # Only 0, since other values make the outputs NaN, which MLServer cannot write in typed contents.
            tensors["attention_mask"][place] = 0
        case 5:
            shape = [batch, length]
            shape[rng.integers(2)] += 1
            tensors[name] = np.zeros(shape, np.int64)
        case 6:
            tensors[name] = tensors[name].reshape([(-1,), (batch, length, 1)][rng.integers(2)])
        case 7:
            tensors[name] = tensors[name].astype([np.int32, np.float32][rng.integers(2)])
        case 8:
            del tensors[name]
        case 9:
            tensors["position_ids"] = tensors.pop(name) if rng.integers(2) else tensors[name]
        case 10:
            return dict(reversed(tensors.items()))
        case 11 if rng.integers(4) == 0:
            return tokens(0, length, rng) if rng.integers(2) else tokens(batch, 0, rng)
        case 12:
            # ONNX Runtime broadcasts most sizes of 1, whatever shapes the model declares.
            for key, array in tensors.items():
                tensors[key] = array[: rng.choice([1, batch]), : rng.choice([1, length])].copy()
    return tensors


def disagreement(bare: Outcome, guarded: Outcome) -> str | None:
    if bare.status != "OK":
        return None if guarded.status in REFUSED else f"it fails, and the proxy gave {guarded.status}"
    if guarded.status != "OK":
        return f"it is valid, and the proxy gave {guarded.status}: {guarded.content!r}"
    return None if bare.content == guarded.content else "the answers differ"


def compare_requests(name: str, server: Running, proxy: Running, count: int, seed: int) -> Iterator[str]:
    rng = np.random.default_rng(seed)
    bare_statuses: Counter[str] = Counter()
    with contextlib.closing(Caller(server)) as bare, contextlib.closing(Caller(proxy)) as guarded:
        for index in range(count):
            tensors = random_request(rng)
            encoding = ENCODINGS[name][index % len(ENCODINGS[name])]
            compression = COMPRESSIONS[name][rng.integers(len(COMPRESSIONS[name]))]
            outcomes = [caller.infer(encoding, tensors, compression) for caller in (bare, guarded)]
            bare_statuses[outcomes[0].status] += 1
            if fault := disagreement(*outcomes):
                shapes = {key: array.shape for key, array in tensors.items()}
                yield f"request {index} as {encoding}, of {shapes}: {fault}"
        if "stream" in ENCODINGS[name]:
            requests = [random_request(rng) for _ in range(40)]
            for outcome, other in zip(bare.on_stream(requests), guarded.on_stream(requests), strict=True):
                bare_statuses[outcome.status] += 1
                if fault := disagreement(outcome, other):
                    yield f"with many on a stream at once: {fault}"
    valid, failing = bare_statuses["OK"], bare_statuses.total() - bare_statuses["OK"]
    proved, unchecked, refused = (servers.verdicts(proxy, verdict) for verdict in ("proved", "unchecked", "refused"))
    print(f"{name} alone gave {dict(bare_statuses.most_common())}.")
    print(f"The proxy proved {proved}, left {unchecked} unchecked and refused {refused}.")
    if (proved + unchecked, refused) != (valid, failing) or not proved or not failing:
        yield f"{valid} requests are valid and {failing} fail, but the proxy counts otherwise"


def compare_paths(server: Running, proxy: Running) -> Iterator[str]:
    def body(length: int) -> bytes:
        inputs = [{"name": name, "datatype": "INT64", "shape": [1, length], "data": [1] * length} for name in INPUTS]
        return json.dumps({"inputs": inputs}).encode()

    taken = [path for path in PATHS if fetch(server.http, path, body(1))[0] == 200]
    print("It also takes", *taken)
    for path in taken:
        status, error = fetch(proxy.http, path, body(513))
        if fetch(proxy.http, path, body(1))[0] != 200 or status != 400 or b"<= 512" not in error:
            yield f"{path} is not taken for an inference"


def check_shared_memory(proxy: Running) -> Iterator[str]:
    """Such inputs have their shapes checked."""
    client = tritonclient.http.InferenceServerClient(proxy.http)
    key = f"/tensormeta-{servers.port_of(proxy.http)}"
    region = shared_memory.create_shared_memory_region("zeros", key, 8 * 513)
    try:
        client.register_system_shared_memory("zeros", key, 8 * 513)
        for length, expected in [(7, "OK"), (513, "400")]:
            inputs = [tritonclient.http.InferInput(name, [1, length], "INT64") for name in INPUTS]
            try:
                client.infer(MODEL, [each.set_shared_memory("zeros", 8 * length) for each in inputs])
                status = "OK"
            except InferenceServerException as error:
                status = error.status()
            if status != expected:
                yield f"{length} tokens in shared memory gave {status}"
    finally:
        shared_memory.destroy_shared_memory_region(region)


def check_stream_status(proxy: Running) -> Iterator[str]:
    """MLServer's streams have no place for a message's error, so a refusal is the stream's status."""
    with contextlib.closing(Caller(proxy)) as caller:
        outcome = caller.infer("stream", tokens(1, 513, np.random.default_rng(0)))
        if b"<= 512" not in outcome.content or caller.grpc._stream._response_iterator.code().name != "INVALID_ARGUMENT":
            yield f"a refusal on a stream gave {outcome}"


def check_guide(proxy: Running) -> Iterator[str]:
    """The guide's call must print what it shows."""
    guide = (servers.HERE / "../../docs/guides/guard.md").read_text()
    [(command, shown)] = re.findall(r"^\$ (curl [^$]*:8000/[^$]*?}')\n(.*?)```", guide, re.MULTILINE | re.DOTALL)
    printed = subprocess.check_output(["bash", "-c", command.replace("127.0.0.1:8000", proxy.http)], text=True)
    if printed != shown:
        yield f"the call in docs/guides/guard.md prints {printed}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tensormeta")
    parser.add_argument("onnx", help="MiniLM's file")
    parser.add_argument("--mlserver", metavar="PROGRAM", help="try this MLServer, and not Triton")
    parser.add_argument("--count", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    name = "MLServer" if options.mlserver else "Triton"
    start = servers.mlserver(options.mlserver, options.onnx) if options.mlserver else servers.triton(options.onnx)
    flags = ["--model", f"{MODEL}={options.onnx}", "--memory", "2GiB"]
    with start as server, servers.proxy(options.tensormeta, server, *flags) as proxy:
        faults = [*compare_requests(name, server, proxy, options.count, options.seed), *compare_paths(server, proxy)]
        faults += check_stream_status(proxy) if options.mlserver else check_shared_memory(proxy)
        faults += check_guide(proxy)
    sys.exit("\n".join(faults) or None)


if __name__ == "__main__":
    main()
