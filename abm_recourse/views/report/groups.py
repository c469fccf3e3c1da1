"""The report's table of groups, and the gaps between them."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from abm_recourse.arrays import Floats
from abm_recourse.simulation.promises.outcomes import COMPLETED
from abm_recourse.studies.effects import interval
from abm_recourse.studies.names import listing
from abm_recourse.studies.stored import PROMISED
from abm_recourse.studies.words import about, estimate
from abm_recourse.views.report.scope import Scope

MOST_GROUPS = 20
_METRICS = ("accept_rate", "cost", "reliability", "success", "time_to_acceptance")
_COLUMNS = (("accept_rate", "control"), *((name, "recourse") for name in _METRICS))


def last_by_seed(scope: Scope) -> tuple[pd.DataFrame, list[str]]:
    """A column for each measure, world and group, and the groups' names, the reference first."""
    groups = scope.focus.groups
    if not scope.cell["data"]["groups"] or not len(groups):
        return pd.DataFrame(), []
    last = groups.drop_duplicates(["seed", "world", "group"], keep="last")
    wide = last.pivot(index="seed", columns=["world", "group"])
    return wide, [x for x in scope.cell["data"]["groups"] if ("people", "recourse", x) in wide]


def table(scope: Scope) -> dict[str, Any] | None:
    """Each group at the last step, and its gap to the reference."""
    wide, names = last_by_seed(scope)
    if not names:
        return None
    first = names[0]
    # Where each seed draws new people, the seeds already show the chance of who is in a group.
    variances = sampling_variances(scope) if scope.cell["data"]["fixed"] else None

    def by_seed(column: tuple[str, str], group: str) -> Floats:
        return wide[(*column, group)].to_numpy(dtype=float)

    rows = []
    for name in names[:MOST_GROUPS]:
        own, gaps = [], []
        for column in _COLUMNS:
            own.append(estimate(interval(by_seed(column, name), "mean"), about(column[0])))
            found = gap(by_seed(column, name), by_seed(column, first))
            if variances is not None:
                found = widened(found, variances[column].reindex([name, first]).sum(skipna=False))
            gaps.append(estimate(found, about(column[0])))
        people = round(by_seed(("people", "recourse"), name).mean())
        rows.append({"name": name, "people": people, "own": own, "gaps": name != first and gaps})
    more = len(names) - len(rows)
    return {"by": _columns(scope), "metrics": _METRICS, "rows": rows, "more": more}


def _columns(scope: Scope) -> str:
    data = scope.cell["settings"]["data"]
    names = [data["group"]] if isinstance(data["group"], str) else data["group"]
    named = [f"“{name}”" + " (in bands)" * (name in (data.get("bands") or {})) for name in names]
    return f"the columns {listing(named)}, crossed" if len(named) > 1 else f"the column {named[0]}"


def gap(ours: Floats, theirs: Floats) -> dict[str, Any]:
    """One mean less the other, each over the seeds that have it. The same seeds are paired."""
    if np.array_equal(np.isfinite(ours), np.isfinite(theirs)):
        return interval(ours - theirs)
    sides = [interval(ours), interval(theirs)]
    centre = sides[0]["effect"] - sides[1]["effect"]
    half = np.hypot(*(side["high"] - side["effect"] for side in sides))
    seeds = min(side["seeds"] for side in sides)
    return {"effect": centre, "low": centre - half, "high": centre + half, "seeds": seeds}


def widened(row: dict[str, Any], variance: float) -> dict[str, Any]:
    """An interval over seeds, with a variance that the seeds do not show."""
    half = np.hypot(row["high"] - row["effect"], ndtri(0.975) * np.sqrt(variance))
    return row | {"low": row["effect"] - half, "high": row["effect"] + half}


def sampling_variances(scope: Scope) -> dict[tuple[str, str], pd.Series]:
    """By group, the variance of each column that comes from which people are in the file.

    Each is one person's variance, pooled over the groups, over the number of people who count.
    """
    groups = scope.focus.groups
    start = groups[groups["step"] == 0].groupby("group")[["people", "accept_rate"]].mean()
    last = groups.drop_duplicates(["seed", "world", "group"], keep="last")

    def overall(metric: str, world: str, people: pd.Series) -> float:
        means = last[last["world"] == world].groupby("group")[metric].mean().dropna()
        return float((means * people).sum() / (people[means.index].sum() or np.nan))

    variances = {}
    for world in ("control", "recourse"):
        rate = overall("accept_rate", world, start["people"])
        variances["accept_rate", world] = rate * (1 - rate) / start["people"]

    # No waits are stored, so theirs is the largest variance that their mean and range allow.
    may_act = 1 - scope.stored.share_barred_from_acting
    waiting = (start["people"] * (1 - start["accept_rate"]) * may_act).clip(lower=1)
    wait = overall("time_to_acceptance", "recourse", waiting)
    longest = scope.ends[-1] - 1
    variances["time_to_acceptance", "recourse"] = max((wait - 1) * (longest - wait), 0) / waiting

    columns = ["person", "group", "cost", "outcome", "accepted"]
    ledger = pd.concat(scope.stored.read("ledger", columns), ignore_index=True)
    promised = ledger["outcome"].isin(PROMISED)
    finished = ledger["outcome"].isin([outcome.name for outcome in COMPLETED])
    requests = {
        "cost": ledger["cost"].dropna(),
        "reliability": ledger["outcome"][promised] == "kept",
        "success": ledger["accepted"][finished],
    }
    for metric, values in requests.items():
        variances[metric, "recourse"] = _by_person(ledger.loc[values.index], values.astype(float))
    return variances


def _by_person(ledger: pd.DataFrame, values: pd.Series) -> pd.Series:
    """The variance of each group's mean over requests, of which one person's go together."""
    group = ledger["group"].astype(str)
    residuals = values - values.groupby(group).transform("mean")
    people = residuals.groupby([group, ledger["person"]]).agg(["sum", "size"])
    spare = len(people) - group.nunique()  # degrees of freedom
    pooled = (people["sum"] ** 2).sum() / spare if spare else np.nan
    requests = people["size"].groupby(level=0)
    return pd.Series(pooled * requests.size() / requests.sum() ** 2)
