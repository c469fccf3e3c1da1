"""The cheapest advice for a linear or binned score, after Ustun, Spangher and Liu (2019)."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, milp

from abm_recourse.arrays import Floats, Ints
from abm_recourse.classifiers.base import Classifier, Fitted
from abm_recourse.classifiers.reading.scorecard import (
    Bins,
    Terms,
    may_be_additive,
    moving_features,
    read_terms,
)
from abm_recourse.data.dataset import Dataset
from abm_recourse.data.features.links import Link
from abm_recourse.generators.base import Generator, Proposal
from abm_recourse.generators.problem import MARGIN, SAFE, Problem
from abm_recourse.generators.scorecard import cheapest_bins
from abm_recourse.generators.solver_output import silenced
from abm_recourse.generators.trees.options import finest, stepped

_INFEASIBLE = 2  # milp's status


class Exact(Generator):
    """The optimum, or proof that there is none (after Ustun et al. 2019).

    The score must be a sum over the features, each linear or in bins. Bins alone take a dynamic
    programme. Any slope takes a mixed-integer programme for each person, whose optimum is exact to
    0.01% of its cost. The paper has a grid of actions and a cost in percentiles; ours has the rules
    and the cost that every generator here has.
    """

    def _obstacle(self, classifier: Classifier, dataset: Dataset) -> str | None:
        if not classifier.linear and not may_be_additive(classifier):
            return f"needs a linear classifier or a scorecard, and {classifier.kind} is neither"
        if len(dataset.classes) > 2:
            return "needs a target with two labels, as the score of more is not linear"
        schema = dataset.schema
        moving = moving_features(schema)
        for link in schema.links:
            if moving[link.feature] and not link.linear:
                name = schema.names[link.feature]
                if any(link.feature in history for history in schema.histories):
                    return f"cannot follow {name!r}, as it takes a history only with a horizon of 1"
                return f"cannot follow {name!r}, as it is not linear in what it follows from"
        return None

    def _try(self, fitted: Fitted, rows: Floats) -> None:
        read_terms(fitted, rows, fitted.encoding.schema)

    def propose(self, problem: Problem) -> Proposal:
        problem = replace(problem, classifier=problem.classifier.for_advice)
        terms = read_terms(problem.classifier, problem.reference.rows, problem.schema)
        if terms.leaves and (proposal := cheapest_bins(terms.leaves, problem)):
            return proposal
        margins, known = problem.margin(problem.rows), problem.known
        low, high = problem.schema.box(problem.rows)
        rows, infeasible = problem.rows.copy(), np.zeros(len(margins), dtype=bool)
        for i, row in enumerate(rows):
            links = [x for x in problem.schema.links if x.linear and known[i, x.needs].all()]
            orders = [x for x in problem.schema.orders if known[i, list(x)].all()]
            orders = [(less, more) for less, more in orders if row[less] <= row[more]]
            ties = _Ties(links, [x for x in orders if (low[i] < high[i])[list(x)].all()])
            moves = list(_moves(problem, terms, ties, row, low[i], high[i]))
            # Aim safely past the margin, but give up only if even the margin is out of reach.
            for aim in (SAFE, MARGIN):
                amounts, infeasible[i] = _solve(problem, terms, ties, row, moves, aim - margins[i])
                if amounts is not None:
                    for move, amount in zip(moves, amounts, strict=True):
                        row[move.feature] += move.change * amount
                        if amount and move.goal is not None:
                            row[move.feature] = move.goal
                    break
        return Proposal(rows, infeasible)


class _Ties(NamedTuple):
    """What binds one person's features together."""

    links: list[Link]
    orders: list[tuple[int, int]]  # in which both can move. The box keeps the others

    @property
    def features(self) -> set[int]:
        return {f for members in (*(x.needs for x in self.links), *self.orders) for f in members}


class _Move(NamedTuple):
    """A way to change a feature, by up to `room` units. The rest are for one unit."""

    feature: int
    change: float
    gain: float
    cost: float
    room: float
    whole: bool
    goal: float | None = None  # in a bin, as adding the change might just miss it


def _moves(
    problem: Problem, terms: Terms, ties: _Ties, row: Floats, low: Floats, high: Floats
) -> Iterator[_Move]:
    encoding, rules, weights = problem.encoding, problem.schema.rules, terms.weights
    tied = ties.features
    for f in np.flatnonzero(low < high).tolist():
        first, price, scale = encoding.first[f], encoding.prices[f], encoding.scale[f]
        if rules.levels[f]:
            levels = np.arange(int(low[f]), int(high[f]) + 1)
            levels = levels[rules.permitted[f, levels]]
            gains = weights[first + levels] - weights[first + int(row[f])]
            if gains.max(initial=0) > 0:  # every level costs the same, so only the best matters
                yield _Move(f, levels[gains.argmax()] - row[f], gains.max(), price, 1, True)
            continue
        if f in terms.bins and f not in tied:
            gains, lowest, highest = _open_bins(problem, terms.bins[f], f, row[f], low[f], high[f])
            for gain, goal in zip(gains, np.clip(row[f], lowest, highest), strict=True):
                if gain > 0:
                    change = goal - row[f]
                    yield _Move(f, change, gain, price * abs(change) / scale, 1, True, goal)
            continue
        unit, whole = rules.step[f] or scale, bool(rules.step[f])
        for change, end in ((unit, high[f]), (-unit, low[f])):
            gain, room = weights[first] * change / scale, (end - row[f]) / change
            if room > 0 and (gain > 0 or f in terms.bins or f in tied):
                room = np.rint(room) if whole else room
                yield _Move(f, change, gain, price * unit / scale, room, whole)


