"""Checking scenarios against their data, so that nothing long starts on a mistake."""

from collections.abc import Iterator
from contextlib import contextmanager

from abm_recourse.data import Data
from abm_recourse.data.dataset import Dataset
from abm_recourse.data.reading.long_table import LongTable
from abm_recourse.drafting.doubts import doubts
from abm_recourse.settings import InputError
from abm_recourse.simulation import start
from abm_recourse.simulation.config.scenario import Scenario
from abm_recourse.simulation.trial import Trial, needs_trial
from abm_recourse.studies.run_keys import RunKeys


class Preflight:
    def __init__(self, keys: RunKeys, seed: int) -> None:
        self._keys = keys
        self._seed = seed
        self._sampled: tuple[str, Dataset] | None = None
        self._trials: dict[str, Trial] = {}  # on that sample
        self._tried_truths: set[str] = set()  # likewise
        self._long_tables: dict[str, LongTable] = {}

    def sample(self, data: Data) -> Dataset:
        """The people of the first seed. Only the latest data is kept."""
        key = self._keys.part(data)
        if self._sampled is None or self._sampled[0] != key:
            self._keys.content(data)  # first, so that a change to the file from here on is noticed
            self.forget_sample()
            self._sampled = key, data.build(self._seed)
        return self._sampled[1]

    def forget_sample(self) -> None:
        self._sampled = None
        self._trials = {}
        self._tried_truths = set()

    def checked(self, scenario: Scenario) -> Scenario:
        """The scenario as workers get it, if it fits its data."""
        try:
            dataset = self.sample(scenario.data)
            start.check(scenario, dataset)
        except InputError as error:
            raise _with_full_key(error) from None
        with _trying():
            self._try_truth(scenario, dataset)
        with _trying():
            if "generator" not in scenario.model_fields_set and (trial := self._trial(scenario)):
                scenario = trial.with_generator(scenario)
        natural = scenario.population.natural
        if not isinstance(natural, LongTable):
            return scenario
        # In memory, a long table counts by content and travels to workers.
        key = f"{self._keys.part(scenario.data)} {self._keys.part(natural)}"
        if key not in self._long_tables:
            self._long_tables[key] = natural.in_memory(dataset.schema)
        return scenario.updated({"population.natural": self._long_tables[key]})

    def notes(self, scenario: Scenario) -> list[str]:
        """Warnings about a checked scenario. A worker's would reach nobody."""
        dataset = self.sample(scenario.data)
        slips = map(str, doubts(scenario.data, dataset))
        return [*slips, *scenario.cautions(dataset), *self._try_model(scenario)]

    def _try_truth(self, scenario: Scenario, dataset: Dataset) -> None:
        chance = scenario.truth and scenario.truth.chance
        if not (chance and needs_trial(chance)):
            return
        if (key := self._keys.part(chance)) not in self._tried_truths:
            self._tried_truths.add(key)
            start.prepared(scenario, self._seed, dataset)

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
        key = self._keys.part(scenario.classifier)
        if key not in self._trials:
            first = start.Start.build(scenario, self._seed, dataset)
            self._trials[key] = Trial(scenario, self._seed, first)
        return self._trials[key]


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
