"""Keeping the population's level, once natural change has run for as long as it was observed.

A trend of a few months says nothing about years. From then on people still change, but some of the
changes that would move the whole population are called off. How many is worked out on a sample that
gets no advice. So it is the same in every world, and does not undo what advice achieves.
"""

import threading
from functools import lru_cache, partial
from typing import Any

import numpy as np

from abm_recourse.arrays import Floats, Ints, Mask
from abm_recourse.data.dataset import Dataset
from abm_recourse.data.features.calendar import rolled
from abm_recourse.data.features.schema import Feature, Schema
from abm_recourse.data.timelines import Timelines
from abm_recourse.simulation.people.natural import DRAWS, Brake, NaturalChange
from abm_recourse.streams import Streams
from abm_recourse.user_objects import UserObject

_SAMPLE = 10_000  # people
_STAYS, _UP, _DOWN, _FIRST_STATE = range(4)  # kinds of change; the rest are into each state
_EXTENDING = threading.Lock()  # the dashboard's tabs share one sample


class Level:
    """For each step, feature and kind of change, the share of such changes that is called off."""

    def __init__(
        self, natural: NaturalChange, timelines: Timelines, schema: Schema, sample: UserObject
    ) -> None:
        self._natural = natural
        self._schema = schema
        self._rows, self._labels = sample.value
        self._span = int(np.ptp(timelines.periods))
        ageing = [at for at in natural.features if schema.numeric[at] and _only_ages(timelines, at)]
        self._held = np.setdiff1d(natural.features, ageing).astype(int).tolist()
        self._previous = natural.previous(self._rows)
        self._kept = self._rows  # the sample as the observed span left it
        self._called_off: list[dict[int, Floats]] = []  # from step 1

    def brake(self, step: int) -> Brake | None:
        """For `NaturalChange.next`. None within the span that was observed."""
        if step <= self._span:
            return None
        with _EXTENDING:
            while len(self._called_off) < step:
                self._advance()
        return partial(self._call_off, self._called_off[step - 1])

    def _advance(self) -> None:
        step = len(self._called_off) + 1
        shares: dict[int, Floats] = {}

        def balance(before: Floats, after: Floats, draws: Floats) -> Floats:
            for at in self._held:
                values = self._kept[:, at], before[:, at], after[:, at]
                shares[at] = _excess(self._schema.features[at], *values)
            return self._call_off(shares, before, after, draws)

        rows = rolled(self._schema, self._rows)
        draws = Streams(0).uniform("level", np.arange(_SAMPLE), step, (DRAWS,))
        brake = balance if step > self._span else None
        self._rows = self._natural.next(rows, self._previous, draws, None, self._labels, brake)
        self._previous = rows[:, self._natural.features]
        if step == self._span:
            self._kept = self._rows
        self._called_off.append(shares)

    def _call_off(
        self, shares: dict[int, Floats], before: Floats, after: Floats, draws: Floats
    ) -> Floats:
        for at, by_kind in shares.items():
            kinds = _kinds(self._schema.features[at], before[:, at], after[:, at])
            after[:, at] = np.where(draws < by_kind[kinds], before[:, at], after[:, at])
        return after


_shared = lru_cache(maxsize=3)(Level)


def shared_level(natural: NaturalChange, timelines: Timelines, dataset: Dataset) -> Level:
    """One for all the worlds of a process that have the same people."""
    some = np.linspace(0, len(dataset.people.rows), _SAMPLE, endpoint=False).astype(int)
    # It compares by content.
    sample = UserObject((dataset.people.rows[some], dataset.people.labels[some]))
    return _shared(natural, timelines, dataset.schema, sample)


def _only_ages(timelines: Timelines, feature: int) -> bool:
    """Whether it ticks like a clock, as an age or a remaining term does."""
    values = timelines.values[:, np.flatnonzero(timelines.features == feature)[0]]
    firsts = np.flatnonzero(timelines.continued()[:-1] & np.isfinite(np.diff(values)))
    changes = values[firsts + 1] - values[firsts]
    if not changes.any():
        return False
    # Months have 28 to 31 days, and a few people begin again, as in a new job.
    is_tick = np.isclose(changes, np.median(changes[changes != 0]), rtol=0.15, atol=0)
    if is_tick.sum() < 0.9 * np.count_nonzero(changes):
        return False
    ticks, sizes = firsts[is_tick], changes[is_tick]
    varies = np.ptp(sizes) > 1e-6 * np.abs(sizes).max() and np.ptp(values[ticks]) > 0
    grows_in_proportion = varies and abs(np.corrcoef(values[ticks], sizes)[0, 1]) > 0.5
    # An age in years rises every twelfth month. A count of loans may rise twice running.
    waits = np.diff(timelines.periods[ticks])[np.diff(timelines.people[ticks]) == 0]
    too_soon = waits < 0.7 / is_tick.mean()
    return not grows_in_proportion and too_soon.sum() <= 0.01 * len(ticks)


def _states(feature: Feature, values: Floats) -> Ints:
    """0 where a value is missing; else its level, or whether it is an amount or which code."""
    missing = np.isnan(values)
    if feature.levels:
        return np.where(missing, 0, np.nan_to_num(values) + 1).astype(int)
    states = np.where(missing, 0, 1)
    for place, code in enumerate(feature.codes):
        states[values == code] = 2 + place
    return states


def _amounts(feature: Feature, values: Floats) -> Mask:
    return np.asarray((_states(feature, values) == 1) & (not feature.levels))


def _kinds(feature: Feature, before: Floats, after: Floats) -> Ints:
    old, new = _states(feature, before), _states(feature, after)
    kinds: list[Any] = [_FIRST_STATE + new, _UP, _DOWN]
    return np.asarray(np.select([old != new, after > before, after < before], kinds, _STAYS))


def _excess(feature: Feature, kept: Floats, before: Floats, after: Floats) -> Floats:
    """By kind, the share of the changes without which the mean and each state's share are kept."""
    kinds = _kinds(feature, before, after)
    size = _FIRST_STATE + 2 + max(len(feature.levels), len(feature.codes))
    made = np.bincount(kinds, minlength=size).astype(float)
    excess = np.zeros(size)
    now, then = (
        np.bincount(_states(feature, x), minlength=size - _FIRST_STATE) for x in (after, kept)
    )
    excess[_FIRST_STATE:] = now - then
    amounts = [values[_amounts(feature, values)] for values in (after, kept)]
    if all(map(len, amounts)):
        gain = (amounts[0].mean() - amounts[1].mean()) * len(amounts[0])
        for kind, sign in ((_UP, 1), (_DOWN, -1)):
            made[kind] = np.abs(after - before)[kinds == kind].sum()
            excess[kind] = sign * gain
    return np.asarray(np.divide(excess, made, out=np.zeros(size), where=made > 0).clip(0, 1))
