"""Grows a random graph one step at a time, and keeps only the steps that onnxruntime can run at one size."""

import math
import random
from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from record import Recorder

OPSET = 21
MOST_ELEMENTS = 20_000
MOST_DIMENSIONS = 5


class Builder:
    def __init__(self, rng: random.Random) -> None:
        self.rng, self.count = rng, 0
        self.nodes: list[onnx.NodeProto] = []
        dims: list[int | str] = ["a", "b", "c", "a", "b", 1, 2, 4]
        self.inputs = {name: [rng.choice(dims) for _ in range(rng.randint(1, 4))] for name in ("x", "y")}
        self.inputs["x"][-1] = "a"
        used = sorted({dim for shape in self.inputs.values() for dim in shape if isinstance(dim, str)})
        self.sizes = {name: rng.choice([2, 4, 4, 6, 8]) for name in used}
        # The float tensors so far, with their shapes at `sizes`.
        self.shapes = {
            name: [self.sizes[dim] if isinstance(dim, str) else dim for dim in shape]
            for name, shape in self.inputs.items()
        }

    def name(self) -> str:
        self.count += 1
        return f"v{self.count}"

    def several(self, op: str, count: int, *inputs: Any, **attributes: Any) -> list[str]:
        """Adds a node. An input that is no name becomes a constant, and None is left out."""
        names = ["" if given is None else given if isinstance(given, str) else self.constant(given) for given in inputs]
        outputs = [self.name() for _ in range(count)]
        self.nodes.append(helper.make_node(op, names, outputs, **attributes))
        return outputs

    def op(self, op: str, *inputs: Any, **attributes: Any) -> str:
        return self.several(op, 1, *inputs, **attributes)[0]

    def constant(self, value: Any) -> str:
        array = np.asarray(value)
        return self.op("Constant", value=numpy_helper.from_array(array.astype("f") if array.dtype == "d" else array))

    def subgraph(self, inputs: list[onnx.ValueInfoProto], body: Callable[[], list[str]]) -> onnx.GraphProto:
        outer, self.nodes = self.nodes, []
        outputs = [onnx.ValueInfoProto(name=self.op("Identity", name)) for name in body()]
        inner, self.nodes = self.nodes, outer
        return helper.make_graph(inner, self.name(), inputs, outputs)

    def pick(self) -> tuple[str, list[int]]:
        """A float tensor, most often the newest, with its shape at the size that is known to run."""
        name = self.rng.choice([*self.shapes, *list(self.shapes)[-1:] * len(self.shapes)])
        return name, self.shapes[name]

    def axis(self, shape: list[int]) -> int:
        return self.rng.randrange(-len(shape), len(shape)) if shape else 0

    def dim(self, tensor: str, axis: int) -> str:
        return self.op("Gather", self.op("Shape", tensor), axis)

    def vector(self, scalars: list[Any]) -> str:
        return self.op("Concat", *(self.op("Unsqueeze", scalar, [0]) for scalar in scalars), axis=0)

    def model(self) -> onnx.ModelProto:
        inputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name, shape in self.inputs.items()]
        outputs = [onnx.ValueInfoProto(name=name) for name in self.shapes if name not in self.inputs]
        opsets = [helper.make_opsetid("", OPSET), helper.make_opsetid("com.microsoft", 1)]
        graph = helper.make_graph(self.nodes, "random", inputs, outputs)
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)

    def attempt(self, step: Callable[["Builder", str, list[int]], str]) -> None:
        """Adds the step to some tensor, unless a few tries all fail or grow too large."""
        for _ in range(4):
            kept = len(self.nodes)
            result = step(self, *self.pick())
            try:
                values = Recorder(self.model()).run(self.sizes).get("values", {})
            except Exception:  # onnxruntime's errors share no narrower base class
                values = {}
            dtype, shape = values.get(result, ("", []))
            if dtype == "float32" and math.prod(shape) <= MOST_ELEMENTS and 0 < len(shape) <= MOST_DIMENSIONS:
                self.shapes[result] = shape
                return
            del self.nodes[kept:]
