"""The one gradient search. A gradient generator only writes its recipe.

The search descends on the recipe's objective, rounds to permitted rows, and walks (see `path`)
across whatever gap is left, from new starting points if it stalls.
"""

import warnings
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np
import torch
from scipy.special import ndtri

from abm_recourse.arrays import Floats, Mask, pieces
from abm_recourse.data.features.encoding import Encoding
from abm_recourse.data.features.schema import Schema
from abm_recourse.generators import terms
from abm_recourse.generators.adam import Adam
from abm_recourse.generators.base import Generator
from abm_recourse.generators.path import cross, walk
from abm_recourse.generators.problem import SAFE, Problem, Reference
from abm_recourse.generators.spaces import FeatureSpace, LatentSpace
from abm_recourse.generators.terms import Ground, Point, Term
from abm_recourse.settings import OpenShare, Positive, Rounds

_BRIEF = (0.5, 0.9)  # Adam's memory in a descent that settles, which has few iterations

_FAR_OUT = 7  # median distances from the median: Tukey's outer fence, for a normal feature
_TRIALS = 400  # noisy copies that confirm an invalidation rate


@dataclass(frozen=True)
class Recipe:
    """Minimise `loss + distance * d + penalties`, for `count` candidates a person."""

    loss: Term = terms.hinge
    distance: float = 0.1
    penalties: tuple[Term, ...] = ()
    goal: Term = terms.margin  # a candidate has arrived where this is positive
    stop_on_arrival: bool = True  # otherwise settle: descend to the end, at a rate that falls to 0
    warm: bool = False  # start from the nearest row that reaches the goal
    fade: float = 0.97  # each iteration short of the goal multiplies all but the loss by it
    count: int = 1
    jitter: float = 0.0  # the spread of the starting points, which sets candidates apart
    space: Callable[[Ground], FeatureSpace] = FeatureSpace
    # After rounding: cross any gap and undo what is not needed, only cross, or do neither.
    finish: Literal["trim", "repair", "none"] = "repair"


