"""Which cells and metrics the report shows, however large the study."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from abm_recourse.studies.effects import TWIN_METRICS, comparable
from abm_recourse.studies.folder import Folder
from abm_recourse.studies.results import Results
from abm_recourse.studies.stored import StoredCell
from abm_recourse.views.plots.curves import recorded
from abm_recourse.views.style import cell_name, describe

_LINES = 6  # in one plot
_LEADS = (
    *("twin_disagreement", "domain_mmd", "accept_rate", "default_rate"),
    *("accuracy", "thesis_mmd", "population_mmd", "time_to_acceptance"),
)


def paired(cell: dict[str, Any]) -> list[dict[str, Any]]:
    """A cell's runs of which both worlds finished."""
    return [run for run in cell["runs"] if run["recourse"] and run["control"]]


def _some(values: list[Any], chosen: Any) -> list[Any]:
    """Evenly spaced values, with `chosen` in the place of the nearest."""
    places = np.linspace(0, len(values) - 1, min(len(values), _LINES)).round().astype(int)
    places[np.abs(places - values.index(chosen)).argmin()] = values.index(chosen)
    return [values[at] for at in places]


@dataclass(frozen=True, eq=False)
class Scope:
    results: Results
    finished: list[int]  # the cells with a finished pair of worlds
    position: int  # of the cell that is shown in detail

    @classmethod
    def of(cls, results: Results) -> "Scope | None":
        """The detail goes to the cell where most decisions changed, or else most people acted."""
        finished = [at for at, cell in enumerate(results.manifest["cells"]) if paired(cell)]
        if not finished:
            return None
        changed = results.curve("twin_disagreement")["effect"].fillna(-1)
        acted = 0 * changed
        if "share_acted" in recorded(results):
            acted = results.summary("share_acted")["mean"].fillna(0)
        return cls(results, finished, max(finished, key=lambda at: (changed[at], acted[at], at)))

    def only(self, positions: Iterable[int]) -> Results:
        """Some cells, each with only the seeds that have both worlds."""
        manifest = self.results.manifest
        cells = [manifest["cells"][at] for at in positions]
        kept = [cell | {"runs": paired(cell)} for cell in cells]
        return Results(Folder(self.results.path), manifest | {"cells": kept})

    @cached_property
    def focus(self) -> Results:
        return self.only([self.position])

    @cached_property
    def few(self) -> Results:
        """As many cells as one plot can tell apart."""
        return self.only(_some(self.finished, self.position))

    @cached_property
    def curves(self) -> Results:
        """Every value of the first key, for a few combinations of the others."""
        others = [tuple(cell.values())[1:] for cell in self.results.cells]
        kept = _some(list(dict.fromkeys(others)), others[self.position])
        shown = [at for at, values in enumerate(others) if values in kept]
        return self.results if len(shown) == len(others) else self.only(shown)

    @property
    def cell(self) -> dict[str, Any]:
        return dict(self.focus.manifest["cells"][0])

    @cached_property
    def stored(self) -> StoredCell:
        return StoredCell(Folder(self.results.path), self.cell, self.results.cells[self.position])

    @property
    def name(self) -> str:
        return cell_name(self.results.cells[self.position])

    @cached_property
    def ends(self) -> list[int]:
        """The steps at which the runs of the cell in detail ended, lowest first."""
        return sorted(set(self.focus.metrics.groupby("seed")["step"].max().tolist()))

    def among(self, names: Iterable[str], most: int | None = None) -> list[str]:
        """Those of some metrics that the study has."""
        return [x for x in names if x in TWIN_METRICS or x in recorded(self.focus)][:most]

    @cached_property
    def leads(self) -> list[str]:
        """The metrics whose effects are drawn: the usual ones and the user's own, or else any."""
        names = comparable(recorded(self.focus))
        own = [name for name in names if not describe(name).meaning][:2]
        leads = [*self.among(_LEADS, 4), *own]
        rest = (x for x in names if x not in leads and self.focus.curve(x)["seeds"].any())
        return leads + [name for _, name in zip(range(4 - len(leads)), rest, strict=False)]
