"""Gravitational advice (Altmeyer et al. 2023), which draws people to the favourable class."""

from typing import Literal

from torch import Tensor

from abm_recourse.generators import terms
from abm_recourse.generators.engine import Recipe, Settling
from abm_recourse.generators.terms import Ground, Point
from abm_recourse.settings import NonNegative

_OUTLIER = 10  # in scaled units


class Gravitational(Settling):
    """A row near the mean of the favourable class (Altmeyer et al. 2023).

    Minimise `loss` + `distance` d + `weight` times the distance to the mean favourable row.

    Departures from CounterfactualExplanations.jl:

    - It draws a few dozen favourable people and takes their mean or, in later versions, the mean
      distance to them. Here the mean is that of all at step 0, with outliers clipped so that a
      heavy tail cannot drag it away from everyone.
    - Its first versions measure both distances as Euclidean, and later ones both as L1. Here d is
      L1, and the pull is Euclidean, over the features that the person can change.
    - The search starts from an accepted row, and always runs until it settles.

    Args:
        weight: Of the distance to the mean.
        distance: The weight of the cost d.
        loss: `"cross_entropy"`, as published, goes on pulling past the threshold. `"hinge"` lets
            go there.
    """

    weight: NonNegative = 0.5
    distance: NonNegative = 0.1
    loss: Literal["cross_entropy", "hinge"] = "cross_entropy"

    def recipe(self, ground: Ground) -> Recipe:
        def mean() -> Tensor:
            known = ground.by_column(ground.problem.schema.known(ground.favourable).sum(axis=0))
            total = ground.encode(ground.favourable).clamp_(-_OUTLIER, _OUTLIER).sum(0)
            return total / known.clamp(min=1)

        centre = ground.problem.reference.once("favourable mean", mean)

        def gravity(point: Point) -> Tensor:
            squares = ((point.x - centre) * ground.movable).square().sum(-1)
            return self.weight * (squares + 1e-12).sqrt()

        loss = terms.validity if self.loss == "hinge" else terms.cross_entropy
        return Recipe(loss, self.distance, (gravity,), stop_on_arrival=False, warm=True)
