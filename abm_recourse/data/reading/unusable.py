"""Columns that nobody can be advised on: constants, dates, free text and identifiers.

This decides what the features are, so every run applies it, with or without `init`. It goes only
by strong signs. Weaker ones are for `drafting`, where a guess is shown and can be undone.
"""

import re
from typing import Literal

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_list_like

from abm_recourse.arrays import Floats
from abm_recourse.data.features.encoding import deviations
from abm_recourse.data.features.traits import words
from abm_recourse.data.reading.columns import is_number, stray

Unusable = Literal["nested", "empty", "constant", "date", "free_text", "identifier"]
UNUSABLE = {  # as a message names each
    "nested": "nested",
    "empty": "empty",
    "constant": "constant",
    "date": "a date",
    "free_text": "free text",
    "identifier": "an identifier",
}

_TIMES = ("datetime64", "datetime", "date", "time", "timedelta64", "timedelta", "period")
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    rf"(?:\d{{1,4}}([-/.])\d\d?\1\d{{1,4}}|(?:19|20)\d\d[-/][01]\d|[01]?\d/(?:19|20)\d\d"
    rf"|(?:[a-z]+, )?(?:\d\d?\.?[- ])?{_MONTH}[- ](?:\d\d?,? )?\d{{2,4}}|\d\d?:\d\d(?::\d\d)?)"
    r"(?:[T ,].*)?",
    re.IGNORECASE,
)
_EVENT = re.compile(r"\b(?:opened|closed|created|updated|started|ended|dt)(?: at| on)?$")


def why_unusable(column: pd.Series) -> Unusable | None:
    values, name = column.dropna(), words(str(column.name))
    mixed = infer_dtype(values).startswith("mixed")
    if any(map(is_list_like, values if mixed else values.head(1))):
        return "nested"
    distinct = values.drop_duplicates()
    if len(distinct) < 2:
        return "constant" if len(distinct) else "empty"
    if infer_dtype(values) in _TIMES:
        return "date"
    if is_number(values):
        return _of_numbers(distinct.to_numpy(dtype=float), len(column), name)
    some = pd.Series([str(value) for value in distinct.head(200)], dtype=object)
    if np.mean([bool(_DATE.fullmatch(text)) for text in some]) > 0.5:
        return "date"
    many = len(distinct) > max(len(values) / 2, 20) or len(distinct) == len(values) >= 10
    if name[-1:] in (["id"], ["uuid"], ["identifier"]) or (many and not stray(column)):
        return "free_text" if some.str.contains(" ").any() else "identifier"
    return None


def _of_numbers(distinct: Floats, rows: int, name: list[str]) -> Unusable | None:
    low, high = distinct.min(), distinct.max()
    if high - low < 1 and not deviations(distinct, low).any():
        return "constant"
    if {"date", "timestamp", "dob"} & {*name} and "to" not in name and low > 10_000:
        return "date"  # counted in days or seconds, or written like 20240131
    if _EVENT.search(" ".join(name)) and 25_000 < low < high < 55_000:
        return "date"  # as a spreadsheet counts its days, from 1968 to 2050
    if (distinct != np.rint(distinct)).any():
        return None
    if name[-1:] in (["id"], ["identifier"]) and "has" not in name:
        return "identifier"
    if len(distinct) < rows:
        return None
    counts_up = high - low == rows - 1 and rows >= (20 if low in (0, 1) else 200)
    named = name[-1:] in (["unnamed"], ["index"], ["no"], ["nr"], ["number"], ["key"])
    named |= name[-1:] == ["num"] or bool({"id", "ssn", "iban", "passport", "phone"} & {*name})
    return "identifier" if counts_up or named else None


def tells_people_apart(column: pd.Series) -> bool:
    """As a customer's number does, even if it recurs; unlike a region's, or a count of the rows."""
    counts_rows = column.min() in (0, 1) and (column.diff().dropna() == 1).all()
    named_id = "id" in words(str(column.name))
    many = column.nunique() > min(len(column) / 2, max(len(column) / 10, 20), 100)
    return many and (named_id or not counts_rows)
