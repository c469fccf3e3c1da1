"""The cheapest advice on a sum of bins, by a dynamic programme over the tree search's options."""

import numpy as np

from abm_recourse.arrays import Floats, Ints, Mask, compiled
from abm_recourse.classifiers.reading.leaves import Edges, Leaves
from abm_recourse.generators.base import Proposal
from abm_recourse.generators.problem import MARGIN, SAFE, Problem
from abm_recourse.generators.trees.options import (
    Links,
    Options,
    Units,
    follow,
    list_options,
    people_for,
    prepare,
)


def cheapest_bins(leaves: Leaves, problem: Problem) -> Proposal | None:
    """`leaves` has one for each cell. None if features' gains do not add up, because of a link."""
    links, units, options = prepare(leaves, problem.encoding)
    acted = np.repeat(units.price > 0, np.diff(links.of_feature))
    entwined = any(problem.schema.mutable[list(pair)].all() for pair in problem.schema.orders)
    if entwined or np.bincount(links.moved[acted]).max(initial=0) > 1:
        return None
    people = people_for(leaves, units, problem)
    most = problem.schema.rules.max_features
    points, margins = leaves.values[:, 0].copy(), problem.margin(problem.rows)
    infeasible = _solve_each((leaves.edges, links, units, options), points, people, margins, most)
    return Proposal(people[0], infeasible)


@compiled
def _solve_each(
    card: tuple[Edges, Links, Units, Options],
    points: Floats,
    people: tuple[Floats, Mask, Ints, Floats, Floats],
    margins: Floats,
    most: int,
) -> Mask:
    """Turn each person's row into their advice, and say who has none."""
    edges, links, units, options = card
    rows, known, cells, low, high = people
    infeasible = np.zeros(len(rows), dtype=np.bool_)
    gains, chosen = np.zeros(len(options.cell)), options.home.copy()
    for i in range(len(rows)):
        row, own = rows[i], cells[i]
        person, start = (row.copy(), known[i]), _total(points, own)
        list_options(edges, links, units, options, person, (low[i], high[i]), row, own)
        for f, home in enumerate(options.home):
            for at in range(options.low[f], options.high[f] + 1):
                row[f], own[f] = options.value[at], options.cell[at]
                defined = follow(links, edges.first, edges.lowest, person, row, own, f)
                gains[at] = _total(points, own) - start if defined else 0.0
            row[f], own[f] = options.value[home], options.cell[home]
            follow(links, edges.first, edges.lowest, person, row, own, f)
        # Aim safely past the margin, but give up only if even the margin is out of reach.
        infeasible[i] = not (
            _cheapest(options, gains, SAFE - margins[i], most, chosen)
            or _cheapest(options, gains, MARGIN - margins[i], most, chosen)
        )
        for f, at in enumerate(chosen):
            row[f] = options.value[at]
    return infeasible


@compiled
def _total(points: Floats, cells: Ints) -> float:
    total = 0.0
    for cell in cells:
        total += points[cell]
    return total


@compiled
def _cheapest(options: Options, gains: Floats, need: float, most: int, chosen: Ints) -> bool:
    """Fill `chosen` with an option for each feature, if at most `most` changes can gain `need`.

    Features are taken in turn. A plan is kept only while it could still end cheapest, and while no
    other is at least as good in cost, in gain and in the number of changes.
    """
    count = len(chosen)
    within_reach = np.zeros(count + 1)  # by the features from each one on
    for f in range(count - 1, -1, -1):
        chosen[f] = options.home[f]
        for at in range(options.low[f], options.high[f] + 1):
            within_reach[f] = max(within_reach[f], within_reach[f + 1] + gains[at])
    if need <= 0:
        return True
    steps = [(0, 0, 0)]  # a feature, its option, and the step before; the first is no change
    plans = [(0.0, need, 0, 0)]  # cost, what is still needed, changes that count, the last step
    best, last = np.inf, 0
    for f in range(count):
        grown = plans.copy()
        for cost, lack, changes, step in plans:
            for at in range(options.low[f], options.high[f] + 1):
                if changes < most and gains[at] > 0 and cost + options.cost[at] < best:
                    steps.append((f, at, step))
                    if gains[at] >= lack:
                        best, last = cost + options.cost[at], len(steps) - 1
                    elif lack - gains[at] <= within_reach[f + 1]:
                        counted = changes + (most < count)
                        grown.append(
                            (cost + options.cost[at], lack - gains[at], counted, len(steps) - 1)
                        )
        grown.sort()
        plans.clear()
        least = np.full(most + 1, np.inf)  # still needed by any cheaper plan, by its changes
        for plan in grown:
            cost, lack, changes, _ = plan
            if cost < best and lack <= within_reach[f + 1] and lack < least[changes]:
                plans.append(plan)
                for more in range(changes, most + 1):
                    least[more] = min(least[more], lack)
    while last:
        f, at, last = steps[last]
        chosen[f] = at
    return bool(best < np.inf)
