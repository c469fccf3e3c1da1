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
from abm_recourse.simulation.measures.measure import Values
from abm_recourse.simulation.measures.snapshot import AtDecision, Baseline, Events, Snapshot, World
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
        self.note_decisions()

    def note_decisions(self) -> None:
        self._at_decision = AtDecision.of(self._world)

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
            self._world, events, self._at_decision, self._baseline, self.panel, self._totals
        )
        self.snapshot = now
        own = self._world.config.metrics.custom
        own_values = {name: _number(name, function(model)) for name, function in own.items()}

        due = self.every_step or events.last
        rows_seen = self._world.people.version, now.permutations
        for measure in dict.fromkeys(self.columns.values()):
            if measure.step_sums:
                for name, amount in measure.step_sums(now).items():
                    self._totals[name] += amount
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
