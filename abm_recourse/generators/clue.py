"""CLUE (Antorán et al. 2021): a realistic row about which the classifier is sure."""

from dataclasses import replace

from torch import Tensor
from torch.nn import functional

from abm_recourse.generators.engine import Recipe
from abm_recourse.generators.revise import Revise
from abm_recourse.generators.terms import Ground, Point
from abm_recourse.settings import NonNegative


class Clue(Revise):
    """A realistic row about which the classifier is also sure (Antorán et al. 2021).

    It is REVISE's latent search, plus `weight` times the entropy of the prediction.

    Departures from the authors' code, besides those of `Revise`:

    - It explains uncertainty, and is content with a sure prediction of any class. Advice must be
      accepted, so REVISE's loss stays, and being sure of a rejection earns nothing.
    - It has a Bayesian network, and can weigh the aleatoric and epistemic parts apart. Here the
      entropy is the total, of an ensemble's mean prediction or a single model's own.
    - It stops once the objective has stopped falling. Here every iteration runs.

    Args:
        weight: Of the prediction's entropy.
    """

    weight: NonNegative = 1.0

    def recipe(self, ground: Ground) -> Recipe:
        return replace(super().recipe(ground), penalties=(self._entropy,))

    def _entropy(self, point: Point) -> Tensor:
        score = (point.f + point.ground.problem.bar).relu()
        return self.weight * (functional.softplus(-score) + score * (-score).sigmoid())
