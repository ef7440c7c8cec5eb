"""Protobuf fields as plain Python values."""

from typing import Any

from google.protobuf.message import Message

from ._sizes import Expr, Size


def optional(message: Message, field: str) -> Any:
    """The field, or None where protobuf would read 0."""
    return getattr(message, field) if message.HasField(field) else None


def size(expression: str) -> Size:
    """A number if the expression is one."""
    return int(expression) if expression.removeprefix("-").isdecimal() else Expr(expression)
