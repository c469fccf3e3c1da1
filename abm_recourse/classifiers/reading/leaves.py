"""A tree model in the user's terms: each leaf as the cells of each feature that rule it out.

A *cell* is a stretch of a feature's values between two cut points. All features' cells are
numbered in one run, and each feature ends with a cell for a missing value and a spare one, which
rules no leaf out. An *edge* is where a leaf starts (+1) or stops (-1) being ruled out, on stepping
up into a cell.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from abm_recourse.arrays import Floats, Ints, Mask, compiled
from abm_recourse.classifiers.reading.tree_model import Tree


class Edges(NamedTuple):
    first: Ints  # each feature's first cell, and then the number of cells
    owner: Ints  # each cell's feature
    lowest: Floats  # each cell's lowest value; infinite in the last two of a feature
    of_cell: Ints  # where each cell's edges start in `by_cell`
    by_cell: Ints  # rows of (leaf, sign)
    of_leaf: Ints
    by_leaf: Ints  # rows of (cell, sign, feature), without those of first and spare cells


class Joint(NamedTuple):
    """A further feature, whose cell is looked up by those of others."""

    sources: list[int]
    digits: list[Ints]  # for each source, what each of its cells adds to the place in `table`
    table: Ints


@dataclass(frozen=True, eq=False)
class Leaves:
    edges: Edges
    joints: list[Joint]  # they are numbered after the schema's features
    values: Floats  # (leaf, sum)
    trees: Ints  # of each leaf
    intercepts: Floats
    score: Callable[[Floats], Floats]  # of the sums, as `Fitted.score` has it

    def cells(self, rows: Floats) -> Ints:
        first, lowest = self.edges.first, self.edges.lowest
        cells = [
            np.searchsorted(lowest[first[f] + 1 : first[f + 1] - 1], values, side="right")
            for f, values in enumerate(rows.T)
        ]
        for sources, digits, table in self.joints:
            cells.append(table[sum(d[cells[f]] for f, d in zip(sources, digits, strict=True))])
        return np.asarray(np.column_stack(cells) + first[:-1])

    def sums(self, rows: Floats) -> Floats:
        return np.asarray(_sums(self.edges, self.values, self.cells(rows)) + self.intercepts)


@compiled
def _sums(edges: Edges, values: Floats, cells: Ints) -> Floats:
    sums = np.zeros((len(cells), values.shape[1]))
    against = np.zeros(len(values), dtype=np.int32)
    for i in range(len(cells)):
        for f in range(cells.shape[1]):  # down from the spare cell
            for edge in range(edges.of_cell[cells[i, f] + 1], edges.of_cell[edges.first[f + 1]]):
                against[edges.by_cell[edge, 0]] -= edges.by_cell[edge, 1]
        for leaf in range(len(values)):
            if not against[leaf]:
                for output in range(values.shape[1]):
                    sums[i, output] += values[leaf, output]
            against[leaf] = 0
    return sums


class Column(NamedTuple):
    """What the trees see of one feature."""

    feature: int
    values: Floats  # in each of its cells but the spare one


def lay_out(
    trees: list[Tree], columns: dict[int, Column], lowest: list[Floats], outputs: int
) -> tuple[Edges, Floats, Ints]:
    """The edges of all leaves, their values and their trees. `lowest` is by feature and cell."""
    first = np.cumsum([0, *map(len, lowest)])
    owner = np.repeat(np.arange(len(lowest)), np.diff(first))
    sizes = [len(tree.left) for tree in trees]
    starts = np.cumsum([0, *sizes[:-1]])
    left, right, column, threshold, missing_left = (
        np.concatenate([tree[field] for tree in trees]) for field in range(5)
    )
    splits = np.flatnonzero(left >= 0)
    parent = np.full(len(left), -1)
    for children in (left, right):
        parent[(children + np.repeat(starts, sizes))[splits]] = splits
    is_left = np.zeros(len(left), dtype=bool)
    is_left[(left + np.repeat(starts, sizes))[splits]] = True
    sets = {at + x: own for at, t in zip(starts, trees, strict=True) for x, own in t.sets.items()}
    has_set = np.isin(np.arange(len(left)), list(sets))

    # For each split, the cells at which going right starts (+1) and stops (-1).
    turns, feature = [np.empty((0, 3), dtype=int)], np.zeros(len(left), dtype=int)
    order = splits[np.argsort(column[splits], kind="stable")]
    for nodes in np.split(order, np.flatnonzero(np.diff(column[order])) + 1) if len(order) else ():
        f, values = columns[column[nodes[0]]]
        feature[nodes], plain = f, nodes[~has_set[nodes]]
        own = [_turns(values, plain, threshold[plain], missing_left[plain])]
        for node in nodes[has_set[nodes]]:
            goes_left = np.where(np.isnan(values), missing_left[node], np.isin(values, sets[node]))
            signs = np.diff(1 - goes_left, prepend=0, append=0)
            cells = np.flatnonzero(signs)
            own.append(np.column_stack([np.full(len(cells), node), cells, signs[cells]]))
        turns.append(np.concatenate(own) + np.array([0, first[f], 0]))
    turned = np.concatenate(turns)
    turned = turned[np.argsort(turned[:, 0], kind="stable")]
    of_node = np.searchsorted(turned[:, 0], np.arange(len(left) + 1))

    in_tree = parent >= 0  # XGBoost keeps the nodes that it has pruned away
    in_tree[starts] = True
    leaves = np.flatnonzero((left < 0) & in_tree)
    leaf, cell, sign = _edges(leaves, parent, is_left, feature, first, of_node, turned).T
    values = np.zeros((len(left), outputs))
    for start, tree in zip(starts, trees, strict=True):
        height, width = tree.values.shape
        values[start : start + height, tree.output : tree.output + width] = tree.values
    order, inner = (
        np.argsort(cell, kind="stable"),
        (cell != first[owner[cell] + 1] - 1) & (cell != first[owner[cell]]),
    )
    edges = Edges(
        first,
        owner,
        np.concatenate(lowest),
        np.searchsorted(cell[order], np.arange(len(owner) + 1)),
        np.column_stack([leaf, sign])[order],
        np.searchsorted(leaf[inner], np.arange(len(leaves) + 1)),
        np.column_stack([cell, sign, owner[cell].astype(np.int32)])[inner],
    )
    return edges, values[leaves], np.repeat(np.arange(len(trees)), sizes)[leaves]


def _turns(values: Floats, nodes: Ints, thresholds: Floats, missing_left: Mask) -> Ints:
    """Rows of (node, cell, sign). A run of rising values goes right from some cell to its end."""
    missing = np.isnan(values)
    breaks = (values[1:] < values[:-1]) | (missing[1:] != missing[:-1])
    ends = [0, *(np.flatnonzero(breaks) + 1), len(values)]
    found = []
    for start, end in pairwise(ends):
        begins = start + np.searchsorted(values[start:end], thresholds, side="right")
        begins = np.where(missing_left, end, start) if missing[start] else begins
        some, ones = begins < end, np.ones(np.count_nonzero(begins < end), dtype=int)
        found += [(nodes[some], begins[some], ones), (nodes[some], end * ones, -ones)]
    return np.concatenate(found, axis=1).T


@compiled
def _edges(
    leaves: Ints,
    parent: Ints,
    is_left: Mask,
    feature: Ints,
    first: Ints,
    of_node: Ints,
    turns: Ints,
) -> Ints:
    """Rows of (leaf, cell, sign). A leaf is ruled out wherever a split above it turns away."""
    found = np.empty((16 * len(leaves), 3), dtype=np.int32)
    change = np.zeros(first[-1], dtype=np.int64)
    touched, count = np.empty(len(turns) + 2 * len(parent), dtype=np.int64), 0
    for leaf in range(len(leaves)):
        node, length = leaves[leaf], 0
        while parent[node] >= 0:
            split, way = parent[node], 1 if is_left[node] else -1
            for turn in range(of_node[split], of_node[split + 1]):
                change[turns[turn, 1]] += way * turns[turn, 2]
                touched[length], length = turns[turn, 1], length + 1
            if way < 0:  # every cell, less those that go right
                touched[length] = first[feature[split]]
                touched[length + 1] = first[feature[split] + 1] - 1
                change[touched[length]] += 1
                change[touched[length + 1]] -= 1
                length += 2
            node = split
        while count + length > len(found):
            found = np.concatenate((found, found))
        for at in range(1, length):  # there are few, so sort by insertion
            while at and touched[at] < touched[at - 1]:
                touched[at], touched[at - 1] = touched[at - 1], touched[at]
                at -= 1
        against = 0
        for cell in touched[:length]:
            sign = int(against + change[cell] > 0) - int(against > 0)
            against += change[cell]
            change[cell] = 0
            if sign:
                found[count, 0], found[count, 1], found[count, 2] = leaf, cell, sign
                count += 1
    return found[:count]
