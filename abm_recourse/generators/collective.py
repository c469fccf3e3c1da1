"""Advice for a step's people together, which leaves the favourable class looking as it did."""

import torch
from torch import Tensor

from abm_recourse.generators import terms
from abm_recourse.generators.engine import Recipe, Settling
from abm_recourse.generators.terms import Ground, Point
from abm_recourse.settings import NonNegative

_LANDMARKS = 128


class Collective(Settling):
    """Rows that, together, keep the favourable class looking as it did.

    It minimises Wachter's objective, as a mean over people, plus `weight` times a squared MMD.

    The MMD is between the step-0 favourable rows and the advised rows, earlier movers included, so
    today's advice makes up for where yesterday's crowded. A person's advice therefore depends on
    who else asks. The kernel is measured at fixed landmarks, which keeps time linear in people.

    Ehyaei, Shirali and Samadi (2025) keep recourse from crowding by optimal transport. Carrizosa,
    Ramírez-Ayerbe and Romero Morales (2023) link a group's counterfactuals to change few features.

    Args:
        weight: Of the squared MMD.
        model_weight: Of ClaPROAR's term, which takes people further past the threshold.
        distance: The weight of the cost d.
    """

    weight: NonNegative = 5.0
    model_weight: NonNegative = 0.0
    distance: NonNegative = 0.1

    def recipe(self, ground: Ground) -> Recipe:
        problem = ground.problem
        kernel = problem.reference.once("landmarks", lambda: _Landmarks(ground))
        movers = problem.rows[:0] if problem.movers is None else problem.movers
        earlier, count = kernel(ground.encode(movers)).sum(0), len(movers) + len(problem.rows)

        def crowding(point: Point) -> Tensor:
            # Each person's share of the gradient of `count` MMD²: twice the witness function.
            near = kernel(point.x)
            excess = (near.detach().sum((0, 1)) + earlier) / count - kernel.favourable
            return near @ (2 * self.weight * (kernel.inverse @ excess))

        def surprise(point: Point) -> Tensor:
            return self.model_weight * terms.cross_entropy(point)

        penalties = (crowding, surprise) if self.model_weight else (crowding,)
        return Recipe(terms.validity, self.distance, penalties, stop_on_arrival=False, warm=True)

    def batch_size(self, width: int) -> None:
        return None


class _Landmarks:
    """A Nyström approximation of the Gaussian kernel whose bandwidth is the median distance."""

    def __init__(self, ground: Ground) -> None:
        rows = ground.problem.reference.rows
        random = ground.problem.streams.generator("landmarks")
        self.points = ground.encode(rows[random.permutation(len(rows))[:_LANDMARKS]])
        gaps = torch.cdist(
            self.points.double(), self.points.double(), compute_mode="donot_use_mm_for_euclid_dist"
        )
        self.bandwidth = float(gaps[gaps > 0].median()) if gaps.any() else 1.0
        # Far outliers say nothing about anyone else, and would spoil the rounding of distances.
        near = self.points.norm(dim=1) <= max(30 * self.bandwidth, self.points.norm(dim=1).min())
        self.points, gaps = self.points[near] / self.bandwidth, gaps[near][:, near]
        gram = (-0.5 * (gaps / self.bandwidth) ** 2).exp()
        self.inverse = (gram + 1e-3 * torch.eye(len(gram), device=gram.device)).inverse().float()
        self.halves = -0.5 * self.points.square().sum(1)
        self.favourable = self(ground.encode(ground.favourable)).mean(0)

    def __call__(self, x: Tensor) -> Tensor:
        x = x / self.bandwidth
        exponents = x @ self.points.T + self.halves - 0.5 * x.square().sum(-1, keepdim=True)
        return exponents.clamp(-50, 0).exp()
