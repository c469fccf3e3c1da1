"""Data and rules that are allowed, but that look like a slip. A study warns of them."""

import re
from collections.abc import Iterator

import numpy as np

from abm_recourse.arrays import Floats
from abm_recourse.data.dataset import Dataset
from abm_recourse.data.features.constraints import spelling
from abm_recourse.data.features.links import Ratio
from abm_recourse.data.notes import Note
from abm_recourse.data.source import Data

_AMOUNT_AND_WORD = re.compile(r"\W*\d[\d.,]* \w")


def doubts(data: Data, dataset: Dataset) -> list[Note]:
    """`dataset` is what `data` builds. Real data is judged by all of its rows."""
    if not data.is_real:
        return list(_slips(dataset))
    dataset, data = data.whole_table(), data.resolved()
    declared = {*data.categorical, *(name for key, name in data.mentions() if key != "immutable")}
    return [*_slips(dataset), *(x for x in worded(dataset) if x.column not in declared)]


def _slips(dataset: Dataset) -> Iterator[Note]:
    schema, rows = dataset.schema, dataset.people.rows
    for feature, values in zip(schema.features, rows.T, strict=True):
        name, (low, high) = feature.name, feature.bounds or feature.span
        if len({spelling(level) for level in feature.levels}) < len(feature.levels):
            message = "has levels that differ only in spelling, and each counts as its own"
            yield Note("alike_levels", name, message)
        if low > feature.span[1] or high < feature.span[0]:
            yield Note("bounds", name, "has bounds that nobody is within")
        if feature.codes and not np.isin(values, feature.codes).any():
            yield Note("unused_codes", name, "has special codes that nobody has")
        if feature.step > high - low > 0:
            yield Note("step", name, "has a step that is larger than its range")
    for link in (link for link in schema.links if isinstance(link, Ratio)):
        involved = [link.feature, *link.sources]
        if not _is_ratio(*(schema.without_codes(rows)[:, involved] * [1, link.factor, 1]).T):
            own, above, below = (schema.names[at] for at in involved)
            problem = f"is not {above!r} / {below!r} in most rows, so it will jump when either"
            yield Note(
                "ratio", own, f"{problem} changes. Check the order and the units under ratio"
            )


def worded(dataset: Dataset) -> Iterator[Note]:
    """Amounts such as "1 year" and "2 years"."""
    for feature in dataset.schema.features:
        texts = (level for level in feature.levels if isinstance(level, str))
        amounts = sum(bool(_AMOUNT_AND_WORD.match(text)) for text in texts)
        if amounts > len(feature.levels) / 2 and not feature.dummies:
            yield Note("worded", feature.name, "has words beside its numbers, so it is a category")


def _is_ratio(own: Floats, above: Floats, below: Floats) -> bool:
    """Whether most rows have `own` = `above` / `below`, but for rounding."""
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = above / below
    known = np.isfinite(ratio + own) & (ratio != 0)
    own, ratio = own[known], ratio[known]
    near = np.isclose(own, ratio, rtol=0.02, atol=0)
    near |= np.any([np.isclose(own, ratio.round(places)) for places in range(4)], axis=0)
    return bool(2 * near.sum() >= len(near))
