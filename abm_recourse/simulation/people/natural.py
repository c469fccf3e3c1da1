"""Natural change: each person takes the change of someone like them who was observed."""

from collections.abc import Callable
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from abm_recourse.arrays import Floats, Ints, Mask, compiled
from abm_recourse.data.dataset import Dataset
from abm_recourse.data.features.links import Ratio, RisesWith, Sum, consequences
from abm_recourse.data.features.reach import on_grid
from abm_recourse.data.features.schema import Schema
from abm_recourse.data.timelines import MAX_PAIRS, NEIGHBOURS, Timelines
from abm_recourse.simulation.people.neighbours import Index
from abm_recourse.simulation.people.similarity import Axes, fit_axes

DRAWS = 4  # for each person and step
# From rows before and after a change, and a draw for each, to the rows with some changes undone.
Brake = Callable[[Floats, Floats, Floats], Floats]
_MOST_STATUSES = 20  # whole numbers with more values than this are amounts


class _Changing(NamedTuple):
    """One entry for each feature that was seen to change."""

    features: Ints
    jumps: Mask  # it takes a pair's next value, and not its difference
    lower: Floats
    upper: Floats
    may_be_missing: Mask


class _Pairs(NamedTuple):
    """Observed changes, and how to find those of people like someone."""

    axes: Axes
    neighbours: Index
    changes: Floats  # pair by changing feature by (value, next value)


class NaturalChange:
    """A model of how rows change in one period. It holds no one's state.

    Args:
        schema: Of the rows.
        timelines: What to learn from.
        gaps: The features that are missing for someone in the data. No other goes missing, as a
            classifier may not be able to take that.
    """

    def __init__(self, schema: Schema, timelines: Timelines, gaps: tuple[int, ...] = ()) -> None:
        self._schema = schema
        self._timelines = timelines
        self._firsts = np.flatnonzero(timelines.continued())  # the record that begins each pair
        now, later = timelines.values[self._firsts], timelines.values[self._firsts + 1]
        ratios = [link.feature for link in schema.links if isinstance(link, Ratio | Sum)]
        differs = ~np.isclose(now, later, rtol=0, atol=0, equal_nan=True)
        self._columns = np.flatnonzero(differs.any(axis=0) & ~np.isin(timelines.features, ratios))
        self.features = timelines.features[self._columns]  # those that change
        self.observed = np.isin(np.arange(len(schema.features)), self.features)  # as a mask
        described = [
            _describe(schema, timelines.features[at], now[:, at], later[:, at])
            for at in self._columns
        ]
        jumps, lower, upper = np.array(described).reshape(-1, 3).T.copy()
        may_be_missing = np.isin(self.features, gaps)
        self._changing = _Changing(self.features, jumps > 0, lower, upper, may_be_missing)

    def previous(self, rows: Floats) -> Floats:
        """The `previous` of newcomers: from their history, if that covers all that changes."""
        older = {history[0]: history[1] for history in self._schema.histories}
        if older.keys() >= {*self.features.tolist()}:
            return rows[:, [older[at] for at in self.features.tolist()]]
        return np.full((len(rows), len(self.features)), np.nan)

    def next(
        self,
        rows: Floats,
        previous: Floats,
        draws: Floats,
        exempt: Mask | None = None,
        labels: Ints | None = None,
        brake: Brake | None = None,
    ) -> Floats:
        """The rows one period on.

        Args:
            rows: People as they are.
            previous: Their `features` one period ago; all NaN for someone who was not there.
            draws: Uniform, for each: which neighbour, which among equals, how to round, and for
                the brake.
            exempt: The values that stay as they are.
            labels: Theirs, for a graph of causes in which the target has children.
            brake: What keeps the population's level.
        """
        after = rows.copy()
        known_before = ~np.isnan(previous).all(axis=1) & (len(self._seconds) >= NEIGHBOURS)
        exempt = np.zeros(rows.shape, dtype=bool) if exempt is None else exempt
        for two_periods in (False, True):
            who = np.flatnonzero(known_before == two_periods)
            if not len(who) or not len(self.features):
                continue
            pairs = self._of_two_periods if two_periods else self._of_one_period
            these = slice(None) if len(who) == len(rows) else who
            values = np.hstack([rows[these], previous[these]]) if two_periods else rows[these]
            ranks = (draws[these, 0] * NEIGHBOURS).astype(np.int64)
            chosen = pairs.neighbours.nearest(pairs.axes.place(values, draws[these, 1]), ranks)
            changes = pairs.changes.take(chosen, axis=0)
            _take_changes(self._schema.rules.codes, self._changing, after, who, changes, exempt)
        if brake:
            after = brake(rows, after, draws[:, 3])
        after = self._follow(rows, after)
        if not self._schema.has_side_effects:
            return after
        # What was seen to change has its causes' part in that already. The rest responds.
        settled = exempt | self.observed
        both = (None, None) if labels is None else (labels, labels)
        responded = self._schema.carry_out(rows, after, settled, both, draws[:, 2] - 0.5)
        return np.where(settled, after, responded)

    @cached_property
    def _seconds(self) -> Ints:
        """The records that begin one pair and end another."""
        return np.intersect1d(self._firsts, self._firsts + 1, assume_unique=True)

    @cached_property
    def _of_one_period(self) -> _Pairs:
        return self._pairs(self._firsts, two_periods=False)

    @cached_property
    def _of_two_periods(self) -> _Pairs:
        return self._pairs(self._seconds, two_periods=True)

    def _pairs(self, records: Ints, two_periods: bool) -> _Pairs:
        random = np.random.default_rng(0)  # the model belongs to the data, and not to a seed
        records = random.permutation(records)[:MAX_PAIRS]
        seen, features = self._timelines.values, self._timelines.features
        values, later = seen[records], seen[records + 1][:, self._columns]
        positions = features  # of each column of `values`, in a row followed by `previous`
        if two_periods:
            values = np.hstack([values, seen[records - 1][:, self._columns]])
            positions = np.append(features, len(self._schema.names) + np.arange(len(self.features)))
            features = np.append(features, self.features)
        specs = [self._schema.features[at] for at in features]
        axes = fit_axes(values, specs, self._columns, later)
        neighbours = Index.of(axes.place(values, random.random(len(records))))
        changes = np.stack([values[:, self._columns], later], axis=-1)
        return _Pairs(axes._replace(columns=positions[axes.columns]), neighbours, changes)

    def _follow(self, before: Floats, after: Floats) -> Floats:
        """Update the linked features that have no observed change of their own."""
        schema = self._schema
        for link in schema.links:
            if not isinstance(link, Ratio | Sum | RisesWith) or link.feature in self.features:
                continue
            known = schema.known(after)
            if not isinstance(link, Ratio):
                known &= schema.known(before)
            with np.errstate(divide="ignore", invalid="ignore"):
                value = consequences([link], before, after, known)[link.feature]
            codes = schema.features[link.feature].codes
            undefined = known[:, link.feature] & (~np.isfinite(value) | np.isin(value, codes))
            after[:, link.feature] = value
            after[undefined] = before[undefined]
        return after


