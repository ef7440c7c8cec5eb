"""What the client returns. A size is a number or an expression, and whatever is not known is None."""

from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from . import _html as html
from ._sizes import Quantity, Shape, Size
from .v1.tensor_pb2 import TensorSpec


class Range(NamedTuple):
    """The values that a symbol may take, both ends included."""

    min: int | None
    max: int | None


def _stated_ranges(symbols: dict[str, Range]) -> list[str]:
    """Those that say more than that a size is not negative."""
    return [
        f"{name} >= {low}" if high is None else f"{low} <= {name} <= {high}"
        for name, (low, high) in symbols.items()
        if low or high is not None
    ]


@dataclass(frozen=True)
class Tensor:
    """Everything about a tensor except its data. Any call that takes a tensor takes this too."""

    dtype: str
    shape: Shape
    strides: Shape
    storage_offset: Size
    symbols: dict[str, Range]
    spec: TensorSpec = field(repr=False, compare=False)

    def _facts(self) -> list[tuple[str, object]]:
        layout = [("strides", html.form("", self.strides)), ("offset", self.storage_offset)]
        return [*layout, *(("where", rule) for rule in _stated_ranges(self.symbols))]

    def _repr_html_(self) -> str:
        return html.document(html.table(html.form(self.dtype, self.shape), ("", ""), self._facts()))


@dataclass(frozen=True)
class Created(Tensor):
    """A descriptor as it is stored."""

    name: str


@dataclass(frozen=True)
class Description(Tensor):
    """A yes-or-no field is None where it depends on the symbols. Strings have no bytes."""

    text: str
    numel: Quantity
    nbytes: Quantity | None
    storage_nbytes: Quantity | None
    dim_order: tuple[int, ...]
    is_contiguous: bool | None
    is_channels_last: bool | None
    is_non_overlapping_and_dense: bool | None

    def _facts(self) -> list[tuple[str, object]]:
        contiguous = {True: "yes", False: "no", None: "depends on the symbols"}[self.is_contiguous]
        nbytes = "unknown" if self.nbytes is None else self.nbytes
        return [*super()._facts(), ("elements", self.numel), ("bytes", nbytes), ("contiguous", contiguous)]


@dataclass(frozen=True)
class Output(Tensor):
    """What a model gives for a request."""

    nbytes: Quantity | None


@dataclass(frozen=True)
class Checked:
    """A request that broke no condition. It is proved to run only if `unchecked` is empty too.

    `unchecked_values` names the inputs whose values matter and were not given. They are taken to be in range.
    """

    bindings: dict[str, int]
    outputs: dict[str, Output]
    input_nbytes: Quantity
    output_nbytes: Quantity
    peak_nbytes: Quantity | None
    unchecked: tuple[str, ...]
    unchecked_values: tuple[str, ...]
    working_nbytes: Quantity | None = None

    def _repr_html_(self) -> str:
        outputs = [
            (name, html.form(one.dtype, one.shape), html.nbytes(one.nbytes)) for name, one in self.outputs.items()
        ]
        memory = {
            "inputs": self.input_nbytes,
            "outputs": self.output_nbytes,
            "peak": self.peak_nbytes,
            "working": self.working_nbytes,
        }
        return html.document(
            html.heading("Accepted, but not proved to run" if self.unchecked else "Accepted"),
            html.notes([*self.unchecked, *(f"the values of {name} matter too" for name in self.unchecked_values)]),
            html.table("Outputs", ("output", "tensor", ">bytes"), outputs),
            html.table("Memory", ("part", ">size"), [(name, html.nbytes(size)) for name, size in memory.items()]),
        )


@dataclass(frozen=True)
class Finding:
    """A condition that a model or program fails without, or if it is not required, that the answer assumes."""

    condition: str
    is_required: bool
    op: str | None
    node: str | None
    line: int | None
    fails_at: dict[str, int]


@dataclass(frozen=True)
class TensorValue(Tensor):
    """A tensor of a program."""

    aliases_input: bool | None


Value: TypeAlias = TensorValue | int | Quantity | float | bool | str | None
"""An integer that depends on symbols is a `Quantity`, and such a truth None. A dtype is its name."""


@dataclass(frozen=True)
class Step:
    """One op of a program."""

    op: str
    line: int
    column: int
    inputs: tuple[Value, ...]
    outputs: tuple[Value, ...]
    copies: bool | None


