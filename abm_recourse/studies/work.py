"""From scenarios to stored runs, each under a key that says exactly what it computes."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from abm_recourse.classifiers import Estimator
from abm_recourse.data import Data
from abm_recourse.data.dataset import Dataset
from abm_recourse.data.reading.long_table import LongTable
from abm_recourse.drafting.doubts import doubts
from abm_recourse.fingerprint import Fingerprints
from abm_recourse.settings import InputError
from abm_recourse.simulation import start
from abm_recourse.simulation.config.scenario import Scenario
from abm_recourse.simulation.trial import Trial, needs_trial
from abm_recourse.studies import manifest
from abm_recourse.studies.folder import Folder
from abm_recourse.studies.jobs import Kept, Run, Unit, outcomes
from abm_recourse.studies.recording import World
from abm_recourse.studies.workers import Failure, Pool

_PARTS_REMEMBERED = 256
_AFTER_THE_DATA = tuple(Scenario.model_fields.keys() - {"data", "device", "threads"})


class Work:
    """What studies and decisions share.

    Args:
        run: What a worker does with a unit's worlds.
        seed: With which scenarios are checked.
    """

    def __init__(self, run: Run, seed: int) -> None:
        self.fingerprints = Fingerprints()
        self.versions = manifest.versions()
        self._run = run
        self._seed = seed
        self._software = self.fingerprints((self.versions, run))
        self._hashes: dict[str, str] = {}  # of the data, by the fingerprint of its settings
        self._parts: dict[int, tuple[Any, str]] = {}
        self._sampled: tuple[str, Dataset] | None = None
        self._trials: dict[str, Trial] = {}  # on that sample
        self._long_tables: dict[str, LongTable] = {}

    def sample(self, data: Data) -> Dataset:
        """The people of the first seed. Only the latest data is kept."""
        key = self._part(data)
        if self._sampled is None or self._sampled[0] != key:
            self.content(data)  # first, so that a change to the file from here on is noticed
            self.forget_sample()
            self._sampled = key, data.build(self._seed)
        return self._sampled[1]

    def forget_sample(self) -> None:
        self._sampled = None
        self._trials = {}

    def content(self, data: Data) -> str:
        """The digest of the data, as it was when first seen."""
        key = self._part(data)
        if key not in self._hashes:
            self._hashes[key] = data.digest()
        return self._hashes[key]

    def checked(self, scenario: Scenario) -> Scenario:
        """The scenario as workers get it, if it fits its data."""
        try:
            dataset = self.sample(scenario.data)
            start.check(scenario, dataset)
        except InputError as error:
            raise _with_full_key(error) from None
        with _trying():
            if "generator" not in scenario.model_fields_set and (trial := self._trial(scenario)):
                scenario = trial.with_generator(scenario)
        natural = scenario.population.natural
        if not isinstance(natural, LongTable):
            return scenario
        # In memory, a long table counts by content and travels to workers.
        key = f"{self._part(scenario.data)} {self._part(natural)}"
        if key not in self._long_tables:
            self._long_tables[key] = natural.in_memory(dataset.schema)
        return scenario.updated({"population.natural": self._long_tables[key]})

    def notes(self, scenario: Scenario) -> list[str]:
        """Warnings about a checked scenario. A worker's would reach nobody."""
        dataset = self.sample(scenario.data)
        slips = map(str, doubts(scenario.data, dataset))
        return [*slips, *scenario.cautions(dataset), *self._try_model(scenario)]

    def _try_model(self, scenario: Scenario) -> list[str]:
        with _trying():
            if trial := self._trial(scenario):
                scenario = trial.with_generator(scenario)
                return [*trial.warnings(scenario), *trial.retraining_warnings(scenario)]
        return []

    def _trial(self, scenario: Scenario) -> Trial | None:
        if not needs_trial(scenario.classifier):
            return None
        dataset = self.sample(scenario.data)
        key = self._part(scenario.classifier)
        if key not in self._trials:
            first = start.Start.build(scenario, self._seed, dataset)
            self._trials[key] = Trial(scenario, self._seed, first)
        return self._trials[key]

    def _part(self, value: Any) -> str:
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
        parts = [self._part(value) for key, value in scenario if key not in (*left_out, "data")]
        data = self._part(scenario.data).partition(" ")[0], self.content(scenario.data)
        return self.fingerprints([*parts, *data, self._software])

    def unit(self, *worlds: World, resampled: bool = False) -> Unit:
        scenario = worlds[0][0]
        chance = scenario.truth and scenario.truth.chance
        outcome_model = scenario.may_fit_truth and [self._part(chance)]
        with_table = _reads_table(scenario) and not (scenario.data.path or scenario.data.name)
        data = self.fingerprints(
            [self.digest(scenario, *_AFTER_THE_DATA), outcome_model, with_table, resampled]
        )
        first = self.fingerprints((data, self._part(scenario.classifier)))
        run = self.fingerprints([(self.digest(world), control) for world, control in worlds])
        return Unit(worlds, (data, first, self.fingerprints((run, resampled))), resampled)

    def key(self, unit: Unit, seed: int) -> str:
        return self.fingerprints((unit.digest, seed))[:32]

    def _dataset(self, unit: Unit, seed: int) -> Dataset:
        scenario = unit.worlds[0][0]
        data = scenario.data
        dataset = data.build(seed, unit.resampled)
        if data.digest() != self.content(data):
            raise InputError("the file changed while the study was running", "data.path")
        return dataset if _reads_table(scenario) else replace(dataset, table=None)

    def missing(self, units: Mapping[int, Sequence[Unit]], folder: Folder) -> dict[int, list[Unit]]:
        """Of some units by seed, those whose runs the folder lacks."""
        return {
            seed: [unit for unit in listed if not folder.has(self.key(unit, seed))]
            for seed, listed in units.items()
        }

    def execute(
        self, units: Mapping[int, list[Unit]], folder: Folder, pool: Pool, kept: Kept | None = None
    ) -> Iterator[tuple[str, Failure | None]]:
        """Run and store units by seed. Gives each key when its run has ended."""
        for unit, seed, outcome in outcomes(units, self._dataset, pool, self._run, kept):
            key = self.key(unit, seed)
            if isinstance(outcome, Failure):
                yield key, outcome
            else:
                folder.store(key, outcome)
                yield key, None


@contextmanager
def _trying() -> Iterator[None]:
    """Around the trial of a user's model."""
    try:
        yield
    except InputError as error:
        raise _with_full_key(error) from None
    except Exception:  # in the user's code: its runs will fail, and keep the traceback
        pass


def _with_full_key(error: InputError) -> InputError:
    return error.under("data") if error.key.partition(".")[0] in Data.model_fields else error


def _reads_table(scenario: Scenario) -> bool:
    """The user's own table is much to send with every job."""
    by_column = scenario.money is not None and isinstance(scenario.money.amount, str)
    models = scenario.classifier, scenario.truth and scenario.truth.chance
    return by_column or any(isinstance(model, Estimator) for model in models)
