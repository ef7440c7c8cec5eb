"""What `inspect`, `fit` and `diff` return."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from . import _html as html
from ._results import Diagnostic, Signature, Tensor
from ._sizes import Quantity


@dataclass(frozen=True)
class Weight(Tensor):
    """A tensor that a model's files hold."""

    nbytes: Quantity | None


@dataclass(frozen=True)
class Totals:
    """Sums over tensors."""

    count: int
    numel: Quantity
    nbytes: Quantity


@dataclass(frozen=True)
class Origin:
    """Where a server read a model from, and a digest of the bytes that it read."""

    uri: str | None
    commit: str | None
    digest: str | None


@dataclass(frozen=True)
class Inspection:
    """What a model's files hold. `total` counts the weights as they are stored, and `weight_nbytes` once loaded.

    `runtimes` are those that `fit` takes for it, the default first. A Triton repository has only `models`.
    """

    signature: Signature | None
    total: Totals | None
    weight_nbytes: int | None
    by_dtype: dict[str, Totals]
    by_layer: dict[str, Totals] = field(repr=False)
    tensors: dict[str, Weight] = field(repr=False)
    runtimes: tuple[str, ...]
    context_length: int | None
    origin: Origin | None
    models: dict[str, "Inspection"]
    diagnostics: tuple[Diagnostic, ...]

    def _repr_html_(self) -> str:
        parts = [html.heading(name) + model._repr_html_() for name, model in self.models.items()]
        if self.total is not None:
            parts.append(html.heading(f"{self.total.count:,} tensors, {html.nbytes(self.total.nbytes)}"))
        elif self.weight_nbytes is not None:
            parts.append(html.heading(f"Its settings describe {html.nbytes(self.weight_nbytes)} of weights"))
        if self.signature is not None:
            parts.append(self.signature._repr_html_())
        for key, groups in (("dtype", self.by_dtype), ("layer", self.by_layer)):
            rows = [
                (name, f"{sums.count:,}" if sums.count else "", html.nbytes(sums.nbytes))
                for name, sums in groups.items()
            ]
            parts.append(html.table(f"Weights by {key}", (key, ">tensors", ">bytes"), rows))
        rows = [(name, html.form(one.dtype, one.shape), html.nbytes(one.nbytes)) for name, one in self.tensors.items()]
        parts.append(html.table("Tensors", ("name", "tensor", ">bytes"), rows))
        return html.document(*parts, html.notes(diagnostic.message for diagnostic in self.diagnostics))


class Trade(NamedTuple):
    """With each of `traded_symbols` at most `bound`, `symbol` fits up to `largest`. That is None if any value fits."""

    bound: int
    largest: int | None


@dataclass(frozen=True)
class Fit:
    """Whether a model fits, and up to which size. It is true only if the model is known to fit.

    `fits` is None if that is not known, and `unknown_cause` then says why. `largest` is the greatest value of `symbol`
    that fits, and `limit` is what stops it there. If other sizes have no bound, `trade` has an answer for each bound.

    The parts are at the sizes of the answer. One is None if there are no such sizes, or if it is not counted.
    `spare_nbytes` needs a value for every size, and is negative if the model does not fit.
    """

    fits: bool | None
    symbol: str | None
    largest: int | None
    limit: Literal["memory", "refused", "unchecked"] | None
    limit_cause: str | None
    runtime: str
    memory_nbytes: int
    weight_nbytes: int | None
    cache_nbytes: int | None
    activation_nbytes: int | None
    overhead_nbytes: int | None
    total_nbytes: int | None
    spare_nbytes: int | None
    traded_symbols: tuple[str, ...]
    trade: tuple[Trade, ...]
    formulas: dict[str, str] = field(repr=False)
    unknown_cause: str | None
    advice: str | None
    notes: tuple[Diagnostic, ...]
    diagnostics: tuple[Diagnostic, ...]

    def __bool__(self) -> bool:
        return self.fits is True

    def _verdict(self) -> str:
        place = f"{html.nbytes(self.memory_nbytes)} with the runtime {self.runtime}"
        if self.fits is None:
            return f"It is not known whether it fits in {place}"
        if not self.fits:
            return f"It does not fit in {place}"
        if self.largest is not None:
            return f"{self.symbol} = {self.largest} is the largest that fits in {place}"
        return f"It fits in {place}" + (", up to these sizes" if self.trade else "")

    def _repr_html_(self) -> str:
        parts = {
            "weights": self.weight_nbytes,
            "cache": self.cache_nbytes,
            "activations": self.activation_nbytes,
            "overhead": self.overhead_nbytes,
            "total": self.total_nbytes,
        }
        trade = [(f"{row.bound:,}", "any" if row.largest is None else f"{row.largest:,}") for row in self.trade]
        limit = self.limit_cause and f"more is {self.limit}: {self.limit_cause}"
        notes = (note.message for note in self.notes + self.diagnostics)
        return html.document(
            html.heading(self._verdict()),
            html.table("Sizes", (f">{' and '.join(self.traded_symbols)} up to", f">largest {self.symbol}"), trade),
            html.table(
                "Parts",
                ("part", ">size"),
                [(name, html.nbytes(nbytes)) for name, nbytes in parts.items() if nbytes is not None],
            ),
            html.notes(filter(None, (self.unknown_cause, self.advice, limit, *notes))),
        )


