"""A table for a paper: cells by metrics, each with its interval."""

import os
import re
import textwrap
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from abm_recourse.studies.grid import as_text
from abm_recourse.views import names, words
from abm_recourse.views.period import Period, capital

# A heading or a name means nothing to LaTeX. The braces keep `[` and `*` from joining a `\\`.
_LATEX = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {sign: f"${sign}$" for sign in "<>|"}
    | {sign: f"{{{sign}}}" for sign in "[*"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"−": "$-$", "–": "--", "∞": r"$\infty$", "²": "$^2$", "\n": " ", "\r": " "}
)
_MARKDOWN = re.compile(r"[\\`*_\[\]<>|&$~]")
_ESTIMATE = re.compile(r"(.*\d.*) (\(\S+ to \S+\))")
_HEADING = 12  # letters in a line

Target = str | os.PathLike[str] | None


class Table(pd.DataFrame):
    """A DataFrame of text, which escapes that text as LaTeX or Markdown."""

    @property
    def _constructor(self) -> type["Table"]:
        return Table

    def to_latex(self, buf: Any = None, **options: Any) -> Any:
        """A `tabular` for the booktabs package. Options are pandas', such as `caption`.

        With `escape=False`, what stands between two `$` is left as mathematics.
        """
        maths = options.get("escape") is False

        def escaped(text: str) -> str:
            pieces = re.split(r"(\$[^$]+\$)", text) if maths else [text]
            return "".join(x if at % 2 else x.translate(_LATEX) for at, x in enumerate(pieces))

        def heading(value: Any) -> str:
            lines = textwrap.wrap(text := str(value), _HEADING, break_long_words=False)
            is_plain = len(lines) > 1 and "$" not in text
            return _stacked(map(escaped, lines), "b") if is_plain else escaped(text)

        def cell(value: Any) -> str:
            if found := _ESTIMATE.fullmatch(str(value)):  # on two lines, so that a page holds more
                interval = rf"\raisebox{{3pt}}{{\scriptsize {escaped(found[2])}}}"
                return _stacked([escaped(found[1]), interval], "t")
            return escaped(str(value))

        plain = self._with_row_names().map(cell).rename(columns=heading)
        options = {"index": False} | options | {"escape": False}
        return plain.to_latex(buf, **options)

    def to_markdown(self, buf: Target = None) -> str | None:  # type: ignore[override]
        """A pipe table, as text or into a file."""

        def line(cells: Sequence[Any]) -> str:
            texts = (_MARKDOWN.sub(r"\\\g<0>", " ".join(str(cell).split())) for cell in cells)
            return f"| {' | '.join(texts)} |\n"

        plain = self._with_row_names()
        rows = [list(plain.columns), ["---"] * plain.shape[1], *plain.to_numpy().tolist()]
        text = "".join(map(line, rows))
        if buf is None:
            return text
        Path(buf).write_text(text, "utf-8")
        return None

    def _with_row_names(self) -> pd.DataFrame:
        """An index that says something, as after `set_index` or `.T`, becomes columns."""
        plain, index = pd.DataFrame(self), self.index
        if index.dtype.kind == "i" and not index.name:
            return plain
        return plain.reset_index(names=[x or "" for x in index.names], allow_duplicates=True)


def _stacked(lines: Iterable[str], align: str) -> str:
    return rf"\begin{{tabular}}[{align}]{{@{{}}l@{{}}}}" + r"\\".join(lines) + r"\end{tabular}"


def table(
    cells: list[dict[str, Any]],
    estimates: Sequence[tuple[str, pd.DataFrame]],
    own_metrics: Collection[str],
    digits: int,
) -> Table:
    """`estimates` has each metric's name, with its table from `Results.summary` or `curve`."""
    headings = _key_headings(cells[0])
    columns = [[as_text(cell[key]) for cell in cells] for key in cells[0]]
    for name, rows in estimates:
        metric = words.about(name, own_metrics)
        heading = metric.title + " (effect)" * ("effect" in rows)
        headings.append(name if heading in headings else heading)
        found = (words.estimate(row, metric, digits) for row in rows.to_dict("records"))
        columns.append([f"{x.text} ({x.interval})" if x.interval else x.text for x in found])
    return Table(list(zip(*columns, strict=True)), columns=headings)


def _key_headings(cell: Mapping[str, Any]) -> list[str]:
    headings = [capital(names.heading(key, Period())) for key in cell]
    return headings if len(set(headings)) == len(headings) else list(cell)
