"""Which cells and metrics the report shows, however large the study."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from abm_recourse.studies.effects import comparable
from abm_recourse.studies.results import Results
from abm_recourse.views.backtest import Table, wording
from abm_recourse.views.findings import StudyFindings, find
from abm_recourse.views.names import cell_name
from abm_recourse.views.plots.curves import MOST_LINES
from abm_recourse.views.style import colour

_MOST_PANELS = 9  # for one metric


def _some(values: list[Any], chosen: Any, most: int) -> list[Any]:
    """Evenly spaced values, with `chosen` in the place of the nearest."""
    places = np.linspace(0, len(values) - 1, min(len(values), most)).round().astype(int)
    places[np.abs(places - values.index(chosen)).argmin()] = values.index(chosen)
    return [values[at] for at in places]


@dataclass(frozen=True, eq=False)
class Outline:
    results: Results  # its runs in which both worlds finished
    findings: StudyFindings
    finished: list[int]  # the cells with a finished pair of worlds
    position: int  # of the cell that is shown in detail

    @classmethod
    def of(cls, results: Results) -> "Outline | None":
        """The detail goes to the cell where most decisions changed, or else most people acted."""
        findings = find(results)
        if not findings:
            return None
        results = results.paired
        finished = [at for at, cell in enumerate(results.by_cell) if cell.runs]
        changed = results.curve("twin_disagreement")["effect"].fillna(-1)
        acted = 0 * changed
        if "share_acted" in results.metric_names:
            acted = results.summary("share_acted")["mean"].fillna(0)
        position = max(finished, key=lambda at: (changed[at], acted[at], at))
        return cls(results, findings, finished, position)

    @property
    def focus(self) -> Results:
        """The cell in detail."""
        return self.results.by_cell[self.position]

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
        return {name: self.results.part(parts[name], free) for name in shown}

    @cached_property
    def over_time(self) -> dict[str, Results]:
        """Panels with a line for each value of the last key."""
        return self._multiples(self.results.varied[:-1])

    @cached_property
    def against_first_key(self) -> dict[str, Results]:
        """The same, with the first key along the axis."""
        if len(self.results.varied) == 1:
            return {"": self.results.part(range(len(self.results.cells)))}
        return self._multiples(self.results.varied[1:-1])

    @property
    def panel_in_detail(self) -> str:
        """Which of those holds the cell in detail."""
        return cell_name(dict(list(self.results.cells[self.position].items())[1:-1]))

    def listed(self, most: int = 40) -> list[int]:
        """The cells in a table. The CSV files have the rest."""
        return sorted({*range(min(len(self.results.cells), most)), self.position})

    @cached_property
    def backtest(self) -> list[str | Table]:
        """Of the cell in detail, or else of the first one with natural change."""
        cells = (self.focus.entry, *self.results.manifest["cells"])
        return next((list(wording(cell["backtest"])) for cell in cells if "backtest" in cell), [])

    @property
    def name(self) -> str:
        return cell_name(self.results.cells[self.position])

    def among(self, names: Iterable[str], most: int | None = None) -> list[str]:
        """Those of some built-in metrics that the study has."""
        known = {*self.focus.metric_names, "twin_disagreement"} - {*self.focus.own_metrics}
        return [name for name in names if name in known][:most]

    @cached_property
    def leads(self) -> list[str]:
        """The metrics that are drawn first: those of the findings, or else any with an effect."""
        leads = [lead.topic.metric for lead in self.findings.leads] + ["twin_disagreement"]
        rest = [x for x in comparable(self.focus.metric_names) if self.focus.effect(x)["seeds"]]
        return list(dict.fromkeys(leads + rest))[: max(len(set(leads)), 3)]
