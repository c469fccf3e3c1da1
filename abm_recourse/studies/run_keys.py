"""Keys that say exactly what a run computes, so that it is reused only when it may be."""

from dataclasses import dataclass
from typing import Any

from abm_recourse.classifiers import Estimator
from abm_recourse.data import Data
from abm_recourse.fingerprint import Fingerprints
from abm_recourse.simulation.config.scenario import Scenario
from abm_recourse.studies.recording import World

_PARTS_REMEMBERED = 256
_AFTER_THE_DATA = tuple(Scenario.model_fields.keys() - {"data", "device", "threads"})


@dataclass(frozen=True, eq=False)
class Unit:
    """What runs together for each seed: one world, or a matched set with its control."""

    worlds: tuple[World, ...]
    digests: tuple[str, str, str]  # of its data, its start and its run; equal ones are done once
    resampled: bool  # whether it runs on a bootstrap sample of its table


class RunKeys:
    """`software` is whatever else decides a run's result."""

    def __init__(self, software: Any) -> None:
        self.fingerprints = Fingerprints()
        self._software = self.fingerprints(software)
        self._hashes: dict[str, str] = {}  # of the data, by the fingerprint of its settings
        self._parts: dict[int, tuple[Any, str]] = {}

    def content(self, data: Data) -> str:
        """The digest of the data, as it was when first seen."""
        key = self.part(data)
        if key not in self._hashes:
            self._hashes[key] = data.digest()
        return self._hashes[key]

    def part(self, value: Any) -> str:
        """Scenarios share most of their parts, as the very same objects."""
        if id(value) not in self._parts:
            if len(self._parts) >= _PARTS_REMEMBERED:
                self._parts.clear()
            self._parts[id(value)] = value, self._fingerprint(value)
        return self._parts[id(value)][1]

    def _fingerprint(self, value: Any) -> str:
        """A file counts by its name, beside its content, so that it may move."""
        if not isinstance(value, Data):
            return self.fingerprints(value)
        anywhere = self.fingerprints(dict(value) | {"path": value.path and value.path.name})
        return f"{anywhere} {value.path}"

    def digest(self, scenario: Scenario, *left_out: str) -> str:
        parts = [self.part(value) for key, value in scenario if key not in (*left_out, "data")]
        data = self.part(scenario.data).partition(" ")[0], self.content(scenario.data)
        return self.fingerprints([*parts, *data, self._software])

    def unit(self, *worlds: World, resampled: bool = False) -> Unit:
        scenario = worlds[0][0]
        chance = scenario.truth and scenario.truth.chance
        outcome_model = scenario.may_fit_truth and [self.part(chance)]
        with_table = reads_table(scenario) and not (scenario.data.path or scenario.data.name)
        sent = with_table, scenario.columns_named
        data = self.fingerprints(
            [self.digest(scenario, *_AFTER_THE_DATA), outcome_model, sent, resampled]
        )
        first = self.fingerprints((data, self.part(scenario.classifier)))
        run = self.fingerprints([(self.digest(world), control) for world, control in worlds])
        return Unit(worlds, (data, first, self.fingerprints((run, resampled))), resampled)

    def key(self, unit: Unit, seed: int) -> str:
        return self.fingerprints((unit.digests[-1], seed))[:32]


def reads_table(scenario: Scenario) -> bool:
    """The user's own table is much to send with every job."""
    models = scenario.classifier, scenario.truth and scenario.truth.chance
    return any(isinstance(model, Estimator) for model in models)
