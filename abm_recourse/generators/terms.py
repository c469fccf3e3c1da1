"""Where a gradient search stands, and the terms that objectives are built from."""

from collections.abc import Callable
from functools import cached_property

import torch
from torch import Tensor
from torch.nn import functional

from abm_recourse.arrays import Floats, Mask
from abm_recourse.classifiers.base import Differentiable
from abm_recourse.classifiers.network import Network
from abm_recourse.data.features.links import consequences
from abm_recourse.generators.problem import Problem
from abm_recourse.settings import InputError


class Ground:
    """A problem as tensors, in scaled units."""

    def __init__(self, problem: Problem) -> None:
        if not isinstance(problem.classifier, Differentiable):
            raise InputError(
                "is differentiable, so its fit should return a Differentiable", "classifier"
            )
        self.problem = problem
        self.classifier = problem.classifier
        self.tensor = self.classifier.tensor

    def encode(self, rows: Floats) -> Tensor:
        return self.tensor(self.problem.encoding.encode(rows))

    def by_column(self, by_feature: Floats | Mask) -> Tensor:
        """Spread values over each feature's columns, with 0 for the flags of missing values."""
        encoding = self.problem.encoding
        return functional.pad(
            self.tensor(by_feature[..., encoding.owner] * 1.0), (0, len(encoding.gaps))
        )

    @cached_property
    def start(self) -> Tensor:
        """(person, 1, column)"""
        return self.encode(self.problem.rows[:, None])

    @cached_property
    def prices(self) -> Tensor:
        """By column. Another level changes two columns, so each has half the price."""
        one_hot = self.problem.schema.rules.levels > 0
        return self.by_column(self.problem.encoding.prices / (1 + one_hot))

    @cached_property
    def movable(self) -> Tensor:
        """(person, 1, column): 1 where the person has a value that they can act on."""
        return self.by_column(self.problem.schema.mutable & self.problem.known)[:, None]

    @cached_property
    def noisy(self) -> Tensor:
        """(person, 1, column): 1 where imprecise execution adds noise."""
        return self.movable * self.by_column(self.problem.schema.numeric)

    @property
    def favourable(self) -> Floats:
        """The favourable step-0 rows, or all of them if the sample has none."""
        reference = self.problem.reference
        return (
            reference.rows[reference.favourable] if reference.favourable.any() else reference.rows
        )

    def follow(self, x: Tensor, settled: Tensor) -> Tensor:
        """`x`, with linked features moved as far as their sources have moved since `settled`."""
        encoding = self.problem.encoding
        if not encoding.schema.links:
            return x
        now, then = self._linked(x), self._linked(settled)
        for feature in now:
            if encoding.schema.rules.levels[feature]:
                continue  # a level has no slope; it follows once the row is rounded
            unit = x.new_zeros(x.shape[-1])
            unit[encoding.first[feature]] = 1 / encoding.scale[feature]
            x = x + (now[feature] - then[feature]).nan_to_num(0, 0, 0)[..., None] * unit
        return x

    def _linked(self, x: Tensor) -> dict[int, Tensor]:
        """What each linked feature is at `x`, in the user's units."""
        encoding = self.problem.encoding
        scale, centre = self.tensor(encoding.scale), self.tensor(encoding.centre)
        before, after = (point[..., encoding.first] * scale + centre for point in (self.start, x))
        known = self.tensor(self.problem.known[:, None] * 1.0) > 0
        return consequences(encoding.schema.links, before, after, known, torch, smooth=True)


class Point:
    """Encoded candidates `x`, as (person, option, column). Terms are (person, option)."""

    def __init__(self, ground: Ground, x: Tensor) -> None:
        self.ground, self.x = ground, x

    @cached_property
    def f(self) -> Tensor:
        """The score less the bar: advice is valid where it is positive."""
        scores = self.ground.classifier.forward(self.x.flatten(0, 1))
        return scores.view(self.x.shape[:2]) - self.ground.problem.bar

    @cached_property
    def slope(self) -> Tensor:
        """The gradient of f, itself differentiable."""
        return torch.autograd.grad(self.f.sum(), self.x, create_graph=True)[0]

    @cached_property
    def distance(self) -> Tensor:
        return (self.x - self.ground.start).abs() @ self.ground.prices


Term = Callable[[Point], Tensor]


def margin(point: Point) -> Tensor:
    return point.f


def tangent(ground: Ground, term: Term, rows: Floats) -> tuple[Floats, Floats]:
    """A term at one row for each person, and its gradient in the encoded columns."""
    problem = ground.problem
    if term is margin and isinstance(ground.classifier, Network) and not problem.schema.links:
        with torch.inference_mode():
            if found := ground.classifier.tangent(ground.encode(rows)):
                return (found[0] - problem.bar).cpu().numpy(), found[1].cpu().numpy()
    x = ground.encode(rows[:, None]).requires_grad_()
    values = term(Point(ground, ground.follow(x, x.detach())))
    slopes = torch.autograd.grad(values, x, torch.ones_like(values))[0]
    return values.detach()[:, 0].cpu().numpy(), slopes[:, 0].cpu().numpy()


def hinge(point: Point) -> Tensor:
    return torch.relu(1 - point.f)


def validity(point: Point) -> Tensor:
    """A hinge that lets go just past the bar, so that the other terms decide how far to go on."""
    return torch.relu(0.1 - point.f)


def cross_entropy(point: Point) -> Tensor:
    """The classifier's own loss, had the candidate the favourable label."""
    return functional.softplus(-(point.f + point.ground.problem.bar))


def spread(point: Point, noise: Tensor | float) -> Tensor:
    """The standard deviation of f, to first order, under `noise` for all columns or for each."""
    return ((point.slope * point.ground.noisy * noise).square().sum(-1) + 1e-14).sqrt()


def invalidation(point: Point, noise: Tensor | float) -> Tensor:
    """The chance that advice carried out imprecisely is rejected, to first order."""
    return torch.special.ndtr(-point.f / spread(point, noise))  # type: ignore[no-any-return]
