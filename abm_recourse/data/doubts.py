"""Levels and rules that are allowed, but that look like a slip when set beside the data."""

from collections.abc import Iterator

import numpy as np

from abm_recourse.arrays import Floats
from abm_recourse.data.constraints import spelling
from abm_recourse.data.links import Ratio
from abm_recourse.data.schema import Schema


def is_ratio(own: Floats, above: Floats, below: Floats) -> bool:
    """Whether most rows have `own` = `above` / `below`, but for rounding."""
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = above / below
    known = np.isfinite(ratio + own) & (ratio != 0)
    own, ratio = own[known], ratio[known]
    near = np.isclose(own, ratio, rtol=0.02, atol=0)
    near |= np.any([np.isclose(own, ratio.round(places)) for places in range(4)], axis=0)
    return bool(2 * near.sum() >= len(near))


def doubts(schema: Schema, rows: Floats) -> Iterator[str]:
    for feature in schema.features:
        name, (low, high) = feature.name, feature.bounds or feature.span
        if len({spelling(level) for level in feature.levels}) < len(feature.levels):
            yield f"{name!r} has levels that differ only in spelling, and each counts as its own."
        if low > feature.span[1] or high < feature.span[0]:
            yield f"{name!r} has bounds that nobody is within."
        if feature.step > high - low > 0:
            yield f"{name!r} has a step that is larger than its range."
    for link in schema.links:
        if isinstance(link, Ratio) and not is_ratio(*rows[:, [link.feature, *link.sources]].T):
            own, above, below = (schema.names[at] for at in (link.feature, *link.sources))
            yield (
                f"{own!r} is not {above!r} / {below!r} in most rows, so it will jump when either "
                "changes. Check the order and the units under ratio."
            )
