"""Every shape of a model, which inputs it runs, and how much memory they need.

`fit`, `inspect` and `diff` need no server. For all else, start with `local()`, which runs the bundled server, or with
`Client` or `AsyncClient` for one that runs elsewhere.
"""

from importlib.metadata import version as _version

from ._client import AsyncClient, Client, diff, fit, inspect
from ._errors import Candidate, DynamicDim, Error, ModelWarning
from ._local import local
from ._reports import (
    Change,
    Comparison,
    Example,
    ExampleInput,
    Fit,
    Growth,
    Imported,
    Inspection,
    Origin,
    Totals,
    Trade,
    Weight,
)
from ._results import (
    Analysis,
    Checked,
    Created,
    Description,
    Diagnostic,
    Evaluation,
    Finding,
    GraphValue,
    Output,
    Port,
    Range,
    Signature,
    Step,
    Tensor,
    TensorValue,
    Unchecked,
    ValueLimit,
)
from ._sizes import DynamicSizeError, Expr, Quantity

__version__ = _version("tensormeta")

__all__ = [
    "Analysis",
    "AsyncClient",
    "Candidate",
    "Change",
    "Checked",
    "Client",
    "Comparison",
    "Created",
    "Description",
    "Diagnostic",
    "DynamicDim",
    "DynamicSizeError",
    "Error",
    "Evaluation",
    "Example",
    "ExampleInput",
    "Expr",
    "Finding",
    "Fit",
    "GraphValue",
    "Growth",
    "Imported",
    "Inspection",
    "ModelWarning",
    "Origin",
    "Output",
    "Port",
    "Quantity",
    "Range",
    "Signature",
    "Step",
    "Tensor",
    "TensorValue",
    "Totals",
    "Trade",
    "Unchecked",
    "ValueLimit",
    "Weight",
    "diff",
    "fit",
    "inspect",
    "local",
]
