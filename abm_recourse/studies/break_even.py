"""The value of a varied key at which an effect changes sign."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import brentq

from abm_recourse.arrays import Floats
from abm_recourse.settings import InputError
from abm_recourse.studies.intervals import interval
from abm_recourse.studies.stored import StoredCell


def break_even(cells: Sequence[StoredCell], metric: str, over: str) -> pd.DataFrame:
    """A row for each combination of the other varied keys. See `Results.break_even`."""
    if any(type(cell.values[over]) not in (int, float) for cell in cells):
        raise InputError(f"the values of {over} are not numbers", "over")
    others = [key for key in cells[0].values if key != over]
    sweeps: dict[tuple[Any, ...], list[StoredCell]] = {}
    for cell in sorted(cells, key=lambda cell: cell.values[over]):
        sweeps.setdefault(tuple(cell.values[key] for key in others), []).append(cell)
    if len(sweeps) == len(cells):
        raise InputError(f"{over} has one value, and a break-even needs two or more", "over")
    rows = [
        dict(zip(others, values, strict=True)) | _of_sweep(sweep, metric, over)
        for values, sweep in sweeps.items()
    ]
    return pd.DataFrame(rows)


def _of_sweep(sweep: list[StoredCell], metric: str, over: str) -> dict[str, Any]:
    tried = np.array([cell.values[over] for cell in sweep], dtype=float)
    by_seed = pd.concat([cell.effect_by_seed(metric) for cell in sweep], axis=1).dropna()
    effects = by_seed.to_numpy(dtype=float)
    resampled = np.full(effects.shape, np.nan)
    for at, cell in enumerate(sweep):
        if cell.resampled.runs:
            resampled[:, at] = cell.resampled.effect_by_seed(metric).reindex(by_seed.index)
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
