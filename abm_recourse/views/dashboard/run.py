"""A world and its control, stepped together, with what the page needs of their past."""

from collections import deque
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from abm_recourse.arrays import Floats, Ints, Mask
from abm_recourse.simulation import twins
from abm_recourse.simulation.config.scenario import Scenario
from abm_recourse.simulation.measures import twin
from abm_recourse.simulation.measures.loans import FUNNEL
from abm_recourse.simulation.model import RecourseModel
from abm_recourse.simulation.promises.outcomes import BROKEN, Outcome
from abm_recourse.simulation.start import Start, limited_threads
from abm_recourse.studies.recording import only
from abm_recourse.views.dashboard.shift import MeansByStep

# The page and its download have no others, which would take most of a step.
METRICS = (
    *("accept_rate", "bad_rate", "reliability", "domain_excess", "domain_mmd", "disagreement"),
    *("advised", "applied", "retrained"),
)
_OF_LOANS = ("booked", "book_bad_rate", *(metric.name for metric in FUNNEL.values()))
_ASKING = {"behaviour.request", "behaviour.requests_per_step"}  # each displaces the other
SHOWN, _STEPS_OF_PATHS = 600, 50


def metrics_of(scenario: Scenario) -> tuple[str, ...]:
    return METRICS + ("profit",) * scenario.has_money + (_OF_LOANS if scenario.loans else ())


class Trail(NamedTuple):
    """How the people on the map moved in one step."""

    people: Ints
    before: Floats
    after: Floats


class Run:
    def __init__(self, scenario: Scenario, seed: int, previous: "Run | None" = None) -> None:
        self.scenario, self.seed = scenario, seed  # with the changes made in mid-run, to replay it
        scenario = scenario.updated({"metrics.custom": {}})  # one may have a built-in's name
        lean = only(scenario, metrics_of(scenario))
        start = previous._start_for(scenario, seed) if previous else None
        self.world = world = RecourseModel(lean, seed, start=start)
        self.control = RecourseModel(lean.control(), seed, control=True, start=world.start)
        self.first_bar = world.institution.decisions.threshold
        self.decider = world.start.classifier  # the one that made the latest decisions
        self.paths: deque[Trail] = deque(maxlen=_STEPS_OF_PATHS)
        self.followed: int | None = None  # the person whom the user picked
        self._due: dict[str, Any] = {}  # settings that change at the next step
        self._tightening = [self._compared()]
        self.shift = MeansByStep(world, self.control)
        draws = np.sort(world.streams.uniform("shown", np.arange(len(world.people))))
        self._cutoff = draws[SHOWN - 1] if len(draws) > SHOWN else 1.0
        if scenario.loans:  # about as many again as the new applicants are back, or on their way
            self._cutoff = SHOWN / max(2 * scenario.population.entrants, 1)

    def _start_for(self, scenario: Scenario, seed: int) -> Start | None:
        def origin(of: Scenario) -> tuple[Any, ...]:
            # The real share plays no part in step 0.
            truth = of.may_fit_truth and [of.truth and of.truth.chance]
            return of.data, of.classifier, of.device, of.threads, truth

        same = origin(scenario) == origin(self.scenario) and seed == self.seed
        return self.world.start if same else None

    def in_view(self) -> Ints:
        """Those whom the lender saw in the latest step, and those on their way."""
        people = self.world.people
        return np.union1d(people.observed, people.here[self.world.moves.busy[people.here]])

    def is_sampled(self, people: Ints) -> Mask:
        """Whether they are on the map whenever they are in view."""
        return self.world.streams.uniform("shown", people) <= self._cutoff

    def shown(self) -> Ints:
        """The people on the map: a fixed share of them, within a limit if entrants pour in."""
        people = self.in_view()
        chosen = people[self.is_sampled(people)]
        return chosen[self.world.streams.sample("shown", chosen, 2 * SHOWN)]

    @property
    def in_force(self) -> Scenario:
        """The settings as the scenario's changes and the user's have left them."""
        return self.world.config_now.changed(self._due)

    def change(self, changes: Mapping[str, Any]) -> None:
        """From the next step on. What would make a later step fail is refused now."""
        rivals = _ASKING if changes.keys() & _ASKING else ()
        due = {key: value for key, value in self._due.items() if key not in rivals} | {**changes}
        self._with(due).check(self.world.dataset)
        self._due = due

    def step(self) -> None:
        world = self.world
        if self._due:
            world.change(self._due)
            self.scenario, self._due = self.replay(), {}
        decider = world.institution.classifier
        twins.advance([world, self.control])
        self.decider = decider
        strides = world.observer.snapshot.events.strides
        nobody = Trail(np.empty(0, np.int64), *[world.dataset.people.rows[:0]] * 2)
        moved = Trail(strides.people, strides.before, strides.after) if strides else nobody
        on_map = np.isin(moved.people, self.shown())
        self.paths.append(Trail._make(column[on_map] for column in moved))
        self._tightening.append(self._compared())
        self.shift.note()

    def _compared(self) -> float:
        with limited_threads(self.scenario.threads):
            traces = (twin.trace(x.observer.snapshot) for x in (self.world, self.control))
            return twin.compare(*traces)["twin_tightening"]

    def replay(self) -> Scenario:
        """The scenario that gives this run, with every change made so far."""
        return self._with(self._due)

    def _with(self, due: Mapping[str, Any]) -> Scenario:
        if not due:
            return self.scenario
        if not self.world.now:
            return self.scenario.updated(due, displace=True)
        # It goes first, since a change that the scenario has for the same step is applied later.
        change = {"step": self.world.now + 1, **due}
        return self.scenario.updated({"changes": [change, *self.scenario.changes]})

    def table(self) -> pd.DataFrame:
        """The numbers on the page, laid out like a study's metrics."""
        worlds = {"recourse": self.world, "control": self.control}
        return pd.concat(
            [self._history(name, model) for name, model in worlds.items()], ignore_index=True
        )

    def _history(self, name: str, model: RecourseModel) -> pd.DataFrame:
        metrics = model.datacollector.model_vars
        steps, ledger = len(metrics[METRICS[0]]), model.ledger
        columns = {"seed": self.seed, "world": name, "step": range(steps), **metrics}
        for column, outcomes in {
            "promises_kept": [Outcome.kept],
            "promises_broken": BROKEN,
        }.items():
            settled = ledger["settled"][np.isin(ledger["outcome"], outcomes)]
            columns[column] = np.bincount(settled, minlength=steps)[:steps].cumsum()
        columns |= self.shift.columns(model)
        gaps = pd.Series(self._tightening) * (model is self.world)
        return pd.DataFrame(columns).assign(twin_tightening=gaps)
