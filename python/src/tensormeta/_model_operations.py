"""The clients' methods that take a model. The bundled command reads it, or asks the server about it."""

import os
from collections.abc import Iterable, Mapping
from typing import Any, SupportsIndex

from google.protobuf import json_format

from . import _decode as decode
from . import _decode_reports as decode_reports
from ._connection import Connection, PathLike
from ._encode import Symbols, symbol_ranges, texts
from ._operations import Call, Caller, Command, Operation
from ._reports import Comparison, Fit, Imported, Inspection
from ._results import Analysis
from .v1.graph_service_pb2 import AnalyzeGraphRequest, AnalyzeGraphResponse

_MAX_REQUEST_BYTES = 16 << 20


def _source(model: PathLike) -> str:
    """The model as the command takes it. A `Path` is never taken for a stored name."""
    if isinstance(model, str):
        return model
    if not isinstance(model, os.PathLike):
        raise TypeError(f"give a path, hf://ORG/NAME, a link or a stored name, not {type(model).__name__}")
    return os.path.join(os.curdir, model)


def _is_stored(source: str) -> bool:
    return source.startswith("@") and not os.path.lexists(source)


def _server_for(self: Caller, *sources: str) -> Connection | None:
    """The server that the command may ask about these models, if any."""
    if self._connection is None and any(map(_is_stored, sources)):
        raise ValueError("a stored model is on a server; ask a Client about it")
    # The bundled server has neither the user's token for the hub nor leave to follow links. The command has both.
    if self._is_local and all("://" in source or os.path.lexists(source) for source in sources):
        return None
    return self._connection


def _flags(**values: object) -> list[str]:
    return [f"--{name.replace('_', '-')}={value}" for name, value in values.items() if value is not None]


def _bindings(bindings: Mapping[str, int] | None) -> list[str]:
    return [f"--bind={name}={value}" for name, value in (bindings or {}).items()]


def _values(values: Mapping[str, tuple[int, int]] | None) -> list[str]:
    return [f"--values={port}={low}..{high}" for port, (low, high) in (values or {}).items()]


def _overrides(
    symbols: Symbols | None, constraints: str | Iterable[str], inputs: Mapping[str, str] | None
) -> list[str]:
    arguments = [f"--constraint={constraint}" for constraint in texts(constraints)]
    for symbol in symbol_ranges(symbols):
        low = f"{symbol.min}<=" if symbol.HasField("min") else ""
        high = f"<={symbol.max}" if symbol.HasField("max") else ""
        arguments.append(f"--symbol={low}{symbol.name}{high}")
    return arguments + [f"--input={name}={tensor}" for name, tensor in (inputs or {}).items()]


def inspect(
    self: Caller,
    model: PathLike,
    *,
    symbols: Symbols | None = None,
    constraints: str | Iterable[str] = (),
    inputs: Mapping[str, str] | None = None,
) -> Operation[Inspection]:
    """A model's signature, and its weights in sums and one by one. No weights are downloaded.

    `model` is a path, "hf://ORG/NAME", a link, or on a client a stored name.
    """
    source = _source(model)
    arguments = ["inspect", "--message", *_overrides(symbols, constraints, inputs), "--", source]
    return Command(arguments, _server_for(self, source), decode_reports.inspection)


def fit(
    self: Caller,
    model: PathLike,
    memory: str | SupportsIndex | float,
    *,
    runtime: str | None = None,
    bindings: Mapping[str, int] | None = None,
    largest: str | None = None,
    dtype: Any = None,
    cache_dtype: Any = None,
    chunk: int | None = None,
    symbols: Symbols | None = None,
    constraints: str | Iterable[str] = (),
    inputs: Mapping[str, str] | None = None,
) -> Operation[Fit]:
    """Whether a model fits in `memory`, such as "24GiB" or a number of bytes, and the largest batch that does.

    `model` is a path, "hf://ORG/NAME", a link, or on a client a stored name. `bindings` gives sizes their values, as in
    {"seq": 2048}, and `largest` names another size to solve for. `dtype` is the one to load the weights in, and `chunk`
    is the tokens of one prefill step. A model that does not fit is an answer, and raises nothing.
    """
    source = _source(model)
    # As 0.9 * 24e9 is. Rounding down never makes a model fit that does not.
    whole_memory = int(memory) if isinstance(memory, float) else memory
    # `numpy.float16` is a class, which does not print as its name.
    dtype, cache_dtype = (given.__name__ if isinstance(given, type) else given for given in (dtype, cache_dtype))
    options = _flags(
        memory=whole_memory, runtime=runtime, largest=largest, dtype=dtype, cache_dtype=cache_dtype, chunk=chunk
    )
    arguments = ["fit", "--message", *options, *_bindings(bindings), *_overrides(symbols, constraints, inputs)]
    return Command([*arguments, "--", source], _server_for(self, source), decode_reports.fit)


