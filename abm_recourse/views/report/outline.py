"""Which cells and metrics the report shows, however large the study."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np

from abm_recourse.studies.effects import TWIN_METRICS
from abm_recourse.studies.results import Results
from abm_recourse.views.names import of_cell, told
from abm_recourse.views.period import Period
from abm_recourse.views.plots.curves import MOST_LINES
from abm_recourse.views.words import Estimate, about, estimate

LEVELS = ("reliability", "success_rate")  # which the control lacks, so that they have no effect
_MOST_PANELS = 9  # for one metric
_SHIFT = ["domain_excess", "domain_mmd"]  # lost in the luck of who applies, where there are loans
# Of each group the first that was measured leads; the rest are for other worlds or leaner runs.
_LEADS = (
    ["profit"],
    ["booked", "accept_rate"],
    ["extra_bad_rate", "bad_rate", "default_rate"],
    ["reliability"],
    _SHIFT,
    ["twin_tightening", "twin_disagreement"],
)


def reading(cell: Results, metric: str, world: str = "effect", rough: bool = False) -> Estimate:
    row = cell.effect(metric) if world == "effect" else cell.level(metric, world)
    return estimate(row, about(metric, cell.own_metrics), rough=rough)


def _some(values: list[Any], chosen: Any, most: int) -> list[Any]:
    """Evenly spaced values, with `chosen` in the place of the nearest."""
    places = np.linspace(0, len(values) - 1, min(len(values), most)).round().astype(int)
    places[np.abs(places - values.index(chosen)).argmin()] = values.index(chosen)
    return [values[at] for at in places]


class Outline:
    """Only the runs in which both worlds finished count.

    Attributes:
        finished: The cells that have any.
        judged: Those of the policy that the verdict is on, or else all of them.
        focus: Of those, the one that is shown in detail: most decisions changed, or most acted.
    """

    def __init__(self, results: Results) -> None:
        self.verdict, self.results = results.verdict, results.paired
        self.finished = [cell for cell in self.results.by_cell if cell.runs]
        policy = self.verdict.policy.items()
        self.judged = [x for x in self.finished if policy <= x.values.items()] or self.finished
        self.period = Period.of(self.finished)
        self.lends = all(cell.settings.get("loans") for cell in self.finished)

        def stir(cell: Results) -> tuple[float, int]:
            return np.nan_to_num(cell.effect("twin_disagreement")["effect"]), cell.requests.promises

        self.focus = max(reversed(self.judged), key=stir)
        self._position = self.results.by_cell.index(self.focus)

    @classmethod
    def of(cls, results: Results) -> "Outline | None":
        """None if no run finished."""
        return cls(results) if any(cell.runs for cell in results.paired.by_cell) else None

    @property
    def there(self) -> str:
        """Names the cell in detail, after a phrase."""
        return f" with {of_cell(self.focus)}" * (len(self.results.cells) > 1)

    @property
    def when(self) -> str:
        steps = {step for cell in self.finished for step in cell.last_steps}
        return f"for {self.period.span(min(steps))}" if len(steps) == 1 else "to each run's end"

    @cached_property
    def lines(self) -> list[str]:
        """The names of the last varied key's values that are drawn. Each has one colour."""
        return _some(list(dict.fromkeys(self._last)), self._last[self._position], MOST_LINES)

    @cached_property
    def _last(self) -> list[str]:
        return [told(dict([*cell.items()][-1:]), self.period) for cell in self.results.cells]

    def _multiples(self, fixed: list[str]) -> dict[str, Results]:
        """By name, a part of the study for each combination of the `fixed` keys."""
        free = [key for key in self.results.varied if key not in fixed]
        parts: dict[str, list[int]] = defaultdict(list)
        names = [told({key: x[key] for key in fixed}, self.period) for x in self.results.cells]
        for at, name in enumerate(names):
            if self._last[at] in self.lines:
                parts[name].append(at)
        shown = _some(list(parts), names[self._position], _MOST_PANELS)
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

    def among(self, names: Iterable[str], most: int | None = None) -> list[str]:
        """Those of some built-in metrics that the study has."""
        known = {*self.focus.metric_names, *TWIN_METRICS} - {*self.focus.own_metrics}
        return [name for name in names if name in known][:most]

    @cached_property
    def leads(self) -> list[str]:
        """The metrics that are tabled and drawn for every cell, with two of the user's own."""
        measured = [
            [name for name in group if any(cell.measured(name) for cell in self.finished)]
            for group in _LEADS
            if not (self.lends and group is _SHIFT)
        ]
        return [group[0] for group in measured if group] + self.results.own_metrics[:2]
