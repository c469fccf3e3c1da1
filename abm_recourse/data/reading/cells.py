"""From cells as people type them to columns of numbers, flags and levels."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Hashable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from abm_recourse.arrays import Floats, Mask
from abm_recourse.data.notes import Note
from abm_recourse.data.reading.columns import check_table, is_number, place
from abm_recourse.data.reading.files import FileOptions, tidy
from abm_recourse.settings import InputError

MISSING = ("?", "NA", "N/A", "#N/A", "NaN", "null", "<NA>")

_THOUSANDS = {".": "[, '’]", ",": "[. '’]"}  # by decimal mark
_CURRENCY = r"[A-Z]{0,2}[$€£¥₹]|USD|EUR|GBP|CHF"
_UNIT = re.compile(rf"^[-+( ]*({_CURRENCY})|({_CURRENCY}|%| [A-Za-z]+)[-)]?$")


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


def _without_unit(texts: pd.Series) -> tuple[pd.Series, str]:
    """Texts without the unit that they all have, if there is one; and that unit."""
    found = _UNIT.search(texts.iloc[0]) if len(texts) else None
    if not found:
        return texts, ""
    unit = found[1] or found[2]
    escaped = re.escape(unit)
    bare = texts.str.replace(rf"^([-+(]?) ?{escaped} ?| ?{escaped}([-)]?)$", r"\1\2", regex=True)
    if (bare == texts).any():
        return texts, ""
    if re.fullmatch(_CURRENCY, unit.strip()):
        bare = bare.replace("-", "0")  # an accountant's zero is "$ -"
    return bare, unit.strip()


class _Cells:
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
        self.texts = texts[~texts.str.lower().isin(missing)].str.replace("[−–]", "-", regex=True)

        self.unit = ""
        if not as_levels:
            self.texts, self.unit = _without_unit(self.texts)
            for negative in (r"^\( ?(.*[0-9]) ?\)$", r"^(.*[0-9]) ?-$", r"^- (.*)$"):
                self.texts = self.texts.str.replace(negative, r"-\1", regex=True)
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

    @cached_property
    def spellings(self) -> list[str]:
        return [tidy(x) if isinstance(x, str) else str(x).removesuffix(".0") for x in self.values]

    def levels(self, spared: Collection[str]) -> tuple[pd.Series, list[str]]:
        """The column with each level in its most common spelling, and the spellings replaced.

        What is `spared` is a level, even if it is spelt like a missing value.
        """
        texts = self.spellings
        counts: Counter[str] = Counter()
        for text, count in zip(texts, np.bincount(self.codes + 1)[1:], strict=True):
            if text.lower() not in self.missing or text in spared:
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


def _are_abbreviations(levels: Collection[str]) -> bool:
    """Like EU and APAC, beside which NA is North America; or like DE and FR, and it is Namibia."""
    short = all(re.fullmatch("[A-Z]{2,5}", level) for level in levels)
    return short and any(len(level) == 2 for level in levels) and "YES" not in levels


def _as_levels(
    name: str, column: _Cells, stated: bool, known: bool
) -> tuple[pd.Series, list[Note]]:
    """A column of levels. Unless `missing` is `stated` or they are `known`, NA may be one."""
    notes, spared = [], []
    others = {text for text in column.spellings if text.lower() not in column.missing}
    for word in () if stated else sorted(filter(str.isalpha, {*column.spellings} - others)):
        if word == "NA" and not known and _are_abbreviations(others):
            spared.append(word)
        taken = "a level" if word in spared else "missing"
        message = f"has {word!r}, which is read as {taken}; the key missing overrules that"
        notes.append(Note("like_missing", name, message))
    levels, replaced = column.levels(spared)
    if replaced:
        message = f"has spellings, such as {replaced[0]!r}, that were merged"
        notes.append(Note("spellings", name, message))
    return levels, notes


def typed(
    cells: pd.DataFrame,
    options: FileOptions,
    as_levels: Mapping[str, Collection[Hashable]],
    unread: Collection[str],
) -> tuple[pd.DataFrame, tuple[Note, ...]]:
    """The table that `cells` spell, and notes on what was tidied.

    `as_levels` has the columns that are categories, each with any levels that it is known to have.
    """
    check_table(cells)
    stated = options.missing is not None
    markers = {tidy(str(x)).lower() for x in (options.missing or () if stated else MISSING)}
    columns = {}
    for name in cells.columns:
        if name not in unread and _needs_reading(cells[name]):
            levels = {str(x).lower() for x in as_levels.get(name, ()) if not stated}
            columns[name] = _Cells(cells[name], {"", *markers - levels}, name in as_levels)
    # A column that fits only one decimal mark settles those, like 1.234, that fit both.
    marks = {column.marks[0] for column in columns.values() if len(column.marks) == 1}
    commas = (column.texts.str.contains(",").any() for column in columns.values() if column.marks)
    if not marks and cells.attrs.get("separator") == "," and not any(commas):
        marks = {"."}
    decimal = options.decimal or (marks.pop() if len(marks) == 1 else None)

    table, notes = dict(cells.items()), []
    for name, column in columns.items():
        if column.marks:
            table[name] = column.numbers(decimal, stated=options.decimal is not None)
            if column.unit:
                notes.append(Note("unit", name, f"is read as numbers, without {column.unit!r}"))
        else:
            table[name], own = _as_levels(name, column, stated, bool(as_levels.get(name)))
            notes += own
    return pd.DataFrame(table), tuple(notes)


def _needs_reading(column: pd.Series) -> bool:
    """Parquet's dates, flags, categories and lists stand as they are."""
    kind = infer_dtype(column)
    plain = kind in ("string", "integer", "floating", "empty") or kind.startswith("mixed")
    return plain and all(map(pd.api.types.is_scalar, column.dropna().head(1)))
