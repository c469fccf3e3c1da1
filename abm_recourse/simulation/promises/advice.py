"""A step's advice as arrays, and one person's view of it."""

import math
from collections.abc import Container
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from abm_recourse import notebook
from abm_recourse.arrays import Floats, Ints
from abm_recourse.data.features.encoding import Encoding
from abm_recourse.data.features.schema import changed
from abm_recourse.generators.base import Counterfactuals
from abm_recourse.settings import InputError


@dataclass(frozen=True, eq=False)
class Batch:
    """Advice for some people: the institution's, or `copied` from their peers."""

    people: Ints
    before: Floats
    options: Counterfactuals
    encoding: Encoding
    copied: bool = False


class Choices(NamedTuple):
    """One entry for each person who takes up their advice."""

    positions: Ints  # in the batch
    options: Ints
    efforts: Floats
    delays: Ints


class Offer:
    """Gathers what people choose to do with a batch, until it is closed."""

    def __init__(self, batch: Batch) -> None:
        self.batch = batch
        self._taken: dict[int, tuple[int, float, int]] | None = {}

    def take(self, person: int, position: int, choice: tuple[int, float, int]) -> None:
        if self._taken is None or self.batch.people.item(position) != person:
            raise InputError("follow takes the advice that `apply` was just given; to wait, delay")
        self._taken[position] = choice

    def close(self, present: Container[int]) -> Choices:
        taken = self._taken or {}
        self._taken = None
        positions = np.fromiter(taken, np.int64)
        stayed = np.array([person in present for person in self.batch.people[positions].tolist()])
        stayed = stayed.astype(bool)
        options, efforts, delays = np.array(list(taken.values())).reshape(-1, 3)[stayed].T
        return Choices(positions[stayed], options.astype(int), efforts, delays.astype(int))


class Advice:
    """One counterfactual for one person. The model makes these, and gives them to `apply`."""

    __slots__ = ("_batch", "_offer", "_option", "_position")

    def __init__(self, offer: Offer, position: int, option: int = 0) -> None:
        self._offer = offer
        self._batch = offer.batch
        self._position = position
        self._option = option

    @property
    def cost(self) -> float:
        """The distance to the advised row, in scaled units."""
        return self._batch.options.costs.item(self._position, self._option)

    @property
    def probability(self) -> float:
        """What the institution's classifier now gives the advised row."""
        return float(expit(self._batch.options.scores[self._position, self._option]))

    @property
    def copied(self) -> bool:
        """Whether it comes from a peer, and so is no promise."""
        return self._batch.copied

    @property
    def options(self) -> list["Advice"]:
        """All that this person was offered, cheapest first."""
        costs = self._batch.options.costs[self._position].tolist()
        found = (option for option, cost in enumerate(costs) if cost < math.inf)
        return [Advice(self._offer, self._position, option) for option in found]

    @property
    def changes(self) -> dict[str, Any]:
        """The advised value of each feature that is to change, in the user's units."""
        before, after = self._rows()
        schema = self._batch.encoding.schema
        features = np.flatnonzero(changed(before, after)).tolist()
        return {schema.names[f]: schema.value(f, after[f]) for f in features}

    @property
    def costs(self) -> dict[str, float]:
        """Each changed feature's part of the cost."""
        encoding = self._batch.encoding
        parts = (encoding.changes(*self._rows()) * encoding.prices).tolist()
        return {name: part for name, part in zip(encoding.schema.names, parts, strict=True) if part}

    def _rows(self) -> tuple[Floats, Floats]:
        batch = self._batch
        return batch.before[self._position], batch.options.rows[self._position, self._option]

    def _take(self, person: int, effort: float, delay: int) -> None:
        self._offer.take(person, self._position, (self._option, effort, delay))

    def __repr__(self) -> str:
        return f"Advice({self.changes}, cost={self.cost:.3g})"

    def _repr_html_(self) -> str:
        table = notebook.by_key(self.changes).set_axis(["feature", "advised"], axis=1)
        return notebook.view(f"Advice that costs {self.cost:.3g}", table)
