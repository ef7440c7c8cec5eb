"""Runs the functions that small models of the installed transformers call, unchanged: functions.py HOST:PORT

Each function of a modeling file is pasted below the helpers that it calls, with the arguments of its first call and
the attributes that it names. The goal is for those that call no module but leaves. Exits 1 if it is missed.
"""

import inspect
import re
import sys
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, field
from types import CodeType, FrameType
from typing import Any

import oracle
import torch
from agreement import Verdict, judge_static, judge_symbolic, report
from client import Client, Json
from small_models import small_models

RUNNING_GOAL = 0.85
MODEL_CODE = re.compile(r"transformers/(models/\w+/modeling_\w+|activations)\.py$")
PRINTED_ACTIVATION = re.compile(r"((New|Fast|Quick)?GELUActivation|GELUTanh|SiLUActivation)\(\)")
NESTING = 4


def source(code: CodeType) -> str:
    return textwrap.dedent(inspect.getsource(code))


def is_container(module: Any) -> bool:
    return isinstance(module, torch.nn.ModuleList | torch.nn.Sequential)


class Paste:
    """The text and the inputs that give a function what it had."""

    def __init__(self, code: CodeType, owner: Any, scope: Json) -> None:
        self.tensors: dict[str, torch.Tensor] = {}
        self.lines: list[str] = []
        self.helpers: dict[str, str] = {}
        self.text = ""
        self.add_helpers(code, owner, scope)

    def add_helpers(self, code: CodeType, owner: Any, scope: Json) -> None:
        """Finds the functions, methods and constants that the code names."""
        self.text += source(code)
        for name in set(re.findall(r"\w+", source(code))) & set(code.co_names) - {code.co_name, *self.helpers}:
            named: Any = scope[name] if name in scope else getattr(type(owner), name, None)
            found = inspect.unwrap(named)
            # A function that a kernel from the hub may replace is kept as the `forward` of a module.
            if isinstance(found, torch.nn.Module) and name in scope:
                found = inspect.unwrap(inspect.getclosurevars(type(found).forward).nonlocals.get("func", found))
            if inspect.isfunction(found) and "/transformers/" in found.__code__.co_filename and found.__name__ == name:
                self.helpers[name] = source(found.__code__)
                self.add_helpers(found.__code__, owner, found.__globals__)
            elif name in scope and isinstance(found, int | float | str):
                self.helpers[name] = f"{name} = {found!r}"

    def written(self, value: Any, depth: int) -> str:
        """An expression for the value, after the lines that it needs."""
        if isinstance(value, torch.Tensor):
            self.tensors[name := f"tensor_{len(self.tensors)}"] = value
            return name
        if isinstance(value, float):
            return f"float('{value}')"
        if value is None or isinstance(value, int | str | torch.dtype):
            return repr(value)
        if isinstance(value, torch.device):
            return "torch.device('cpu')"
        if isinstance(value, list | tuple) or is_container(value):
            items = "".join(f"{self.written(item, depth)}, " for item in value)
            opening = {list: "[", torch.nn.ModuleList: "nn.ModuleList([", torch.nn.Sequential: "nn.Sequential("}
            start = opening.get(type(value), "(")
            return start + items + "]" * ("[" in start) + ")" * ("(" in start)
        if type(value) is dict:
            return "{" + "".join(f"{key!r}: {self.written(item, depth)}, " for key, item in value.items()) + "}"
        if isinstance(value, torch.nn.Module) and type(value).__module__.startswith("torch."):
            return f"nn.{type(value).__name__.removeprefix('Parametrized')}({value.extra_repr()})"
        if isinstance(value, torch.nn.Module) and PRINTED_ACTIVATION.fullmatch(repr(value)) and depth > 0:
            return repr(value)
        if inspect.isfunction(value) and value.__name__ in self.helpers:
            return value.__name__
        if inspect.isbuiltin(value) or inspect.isfunction(value):
            return f"{'F' if hasattr(torch.nn.functional, value.__name__) else 'torch'}.{value.__name__}"
        return self.described(value, depth + 1)

    def described(self, value: Any, depth: int) -> str:
        """An object, as a name with the attributes that the code mentions under it."""
        name = f"object_{len(self.lines)}"
        self.lines.append(f"{name}.is_given = True")
        if isinstance(value, torch.nn.Module) and depth > 1:
            forward = inspect.unwrap(type(value).forward)
            self.add_helpers(forward.__code__, value, forward.__globals__)
            self.lines += [source(forward.__code__), f"{name}.forward = {forward.__name__}"]
        for word in sorted(set(re.findall(r"""(?:\.|attr\([\w.]+, ["'])([A-Za-z_]\w*)""", self.text))):
            try:
                found = getattr(value, word)
            except (AttributeError, StopIteration):
                continue
            is_data = not inspect.ismethod(found) and not inspect.isclass(found) and not word.startswith("__")
            is_called = isinstance(found, torch.nn.Module) and not any(found.children())
            if is_data and (depth < NESTING) and (is_called or not isinstance(found, torch.nn.Module) or depth < 2):
                self.lines.append(f"{name}.{word} = {self.written(found, depth)}")
        return name