@dataclass(frozen=True)
class ExampleInput:
    """An input of an example. If its values matter, they lie from `min_value` to `max_value`."""

    dtype: str | None
    shape: tuple[int, ...]
    min_value: int | None
    max_value: int | None


@dataclass(frozen=True)
class Example:
    """A request. `client.check(name, example.inputs, outputs=example.outputs)` tries it on a stored model."""

    inputs: dict[str, ExampleInput]
    outputs: tuple[str, ...]
    check_arguments: str


@dataclass(frozen=True)
class Change:
    """One difference between two models, of a `kind` such as "SIZE_LIMIT" or "OUTPUT_REMOVED".

    One that breaks has a `request` that runs on the old model. The new one refuses it if `is_refused`, and otherwise
    gives it another output.
    """

    kind: str
    effect: Literal["breaks", "undecided", "harmless"]
    subject: str | None
    message: str
    request: Example | None
    is_refused: bool


@dataclass(frozen=True)
class Growth:
    """Some bytes in the two models. Working memory is that of `request`, and only the activations if `is_peak`."""

    old_nbytes: int | None
    new_nbytes: int | None
    request: Example | None
    is_peak: bool
    is_within_max_growth: bool | None


@dataclass(frozen=True)
class Comparison:
    """Whether a new model takes every request that an old one did, and gives it the same outputs.

    `is_compatible` is a proof. `compatibility` tells a break from what is only not proved. The whole is true if the
    models are compatible and within any `max_growth`.
    """

    is_compatible: bool
    compatibility: Literal["compatible", "broken", "undecided"]
    changes: tuple[Change, ...]
    omitted_changes: int
    weights: Growth
    working_memory: Growth
    is_within_max_growth: bool | None
    diagnostics: tuple[Diagnostic, ...]

    def __bool__(self) -> bool:
        return self.is_compatible and self.is_within_max_growth is not False

    def _repr_html_(self) -> str:
        verdict = {
            "compatible": "The new model takes every request that the old one did",
            "broken": "The new model breaks requests that ran on the old one",
            "undecided": "The new model is not proved to take every request that the old one did",
        }[self.compatibility]
        changes = [
            (change.effect, change.message, change.request.check_arguments if change.request else "")
            for change in self.changes
        ]
        working = "peak of activations" if self.working_memory.is_peak else "working memory"
        memory = [
            (name, html.nbytes(growth.old_nbytes), html.nbytes(growth.new_nbytes))
            for name, growth in (("weights", self.weights), (working, self.working_memory))
        ]
        return html.document(
            html.heading(verdict),
            html.notes(
                ["its memory is not known to be within max_growth"] if self.is_within_max_growth is False else []
            ),
            html.table("Changes", ("effect", "change", "request"), changes),
            html.notes([f"{self.omitted_changes:,} more changes are left out"] if self.omitted_changes else []),
            html.table("Memory", ("part", ">old", ">new"), memory),
            html.notes(diagnostic.message for diagnostic in self.diagnostics),
        )


@dataclass(frozen=True)
class Imported:
    """How many tensors were stored, and the signatures by name: one, or a Triton repository's several.

    `comparisons` has an entry for each signature that replaced a stored one.
    """

    stored: int
    signatures: dict[str, Signature]
    diagnostics: tuple[Diagnostic, ...] = ()
    comparisons: dict[str, Comparison] = field(default_factory=dict)

    def _repr_html_(self) -> str:
        parts = [html.heading(f"Stored {self.stored:,} tensors")]
        for name, signature in self.signatures.items():
            parts += [html.heading(name), signature._repr_html_()]
            if name in self.comparisons:
                parts.append(self.comparisons[name]._repr_html_())
        return html.document(*parts, html.notes(diagnostic.message for diagnostic in self.diagnostics))
