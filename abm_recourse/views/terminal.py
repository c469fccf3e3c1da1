"""Paragraphs and tables as plain text."""

import io
import textwrap
from collections.abc import Sequence

from rich.console import Console
from rich.table import Column, Table

_WIDTH = 100  # of a paragraph; a table is as wide as it needs


def printable(text: str, but: str = "") -> str:
    """With the control characters of a user's text spelt out, and not sent to a terminal."""
    return "".join(x if x.isprintable() or x in but else repr(x)[1:-1] for x in text)


def table(heads: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Aligned text, without the columns that are empty."""
    kept = [at for at in range(len(heads)) if any(row[at] for row in rows)]
    aligned = Table(
        *(Column(heads[at], overflow="fold") for at in kept), box=None, padding=(0, 0, 0, 2)
    )
    for row in rows:
        aligned.add_row(*(printable(row[at]) for at in kept))
    text = io.StringIO()
    Console(
        file=text, width=160, color_system=None, markup=False, emoji=False, force_jupyter=False
    ).print(aligned)
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines())


def wrapped(text: str, indent: str = "", width: int = _WIDTH) -> str:
    return textwrap.fill(
        text, width, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )
