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

    rows = [(key, str(value)) for key, value in dotted(settings)]
    return DataFrame(rows, columns=["setting", "value"])


def dotted(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in settings.items():
        if isinstance(value, Mapping):
            yield from dotted(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value
