"""Columns that seem to be bookkeeping, codes or leaks. Only a draft scenario acts on this."""

import re
from typing import Literal

import numpy as np
import pandas as pd

from abm_recourse.arrays import Ints, Mask
from abm_recourse.data.features.traits import trait, whole_words, words
from abm_recourse.data.reading.columns import is_number


def _has(signs: re.Pattern[str], column: pd.Series) -> bool:
    return bool(signs.search("_".join(words(str(column.name)))))


_CASE_NUMBER = whole_words("^(app|application|contract|loan)_?(id|no|nr|num|number|ref|reference)$")
_HOLDERS = (
    "account|acct|app|applicant|application|borrower|card|case|client|contract|cust|customer|"
    "employee|loan|member|person|policy|record|reference|row|serial|unique|user"
)
_IDENTIFIER = whole_words(
    rf"^(sk_|pk_)?id id$ uid guid uuid ^obs$ ({_HOLDERS})_?(id|key|no|nr|num|number|ref|seq)$ "
    rf"^({_HOLDERS})_?(id|no|nr) "
    "ssn iban passport phone telephone zip(code)? post(al)?_?code"
)
_MEASURED = whole_words("days months years since age count change amount balance")
_PERSONAL = whole_words(rf"^name$ (first|last|full|sur|{_HOLDERS})_?name e?_?mail ^(first|last)$")
_DATED = whole_words(
    "date dt d$ datetime time timestamp ts day month period year yr fy quarter vintage cohort "
    "yyyymm(dd)? datum fecha (created|updated|opened|closed|issued)(_at|_on)?$"
)
_STAMP = r"(?:19|20)\d\d(?:[1-4]|(?:0[1-9]|1[0-2])(?:[0-3]\d)?)?"  # 2024, 20241, 202401, 20240131
_CALENDAR = whole_words("weekday day_?of_?(week|month) ^hour_appr")
_CODES = whole_words(
    "(region|district|branch|code|type|category|sector|purpose|zip|zipcode|postcode)$"
)


def is_coded(column: pd.Series) -> bool:
    """Whether it seems a category that is stored as whole numbers."""
    return _has(_CODES, column) and column.dtype == "Int64" and 2 < column.nunique() <= 100


def marks_test_set(column: pd.Series) -> bool:
    """Whether it holds "train" or "test" in every row."""
    values = column.drop_duplicates()
    return len(values) == 2 and {str(value).casefold() for value in values} == {"train", "test"}


def numbers_cases(column: pd.Series) -> bool:
    """Whether it seems the number of a loan or an application, which names no person outside."""
    return _has(_CASE_NUMBER, column) and column.dropna().is_unique


def bookkeeping(column: pd.Series) -> Literal["identifier", "date"] | None:
    """Whether it seems an identifier or a date, and so says nothing about the person."""
    distinct = column.dropna().drop_duplicates()
    whole = column.dtype == "Int64"
    many = len(distinct) > min(100, max(len(column) / 2, 20)) and not is_coded(column)
    long = whole and many and distinct.min() >= 0 and not _has(_MEASURED, column)
    if many and _has(_IDENTIFIER, column) and (long or not is_number(column)):
        return "identifier"
    if many and _has(_PERSONAL, column) and not is_number(column):
        return "identifier"
    if _has(_CALENDAR, column):
        return "date"
    if not whole or trait(str(column.name)) or len(distinct) > 50_000:
        return None
    # No amount has only values such as 202401 and 20240131, whatever its name.
    dated = _has(_DATED, column)
    evident = len(distinct) > 5 and distinct.min() > 190_000
    if (dated or evident) and distinct.astype(str).str.fullmatch(_STAMP).all():
        return "date"
    return "date" if dated and distinct.min() > 3e8 else None  # seconds since 1970


def repeats(column: pd.Series, favoured: Mask) -> bool:
    """Whether a column's level tells the outcome; for an amount, whether there is any."""
    if is_number(column) and column.nunique() > 20:
        column = column.astype(float)
        column = column.eq(column.mode()[0]).where(column.notna())
    groups, _ = pd.factorize(column, use_na_sentinel=False)
    groups[np.bincount(groups)[groups] < 5] = groups.max() + 1  # rare levels count as one
    return _explains(groups, favoured)


def settles(column: pd.Series, favoured: Mask) -> bool:
    """Whether the size of a number tells the outcome, as a leak or as the cause of it."""
    if not is_number(column):
        return False
    bands = np.ceil(column.astype(float).rank(pct=True) * min(len(column) // 10, 100))
    return _explains(pd.factorize(bands, use_na_sentinel=False)[0], favoured)


def _explains(groups: Ints, favoured: Mask) -> bool:
    """Adjusted R² is above 0.8, as for a copy of a balanced outcome that differs in under 5%."""
    if len(groups) < 50:
        return False
    sizes = np.bincount(groups)
    rates = np.bincount(groups, favoured) / sizes.clip(min=1)
    freedom = len(groups) - np.count_nonzero(sizes)
    return bool(np.sum((favoured - rates[groups]) ** 2) / freedom < 0.2 * favoured.var())
