"""DiCE's gradient method (Mothilal, Sharma and Tan 2020)."""

from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor

from abm_recourse.arrays import Floats
from abm_recourse.generators.engine import Recipe, Settling
from abm_recourse.generators.problem import SAFE, Problem
from abm_recourse.generators.sparsity import undo_small_changes
from abm_recourse.generators.terms import Ground, Point
from abm_recourse.settings import NonNegative, Rounds, Share

Options = Annotated[int, Field(ge=1, le=50)]


class Dice(Settling):
    """Several options, optimised together to be valid, near and unlike (Mothilal et al. 2020).

    Departures from dice-ml's PyTorch method:

    - It runs 500 to 5,000 iterations at a fixed rate, from fixed offsets. Here a few run at a
      falling rate, from random ones, and what rounding has spoilt is repaired.
    - A category is a mixture of its levels, in place of a penalty, and a change of level costs 1.
    - It divides the cost by the number of encoded columns, and we by the number of features.
    - Its sparsity pass steps back by one unit of precision at a time, and ours bisects.

    Args:
        count: The options that each person gets.
        proximity: The weight of their mean cost.
        diversity: The weight of the determinant that sets them apart.
        sparsity: The quantile that says which changes are small enough to take back; 0 for none.
    """

    count: Options = 3
    proximity: NonNegative = 0.5
    diversity: NonNegative = 1.0
    sparsity: Share = 0.1
    iterations: Rounds = 40

    def recipe(self, ground: Ground) -> Recipe:
        # The objective is the paper's times `count`, as the engine sums over candidates.
        return Recipe(
            distance=self.proximity / len(ground.problem.schema.features),
            penalties=(self._sameness,) if self.count > 1 else (),
            stop_on_arrival=False,
            fade=1.0,
            count=self.count,
            jitter=0.1 * (self.count > 1),
        )

    def _idle_settings(self) -> dict[str, str]:
        alone = {"diversity": "with count = 1"} if self.count == 1 else {}
        return super()._idle_settings() | alone

    def _sameness(self, point: Point) -> Tensor:
        gaps = (point.x[:, :, None] - point.x[:, None]).abs() @ point.ground.prices
        kernel = 1 / (1 + gaps) + 1e-4 * torch.eye(self.count, device=gaps.device)
        return -self.diversity * kernel.det()[:, None]

    def propose(self, problem: Problem) -> Floats:
        rows = super().propose(problem)
        # Under PROBE's rule, the pass may not spend the margin that makes the advice robust.
        floor = SAFE if self.invalidation_rate is None else problem.margin(rows)
        return undo_small_changes(problem, rows, self.sparsity, floor)

    def batch_size(self, width: int) -> int:
        return max(2**20 // (width * self.count**2), 1)
