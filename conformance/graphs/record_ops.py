"""Writes src/engine/onnx/loadable/ops.txt: the ops that the installed onnxruntime loads on a CPU, and with which types.

Schemas and kernels come from the runtime's registries. What it loads without a kernel, by running an op's function
body, is found by trying the node tests of the onnx package. table.rs, beside the table, describes its format.
"""

import itertools
import math
import re
import warnings
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from isolation import CrashError, isolated
from onnx import TensorProto, helper, numpy_helper
from onnx.backend.test.case.node import collect_testcases
from onnxruntime.capi._pybind_state import get_all_operator_schema, get_all_opkernel_def
from random_runs import SMALLEST_MODEL, prepare_runtime
from retyping import DTYPE_ATTRIBUTES, converted, failure, set_attribute

TABLE = Path(__file__).parents[2] / "src/engine/onnx/loadable/ops.txt"
# The domains whose ops have rules.
DOMAINS = ("", "com.microsoft")
# The runtime also limits the versions of these, though it has no op in them.
EMPTY_DOMAINS = (
    *("ai.onnx.preview", "ai.onnx.preview.training", "ai.onnx.training"),
    *("com.microsoft.experimental", "org.pytorch.aten"),
)
FLOAT, HALF = "tensor(float)", "tensor(float16)"
OPEN_END = 2**31 - 1
# Function bodies that no node test can try with other types, and the op whose kernel limits their types.
LIMITED_BY = {"CastLike": "Cast", "SequenceMap": "SequenceAt"}
# Types that a kernel is registered for, but fails on when it is made or run. op_sweep.py finds them.
UNIMPLEMENTED: dict[str, dict[str, str]] = {"QMoE": {"T": "bfloat16"}}
MOST_ELEMENTS = 16384
MOST_COMBINATIONS = 64
CONTAINERS = {"tensor": "", "seq(tensor": "seq:", "optional(tensor": "opt:", "optional(seq(tensor": "optseq:"}
ATTRIBUTE_KINDS = {"STRING": "text", "STRINGS": "texts", "SPARSE_TENSOR": "tensor", "???": "other"}

Schema = Any
# The types that each of a schema's parameters may have.
Kernel = dict[str, frozenset[str]]


def parameter(formal: Any) -> str:
    """An operand whose type is fixed has no parameter, and kernels know it by its own name."""
    return str(formal.name if "(" in formal.typeStr else formal.typeStr)


def allowed_by(schema: Schema) -> Kernel:
    """Leaves out maps and sparse tensors, which no rule follows."""
    formals = schema.inputs + schema.outputs
    return {parameter(one): frozenset(t for t in one.types if t.rpartition("(")[0] in CONTAINERS) for one in formals}


def registered(schema: Schema, definitions: list[Any]) -> Iterator[Kernel]:
    for definition in definitions:
        first, last = definition.version_range
        # A kernel with no last version is not trusted with a later schema.
        is_current = first == schema.since_version or first <= schema.since_version <= last < OPEN_END
        if is_current or (schema.name in LIMITED_BY and first <= schema.since_version <= last):
            limits = definition.type_constraints
            yield {name: types.intersection(limits.get(name, types)) for name, types in allowed_by(schema).items()}


def through_casts(schema: Schema, kernel: Kernel) -> Iterator[Kernel]:
    """A node that has a float16 input and no kernel gets casts, so that all its float16 operands are float32."""
    allowed = allowed_by(schema)
    cast = {
        name: types - {HALF} | (allowed[name] & {HALF} if FLOAT in types else set()) for name, types in kernel.items()
    }
    for name in dict.fromkeys(map(parameter, schema.inputs)):
        if HALF in cast[name]:
            yield cast | {name: frozenset([HALF])}


def implemented(schema: Schema, kernel: Kernel) -> Kernel:
    missing = UNIMPLEMENTED.get(schema.name, {})
    return {name: types - {f"tensor({t})" for t in missing.get(name, "").split()} for name, types in kernel.items()}


