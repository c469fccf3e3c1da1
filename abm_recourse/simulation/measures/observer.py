"""Takes a world's measures at the end of each step, for Mesa's DataCollector."""

from collections import defaultdict
from functools import partial
from operator import attrgetter
from typing import Any, SupportsFloat

import mesa
import numpy as np
import pandas as pd

from abm_recourse.settings import InputError
from abm_recourse.simulation.measures.catalogue import columns
from abm_recourse.simulation.measures.loans import fill_funnel
from abm_recourse.simulation.measures.measure import Values
from abm_recourse.simulation.measures.snapshot import (
    Acceptances,
    Baseline,
    Events,
    Snapshot,
    Tallies,
    World,
)
from abm_recourse.simulation.measures.tallies import Funnel, LedgerTally, Waits
from abm_recourse.simulation.people.panel import Panel


class Observer:
    """Made at step 0."""

    snapshot: Snapshot  # of the latest step
    every_step = True  # if not, the values stand still until the last

    def __init__(self, world: World) -> None:
        settings = world.config.metrics
        self._world = world
        self.columns = columns(world.config, world.dataset)
        self.values: Values = {}  # at the latest step, by column
        encoding = world.institution.classifier.encoding
        self.panel = Panel(
            world.people, encoding, world.streams, settings.panel, settings.bandwidth, world.memo
        )
        self._baseline = Baseline(world, self.panel)
        self._totals: Values = defaultdict(float)
        self._rows_seen: tuple[int, int] | None = None
        groups, lends = len(world.dataset.group_names) or 1, world.config.loans is not None
        self._tallies = Tallies(
            LedgerTally(world.ledger, groups),
            Waits(world.people, world.institution.decisions, groups, lends),
            Funnel(world.people, groups),
        )
        self._acceptances = Acceptances.of(world)

    def note_decisions(self, step: int) -> None:
        self._acceptances = Acceptances.of(self._world)
        self._tallies.waits.note_decisions(step)

    def collector(self, individual: type[mesa.Agent]) -> mesa.DataCollector:
        settings = self._world.config.metrics
        reporters = {name: partial(_read, name) for name in (*self.columns, *settings.custom)}
        per_person = {name: attrgetter(name) for name in ("state", "score")}
        return mesa.DataCollector(
            reporters, agenttype_reporters={individual: per_person} if settings.agents else None
        )

    def observe(self, events: Events, model: mesa.Model) -> None:
        """Outside the collector, which on Mesa 3.5 calls a reporter twice and wraps its errors.

        `model` is only handed on, to the user's own metrics.
        """
        now = Snapshot(
            self._world,
            events,
            self._acceptances,
            self._baseline,
            self.panel,
            self._totals,
            self._tallies,
        )
        self.snapshot = now
        if self._world.config.loans and events.step:
            fill_funnel(now)
        own = self._world.config.metrics.custom
        own_values = {name: _number(name, function(model)) for name, function in own.items()}

        due = self.every_step or events.last
        rows_seen = self._world.people.version, now.permutations
        measures = dict.fromkeys(self.columns.values())
        for step_sums in dict.fromkeys(measure.step_sums for measure in measures):
            for name, amount in (step_sums(now) if step_sums else {}).items():
                self._totals[name] += amount
        for measure in measures:
            if due and (not measure.of_rows or rows_seen != self._rows_seen):
                self.values |= measure.compute(now)
        if due:
            self._rows_seen = rows_seen
        self.values |= own_values


def _read(name: str, model: Any) -> float:
    value: float = model.observer.values[name]
    return value


def _number(name: str, value: Any) -> float:
    if value is None or value is pd.NA:
        return np.nan
    if np.ndim(value) or not isinstance(value, SupportsFloat) or isinstance(value, str):
        problem = f"should return one number, not a {type(value).__name__}"
        raise InputError(problem, f"metrics.custom.{name}")
    return float(value)
