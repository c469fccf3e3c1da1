"""Advice in round numbers, which is still permitted and accepted, and takes no longer."""

import math

import numpy as np

from abm_recourse.arrays import Floats, Ints, Mask
from abm_recourse.data.features.calendar import steps_needed
from abm_recourse.data.features.schema import changed
from abm_recourse.generators.base import Generator
from abm_recourse.generators.problem import MARGIN, Problem
from abm_recourse.simulation.lender.outlook import Outlook

_MOST_ADDED = 0.25  # of the size of a change
_KEPT = 0.9  # of the room above the bar, which a robust generator leaves on purpose
_POWERS = 9  # of ten, through which ever finer units are tried


class Rounder:
    def __init__(
        self, outlook: Outlook, generator: Generator, problem: Problem, horizon: int
    ) -> None:
        self._fewest_steps = horizon if problem.schema.histories else 1
        self._outlook = outlook
        self._generator = generator
        self._problem = problem
        self._schema = problem.schema

    def scores(self, row: Floats, advised: Floats) -> Floats:
        """Of some `advised` rows for the person at `row`, as the lender foresees them."""
        before = np.tile(row, (len(advised), 1))
        judged = self._outlook.judged(before, advised)
        if self._generator.knows_causes:
            judged = self._outlook.encoding.schema.carry_out(self._outlook.ahead(before), judged)
        return self._problem.classifier.score(judged)

    def steps(self, row: Floats, advised: Floats) -> Ints:
        """How long each of those rows takes to reach, and to count."""
        return np.maximum(steps_needed(self._schema, row[None], advised), self._fewest_steps)

    def rounded(self, row: Floats, advised: Floats) -> Floats:
        """Each number as round as it can be. One that has a `step` changes by a round amount."""
        schema = self._schema
        room = self.scores(row, advised[None])[0] - self._problem.bar
        floor = self._problem.bar + max(_KEPT * room, min(room, MARGIN))
        moved = np.flatnonzero(changed(row, advised) & schema.mutable & schema.numeric)
        free = [f for f in moved.tolist() if not schema.features[f].step]
        due = self.steps(row, advised[None])[0]
        best = advised
        # Twice, as what one number gains may let another, which is at its limit, give way.
        for f in free * (2 if len(free) > 1 else 1):
            values = _round_values(row[f], advised[f], schema.features[f].kind == "integer")
            tried = np.tile(best, (len(values), 1))
            tried[:, f] = values
            tried = schema.follow(np.tile(row, (len(values), 1)), tried)
            tried = tried[self._permitted(row, tried) & (tried[:, f] == values)]
            tried = tried[self.steps(row, tried) <= due]
            if len(tried) and self._generator.promises:
                tried = tried[self.scores(row, tried) >= floor]
            best = tried[0] if len(tried) else best
        return best

    def _permitted(self, row: Floats, advised: Floats) -> Mask:
        before = np.tile(row, (len(advised), 1))
        judged = self._outlook.judged(before, advised)
        nearest = self._outlook.encoding.enforce(self._outlook.ahead(before), judged)
        return np.asarray(~(changed(nearest, advised) & self._schema.mutable).any(axis=1))


def _round_values(old: float, new: float, whole: bool) -> Floats:
    """Values near `new`, the roundest first; of two as round, the further from `old`."""
    if whole and old % 1:  # someone new with a fraction keeps it, as changes are whole
        return old + _round_values(0, round(new - old), whole)
    widest = abs(new - old) * _MOST_ADDED
    top = math.floor(math.log10(widest))
    values = []
    for power in range(top, top - _POWERS, -1):
        for unit in (5 * 10.0**power, 10.0**power):
            if unit <= widest and (unit >= 1 or not whole):
                units = round(new / unit, 9)  # so that a round value stays where it is
                ends = [math.ceil(units), math.floor(units)][:: 1 if new > old else -1]
                values += [round(end * unit, -power) for end in ends]
    return np.array([*values, new])
