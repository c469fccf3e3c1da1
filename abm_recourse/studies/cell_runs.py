"""The runs behind each cell of a study: its own, its control's, and both on resamples."""

from collections.abc import Sequence
from typing import Any

from abm_recourse.classifiers.vetting import Doubt
from abm_recourse.settings import InputError
from abm_recourse.simulation.start import limited_threads
from abm_recourse.studies import backtest, effects, grid, manifest, tables
from abm_recourse.studies.folder import pack
from abm_recourse.studies.recording import World
from abm_recourse.studies.run_keys import Unit
from abm_recourse.studies.runner import Progress, Runner

_Places = dict[str, tuple[Unit, int]]  # by world: its unit, and its position there


class CellRuns:
    """Making one checks every cell, so that nothing long starts on a study with a mistake."""

    def __init__(
        self, runner: Runner, cells: Sequence[grid.Cell], seeds: Sequence[int], matched: bool
    ) -> None:
        self._runner = runner
        self._seeds = seeds
        self._scenarios = [cell.scenario for cell in cells]  # as workers get them
        self.entries = self._check(cells)  # for the manifest
        self.units: dict[str, Unit] = {}
        self._places: list[_Places] = [{} for _ in cells]
        self._resampled: list[_Places] = [{} for _ in cells]
        sets: dict[object, list[int]] = {}
        for at, scenario in enumerate(self._scenarios):
            alike = runner.keys.digest(scenario, "generator") if matched else at
            sets.setdefault(alike, []).append(at)
        for members in sets.values():
            self._add(members, matched, resampled=False)
            if len(seeds) > 1 and self.entries[members[0]]["seeds_share_rows"]:
                self._add(members, matched, resampled=True)

    def _check(self, cells: Sequence[grid.Cell]) -> list[dict[str, Any]]:
        keys, preflight = self._runner.keys, self._runner.preflight
        by_data: dict[str, list[int]] = {}
        for at, cell in enumerate(cells):
            by_data.setdefault(keys.part(cell.scenario.data), []).append(at)
        described = {}
        for members in by_data.values():
            about: dict[str, Any] = {}
            backtests: dict[str, dict[str, Any]] = {}
            for at in members:
                cell = cells[at]
                data = cell.scenario.data
                try:
                    self._scenarios[at] = preflight.checked(cell.scenario)
                    for name in cell.scenario.metrics.custom.keys() & cell.labels.keys():
                        raise InputError(f"{name!r} is the name of a column", "metrics.custom")
                    dataset = preflight.sample(data)
                    about = about or manifest.about_data(data, dataset, keys.content(data))
                    described[at] = manifest.about_cell(
                        cell, self._scenarios[at].generator, dataset, about
                    )
                    described[at]["notes"] = notes = preflight.notes(cell.scenario)
                    doubts = [note.cause for note in notes if isinstance(note, Doubt)]
                    described[at]["doubts"] = doubts
                    described[at]["seeds_share_rows"] = data.seeds_share_rows(len(self._seeds))
                    if natural := self._scenarios[at].population.natural:
                        if (key := keys.part(natural)) not in backtests:
                            backtests[key] = backtest.for_manifest(
                                cell.scenario, dataset, self._seeds[0]
                            )
                        described[at]["backtest"] = backtests[key]
                except InputError as error:
                    raise grid.in_cell(error, cell.labels if at else {}) from None
        preflight.forget_sample()
        return [described[at] for at in range(len(cells))]

    def _add(self, members: list[int], matched: bool, resampled: bool) -> None:
        """The units of one cell, or of a matched set of cells."""

        def unit(*worlds: World) -> Unit:
            new = self._runner.keys.unit(*worlds, resampled=resampled)
            return self.units.setdefault(new.digests[-1], new)

        worlds = [(self._scenarios[at], False) for at in members]
        control = (worlds[0][0].control(), True)
        twins = unit(*worlds, control) if matched else unit(control)
        own = twins if matched else unit(*worlds)
        for position, at in enumerate(members):
            places = {"recourse": (own, position), "control": (twins, len(twins.worlds) - 1)}
            (self._resampled if resampled else self._places)[at] = places

    def run(self, progress: Progress) -> dict[str, Any]:
        """Store what the folder lacks, and the effects. Gives `cells` and `failures`."""
        keys, folder = self._runner.keys, self._runner.folder
        wanted = ((unit, seed) for seed in self._seeds for unit in self.units.values())
        failed = self._runner.run(wanted, progress)
        cells = []
        failures: list[dict[str, Any]] = []

        def stored(cell: dict[str, Any], places: _Places, seed: int, of: str) -> dict[str, Any]:
            found: dict[str, Any] = {}
            for world, (unit, position) in places.items():
                key = keys.key(unit, seed)
                found[world] = None if key in failed else [key, position]
                if key in failed:
                    where = {"values": cell["values"], "seed": seed, "world": world + of}
                    failures.append(where | vars(failed[key]))
            return found

        for cell, places, resampled in zip(
            self.entries, self._places, self._resampled, strict=True
        ):
            runs = [{"seed": seed} | stored(cell, places, seed, "") for seed in self._seeds]
            cell = cell | {"runs": runs}
            for run in tables.paired(cell) if resampled else ():
                run["resampled"] = stored(cell, resampled, run["seed"], ", resampled")
            key = keys.fingerprints(runs)[:32]
            if not folder.has(key):
                with limited_threads(1):
                    folder.store(key, pack(effects.of_cell(folder, cell)))
            cells.append(cell | {"effects": key})
        return {"cells": cells, "failures": failures}
