"""The pertinent negative of the contrastive explanation method (Dhurandhar et al. 2018)."""

from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional

from abm_recourse.generators.autoencoder import Autoencoder
from abm_recourse.generators.engine import Recipe, Settling
from abm_recourse.generators.terms import Ground, Point
from abm_recourse.settings import NonNegative


class Cem(Settling):
    """Few and small changes, by an elastic net (Dhurandhar et al. 2018).

    Clear the bar by `margin`, at the least `weight` d + |δ|² + `realism` |x - AE(x)|².

    Departures from the authors' code:

    - It only adds to features. Here a feature moves any way that the rules allow.
    - It bisects for the hinge's multiplier, and keeps the best valid row of all its searches. Here
      one search starts from an accepted row, the multiplier grows while the advice falls short,
      and any surplus is trimmed at the end.
    - Here the hinge has a rounded corner, the rate falls linearly, and AE is a variational
      autoencoder. The defaults are ours, for tables; theirs are for images.

    Args:
        weight: Of the cost d. The larger it is, the fewer features the change δ touches.
        realism: The weight of the autoencoder's error.
        margin: How far to clear the bar, in log-odds.
    """

    weight: NonNegative = 5.0
    realism: NonNegative = 0.5
    margin: NonNegative = 0.2
    optimiser: Literal["adam", "amsgrad", "sgd", "fista"] = "fista"

    def recipe(self, ground: Ground) -> Recipe:
        # Dividing all but the hinge by this keeps one rate right for any settings.
        total = 2 + self.weight + 2 * self.realism
        autoencoder = Autoencoder.of(ground) if self.realism else None

        def hinge(point: Point) -> Tensor:
            # FISTA needs the corner rounded: it would chatter there, and stir every feature.
            short = torch.relu(self.margin + 0.5 - point.f)
            return functional.huber_loss(short, torch.zeros_like(short), "none")

        def smooth(point: Point) -> Tensor:
            size = (point.x - ground.start).square() @ ground.prices
            if autoencoder:
                size = size + self.realism * autoencoder.error(point.x, ground.movable)
            return size / total

        return Recipe(
            loss=hinge,
            distance=self.weight / total,
            penalties=(smooth,),
            goal=lambda point: point.f - self.margin,
            stop_on_arrival=False,
            warm=True,
            fade=0.85,
            finish="trim",
        )