_shared = lru_cache(maxsize=3)(NaturalChange)


def learned(dataset: Dataset, timelines: Timelines) -> NaturalChange:
    """One model for all the worlds of a process that have the same data."""
    gaps = np.flatnonzero(np.isnan(dataset.people.rows).any(axis=0))
    return _shared(dataset.schema, timelines, tuple(gaps.tolist()))


def _describe(schema: Schema, at: int, now: Floats, later: Floats) -> tuple[bool, float, float]:
    """Whether a feature takes next values, and how low and high natural change may take it."""
    feature = schema.features[at]
    if feature.levels:
        return True, -np.inf, np.inf
    amounts = np.isfinite([now, later]) & ~np.isin([now, later], feature.codes)
    seen = np.unique(np.append(np.array([now, later])[amounts], feature.span))
    moved = amounts.all(axis=0) & (now != later)
    # Months late is a status: where it goes is surer than how far. Years in a job is a number.
    few = feature.kind == "integer" and len(seen) <= _MOST_STATUSES and moved.any()
    is_status = few and later[moved].var() < (later - now)[moved].var()
    lower, upper = feature.bounds or (seen[0], seen[-1])
    if feature.kind == "integer":
        lower, upper = np.ceil(lower), np.floor(upper)
    return bool(is_status), lower, upper


@compiled
def _take_changes(
    codes: Floats, changing: _Changing, rows: Floats, who: Ints, changes: Floats, exempt: Mask
) -> None:
    """A value that is missing or a special code is no amount, so it has no difference."""
    features, jumps, lower, upper, may_be_missing = changing
    for at, i in enumerate(who):
        for c, f in enumerate(features):
            own, was, becomes = rows[i, f], changes[at, c, 0], changes[at, c, 1]
            if exempt[i, f] or was == becomes or (np.isnan(was) and np.isnan(becomes)):
                continue
            if np.isnan(was + becomes) and not may_be_missing[c]:
                continue
            has_amount, had_amount = not np.isnan(own), not np.isnan(was)
            gets_amount = not np.isnan(becomes)
            for place in range(codes.shape[1]):
                has_amount &= own != codes[f, place]
                had_amount &= was != codes[f, place]
                gets_amount &= becomes != codes[f, place]
            if not gets_amount:
                rows[i, f] = becomes
                continue
            new = becomes if jumps[c] or not had_amount else on_grid(own, becomes - was)
            if has_amount:  # nobody is forced inside a bound
                new = min(max(new, min(lower[c], own)), max(upper[c], own))
            elif had_amount:
                continue
            else:
                new = min(max(new, lower[c]), upper[c])
            for place in range(codes.shape[1]):
                if new == codes[f, place]:  # by arithmetic, and not because the pair got it
                    new = own
            rows[i, f] = new
