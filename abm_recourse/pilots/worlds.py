"""What a worker does: a pilot in a simulated world, and a full launch beside its control."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from scipy.special import expit

from abm_recourse.arrays import Floats, Ints
from abm_recourse.generators.base import FOUND
from abm_recourse.pilots.log import Log
from abm_recourse.settings import InputError, plain
from abm_recourse.simulation.config.loans import steps_a_year
from abm_recourse.simulation.config.money import Money
from abm_recourse.simulation.config.scenario import Scenario
from abm_recourse.simulation.model import RecourseModel
from abm_recourse.simulation.start import Start
from abm_recourse.streams import Streams
from abm_recourse.studies.folder import pack
from abm_recourse.studies.recording import World

# The tables in which an unknown may be. None of them changes the data or the first model.
TABLES = ("behaviour", "truth", "population", "institution", "money", "loans")
BAD_RATES = np.linspace(0, 1, 21)  # for which the timing of defaults is kept
_ENOUGH, _TOO_FEW = 4_000, 40  # people in the pilot of one run
_MOST_APPLICANTS = 200_000  # from whom they are taken


class PilotWorld:
    """A world in which some of the eligible are followed from their first decline.

    The lender keeps its model and its rules, so what becomes of someone does not depend on when
    they were declined. That lets one run stand for pilots of every size and length.
    """

    def __init__(self, scenario: Scenario, start: Start, seed: int, share: float, steps: int):
        held = {"steps": steps, "changes": (), "institution.retrain_every": 0}
        self.model = RecourseModel(scenario.updated(held, displace=True), seed, start=start)
        self.model.observer.every_step = False
        everyone = np.arange(len(self.model.people) + self.model.config.entrants_in_all())
        self._offered = self.model.streams.uniform("offer", everyone) < share
        self._times = np.full((len(everyone), 4), np.nan)  # declined, enrolled, reapplied, booked
        self.people = 0

    def step(self, room: int | None) -> None:
        """Take in so many more people at most, or all who come."""
        model, times = self.model, self._times
        if room == 0 and model.config_now.population.entrants and not self._has_rivals:
            model.change({"population.entrants": 0})
        with model.working():
            eligible = model.begin_step()
            decisions, applicants = model.institution.decisions, model.people.applying
            back = applicants[np.isfinite(times[applicants, 0])]
            new = eligible[decisions.first_rejected[eligible] == model.now][:room]
            times[new, 0] = model.now
            model.finish_step(eligible[np.isfinite(times[eligible, 0]) & self._offered[eligible]])
        advising = model.observer.snapshot.events.advising
        events = advising.takers if advising else back[:0], back, back[decisions.accepted[back]]
        for column, who in enumerate(events, start=1):
            times[who, column] = np.fmin(times[who, column], model.now)
        self.people += len(new)

    @property
    def _has_rivals(self) -> bool:
        """Whether later applicants can matter to those in the pilot."""
        config = self.model.config
        own_code = config.institution.agent or config.individual or config.population.respond
        return bool(own_code or config.institution.by_rank or self.model.behaviours.anyone_copies())

    @property
    def members(self) -> Ints:
        return np.flatnonzero(np.isfinite(self._times[:, 0]))

    def terms(self, who: Ints) -> tuple[Floats, Floats]:
        model, people = self.model, self.model.people
        assert model.config.loans
        return model.config.loans.terms(model.dataset, people.rows_of(who), people.origins(who))

    def _timing(self, who: Ints) -> Floats:
        """For each borrower and age of their loan: had it been bad, whether that shows by then."""
        model = self.model
        assert model.config.loans
        bad = 1 - model.people.chances[who]
        return model.config.loans.defaulted_by(bad, self.terms(who)[0], model.now)

    def log(self) -> Log:
        model, who = self.model, self.members
        times, defaulted = self._times[who], np.full(len(who), np.nan)
        bad = np.isfinite(times[:, 3]) & ~model.dataset.favourable[model.people.labels[who]]
        draws = model.streams.uniform("default", who[bad])
        defaulted[bad] = times[bad, 3] + (self._timing(who[bad]) < draws[:, None]).sum(axis=1)
        defaulted[defaulted > model.now] = np.nan
        events = np.column_stack([times[:, 1:], defaulted])
        return Log(self._offered[who], times[:, 0], events, np.full(len(who), float(model.now)))

    def curves(self, ages: int) -> Floats:
        """Shares by half of the people, arm, steps since the decline, and cell.

        A cell says whether someone has enrolled, and then how far they are: not back, back, with a
        loan, or in default. Defaults count by their chance, which is steadier than their draw.
        """
        who = self.members
        times = self._times[who]
        since = np.arange(ages) - (times[:, 1:] - times[:, :1]).T[:, :, None]
        enrolled, back, booked = (since >= 0) * 1.0
        lent, defaulted = np.isfinite(times[:, 3]), np.zeros(booked.shape)
        loan_ages = since[2, lent].clip(min=0).astype(int)
        shown = np.take_along_axis(self._timing(who[lent]), loan_ages, axis=1)
        defaulted[lent] = shown * (1 - self.model.people.chances[who[lent], None])
        furthest = np.stack([1 - back, back - booked, booked - defaulted, defaulted], axis=-1)
        cells = np.concatenate([furthest * x[..., None] for x in (1 - enrolled, enrolled)], axis=-1)
        arms = np.flatnonzero(self._offered[who]), np.flatnonzero(~self._offered[who])
        return np.array([[cells[arm[half::2]].mean(axis=0) for arm in arms] for half in (0, 1)])


class Conditions(NamedTuple):
    """What a pilot has to work with."""

    flow: float  # eligible people who are first declined in a step
    offer_cost: float  # of all the advice that one offer leads to
    fixed_cost: float
    discount: float  # for a step
    break_even: float  # the bad rate at which a loan earns nothing


def record(worlds: Sequence[World], seed: int, start: Start) -> bytes:
    """Every run has the same lender, from `start`, and applicants of its own.

    A run on a resample of the table has another lender, and gives only the gain.
    """
    ((scenario, _),) = worlds
    assert scenario.loans
    seed = Streams(seed).key(repr([plain(getattr(scenario, name)) for name in TABLES]))
    gain = _profit(scenario, False, seed, start) - _profit(scenario.control(), True, seed, start)
    if start.dataset.resampled:
        return _packed({"gain": gain})
    ages = scenario.steps
    intake = min(ages, 1 + _MOST_APPLICANTS // max(scenario.population.entrants, 1))
    world = PilotWorld(scenario, start, seed, 0.5, intake + ages - 1)
    while world.people < _ENOUGH and world.model.now < intake:
        world.step(None)
    if world.people < _TOO_FEW:
        problem = f"only {world.people} people are eligible for advice in {intake} steps"
        raise InputError(f"{problem}; raise population.entrants or institution.offer_within")
    flow = world.people / world.model.now
    for _ in range(ages - 1):
        world.step(0)

    money, a_year = scenario.money or Money(), steps_a_year(scenario.period)
    advised = np.count_nonzero(world.model.ledger["reason"] == FOUND)
    lengths, rates = world.terms(world.members[:200])
    terms = Conditions(
        flow,
        money.advice_cost * advised / (world.people / 2),
        money.fixed_cost,
        1 / (1 + scenario.loans.funding / a_year),
        float(expit(-scenario.loans.break_even(lengths, rates, a_year)).mean()),
    )
    kinds, counts = np.unique(lengths, return_counts=True)
    timing = [
        counts @ scenario.loans.defaulted_by(np.full(len(kinds), bad), kinds, ages) / counts.sum()
        for bad in BAD_RATES
    ]
    return _packed({"curves": world.curves(ages), "timing": timing, "terms": terms, "gain": gain})


def _packed(tables: dict[str, Any]) -> bytes:
    return pack([{name: pa.table({"values": np.ravel(x)}) for name, x in tables.items()}])


def _profit(scenario: Scenario, control: bool, seed: int, start: Start) -> float:
    model = RecourseModel(scenario, seed, control, start)
    model.observer.every_step = False
    model.run_model()
    return model.observer.values["profit"]
