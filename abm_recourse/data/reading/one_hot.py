"""Columns that are already one-hot: finding them, and reading each group as one category."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from abm_recourse.arrays import Mask
from abm_recourse.data.features.layout import Layout
from abm_recourse.data.features.schema import Feature
from abm_recourse.data.reading.columns import is_number, place
from abm_recourse.settings import InputError

OTHER = "(other)"  # the dropped level, which those with no column set have

_SEPARATOR = re.compile(r"[\W_]+")
# Flags that never overlap are a group only if unrelated ones would overlap in this many rows.
_TELLING = 5


def _is_flag(column: pd.Series) -> bool:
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
        if not _is_flag(table[member]):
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


def likely_one_hot(table: pd.DataFrame, but: Collection[str | None] = ()) -> dict[str, list[str]]:
    """Groups of flags that seem to be one category each, under names that no column has.

    A group shares the start of its names, or is a run of columns with exactly one set in each row.
    The columns in `but` are in none.
    """
    flags = {
        str(name): column.to_numpy(dtype=float, na_value=np.nan) == 1
        for name, column in table.items()
        if name not in but and _is_flag(column.head(100)) and _is_flag(column)
    }
    sharing = defaultdict(list)
    for name in flags:
        for prefix in _prefixes(name):
            sharing[prefix].append(name)
    groups = []
    for prefix in sorted(sharing, key=len):
        members = [name for name in sharing[prefix] if name in flags]
        if _exclude_each_other([flags[name] for name in members]):
            groups.append(members)
            flags = {name: flag for name, flag in flags.items() if name not in members}
    groups += _complete_runs(flags)

    named: dict[str, list[str]] = {}
    for members in sorted(groups, key=lambda group: list(table).index(group[0])):
        name = _shared_words(members) or f"{members[0]}_or_other"
        while name in table or name in named:
            name += "_level"
        named[name] = members
    return named


def _exclude_each_other(flags: list[Mask]) -> bool:
    if len(flags) < 2 or (each_row := np.sum(flags, axis=0)).max() > 1:
        return False
    counts = np.sum(flags, axis=1, dtype=float)
    overlaps = (counts.sum() ** 2 - np.square(counts).sum()) / (2 * len(each_row))
    return bool(overlaps >= _TELLING)


def _complete_runs(flags: dict[str, Mask]) -> Iterator[list[str]]:
    names, start = list(flags), 0
    while start < len(names):
        covered, end = flags[names[start]], start + 1
        while end < len(names) and not (covered & flags[names[end]]).any():
            covered = covered | flags[names[end]]
            end += 1
        run = names[start:end]
        if covered.all() and _exclude_each_other([flags[name] for name in run]):
            yield run
            start = end
        else:
            start += 1


def _prefixes(name: str) -> list[str]:
    return [name[: separator.start()] for separator in _SEPARATOR.finditer(name, 1)]


def _shared_words(names: list[str]) -> str:
    shared = set.intersection(*(set(_prefixes(name)) for name in names))
    return max(shared, key=len, default="")
