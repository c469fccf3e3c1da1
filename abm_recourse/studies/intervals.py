"""Every 95% interval. docs/reference/studies.md and decisions.md explain the methods."""

import math
import warnings
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import betaincinv, ndtri, stdtrit

from abm_recourse.arrays import Floats, Ints

TAIL = 10  # `worst` is the mean of the worst one in so many
# A few runs seldom include the worst that can happen, so a t interval for a tail is too short on
# the side to which the runs are skewed. Cornish and Fisher's term shifts it that way. It is taken
# this many times, as those same runs also understate the skewness.
_LEAN = 1.5
_STEEPEST = 3.2  # critical value in that term, which is an expansion for moderate ones
FEWEST_RUNS = 5  # for a verdict
# The chance of a false verdict. It is half of the 5% that we promise, as a few skewed runs make a
# t interval too short.
_FALSE_VERDICTS = 0.025
_SOBOL_RESAMPLES = 200
_UPPER_QUARTILE = float(ndtri(0.75))


def interval(
    values: Floats, centre: str = "effect", resampled: Floats | None = None
) -> dict[str, Any]:
    """Means over the first axis, which is the seeds, with t intervals. Gaps are left out.

    Args:
        values: A figure for each seed.
        centre: The key of the mean in the result, beside `low`, `high` and `seeds`.
        resampled: The same figure for the same seeds, from `Results.resamples`. It widens the
            interval by the table's sampling error, and does not move it.
    """
    values = np.asarray(values, dtype=float)
    known = np.isfinite(values)
    count = known.sum(axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        mean = np.where(known, values, 0.0).sum(axis=0) / count
        variance = _variance(values, known) / count
        if resampled is not None:
            variance = variance + table_variance(values, np.asarray(resampled, dtype=float))
        half = stdtrit(count - 1, 0.975) * np.sqrt(variance)
    return {centre: mean, "low": mean - half, "high": mean + half, "seeds": count}


def table_variance(values: Floats, resampled: Floats) -> Floats:
    """How much a figure would vary from one table to another, which no number of seeds removes.

    Runs on resamples vary by that and by luck, so it is their variance less that of `values`. A
    difference of two variances is often too low by chance, so this is its upper quartile.
    """
    paired = np.isfinite(values) & np.isfinite(resampled)
    freedom = paired.sum(axis=0) - 1
    with np.errstate(divide="ignore", invalid="ignore"):
        luck, both, gap = (_variance(x, paired) for x in (values, resampled, resampled - values))
        shared = (luck + both - gap) / 2
        error = np.sqrt(2 * (both**2 + luck**2 - 2 * shared**2).clip(min=0) / freedom)
        found = (both - luck + _UPPER_QUARTILE * error).clip(0, np.minimum(both, gap))
    return np.where(freedom > 0, found, 0.0)


def _variance(values: Floats, known: Any) -> Any:
    values = np.where(known, values, 0.0)
    count = known.sum(axis=0)
    return (known * (values - values.sum(axis=0) / count) ** 2).sum(axis=0) / (count - 1)


def sure_signs(values: Floats, resampled: Floats, claims: int) -> Ints:
    """1 or -1 where a column's mean is surely on that side of 0, among so many `claims`; else 0."""
    found = interval(values, resampled=resampled)
    freedom = found["seeds"] - 1
    stretch = stdtrit(freedom, 1 - _FALSE_VERDICTS / 2 / claims) / stdtrit(freedom, 0.975)
    sure = np.abs(found["effect"]) > stretch * (found["high"] - found["effect"]) + 1e-12
    return np.where(sure & (found["seeds"] >= FEWEST_RUNS), np.sign(found["effect"]), 0).astype(int)


def as_runs_at(design: Floats, values: Floats, points: Floats) -> Floats:
    """What a least-squares fit gives at some points, as if each draw had been run at each of them.

    A column's mean is the fitted value, and its spread gives the jackknife's error. It is NaN if
    the draws are too few to check the fit.
    """
    inverse = np.linalg.pinv(design)
    leverage = np.einsum("ij,ji->i", design, inverse)
    if np.linalg.matrix_rank(design) < design.shape[1] or leverage.max() > 1 - 1e-9:
        return np.full((len(values), len(points)), np.nan)
    left_out = (values - design @ inverse @ values) / (1 - leverage)
    pulls = (len(values) - 1) * left_out[:, None] * (points @ inverse).T
    runs = points @ inverse @ values + pulls - pulls.mean(axis=0)
    return np.where(np.abs(runs) > 1e-9 * np.abs(values).max(), runs, 0.0)


def unpaired_gap(ours: dict[str, Any], theirs: dict[str, Any]) -> dict[str, Any]:
    """One effect from `interval` less another, where the two come from different seeds."""
    centre = ours["effect"] - theirs["effect"]
    half = np.hypot(*(side["high"] - side["effect"] for side in (ours, theirs)))
    seeds = min(ours["seeds"], theirs["seeds"])
    return {"effect": centre, "low": centre - half, "high": centre + half, "seeds": seeds}


def break_even(tried: Floats, effects: Floats, resampled: Floats) -> dict[str, Any]:
    """Where the mean effect passes 0. Effects are by seed, and then by the value tried."""
    # Turned over if need be, so that the effect rises with the key.
    rising = not len(effects) or effects[:, -1].mean() >= effects[:, 0].mean()
    effects, resampled = (effects, resampled) if rising else (-effects, -resampled)
    crosses = len(effects) > 0 and effects[:, 0].mean() < 0 < effects[:, -1].mean()
    found = low = high = np.nan
    if crosses:
        found = _crossing(tried, effects.mean(axis=0))
    if crosses and len(effects) > 1:
        possible = [found, *_ends_of_doubt(tried, effects, resampled)]
        low, high = min(possible), max(possible)
    return {
        "break_even": found,
        "low": low,
        "high": high,
        "above": ("positive" if rising else "negative") if crosses else None,
        "seeds": len(effects),
        "crossed": int(np.count_nonzero((effects.min(axis=1) < 0) & (effects.max(axis=1) > 0))),
    }


def _crossing(tried: Floats, effects: Floats) -> float:
    """Where a rising effect passes 0, going straight from one value tried to the next.

    It is the first value plus the length of all the stretches below 0. So noise that crosses back
    and forth evens out.
    """
    lower = np.minimum(effects[:-1], effects[1:])
    upper = np.maximum(effects[:-1], effects[1:])
    with np.errstate(divide="ignore", invalid="ignore"):
        below = np.where(upper > lower, (-lower / (upper - lower)).clip(0, 1), lower < 0)
    return float(tried[0] + np.diff(tried) @ below)


def _ends_of_doubt(tried: Floats, effects: Floats, resampled: Floats) -> Iterator[float]:
    """The ends of the stretches in which the effect's 95% interval includes 0 (Fieller's method).

    Averaging each seed's own crossing would not do: many seeds may cross outside the values tried.
    """

    def clearance(values: Any) -> Any:
        """How far the interval is from 0 at some values of the key. Below 0, it includes 0."""
        weights = np.array([np.interp(values, tried, one) for one in np.eye(len(tried))])
        found = interval(effects @ weights, resampled=resampled @ weights)
        return np.maximum(found["low"], -found["high"])

    # The crossing is among them, so even a narrow stretch is seen.
    values = np.union1d(np.linspace(tried[0], tried[-1], 1_001), tried)
    values = np.union1d(values, _crossing(tried, effects.mean(axis=0)))
    doubtful = clearance(values) <= 0
    yield from values[doubtful].tolist()
    for at in np.flatnonzero(np.diff(doubtful)):
        with suppress(ValueError):  # the end is at one of the two, to within rounding
            yield brentq(clearance, values[at], values[at + 1])


def _contributions(values: Floats, by: str, sign: int) -> Floats:
    """Each run's part in a figure: their mean is the figure, and their spread gives its error.

    For the worst tenth, this is Rockafellar and Uryasev's form of the conditional value at risk.
    """
    if by == "mean":
        return values
    edge = np.sort(sign * values)[len(values) // TAIL]
    return np.asarray(sign * (edge - TAIL * np.maximum(edge - sign * values, 0)))


def score(values: Floats, by: str = "mean", sign: int = 1) -> float:
    """The mean of some runs, or of their worst tenth. One missing value makes it missing.

    `sign` is 1 if higher values are better, and else -1.
    """
    if not len(values) or not np.isfinite(values).all():
        return math.nan
    return float(_contributions(values, by, sign).mean())


def of_score(
    values: Floats,
    by: str = "mean",
    sign: int = 1,
    less: Floats | None = None,
    resampled: Floats | None = None,
) -> tuple[float, float, float]:
    """A `score`, or its difference from that of the paired runs `less`, and its 95% interval.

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


def sobol_indices(problem: dict[str, Any], outputs: Floats, seed: int) -> dict[str, Floats]:
    """For each factor of Saltelli's design, its `total` and `alone`, with bootstrap intervals."""
    from SALib.analyze import sobol

    with warnings.catch_warnings(action="ignore"):  # about a resample that is constant
        found = sobol.analyze(
            problem, outputs, calc_second_order=False, num_resamples=_SOBOL_RESAMPLES, seed=seed
        )
    indices = {
        name + end: np.clip(found[index] + side * found[f"{index}_conf"], 0, 1)
        for name, index in (("total", "ST"), ("alone", "S1"))
        for end, side in (("", 0), ("_low", -1), ("_high", 1))
    }
    for end in ("", "_low", "_high"):  # with few draws, the estimate of a part can pass the whole
        indices[f"alone{end}"] = np.minimum(indices[f"alone{end}"], indices[f"total{end}"])
    return indices


class Span(NamedTuple):
    """Estimates with the ends of their intervals, as numbers or as arrays."""

    value: Any
    low: Any
    high: Any

    def excludes(self, value: float) -> Any:
        return (self.low > value) | (self.high < value)


def of_counts(events: Any, people: Any, level: float = 0.95) -> Span:
    """Shares with Wilson's intervals. Among nobody, that is anything from 0 to 1."""
    square = ndtri((1 + level) / 2) ** 2
    share = events / np.maximum(people, 1)
    centre, half = events + square / 2, np.sqrt(square * (events * (1 - share) + square / 4))
    return Span(
        share, (centre - half).clip(0) / (people + square), (centre + half) / (people + square)
    )


def of_rare(events: Any, people: Any) -> Span:
    """Clopper and Pearson's. Where far less than one is expected, Wilson's makes much of one."""
    low = np.where(events > 0, betaincinv(np.maximum(events, 1), people - events + 1, 0.025), 0)
    high = betaincinv(events + 1, np.maximum(people - events, 1), 0.975)
    return Span(events / np.maximum(people, 1), low, np.where(events < people, high, 1))


def difference(first: Span, second: Span) -> Span:
    """Of independent estimates, by Newcombe's method."""
    gap = first.value - second.value
    below = np.hypot(first.value - first.low, second.high - second.value)
    above = np.hypot(first.high - first.value, second.value - second.low)
    return Span(gap, gap - below, gap + above)


def of_extra(offered: Span, control: Span, loans: Any, people: Any) -> Span:
    """The rate among the loans that an offer adds, from each arm's. NaN unless it clearly adds any.

    The last axis of `loans` and `people` is the two arms.
    """
    ours, theirs = (of_counts(loans[..., arm], people[arm]) for arm in (0, 1))
    added = difference(ours, theirs)
    anyway = theirs.value / np.where(added.low > 0, added.value, np.nan)  # for each extra loan
    rate = difference(
        Span._make(x * (1 + anyway) for x in offered), Span._make(x * anyway for x in control)
    )
    # That number is itself an estimate. This is its part, by the delta method.
    error = anyway * (1 + anyway) * np.sqrt(((1 - loans / people) / loans.clip(1)).sum(axis=-1))
    doubt = ndtri(0.975) * error * (offered.value - control.value)
    low = rate.value - np.hypot(rate.value - rate.low, doubt)
    high = rate.value + np.hypot(rate.high - rate.value, doubt)
    return Span._make(np.clip(x, 0, 1) for x in (rate.value, low, high))


def of_sample(values: Floats) -> dict[str, float]:
    """The mean of some draws, and their middle 95%."""
    low, high = np.quantile(values, [0.025, 0.975]).tolist()
    return {"mean": float(values.mean()), "low": low, "high": high}
