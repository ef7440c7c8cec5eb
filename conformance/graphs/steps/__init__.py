"""The steps of a random graph. Each takes a float tensor and its shape at one size, and gives another float tensor.

Each file here is a family, and `@step` is all that a function needs to be drawn.
"""

import importlib
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass

from builder import Builder, Shape

AddStep = Callable[[Builder, str, Shape], str]


@dataclass(frozen=True)
class Step:
    family: str
    name: str
    add: AddStep
    # The first opset that has its ops.
    since: int


REGISTERED: list[Step] = []


def since(opset: int) -> Callable[[AddStep], AddStep]:
    """As `step`, for ops that older opsets lack."""

    def register(add: AddStep) -> AddStep:
        REGISTERED.append(Step(add.__module__.rpartition(".")[2], add.__name__, add, opset))
        return add

    return register


step = since(1)


def all_steps() -> list[Step]:
    for family in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{family.name}")
    return sorted(REGISTERED, key=lambda each: (each.family, each.name))
