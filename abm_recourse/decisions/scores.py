"""A policy's figures from its runs. One missing value makes a figure missing."""

import math
from collections.abc import Mapping

import numpy as np
from scipy.special import stdtrit

from abm_recourse.arrays import Floats

TAIL = 10  # `worst` is the mean of the worst one in so many
_ROUNDING = 1e-12


def _contributions(values: Floats, by: str, sign: int) -> Floats:
    """Each run's part in a figure: their mean is the figure, and their spread gives its error.

    For the worst tenth, this is Rockafellar and Uryasev's form of the conditional value at risk.
    """
    if by == "mean":
        return values
    edge = np.sort(sign * values)[len(values) // TAIL]
    return np.asarray(sign * (edge - TAIL * np.maximum(edge - sign * values, 0)))


def score(values: Floats, by: str = "mean", sign: int = 1) -> float:
    """`sign` is 1 if higher values are better, and else -1."""
    if not np.isfinite(values).all():
        return math.nan
    return float(_contributions(values, by, sign).mean())


def estimate(
    values: Floats, by: str = "mean", sign: int = 1, less: Floats | None = None
) -> tuple[float, float, float]:
    """A figure, or its difference from that of the paired runs `less`, and its 95% interval."""
    sides = [values] if less is None else [values, less]
    if not len(values) or not np.isfinite(sides).all():
        return math.nan, math.nan, math.nan
    parts = _contributions(values, by, sign)
    if less is not None:
        parts = parts - _contributions(less, by, sign)
    centre = float(parts.mean())
    # Only the runs in the tail say anything about the tail.
    freedom = len(parts) // (1 if by == "mean" else TAIL) - 1
    if freedom < 1:
        return centre, math.nan, math.nan
    half = float(stdtrit(freedom, 0.975) * parts.std(ddof=1) / math.sqrt(len(parts)))
    return centre, centre - half, centre + half


def excess(value: float, limit: Mapping[str, float]) -> float:
    """How far a value is beyond a limit, relative to the limit's size. NaN if it is missing."""
    if math.isnan(value):
        return math.nan
    low = limit.get("low", -math.inf)
    high = limit.get("high", math.inf)
    bound = min(max(value, low), high)
    beyond = abs(value - bound) / (abs(bound) or 1)
    return beyond if beyond > _ROUNDING else 0.0
