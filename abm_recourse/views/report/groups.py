"""The report's table of groups, and the gaps between them."""

from functools import cache
from typing import Any

import pandas as pd

from abm_recourse.studies.results import BySeed, Results
from abm_recourse.views.names import listing
from abm_recourse.views.report.outline import Outline
from abm_recourse.views.words import about, estimate

MOST_GROUPS = 20
_METRICS = ("accept_rate", "cost", "reliability", "success", "time_to_acceptance")
_COLUMNS = (("accept_rate", "control"), *((name, "recourse") for name in _METRICS))


class GroupEnds:
    """Each group's figures at the last step, as `Results.interval` reads them."""

    def __init__(self, cell: Results) -> None:
        self._wide = cache(_last_step)
        present = set(cell.groups.query("world == 'recourse'")["group"])
        self.names = [x for x in cell.data["groups"] if x in present]  # the reference first

    def reader(self, metric: str, world: str, group: str) -> BySeed:
        return lambda cell: self._wide(cell).get((metric, world, group), pd.Series(dtype=float))


def _last_step(cell: Results) -> pd.DataFrame:
    last = cell.groups.drop_duplicates(["seed", "world", "group"], keep="last")
    return last.drop(columns=cell.varied).pivot(index="seed", columns=["world", "group"])


def table(outline: Outline) -> dict[str, Any] | None:
    """Each group at the last step, and its gap to the reference."""
    cell, ends = outline.focus, GroupEnds(outline.focus)
    if not ends.names:
        return None
    first = ends.names[0]
    rows = []
    for name in ends.names[:MOST_GROUPS]:
        own, gaps = [], []
        for metric, world in _COLUMNS:
            ours, theirs = (ends.reader(metric, world, group) for group in (name, first))
            own.append(estimate(cell.interval(ours, "mean"), about(metric)))
            gaps.append(estimate(cell.gap(ours, theirs), about(metric)))
        people = round(ends.reader("people", "recourse", name)(cell).mean())
        rows.append({"name": name, "people": people, "own": own, "gaps": name != first and gaps})
    more = len(ends.names) - len(rows)
    return {"by": _columns(outline), "metrics": _METRICS, "rows": rows, "more": more}


def _columns(outline: Outline) -> str:
    data = outline.focus.settings["data"]
    names = [data["group"]] if isinstance(data["group"], str) else data["group"]
    named = [f"“{name}”" + " (in bands)" * (name in (data.get("bands") or {})) for name in names]
    return f"the columns {listing(named)}, crossed" if len(named) > 1 else f"the column {named[0]}"
