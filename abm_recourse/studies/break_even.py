"""The value of a varied key at which an effect changes sign."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from abm_recourse.arrays import Floats
from abm_recourse.settings import InputError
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
    # Turned over if need be, so that the effect rises with the key.
    rising = not len(effects) or effects[:, -1].mean() >= effects[:, 0].mean()
    effects = effects if rising else -effects
    crosses = len(effects) > 0 and effects[:, 0].mean() < 0 < effects[:, -1].mean()
    found = low = high = np.nan
    if crosses:
        found = _crossing(tried, effects.mean(axis=0))
    if crosses and len(effects) > 1:
        possible = [found, *_ends_of_doubt(tried, effects)]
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


def _ends_of_doubt(tried: Floats, effects: Floats) -> Iterator[float]:
    """The ends of the stretches in which the effect's 95% t interval includes 0 (Fieller's method).

    Averaging each seed's own crossing would not do: many seeds may cross outside the values tried.
    """
    seeds = len(effects)
    factor = stdtrit(seeds - 1, 0.975) ** 2 / seeds
    for at, width in enumerate(np.diff(tried)):
        line = np.column_stack([effects[:, at], effects[:, at + 1] - effects[:, at]])
        mean = line.mean(axis=0)
        # A share w of the way on, mean² less the squared half-width is a + 2 b w + c w².
        (a, b), (_, c) = np.outer(mean, mean) - factor * np.cov(line.T)
        shares = [w.real for w in np.roots([c, 2 * b, a]) if not w.imag and 0 <= w.real <= 1]
        shares += [w for w in (0, 1) if a + 2 * b * w + c * w**2 <= 0]
        yield from (float(tried[at] + w * width) for w in shares)
