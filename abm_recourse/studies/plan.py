"""A study as a list of jobs: its cells and their controls, for each seed."""

from collections.abc import Callable, Sequence
from typing import Any

from abm_recourse.settings import InputError
from abm_recourse.simulation import start
from abm_recourse.studies import effects, grid, manifest, tables
from abm_recourse.studies.backtest import for_manifest
from abm_recourse.studies.folder import Folder, pack
from abm_recourse.studies.jobs import Unit
from abm_recourse.studies.recording import World, run_worlds
from abm_recourse.studies.work import Work
from abm_recourse.studies.workers import Failure, Pool

Progress = Callable[[int, int], object]  # told how many jobs are done, and of how many
_Places = dict[str, tuple[Unit, int]]  # by world: its unit, and its position there


class Plan(Work):
    """Making one checks every cell, so that nothing long starts on a study with a mistake."""

    def __init__(self, cells: Sequence[grid.Cell], seeds: Sequence[int], matched: bool) -> None:
        super().__init__(run_worlds, seeds[0])
        self.seeds = seeds
        self._scenarios = [cell.scenario for cell in cells]  # as workers get them
        self.cells = self._check(cells)
        self.units: dict[str, Unit] = {}
        self._places: list[_Places] = [{} for _ in cells]
        self._resampled: list[_Places] = [{} for _ in cells]
        sets: dict[object, list[int]] = {}
        for at, scenario in enumerate(self._scenarios):
            sets.setdefault(self.digest(scenario, "generator") if matched else at, []).append(at)
        for members in sets.values():
            self._add(members, matched, resampled=False)
            if len(seeds) > 1 and self.cells[members[0]]["seeds_share_rows"]:
                self._add(members, matched, resampled=True)
        self.failures: dict[str, Failure] = {}

    def _check(self, cells: Sequence[grid.Cell]) -> list[dict[str, Any]]:
        by_data: dict[str, list[int]] = {}
        for at, cell in enumerate(cells):
            by_data.setdefault(self._part(cell.scenario.data), []).append(at)
        described = {}
        for members in by_data.values():
            about: dict[str, Any] = {}
            backtests: dict[str, dict[str, Any]] = {}
            for at in members:
                cell = cells[at]
                data = cell.scenario.data
                try:
                    self._scenarios[at] = self.checked(cell.scenario)
                    for name in cell.scenario.metrics.custom.keys() & cell.labels.keys():
                        raise InputError(f"{name!r} is the name of a column", "metrics.custom")
                    dataset = self.sample(data)
                    about = about or manifest.about_data(data, dataset, self.content(data))
                    described[at] = manifest.about_cell(
                        cell, self._scenarios[at].generator, dataset, about
                    )
                    described[at]["notes"] = self.notes(cell.scenario)
                    described[at]["seeds_share_rows"] = data.seeds_share_rows(len(self.seeds))
                    if natural := self._scenarios[at].population.natural:
                        if (key := self._part(natural)) not in backtests:
                            backtests[key] = for_manifest(cell.scenario, dataset, self.seeds[0])
                        described[at]["backtest"] = backtests[key]
                except InputError as error:
                    raise grid.in_cell(error, cell.labels if at else {}) from None
        self.forget_sample()
        return [described[at] for at in range(len(cells))]

    def _add(self, members: list[int], matched: bool, resampled: bool) -> None:
        """The units of one cell, or of a matched set of cells."""

        def unit(*worlds: World) -> Unit:
            new = self.unit(*worlds, resampled=resampled)
            return self.units.setdefault(new.digest, new)

        worlds = [(self._scenarios[at], False) for at in members]
        control = (worlds[0][0].control(), True)
        twins = unit(*worlds, control) if matched else unit(control)
        own = twins if matched else unit(*worlds)
        for position, at in enumerate(members):
            places = {"recourse": (own, position), "control": (twins, len(twins.worlds) - 1)}
            (self._resampled if resampled else self._places)[at] = places

    def complete(self, folder: Folder, pool: Pool, progress: Progress | None) -> None:
        """Run and store whatever the folder lacks."""
        missing = self.missing(dict.fromkeys(self.seeds, tuple(self.units.values())), folder)
        total = len(self.units) * len(self.seeds)
        done = total - sum(map(len, missing.values()))
        report = progress or (lambda done, total: None)
        report(done, total)
        for key, failure in self.execute(missing, folder, pool):
            if failure:
                self.failures[key] = failure
            done += 1
            report(done, total)

    def conclude(self, folder: Folder) -> dict[str, Any]:
        """Store each cell's effects. Gives the manifest's `cells` and `failures`."""
        cells = []
        failures: list[dict[str, Any]] = []

        def stored(cell: dict[str, Any], places: _Places, seed: int, of: str) -> dict[str, Any]:
            found: dict[str, Any] = {}
            for world, (unit, position) in places.items():
                key = self.key(unit, seed)
                found[world] = None if key in self.failures else [key, position]
                if key in self.failures:
                    where = {"values": cell["values"], "seed": seed, "world": world + of}
                    failures.append(where | vars(self.failures[key]))
            return found

        for cell, places, resampled in zip(self.cells, self._places, self._resampled, strict=True):
            runs = [{"seed": seed} | stored(cell, places, seed, "") for seed in self.seeds]
            cell = cell | {"runs": runs}
            for run in tables.paired(cell) if resampled else ():
                run["resampled"] = stored(cell, resampled, run["seed"], ", resampled")
            key = self.fingerprints(runs)[:32]
            if not folder.has(key):
                with start.limited_threads(1):
                    folder.store(key, pack(effects.of_cell(folder, cell)))
            cells.append(cell | {"effects": key})
        return {"cells": cells, "failures": failures}
