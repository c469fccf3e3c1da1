"""What a measure may read."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from abm_recourse.arrays import Floats, Ints, Mask
from abm_recourse.classifiers import Fitted
from abm_recourse.data.dataset import Dataset
from abm_recourse.metrics.memo import Memo
from abm_recourse.metrics.scores import space_filling
from abm_recourse.metrics.shift import Crowd, Origin, Shift
from abm_recourse.simulation.config.scenario import Scenario
from abm_recourse.simulation.lender.institution import Institution
from abm_recourse.simulation.lender.outlook import Outlook
from abm_recourse.simulation.people.moves import Moves, Strides
from abm_recourse.simulation.people.panel import Panel
from abm_recourse.simulation.people.people import People
from abm_recourse.simulation.promises.ledger import Ledger
from abm_recourse.simulation.promises.settlement import Promises
from abm_recourse.streams import Streams

_GRID_POINTS = 1_024


class World(NamedTuple):
    """The parts of a world, which stay the same objects throughout its run."""

    config: Scenario
    control: bool
    dataset: Dataset
    streams: Streams
    people: People
    moves: Moves
    ledger: Ledger
    promises: Promises
    institution: Institution
    memo: Memo


class Advising(NamedTuple):
    """One step's requests."""

    entries: Ints  # in the ledger
    classifier: Fitted  # the one that answered them
    outlook: Outlook
    applied: int


class Events(NamedTuple):
    """What happened in one step, beyond what the world's state shows."""

    step: int
    last: bool
    advising: Advising | None = None
    copied: int = 0
    strides: Strides | None = None
    retrained: bool = False


class AtDecision(NamedTuple):
    """Everyone as the lender judged them, since time passes before a step's measures are taken."""

    good: Floats  # the true chance of a good outcome; or else 1 or 0, by the label
    counted: Mask  # whose `good` owes nothing to what the classifier has learned
    amounts: Floats  # of money; empty unless that is measured

    @classmethod
    def of(cls, world: World) -> "AtDecision":
        people = world.people
        amounts = np.empty(0)
        if money := world.config.money:
            origins = people.origins(np.arange(len(people)))
            # Drift and natural change could take a column below 0.
            amounts = np.fmax(money.amounts(world.dataset, people.rows, origins), 0)
        if people.label_rule == "truth":
            return cls(people.chances.copy(), np.ones(len(people), dtype=bool), amounts)
        good = world.dataset.favourable[people.labels] * 1.0
        return cls(good, world.institution.unseen(), amounts)


def strata(classes: Mask, first: bool = True, second: bool = True) -> Mask:
    """Each class is two strata, its first and second half. These are those of some classes."""
    return np.concatenate([classes & first, classes & second])


def _crowd(world: World, people: Ints, rows: Floats, labels: Ints) -> Crowd:
    second = ~in_first_half(world.streams, people)
    return Crowd(people, rows.astype(float), labels + second * len(world.dataset.classes))


def in_first_half(streams: Streams, people: Ints) -> Mask:
    """Splits people at random, and for good, into two independent samples."""
    return streams.uniform("coin", people) < 0.5


class Baseline:
    """What step 0 looked like."""

    def __init__(self, world: World, panel: Panel) -> None:
        self._world = world
        self._panel = panel
        self.classifier = world.institution.classifier
        self.scores = world.institution.scores_of_first_rows()

    @cached_property
    def crowd(self) -> Crowd:
        panel = self._panel
        return _crowd(self._world, panel.first, panel.first_encoded, panel.first_labels)

    @cached_property
    def origin(self) -> Origin:
        world = self._world
        watched = strata(world.dataset.favourable)
        return Origin(self.crowd, watched, self._panel.bandwidth, world.config.device, world.memo)

    @cached_property
    def grid(self) -> tuple[Floats, Floats]:
        """Rows that fill the features' step-0 range, and the first classifier's scores."""
        features = self._world.dataset.schema.features
        low, high = np.array([feature.span for feature in features]).T
        whole = np.array([feature.kind != "numeric" for feature in features])
        seed = self._world.streams.key("grid")
        rows = space_filling(low - whole / 2, high + whole / 2, _GRID_POINTS, seed)
        rows = np.where(whole, np.rint(rows), rows).clip(low, high)
        return rows, self.classifier.score(rows)


@dataclass(frozen=True, eq=False)
class Snapshot:
    """A world at the end of a step."""

    world: World
    events: Events
    at_decision: AtDecision
    baseline: Baseline
    panel: Panel
    totals: dict[str, float]  # sums over the steps so far

    @property
    def tests_due(self) -> bool:
        every = self.world.config.metrics.test_every
        return self.events.last or (every is not None and self.events.step % every == 0)

    @property
    def permutations(self) -> int:
        """How many to use now: 0 at a step without tests, and where only intervals are wanted."""
        wanted = self.tests_due and not self.world.dataset.resampled
        return self.world.config.metrics.permutations if wanted else 0

    @property
    def scores(self) -> Floats:
        """The current classifier's log-odds for everyone's step-0 row."""
        return self.world.institution.scores_of_first_rows()

    @cached_property
    def judged(self) -> Mask:
        """Who had a decision in this step, even if they have since left."""
        return np.asarray(self.world.institution.decisions.last_judged == self.events.step)

    @cached_property
    def accepted(self) -> Mask:
        """Who was accepted in this step, likewise."""
        return self.judged & self.world.institution.decisions.accepted

    def would_accept(self, scores: Floats) -> Mask:
        """The acceptance rule now in force, on any scores."""
        return self.world.institution.rule_for(scores)[0]

    @cached_property
    def crowd(self) -> Crowd:
        """The panel, in scaled units."""
        members = self.panel.members()
        return _crowd(self.world, members, self.panel.encoded(), self.world.people.labels[members])

    @cached_property
    def shift(self) -> Shift:
        return self.baseline.origin.shift_to(self.crowd)
