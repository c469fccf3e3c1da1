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
from abm_recourse.simulation.config.columns import column
from abm_recourse.simulation.config.loans import steps_a_year
from abm_recourse.simulation.config.scenario import Scenario
from abm_recourse.simulation.lender.institution import Institution
from abm_recourse.simulation.lender.outlook import Outlook
from abm_recourse.simulation.measures.tallies import Funnel, LedgerSums, LedgerTally, Waits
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
    takers: Ints  # the people who took their advice up


class Events(NamedTuple):
    """What happened in one step, beyond what the world's state shows."""

    step: int
    last: bool
    advising: Advising | None = None
    copied: int = 0
    strides: Strides | None = None
    retrained: bool = False
    offered: Ints = np.empty(0, dtype=np.int64)
    accepted_early: Ints = np.empty(0, dtype=np.int64)  # on their way, with advice of their own


class Tallies(NamedTuple):
    requests: LedgerTally
    waits: Waits
    funnel: Funnel  # empty without loans


class Acceptances(NamedTuple):
    """A step's accepted people as the lender judged them, since time passes before it ends."""

    people: Ints
    good: Floats  # the true chance of a good outcome; or else 1 or 0, by the label
    counted: Mask  # whose `good` owes nothing to what the classifier has learned
    # These are empty unless there is money.
    amounts: Floats
    profits: Floats  # expected, after `losses`
    losses: Floats

    @classmethod
    def of(cls, world: World) -> "Acceptances":
        people = world.people
        who = people.applying[world.institution.decisions.accepted[people.applying]]
        if people.label_rule == "truth":
            good, counted = people.chances[who], np.ones(len(who), dtype=bool)
        else:
            good = world.dataset.favourable[people.labels[who]] * 1.0
            counted = world.institution.unseen()[who]
        return cls(who, good, counted, *_stakes(world, who, good))


def _stakes(world: World, who: Ints, good: Floats) -> tuple[Floats, Floats, Floats]:
    loans, money = world.config.loans, world.config.money
    if not (table := loans or money):
        return np.empty(0), np.empty(0), np.empty(0)
    where = world.people.rows_of(who), world.people.origins(who)
    # Drift and natural change could take a column below 0.
    amounts = np.fmax(column(world.dataset, table.amount, *where, "amount"), 0)
    if loans:
        terms, rates = loans.terms(world.dataset, *where)
        profit, loss = loans.values(1 - good, terms, rates, steps_a_year(world.config.period))
    else:
        assert money and money.gain is not None and money.loss is not None
        loss = money.loss * (1 - good)
        profit = money.gain * good - loss
    return amounts, amounts * profit, amounts * loss


def strata(classes: Mask, first: bool = True, second: bool = True) -> Mask:
    """Each class is two strata, its first and second half. These are those of some classes."""
    return np.concatenate([classes & first, classes & second])


def _crowd(world: World, people: Ints, rows: Floats, labels: Ints) -> Crowd:
    second = ~in_first_half(world.streams, people)
    return Crowd(
        world.people.origins(people),
        rows.astype(float),
        labels + second * len(world.dataset.classes),
    )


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
    acceptances: Acceptances
    baseline: Baseline
    panel: Panel
    totals: dict[str, float]  # sums over the steps so far
    tallies: Tallies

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
    def requests(self) -> LedgerSums:
        return self.tallies.requests.sums()

    @cached_property
    def waits(self) -> tuple[Floats, Floats]:
        return self.tallies.waits.counts()

    def would_accept(self, scores: Floats, people: Ints | None = None) -> Mask:
        """The rule now in force, on scores of `people` now; by default, of the step-0 rows."""
        lender = self.world.institution
        if people is not None:
            return lender.rule_for(scores, people)[0]
        return lender.rule_for(scores, np.arange(len(scores)), self.world.dataset.people.rows)[0]

    @cached_property
    def crowd(self) -> Crowd:
        """The panel, in scaled units."""
        members = self.panel.members()
        return _crowd(self.world, members, self.panel.encoded(), self.panel.labels())

    @cached_property
    def shift(self) -> Shift:
        return self.baseline.origin.shift_to(self.crowd)
