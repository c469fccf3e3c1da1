"""A what-if study: a grid of scenarios, each run over seeds beside its control."""

import os
import warnings
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any, Self

import pandas as pd

from abm_recourse import notebook
from abm_recourse.settings import InputError, plain
from abm_recourse.simulation.config.scenario import Scenario, check_is_scenario
from abm_recourse.studies import files, grid, tables
from abm_recourse.studies.folder import STAMP, Folder
from abm_recourse.studies.plan import Plan, Progress
from abm_recourse.studies.results import Results
from abm_recourse.studies.temporary import temporary_folder
from abm_recourse.studies.words import count
from abm_recourse.studies.workers import pool


class FailedRunsWarning(UserWarning):
    """Some runs of a study failed, and its tables leave them out."""


class Study:
    """Scenarios that differ in some keys, each run over seeds. See docs/reference/studies.md.

    Args:
        scenario: What the cells have in common.
        vary: A list of values for each dotted key, of which every combination is a cell. Or the
            cells themselves: a list of points, each with one value for each key.
        seeds: A count, or a list.
        matched: Whether cells that differ only in their generator advise the very same people.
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
        return f"<Study of {count(len(self._cells), 'cell')} by {count(len(self.seeds), 'seed')}>"

    def _repr_html_(self) -> str:
        settings = notebook.by_key(plain(self.scenario, given=True))
        cells = pd.DataFrame([cell.labels for cell in self._cells])
        return notebook.view(repr(self)[1:-1], *(x for x in (settings, cells) if not x.empty))

    @classmethod
    def from_file(cls, path: str | os.PathLike[str]) -> Self:
        arguments = files.read(path)
        arguments.pop("decide", None)
        return cls(**arguments)

    def to_toml(self) -> str:
        """The text of a file for `from_file`. An InputError names any Python object in the way."""
        return files.write(self.scenario, self.vary, self.seeds, self.matched)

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
        plan = Plan(self._cells, self.seeds, self.matched)
        for note in dict.fromkeys(note for cell in plan.cells for note in cell["notes"]):
            warnings.warn(note, stacklevel=2)
        folder = temporary_folder() if out is None else Folder(out)
        with pool(workers, scheduler, plan.fingerprints.modules, plan.versions["source"]) as place:
            place.check([unit.worlds for unit in plan.units.values()])
            with folder.claimed():
                plan.complete(folder, place, progress)
                manifest = self._manifest(plan) | plan.conclude(folder)
                tables.publish(folder, manifest)
        if plan.failures:
            cause = manifest["failures"][0]["cause"]
            warnings.warn(f"runs failed; see `failures`. First: {cause}", FailedRunsWarning, 2)
        return Results(folder, manifest)

    def _manifest(self, plan: Plan) -> dict[str, Any]:
        toml = None
        with suppress(InputError):
            toml = self.to_toml()
        return STAMP | {
            "versions": plan.versions,
            "varied": list(self._cells[0].labels),
            "seeds": list(self.seeds),
            "matched": self.matched,
            "toml": toml,
            "not_fingerprinted": sorted(plan.fingerprints.opaque),
        }
