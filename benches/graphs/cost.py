"""The CPU and memory that an analysis takes: cost.py BINARY HOST:PORT SERVER_PID FOLDER

Two decoders are exported to the folder, unless they are there already. Exits 1 if a goal is missed.
"""

import contextlib
import logging
import os
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import onnx
from client import Client
from onnxruntime.tools.symbolic_shape_infer import SymbolicShapeInference
from score import file_of, load, recorded_models

BINARY, ADDRESS, PID, FOLDER = sys.argv[1:]
CORPUS = Path(__file__).parents[2] / "conformance/graphs/models"
ROUNDS = 5


def server_seconds() -> float:
    return sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{PID}/task").glob("*/schedstat")) / 1e9


def seconds(
    work: Callable[[Any], object], models: Sequence[Any], clock: Callable[[], float] = time.process_time
) -> float:
    start = clock()
    for model in models:
        work(model)
    return clock() - start


def medians(rounds: Sequence[Sequence[float]]) -> list[float]:
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def command_seconds(*arguments: str | Path) -> float:
    process = subprocess.Popen([BINARY, *arguments], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"tensormeta failed with {arguments}")
    return usage.ru_utime + usage.ru_stime


def symbolic_shape_infer(path: Path) -> None:
    # It gives up on some models, and then dumps them in the working folder. Only its time until then counts.
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder), contextlib.suppress(Exception):
        SymbolicShapeInference.infer_shapes(onnx.load(path), auto_merge=True)


def onnx_inference(model: bytes) -> None:
    onnx.shape_inference.infer_shapes(model, data_prop=True)


def compare_on_files() -> bool:
    """From each file to every value's shape. No tool's start counts: they are imported, and ours is subtracted."""
    paths = [file_of(path) for path in recorded_models([CORPUS])]

    def one_round() -> list[float]:
        start = sum(command_seconds("--version") for _ in paths)
        whole = sum(command_seconds("analyze", path, "--values") for path in paths)
        return [start, whole - start, seconds(lambda path: onnx_inference(path.read_bytes()), paths)]

    start, ours, native = medians([one_round() for _ in range(ROUNDS)])
    symbolic = seconds(symbolic_shape_infer, paths)
    print(f"{len(paths)} files: tensormeta analyze {ours * 1000:.0f} ms, after {start * 1000:.0f} ms of starts")
    print(f"  symbolic_shape_infer {symbolic * 1000:.0f} ms, {symbolic / ours:.0f} times as much (goal: 50)")
    print(f"  onnx.shape_inference {native * 1000:.0f} ms, {native / ours:.2f} times as much (goal: 1)")
    return symbolic >= 50 * ours and native >= ours


def server_seconds_for(models: Sequence[bytes]) -> Callable[[], float]:
    """A measurement of the server's CPU for one AnalyzeGraph of each model, with every value's shape."""
    client = Client(ADDRESS)
    stub = client.stub("AnalyzeGraph")
    request = client.request("AnalyzeGraph", {"include_values": True})

    def analyze(model: bytes) -> None:
        request.onnx = model
        stub(request)

    return lambda: seconds(analyze, models, server_seconds)


def compare_without_weights() -> bool:
    """From bytes in memory that have no large weights, so that skipping those gains us nothing."""
    models = [load(path).SerializeToString() for path in recorded_models([CORPUS])]
    measure = server_seconds_for(models)
    ours, native = medians([(measure(), seconds(onnx_inference, models)) for _ in range(ROUNDS)])
    print(f"{len(models)} models without weights: onnx.shape_inference {native * 1000:.0f} ms")
    print(f"  AnalyzeGraph {ours * 1000:.0f} ms, {ours / native:.2f} times as much (goal: at most 1)")
    return ours <= native


def exported_decoder(layers: int) -> Path:
    path = Path(FOLDER) / f"decoder-{layers}.onnx"
    if path.exists():
        return path

    import torch
    import transformers
    from architectures import TEXT, decoder
    from export import named_axes

    case = decoder(transformers.LlamaConfig(num_key_value_heads=1, **TEXT | {"num_hidden_layers": layers}), 1, "sdpa")
    with warnings.catch_warnings(action="ignore"):
        options = {"input_names": list(case.inputs), "dynamic_axes": named_axes(case), "opset_version": 17}
        torch.onnx.export(case.model.eval(), case.example(), path, dynamo=False, **options)
    return path


def repeated(model: onnx.ModelProto, times: int) -> onnx.ModelProto:
    """Copies of the graph side by side, on the same inputs."""
    whole = onnx.helper.make_model(onnx.GraphProto(input=model.graph.input), opset_imports=model.opset_import)
    for copy in range(times):
        part = onnx.compose.add_prefix_graph(model.graph, f"{copy}/", rename_inputs=False)
        for field in ("node", "initializer", "output"):
            getattr(whole.graph, field).extend(getattr(part, field))
    return whole


def measure_growth_on_server() -> bool:
    """The smaller graph fits the share that a server first gives an analysis, and the larger one does not."""
    model = onnx.load(exported_decoder(layers=9))
    measures = [server_seconds_for([repeated(model, times).SerializeToString()]) for times in (1, 10)]
    one, ten = medians([[measure() for measure in measures] for _ in range(3 * ROUNDS)])
    print(f"AnalyzeGraph of a decoder of {len(model.graph.node):,} nodes: {one * 1000:.1f} ms")
    print(f"  ten times the nodes: {ten * 1000:.0f} ms, {ten / one:.1f} times as much (goal: at most 12)")
    return ten <= 12 * one


def measure_growth_of_command(folder: Path) -> bool:
    """Through the command line, less what it takes to start."""
    decoder = exported_decoder(layers=32)
    model = onnx.load(decoder)
    paths = [CORPUS / "ceil_pool.small.onnx", folder / "1.onnx", folder / "10.onnx"]
    for path in paths[1:]:
        onnx.save(repeated(model, int(path.stem)), path)
    start, one, ten = medians([[command_seconds("analyze", path) for path in paths] for _ in range(ROUNDS)])
    growth = (ten - start) / (one - start)
    # Through `time`, since a child of this process would count its parent's memory.
    timed = subprocess.run(["time", "-f", "%M", BINARY, "analyze", decoder], capture_output=True, check=True)
    mib = int(timed.stderr.split()[-1]) / 1024
    nodes = len(model.graph.node)
    print(f"tensormeta analyze of {nodes:,} nodes: {(one - start) * 1000:.1f} ms, {mib:.0f} MiB (goal: under 64)")
    print(f"  ten times the nodes: {(ten - start) * 1000:.0f} ms, {growth:.1f} times as much (goal: at most 12)")
    return growth <= 12 and mib < 64


logging.disable()
with tempfile.TemporaryDirectory() as scratch:
    goals_met = [
        compare_without_weights(),
        measure_growth_on_server(),
        compare_on_files(),
        measure_growth_of_command(Path(scratch)),
    ]
sys.exit(not all(goals_met))
