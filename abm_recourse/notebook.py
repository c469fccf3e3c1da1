"""What a notebook shows of an object. Users' text stays text."""

from collections.abc import Iterator, Mapping
from html import escape
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pandas import DataFrame

_MOST_ROWS = 40


def view(title: str, *tables: "DataFrame") -> str:
    shown = (table.to_html(index=False, na_rep="", max_rows=_MOST_ROWS) for table in tables)
    return f"<div><p><strong>{escape(title)}</strong></p>{''.join(shown)}</div>"


def by_key(settings: Mapping[str, Any]) -> "DataFrame":
    """A row for each dotted key."""
    from pandas import DataFrame  # the command's help must not wait for it

    return DataFrame(_dotted(settings, ""), columns=["setting", "value"])


def _dotted(settings: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, str]]:
    for key, value in settings.items():
        if isinstance(value, Mapping):
            yield from _dotted(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", str(value)
