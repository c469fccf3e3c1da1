"""Finding special codes: numbers such as -9 or 999 that stand for "no record" or "never"."""

import re

import numpy as np
import pandas as pd

from abm_recourse.arrays import Floats, Ints
from abm_recourse.data.reading.columns import is_number

# 9, 96 to 99, 996 to 999, 99.9, 777 and 8888, with either sign and at any length; -1, -7 and -8.
_USUAL = re.compile(r"-?(9|9+[6-9]|99+\.9+|77+|88+)|-[178]")
_FEWEST = 3  # rows with a code; fewer could be chance
_NEARBY = 10  # ordinary values that show how far apart such values are


def likely_codes(column: pd.Series) -> list[int | float]:
    """The column's usual-looking codes, if they are repeated and lie apart from all other values.

    A code among the ordinary values, such as 0 for "unknown", cannot be found.
    """
    if not is_number(column):
        return []
    counted = column.dropna().astype(float).value_counts().sort_index()
    values, counts = counted.index.to_numpy(), counted.to_numpy()
    low, high = _run(values), _run(values[::-1])
    if len(values) - low - high < 2:
        return []
    ordinary = slice(low, len(values) - high)
    found = []
    if _are_codes(values[: ordinary.stop], counts, low):
        found += values[:low].tolist()
    if _are_codes(values[low:][::-1], counts[::-1], high):
        found += values[ordinary.stop :].tolist()
    return [int(code) if code.is_integer() else code for code in found]


def _run(values: Floats) -> int:
    """How many of the first values are written as codes usually are, all on one side of 0."""
    count = 0
    for value in values:
        alike = count == 0 or (value * values[0] > 0 and (abs(value) > 9 or value < 0))
        if not (alike and _USUAL.fullmatch(f"{value:.15g}")):
            break
        count += 1
    return count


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
