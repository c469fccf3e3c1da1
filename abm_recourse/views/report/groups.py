"""The report's table of groups, and the gaps between them."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from abm_recourse.arrays import Floats
from abm_recourse.studies.intervals import interval
from abm_recourse.studies.names import listing
from abm_recourse.studies.words import about, estimate
from abm_recourse.views.report.scope import Scope

MOST_GROUPS = 20
_METRICS = ("accept_rate", "cost", "reliability", "success", "time_to_acceptance")
_COLUMNS = (("accept_rate", "control"), *((name, "recourse") for name in _METRICS))


class Ends(NamedTuple):
    """The last step, with a row for each seed, and a column by measure, world and group."""

    names: list[str]  # of the groups, the reference first
    own: pd.DataFrame
    resampled: pd.DataFrame  # all missing if there are no resamples

    @classmethod
    def of(cls, scope: Scope) -> "Ends":
        def wide(groups: pd.DataFrame) -> pd.DataFrame:
            last = groups.drop_duplicates(["seed", "world", "group"], keep="last")
            return last.pivot(index="seed", columns=["world", "group"])

        if not scope.cell["data"]["groups"] or not len(scope.focus.groups):
            return cls([], pd.DataFrame(), pd.DataFrame())
        own = wide(scope.focus.groups)
        resampled = wide(scope.focus.resamples.groups) if scope.focus.resamples else own[:0]
        names = [x for x in scope.cell["data"]["groups"] if ("people", "recourse", x) in own]
        return cls(names, own, resampled.reindex(index=own.index, columns=own.columns))

    def column(self, metric: str, world: str, group: str) -> Floats:
        """By seed: the runs' own values in the first row, and the resamples' in the second."""
        return np.array([x[metric, world, group] for x in (self.own, self.resampled)], dtype=float)


def mean_of(values: Floats, centre: str = "effect") -> dict[str, Any]:
    """With its interval, for values that are laid out as by `Ends.column`."""
    return interval(values[0], centre, values[1])


def table(scope: Scope) -> dict[str, Any] | None:
    """Each group at the last step, and its gap to the reference."""
    ends = Ends.of(scope)
    if not ends.names:
        return None
    first = ends.names[0]
    rows = []
    for name in ends.names[:MOST_GROUPS]:
        own, gaps = [], []
        for metric, world in _COLUMNS:
            values = ends.column(metric, world, name)
            own.append(estimate(mean_of(values, "mean"), about(metric)))
            gaps.append(estimate(gap(values, ends.column(metric, world, first)), about(metric)))
        people = round(ends.own["people", "recourse", name].mean())
        rows.append({"name": name, "people": people, "own": own, "gaps": name != first and gaps})
    more = len(ends.names) - len(rows)
    return {"by": _columns(scope), "metrics": _METRICS, "rows": rows, "more": more}


def _columns(scope: Scope) -> str:
    data = scope.cell["settings"]["data"]
    names = [data["group"]] if isinstance(data["group"], str) else data["group"]
    named = [f"“{name}”" + " (in bands)" * (name in (data.get("bands") or {})) for name in names]
    return f"the columns {listing(named)}, crossed" if len(named) > 1 else f"the column {named[0]}"


def gap(ours: Floats, theirs: Floats) -> dict[str, Any]:
    """One mean less the other, each over the seeds that have it. The same seeds are paired."""
    if np.array_equal(np.isfinite(ours[0]), np.isfinite(theirs[0])):
        return mean_of(ours - theirs)
    sides = [mean_of(ours), mean_of(theirs)]
    centre = sides[0]["effect"] - sides[1]["effect"]
    half = np.hypot(*(side["high"] - side["effect"] for side in sides))
    seeds = min(side["seeds"] for side in sides)
    return {"effect": centre, "low": centre - half, "high": centre + half, "seeds": seeds}
