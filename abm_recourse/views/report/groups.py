"""The report's table of groups, and the gaps between them."""

from typing import Any

import numpy as np

from abm_recourse.arrays import Floats
from abm_recourse.studies.effects import interval
from abm_recourse.views.report.scope import Scope
from abm_recourse.views.words import estimate

_MOST_GROUPS = 20
_METRICS = ("accept_rate", "cost", "reliability", "success", "time_to_acceptance")
_COLUMNS = (("accept_rate", "control"), *((name, "recourse") for name in _METRICS))


def table(scope: Scope) -> dict[str, Any] | None:
    """Each group at the last step, and its gap to the first."""
    groups = scope.focus.groups
    if not scope.cell["data"]["groups"] or not len(groups):
        return None
    last = groups.drop_duplicates(["seed", "world", "group"], keep="last")
    wide = last.pivot(index="seed", columns=["world", "group"])
    names = [x for x in scope.cell["data"]["groups"] if ("people", "recourse", x) in wide]
    first = names[0]

    def by_seed(column: tuple[str, str], group: str) -> Floats:
        return wide[(*column, group)].to_numpy(dtype=float)

    rows = []
    for name in names[:_MOST_GROUPS]:
        own, gaps = [], []
        for column in _COLUMNS:
            own.append(estimate(interval(by_seed(column, name), "mean"), column[0]))
            gaps.append(estimate(gap(by_seed(column, name), by_seed(column, first)), column[0]))
        people = round(by_seed(("people", "recourse"), name).mean())
        rows.append({"name": name, "people": people, "own": own, "gaps": name != first and gaps})
    return {"metrics": _METRICS, "rows": rows, "more": len(names) - len(rows)}


def gap(ours: Floats, theirs: Floats) -> dict[str, Any]:
    """One mean less the other, each over the seeds that have it. The same seeds are paired."""
    if np.array_equal(np.isfinite(ours), np.isfinite(theirs)):
        return interval(ours - theirs)
    sides = [interval(ours), interval(theirs)]
    centre = sides[0]["effect"] - sides[1]["effect"]
    half = np.hypot(*(side["high"] - side["effect"] for side in sides))
    seeds = min(side["seeds"] for side in sides)
    return {"effect": centre, "low": centre - half, "high": centre + half, "seeds": seeds}