def diff(
    self: Caller,
    old: PathLike,
    new: PathLike,
    *,
    max_growth: str | None = None,
    symbols: Symbols | None = None,
    constraints: str | Iterable[str] = (),
    inputs: Mapping[str, str] | None = None,
    values: Mapping[str, tuple[int, int]] | None = None,
) -> Operation[Comparison]:
    """Whether the new model takes every request that the old one did. Each break comes with a request that shows it.

    Each model is a path, "hf://ORG/NAME", a link, or on a client a stored name. `max_growth`, such as "10%", also
    limits the growth of the weights and the working memory. The rest narrow the old model to what its callers send.
    """
    sources = _source(old), _source(new)
    arguments = ["diff", *_flags(max_growth=max_growth), *_values(values), *_overrides(symbols, constraints, inputs)]
    return Command([*arguments, "--", *sources], _server_for(self, *sources), decode_reports.comparison)


def analyze(
    self: Caller,
    model: PathLike | bytes,
    *,
    symbols: Symbols | None = None,
    constraints: str | Iterable[str] = (),
    inputs: Mapping[str, str] | None = None,
    bindings: Mapping[str, int] | None = None,
    include_values: bool = False,
) -> Operation[Analysis]:
    """A model's outputs, the conditions on its inputs, its weights and its peak of memory. Stores nothing.

    `model` is as for `inspect`, or the bytes of an ONNX model, which are sent to the server.
    """
    if isinstance(model, bytes):
        if inputs or len(model) > _MAX_REQUEST_BYTES:
            raise ValueError("give the file's path to replace inputs, or for a model of more than 16 MiB")
        request = AnalyzeGraphRequest(
            onnx=model,
            symbols=symbol_ranges(symbols),
            constraints=texts(constraints),
            bindings=bindings,
            include_values=include_values,
        )
        return Call(self.graphs.AnalyzeGraph, request, decode.analysis)

    def read(json: Any) -> Analysis:
        return decode.analysis(json_format.ParseDict(json, AnalyzeGraphResponse()))

    source = _source(model)
    arguments = ["analyze", *_bindings(bindings), *_overrides(symbols, constraints, inputs)]
    arguments += ["--values"] * include_values
    # Given a server, the command would send it a file's graph, which may be larger than a request.
    server = None if os.path.lexists(source) else _server_for(self, source)
    return Command([*arguments, "--", source], server, read)


def import_model(
    self: Caller,
    path: PathLike,
    name: str,
    *,
    symbols: Symbols | None = None,
    constraints: str | Iterable[str] = (),
    inputs: Mapping[str, str] | None = None,
    values: Mapping[str, tuple[int, int]] | None = None,
) -> Operation[Imported]:
    """Stores a model's signature as `name` and its tensors under `name/`, all or nothing. No weights are sent.

    `path` may also be "hf://ORG/NAME" or a link. `symbols` and `constraints` add limits of your own, and `inputs`
    replaces ports whose labels are wrong. `values` narrows an input to a least and a greatest element, as in
    {"input_ids": (0, 30521)}.
    """
    arguments = ["import", f"--name={name}", *_values(values), *_overrides(symbols, constraints, inputs)]
    stored_name = name.strip().rstrip("/")
    return Command(
        [*arguments, "--", _source(path)], self._connection, lambda json: decode_reports.imported(stored_name, json)
    )
