"""A what-if study: a grid of scenarios, each run over seeds beside its control."""

import os
from collections.abc import Iterable, Mapping
from typing import Any, Self

import pandas as pd

from abm_recourse import notebook
from abm_recourse.settings import InputError, plain
from abm_recourse.simulation.config.scenario import Scenario, check_is_scenario
from abm_recourse.studies import grid, tables, toml_file
from abm_recourse.studies.cell_runs import CellRuns
from abm_recourse.studies.manifest import STUDY
from abm_recourse.studies.recording import record_every_step
from abm_recourse.studies.results import Results
from abm_recourse.studies.runner import Progress, Runner, warn_of_failures, warn_of_notes


class Study:
    """Scenarios that differ in some keys, each run over seeds. See docs/reference/studies.md.

    Args:
        scenario: What the cells have in common.
        vary: A list of values for each dotted key, of which every combination is a cell. A value
            may be a whole part, such as `Probe(noise=0.5)`. Or the cells themselves: a list of
            points, each with one value for each of the same keys, or a DataFrame of them.
        seeds: A count, or a list. Cells times seeds may be at most 20,000.
        matched: Whether cells that differ only in their generator run side by side. Only people
            who are rejected in all of them may then ask, and they stop when no such person is left.
    """

    def __init__(
        self,
        scenario: Scenario | None = None,
        vary: Mapping[str, Iterable[Any]] | Iterable[Mapping[str, Any]] | None = None,
        seeds: int | Iterable[int] = 10,
        matched: bool = False,
    ) -> None:
        self.scenario = Scenario() if scenario is None else scenario
        check_is_scenario(self.scenario)
        if not isinstance(matched, bool):
            raise InputError(f"should be true or false, not {matched!r}", "matched")
        self.matched = matched
        self.vary = grid.read_vary({} if vary is None else vary)
        self.seeds = grid.read_seeds(seeds, self.vary)
        self._cells = grid.cells(self.scenario, self.vary)

    def __repr__(self) -> str:
        return f"<Study: cells={len(self._cells)}, seeds={len(self.seeds)}>"

    def _repr_html_(self) -> str:
        settings = notebook.by_key(plain(self.scenario, given=True))
        cells = pd.DataFrame([cell.labels for cell in self._cells])
        return notebook.view(repr(self)[1:-1], *(x for x in (settings, cells) if not x.empty))

    @classmethod
    def from_file(cls, path: str | os.PathLike[str]) -> Self:
        arguments = toml_file.read(path)
        arguments.pop("decide", None)
        arguments.pop("pilot", None)
        return cls(**arguments)

    def to_toml(self) -> str:
        """The text of a file for `from_file`. An InputError names any Python object in the way."""
        return toml_file.write(self.scenario, self.vary, self.seeds, self.matched)

    def run(
        self,
        out: str | os.PathLike[str] | None = None,
        workers: int = 1,
        scheduler: str | None = None,
        progress: Progress | None = None,
    ) -> Results:
        """Run whatever the folder `out` does not hold yet.

        Without `out`, the results are in a temporary folder for as long as they are in use.
        `progress` is called with the number of jobs done and their total.
        """
        runner = Runner(STUDY, record_every_step, self.seeds[0])
        runs = CellRuns(runner, self._cells, self.seeds, self.matched)
        warn_of_notes(note for entry in runs.entries for note in entry["notes"])
        with runner.open(out, workers, scheduler, runs.units.values()) as folder:
            stored = runs.run(progress or (lambda done, total: None))
            design = {"varied": list(self._cells[0].labels), "seeds": list(self.seeds)}
            manifest = runner.stamp(self.to_toml) | design | {"matched": self.matched} | stored
            tables.publish(folder, manifest)
        warn_of_failures(stored["failures"])
        return Results(folder, manifest)
