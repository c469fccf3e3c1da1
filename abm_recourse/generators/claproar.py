"""ClaPROAR (Altmeyer et al. 2023): advice that gives the classifier little to learn."""

from typing import Literal

from abm_recourse.generators import terms
from abm_recourse.generators.engine import Recipe, Settling
from abm_recourse.generators.terms import Ground
from abm_recourse.settings import NonNegative


class Claproar(Settling):
    """A row that would change the classifier little if it were trained on (Altmeyer et al. 2023).

    Minimise `loss` + `distance` d + `weight` times the training loss of the advice.

    Departures from CounterfactualExplanations.jl: the training loss is the
    cross-entropy of the favourable classes together, and for an ensemble that of its mean
    prediction, not the mean of its members'. The search starts from an accepted row, and always
    runs until it settles.

    Args:
        weight: Of the training loss that the advice would have, if it were labelled favourable.
        distance: The weight of the cost d.
        loss: `"cross_entropy"`, as published, goes on pulling past the threshold. `"hinge"` lets
            go there, so advice is cheaper and less sure.
    """

    weight: NonNegative = 0.5
    distance: NonNegative = 0.1
    loss: Literal["cross_entropy", "hinge"] = "cross_entropy"

    def recipe(self, ground: Ground) -> Recipe:
        return Recipe(
            loss=terms.validity if self.loss == "hinge" else terms.cross_entropy,
            distance=self.distance,
            penalties=(lambda point: self.weight * terms.cross_entropy(point),),
            stop_on_arrival=False,
            warm=True,
        )
