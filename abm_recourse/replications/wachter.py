"""Wachter's method as Buszydlik (2022) ran it, for the replication only."""

from typing import Literal

import numpy as np
import torch
from torch import Tensor

from abm_recourse.generators import terms
from abm_recourse.generators.engine import GradientGenerator, Recipe
from abm_recourse.generators.spaces import FeatureSpace
from abm_recourse.generators.terms import Ground, Point
from abm_recourse.settings import NonNegative, Positive, Rounds

_PATIENCE = 20  # iterations in which f has not risen by _GAIN, after which a person has stalled
_GAIN = 0.01


class ThesisWachter(GradientGenerator):
    """Wachter's method as the replicated study ran it (Buszydlik 2022).

    Descend on cross-entropy + `distance` × L1, and stop at the first accepted row.
    It changes no category, and has no restarts: whoever stalls gets no advice. Unlike the
    original it obeys the data's rules, so it stays in range and whole numbers stay whole.

    Args:
        distance: The weight of the cost d.
    """

    optimiser: Literal["adam", "amsgrad", "sgd", "fista"] = "amsgrad"
    rate: Positive = 0.01
    iterations: Rounds = 1000
    distance: NonNegative = 0.01

    def recipe(self, ground: Ground) -> Recipe:
        return Recipe(
            loss=terms.cross_entropy,
            # As a penalty, the distance is followed by its gradient and not by a proximal step.
            distance=0.0,
            penalties=(lambda point: self.distance * point.distance,),
            goal=_Ending(),
            fade=1.0,
            space=_numbers_only,
            finish="none",
        )


def _numbers_only(ground: Ground) -> FeatureSpace:
    space, numeric = FeatureSpace(ground), ground.by_column(ground.problem.schema.numeric)
    space.low, space.high = space.low * numeric, space.high * numeric
    return space


class _Ending:
    """The goal of one search. Those who stall count as arrived, and the last check drops them."""

    def __init__(self) -> None:
        self.best, self.waited = torch.tensor(-torch.inf), torch.tensor(0)

    def __call__(self, point: Point) -> Tensor:
        f = point.f.detach()
        rose = f > self.best + _GAIN
        self.best, self.waited = f.where(rose, self.best), (self.waited + 1) * ~rose
        return _rounded_margin(point).where(self.waited < _PATIENCE, torch.inf)


def _rounded_margin(point: Point) -> Tensor:
    problem = point.ground.problem
    rules = problem.schema.rules
    if not rules.step[problem.schema.numeric].any() and rules.max_features >= len(rules.step):
        return point.f.detach()
    rows = problem.encoding.decode(point.x.detach().cpu().numpy(), problem.rows[:, np.newaxis])
    return point.ground.tensor(problem.margin(problem.enforce(rows)))
