"""Every shape of a model, which inputs it runs, and how much memory they need.

Start with `local()`, which runs the bundled server, or with `Client` or `AsyncClient` for one that runs elsewhere.
"""

from importlib.metadata import version as _version

from ._client import AsyncClient, Client
from ._errors import DynamicDim, Error, ModelWarning
from ._local import local
from ._results import (
    Analysis,
    Checked,
    Created,
    Description,
    Diagnostic,
    Evaluation,
    Finding,
    GraphValue,
    Imported,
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
    "Checked",
    "Client",
    "Created",
    "Description",
    "Diagnostic",
    "DynamicDim",
    "DynamicSizeError",
    "Error",
    "Evaluation",
    "Expr",
    "Finding",
    "GraphValue",
    "Imported",
    "ModelWarning",
    "Output",
    "Port",
    "Quantity",
    "Range",
    "Signature",
    "Step",
    "Tensor",
    "TensorValue",
    "Unchecked",
    "ValueLimit",
    "local",
]
