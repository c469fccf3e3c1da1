"""Growing Spheres (Laugel et al. 2018), which needs no gradients."""

from collections.abc import Iterator
from typing import Annotated

import numpy as np
from pydantic import Field

from abm_recourse.arrays import Floats, Ints, compiled
from abm_recourse.data.features.reach import Rules, reach
from abm_recourse.generators.base import Generator
from abm_recourse.generators.problem import SAFE, Problem
from abm_recourse.generators.sparsity import undo_smallest_first
from abm_recourse.settings import Positive

_NEAR = 12  # shells that grow by half; later ones grow fourfold, to span heavy tails
_CLIMBS = 12  # further rounds, around the best row so far, once a shell spans all the data


class GrowingSpheres(Generator):
    """The first accepted sample in growing shells, less what it can spare (Laugel et al. 2018).

    Departures from the authors' code:

    - It shrinks the first ball until it holds no accepted row, then samples Euclidean shells of
      one thickness, with 2,000 points each. Ours are shells of cost, so they have categories too.
      They grow by a factor, and the first never shrinks.
    - A sample moves a few features, within the rules, and every other sample takes its directions
      from someone favourable, since blind ones fail among many features.
    - If no shell holds an accepted row, ours climbs from the best that it has seen.
    - Both undo whole changes, the smallest first. Ours then shortens those that are left.

    Args:
        samples: For each person, in each shell.
        radius: Of the first shell, in scaled units.
    """

    samples: Annotated[int, Field(ge=2, le=20_000)] = 48
    radius: Positive = 0.5

    def propose(self, problem: Problem) -> Floats:
        schema, encoding = problem.schema, problem.encoding
        mutable = np.flatnonzero(schema.mutable)
        most = min(len(mutable), schema.rules.max_features)
        guides = schema.without_codes(problem.reference.rows[problem.reference.favourable])
        prices = encoding.prices / np.median(encoding.prices[mutable])
        units = (schema.rules, encoding.scale, prices, mutable)
        best, todo = problem.rows.copy(), np.arange(len(problem.rows))
        peaks, heights = problem.rows.copy(), np.full(len(best), -np.inf)
        radii = list(self._radii(problem, prices))
        for shell, radius in enumerate(radii + radii[-1:] * _CLIMBS):
            part = problem.subset(todo)
            # A climb changes few features at a time, so as to keep what it has gained.
            centres, moved = (
                (part.rows, most) if shell < len(radii) else (peaks[todo], min(most, 3))
            )
            draws = part.uniform(f"shell {shell}", self.samples, 1 + moved, 3)
            points = part.enforce(_sample(units, part.rows, centres, guides, radius, draws))
            costs = encoding.cost(part.rows[:, None], points)
            margins = np.full(costs.shape, -np.inf)
            margins[costs > 0] = part.margin(points[costs > 0])
            higher = margins.max(axis=1) > heights[todo]
            peaks[todo[higher]] = points[higher, margins[higher].argmax(axis=1)]
            heights[todo[higher]] = margins[higher].max(axis=1)
            costs[~(margins >= SAFE)] = np.inf
            found = costs.min(axis=1) < np.inf
            best[todo[found]] = points[found, costs[found].argmin(axis=1)]
            if not len(todo := todo[~found]):
                break
        return undo_smallest_first(problem, best)[:, None]

    def _radii(self, problem: Problem, prices: Floats) -> Iterator[float]:
        ends = [(*f.span, *(f.bounds or ())) for f in problem.schema.features]
        across = prices @ (np.array([np.ptp(values) for values in ends]) / problem.encoding.scale)
        radius, shell = self.radius, 0
        while radius < across:
            yield radius
            shell += 1
            radius *= 1.5 if shell < _NEAR else 4
        yield radius

    def batch_size(self, width: int) -> int:
        return max(2**21 // (width * self.samples), 1)


@compiled
def _sample(
    units: tuple[Rules, Floats, Floats, Ints],
    rows: Floats,
    centres: Floats,
    guides: Floats,
    radius: float,
    draws: Floats,
) -> Floats:
    """Share the radius among random features. `draws` is (person, sample, 1 + feature, 3)."""
    rules, scale, prices, mutable = units
    samples, most = draws.shape[1], draws.shape[2] - 1
    points = np.empty((len(rows), samples, rows.shape[1]))
    order, shares = mutable.copy(), np.empty(most)
    for i in range(len(rows)):
        for s in range(samples):
            for f in range(rows.shape[1]):
                points[i, s, f] = centres[i, f]
            for m in range(len(mutable)):
                order[m] = mutable[m]
            count, total = min(int((most + 1) ** np.sqrt(draws[i, s, 0, 0]) + 0.5), most), 0.0
            for m in range(count):
                shares[m] = -np.log(draws[i, s, 1 + m, 0])
                total += shares[m]
            guide = int(draws[i, s, 0, 1] * len(guides)) if s % 2 and len(guides) else -1
            for m in range(count):
                swap = m + int(draws[i, s, 1 + m, 1] * (len(order) - m))
                order[m], order[swap] = order[swap], order[m]
                f, luck = order[m], draws[i, s, 1 + m, 2]
                own, size = rows[i, f], radius * shares[m] / total / prices[f]
                low, high = reach(rules, f, own)
                if not low < high:
                    continue
                goal = guides[guide, f] if guide >= 0 else np.nan
                if rules.levels[f]:
                    if size >= 0.5:
                        blind = np.floor(low + luck * (high - low + 1))
                        points[i, s, f] = blind if np.isnan(goal) else min(max(goal, low), high)
                    continue
                up = goal > own if abs(goal - own) > 0 else luck < 0.5
                if guide < 0 and not low < own < high:
                    up = high > own
                room, change = high - own if up else own - low, size * scale[f]
                if change > room:  # go to the end half the time, and otherwise part of the way
                    change = room * min(4 * (luck % 0.5), 1.0)
                points[i, s, f] = own + change if up else own - change
    return points
