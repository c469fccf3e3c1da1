"""A policy's figures from its runs. One missing value makes a figure missing."""

import math
from collections.abc import Mapping

import numpy as np
from scipy.special import stdtrit

from abm_recourse.arrays import Floats
from abm_recourse.studies.intervals import table_variance

TAIL = 10  # `worst` is the mean of the worst one in so many
_ROUNDING = 1e-12
# A few runs seldom include the worst that can happen, so a t interval for a tail is too short on
# the side to which the runs are skewed. Cornish and Fisher's term shifts it that way. It is taken
# this many times, as those same runs also understate the skewness.
_LEAN = 1.5
_STEEPEST = 3.2  # critical value in that term, which is an expansion for moderate ones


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
    values: Floats,
    by: str = "mean",
    sign: int = 1,
    less: Floats | None = None,
    resampled: Floats | None = None,
) -> tuple[float, float, float]:
    """A figure, or its difference from that of the paired runs `less`, and its 95% interval.

    `resampled` has what `values`, less `less`, came to on bootstrap samples of the table.
    """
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
    critical = float(stdtrit(freedom, 0.975))
    error = float(parts.std(ddof=1)) / math.sqrt(len(parts))
    below = above = critical * error
    if by == "worst" and error:
        term = (2 * min(critical, _STEEPEST) ** 2 + 1) / 6 / math.sqrt(len(parts))
        lean = _LEAN * error * _skewness(parts) * term
        least = float(stdtrit(len(parts) - 1, 0.975)) * error
        below, above = max(below - lean, least), max(above + lean, least)
    of_table = 0.0
    if resampled is not None:
        variance = table_variance(values if less is None else values - less, resampled)
        of_table = float(stdtrit(len(parts) - 1, 0.975) * np.sqrt(variance))
    return centre, centre - math.hypot(below, of_table), centre + math.hypot(above, of_table)


def _skewness(values: Floats) -> float:
    return float(np.mean(((values - values.mean()) / values.std()) ** 3))


def excess(value: float, limit: Mapping[str, float]) -> float:
    """How far a value is beyond a limit, relative to the limit's size. NaN if it is missing."""
    if math.isnan(value):
        return math.nan
    low = limit.get("low", -math.inf)
    high = limit.get("high", math.inf)
    bound = min(max(value, low), high)
    beyond = abs(value - bound) / (abs(bound) or 1)
    return beyond if beyond > _ROUNDING else 0.0
