"""Telling columns apart: numbers, and those that nobody can be advised on."""

import re
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_list_like

from abm_recourse.arrays import Floats
from abm_recourse.data import limits
from abm_recourse.settings import InputError

_TIMES = ("datetime64", "datetime", "date", "time", "timedelta64", "timedelta", "period")
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    rf"(?:\d{{1,4}}([-/.])\d\d?\1\d{{1,4}}|(?:19|20)\d\d[-/][01]\d|[01]?\d/(?:19|20)\d\d"
    rf"|(?:[a-z]+, )?(?:\d\d?\.?[- ])?{_MONTH}[- ](?:\d\d?,? )?\d{{2,4}}|\d\d?:\d\d(?::\d\d)?)"
    r"(?:[T ,].*)?",
    re.IGNORECASE,
)
_EVENT = re.compile(r"\b(?:opened|closed|created|updated|started|ended|dt)(?: at| on)?$")
_NUMBER_LIKE = re.compile(r"\W*\d[\d.,'’ ]*(?:[eE][-+]?\d+| ?[kKM]| [A-Z]{3})?\W*")


def words(name: str) -> list[str]:
    """The words of a column's name: "NumberOfDependents" and "marital-status" alike."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", name)
    return re.findall(r"[^\W\d_]+", spaced.casefold())


def place(column: pd.Series, where: Any) -> str:
    """The first line or row at which `where` holds, for a message."""
    return f"{column.index.name or 'row'} {column.index[int(np.argmax(np.asarray(where)))]}"


def check_table(table: pd.DataFrame) -> None:
    limits.check_size(*table.shape)
    if table.empty:
        raise InputError("the data has no rows")


def is_number(column: pd.Series) -> bool:
    return infer_dtype(column) in ("integer", "floating", "mixed-integer-float", "decimal", "empty")


def deviations(values: Floats, centre: float) -> Floats:
    """Each value's distance from `centre`; 0 if it is only rounding, as in 0.1 + 0.2 - 0.3."""
    distances = np.abs(values - centre)
    largest = np.abs(values).max()
    residue = max(min(1e-6, 1e-9 * largest), 1e-14 * abs(centre))
    if 0 < largest < 1e-9:  # tiny units, or nothing but residue, which has only a few binary digits
        digits = np.ldexp(values - values[0], 22 - np.frexp(largest)[1])
        if np.abs(digits - np.rint(digits)).max() < 1e-6:
            residue = np.inf
    return np.where(distances > residue, distances, 0.0)


def oddity(column: pd.Series) -> str | None:
    """Why nobody can be advised on a column: it is empty, constant, a date, and so on."""
    values, name = column.dropna(), words(str(column.name))
    mixed = infer_dtype(values).startswith("mixed")
    if any(map(is_list_like, values if mixed else values.head(1))):
        return "nested"
    distinct = values.drop_duplicates()
    if len(distinct) < 2:
        return "constant" if len(distinct) else "empty"
    if infer_dtype(values) in _TIMES:
        return "a date"
    if is_number(values):
        return _odd_numbers(distinct.to_numpy(dtype=float), len(column), name)
    some = pd.Series([str(value) for value in distinct.head(200)], dtype=object)
    if np.mean([bool(_DATE.fullmatch(text)) for text in some]) > 0.5:
        return "a date"
    many = len(distinct) > max(len(values) / 2, 20) or len(distinct) == len(values) >= 10
    if name[-1:] in (["id"], ["uuid"], ["identifier"]) or (many and not stray(column)):
        return "free text" if some.str.contains(" ").any() else "an identifier"
    return None


def _odd_numbers(distinct: Any, rows: int, name: list[str]) -> str | None:
    low, high = distinct.min(), distinct.max()
    if high - low < 1 and not deviations(distinct, low).any():
        return "constant"
    if {"date", "timestamp", "dob"} & {*name} and "to" not in name and low > 10_000:
        return "a date"  # counted in days or seconds, or written like 20240131
    if _EVENT.search(" ".join(name)) and 25_000 < low < high < 55_000:
        return "a date"  # as a spreadsheet counts its days, from 1968 to 2050
    if (distinct != np.rint(distinct)).any():
        return None
    if name[-1:] in (["id"], ["identifier"]) and "has" not in name:
        return "an identifier"
    if len(distinct) < rows:
        return None
    counts_up = high - low == rows - 1 and rows >= (20 if low in (0, 1) else 200)
    named = name[-1:] in (["unnamed"], ["index"], ["no"], ["nr"], ["number"], ["key"])
    named |= name[-1:] == ["num"] or bool({"id", "ssn", "iban", "passport", "phone"} & {*name})
    return "an identifier" if counts_up or named else None


def stray(column: pd.Series) -> str | None:
    """What keeps a column that mostly holds numbers from being one, if anything does."""
    if is_number(column) or isinstance(column.dtype, pd.CategoricalDtype):
        return None
    top = column.dropna().head(100)
    if sum(isinstance(value, str | Real | Decimal) for value in top) < len(top) / 2:
        return None  # intervals and the like, whose digits are no slip
    counts = column.dropna().astype(str).value_counts(sort=False)
    alike = np.array([bool(_NUMBER_LIKE.fullmatch(str(text))) for text in counts.index])
    if alike.mean() <= 0.5 and counts[alike].sum() <= counts.sum() / 2:
        return None
    plain = pd.to_numeric(counts.index.to_series(), errors="coerce").notna().to_numpy()
    if plain.all():
        return "holds numbers as text"
    text = counts.index[int((plain if alike.all() else alike).argmin())]
    return f"holds numbers, but also {text!r} in {place(column, column.astype(str) == text)}"
