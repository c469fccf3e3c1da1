"""FACE (Poyiadzi et al. 2020): advice at the end of a path through real people."""

import heapq

import numpy as np
from scipy.spatial.distance import cdist

from abm_recourse.arrays import Floats, Ints, compiled
from abm_recourse.generators.base import Generator
from abm_recourse.generators.problem import SAFE, Problem
from abm_recourse.settings import Count, NonNegative, Share

_PEOPLE = 1000  # in the graph, at most
_LEAP = 1e9  # added to a first leg that ends at no neighbour, so that any other path is shorter


class Face(Generator):
    """The end of the shortest path through real people (Poyiadzi et al. 2020).

    A leg counts for more where people are sparse. It needs no gradients.

    Departures from the paper:

    - Its graph has all the people. Ours has a sample of at most 1,000, as they were at step 0, so
      in a large population the advice is farther away than it need be.
    - The person takes over only what the rules let them from each stop, and it is that row which
      is judged.
    - A leg's length is its cost d, and density comes from the distance to the last neighbour.
    - Where no path exists, as between separate clusters, the person makes one leap.

    Args:
        margin: How far the path's end must clear the bar, in log-odds.
        neighbours: The links of each person in the graph.
        outliers: The share of people, the sparsest, at whom no path ends.
    """

    margin: NonNegative = 0.5
    neighbours: Count = 15
    outliers: Share = 0.1

    def propose(self, problem: Problem) -> Floats:
        stops, ends = self._search(problem)
        return np.where(ends[:, None] >= 0, stops[np.arange(len(ends)), ends], problem.rows)

    def batch_size(self, width: int) -> int:
        return max(2**22 // (width * _PEOPLE), 1)

    def _search(self, problem: Problem) -> tuple[Floats, Ints]:
        """By person: their row at each stop, and the last stop (or -1)."""
        name = f"face graph {self.neighbours}"
        graph = problem.reference.once(name, lambda: _Graph(problem, self.neighbours))
        count, rules = len(problem.rows), problem.schema.rules
        wanted = problem.schema.without_codes(graph.rows)
        stops = problem.enforce(np.broadcast_to(wanted, (count, *wanted.shape)))
        gaps = cdist(_priced(problem, problem.rows), graph.points, "cityblock")
        radius = np.partition(gaps, graph.last, axis=1)[:, graph.last, None]
        lengths = gaps * graph.sparseness + _LEAP * (gaps > radius)
        one_way = np.sign(rules.rise) - np.sign(rules.fall)
        _shorten(lengths, graph.links, graph.lengths, stops, one_way)

        # Judge the nearest stops first: most people need only a few.
        dense = np.flatnonzero(graph.sparseness <= np.quantile(graph.sparseness, 1 - self.outliers))
        order = dense[lengths[:, dense].argsort(axis=1, kind="stable")]
        ends, start = np.full(count, -1), 0
        while start < len(dense) and len(todo := np.flatnonzero(ends < 0)):
            tried = order[todo, start : 2 * start + 32]
            sure = problem.margin(stops[todo[:, None], tried]) >= self.margin + SAFE
            ends[todo] = np.where(sure.any(1), tried[np.arange(len(todo)), sure.argmax(1)], -1)
            start = 2 * start + 32
        return stops, ends


def _priced(problem: Problem, rows: Floats) -> Floats:
    """Columns whose L1 distance is the cost d."""
    encoding = problem.encoding
    prices = (encoding.prices / (1 + (problem.schema.rules.levels > 0)))[encoding.owner]
    return np.asarray(encoding.encode(rows)[:, : len(prices)] * prices)


class _Graph:
    """Step-0 people who differ in what can be changed, each linked to the nearest others."""

    def __init__(self, problem: Problem, neighbours: int) -> None:
        rows = problem.reference.rows
        rows = rows[problem.streams.sample("face graph", np.arange(len(rows)), _PEOPLE)]
        everyone = _priced(problem, rows)
        self.points, first = np.unique(everyone, axis=0, return_index=True)
        self.rows, self.last = rows[first], min(neighbours, len(first)) - 1
        gaps = cdist(self.points, everyone, "cityblock")
        radius = np.sort(gaps, axis=1)[:, min(neighbours, len(rows) - 1)]
        self.sparseness = 1 + radius / (np.median(radius) or 1.0)
        gaps = gaps[:, first]
        self.links = np.ascontiguousarray(gaps.argsort(axis=1)[:, 1 : neighbours + 1])
        between = (self.sparseness[:, None] + self.sparseness[self.links]) / 2
        self.lengths = np.take_along_axis(gaps, self.links, axis=1) * between


@compiled
def _shorten(lengths: Floats, links: Ints, legs: Floats, stops: Floats, one_way: Floats) -> None:
    """Dijkstra's method, in place, for each person. No leg turns a one-way feature back."""
    bound = np.flatnonzero(one_way)
    for i in range(len(lengths)):
        queue = [(lengths[i, a], a) for a in range(lengths.shape[1]) if lengths[i, a] < _LEAP]
        heapq.heapify(queue)
        while queue:
            length, a = heapq.heappop(queue)
            if length > lengths[i, a]:
                continue
            for n in range(links.shape[1]):
                b, total = links[a, n], length + legs[a, n]
                shorter = total < lengths[i, b]
                for f in bound:
                    shorter = shorter and not (stops[i, b, f] - stops[i, a, f]) * one_way[f] < 0
                if shorter:
                    lengths[i, b] = total
                    heapq.heappush(queue, (total, b))
