"""Finding special codes: numbers such as -9 or 999 that stand for "no record" or "never"."""

import re

import numpy as np
import pandas as pd

from abm_recourse.arrays import Floats, Ints
from abm_recourse.data.reading.columns import is_number

# 9, 96 to 99, 996 to 999, 99.9, 777, 8888 and 1111, with either sign and at any length; -1, -7, -8.
_USUAL = re.compile(r"-?(9|9+[6-9]|99+\.9+|77+|88+|1111+)|-[178]")
_FEWEST = 3  # rows with a code; fewer could be chance
_NEARBY = 10  # ordinary values that show how far apart such values are


def likely_codes(column: pd.Series) -> list[int | float]:
    """The values at the column's ends that look like codes, are repeated, and lie apart.

    A code among the ordinary values, such as 0 for "unknown", cannot be found.
    """
    if not is_number(column):
        return []
    counted = column.dropna().astype(float).value_counts().sort_index()
    values, counts = counted.index.to_numpy(dtype=float), counted.to_numpy()
    low, high = _run(values, counts), _run(values[::-1], counts[::-1])
    if len(values) - low - high < 2:
        return []
    ordinary = slice(low, len(values) - high)
    found = []
    if _are_codes(values[: ordinary.stop], counts, low):
        found += values[:low].tolist()
    if _are_codes(values[low:][::-1], counts[::-1], high):
        found += values[ordinary.stop :].tolist()
    return [int(code) if code.is_integer() else code for code in found]


def _run(values: Floats, counts: Ints) -> int:
    """How many of the first values could be codes, all on one side of 0.

    One that is written unlike most, such as 365243, must be common, and far out on its own side.
    """
    usual = [bool(_USUAL.fullmatch(f"{value:.15g}")) for value in values[:_NEARBY]]
    for at, value in enumerate(values[:_NEARBY]):
        if at and not (value * values[0] > 0 and (abs(value) > 9 or value < 0)):
            return at
        common = counts[at] >= max(_FEWEST, counts.sum() / 100)
        rest = values[at + 1 :]
        rest = rest[~np.isin(rest, values[:_NEARBY][usual])]
        alone = len(rest) and (rest * value <= 0).all() and abs(value) > 2 * np.abs(rest).max()
        if not (usual[at] or (common and alone)):
            return at
    return len(usual)


def _are_codes(values: Floats, counts: Ints, run: int) -> bool:
    """Whether the first `run` of `values`, which go from one end inwards, are set apart."""
    coded = counts[:run].sum()
    if coded < _FEWEST:
        return False
    last, nearby = values[run - 1], values[run : run + _NEARBY]
    piled_up = coded > 2 * counts[run : run + 3].max()
    if last < 0 <= nearby.min():  # the only negative values
        return bool(last < -1 or nearby[0] > 0 or (piled_up and len(nearby) == _NEARBY))
    apart = abs(nearby[0] - last) > 3 * np.median(np.abs(np.diff(nearby)))
    return bool(apart and (abs(last) > 9 or piled_up))
