"""A study as a list of jobs, each under a key that says exactly what it computes."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from abm_recourse.classifiers import Estimator
from abm_recourse.data.dataset import Dataset
from abm_recourse.data.long_table import LongTable
from abm_recourse.fingerprint import Fingerprints
from abm_recourse.settings import InputError
from abm_recourse.simulation import start
from abm_recourse.simulation.config.scenario import Scenario
from abm_recourse.simulation.measures import twin
from abm_recourse.simulation.trial import Trial, needs_trial
from abm_recourse.studies import effects, grid, manifest
from abm_recourse.studies.folder import Folder, pack
from abm_recourse.studies.jobs import Unit, outcomes
from abm_recourse.studies.recording import World
from abm_recourse.studies.workers import Failure, Pool

Progress = Callable[[int, int], object]  # told how many jobs are done, and of how many

_RESERVED = ("seed", "world", "step", *twin.RESERVED)


def _without_long_file(scenario: Scenario, dataset: Dataset) -> Scenario:
    """With its long table in memory, where that counts by content and travels to workers."""
    natural = scenario.population.natural
    if not isinstance(natural, LongTable):
        return scenario
    return scenario.updated({"population.natural": natural.in_memory(dataset.schema)})


class Plan:
    """Making one checks every cell, so that nothing long starts on a study with a mistake."""

    def __init__(self, cells: Sequence[grid.Cell], seeds: Sequence[int], matched: bool) -> None:
        self.seeds, self.fingerprints, self.versions = seeds, Fingerprints(), manifest.versions()
        self._hashes: dict[str, str] = {}  # of the data, by the fingerprint of its settings
        self._scenarios = [cell.scenario for cell in cells]  # as workers get them
        self.cells = self._check(cells)
        self.units: dict[str, Unit] = {}
        self._places: list[dict[str, tuple[Unit, int]]] = [{} for _ in cells]
        sets: dict[object, list[int]] = {}
        for at, scenario in enumerate(self._scenarios):
            sets.setdefault(self._digest(scenario, "generator") if matched else at, []).append(at)
        for members in sets.values():
            worlds = [(self._scenarios[at], False) for at in members]
            control = (worlds[0][0].control(), True)
            twin_unit = self._unit(*worlds, control) if matched else self._unit(control)
            unit = twin_unit if matched else self._unit(*worlds)
            for position, at in enumerate(members):
                self._places[at]["recourse"] = unit, position
                self._places[at]["control"] = twin_unit, len(twin_unit.worlds) - 1
        self.failures: dict[str, Failure] = {}

    def _check(self, cells: Sequence[grid.Cell]) -> list[dict[str, Any]]:
        by_data: dict[str, list[int]] = {}
        for at, cell in enumerate(cells):
            by_data.setdefault(self.fingerprints(cell.scenario.data), []).append(at)
        described = {}
        for key, members in by_data.items():
            cell = cells[members[0]]
            data = cell.scenario.data
            try:
                self._hashes[key], dataset = data.digest(), data.build(self.seeds[0])
                trials: dict[str, Trial] = {}
                about = manifest.about_data(data, dataset, self._hashes[key])
                for at in members:
                    cell = cells[at]
                    start.check(cell.scenario, dataset)
                    for name in cell.scenario.metrics.custom.keys() & {*_RESERVED, *cell.labels}:
                        raise InputError(f"{name!r} is the name of a column", "metrics.custom")
                    self._scenarios[at] = _without_long_file(cell.scenario, dataset)
                    described[at] = manifest.about_cell(cell, dataset, about)
                    about_model = self._try_model(cell.scenario, dataset, trials)
                    described[at]["notes"] = [*cell.scenario.cautions(dataset), *about_model]
            except InputError as error:
                about_data = error.key.partition(".")[0] in type(data).model_fields
                error = error.under("data") if about_data else error
                raise grid.in_cell(error, {} if cell is cells[0] else cell.labels) from None
        return [described[at] for at in range(len(cells))]

    def _try_model(
        self, scenario: Scenario, dataset: Dataset, trials: dict[str, Trial]
    ) -> list[str]:
        """Warnings about a user's model. They are found here, as a worker's would reach nobody."""
        if not needs_trial(scenario.classifier):
            return []
        key = self.fingerprints(scenario.classifier)
        try:
            if key not in trials:
                first = start.Start.build(scenario, self.seeds[0], dataset)
                trials[key] = Trial(scenario, self.seeds[0], first)
            return [*trials[key].warnings(scenario), *trials[key].retraining_warnings(scenario)]
        except InputError:
            raise
        except Exception:  # in the user's code: its runs will fail, and keep the traceback
            return []

    def _digest(self, scenario: Scenario, *left_out: str) -> str:
        """A file counts by its content and name, so that it may move."""
        data = scenario.data
        parts = {key: value for key, value in scenario if key not in left_out}
        parts["data"] = dict(data) | {"path": data.path and data.path.name}
        return self.fingerprints((parts, self._hashes[self.fingerprints(data)], self.versions))

    def _unit(self, *worlds: World) -> Unit:
        scenario = worlds[0][0]
        later = Scenario.model_fields.keys() - {"data", "device", "threads"}
        outcome_model = scenario.truth and [scenario.truth.chance]
        data = self.fingerprints((self._digest(scenario, *later), outcome_model))
        first = self.fingerprints((data, scenario.classifier))
        run = self.fingerprints([(self._digest(world), control) for world, control in worlds])
        return self.units.setdefault(run, Unit(worlds, (data, first, run)))

    def _key(self, unit: Unit, seed: int) -> str:
        return self.fingerprints((unit.digest, seed))[:32]

    def _dataset(self, scenario: Scenario, seed: int) -> Dataset:
        dataset = scenario.data.build(seed)
        if scenario.data.digest() != self._hashes[self.fingerprints(scenario.data)]:
            raise InputError("the file changed while the study was running", "data.path")
        # Only a user's estimator reads their table, which is much to send with every job.
        keeps_table = isinstance(scenario.classifier, Estimator)
        return dataset if keeps_table else replace(dataset, table=None)

    def execute(self, folder: Folder, pool: Pool, progress: Progress | None) -> None:
        """Run and store whatever the folder lacks."""
        missing = {
            seed: [unit for unit in self.units.values() if not folder.has(self._key(unit, seed))]
            for seed in self.seeds
        }
        total = len(self.units) * len(self.seeds)
        done = total - sum(map(len, missing.values()))
        report = progress or (lambda done, total: None)
        report(done, total)
        for unit, seed, outcome in outcomes(missing, self._dataset, pool):
            if isinstance(outcome, Failure):
                self.failures[self._key(unit, seed)] = outcome
            else:
                folder.store(self._key(unit, seed), outcome)
            done += 1
            report(done, total)

    def conclude(self, folder: Folder) -> dict[str, Any]:
        """Store each cell's effects. Gives the manifest's `cells` and `failures`."""
        cells, failures = [], []
        for cell, places in zip(self.cells, self._places, strict=True):
            runs: list[dict[str, Any]] = [{"seed": seed} for seed in self.seeds]
            for run in runs:
                for world, (unit, position) in places.items():
                    key = self._key(unit, run["seed"])
                    run[world] = None if key in self.failures else [key, position]
                    if key in self.failures:
                        where = {"values": cell["values"], "seed": run["seed"], "world": world}
                        failures.append(where | vars(self.failures[key]))
            key = self.fingerprints(runs)[:32]
            if not folder.has(key):
                with start.limited_threads(1):
                    folder.store(key, pack([effects.of_cell(folder, runs, cell["metrics"])]))
            cells.append(cell | {"runs": runs, "effects": key})
        return {"cells": cells, "failures": failures}
