"""Runs the tables of cases in src/engine/onnx/rules on onnxruntime, so that no expected value rests on our own rules.

A proved request must run and a refused one must fail. Stated outputs must be the runtime's wherever it runs. The
formulas and conditions of a `gives` are tried at small sizes. Exits 1 if a table is wrong. It needs no server.
Of an op that the runtime has no kernel for, it confirms only that no request is proved.
The Rust tests in that folder describe the format.
"""

import itertools
import random
import re
import sys
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import onnx
from isolation import CrashError, isolated, restart_clock
from onnx import helper, numpy_helper
from random_runs import prepare_runtime
from record import session

RULES = Path(__file__).parents[2] / "src/engine/onnx/rules"
DOMAINS = {"": "", "ms": "com.microsoft", "preview": "ai.onnx.preview"}
NUMBERS = ("f16", "f32", "f64", "i8", "i16", "i32", "i64", "u8", "u16", "u32")
DTYPES = {name: np.dtype(f"{name[0]}{int(name[1:]) // 8}") for name in NUMBERS} | {
    "bool": np.dtype(bool),
    "string": np.dtype(object),
}
VERDICTS = ("proved", "refused", "unchecked")
SIZES = (*range(10), 16, 17, 50, 62, 63, 64, 65, 128, 129)
MOST_POINTS = 40
TOKEN = re.compile(r'"[^"]*"|[()\[\]{},=;]|[^\s()\[\]{},=;]+')
TENSOR = re.compile(r"(\w+)=(\w+)\[([\d,]*)\](?:(-?\d+)\.\.(-?\d+))?")

Arrays = dict[str, np.ndarray]


def number(token: str) -> int | float | str:
    if re.fullmatch(r"-?\d+", token):
        return int(token)
    return float(token) if re.fullmatch(r"-?\d+\.\d+", token) else token.strip('"')


class Parser:
    def __init__(self, text: str) -> None:
        self.tokens = deque[str](TOKEN.findall(text))
        self.opset = 21
        self.constants = itertools.count()

    def model(self) -> onnx.ModelProto:
        graph = self.graph()
        imports = [helper.make_opsetid(domain, 1 if domain else self.opset) for domain in DOMAINS.values()]
        return helper.make_model(graph, opset_imports=imports, ir_version=10)

    def eat(self, token: str) -> bool:
        return bool(self.tokens and self.tokens[0] == token and self.tokens.popleft())

    def list_until(self, end: str) -> list[str]:
        return [token for token in iter(self.tokens.popleft, end) if token != ","]

    def graph(self) -> onnx.GraphProto:
        graph = onnx.GraphProto(name="case")
        while self.tokens and not self.eat("}"):
            if self.eat("opset"):
                self.opset = int(self.tokens.popleft())
            elif self.eat("input"):
                graph.input.append(self.port())
            elif self.eat("output"):
                graph.output.append(self.port())
            elif self.eat("weight"):
                name, dtype, _, *sizes = self.list_until("]")
                graph.initializer.append(numpy_helper.from_array(np.ones(list(map(int, sizes)), DTYPES[dtype]), name))
            else:
                self.node(graph)
            self.eat(";")
        return graph

    def port(self) -> onnx.ValueInfoProto:
        if self.tokens[1] == ";":
            return helper.make_empty_tensor_value_info(self.tokens.popleft())
        name, dtype, _, *sizes = self.list_until("]")
        dims = [int(size) if size.isdigit() else size for size in sizes]
        return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(DTYPES[dtype]), dims)

    def node(self, graph: onnx.GraphProto) -> None:
        outputs = [name.strip("_") for name in self.list_until("=")]
        prefix, _, op = self.tokens.popleft().rpartition(".")
        self.eat("(")
        inputs = []
        while not self.eat(")"):
            inputs.append(self.operand(graph))
            self.eat(",")
        node = helper.make_node(op, inputs, outputs, domain=DOMAINS[prefix])
        while self.tokens[1 % len(self.tokens)] == "=":
            name, _ = self.tokens.popleft(), self.tokens.popleft()
            node.attribute.append(helper.make_attribute(name, self.graph() if self.eat("{") else self.literal()))
        graph.node.append(node)

    def literal(self) -> int | float | str | list[int | float | str]:
        return list(map(number, self.list_until("]"))) if self.eat("[") else number(self.tokens.popleft())

    def operand(self, graph: onnx.GraphProto) -> str:
        value = self.literal()
        if isinstance(value, str):
            return value.strip("_")
        array = np.array(value)
        array = array.astype(np.float32 if array.size and array.dtype.kind == "f" else np.int64)
        name = f"constant{next(self.constants)}"
        graph.node.append(helper.make_node("Constant", [], [name], value=numpy_helper.from_array(array)))
        return name


@dataclass
class Expectation:
    line: int
    graph: str
    keyword: str
    text: str
    first_request: str


def expectations(table: Path) -> Iterator[Expectation]:
    graph, first = "", None
    for line, text in enumerate(table.read_text().splitlines(), 1):
        keyword, _, rest = text.strip().partition(" ")
        if keyword in (*VERDICTS, "gives", "fails", "leaves"):
            first = rest if first is None else first
            yield Expectation(line, graph, keyword, rest, first)
        elif keyword and not keyword.startswith("#"):
            graph, first = f"{graph} {text}" if first is None else text, None


