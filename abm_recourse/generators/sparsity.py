"""Taking back changes that advice can do without."""

import numpy as np

from abm_recourse.arrays import Floats, Ints, Mask
from abm_recourse.generators.problem import SAFE, Problem

_BISECTIONS = 6


def undo_smallest_first(problem: Problem, rows: Floats) -> Floats:
    """Growing Spheres' pass: undo each change that is not needed, then shorten those that are.

    `rows` is (person, feature). Sizes are in scaled units.
    """
    sizes = problem.encoding.changes(problem.rows, rows)
    # Every change of category has size 1, so chance and not the order of columns settles ties.
    order = np.lexsort((problem.uniform("undo order", rows.shape[1]), sizes))
    rows = _retreat(problem, rows, order, allowed=True, floor=SAFE, bisections=0)
    return _retreat(problem, rows, order, allowed=True, floor=SAFE, bisections=_BISECTIONS)


def undo_small_changes(
    problem: Problem, rows: Floats, quantile: float, floor: Floats | float = SAFE
) -> Floats:
    """DiCE's pass: take back each change within its feature's limit, the widest limit first.

    `rows` is (person, option, feature), and f stays above `floor`. A `quantile` of 0 is no pass.
    """
    if not quantile:
        return rows
    limits = small_changes(problem, quantile)
    each = problem.subset(np.repeat(np.arange(len(rows)), rows.shape[1]))
    flat = rows.reshape(each.rows.shape)
    order = np.broadcast_to(np.argsort(-limits, kind="stable"), flat.shape)
    small = np.abs(flat - each.rows) <= limits
    floors = np.broadcast_to(floor, rows.shape[:2]).ravel()
    return _retreat(each, flat, order, small, floors, _BISECTIONS).reshape(rows.shape)


def small_changes(problem: Problem, quantile: float) -> Floats:
    """DiCE's limit for a number: a quantile of its distinct values' distances from their median.

    It is at most the median absolute deviation of all its values, or 1 where that is 0.
    """

    def limit(values: Floats) -> float:
        values = values[~np.isnan(values)]
        if not len(values):
            return 0.0
        most = np.median(_deviations(values)) or 1.0
        return float(min(np.quantile(_deviations(np.unique(values)), quantile), most))

    def limits() -> Floats:
        columns = problem.schema.without_codes(problem.reference.rows).T
        return np.where(problem.schema.numeric, [limit(x) for x in columns], 0.0)

    return problem.reference.once(f"small changes {quantile}", limits)


def _deviations(values: Floats) -> Floats:
    return np.asarray(np.abs(values - np.median(values)))


def _retreat(
    problem: Problem,
    rows: Floats,
    order: Ints,
    allowed: Mask | bool,
    floor: Floats | float,
    bisections: int,
) -> Floats:
    """Move the `allowed` features back, in each person's `order`, while f stays above `floor`.

    A number that cannot go all the way back goes as far as `bisections` can find.
    """
    rows = rows.copy()
    floors = np.broadcast_to(floor, len(rows))
    moved = (np.abs(rows - problem.rows) > 0) & problem.schema.mutable & allowed
    due = np.take_along_axis(moved, order, axis=1)
    turns = due.cumsum(axis=1) * due  # 1 at each person's first change, 2 at their second...
    for turn in range(1, turns.max(initial=0) + 1):
        todo, place = np.nonzero(turns == turn)
        feature = order[todo, place]
        too_far = problem.rows[todo, feature]  # at first; later, the nearest value that failed
        for attempt in range(1 + bisections):
            if not len(todo):
                break
            trial = rows[todo]
            cells = np.arange(len(todo)), feature
            trial[cells] = (trial[cells] + too_far) / 2 if attempt else too_far
            trial = problem.subset(todo).enforce(trial)
            valid = problem.margin(trial) >= floors[todo]
            rows[todo[valid]] = trial[valid]
            too_far = np.where(valid, too_far, trial[cells])
            if not attempt:
                left = ~valid & problem.schema.numeric[feature]
                todo, feature, too_far = todo[left], feature[left], too_far[left]
    return rows