def _open_bins(
    problem: Problem, bins: Bins, f: int, own: float, low: float, high: float
) -> tuple[Floats, Floats, Floats]:
    """For each bin that can be reached: its gain, and its lowest and highest permitted value."""
    step, fine = problem.schema.rules.step[f], finest(problem.encoding)[f]
    steps = np.floor((bins.cuts - own) / fine) - 2
    for at, cut in enumerate(bins.cuts):  # to the first step on or past the cut
        while stepped(own, step, fine, steps[at]) < cut:
            steps[at] += 1
    lowest = np.maximum([low, *(stepped(own, step, fine, x) for x in steps)], low)
    highest = np.minimum([*(stepped(own, step, fine, x - 1) for x in steps), high], high)
    is_open = (lowest <= highest) & ~np.isin(lowest, problem.schema.features[f].codes)
    return (bins.points - bins.of(own))[is_open], lowest[is_open], highest[is_open]


def _linked_bins(
    problem: Problem, terms: Terms, ties: _Ties, row: Floats
) -> Iterator[tuple[int, float, float, float]]:
    """The bins of tied features, as: feature, gain, and the least and most change."""
    low, high = (ends[0] for ends in problem.schema.box(row[None]))
    for link in ties.links:
        furthest = (high - low)[list(link.sources)] @ np.abs(getattr(link, "weights", [1.0])) + 1
        low[link.feature] -= furthest
        high[link.feature] += furthest
    for f in sorted(ties.features & terms.bins.keys()):
        # The solver is not exact, so whole steps get room, and other values keep off the edges.
        step = problem.schema.rules.step[f]
        room = step / 4 if step else -finest(problem.encoding)[f]
        open_bins = _open_bins(problem, terms.bins[f], f, row[f], low[f], high[f])
        for gain, lowest, highest in zip(*open_bins, strict=True):
            least, most = lowest - row[f] - room, highest - row[f] + room
            if lowest <= row[f] <= highest:
                least, most = min(least, 0), max(most, 0)
            yield f, gain, least, most


def _solve(
    problem: Problem, terms: Terms, ties: _Ties, row: Floats, moves: list[_Move], need: float
) -> tuple[Floats | None, bool]:
    """The units of each move, if any gain `need`; and whether it is proven that none do.

    The variables are each move's units, whether each is used, each link's rise, and which bin
    each feature of a link ends in.
    """
    if not moves:
        return None, True
    schema, encoding, count = problem.schema, problem.encoding, len(moves)
    feature, change, gain, cost, room, whole, _ = map(np.array, zip(*moves, strict=True))
    links, linked = ties.links, [link.feature for link in ties.links]
    if (
        not ties.features
    ):  # no move need go further than would do alone, and tight bounds solve cleanly
        room = np.minimum(room, np.ceil(max(need, MARGIN) / gain))
    bins = list(_linked_bins(problem, terms, ties, row))
    binned, bin_gains, least, most = np.array(bins).reshape(-1, 4).T
    sizes = [count, count, len(links), len(bins)]
    units, used, rises, ends_in = np.split(np.eye(sum(sizes)), np.cumsum(sizes)[:-1])
    rise_gains = terms.weights[encoding.first[linked]] / encoding.scale[linked]
    rounded = np.array([link.whole for link in links], dtype=bool)

    # In thousandths, as the solver's tolerance is absolute.
    gains = gain @ units + rise_gains @ rises + bin_gains @ ends_in
    rules = [LinearConstraint(1e3 * gains, lb=1e3 * need)]
    if ties.features or schema.rules.max_features < count or terms.bins:
        rules += [
            LinearConstraint(units - room[:, None] * used, ub=0),
            LinearConstraint((np.unique(feature)[:, None] == feature) @ used, ub=1),
            LinearConstraint(used.sum(axis=0), ub=schema.rules.max_features),
        ]
    # For one unit of each variable, the change to the feature that it stands for.
    owners = np.concatenate([feature, np.full(count, -1), linked, np.full(len(bins), -1)])
    changes = np.concatenate([change, np.zeros(count), np.ones(len(links)), np.zeros(len(bins))])
    for link, rise, slack in zip(links, rises, 0.4999 * rounded, strict=True):
        rules.append(LinearConstraint(rise - _response(link, owners, changes), -slack, slack))
    for less, more in ties.orders:
        closing = changes * (owners == less) - changes * (owners == more)
        rules.append(LinearConstraint(closing, ub=row[more] - row[less]))
    for f in np.unique(binned):
        own, moved = ends_in * (binned == f)[:, None], changes * (owners == f)
        rules += [
            LinearConstraint(own.sum(axis=0), 1, 1),
            LinearConstraint(moved - least @ own, lb=0),
            LinearConstraint(moved - most @ own, ub=0),
        ]
    flags = np.ones(count), np.ones(len(bins))
    with silenced():
        result = milp(
            cost @ units,
            constraints=rules,
            integrality=np.concatenate([whole, flags[0], rounded, flags[1]]).astype(int),
            bounds=Bounds(
                np.where(rises.any(axis=0), -np.inf, 0),
                np.concatenate([room, flags[0], np.full(len(links), np.inf), flags[1]]),
            ),
        )
    if result.x is None:
        return None, result.status == _INFEASIBLE
    amounts = np.where(whole, np.rint(result.x[:count]), result.x[:count])
    return np.where(amounts > 1e-7, amounts, 0.0), False


def _response(link: Link, owners: Ints, changes: Floats) -> Floats:
    """How much a linear link changes for each of `changes`, made to the feature in `owners`."""
    still = np.zeros(len(changes))
    moved = [changes * (owners == source) for source in link.sources]
    return np.asarray(link.value(still, [still] * len(moved), moved))