def filled(dtype: np.dtype, shape: list[int], ends: list[int]) -> np.ndarray:
    """Integers take turns at the two ends of their range, starting with the upper one."""
    if dtype.kind == "O":
        return np.full(shape, "1", object)
    return np.resize(np.array(ends[::-1] or [1 if dtype.kind == "f" else 0], dtype), shape)


def run(model: onnx.ModelProto, feeds: Arrays) -> list[np.ndarray] | str:
    """The outputs, or why there are none."""
    restart_clock()
    try:
        return [np.asarray(output) for output in session(model).run(None, feeds)]
    except Exception as error:  # The runtime's errors have no base class of their own.
        return str(error)


def outcome(model: onnx.ModelProto, feeds: Arrays) -> list[np.ndarray] | str:
    try:
        return isolated(partial(run, model, feeds))
    except CrashError as error:
        return str(error)


def request(expectation: Expectation) -> tuple[onnx.ModelProto, Arrays]:
    inputs = {name: rest for name, *rest in TENSOR.findall(f"{expectation.first_request} {expectation.text}")}
    ports, feeds = "", {}
    for name, (dtype, sizes, *ends) in inputs.items():
        shape = [int(size) for size in sizes.split(",") if size]
        feeds[name] = filled(DTYPES[dtype], shape, [int(end) for end in ends if end])
        ports += f"input {name} {dtype}[{', '.join(f'{name}_{axis}' for axis in range(len(shape)))}]; "
    return Parser(f"{ports} output y; {expectation.graph}").model(), feeds


def shown(outputs: list[np.ndarray]) -> str:
    names = {dtype: name for name, dtype in DTYPES.items()}
    return " ".join(f"{names[output.dtype]}[{','.join(map(str, output.shape))}]" for output in outputs)


def fault_in_request(expectation: Expectation) -> str | None:
    outputs = outcome(*request(expectation))
    if isinstance(outputs, str):
        return f"it fails: {outputs}" if expectation.keyword == "proved" else None
    stated = expectation.text.partition("-> ")[2]
    agrees = not stated or re.fullmatch(re.escape(stated).replace(r"\?", r"\d+"), shown(outputs))
    return None if agrees and expectation.keyword != "refused" else f"it gives {shown(outputs)}"


def evaluated(formula: str, sizes: dict[str, int]) -> int | None:
    """None if the formula has a size that the data decides."""
    try:
        return int(eval(formula, {"__builtins__": {"min": min, "max": max}}, sizes))
    except NameError:
        return None


def fault_in_formulas(expectation: Expectation) -> str | None:
    model = Parser(expectation.graph).model()
    types = {port.name: port.type.tensor_type for port in model.graph.input}
    symbols = sorted({dim.dim_param for kind in types.values() for dim in kind.shape.dim} - {""})
    points = list(itertools.product(SIZES if len(symbols) < 2 else SIZES[:10], repeat=len(symbols)))
    parts = expectation.text.split("; ") if expectation.keyword == "gives" else ["False"]
    shapes = [part for part in parts if part.startswith(("[", "unknown"))]
    conditions = [part for part in parts[len(shapes) :] if not part.startswith("where")]
    has_run = False
    for point in random.Random(0).sample(points, min(len(points), MOST_POINTS)):
        sizes = dict(zip(symbols, point, strict=True))
        broken = next((part for part in conditions if not evaluated(part.lstrip("?"), sizes)), "")
        if broken.startswith("?"):
            continue
        feeds = {
            name: filled(
                helper.tensor_dtype_to_np_dtype(kind.elem_type),
                [sizes.get(dim.dim_param, dim.dim_value) for dim in kind.shape.dim],
                [],
            )
            for name, kind in types.items()
        }
        outputs = outcome(model, feeds)
        if isinstance(outputs, str):
            # A size that the data decides may also leave a failure to the data.
            if not broken and "where" not in expectation.text:
                return f"it fails at {sizes}: {outputs}"
        elif broken or not all(map(partial(has_shape, sizes), outputs, shapes)):
            return f"it gives {shown(outputs)} at {sizes}"
        else:
            has_run = True
    return None if has_run or expectation.keyword == "fails" else "it runs at none of the sizes that were tried"


def has_shape(sizes: dict[str, int], output: np.ndarray, shape: str) -> bool:
    if shape == "unknown":
        return True
    # The commas between sizes are those outside parentheses.
    formulas = [""]
    for part in shape[1:-1].split(", "):
        is_open = formulas[-1].count("(") > formulas[-1].count(")")
        formulas.append(f"{formulas.pop()}, {part}" if is_open else part)
    stated = [evaluated(formula, sizes) for formula in formulas if formula]
    return len(stated) == output.ndim and all(a in (b, None) for a, b in zip(stated, output.shape, strict=True))


def main() -> None:
    prepare_runtime()
    count = faults = 0
    tables = [Path(argument) for argument in sys.argv[1:]] or sorted(RULES.rglob("*.cases"))
    for table in tables:
        for expectation in expectations(table):
            if expectation.keyword == "leaves":
                continue
            count += 1
            find_fault = fault_in_request if expectation.keyword in VERDICTS else fault_in_formulas
            if fault := find_fault(expectation):
                faults += 1
                print(f"{table.name}:{expectation.line}: {expectation.keyword} {expectation.text}\n  but {fault}")
    print(f"{faults} of {count} expectations differ from onnxruntime")
    sys.exit(faults > 0 or count == 0)


if __name__ == "__main__":
    main()
