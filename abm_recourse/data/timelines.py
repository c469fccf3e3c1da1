"""People as they were observed in successive periods: what natural change is learned from."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from abm_recourse.arrays import Floats, Ints, Mask
from abm_recourse.data.dataset import Dataset
from abm_recourse.data.features.schema import Schema
from abm_recourse.data.notes import Note
from abm_recourse.fingerprint import Fingerprints

NEIGHBOURS = 20  # a person takes the change of one of so many pairs of periods
MAX_PAIRS = 120_000  # natural change is learned from a sample of at most so many


@dataclass(frozen=True, eq=False)
class Timelines:
    """A record for each person and period in which they were seen, sorted by both."""

    features: Ints  # the position in the schema of each column of `values`
    values: Floats  # stored as in rows
    people: Ints
    periods: Ints  # from 0
    days: float | None = None  # the length of a period, if it is known
    notes: tuple[Note, ...] = ()

    @cached_property
    def digest(self) -> str:
        return Fingerprints()((self.features, self.values, self.people, self.periods, self.days))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Timelines) and other.digest == self.digest

    def __hash__(self) -> int:
        return hash(self.digest)

    def where(self, which: Mask) -> "Timelines":
        parts = {name: getattr(self, name)[which] for name in ("values", "people", "periods")}
        return replace(self, **parts)

    def continued(self) -> Mask:
        """Which records are followed by one of the same person in the very next period."""
        follows = (np.diff(self.people) == 0) & (np.diff(self.periods) == 1)
        return np.append(follows, False)[: len(self.people)]


def earlier(schema: Schema) -> list[int]:
    """The features that hold a quantity's past."""
    return [at for history in schema.histories for at in history[1:]]


def from_history(dataset: Dataset) -> Timelines:
    """The periods that all of `data.history` covers. Other features stay as they are now."""
    schema, rows = dataset.schema, dataset.people.rows
    count = min(map(len, schema.histories))
    people = np.arange(len(rows))
    if len(people) > (most := MAX_PAIRS // (count - 1)):
        people = np.sort(np.random.default_rng(0).choice(people, most, replace=False))
    features = np.setdiff1d(np.arange(len(schema.features)), earlier(schema))
    sources = np.tile(features, (count, 1))
    for history in schema.histories:
        sources[:, np.searchsorted(features, history[0])] = history[:count][::-1]
    values = rows[people][:, sources].reshape(-1, len(features))
    return Timelines(features, values, people.repeat(count), np.tile(np.arange(count), len(people)))
