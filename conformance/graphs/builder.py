"""Grows a random graph one step at a time, and keeps only the steps that onnxruntime can run at one size."""

import math
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from record import subgraphs

MOST_ELEMENTS = 4_000
MOST_DIMENSIONS = 5
TRIES_PER_STEP = 4

Shape = list[int]
Dims = Sequence[int | str]
Arrays = dict[str, np.ndarray]
Ranges = dict[str, tuple[int, int]]
# The outputs of a model for these inputs, or the runtime's message.
Evaluate = Callable[[onnx.ModelProto, Arrays], Arrays | str]


@dataclass
class Request:
    """The sizes of the named dims, and the least and greatest element of each integer input."""

    sizes: dict[str, int]
    ranges: Ranges


def names_read(node: onnx.NodeProto) -> set[str]:
    return set(node.input).union(*(names_read(inner) for body in subgraphs(node) for inner in body.node))


def needed(nodes: list[onnx.NodeProto], outputs: list[str]) -> tuple[list[onnx.NodeProto], set[str]]:
    """The nodes that the outputs are made from, and the names that those read. Steps make more than they use."""
    kept, read = [], set(outputs)
    for node in reversed(nodes):
        if not read.isdisjoint(filter(None, node.output)):
            kept.append(node)
            read |= names_read(node)
    return kept[::-1], read


def declared(name: str, dtype: np.dtype, dims: Sequence[int | str | None]) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(dtype), dims)


