"""Checks that imports in src/ run down the tree, and that no files import each other in a circle."""

import re
import sys
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

Module = tuple[str, ...]

# For each folder, its entries from the top down. Those in one string may not import each other.
LAYERS: dict[Module, list[str]] = {
    (): [
        *("cli", "server proxy", "serving", "notation", "client", "wire", "api", "formats encoding"),
        *("source store", "tls", "engine"),
    ],
    ("serving",): ["lifecycle", "transport probes signals", "resources", "telemetry", "settings grpc", "error limits"],
    ("proxy",): [
        *("lifecycle", "calls", "rest grpc", "call", "gate", "judge admission workers", "upstream models intake"),
        "config headers metrics reader refusal route spares",
    ],
    ("server",): [
        *("lifecycle", "exposure", "web", "stack services", "layers", "resources", "telemetry"),
        *("methods config", "decoded_size hosts", "error", "limits"),
    ],
    ("engine",): [
        *("memory triton", "checkpoint", "totals", "descriptor", "onnx exported", "signature", "python", "graph"),
        *("syntax", "torch"),
        *("shape", "tensor", "context", "symbolic", "budget", "meter", "error", "size limits wording diagnostic"),
    ],
}
COMMENT_OR_STRING = re.compile(r"""//.*|'\\?"'|"(?:\\.|[^"\\])*\"""", re.MULTILINE)
USE = re.compile(r"^\s*(pub(?:\([\w: ]+\))? )?use ([^;]+);", re.MULTILINE)
INLINE_PATH = re.compile(r"(?<![\w:])(?:crate|super)(?:::\w+)+")


def expand(tree: str) -> Iterator[list[str]]:
    """The paths of a `use` tree such as `a::{b, c::{d, e}}`."""
    prefixes: list[list[str]] = [[]]
    path: list[str] = []
    for token in [*re.findall(r"\w+|[{},*]", re.sub(r"\bas \w+", "", tree)), ","]:
        if token == "{":
            prefixes.append(prefixes[-1] + path)
        elif token not in ",}":
            path = [*path, token]
            continue
        elif path:
            yield prefixes[-1] + path
        if token == "}":
            prefixes.pop()
        path = []


class Crate:
    def __init__(self, root: Path) -> None:
        self.paths: dict[Module, list[list[str]]] = {}
        self.reexports: dict[Module, dict[str, list[str]]] = {}
        for file in sorted(root.rglob("*.rs")):
            parts = file.relative_to(root).with_suffix("").parts
            if {"tests", "fuzz", "main"} & set(parts):
                continue
            module = tuple(part for part in parts if part not in ("mod", "lib"))
            code = COMMENT_OR_STRING.sub("", file.read_text()).partition("#[cfg(test)]\nmod tests {")[0]
            uses = [(bool(is_public), path) for is_public, tree in USE.findall(code) for path in expand(tree)]
            # A path of one name exports a macro of the same file.
            self.reexports[module] = {path[-1]: path for is_public, path in uses if is_public and len(path) > 1}
            self.paths[module] = [path for is_public, path in uses if not is_public]
            self.paths[module] += [path.split("::") for path in INLINE_PATH.findall(USE.sub("", code))]

    def defining_file(self, module: Module, path: list[str]) -> Module:
        """Where a path that is written in `module` leads. For another crate's path, that is `module` itself."""
        for name in path:
            if name == "crate":
                module = ()
            elif name == "super":
                module = module[:-1]
            elif (*module, name) in self.paths:
                module = (*module, name)
            elif name in self.reexports[module]:
                return self.defining_file(module, self.reexports[module][name])
            elif name != "self":
                break
        return module

    def imports(self) -> dict[Module, set[Module]]:
        return {m: {self.defining_file(m, path) for path in self.paths[m]} - {m} for m in self.paths}


def runs_upward(source: Module, target: Module) -> bool:
    for folder, layers in LAYERS.items():
        depth = len(folder)
        ends = [module[depth] for module in (source, target) if module[:depth] == folder and len(module) > depth]
        if len(set(ends)) == 2:
            level = {entry: index for index, layer in enumerate(layers) for entry in layer.split()}
            return not level.keys() >= set(ends) or level[ends[0]] >= level[ends[1]]
    return False


def main() -> None:
    imports = Crate(Path("src")).imports()
    faults = [
        f"{'::'.join(source)} imports {'::'.join(target)}, which is not below it in LAYERS"
        for source, targets in imports.items()
        for target in sorted(targets)
        if runs_upward(source, target)
    ]
    try:
        TopologicalSorter(imports).prepare()
    except CycleError as error:
        faults.append("a circle: " + " -> ".join("::".join(module) for module in reversed(error.args[1])))
    sys.exit("\n".join(faults) or None)


if __name__ == "__main__":
    main()
