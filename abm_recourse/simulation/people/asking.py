"""Putting a step's questions to the agents: who asks for advice, and who takes it up."""

from collections.abc import Mapping

import numpy as np

from abm_recourse.arrays import Ints
from abm_recourse.simulation.people.individual import Individual
from abm_recourse.simulation.promises.advice import Advice, Batch, Choices, Offer


def who_asks(individuals: Mapping[int, Individual], free: Ints) -> Ints:
    """Those of `free` who ask, and have not left in doing so."""
    present = filter(None, map(individuals.get, free.tolist()))  # lazily: one may remove another
    askers = [individual.person for individual in present if individual.request()]
    return np.array([person for person in askers if person in individuals], dtype=np.int64)


def who_follows(individuals: Mapping[int, Individual], batch: Batch) -> Choices:
    """Let each person decide on their advice. Whoever leaves meanwhile takes up nothing."""
    offer = Offer(batch)
    advised = np.flatnonzero(batch.options.found)
    for position, person in zip(advised.tolist(), batch.people[advised].tolist(), strict=True):
        if individual := individuals.get(person):
            individual.apply(Advice(offer, position))
    return offer.close(present=individuals)
