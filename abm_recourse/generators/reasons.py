"""Principal reasons: what lenders send today in place of advice."""

import math
from typing import ClassVar, NamedTuple

import numpy as np

from abm_recourse.arrays import Floats, Ints, Mask
from abm_recourse.data.features.links import Ratio, Sum
from abm_recourse.data.features.schema import Schema, changed
from abm_recourse.generators.base import Generator
from abm_recourse.generators.problem import Problem
from abm_recourse.settings import Count, OpenShare

_FEWEST = 20  # people behind the reference, where so many pass
_NOISE = 1e-4  # in log-odds: a smaller shortfall may be rounding error
_PRINCIPAL = 0.1  # of all of a person's shortfalls, from which a perverse one cannot be passed over
_WILD = 20  # interquartile ranges. A value so far out is taken for an error, and left out of a mean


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
    weights: Floats  # the same as reasons: with a history as one, and none that is perverse
    ranked: Ints  # (person, place): the features given as reasons, the gravest first; then -1
    withheld: Mask  # for whom a feature that may not be named would have been among them
    perverse: Ints  # by person: a principal reason whose value cannot be bettered, or -1


class Reasons(Generator):
    """The features on which a score falls furthest short of those just above the bar.

    This is one of the two methods in comment 9(b)(2)-5 to the US Regulation B. A feature's
    shortfall is what the score would gain with the reference's mean in its place. A frozen feature
    counts too, and a history counts as one. A value that cannot be bettered is never a reason. The
    person moves towards the reference, as far as the rules allow. That need not be enough, so it is
    no promise.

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

        counted = shortfalls * _counts(problem)
        at_best = _at_best(problem, typical) & (counted > 0)
        weights = _by_history(problem, np.where(at_best, 0, counted))
        ranked = _largest(np.where(problem.disclosed, weights, 0), self.count)
        withheld = (ranked != _largest(weights, self.count)).any(axis=1)

        plain = _by_history(problem, counted).clip(min=0)
        odd = np.where(weights > _NOISE, 0, plain)
        least = np.sort(plain, axis=1)[:, -self.count :][:, 0]
        principal = odd.max(axis=1) >= np.maximum(least, _PRINCIPAL * plain.sum(axis=1))
        perverse = np.where(principal & (odd.max(axis=1) > _NOISE), odd.argmax(axis=1), -1)
        return Explanation(typical, gains, shortfalls, weights, ranked, withheld, perverse)

    def propose(self, problem: Problem) -> Floats:
        found = self.explain(problem)
        rows = problem.rows
        goals = _goals(problem, found)
        levers = np.arange(rows.shape[1])  # what a person works on, for each reason
        for link in problem.schema.links:
            if isinstance(link, Ratio):
                levers[link.feature] = link.sources[0]
                goals[:, link.feature] *= rows[:, link.sources[1]] / link.factor
            elif isinstance(link, Sum):
                at = problem.schema.mutable[list(link.sources)].argmax()
                levers[link.feature] = source = link.sources[at]
                change = (goals[:, link.feature] - rows[:, link.feature]) / link.weights[at]
                goals[:, link.feature] = rows[:, source] + change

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
    low, high = np.quantile(column, [0.25, 0.75])
    far = _WILD * (high - low) or np.inf
    mean = float(column[(column >= low - far) & (column <= high + far)].mean())
    if schema.features[feature].kind == "integer" and (part := mean % 1):
        return Typical(math.floor(mean) + np.arange(2.0), np.array([1 - part, part]))
    return Typical(np.array([mean]), np.ones(1))


def _at_best(problem: Problem, typical: list[Typical]) -> Mask:
    """The values that are as good as the reference's, by the way that their feature is better.

    Where nobody has said which way that is: a level, or an end of a range, where people do better.
    """
    schema = problem.classifier.encoding.schema
    rows = np.where(problem.known, problem.rows, np.nan)
    ahead = schema.merits * (rows - [x.mean for x in typical])
    best = (schema.merits != 0) & (ahead >= 0)
    for f in np.flatnonzero(schema.merits == 0):
        feature = schema.features[f]
        for value in range(len(feature.levels)) or feature.span:
            if (theirs := rows[:, f] == value).any():
                best[theirs, f] = _fare(problem, problem.reference.rows[:, f] == value) > 1
    return np.asarray(best)


def _counts(problem: Problem) -> Mask:
    """To have no record, as of a late payment, counts only if such people clearly do worse."""
    counts, unknown = problem.known, ~problem.schema.known(problem.reference.rows)
    in_histories = {f for history in problem.schema.histories for f in history}
    for f in np.flatnonzero(~counts.all(axis=0)).tolist():
        counts[:, f] |= f not in in_histories and _fare(problem, unknown[:, f]) < -2
    return counts


def _fare(problem: Problem, some: Mask) -> float:
    """How much better than the others some of the reference do, in standard errors."""
    good = problem.reference.favourable
    if min(some.sum(), (~some).sum()) < _FEWEST or not good.std():
        return 0.0
    error = good.std() * np.sqrt(1 / some.sum() + 1 / (~some).sum())
    return float((good[some].mean() - good[~some].mean()) / error)


def _by_history(problem: Problem, shortfalls: Floats) -> Floats:
    """A history's are added up in its newest value."""
    weights = shortfalls.copy()
    for newest, *older in problem.schema.histories:
        weights[:, newest] += weights[:, older].sum(axis=1)
        weights[:, older] = 0
    return weights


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
