"""Columns that are already one-hot: each group is read as one category."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from abm_recourse.data.features.layout import Layout
from abm_recourse.data.features.schema import Feature
from abm_recourse.data.reading.columns import is_number, place
from abm_recourse.settings import InputError

OTHER = "(other)"  # the dropped level, which those with no column set have


def is_flag(column: pd.Series) -> bool:
    if infer_dtype(column) == "boolean":
        return True
    return is_number(column) and bool(np.isin(column.dropna().to_numpy(dtype=float), [0, 1]).all())


def joined(table: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    """`table`, with one more column for each one-hot group: its category."""
    groups = (layout.one_hot or {}).items()
    added = [_category(table, name, members).rename(name) for name, members in groups]
    return pd.concat([table, *added], axis=1) if added else table


def with_dummies(feature: Feature, table: pd.DataFrame, layout: Layout) -> Feature:
    """`feature`, knowing the columns that it was joined from, if any."""
    if not (members := (layout.one_hot or {}).get(feature.name)):
        return feature
    flags = all(infer_dtype(table[member]) == "boolean" for member in members)
    return replace(feature, dummies=members, dummy_type=bool if flags else int)


def _category(table: pd.DataFrame, name: str, members: Sequence[str]) -> pd.Series:
    """Which of the columns `members` each row has set."""
    key = f"one_hot.{name}"
    for member in members:
        if not is_flag(table[member]):
            raise InputError(f"{member!r} should hold only 0 and 1, or true and false", key)
    flags = table[list(members)].to_numpy(dtype=float, na_value=np.nan)
    missing = np.isnan(flags)
    if (partly := missing.any(axis=1) & ~missing.all(axis=1)).any():
        where = place(table[members[0]], partly)
        raise InputError(f"only some of its columns are missing in {where}", key)
    if (several := flags.sum(axis=1) > 1).any():
        first, second = np.array(members)[flags[several.argmax()] == 1].tolist()[:2]
        where = place(table[members[0]], several)
        raise InputError(f"{first!r} and {second!r} are both set in {where}", key)
    levels = np.where(flags.any(axis=1), flags.argmax(axis=1), len(members))
    levels[missing[:, 0]] = -1
    return pd.Series(pd.Categorical.from_codes(levels, pd.Index([*members, OTHER])), table.index)
