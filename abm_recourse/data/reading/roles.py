"""The columns with a role of their own: the target, the groups, the identifier and the holdout."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from abm_recourse.arrays import Floats, Ints, Mask
from abm_recourse.data import limits
from abm_recourse.data.features.groups import Grouping
from abm_recourse.data.features.layout import Layout
from abm_recourse.data.reading.columns import is_number, levels_of, number_codes, place
from abm_recourse.settings import InputError

_HELD_OUT = ("1", "true", "yes", "y", "test", "holdout", "validation")
_TRAINED_ON = ("0", "false", "no", "n", "train", "training")


def outcomes(table: pd.DataFrame, layout: Layout) -> tuple[Ints, tuple[Hashable, ...], Mask]:
    """Each row's position among the target's classes, or -1; those; and which are favourable."""
    column = table[layout.target]
    labels, classes = levels_of(column, limits.MAX_CLASSES, "target")
    if (missing := labels < 0).any() and (missing.all() or not layout.unknown_outcomes):
        where = f"{missing.sum():,} of the rows, first in {place(column, missing)}"
        remedy = "If they were declined, set data.unknown_outcomes = true; or else remove them"
        raise InputError(f"{column.name!r} is missing in {where}. {remedy}", "target")
    return labels, classes, layout.favoured(classes)


def groups(table: pd.DataFrame, layout: Layout) -> tuple[Ints, tuple[str, ...]]:
    columns: dict[str, Floats] = {}
    levels = {}
    for name in layout.group_columns:
        if name not in (layout.bands or {}):
            codes, levels[name] = levels_of(table[name], limits.MAX_GROUPS, "group")
            columns[name] = np.where(codes < 0, np.nan, codes)
        elif is_number(table[name]):
            values = table[name].to_numpy(dtype=float, na_value=np.nan)
            special = np.isin(values, number_codes(table[name], layout._under("codes")))
            columns[name] = np.where(special, np.nan, values)
        else:
            raise InputError(f"are for numbers, and {name!r} holds none", "bands")
    grouping = Grouping.of(layout, levels, columns)
    return grouping.assign(columns, len(table)), grouping.names


def _as_text(column: pd.Series) -> pd.Series:
    """Beside a blank, 7 is held as 7.0."""
    return (column.convert_dtypes() if is_number(column) else column).astype("string")


def identifiers(column: pd.Series) -> pd.Series:
    text = _as_text(column)
    if (twice := (text.duplicated() & text.notna()).to_numpy()).any():
        problem = f"{column.name!r} repeats a value in {place(column, twice)}"
        raise InputError(f"{problem}, so it does not tell the rows apart", "identifier")
    return text.reset_index(drop=True)


def held_out(column: pd.Series, favourable: Mask, known: Mask) -> Mask:
    """`favourable` says whose label is, and `known` who has one."""
    words = _as_text(column).str.strip().str.casefold().str.replace(r"[.,]0+$", "", regex=True)
    if (unclear := ~words.isin([*_HELD_OUT, *_TRAINED_ON]).to_numpy()).any():
        problem = f"{column.name!r} does not say who is held out in {place(column, unclear)}"
        spellings = "true and false, yes and no, 1 and 0, or test and train"
        raise InputError(f"{problem}. It should hold {spellings}", "holdout")
    chosen = words.isin(_HELD_OUT).to_numpy()
    if len(np.unique(favourable[~chosen & known])) < 2:
        problem = f"{column.name!r} should leave people of both outcomes to train on"
        raise InputError(problem, "holdout")
    return np.asarray(chosen)
