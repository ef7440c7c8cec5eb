"""Export tiny models with named dynamic dims: export.py OUT_DIR [NAME.VARIANT ...].

Variants: tsN (TorchScript exporter, opset N), dynamo or dynamoN, those of REWRITES (which start from ts17),
text (written in text/) and pt2 (torch.export.save). Without names, writes the models in OUT_DIR again.
"""

import signal
import sys
import warnings
from collections.abc import Callable, Container
from pathlib import Path
from typing import Any, NoReturn

import onnx
import onnxruntime as ort
import torch
from architectures import CASES, Call, Case
from families import FAMILIES
from onnxruntime import quantization
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from onnxruntime.transformers.optimizer import optimize_model
from rarer import RARER
from record import all_graphs

# These models check a size in Python, so the dynamo exporter refuses to keep it dynamic.
PINNED = {"whisper_encoder": {"frames"}, "vit": {"height", "width"}, "beit": {"height", "width"}}
SECONDS_PER_MODEL = 150


def named_axes(case: Case, pinned: Container[str] = ()) -> dict[str, dict[int, str]]:
    return {
        name: {i: d for i, d in enumerate(dims) if isinstance(d, str) and d not in pinned}
        for name, dims in case.inputs.items()
    }


def save_program(case: Case, path: Path) -> None:
    axes = tuple(dict.fromkeys(named, torch.export.Dim.AUTO) for named in named_axes(case).values())
    program = torch.export.export(case.model, case.example(), dynamic_shapes=by_argument(case, axes))
    for module in program.graph_module.modules():
        for node in module.graph.nodes if isinstance(module, torch.fx.GraphModule) else ():
            node.meta.pop("stack_trace", None)
    torch.export.save(program, path)


def fuse(path: Path) -> None:
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(path)
    ort.InferenceSession(path.read_bytes(), options)


class Example(quantization.CalibrationDataReader):
    def __init__(self, case: Case) -> None:
        self.feeds = iter([{name: x.numpy() for name, x in zip(case.inputs, case.example(), strict=True)}])

    def get_next(self) -> Any:
        return next(self.feeds, None)


def quantize_weights(path: Path) -> None:
    quantizer = MatMulNBitsQuantizer(onnx.load(path), block_size=16, op_types_to_quantize=("MatMul", "Gather"))
    quantizer.process()
    onnx.save(quantizer.model.model, path)


def quantize_statically(path: Path, case: Case, form: str) -> None:
    types = {"activation_type": quantization.QuantType.QUInt8, "weight_type": quantization.QuantType.QUInt8}
    quantization.quantize_static(path, path, Example(case), quantization.QuantFormat[form], **types)


REWRITES: dict[str, Callable[[Path, Case], object]] = {
    "int8": lambda path, _: quantization.quantize_dynamic(path, path),
    "int4": lambda path, _: quantize_weights(path),
    "qdq": lambda path, case: quantize_statically(path, case, "QDQ"),
    "qlinear": lambda path, case: quantize_statically(path, case, "QOperator"),
    "fused": lambda path, _: fuse(path),
    "optimized": lambda path, _: optimize_model(str(path), opt_level=0).save_model_to_file(str(path)),
}


def by_argument(case: Case, axes: tuple[Any, ...]) -> tuple[Any, ...]:
    return (axes,) if isinstance(case.model, Call) else axes


def drop_stack_traces(path: Path) -> None:
    model = onnx.load(path)
    for graph in all_graphs(model.graph):
        for item in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer):
            item.ClearField("metadata_props")
            item.ClearField("doc_string")
    onnx.save(model, path)


def export(name: str, out: Path) -> None:
    architecture, variant = name.split(".")
    path = out / f"{name}.onnx"
    if variant == "text":
        source = Path(__file__).parent / "text" / f"{architecture}.onnxtxt"
        onnx.save(onnx.parser.parse_model(source.read_text()), path)
        return
    torch.manual_seed(0)
    case = (CASES | FAMILIES | RARER)[architecture]()
    case.model.eval()
    if variant == "pt2":
        save_program(case, out / name)
        return
    if variant.startswith("dynamo"):
        shapes = by_argument(case, tuple(named_axes(case, PINNED.get(architecture, ())).values()))
        options = {"dynamo": True, "dynamic_shapes": shapes, "external_data": False}
        options["opset_version"] = int(variant.removeprefix("dynamo") or 0) or None
    else:
        opset = 17 if variant in REWRITES else int(variant.removeprefix("ts"))
        options = {"dynamo": False, "dynamic_axes": named_axes(case), "opset_version": opset}
    torch.onnx.export(case.model, case.example(), path, input_names=list(case.inputs), verbose=False, **options)
    if variant in REWRITES:
        REWRITES[variant](path, case)
    drop_stack_traces(path)


def time_out(*_: object) -> NoReturn:
    raise TimeoutError(f"over {SECONDS_PER_MODEL} s")


def main() -> None:
    out = Path(sys.argv[1])
    out.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(1)
    warnings.simplefilter("ignore")
    signal.signal(signal.SIGALRM, time_out)
    for name in sys.argv[2:] or [path.stem for path in sorted(out.glob("*.onnx")) if not path.stem.endswith(".small")]:
        signal.alarm(SECONDS_PER_MODEL)
        try:
            export(name, out)
            print(name, "ok", flush=True)
        except Exception as error:
            print(name, "FAILED", repr(error.__cause__ or error)[:400], flush=True)
    signal.alarm(0)


if __name__ == "__main__":
    main()
