"""95% intervals for a mean over seeds. docs/reference/studies.md explains the method."""

from typing import Any

import numpy as np
from scipy.special import ndtri, stdtrit

from abm_recourse.arrays import Floats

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
