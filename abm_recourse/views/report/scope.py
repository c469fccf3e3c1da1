"""Which cells and metrics the report shows, however large the study."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from abm_recourse.studies.effects import comparable
from abm_recourse.studies.findings import Findings, find
from abm_recourse.studies.folder import Folder
from abm_recourse.studies.names import cell_name
from abm_recourse.studies.results import Results
from abm_recourse.studies.stored import StoredCell
from abm_recourse.studies.tables import paired
from abm_recourse.views.backtest import Table, wording
from abm_recourse.views.plots.curves import MOST_LINES, recorded
from abm_recourse.views.style import colour

_MOST_PANELS = 9  # for one metric


def _some(values: list[Any], chosen: Any, most: int) -> list[Any]:
    """Evenly spaced values, with `chosen` in the place of the nearest."""
    places = np.linspace(0, len(values) - 1, min(len(values), most)).round().astype(int)
    places[np.abs(places - values.index(chosen)).argmin()] = values.index(chosen)
    return [values[at] for at in places]


@dataclass(frozen=True, eq=False)
class Scope:
    results: Results
    findings: Findings
    finished: list[int]  # the cells with a finished pair of worlds
    position: int  # of the cell that is shown in detail

    @classmethod
    def of(cls, results: Results) -> "Scope | None":
        """The detail goes to the cell where most decisions changed, or else most people acted."""
        findings = find(Folder(results.path), results.manifest)
        if not findings:
            return None
        finished = [at for at, cell in enumerate(results.manifest["cells"]) if paired(cell)]
        changed = results.curve("twin_disagreement")["effect"].fillna(-1)
        acted = 0 * changed
        if "share_acted" in recorded(results):
            acted = results.summary("share_acted")["mean"].fillna(0)
        position = max(finished, key=lambda at: (changed[at], acted[at], at))
        return cls(results, findings, finished, position)

    def only(self, positions: Iterable[int], keys: Sequence[str]) -> Results:
        """Some cells, as if only `keys` were varied, with the seeds that have both worlds."""
        manifest = self.results.manifest
        cells = [
            cell | {"runs": paired(cell), "values": {key: cell["values"][key] for key in keys}}
            for cell in (manifest["cells"][at] for at in positions)
        ]
        return Results(Folder(self.results.path), manifest | {"cells": cells, "varied": list(keys)})

    @cached_property
    def focus(self) -> Results:
        return self.only([self.position], self.results.varied)

    @cached_property
    def _lines(self) -> list[Any]:
        """The values of the last varied key that are drawn. Each has one colour throughout."""
        last = [tuple(cell.values())[-1:] for cell in self.results.cells]
        return _some(list(dict.fromkeys(last)), last[self.position], MOST_LINES)

    @property
    def colour(self) -> str:
        """Of the cell in detail."""
        return colour(self._lines.index(tuple(self.results.cells[self.position].values())[-1:]))

    def _multiples(self, fixed: list[str]) -> dict[str, Results]:
        """By name, a part of the study for each combination of the `fixed` keys."""
        cells = self.results.cells
        free = [key for key in self.results.varied if key not in fixed]
        parts: dict[str, list[int]] = defaultdict(list)
        names = [cell_name({key: cell[key] for key in fixed}) for cell in cells]
        for at, cell in enumerate(cells):
            if tuple(cell.values())[-1:] in self._lines:
                parts[names[at]].append(at)
        shown = _some(list(parts), names[self.position], _MOST_PANELS)
        return {name: self.only(parts[name], free) for name in shown}

    @cached_property
    def over_time(self) -> dict[str, Results]:
        """Panels with a line for each value of the last key."""
        return self._multiples(self.results.varied[:-1])

    @cached_property
    def against_first_key(self) -> dict[str, Results]:
        """The same, with the first key along the axis."""
        if len(self.results.varied) == 1:
            return {"": self.only(range(len(self.results.cells)), self.results.varied)}
        return self._multiples(self.results.varied[1:-1])

    @property
    def panel_in_detail(self) -> str:
        """Which of those holds the cell in detail."""
        return cell_name(dict(list(self.results.cells[self.position].items())[1:-1]))

    def listed(self, most: int = 40) -> list[int]:
        """The cells in a table. The CSV files have the rest."""
        return sorted({*range(min(len(self.results.cells), most)), self.position})

    @property
    def cell(self) -> dict[str, Any]:
        return dict(self.focus.manifest["cells"][0])

    @cached_property
    def backtest(self) -> list[str | Table]:
        """Of the cell in detail, or else of the first one with natural change."""
        cells = (self.cell, *self.results.manifest["cells"])
        return next((list(wording(cell["backtest"])) for cell in cells if "backtest" in cell), [])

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
        """Those of some built-in metrics that the study has."""
        known = {*recorded(self.focus), "twin_disagreement"} - {*self.stored.own_metrics}
        return [name for name in names if name in known][:most]

    @cached_property
    def leads(self) -> list[str]:
        """The metrics that are drawn first: those of the findings, or else any with an effect."""
        leads = [lead.question.metric for lead in self.findings.leads] + ["twin_disagreement"]
        rest = [x for x in comparable(recorded(self.focus)) if self.stored.effect(x)["seeds"]]
        return list(dict.fromkeys(leads + rest))[: max(len(set(leads)), 3)]
