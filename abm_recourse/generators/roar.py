"""ROAR (Upadhyay, Joshi and Lakkaraju 2021): advice that survives a change of the model."""

from typing import Literal

import torch
from torch import Tensor

from abm_recourse.generators.engine import Recipe
from abm_recourse.generators.terms import Ground, Point, Term
from abm_recourse.generators.wachter import Wachter
from abm_recourse.settings import NonNegative


class Roar(Wachter):
    """The nearest row that stays accepted if the model's weights shift (Upadhyay et al. 2021).

    Departures from the authors' code:

    - They descend on the worst cross-entropy plus a multiple of the cost, tuned for each data set,
      and may end on either side of the worst boundary. Here advice stops at that boundary, and
      whoever cannot reach it gets none.
    - For a network they take the weights of LIME's fit around the person. Here they are those of
      the tangent at the advice.
    - Their box is around the weights of standardised numbers, and ours around those of scaled
      units. For a normal feature under robust scaling, ours is about 1.5 times as wide.

    Args:
        radius: How far the weights and the intercept may move, in scaled units.
        shape: `"box"`, as published, lets every weight move that far at once. `"ball"` limits the
            Euclidean length of the change to the weights of standardised numbers, which asks less.
    """

    radius: NonNegative = 0.1
    shape: Literal["box", "ball"] = "box"

    def recipe(self, ground: Ground) -> Recipe:
        exposure = _box_exposure(ground) if self.shape == "box" else _ball_exposure(ground)

        def worst(point: Point) -> Tensor:
            return point.f - self.radius * exposure(point)

        return Recipe(
            loss=lambda point: torch.relu(1 - worst(point)),
            distance=self.distance,
            goal=worst,
            finish="trim",
        )


def _box_exposure(ground: Ground) -> Term:
    """What the worst change within a box of ±1 takes from f: the L1 norm of (x, 1)."""
    numeric = ground.by_column(ground.problem.schema.numeric) > 0
    # A column of 0 or 1 is its own size. `abs` would give it no slope at 0.
    return lambda point: point.x.abs().where(numeric, point.x).sum(-1) + 1


def _ball_exposure(ground: Ground) -> Term:
    """What the worst change of length 1 takes from f: the L2 norm of (standardised x, 1)."""

    def moments() -> tuple[Tensor, Tensor]:
        return torch.std_mean(ground.encode(ground.problem.reference.rows), 0, correction=0)

    spread, mean = ground.problem.reference.once("moments", moments)
    numeric = ground.by_column(ground.problem.schema.numeric) > 0
    spread = spread.where(spread > 0, 1)

    def exposure(point: Point) -> Tensor:
        # A column of 0 or 1 is its own square, which is also right for a mixture of levels.
        squares = ((point.x - mean) / spread).square().where(numeric, point.x)
        return (squares.sum(-1) + 1).sqrt()

    return exposure
