"""A world and its control, stepped together, with what the page needs of their past."""

from collections import deque
from typing import NamedTuple

import numpy as np
import pandas as pd

from abm_recourse.arrays import Floats, Ints
from abm_recourse.simulation import twins
from abm_recourse.simulation.config.scenario import Scenario
from abm_recourse.simulation.model import RecourseModel
from abm_recourse.simulation.promises.outcomes import BROKEN, Outcome
from abm_recourse.simulation.start import Start

# The others, above all the permutation tests, would take most of a step.
METRICS = (
    *("domain_mmd", "disagreement", "reliability"),
    *("accept_rate", "advised", "applied", "retrained"),
)
SHOWN, _STEPS_OF_PATHS = 600, 50


class Strides(NamedTuple):
    """How the people on the map moved in one step."""

    people: Ints
    before: Floats
    after: Floats


class Run:
    def __init__(self, scenario: Scenario, seed: int, previous: "Run | None" = None) -> None:
        self.scenario, self.seed = scenario, seed  # with the changes made in mid-run, to replay it
        names = (*METRICS, "profit") if scenario.money else METRICS
        lean = scenario.updated(
            {"metrics.names": names, "metrics.custom": {}, "metrics.agents": False}
        )
        start = previous._start_for(scenario, seed) if previous else None
        self.world = world = RecourseModel(lean, seed, start=start)
        self.control = RecourseModel(lean.control(), seed, control=True, start=world.start)
        self.first_bar = world.institution.decisions.threshold
        self.decider = world.start.classifier  # the one that made the latest decisions
        self.paths: deque[Strides] = deque(maxlen=_STEPS_OF_PATHS)
        self.followed: int | None = None  # the person whom the user picked
        self.due: dict[str, float] = {}  # settings that change at the next step
        draws = np.sort(world.streams.uniform("shown", np.arange(len(world.people))))
        self._cutoff = draws[SHOWN - 1] if len(draws) > SHOWN else 1.0

    def _start_for(self, scenario: Scenario, seed: int) -> Start | None:
        parts = ("data", "classifier", "device", "threads")
        same = all(getattr(scenario, part) == getattr(self.scenario, part) for part in parts)
        return self.world.start if same and seed == self.seed else None

    def shown(self) -> Ints:
        """The people on the map: a fixed share of them, within a limit if entrants pour in."""
        streams, present = self.world.streams, np.flatnonzero(self.world.people.present)
        chosen = present[streams.uniform("shown", present) <= self._cutoff]
        return chosen[streams.sample("shown", chosen, 2 * SHOWN)]

    def step(self) -> None:
        world, people = self.world, self.world.people
        if self.due:
            world.change(self.due)
            self.scenario, self.due = self.replay(), {}
        shown, decider = self.shown(), world.institution.classifier
        before, spent = people.rows[shown], world.moves.spent[shown]
        twins.advance([world, self.control])
        self.decider, moved = decider, world.moves.spent[shown] > spent
        self.paths.append(Strides(shown[moved], before[moved], people.rows[shown[moved]]))

    def replay(self) -> Scenario:
        """The scenario that gives this run, with every change made so far."""
        if not self.due:
            return self.scenario
        if not self.world.now:
            return self.scenario.updated(self.due, displace=True)
        # It goes first, since a change that the scenario has for the same step is applied later.
        change = {"step": self.world.now + 1, **self.due}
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
        return pd.DataFrame(columns)