def function_examples() -> dict[str, list[onnx.GraphProto]]:
    """For each op that has a function body, nodes with different attributes and operands, which are all constants."""
    schemas: list[Schema] = list(onnx.defs.get_all_schemas_with_history())
    ops = {schema.name for schema in schemas if schema.has_function or schema.has_context_dependent_function}
    with warnings.catch_warnings(action="ignore"):
        cases: list[Any] = collect_testcases()
    examples: dict[str, dict[str, onnx.GraphProto]] = defaultdict(dict)
    for case in cases:
        graph, arrays = case.model.graph, case.data_sets[0][0]
        node = graph.node[0]
        are_small = all(isinstance(x, np.ndarray | np.generic) and x.size <= MOST_ELEMENTS for x in arrays)
        if len(graph.node) == 1 and node.op_type in ops and not node.domain and are_small:
            constants = [
                numpy_helper.from_array(np.asarray(x), p.name) for p, x in zip(graph.input, arrays, strict=True)
            ]
            outputs = [onnx.ValueInfoProto(name=port.name) for port in graph.output]
            # A body may differ with the operands and attributes that are given, and with the texts among them.
            kind = repr((list(map(bool, node.input)), len(outputs), [(one.name, one.s) for one in node.attribute]))
            examples[node.op_type].setdefault(kind, helper.make_graph([node], "example", [], outputs, constants))
    return {op: list(kinds.values()) for op, kinds in examples.items()}


def runs(graph: onnx.GraphProto, opset: int) -> bool:
    return not failure(helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=10))


def with_types(example: onnx.GraphProto, schema: Schema, types: dict[str, str]) -> onnx.GraphProto:
    codes = {name: TensorProto.DataType.Value(t.removeprefix("tensor(")[:-1].upper()) for name, t in types.items()}
    graph = onnx.GraphProto()
    graph.CopyFrom(example)
    node = graph.node[0]
    parameters = dict(zip(node.input, map(parameter, schema.inputs), strict=False))
    for constant in graph.initializer:
        constant.CopyFrom(converted(constant, codes[parameters[constant.name]]))
    for name in set(DTYPE_ATTRIBUTES) & set(schema.attributes):
        set_attribute(node, name, codes[parameter(schema.outputs[0])])
    return graph


def through_function(
    schema: Schema, opset: int, examples: list[onnx.GraphProto], kernels: list[Kernel]
) -> list[Kernel] | None:
    """The types that have no kernel, and with which every example runs all the same. None if it cannot be tried."""
    allowed = allowed_by(schema)
    chosen = {parameter(formal) for formal in [*schema.inputs, schema.outputs[0]]}
    # The other outputs are statistics, whose type is float32 by default.
    choices = [sorted(types if name in chosen else types & {FLOAT} or types) for name, types in allowed.items()]
    if math.prod(map(len, choices)) > MOST_COMBINATIONS:
        return None
    valid = [example for example in examples if runs(example, opset)]
    if not valid:
        return None
    found = []
    for combination in itertools.product(*choices):
        types = dict(zip(allowed, combination, strict=True))
        has_kernel = any(all(t in kernel[name] for name, t in types.items()) for kernel in kernels)
        if not has_kernel and all(runs(with_types(example, schema, types), opset) for example in valid):
            found.append({name: frozenset([t]) for name, t in types.items()})
    return found


def merged(kernels: list[Kernel]) -> list[Kernel]:
    """Fewer kernels that take the same combinations of types."""
    kernels = list(kernels)
    while True:
        for a, b in itertools.permutations(kernels, 2):
            if all(b[name] <= a[name] for name in a) or sum(a[name] != b[name] for name in a) == 1:
                kernels.remove(a)
                kernels.remove(b)
                kernels.append({name: a[name] | b[name] for name in a})
                break
        else:
            return kernels


def takes_any_attribute(schema: Schema, opset: int) -> bool:
    """The runtime looks at a node's attributes before its types, so any inputs will do."""
    inputs, outputs = ["x"] * schema.min_input, [f"y{index}" for index in range(schema.min_output)]
    node = helper.make_node(schema.name, inputs, outputs, domain=schema.domain, unheard_of=1)
    constant = numpy_helper.from_array(np.ones(1, np.float32), "x")
    graph = helper.make_graph([node], "probe", [], [onnx.ValueInfoProto(name=name) for name in outputs], [constant])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid(schema.domain, opset)], ir_version=10)
    try:
        return "Unrecognized attribute" not in (isolated(partial(failure, model)) or "")
    except CrashError:
        return False


def types_text(types: frozenset[str]) -> str:
    groups = []
    for container, prefix in CONTAINERS.items():
        names = [t.rpartition("(")[2].rstrip(")") for t in types if t.rpartition("(")[0] == container]
        names = [{"float": "f32", "double": "f64"}.get(name, name) for name in names]
        names = [re.sub(r"^(bf|f|i|u)(?:loat|nt|int)(\d+)$", r"\1\2", name) for name in names]
        groups += [prefix + ",".join(sorted(names))] if names else []
    return "/".join(groups)


