"""Sizes and counts that may depend on symbols. Neither is ever taken for a number that it is not known to be."""

import numbers
import operator
from collections.abc import Callable
from dataclasses import astuple, dataclass
from typing import Any, NoReturn, TypeAlias

_Operator: TypeAlias = Callable[[Any, Any], Any]


class DynamicSizeError(TypeError):
    """A size or a count was used as a number, and it depends on symbols or is not known."""


def _on_value(operation: _Operator, *, is_reflected: bool = False) -> _Operator:
    def method(self: "Quantity", other: Any) -> Any:
        return operation(other, int(self)) if is_reflected else operation(int(self), other)

    return method


def _both_ways(operation: _Operator) -> tuple[_Operator, _Operator]:
    return _on_value(operation), _on_value(operation, is_reflected=True)


@dataclass(frozen=True, eq=False)
class Quantity:
    """A count that may depend on symbols. It has a `value` or an `expr`, or if it is not known only its bounds.

    With a `value` it compares, converts and computes as that number. With none, each of those raises
    `DynamicSizeError`. Two quantities are equal if all their fields are.
    """

    value: int | None
    expr: str | None
    lower_bound: int | None
    upper_bound: int | None

    def __index__(self) -> int:
        if self.value is not None:
            return self.value
        if self.expr is not None:
            raise DynamicSizeError(f"{self.expr} is not a number: bind its symbols, or use lower_bound or upper_bound")
        raise DynamicSizeError(f"this count is {self}, and not a number: use lower_bound or upper_bound")

    def __int__(self) -> int:
        return self.__index__()

    def __float__(self) -> float:
        return float(int(self))

    def __bool__(self) -> bool:
        return bool(int(self))

    def __eq__(self, other: object) -> bool:
        # So that whole results compare, whatever they hold.
        if isinstance(other, Quantity):
            return astuple(self) == astuple(other)
        if isinstance(other, numbers.Number):
            return operator.eq(int(self), other)
        return NotImplemented

    def __hash__(self) -> int:
        return hash(astuple(self) if self.value is None else self.value)

    def __str__(self) -> str:
        if self.value is not None:
            return str(self.value)
        if self.expr is not None:
            return self.expr
        if self.upper_bound is not None:
            return f"at most {self.upper_bound}"
        return f"at least {self.lower_bound}" if self.lower_bound else "unknown"

    def __format__(self, specification: str) -> str:
        return format(int(self), specification) if specification else str(self)

    def __neg__(self) -> int:
        return -int(self)

    def __pos__(self) -> int:
        return int(self)

    def __abs__(self) -> int:
        return abs(int(self))

    def __round__(self, digits: int = 0) -> int:
        return round(int(self), digits)

    __trunc__ = __floor__ = __ceil__ = __int__
    __lt__, __gt__ = _both_ways(operator.lt)
    __le__, __ge__ = _both_ways(operator.le)
    __add__, __radd__ = _both_ways(operator.add)
    __sub__, __rsub__ = _both_ways(operator.sub)
    __mul__, __rmul__ = _both_ways(operator.mul)
    __truediv__, __rtruediv__ = _both_ways(operator.truediv)
    __floordiv__, __rfloordiv__ = _both_ways(operator.floordiv)
    __mod__, __rmod__ = _both_ways(operator.mod)
    __divmod__, __rdivmod__ = _both_ways(divmod)
    __pow__, __rpow__ = _both_ways(operator.pow)
    __lshift__, __rlshift__ = _both_ways(operator.lshift)
    __rshift__, __rrshift__ = _both_ways(operator.rshift)
    __and__, __rand__ = _both_ways(operator.and_)
    __or__, __ror__ = _both_ways(operator.or_)
    __xor__, __rxor__ = _both_ways(operator.xor)


class Expr(str):
    """A size that depends on symbols, such as "past + seq". It prints as its text, and is equal to that.

    With whole numbers and other sizes, `+`, `-`, `*`, `//` and `%` give the expression, which any call takes as a size.
    Whatever needs its value, such as `<` or `int`, raises `DynamicSizeError`.
    """

    __slots__ = ()

    def _refuse(self, *_: object) -> NoReturn:
        raise DynamicSizeError(f"the size {self} is not a number: bind its symbols, or look up their ranges")

    def _combine(self, template: str, other: Any) -> Any:
        """`template` has the places {size} and {other}."""
        if not isinstance(other, Expr):
            if not hasattr(other, "__index__"):
                self._refuse()
            other = operator.index(other)
        size, other = (
            text if text.isidentifier() or text.isdecimal() else f"({text})" for text in map(str, (self, other))
        )
        return Expr(template.format(size=size, other=other))

    # Beside plain text, `+` and `%` are not arithmetic: they build a message.
    def __add__(self, other: Any) -> Any:
        return str(self) + other if type(other) is str else self._combine("{size} + {other}", other)

    def __radd__(self, other: Any) -> Any:
        return other + str(self) if type(other) is str else self._combine("{other} + {size}", other)

    def __sub__(self, other: Any) -> Any:
        return self._combine("{size} - {other}", other)

    def __rsub__(self, other: Any) -> Any:
        return self._combine("{other} - {size}", other)

    def __mul__(self, other: Any) -> Any:
        return self._combine("{size}*{other}" if isinstance(other, Expr) else "{other}*{size}", other)

    __rmul__ = __mul__

    def __floordiv__(self, other: Any) -> Any:
        return self._combine("{size} // {other}", other)

    def __rfloordiv__(self, other: Any) -> Any:
        return self._combine("{other} // {size}", other)

    def __mod__(self, other: Any) -> Any:
        return self._combine("{size} % {other}", other)

    def __rmod__(self, other: Any) -> Any:
        return other % str(self) if type(other) is str else self._combine("{other} % {size}", other)

    def __neg__(self) -> Any:
        return self * -1

    __lt__ = __le__ = __gt__ = __ge__ = _refuse
    __truediv__ = __rtruediv__ = __pow__ = __rpow__ = _refuse
    __int__ = __float__ = __bool__ = _refuse


Size: TypeAlias = int | Expr
Shape: TypeAlias = tuple[Size, ...]
