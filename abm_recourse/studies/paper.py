"""A table for a paper: cells by metrics, each with its interval."""

import os
import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from abm_recourse.studies import words
from abm_recourse.studies.names import label, setting_name

# A heading or a name means nothing to LaTeX. The braces keep `[` and `*` from joining a `\\`.
_LATEX = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {sign: f"${sign}$" for sign in "<>|"}
    | {sign: f"{{{sign}}}" for sign in "[*"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"−": "$-$", "–": "--", "∞": r"$\infty$", "²": "$^2$", "\n": " ", "\r": " "}
)
_MARKDOWN = re.compile(r"[\\`*_\[\]<>|&$~]")

Target = str | os.PathLike[str] | None


class Table(pd.DataFrame):
    """A DataFrame of text, which escapes that text as LaTeX or Markdown."""

    @property
    def _constructor(self) -> type["Table"]:
        return Table

    def to_latex(self, buf: Any = None, **options: Any) -> Any:
        """A `tabular` for the booktabs package. Options are pandas', such as `caption`."""

        def escaped(value: Any) -> str:
            return str(value).translate(_LATEX)

        plain = pd.DataFrame(self).map(escaped).rename(columns=escaped)
        options = {"index": False} | options | {"escape": False}
        return plain.to_latex(buf, **options)

    def to_markdown(self, buf: Target = None) -> str | None:  # type: ignore[override]
        """A pipe table, as text or into a file."""

        def line(cells: Sequence[Any]) -> str:
            texts = (_MARKDOWN.sub(r"\\\g<0>", " ".join(str(cell).split())) for cell in cells)
            return f"| {' | '.join(texts)} |\n"

        rows = [list(self.columns), ["---"] * self.shape[1], *self.to_numpy().tolist()]
        text = "".join(map(line, rows))
        if buf is None:
            return text
        Path(buf).write_text(text, "utf-8")
        return None


def table(
    cells: list[dict[str, Any]],
    estimates: Sequence[tuple[str, pd.DataFrame]],
    own_metrics: Collection[str],
    digits: int,
) -> Table:
    """`estimates` has each metric's name, with its table from `Results.summary` or `curve`."""
    headings = _key_headings(cells[0])
    columns = [[label(cell[key]) for cell in cells] for key in cells[0]]
    for name, rows in estimates:
        metric = words.about(name, own_metrics)
        heading = metric.title + " (effect)" * ("effect" in rows)
        headings.append(name if heading in headings else heading)
        found = (words.estimate(row, metric, digits) for row in rows.to_dict("records"))
        columns.append([f"{x.text} ({x.interval})" if x.interval else x.text for x in found])
    return Table(list(zip(*columns, strict=True)), columns=headings)


def _key_headings(cell: Mapping[str, Any]) -> list[str]:
    names = [setting_name(key).removeprefix("the ") for key in cell]
    return names if len(set(names)) == len(names) else list(cell)