@dataclass(frozen=True)
class Evaluation:
    """A program's result. `steps` and `peak_nbytes` need `trace=True`."""

    values: tuple[Value, ...]
    is_tuple: bool
    findings: tuple[Finding, ...]
    steps: tuple[Step, ...]
    peak_nbytes: Quantity | None

    @property
    def value(self) -> Value | tuple[Value, ...]:
        """The one value, or the tuple if the program gave one. Tuples within it are flattened."""
        return self.values if self.is_tuple else next(iter(self.values), None)


@dataclass(frozen=True)
class Port:
    """A model's input or output. With no shape it takes any, and with no dtype any value at all.

    A value outside its range is refused, unless `is_range_assumed`: then the signature's `unchecked` decides.
    """

    dtype: str | None
    shape: Shape | None
    is_optional: bool
    min_value: int | None
    max_value: int | None
    is_range_assumed: bool

    def _remarks(self) -> str:
        remarks = ["optional"] if self.is_optional else []
        if self.min_value is not None and self.max_value is not None:
            remarks.append(f"values from {self.min_value} to {self.max_value}")
        return ", ".join(remarks)


@dataclass(frozen=True)
class ValueLimit:
    """An inclusive range for the elements of an input. If it is required, the node fails on a value outside it."""

    input: str
    min: Size
    max: Size
    is_required: bool


@dataclass(frozen=True)
class Unchecked:
    """A node that may fail for all that is known, unless a request's sizes meet `unless` or its values `values`."""

    op: str | None
    node: str | None
    cause: str
    unless: str | None
    values: ValueLimit | None
    more_nodes: int


@dataclass(frozen=True)
class Signature:
    """What a model takes and gives.

    Its peak of activations is the largest of `peak_nbytes`. What a request adds to the loaded model in its runtime is
    the largest of `working_nbytes`.
    """

    inputs: dict[str, Port]
    outputs: dict[str, Port]
    symbols: dict[str, Range]
    constraints: tuple[str, ...]
    findings: tuple[Finding, ...]
    unchecked: tuple[Unchecked, ...]
    peak_nbytes: tuple[Size, ...]
    working_nbytes: tuple[Size, ...] = ()

    def _repr_html_(self) -> str:
        ports = [
            (role, name, html.form(port.dtype, port.shape), port._remarks())
            for role, ports in (("input", self.inputs), ("output", self.outputs))
            for name, port in ports.items()
        ]
        limits = [
            ("runs only if" if finding.is_required else "assuming", finding.condition, finding.node or "")
            for finding in self.findings
        ]
        limits += [("where", rule, "") for rule in (*_stated_ranges(self.symbols), *self.constraints)]
        limits += [
            ("unchecked", entry.cause + (f", unless {entry.unless}" if entry.unless else ""), entry.node or "")
            for entry in self.unchecked
        ]
        return html.document(
            html.table("Limits", ("", "condition", "node"), limits),
            html.table("Inputs and outputs", ("", "name", "tensor", ""), ports),
        )


@dataclass(frozen=True)
class GraphValue:
    """A node's output. If it has no shape, `unknown` says why."""

    op: str
    dtype: str | None
    shape: Shape | None
    unknown: str | None


@dataclass(frozen=True)
class Diagnostic:
    """Something to know about an answer. Act on `code`, such as "UNKNOWN_OP", since `message` may change."""

    code: str
    subject: str | None
    message: str


@dataclass(frozen=True)
class Analysis:
    """A whole model, at every size of its inputs. A checkpoint has only weights.

    `warnings` has the messages of `diagnostics`.
    """

    signature: Signature | None
    weight_nbytes: Quantity | None
    peak_nbytes: Quantity | None
    values: dict[str, GraphValue]
    warnings: tuple[str, ...]
    diagnostics: tuple[Diagnostic, ...] = ()

    def _repr_html_(self) -> str:
        memory = [("weights", html.nbytes(self.weight_nbytes)), ("peak", html.nbytes(self.peak_nbytes))]
        values = [
            (name, value.op, f"unknown: {value.unknown}" if value.unknown else html.form(value.dtype, value.shape))
            for name, value in self.values.items()
        ]
        return html.document(
            html.table("Memory", ("part", ">size"), memory),
            self.signature._repr_html_() if self.signature else "",
            html.table("Values", ("value", "op", "tensor"), values),
            html.notes(self.warnings),
        )
