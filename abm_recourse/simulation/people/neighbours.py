"""Drawing one of a point's nearest neighbours, quickly enough for everyone at every step.

An exact search in ten dimensions takes far longer than the rest of a step. So a k-d tree
divides the space into small cells, each cell lists the points around its centre, and a search looks
only at the list of the cell that it falls in.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.spatial import cKDTree

from abm_recourse.arrays import Floats, Ints, compiled

_CELL = 24  # points at most
_LISTED = 128  # a power of two, so that a position in the list fits in the low bits of a distance


class Index(NamedTuple):
    """The points, and the tree as arrays over its nodes. Node 0 is the root."""

    points: Floats
    axes: Ints  # the coordinate that a node divides by; -1 for a cell
    splits: Floats
    targets: Ints  # a node's lower child, which the upper one follows; a cell's row of `lists`
    lists: Ints

    @classmethod
    def of(cls, points: Floats) -> "Index":
        tree = cKDTree(points, _CELL)
        nodes: list[Any] = [tree.tree]
        targets = []
        centres: list[Floats] = []
        for node in nodes:  # grows as it is read
            if node.split_dim < 0:
                targets.append(len(centres))
                centres.append(points[node.indices].mean(axis=0))
            else:
                targets.append(len(nodes))
                nodes += [node.lesser, node.greater]
        lists = tree.query(np.array(centres), range(1, min(_LISTED, len(points)) + 1), eps=0.5)[1]
        axes = np.array([node.split_dim for node in nodes])
        splits = np.array([node.split for node in nodes])
        return cls(points.astype(np.float32), axes, splits, np.array(targets), np.asarray(lists))

    def nearest(self, queries: Floats, ranks: Ints) -> Ints:
        """For each query, the point that is so near: rank 0 is the nearest."""
        queries = np.ascontiguousarray(queries, dtype=np.float32)
        return _nearest(self, queries, np.minimum(ranks, self.lists.shape[1] - 1))


@compiled
def _by_cell(index: Index, queries: Floats) -> tuple[Ints, Ints]:
    """The queries in the order of their cells, and where each cell's begin."""
    axes, splits, targets = index.axes, index.splits, index.targets
    cells = np.empty(len(queries), dtype=np.int64)
    starts = np.zeros(len(index.lists) + 1, dtype=np.int64)
    for i in range(len(queries)):
        node = 0
        while axes[node] >= 0:
            node = targets[node] + (queries[i, axes[node]] >= splits[node])
        cells[i] = targets[node]
        starts[cells[i] + 1] += 1
    starts = np.cumsum(starts)
    order = np.empty(len(queries), dtype=np.int64)
    free = starts.copy()
    for i in range(len(queries)):
        order[free[cells[i]]] = i
        free[cells[i]] += 1
    return order, starts


@compiled
def _nearest(index: Index, queries: Floats, ranks: Ints) -> Ints:
    """Cell by cell, so that each list is fetched once and the inner loops are vectorised."""
    order, starts = _by_cell(index, queries)
    points, lists = index.points, index.lists
    width, count = points.shape[1], lists.shape[1]
    listed = np.full((width, _LISTED), np.inf, dtype=np.float32)
    distances = np.empty(_LISTED, dtype=np.float32)
    bits = distances.view(np.int32)  # which sort as the distances do
    found = np.empty(len(queries), dtype=np.int64)
    for cell in range(len(lists)):
        if starts[cell] == starts[cell + 1]:
            continue
        for j in range(count):
            for axis in range(width):
                listed[axis, j] = points[lists[cell, j], axis]
        for at in range(starts[cell], starts[cell + 1]):
            i = order[at]
            for j in range(_LISTED):
                distances[j] = 0
            for axis in range(width):
                coordinate = queries[i, axis]
                for j in range(_LISTED):
                    gap = listed[axis, j] - coordinate
                    distances[j] += gap * gap
            for j in range(_LISTED):
                bits[j] = bits[j] & -_LISTED | j
            found[i] = lists[cell, _ranked(bits, ranks[i]) % _LISTED]
    return found


@compiled
def _ranked(values: Ints, rank: int) -> int:
    """The one of distinct, positive `values` that has `rank` smaller ones, by bisection."""
    low, high = 0, 2**31 - 1
    while True:
        middle = np.int32((low + high) // 2)
        smaller = np.int32(0)
        for j in range(_LISTED):
            smaller = np.int32(smaller + np.int32(values[j] < middle))
        if smaller == rank:
            break
        low = int(middle) if smaller < rank else low
        high = high if smaller < rank else int(middle)
    least = np.int32(2**31 - 1)
    for j in range(_LISTED):
        least = min(least, values[j] if values[j] >= middle else np.int32(2**31 - 1))
    return int(least)
