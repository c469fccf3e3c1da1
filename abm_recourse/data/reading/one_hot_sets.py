"""Finding columns that seem to be one category, already one-hot."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator

import numpy as np
import pandas as pd

from abm_recourse.arrays import Mask
from abm_recourse.data.reading.one_hot import is_flag

_SEPARATOR = re.compile(r"[\W_]+")
# Flags that never overlap are a group only if unrelated ones would overlap in this many rows.
_TELLING = 5


def likely_one_hot(table: pd.DataFrame, but: Collection[str | None] = ()) -> dict[str, list[str]]:
    """Groups of flags that seem to be one category each, under names that no column has.

    A group shares the start of its names, or is a run of columns with exactly one set in each row.
    The columns in `but` are in none.
    """
    flags = {
        str(name): column.to_numpy(dtype=float, na_value=np.nan) == 1
        for name, column in table.items()
        if name not in but and is_flag(column.head(100)) and is_flag(column)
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
    groups = [x for x in groups if table[x].isna().sum(axis=1).isin([0, len(x)]).all()]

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