def formals_text(formals: list[Any]) -> str:
    def mark(formal: Any) -> str:
        return {"Single": "", "Optional": "?", "Variadic": "+" if formal.isHomogeneous else "*"}[formal.option.name]

    return " ".join(parameter(formal) + mark(formal) for formal in formals)


def inputs_text(schema: Schema) -> str:
    """Inputs of mixed types may be none at all, so a first one that is needed is listed by itself."""
    text = formals_text(schema.inputs)
    is_first_needed = text.endswith("*") and schema.min_input == len(schema.inputs)
    return f"{text[:-1]} {parameter(schema.inputs[-1])}*" if is_first_needed else text


def attributes_text(schema: Schema, takes_any: bool) -> str:
    words = []
    for name, attribute in sorted(schema.attributes.items()):
        kind = ATTRIBUTE_KINDS.get(attribute.type.name, attribute.type.name.lower())
        words.append(f"{name}{'' if attribute.required else '?'}:{kind}")
    return " ".join(words + ["*"] * takes_any)


def kernels_text(kernels: list[Kernel]) -> str:
    texts = (" ".join(f"{name}={types_text(types)}" for name, types in kernel.items()) for kernel in merged(kernels))
    return " | ".join(sorted(texts))


def forms(schemas: list[Schema], definitions: list[Any], examples: list[onnx.GraphProto], newest: int) -> list[str]:
    """What one op takes at each opset from 1. It is empty where the op does not load."""
    texts = [""] * newest
    for schema, following in zip(schemas, [*schemas[1:], None], strict=True):
        opsets = range(schema.since_version, following.since_version if following else newest + 1)
        kernels = [implemented(schema, kernel) for kernel in registered(schema, definitions)]
        # A parameter with no type is no obstacle if only optional operands have it.
        needed = [parameter(one) for one in schema.inputs + schema.outputs if one.option.name != "Optional"]
        kernels = [kernel for kernel in kernels if all(kernel[name] for name in needed)]
        if schema.deprecated or not (kernels or examples):
            continue
        attributes = attributes_text(schema, takes_any_attribute(schema, opsets[0]))
        for opset in opsets:
            # The runtime prefers a function body to casts, so casts are taken for granted only where none is tried.
            expanded = isolated(partial(through_function, schema, opset, examples, kernels)) if examples else None
            if expanded is None:
                expanded = [cast for kernel in kernels for cast in through_casts(schema, kernel)]
            if kernels or expanded:
                operands = f"{inputs_text(schema)}; {formals_text(schema.outputs)}"
                texts[opset - 1] = f"{operands}; {attributes}; {kernels_text(kernels + expanded)}"
    return texts


def newest_version(domain: str | None) -> int:
    """The newest opset of the domain that the runtime loads, or with no domain its newest IR version."""

    def loads(version: int) -> bool:
        model = onnx.parser.parse_model(SMALLEST_MODEL)
        model.graph.initializer.append(numpy_helper.from_array(np.ones((), np.float32), "x"))
        if domain is None:
            model.ir_version = version
        else:
            model.opset_import.append(helper.make_opsetid(domain, version))
        return not isolated(partial(failure, model))

    return next(version for version in range(64, 0, -1) if loads(version))


def main() -> None:
    onnxruntime.set_default_logger_severity(4)
    prepare_runtime()
    schemas, definitions = defaultdict(list), defaultdict(list)
    for schema in sorted(get_all_operator_schema(), key=lambda schema: schema.since_version):
        schemas[schema.domain, schema.name].append(schema)
    for definition in get_all_opkernel_def():
        if definition.provider == "CPUExecutionProvider":
            definitions[definition.domain, definition.op_name].append(definition)
    newest = {domain: newest_version(domain) for domain in sorted({*EMPTY_DOMAINS, *(key[0] for key in schemas)})}
    examples = function_examples()

    lines = ["# Written by conformance/graphs/record_ops.py. table.rs describes the format."]
    lines += [f"release {onnxruntime.__version__.rpartition('.')[0]}", f"ir {newest_version(None)}"]
    lines += [f"domain {domain or 'ai.onnx'} {version}" for domain, version in newest.items()]
    for domain, op in sorted(key for key in schemas if key[0] in DOMAINS):
        own_examples = [] if domain or op in LIMITED_BY else examples.get(op, [])
        texts = forms(schemas[domain, op], definitions[domain, LIMITED_BY.get(op, op)], own_examples, newest[domain])
        for text, group in itertools.groupby(enumerate(texts, 1), key=lambda pair: pair[1]):
            opsets = [opset for opset, _ in group]
            lines += [f"op {domain or 'ai.onnx'} {op} {opsets[0]} {opsets[-1]}; {text}"] if text else []
    TABLE.write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
