"""Principal reasons: what lenders send today in place of advice."""

import math
from typing import ClassVar, NamedTuple

import numpy as np

from abm_recourse.arrays import Floats, Ints, Mask
from abm_recourse.data.features.links import Ratio
from abm_recourse.data.features.schema import Schema, changed
from abm_recourse.generators.base import Generator
from abm_recourse.generators.problem import Problem
from abm_recourse.settings import Count, OpenShare

_FEWEST = 20  # people behind the reference, where so many pass
_NOISE = 1e-4  # in log-odds: a smaller shortfall may be rounding error


class Typical(NamedTuple):
    """One feature among those just above the bar, as values that a row can hold."""

    values: Floats
    shares: Floats

    @property
    def mean(self) -> float:
        return float(self.values @ self.shares) if len(self.values) else np.nan


class Explanation(NamedTuple):
    typical: list[Typical]  # for each feature
    gains: list[Floats]  # for each feature: what each typical value adds, as (person, value)
    shortfalls: Floats  # (person, feature), in log-odds
    ranked: Ints  # (person, place): the features given as reasons, the gravest first; then -1
    withheld: Mask  # for whom a feature that may not be named would have been among them


class Reasons(Generator):
    """The features on which a score falls furthest short of those just above the bar.

    This is one of the two methods in comment 9(b)(2)-5 to the US Regulation B. A feature's
    shortfall is what the score would gain with the reference's mean in its place. A frozen feature
    counts too, and a history counts as one. The person moves the others towards the reference, as
    far as the rules allow. That need not be enough, so it is no promise.

    Args:
        count: The most reasons that one person is given.
        share: The reference is this share of the step-0 rows that pass: those nearest the bar.
    """

    count: Count = 4
    share: OpenShare = 0.1

    promises: ClassVar[bool] = False

    def explain(self, problem: Problem) -> Explanation:
        """Each person's reasons, with the figures behind them."""
        schema = problem.schema
        reference = self._just_above(problem)
        known = schema.known(reference)
        typical = [_typical(schema, f, reference[known[:, f], f]) for f in range(known.shape[1])]
        margins = problem.margin(problem.rows)
        gains = [_gains(problem, margins, f, x.values) for f, x in enumerate(typical)]
        each = [gain @ x.shares for gain, x in zip(gains, typical, strict=True)]
        shortfalls = np.column_stack(each)

        weights = shortfalls.copy()
        for newest, *older in schema.histories:
            weights[:, newest] += weights[:, older].sum(axis=1)
            weights[:, older] = 0
        ranked = _largest(np.where(problem.disclosed, weights, 0), self.count)
        withheld = (ranked != _largest(weights, self.count)).any(axis=1)
        return Explanation(typical, gains, shortfalls, ranked, withheld)

    def propose(self, problem: Problem) -> Floats:
        found = self.explain(problem)
        rows = problem.rows
        goals = _goals(problem, found)
        levers = np.arange(rows.shape[1])  # what a person works on, for each reason
        for link in problem.schema.links:
            if isinstance(link, Ratio):
                levers[link.feature] = link.sources[0]
                goals[:, link.feature] *= rows[:, link.sources[1]]

        # One reason at a time, so that under `max_features` the gravest come first.
        wanted = rows.copy()
        for reason in found.ranked.T:
            moved = changed(rows, wanted) & problem.schema.mutable
            has_room = moved.sum(axis=1) < problem.schema.rules.max_features
            who = np.flatnonzero((reason >= 0) & has_room)
            who = who[~moved[who, levers[reason[who]]]]
            who = who[found.shortfalls[who, reason[who]] > 0]  # a history's present may be fine
            wanted[who, levers[reason[who]]] = goals[who, reason[who]]
            wanted = problem.enforce(wanted)
        return wanted

    def _just_above(self, problem: Problem) -> Floats:
        margins = problem.margin(problem.reference.rows)
        passing = np.sort(margins[margins > 0])
        nearest = passing[: max(math.ceil(self.share * len(passing)), _FEWEST)]
        # Equal scores are in or out together, so that the order of the rows does not matter.
        just_above = (margins > 0) & (margins <= nearest.max(initial=0))
        return problem.reference.rows.compress(just_above, axis=0)


def _typical(schema: Schema, feature: int, column: Floats) -> Typical:
    """A category's mean is a mixture of its levels, and a whole number's of its two neighbours."""
    if not len(column):
        return Typical(np.empty(0), np.empty(0))
    if schema.features[feature].levels:
        levels, counts = np.unique(column, return_counts=True)
        return Typical(levels, counts / len(column))
    mean = float(column.mean())
    if schema.features[feature].kind == "integer" and (part := mean % 1):
        return Typical(math.floor(mean) + np.arange(2.0), np.array([1 - part, part]))
    return Typical(np.array([mean]), np.ones(1))


def _gains(problem: Problem, margins: Floats, feature: int, values: Floats) -> Floats:
    gains = np.zeros((len(margins), len(values)))
    for at, value in enumerate(values):
        rows = problem.rows.copy()
        rows[:, feature] = value
        gains[:, at] = problem.margin(rows) - margins
    return np.nan_to_num(gains)


def _largest(weights: Floats, count: int) -> Ints:
    order = np.argsort(-weights, axis=1, kind="stable")[:, :count]
    return np.where(np.take_along_axis(weights, order, axis=1) > _NOISE, order, -1)


def _goals(problem: Problem, found: Explanation) -> Floats:
    """A number's mean. For a category, the commonest level that is better and may be taken."""
    schema = problem.schema
    low, high = schema.box(problem.rows)
    goals = np.tile([x.mean for x in found.typical], (len(problem.rows), 1))
    for f in np.flatnonzero(~schema.numeric):
        levels, shares = found.typical[f]
        if not len(levels):
            continue
        better = (found.gains[f] > _NOISE) & schema.rules.permitted[f, levels.astype(int)]
        within = levels.clip(low[:, f, None], high[:, f, None])
        if not schema.features[f].ranked:  # an ordered one can be taken part of the way
            better &= within == levels
        better &= within != problem.rows[:, f, None]
        best = within[np.arange(len(within)), (better * shares).argmax(axis=1)]
        goals[:, f] = np.where(better.any(axis=1), best, problem.rows[:, f])
    return goals