@dataclass
class Call:
    code: CodeType
    paste: Paste
    arguments: list[str]
    specs: Json
    globals_used: set[str]
    # The modules that it calls itself, or through its helpers.
    modules: list[torch.nn.Module] = field(default_factory=list)


def flattened(value: Any, inputs: list[torch.Tensor]) -> list[Any]:
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return [entry for item in value for entry in flattened(item, inputs)]
    return oracle.record(value, inputs) if isinstance(value, torch.Tensor | int | float | torch.dtype) else [None]


class Recorder:
    """Watches a model run, and keeps the first call of each function of its code."""

    def __init__(self) -> None:
        self.seen: set[CodeType] = set()
        self.running: dict[FrameType, Call] = {}
        self.cases: list[Json] = []

    def __call__(self, frame: FrameType, event: str, result: Any) -> None:
        code = frame.f_code
        if event == "call" and code.co_name == "forward":
            for call in self.running.values():
                call.modules.append(frame.f_locals.get("self"))
        if event == "call" and code not in self.seen and MODEL_CODE.search(code.co_filename):
            self.seen.add(code)
            if "<" not in code.co_qualname:
                self.running[frame] = self.began(frame)
        elif event == "return" and frame in self.running:
            self.ended(self.running.pop(frame), result)

    def began(self, frame: FrameType) -> Call:
        paste = Paste(frame.f_code, frame.f_locals.get("self"), frame.f_globals)
        names = inspect.getargvalues(frame)
        given = [name for name in (*names.args, names.varargs, names.keywords) if name]
        arguments = [f"{name} = {paste.written(frame.f_locals[name], 0)}" for name in given]
        specs = {name: oracle.layout(tensor) for name, tensor in paste.tensors.items()}
        return Call(frame.f_code, paste, arguments, specs, set(frame.f_code.co_names) & frame.f_globals.keys())

    def ended(self, call: Call, result: Any) -> None:
        paste = call.paste
        program = "\n".join([*paste.helpers.values(), *paste.lines, *call.arguments, source(call.code)])
        own = frozenset(re.findall(r"tensor_\d+", "\n".join(call.arguments)))
        branches = [module for module in call.modules if module is not None and any(module.children())]
        if call.code.co_name in call.globals_used:
            # A method that calls a function of its own name cannot be pasted beside it, and counts as not run.
            program = "name_clash"
        self.cases.append({
            "name": f"{call.code.co_filename.rpartition('/')[2]}: {call.code.co_qualname}",
            "program": program, "inputs": call.specs, "values": flattened(result, list(paste.tensors.values())),
            "arguments": sorted(own), "calls_only_leaves": all(map(is_container, branches)),
        })  # fmt: skip


def cases() -> Iterator[Json]:
    recorder = Recorder()
    for model, inputs in small_models():
        with torch.no_grad():
            sys.setprofile(recorder)
            try:
                model(**inputs)
            finally:
                sys.setprofile(None)
    yield from recorder.cases


def main() -> None:
    client = Client(sys.argv[1])
    recorded = list(cases())
    leaves = [case for case in recorded if case["calls_only_leaves"]]
    others = [case for case in recorded if not case["calls_only_leaves"]]
    fixed = [judge_static(client, case) for case in leaves]
    dynamic = [judge_symbolic(client, case) for case in leaves]
    nested = [judge_static(client, case) for case in others]
    static = report("Functions that call only leaves", leaves, fixed)
    symbolic = report("The same, with symbols for the arguments' sizes", leaves, dynamic)
    whole = report("The others, with their modules to one level", others, nested, 0)
    faults = (Verdict.WRONG, Verdict.VALIDITY, Verdict.LAYOUT)
    is_right = not any(shares[fault] for shares in (static, symbolic, whole) for fault in faults)
    sys.exit(not (is_right and min(static[Verdict.AGREES], symbolic[Verdict.AGREES]) >= RUNNING_GOAL))


if __name__ == "__main__":
    main()