class GradientGenerator(Generator):
    """A generator that descends on the objective of its `recipe`.

    Args:
        optimiser: How each step follows the gradient: `"adam"`, `"amsgrad"`, `"sgd"` or `"fista"`.
        rate: The size of the first step. A search that runs to the end takes 0.15 of it under
            min-max scaling.
        iterations: The most steps that a descent takes. More end closer to the optimum.
        invalidation_rate: If set, go on until at most this share of imprecise attempts at the
            advice is rejected, which is PROBE's rule. On a curved classifier, simulation confirms
            the first-order formula.
        noise: The standard deviation of those attempts, on each number that can change.
        noise_units: `"scaled"` units, or shares of each number's `"range"` at step 0, without
            values that lie over 7 typical distances from the median.
        latent: Search the codes of an autoencoder of the data, and run to the end.
    """

    optimiser: Literal["adam", "amsgrad", "sgd", "fista"] = "adam"
    rate: Positive = 0.05
    iterations: Rounds = 150
    invalidation_rate: OpenShare | None = None
    noise: Positive = 0.1
    noise_units: Literal["scaled", "range"] = "scaled"
    latent: bool = False

    needs_gradients: ClassVar[bool] = True

    @abstractmethod
    def recipe(self, ground: Ground) -> Recipe: ...

    def model_post_init(self, context: Any, /) -> None:
        for name, reason in self._idle_settings().items():
            if getattr(self, name) != type(self).model_fields[name].default:
                # Level 4 is the caller of the constructor, past pydantic's and that of `Settings`.
                message = f"{self.kind}: {name} does not change the advice {reason}"
                warnings.warn(message, stacklevel=4)

    def _idle_settings(self) -> dict[str, str]:
        """The settings that the others leave without effect, each with its reason."""
        if self.invalidation_rate is None:
            return dict.fromkeys(("noise", "noise_units"), "unless invalidation_rate is set")
        return {}

    def scaled_noise(self, encoding: Encoding, reference: Reference) -> Floats:
        """The standard deviation of an imprecise attempt on each feature, in scaled units."""
        if self.noise_units == "scaled":
            return np.full(len(encoding.scale), self.noise)
        ranges = reference.once("ranges", lambda: _ranges(reference.rows, encoding.schema))
        return np.asarray(self.noise * ranges / encoding.scale)

    def _noise_by_column(self, ground: Ground) -> torch.Tensor:
        problem = ground.problem
        return ground.by_column(self.scaled_noise(problem.encoding, problem.reference))

    def propose(self, problem: Problem) -> Floats:
        ground = Ground(problem)
        recipe = self.recipe(ground)
        goal = self._goal(ground, recipe)
        with torch.enable_grad():
            rows = self._descend(ground, recipe, goal)
            if recipe.finish == "none":
                return rows
            each = problem.subset(np.repeat(np.arange(len(rows)), recipe.count))
            trim = recipe.finish == "trim" and not self.latent  # it would leave the data again
            ends = cross(each, rows.reshape(each.rows.shape), goal, trim)
            if self.invalidation_rate is not None and not ground.classifier.linear:
                noise = self.scaled_noise(problem.encoding, problem.reference)
                ends = _confirm(each, ends, goal, self.invalidation_rate, noise)
        return ends.reshape(rows.shape)

    def _goal(self, ground: Ground, recipe: Recipe) -> Term:
        if self.invalidation_rate is None:
            return recipe.goal
        # IR <= r is f >= z * spread, which unlike IR has a useful gradient far from the boundary.
        z = max(float(ndtri(1 - self.invalidation_rate)), 0.0)
        noise = self._noise_by_column(ground)
        return lambda point: recipe.goal(point) - z * terms.spread(point, noise)

    def _objective(
        self, point: Point, recipe: Recipe, trade: torch.Tensor, distance: bool
    ) -> list[torch.Tensor]:
        """Its terms. Without the `distance` where a proximal step sees to it."""
        parts = [recipe.loss(point)]
        if self.invalidation_rate is not None:
            noise = self._noise_by_column(point.ground)
            excess = terms.invalidation(point, noise) - self.invalidation_rate
            parts.append(torch.relu(excess))
        parts += [trade * penalty(point) for penalty in recipe.penalties]
        return [*parts, trade * recipe.distance * point.distance] if distance else parts

    def _warn_of_broken_terms(self, point: Point, recipe: Recipe) -> None:
        """The walk would still find advice, and so hide that the recipe had no part in it."""
        for term in (recipe.loss, *recipe.penalties):
            values = torch.as_tensor(term(point))
            name = f"{self.kind}: the term {getattr(term, '__name__', type(term).__name__)}"
            if values.ndim != 2:
                fault = f"has {values.ndim} axes, and should be (person, option)"
                warnings.warn(f"{name} {fault}", stacklevel=2)
            elif values.isnan().all():
                warnings.warn(f"{name} is NaN, so it cannot steer the advice", stacklevel=2)

    def _descend(self, ground: Ground, recipe: Recipe, goal: Term) -> Floats:
        """Proximal descent, with every candidate as its own problem. Gives permitted rows."""
        problem, settle = ground.problem, self.latent or not recipe.stop_on_arrival
        space = LatentSpace(ground) if self.latent else recipe.space(ground)
        first = walk(problem, problem.rows, goal, trim=False)[0] if recipe.warm else problem.rows
        variables = space.locate(ground.encode(first[:, None])).repeat(1, recipe.count, 1)
        if recipe.jitter:
            jitter = problem.normal("search jitter", *variables.shape[1:]) * recipe.jitter
            variables = space.project(variables + ground.tensor(jitter))
        adam = Adam(variables, _BRIEF if settle else (0.9, 0.999), self.optimiser == "amsgrad")
        trade, last = torch.ones_like(variables[..., :1]), variables
        # The long first strides of a descent that settles must not cross the whole data.
        stride = self.rate * (problem.encoding.spread if settle and not self.latent else 1.0)
        for done in range(self.iterations):
            x = space.decode(variables.requires_grad_())
            point = Point(ground, ground.follow(x, ground.start))
            short = goal(point).detach()[..., None] < SAFE
            if not done and not type(self).recipe.__module__.startswith("abm_recourse."):
                self._warn_of_broken_terms(point, recipe)
            objective = self._objective(point, recipe, trade[..., 0], space.prices is None)
            gradient = _gradient(objective, variables)
            variables = variables.detach()
            if not settle and not (short & (gradient != 0)).any():
                break  # everyone has arrived or stalled

            pace = stride * (1 - settle * done / self.iterations)
            rate: torch.Tensor | float = pace
            if self.optimiser not in ("sgd", "fista"):
                gradient, rate = adam.step(gradient, pace)
            moved = variables - rate * gradient
            if space.prices is not None and recipe.distance:
                # The proximal step of L1, which leaves unhelpful features exactly where they were.
                pull = rate * trade * (recipe.distance * space.prices)
                moved = moved - moved.clamp(-pull, pull)
            moved = space.project(moved)
            if self.optimiser == "fista" and done + 1 < self.iterations:
                moved, last = space.project(moved + (moved - last) * (done / (done + 3))), moved
            variables = moved if settle else moved.where(short, variables)
            trade = trade.where(~short, trade * recipe.fade)
        encoded = space.decode(variables).detach().cpu().numpy()
        before = np.repeat(problem.rows[:, None], recipe.count, axis=1)
        return problem.enforce(problem.encoding.decode(encoded, before))


