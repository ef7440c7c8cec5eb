"""Usage: diff.py BINARY SERVER_URL. Makes the models of docs/diff.md, and runs its commands in a shell."""

import difflib
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import onnx
from onnx import numpy_helper
from transcript import BLOCK, lines, with_elisions

PAGE = Path("docs/diff.md")
MODELS = Path("conformance/graphs/models")
EXAMPLE = re.compile(r"^\$ ([^\n]*)\n(.*?)(?=^\$ |\Z)", re.MULTILINE | re.DOTALL)


def with_shorter_tables(model: onnx.ModelProto, rows: dict[str, int]) -> onnx.ModelProto:
    for ending, count in rows.items():
        (table,) = (tensor for tensor in model.graph.initializer if tensor.name.endswith(ending))
        table.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(table)[:count], table.name))
    return model


def write_models(folder: Path) -> None:
    bert = MODELS / "bert.ts14.onnx"
    shorter = {"position_embeddings.weight": 256, "word_embeddings.weight": 50}
    onnx.save(onnx.load(bert), folder / "v1.onnx")
    onnx.save(with_shorter_tables(onnx.load(bert), shorter), folder / "v2.onnx")


def prints_as_shown(command: str, shown: str, folder: Path) -> bool:
    environment = os.environ | {"PATH": f"{folder}:{os.environ['PATH']}", "TENSORMETA_SERVER": server, "NO_COLOR": "1"}
    script = ["bash", "-c", f"exec 2>&1\n{command}"]
    printed = subprocess.run(script, capture_output=True, text=True, cwd=folder, env=environment, timeout=60).stdout
    found = with_elisions(lines(printed), lines(shown))
    difference = list(difflib.unified_diff(lines(shown), found, "shown", "printed", lineterm=""))
    if difference:
        print(f"$ {command}", *difference, sep="\n")
    return not difference


binary, server = sys.argv[1:]
with tempfile.TemporaryDirectory() as scratch:
    write_models(Path(scratch))
    Path(scratch, "tensormeta").symlink_to(Path(binary).resolve())
    examples = [example for block in BLOCK.findall(PAGE.read_text()) for example in EXAMPLE.findall(block)]
    passed = sum(prints_as_shown(command, shown, Path(scratch)) for command, shown in examples)
print(f"{PAGE}: {passed} of {len(examples)} commands print what is shown")
sys.exit(not examples or passed < len(examples))