class Builder:
    def __init__(self, rng: random.Random, opset: int, evaluate: Evaluate) -> None:
        self.rng, self.opset, self.evaluate, self.count = rng, opset, evaluate, 0
        self.noise = np.random.default_rng(rng.getrandbits(32))
        self.nodes: list[onnx.NodeProto] = []
        self.inputs: dict[str, tuple[np.dtype, Dims]] = {}
        # The request that is known to run, and its inputs and steps' results.
        self.base = Request({}, {})
        self.arrays: Arrays = {}
        # The float tensors that a step may start from, with their shapes for that request.
        self.shapes: dict[str, Shape] = {}
        dims: list[int | str] = ["a", "b", "c", "a", "b", 1, 2, 4]
        first, second = ([rng.choice(dims) for _ in range(rng.randint(1, 4))] for _ in range(2))
        for name in self.input([*first[:-1], "a"]), self.input(second):
            self.shapes[name] = list(self.arrays[name].shape)

    def name(self) -> str:
        self.count += 1
        return f"v{self.count}"

    def symbol(self, size: int) -> str:
        """A new named dim, which has this size in the request that is known to run."""
        name = f"n{len(self.base.sizes)}"
        self.base.sizes[name] = size
        return name

    def input(self, dims: Dims, dtype: Any = np.float32, values: tuple[int, int] = (0, 1)) -> str:
        """Adds an input of the graph. One of integers has elements from `values`, which other requests move."""
        name = self.name()
        for dim in dims:
            if isinstance(dim, str):
                self.base.sizes.setdefault(dim, self.rng.choice([2, 4, 4, 6, 8]))
        self.inputs[name] = np.dtype(dtype), dims
        if np.dtype(dtype).kind in "iu":
            self.base.ranges[name] = values
        self.arrays[name] = self.sample(name, self.base)
        return name

    def sample(self, name: str, request: Request) -> np.ndarray:
        dtype, dims = self.inputs[name]
        shape = [request.sizes[dim] if isinstance(dim, str) else dim for dim in dims]
        if name not in request.ranges:
            reals = self.noise.standard_normal(shape, np.float32)
            return np.asarray(reals > 0 if dtype.kind == "b" else reals, dtype)
        least, greatest = request.ranges[name]
        array = np.asarray(self.noise.integers(least, greatest, shape, endpoint=True)).astype(dtype)
        if array.size > 1:
            array.flat[self.noise.choice(array.size, 2, replace=False)] = np.array([least, greatest]).astype(dtype)
        return array

    def several(self, op: str, count: int, *inputs: Any, **attributes: Any) -> list[str]:
        """Adds a node. An input that is no name becomes a constant, and None is left out."""
        names = ["" if given is None else given if isinstance(given, str) else self.constant(given) for given in inputs]
        while names and not names[-1]:
            names.pop()
        outputs = [self.name() for _ in range(count)]
        self.nodes.append(helper.make_node(op, names, outputs, name=outputs[0], **attributes))
        return outputs

    def op(self, op: str, *inputs: Any, **attributes: Any) -> str:
        return self.several(op, 1, *inputs, **attributes)[0]

    def constant(self, value: Any) -> str:
        array = np.asarray(value)
        return self.op("Constant", value=numpy_helper.from_array(array.astype("f") if array.dtype == "d" else array))

    def subgraph(self, inputs: list[onnx.ValueInfoProto], body: Callable[[], list[str]]) -> onnx.GraphProto:
        outer, self.nodes = self.nodes, []
        outputs = [self.op("Identity", name) for name in body()]
        (inner, _), self.nodes = needed(self.nodes, outputs), outer
        return helper.make_graph(inner, self.name(), inputs, [onnx.ValueInfoProto(name=name) for name in outputs])

    def pick(self) -> tuple[str, Shape]:
        """A float tensor, most often the newest, with its shape at the size that is known to run."""
        name = self.rng.choice([*self.shapes, *list(self.shapes)[-1:] * len(self.shapes)])
        return name, self.shapes[name]

    def axis(self, shape: Shape) -> int:
        return self.rng.randrange(-len(shape), len(shape)) if shape else 0

    def dim(self, tensor: str, axis: int) -> str:
        return self.op("Gather", self.op("Shape", tensor), axis)

    def vector(self, scalars: list[Any]) -> str:
        if all(isinstance(scalar, int) for scalar in scalars):
            return self.constant(np.array(scalars, np.int64))
        parts = ([each] if isinstance(each, int) else self.op("Unsqueeze", each, [0]) for each in scalars)
        return self.op("Concat", *parts, axis=0)

    def real(self, tensor: str) -> str:
        return self.op("Cast", tensor, to=TensorProto.FLOAT)

    def assemble(
        self, nodes: list[onnx.NodeProto], inputs: list[onnx.ValueInfoProto], outputs: list[str]
    ) -> onnx.ModelProto:
        graph = helper.make_graph(nodes, "random", inputs, [onnx.ValueInfoProto(name=name) for name in outputs])
        opsets = [helper.make_opsetid("", self.opset), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)

    def model(self) -> onnx.ModelProto:
        """The graph so far, whose outputs are its steps' results."""
        outputs = [name for name in self.shapes if name not in self.inputs]
        nodes, read = needed(self.nodes, outputs)
        inputs = [declared(name, *port) for name, port in self.inputs.items() if name in read]
        return self.assemble(nodes, inputs, outputs)

    def attempt(self, step: Callable[["Builder", str, Shape], str]) -> bool:
        """Adds the step to some tensor, unless a few tries all fail or grow too large. Only its own nodes are run."""
        for _ in range(TRIES_PER_STEP):
            earlier, self.nodes = self.nodes, []
            result = step(self, *self.pick())
            (nodes, read), self.nodes = needed(self.nodes, [result]), earlier
            feeds = {name: array for name, array in self.arrays.items() if name in read}
            inputs = [declared(name, array.dtype, [None] * array.ndim) for name, array in feeds.items()]
            outputs = self.evaluate(self.assemble(nodes, inputs, [result]), feeds) if nodes else "no node"
            array = None if isinstance(outputs, str) else outputs.get(result)
            if array is None or array.dtype != np.float32 or not 0 < array.ndim <= MOST_DIMENSIONS:
                continue
            if math.prod(array.shape) <= MOST_ELEMENTS:
                self.nodes += nodes
                self.arrays[result], self.shapes[result] = array, list(array.shape)
                return True
        return False
