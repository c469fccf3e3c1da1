"""Wachter, Mittelstadt and Russell (2018), and PROBE, which adds a stopping rule to it."""

from typing import Literal

from abm_recourse.arrays import Floats
from abm_recourse.generators.engine import GradientGenerator, Recipe
from abm_recourse.generators.terms import Ground, Term
from abm_recourse.settings import NonNegative, OpenShare


class Wachter(GradientGenerator):
    """The nearest accepted row: minimise hinge + λ d, lowering λ until the advice is valid.

    The paper has a squared loss, and leaves categories open. The optimiser `path` follows the
    minimiser as λ falls, with no descent; the others descend from λ = `distance` first.
    A latent space has no such path, so there `path` means Adam.
    """

    optimiser: Literal["path", "adam", "amsgrad", "sgd"] = "path"  # type: ignore[assignment]
    distance: NonNegative = 0.5

    def recipe(self, ground: Ground) -> Recipe:
        return Recipe(distance=self.distance, finish="trim")

    @property
    def _follows_path(self) -> bool:
        return self.optimiser == "path" and not self.latent

    def _idle_settings(self) -> dict[str, str]:
        reason = 'with optimiser = "path", which does not descend. Set optimiser = "adam" to use it'
        of_descent = ("distance", "rate", "iterations") if self._follows_path else ()
        return super()._idle_settings() | dict.fromkeys(of_descent, reason)

    def _descend(self, ground: Ground, recipe: Recipe, goal: Term) -> Floats:
        if self._follows_path:
            return ground.problem.rows[:, None]
        return super()._descend(ground, recipe, goal)


class Probe(Wachter):
    """PROBE (Pawelczyk et al. 2022): advice that survives being carried out imprecisely.

    The chance of rejection under Gaussian noise of size `noise` is at most `invalidation_rate`.
    The paper trusts its first-order formula; on a curved classifier, we confirm by simulation.
    """

    invalidation_rate: OpenShare = 0.35
