"""Wachter, Mittelstadt and Russell (2018), and PROBE, which adds a stopping rule to it."""

from typing import Literal

from abm_recourse.arrays import Floats
from abm_recourse.generators.engine import GradientGenerator, Recipe
from abm_recourse.generators.terms import Ground, Term
from abm_recourse.settings import NonNegative, OpenShare


class Wachter(GradientGenerator):
    """The cheapest accepted row (Wachter, Mittelstadt and Russell 2018).

    It minimises hinge + λ d, and lowers λ until the advice is valid. The paper descends with Adam
    on a squared loss, and leaves categories open. Ours is another search for the same row, and a
    small fee for each feature keeps out trifling changes.

    Args:
        optimiser: `"path"` follows the minimiser as λ falls, with no descent, so it has no use for
            `distance`, `rate` or `iterations`. `"adam"`, `"amsgrad"` and `"sgd"` descend first. A
            latent space has no such path, so there `"path"` means Adam.
        distance: The λ from which a descent starts.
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
    """A row that is still accepted if the person misses it slightly (Pawelczyk et al. 2022).

    Departures from the authors' code:

    - Their noise falls on every column, fixed and one-hot ones too. Ours falls on the numbers that
      the person can change.
    - A range leaves out outliers, of which their data has none.
    - They descend on a sum of cross-entropy, cost and excess invalidation. Here the search is
      Wachter's, to the nearest row that keeps to the rate.
    - Both steer by the first-order formula and confirm by simulation. They draw 10,000 copies. We
      draw 400, and none for a linear classifier, where the formula is exact.

    Args:
        invalidation_rate: The highest chance of rejection under Gaussian noise. Their code's
            default is 0.45, and their script tries 0.15 to 0.3.
        noise: Its standard deviation.
        noise_units: As published, `"range"`: shares of each number's range. Or `"scaled"`
            units, which under robust scaling are far smaller.
    """

    invalidation_rate: OpenShare = 0.35
    noise_units: Literal["scaled", "range"] = "range"
