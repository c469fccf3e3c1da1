"""Data and rules that are allowed, but that look like a slip. A study warns of them."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache

import numpy as np

from abm_recourse.data.dataset import Dataset
from abm_recourse.data.features.constraints import spelling
from abm_recourse.data.features.links import Ratio
from abm_recourse.data.notes import Note
from abm_recourse.data.source import Data
from abm_recourse.drafting.codes import likely_codes
from abm_recourse.drafting.inline import inline
from abm_recourse.drafting.one_hot import likely_one_hot
from abm_recourse.drafting.ratios import is_ratio

_AMOUNT_AND_WORD = re.compile(r"\W*\d[\d.,]* \w")


def doubts(data: Data, dataset: Dataset) -> list[Note]:
    """`dataset` is what `data` builds. Real data is judged by all of its rows."""
    if not data.is_real:
        return list(_slips(dataset))
    dataset, data = data.whole_table(), data.resolved()
    declared = {*data.categorical, *(name for key, name in data.mentions() if key != "immutable")}
    found = [*_slips(dataset), *(x for x in _worded(dataset) if x.column not in declared)]
    if data.codes is None or data.one_hot is None:
        found += [x for x in _undeclared(dataset) if getattr(data, x.cause) is None]
    return found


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
        if not is_ratio(*schema.without_codes(rows)[:, involved].T):
            own, above, below = (schema.names[at] for at in involved)
            problem = f"is not {above!r} / {below!r} in most rows, so it will jump when either"
            yield Note(
                "ratio", own, f"{problem} changes. Check the order and the units under ratio"
            )


def _worded(dataset: Dataset) -> Iterator[Note]:
    """Amounts such as "1 year" and "2 years"."""
    for feature in dataset.schema.features:
        texts = (level for level in feature.levels if isinstance(level, str))
        amounts = sum(bool(_AMOUNT_AND_WORD.match(text)) for text in texts)
        if amounts > len(feature.levels) / 2 and not feature.dummies:
            yield Note("worded", feature.name, "has words beside its numbers, so it is a category")


@lru_cache(maxsize=1)  # a study asks for each of its cells
def _undeclared(dataset: Dataset) -> list[Note]:
    """Likely special codes and one-hot groups. The cause of each is the key that declares them."""
    schema = dataset.schema
    numbers = [f.name for f in schema.features if {*f.levels} <= {0, 1} and not f.dummies]
    table = schema.frame(dataset.people.rows)[numbers].astype(float)
    found = []
    if codes := {name: own for name in numbers if (own := likely_codes(table[name]))}:
        found.append(_hint("codes", codes, "seem to be special codes, but count as amounts"))
    if groups := likely_one_hot(table):
        doubt = "seem to be one-hot, but advice may set two levels or none"
        found.append(_hint("one_hot", groups, doubt))
    return found


def _hint(key: str, lists: Mapping[str, Sequence[object]], doubt: str) -> Note:
    remedy = f"Set data.{key} to that, or to {{}} if they are not"
    return Note(key, None, f"These {doubt}: {inline(lists)}. {remedy}")
