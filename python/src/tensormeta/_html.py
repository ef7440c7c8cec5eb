"""Tables for a notebook. Names come from models' files, so every piece of text is escaped here."""

import html
import itertools
from collections.abc import Collection, Iterable, Sequence

from ._sizes import Quantity, Shape

# A browser would labour over every tensor of a large model.
_MOST_ROWS = 1000
# A longer table starts closed.
_MOST_OPEN_ROWS = 12
_UNITS = ("KiB", "MiB", "GiB", "TiB", "PiB", "EiB")


def _escaped(text: object) -> str:
    # As the command does, since a character that is not seen can reorder those around it.
    shown = "".join(letter if letter.isprintable() else f"\\u{ord(letter):04x}" for letter in str(text))
    return html.escape(shown)


def document(*parts: str) -> str:
    """Takes the results of `heading`, `notes` and `table`. The classes keep a `$` in a name from starting TeX."""
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def heading(text: str) -> str:
    return f"<p><strong>{_escaped(text)}</strong></p>"


def notes(texts: Iterable[str]) -> str:
    items = "".join(f"<li>{_escaped(text)}</li>" for text in texts)
    return f"<ul>{items}</ul>" if items else ""


def table(title: str, columns: Sequence[str], rows: Collection[Sequence[object]]) -> str:
    """Nothing if there are no rows. A column whose name starts with ">" is aligned to the right."""
    if not rows:
        return ""
    sides = ["right" if column.startswith(">") else "left" for column in columns]

    def line(tag: str, cells: Iterable[object]) -> str:
        styled = zip(sides, cells, strict=True)
        row = "".join(f'<{tag} style="text-align: {side}">{_escaped(cell)}</{tag}>' for side, cell in styled)
        return f"<tr>{row}</tr>"

    head = line("th", (column.removeprefix(">") for column in columns))
    body = "".join(line("td", row) for row in itertools.islice(rows, _MOST_ROWS))
    rest = f"<p>and {len(rows) - _MOST_ROWS:,} more</p>" if len(rows) > _MOST_ROWS else ""
    opening = "<details open>" if len(rows) <= _MOST_OPEN_ROWS else "<details>"
    return (
        f"{opening}<summary>{_escaped(title)}</summary>"
        f"<table><thead>{head}</thead><tbody>{body}</tbody></table>{rest}</details>"
    )


def nbytes(amount: int | Quantity | None) -> str:
    """As in 21.00 KiB, or a bound. What is unknown never reads as a number."""
    if amount is None:
        return "unknown"
    if isinstance(amount, Quantity):
        if amount.value is not None:
            return nbytes(amount.value)
        if amount.upper_bound is not None:
            return f"at most {nbytes(amount.upper_bound)}"
        return f"at least {nbytes(amount.lower_bound)}, with no bound" if amount.lower_bound else "no bound"
    power = (amount.bit_length() - 1) // 10
    return f"{amount} B" if power <= 0 else f"{amount / 1024**power:.2f} {_UNITS[power - 1]}"


def form(dtype: str | None, shape: Shape | None) -> str:
    """As in float32[batch, 3]."""
    if dtype is None:
        return "any value"
    return f"{dtype} of any shape" if shape is None else f"{dtype}[{', '.join(map(str, shape))}]"
