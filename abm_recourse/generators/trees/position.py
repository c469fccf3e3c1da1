"""A row among the leaves, with the gain of every single change always at hand.

For each leaf we count the features that rule it out. A leaf that none does is in the sum, and one
that a single feature does would be, if only that feature moved. A move visits just the leaves with
an edge on its way. Values are whole numbers, so nothing depends on the moves that came before.
"""

from typing import NamedTuple

import numpy as np

from abm_recourse.arrays import Ints, Mask
from abm_recourse.classifiers.reading.leaves import Edges
from abm_recourse.generators.trees.compiling import compiled_inner

# What a feature adds to the count of a leaf that it rules out: ONE and its own number, which names
# it when it is the only one; or FIXED, if it never moves.
ONE = 2**24
FIXED = 2**44


class Position(NamedTuple):
    cells: Ints  # by feature
    marks: Ints  # by feature: what it adds to a count
    counts: Ints  # by leaf
    values: Ints  # by leaf
    rises: Ints  # by cell: how the sum changes on stepping up into it, all else as it is
    total: Ints  # the sum, as an array of one


def nowhere(edges: Edges, values: Ints, moves: Mask) -> tuple[Edges, Position]:
    """The position in the spare cells, where no leaf is ruled out, and the edges that it needs."""
    kept = moves[edges.by_leaf[:, 2]]
    of_leaf = np.append(0, np.cumsum(kept))[edges.of_leaf]
    edges = edges._replace(of_leaf=of_leaf, by_leaf=edges.by_leaf.compress(kept, axis=0))
    rises = np.zeros(len(edges.owner), dtype=np.int64)
    cell, sign, _ = edges.by_leaf.T
    np.subtract.at(rises, cell, sign * np.repeat(values, np.diff(of_leaf)))
    marks = np.where(moves, ONE + np.arange(len(moves)), FIXED)
    counts = np.zeros(len(values), dtype=np.int64)
    total = values.sum(keepdims=True)
    return edges, Position(edges.first[1:] - 1, marks, counts, values, rises, total)


@compiled_inner
def move(edges: Edges, position: Position, f: int, cell: int) -> None:
    cells, marks, counts, values, rises, total = position
    by_cell, of_leaf, by_leaf = edges.by_cell, edges.of_leaf, edges.by_leaf
    way, mark = 1 if cell > cells[f] else -1, marks[f]
    start, end = edges.of_cell[min(cell, cells[f]) + 1], edges.of_cell[max(cell, cells[f]) + 1]
    cells[f] = cell
    for passed in range(end - start):
        edge = start + passed if way > 0 else end - 1 - passed
        leaf, sign = by_cell[edge, 0], by_cell[edge, 1] * way
        count = counts[leaf]
        counts[leaf] = count + sign * mark
        others = min(count, count + sign * mark)
        if others >= 2 * ONE:
            continue
        lost = sign * values[leaf]
        total[0] -= lost * (others == 0)
        for own in range(of_leaf[leaf], of_leaf[leaf + 1]):
            feature = by_leaf[own, 2]
            counted = (feature == others - ONE) | ((others == 0) & (feature != f))
            rises[by_leaf[own, 0]] += by_leaf[own, 1] * lost * counted


@compiled_inner
def keep_reachable(edges: Edges, position: Position, kept: Edges) -> None:
    """Fill `kept` with the edges of the leaves that no fixed feature rules out.

    Moves along those leave the other leaves' counts behind, so they must end where they began.
    """
    count = 0
    for cell in range(len(edges.owner)):
        kept.of_cell[cell] = count
        if position.marks[edges.owner[cell]] < FIXED:
            for edge in range(edges.of_cell[cell], edges.of_cell[cell + 1]):
                leaf = edges.by_cell[edge, 0]
                kept.by_cell[count, 0], kept.by_cell[count, 1] = leaf, edges.by_cell[edge, 1]
                count += position.counts[leaf] < FIXED
    kept.of_cell[len(edges.owner)] = count
