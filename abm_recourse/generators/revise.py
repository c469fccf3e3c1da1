"""REVISE (Joshi et al. 2019): advice that an autoencoder of the data could have produced."""

from torch.nn import functional

from abm_recourse.generators.engine import Recipe, Settling
from abm_recourse.generators.terms import Ground
from abm_recourse.settings import NonNegative, Positive


class Revise(Settling):
    """A realistic row: one that an autoencoder of the data could produce (Joshi et al. 2019).

    It minimises cross-entropy + `distance` d over the codes of a variational autoencoder.
    Unlike in the paper, the search starts from a code that is already accepted and runs until it
    settles, the cross-entropy is centred on the threshold, decoded rows are held within the rules,
    and any gap that is left after rounding is crossed by changing features directly.

    Args:
        distance: The weight of the cost d.
    """

    distance: NonNegative = 0.2
    latent: bool = True
    rate: Positive = 0.25

    def recipe(self, ground: Ground) -> Recipe:
        return Recipe(
            loss=lambda point: functional.softplus(-point.f),
            distance=self.distance,
            stop_on_arrival=False,
            warm=True,
        )