class Settling(GradientGenerator):
    """Defaults for a recipe that settles: few iterations, which begin with long strides."""

    rate: Positive = 0.5
    iterations: Rounds = 30


def _gradient(parts: list[torch.Tensor], variables: torch.Tensor) -> torch.Tensor:
    """Of their sum. A part counts as flat where it has no slope, as a norm has none at 0."""

    def slope(values: torch.Tensor) -> torch.Tensor:
        return torch.autograd.grad(
            values.sum(), variables, retain_graph=True, materialize_grads=True
        )[0]

    total = sum(parts[1:], parts[0])
    gradient = slope(total)
    if gradient.isnan().any():
        each = [slope(x.expand_as(total)).nan_to_num_(0, 0, 0) for x in parts if x.requires_grad]
        return sum(each[1:], each[0])
    return gradient.nan_to_num_(0, 0, 0)


def _ranges(rows: Floats, schema: Schema) -> Floats:
    """Of each feature's values without the outliers, one of which could make the noise huge."""
    ranges = np.zeros(rows.shape[1])
    for feature, column in enumerate(schema.without_codes(rows).T):
        values = column[~np.isnan(column)]
        distances = np.abs(values - np.median(values)) if len(values) else values
        if distances.any():
            # Those at the median do not count, or a count that is mostly 0 would have no range.
            usual = np.median(distances[distances > 0])
            ranges[feature] = np.ptp(values[distances <= _FAR_OUT * usual])
    return ranges


def _confirm(problem: Problem, rows: Floats, goal: Term, rate: float, noise: Floats) -> Floats:
    """Where simulation shows more invalidation than the first-order formula, walk further."""
    extra = np.zeros(len(rows))
    for start in range(0, len(rows), 512):
        todo = np.arange(start, min(start + 512, len(rows)))
        for _ in range(4):
            todo = todo[problem.margin(rows[todo]) > 0]
            shortfall = np.empty(len(todo))
            for piece in pieces(len(todo), _TRIALS * rows.shape[1]):
                part = problem.subset(todo[piece])
                draws = noise * part.normal("probe trials", _TRIALS // 2, rows.shape[1])
                copies = problem.encoding.blur(rows[todo[piece], None], np.hstack([draws, -draws]))
                shortfall[piece] = -np.quantile(part.margin(copies), rate, axis=1)
            fragile: Mask = shortfall > 0
            if not fragile.any():
                break
            todo = todo[fragile]
            extra[todo] += shortfall[fragile]
            rows[todo] = cross(problem.subset(todo), rows[todo], goal, False, extra[todo])
    return rows
