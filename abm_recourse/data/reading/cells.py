"""From cells as people type them to columns of numbers, flags and levels."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from abm_recourse.arrays import Floats, Mask
from abm_recourse.data.reading.columns import check_table, is_number, place
from abm_recourse.data.reading.files import Reading, tidy
from abm_recourse.settings import InputError

MISSING = ("?", "NA", "N/A", "#N/A", "NaN", "null", "<NA>")

_THOUSANDS = {".": "[, '’]", ",": "[. '’]"}  # by decimal mark
_UNIT = r"^[$€£¥₹] ?|(?: ?[%$€£¥₹]| [A-Za-z]+)$"


def _fits(texts: pd.Series, mark: str) -> Mask:
    """Which texts are numbers with this decimal mark."""
    gap = _THOUSANDS[mark]
    grouped = rf"[1-9][0-9]{{0,2}}(?:{gap}[0-9]{{2,3}})*{gap}[0-9]{{3}}"
    digits = rf"(?:{grouped}|[0-9]+)(?:[{mark}][0-9]*)?|[{mark}][0-9]+"
    number = rf"(?:[-+]?(?:(?:{digits})(?:e[-+]?[0-9]+)?|inf|infinity))"
    return texts.str.fullmatch(number, case=False).to_numpy(dtype=bool)


def _parse(texts: pd.Series, mark: str) -> Floats:
    plain = texts.str.replace(_THOUSANDS[mark], "", regex=True).str.replace(mark, ".")
    return plain.to_numpy(dtype=object).astype(float)


class _Column:
    """One column's distinct cells, and the ways in which they can be read as numbers."""

    def __init__(self, cells: pd.Series, missing: set[str], as_levels: bool) -> None:
        self.cells, self.missing = cells, missing
        self.codes, distinct = pd.factorize(cells)
        self.values = pd.Series(distinct)
        # Excel and Parquet hold numbers as such, and those need no reading.
        self.given = np.full(len(distinct), is_number(self.values))
        if cells.dtype == object:
            self.given = np.array([type(x) in (int, float) for x in self.values], dtype=bool)
        texts = self.values[~self.given].astype("string[pyarrow]")
        texts = texts.str.replace("[\\s\u00a0\u2009\u202f]+", " ", regex=True).str.strip(" ")
        self.texts = texts[~texts.str.lower().isin(missing)].str.replace("−", "-")

        self.unit = ""
        if not as_levels and self.texts.str.contains(_UNIT).all():
            units = {unit.strip() for text in self.texts for unit in re.findall(_UNIT, text)}
            if len(units) == 1:
                self.unit, self.texts = units.pop(), self.texts.str.replace(_UNIT, "", regex=True)
        self.marks = [mark for mark in _THOUSANDS if _fits(self.texts, mark).all()]
        if as_levels and self.texts.str.match("0[0-9]").any():
            self.marks = []  # a code such as 007 keeps its zeros

    def _spread(self, values: Any, dtype: Any) -> pd.Series:
        taken = pd.array(values, dtype=dtype).take(self.codes, allow_fill=True)
        return pd.Series(taken, self.cells.index, name=self.cells.name)

    def _fault(self, among: Mask, problem: str) -> InputError:
        code = self.texts.index[among][0]
        found = f"{self.values[code]!r} in {place(self.cells, self.codes == code)}"
        return InputError(f"{self.cells.name!r} has {found}, {problem}", "decimal")

    def numbers(self, decimal: str | None, stated: bool) -> pd.Series:
        mark = decimal if decimal and (stated or decimal in self.marks) else self.marks[0]
        if mark not in self.marks:
            problem = f"which is no number with the decimal mark {mark!r}"
            raise self._fault(~_fits(self.texts, mark), problem)
        parsed = _parse(self.texts, mark)
        if decimal is None and len(self.marks) == 2:
            other = _parse(self.texts, ",")
            if (unclear := parsed != other).any():
                both = f"{parsed[unclear][0]:.10g} or {other[unclear][0]:.10g}"
                raise self._fault(unclear, f'which may be {both}; set decimal to "." or ","')
        numbers = np.full(len(self.values), np.nan)
        numbers[self.given], numbers[self.texts.index] = self.values[self.given], parsed
        codes = [float(text) for text in self.missing if re.fullmatch(r"-?\d+(\.\d+)?", text)]
        numbers[np.isin(numbers, codes)] = np.nan
        known = numbers[~np.isnan(numbers)]
        whole = (np.abs(known) < 2**53).all() and (known == np.rint(known)).all()
        return self._spread(numbers, "Int64" if whole else float)

    def levels(self) -> tuple[pd.Series, list[str]]:
        """The column with each level in its most common spelling, and the spellings replaced."""
        texts = [tidy(x) if isinstance(x, str) else str(x).removesuffix(".0") for x in self.values]
        counts: Counter[str] = Counter()
        for text, count in zip(texts, np.bincount(self.codes + 1)[1:], strict=True):
            if text.lower() not in self.missing:
                counts[text] += count
        rarest_first = sorted(counts, key=lambda x: (counts[x], -len(x.encode()), x.istitle(), x))
        usual = {_gist(text): text for text in rarest_first}
        merged = {text: usual[_gist(text)] for text in counts}
        if usual.keys() <= {"true", "false"}:
            flags = [_gist(text) == "true" if text in merged else None for text in texts]
            return self._spread(flags, "boolean"), []
        levels = self._spread([merged.get(text) for text in texts], "string")
        return levels, [text for text, spelling in merged.items() if spelling != text]


def _gist(text: str) -> str:
    """What the spellings of one level share."""
    return unicodedata.normalize("NFKC", text).casefold().removesuffix(".")


def typed(
    cells: pd.DataFrame, reading: Reading, as_levels: Collection[str], unread: Collection[str]
) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """The table that `cells` spell, and notes on what was tidied."""
    check_table(cells)
    markers = MISSING if reading.missing is None else reading.missing
    missing = {"", *(tidy(str(marker)).lower() for marker in markers)}
    columns = {
        name: _Column(cells[name], missing, name in as_levels)
        for name in cells.columns
        if name not in unread and _needs_reading(cells[name])
    }
    # A column that fits only one decimal mark settles those, like 1.234, that fit both.
    marks = {column.marks[0] for column in columns.values() if len(column.marks) == 1}
    commas = (column.texts.str.contains(",").any() for column in columns.values() if column.marks)
    if not marks and cells.attrs.get("separator") == "," and not any(commas):
        marks = {"."}
    decimal = reading.decimal or (marks.pop() if len(marks) == 1 else None)

    table, notes = dict(cells.items()), []
    for name, column in columns.items():
        if column.marks:
            table[name] = column.numbers(decimal, stated=reading.decimal is not None)
            if column.unit:
                notes.append(f"{name!r} is read as numbers, without {column.unit!r}.")
        else:
            table[name], replaced = column.levels()
            if replaced:
                notes.append(f"{name!r} has spellings, such as {replaced[0]!r}, that were merged.")
    return pd.DataFrame(table), tuple(notes)


def _needs_reading(column: pd.Series) -> bool:
    """Parquet's dates, flags, categories and lists stand as they are."""
    kind = infer_dtype(column)
    plain = kind in ("string", "integer", "floating", "empty") or kind.startswith("mixed")
    return plain and all(map(pd.api.types.is_scalar, column.dropna().head(1)))
