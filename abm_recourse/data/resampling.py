"""Other people from the same table: more or fewer of them, or a bootstrap sample."""

from dataclasses import replace
from itertools import count

import numpy as np

from abm_recourse.arrays import Ints
from abm_recourse.data import limits
from abm_recourse.data.dataset import Dataset, Sample
from abm_recourse.streams import Streams


def resized(dataset: Dataset, size: int, streams: Streams) -> Dataset:
    """A subsample; or everyone, followed by as many random copies as it takes."""
    rows = len(dataset.people.labels)
    limits.check_size(size, len(dataset.schema.features))
    copies = streams.uniform("data.copies", np.arange(rows, size)) * rows
    chosen = np.append(streams.sample("data.sample", np.arange(rows), size), copies.astype(int))
    return _taken(dataset, chosen)


def bootstrapped(dataset: Dataset, streams: Streams) -> Dataset:
    """As many rows, drawn with replacement. A sample with only one outcome to learn is redrawn.

    A row that is drawn keeps its place, and so its random numbers. Less of the difference from the
    table itself is then the luck of the run.
    """
    places = np.arange(len(dataset.people.labels))
    learnt = np.ones(len(places), dtype=bool) if dataset.held_out is None else ~dataset.held_out
    learnt = learnt & dataset.has_outcome
    good = dataset.favourable[dataset.people.labels]
    for attempt in count():
        random = streams.generator("bootstrap", attempt)
        times = np.bincount(random.integers(len(places), size=len(places)), minlength=len(places))
        if len(np.unique(good[learnt & (times > 0)])) == len(np.unique(good[learnt])):
            break
    chosen = places.copy()
    chosen[times == 0] = random.permutation(places.repeat((times - 1).clip(min=0)))
    return replace(_taken(dataset, chosen), resampled=True)


def _taken(dataset: Dataset, chosen: Ints) -> Dataset:
    table, identifiers, held_out = dataset.table, dataset.identifiers, dataset.held_out
    return replace(
        dataset,
        people=Sample._make(values[chosen] for values in dataset.people),
        table=None if table is None else table.take(chosen).reset_index(drop=True),
        identifiers=None
        if identifiers is None
        else identifiers.take(chosen).reset_index(drop=True),
        held_out=None if held_out is None else held_out[chosen],
        unknown=None if dataset.unknown is None else dataset.unknown[chosen],
        copy_of=dataset.originals[chosen],
    )
