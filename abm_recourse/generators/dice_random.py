"""DiCE's random method, which needs no gradients."""

import numpy as np

from abm_recourse.arrays import Floats, Ints, Mask, compiled
from abm_recourse.data.features.reach import Rules, reach
from abm_recourse.generators.base import Generator
from abm_recourse.generators.dice import Options
from abm_recourse.generators.problem import SAFE, Problem
from abm_recourse.generators.sparsity import undo_small_changes
from abm_recourse.settings import Rounds, Share

_SHALLOW = 64  # passes that are made for anyone, with or without a sign that they will help


class DiceRandom(Generator):
    """Several options, drawn at random (Mothilal et al. 2020).

    Copy the person, and redraw one more feature of each copy until `count` are valid.
    Copies are independent, so the first valid ones are a random pick, and the rest are never made.

    Departures from dice-ml:

    - Values are drawn only among those that this person may take.
    - Each pass redraws a feature that the copy has not had redrawn; there, one may come up twice.
    - The options all come from one pass, the second or later. There, the valid copies of every
      pass so far are pooled, so some options have fewer changes.
    - Someone with no valid copy after 64 passes gets the others only if one of passes 96, 144, 216
      and so on, or the last, has one.
    - Its sparsity pass steps back by one unit of precision at a time, and ours bisects.

    Args:
        count: The options that each person gets.
        copies: The most that are tried in a pass.
        sparsity: The quantile that says which changes are small enough to take back; 0 for none.
    """

    count: Options = 3
    copies: Rounds = 1000
    sparsity: Share = 0.1

    def propose(self, problem: Problem) -> Floats:
        schema = problem.schema
        picks = np.repeat(problem.rows[:, None], self.count, axis=1)
        most = min(int(schema.mutable.sum()), schema.rules.max_features)
        todo = np.arange(len(picks))
        counts = np.zeros(len(picks), dtype=np.int64)
        for passes in range(min(2, most), most + 1):
            rows, found = self._sample(problem.subset(todo), passes)
            better = found > counts[todo]
            picks[todo[better]], counts[todo[better]] = rows[better], found[better]
            todo = todo[found < self.count]
            if passes == _SHALLOW:
                lost = todo[counts[todo] == 0]
                todo = np.setdiff1d(todo, lost[self._hopeless(problem.subset(lost), most)])
            if not len(todo):
                break
        return undo_small_changes(problem, picks, self.sparsity)

    def _hopeless(self, problem: Problem, most: int) -> Mask:
        """Who has no valid copy in a few deep passes. All of them would take columns squared."""
        hopeless = np.ones(len(problem.rows), dtype=bool)
        passes = _SHALLOW
        while passes < most and len(todo := np.flatnonzero(hopeless)):
            passes = min(passes * 3 // 2, most)
            hopeless[todo] = self._sample(problem.subset(todo), passes)[1] == 0
        return hopeless

    def _sample(self, problem: Problem, passes: int) -> tuple[Floats, Ints]:
        """Each person's first distinct valid copies, with `passes` features redrawn."""
        picks = np.repeat(problem.rows[:, None], self.count, axis=1)
        found = np.zeros(len(picks), dtype=np.int64)
        spans = np.array([feature.span for feature in problem.schema.features], dtype=float)
        mutable = np.flatnonzero(problem.schema.mutable)
        made = 0
        while made < self.copies and len(todo := np.flatnonzero(found < self.count)):
            part, size = problem.subset(todo), min(max(2 * made, 24), self.copies - made)
            # Keyed without `passes`, so that a copy keeps what earlier passes drew.
            draws = np.stack([part.uniform(f"copy {made}/{p}", size, 2) for p in range(passes)])
            copies = part.enforce(_redraw(part.schema.rules, spans, mutable, part.rows, draws))
            _pick(copies, part.margin(copies), todo, picks, found)
            made += size
        return picks, found

    def batch_size(self, width: int) -> int:
        return max(2**23 // (width * self.copies), 1)


@compiled
def _redraw(rules: Rules, spans: Floats, mutable: Ints, rows: Floats, draws: Floats) -> Floats:
    copies = np.empty((len(rows), draws.shape[2], rows.shape[1]))
    order = mutable.copy()
    for i in range(len(rows)):
        for c in range(draws.shape[2]):
            for f in range(rows.shape[1]):
                copies[i, c, f] = rows[i, f]
            for m in range(len(mutable)):
                order[m] = mutable[m]
            for p in range(len(draws)):
                swap = p + int(draws[p, i, c, 0] * (len(order) - p))
                order[p], order[swap] = order[swap], order[p]
                f, own = order[p], rows[i, order[p]]
                low, high = reach(rules, f, own)
                if low == -np.inf:
                    low = min(spans[f, 0], own)
                if high == np.inf:
                    high = max(spans[f, 1], own)
                # Half a step more at each end gives every grid value the same chance.
                value = low - rules.step[f] / 2 + draws[p, i, c, 1] * (high - low + rules.step[f])
                copies[i, c, f] = value
    return copies


@compiled
def _pick(copies: Floats, margins: Floats, people: Ints, picks: Floats, found: Ints) -> None:
    for i, person in enumerate(people):
        for c in range(copies.shape[1]):
            if found[person] == picks.shape[1]:
                break
            distinct = margins[i, c] >= SAFE
            for earlier in range(found[person]):
                distinct = distinct and (np.abs(picks[person, earlier] - copies[i, c]) > 0).any()
            if distinct:
                picks[person, found[person]] = copies[i, c]
                found[person] += 1
