"""Levels and rules that are allowed, but that look like a slip when set beside the data."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from abm_recourse.arrays import Floats
from abm_recourse.data.features.constraints import spelling
from abm_recourse.data.features.layout import Layout
from abm_recourse.data.features.links import Ratio
from abm_recourse.data.features.schema import Schema
from abm_recourse.data.inline import inline
from abm_recourse.data.reading.one_hot import likely_one_hot
from abm_recourse.drafting.codes import likely_codes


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
    for feature, values in zip(schema.features, rows.T, strict=True):
        name, (low, high) = feature.name, feature.bounds or feature.span
        if len({spelling(level) for level in feature.levels}) < len(feature.levels):
            yield f"{name!r} has levels that differ only in spelling, and each counts as its own."
        if low > feature.span[1] or high < feature.span[0]:
            yield f"{name!r} has bounds that nobody is within."
        if feature.codes and not np.isin(values, feature.codes).any():
            yield f"{name!r} has special codes that nobody has."
        if feature.step > high - low > 0:
            yield f"{name!r} has a step that is larger than its range."
    amounts = schema.without_codes(rows) if schema.links else rows
    for link in schema.links:
        if isinstance(link, Ratio) and not is_ratio(*amounts[:, [link.feature, *link.sources]].T):
            own, above, below = (schema.names[at] for at in (link.feature, *link.sources))
            yield (
                f"{own!r} is not {above!r} / {below!r} in most rows, so it will jump when either "
                "changes. Check the order and the units under ratio."
            )


def undeclared(table: pd.DataFrame, schema: Schema, layout: Layout) -> Iterator[str]:
    """Likely special codes and one-hot groups, unless the user has set the key for them."""
    plain = [f for f in schema.features if not f.dummies]
    if layout.codes is None:
        found = {f.name: likely_codes(table[f.name]) for f in plain if not f.levels}
        if codes := {name: values for name, values in found.items() if values}:
            yield _hint("codes", codes, "seem to be special codes, but count as amounts")
    unused = set(table.columns) - {f.name for f in plain}
    if layout.one_hot is None and (groups := likely_one_hot(table, but=unused)):
        yield _hint("one_hot", groups, "seem to be one-hot, but advice may set two levels or none")


def _hint(key: str, lists: Mapping[str, Sequence[object]], doubt: str) -> str:
    return f"These {doubt}: {inline(lists)}. Set {key} to that, or to {{}} if they are not."
