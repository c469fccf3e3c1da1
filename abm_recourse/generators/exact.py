"""The cheapest advice for a linear classifier, after Ustun, Spangher and Liu (2019)."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, milp

from abm_recourse.arrays import Floats, Ints
from abm_recourse.classifiers.base import Classifier
from abm_recourse.data.dataset import Dataset
from abm_recourse.data.links import Link
from abm_recourse.generators.base import Generator, Proposal
from abm_recourse.generators.problem import MARGIN, SAFE, Problem
from abm_recourse.settings import InputError

_INFEASIBLE = 2  # milp's status


class Exact(Generator):
    """One mixed-integer programme a person, which gives the optimum or proves that there is none.

    The paper has a grid of actions and a cost in percentiles; ours has the rules and the cost
    that every generator here has. The optimum is exact to 0.01% of its cost.
    """

    def _obstacle(self, classifier: Classifier, dataset: Dataset) -> str | None:
        if not classifier.linear:
            return f"needs a linear classifier, and {classifier.kind} is not"
        if len(dataset.classes) > 2:
            return "needs a target with two labels, as the score of more is not linear"
        schema = dataset.schema
        moving = schema.mutable.copy()
        for link in schema.links:
            moving[link.feature] = moving[list(link.sources)].any()
            if moving[link.feature] and not link.linear:
                name = schema.names[link.feature]
                if any(link.feature in history for history in schema.histories):
                    return f"cannot follow {name!r}, as it takes a history only with a horizon of 1"
                return f"cannot follow {name!r}, as it is not linear in what it follows from"
        return None

    def propose(self, problem: Problem) -> Proposal:
        weights, margins = _weights(problem), problem.margin(problem.rows)
        low, high = problem.schema.box(problem.rows)
        rows, infeasible = problem.rows.copy(), np.zeros(len(margins), dtype=bool)
        for i, row in enumerate(rows):
            moves = list(_moves(problem, weights, row, low[i], high[i]))
            # Aim safely past the margin, but give up only if even the margin is out of reach.
            for aim in (SAFE, MARGIN):
                amounts, infeasible[i] = _solve(problem, weights, row, moves, aim - margins[i])
                if amounts is not None:
                    for move, amount in zip(moves, amounts, strict=True):
                        row[move.feature] += move.change * amount
                    break
        return Proposal(rows, infeasible)


def _weights(problem: Problem) -> Floats:
    """The score's slope in each encoded column, read off by moving one feature at a time."""
    encoding, people = problem.encoding, problem.reference.rows[:500]
    features, owner = problem.schema.features, encoding.owner
    base = np.array([feature.span[0] for feature in features])
    base = np.where(problem.schema.numeric, np.rint(encoding.centre), base)
    base = np.where(problem.schema.known(base), base, [f.span[0] for f in features])
    probes = np.tile(base, (len(owner), 1))
    for column, f in enumerate(owner):
        ends = features[f].bounds or features[f].span
        ends = features[f].span if {*ends} & {*features[f].codes} else ends
        far = max(ends, key=lambda end: abs(end - base[f]))
        one_hot = problem.schema.rules.levels[f]
        probes[column, f] = column - encoding.first[f] if one_hot else far
    sizes = (encoding.encode(probes) - encoding.encode(base)).diagonal()
    weights = (problem.margin(probes) - problem.margin(base[None])) / np.where(sizes, sizes, 1)

    # A proof is only as good as its premise, and a pipeline may hide a curve.
    known = problem.schema.known(people)
    others = np.where(known & known[::-1], people[::-1], people)
    terms = (encoding.encode(others) - encoding.encode(people))[:, : len(owner)] * weights
    errors = np.abs(problem.margin(others) - problem.margin(people) - terms.sum(axis=1))
    if (errors > 1e-3 * (1 + np.abs(terms).sum(axis=1))).any():
        raise InputError("exact needs a score that is linear in each number, and this one is not")
    return np.asarray(weights)


class _Move(NamedTuple):
    """A way to change a feature, by up to `room` units. The rest are for one unit."""

    feature: int
    change: float
    gain: float
    cost: float
    room: float
    whole: bool


def _moves(
    problem: Problem, weights: Floats, row: Floats, low: Floats, high: Floats
) -> Iterator[_Move]:
    encoding, rules = problem.encoding, problem.schema.rules
    sources = {source for link in problem.schema.links for source in link.sources}
    for f in np.flatnonzero(low < high).tolist():
        first, price, scale = encoding.first[f], encoding.prices[f], encoding.scale[f]
        if rules.levels[f]:
            levels = np.arange(int(low[f]), int(high[f]) + 1)
            levels = levels[rules.permitted[f, levels]]
            gains = weights[first + levels] - weights[first + int(row[f])]
            if gains.max(initial=0) > 0:  # every level costs the same, so only the best matters
                yield _Move(f, levels[gains.argmax()] - row[f], gains.max(), price, 1, True)
            continue
        unit, whole = rules.step[f] or scale, bool(rules.step[f])
        for change, end in ((unit, high[f]), (-unit, low[f])):
            gain, room = weights[first] * change / scale, (end - row[f]) / change
            if room > 0 and (gain > 0 or (change > 0 and f in sources)):
                room = np.rint(room) if whole else room
                yield _Move(f, change, gain, price * unit / scale, room, whole)


def _solve(
    problem: Problem, weights: Floats, row: Floats, moves: list[_Move], need: float
) -> tuple[Floats | None, bool]:
    """The units of each move, if any gain `need`; and whether it is proven that none do.

    The variables are each move's units, whether each is used, and each link's rise.
    """
    if not moves:
        return None, True
    schema, encoding, count = problem.schema, problem.encoding, len(moves)
    feature, change, gain, cost, room, whole = map(np.array, zip(*moves, strict=True))
    known = schema.known(row)
    links = [link for link in schema.links if link.linear and known[link.feature]]
    linked = [link.feature for link in links]
    if not links:  # no move need go further than would do alone, and tight bounds solve cleanly
        room = np.minimum(room, np.ceil(max(need, MARGIN) / gain))
    units, used, rises = np.split(np.eye(2 * count + len(links)), [count, 2 * count])
    rise_gains = weights[encoding.first[linked]] / encoding.scale[linked]
    rounded = np.array([link.whole for link in links], dtype=bool)

    # In thousandths, as the solver's tolerance is absolute.
    rules = [LinearConstraint(1e3 * (gain @ units + rise_gains @ rises), lb=1e3 * need)]
    if links or schema.rules.max_features < count:
        rules += [
            LinearConstraint(units - room[:, None] * used, ub=0),
            LinearConstraint((np.unique(feature)[:, None] == feature) @ used, ub=1),
            LinearConstraint(used.sum(axis=0), ub=schema.rules.max_features),
        ]
    # For one unit of each variable, the change to the feature that it stands for.
    owners = np.concatenate([feature, np.full(count, -1), linked])
    changes = np.concatenate([change, np.zeros(count), np.ones(len(links))])
    for link, rise, slack in zip(links, rises, 0.4999 * rounded, strict=True):
        rules.append(LinearConstraint(rise - _response(link, owners, changes), -slack, slack))
    result = milp(
        cost @ units,
        constraints=rules,
        integrality=np.concatenate([whole, np.ones(count), rounded]).astype(int),
        bounds=Bounds(0, np.concatenate([room, np.ones(count), np.full(len(links), np.inf)])),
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
