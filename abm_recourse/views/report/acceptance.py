"""The report's table of each group's acceptance beside the reference group's."""

from typing import Any

import numpy as np
import pandas as pd

from abm_recourse.arrays import Floats
from abm_recourse.studies.effects import interval
from abm_recourse.studies.findings.breakdowns import FOUR_FIFTHS, ratio_text
from abm_recourse.studies.words import UNMEASURED, Estimate, about, estimate
from abm_recourse.views.report.groups import MOST_GROUPS, last_by_seed, widened
from abm_recourse.views.report.scope import Scope

# A figure is a weighted sum of a group's acceptance rates, with recourse and without.
_WITH, _WITHOUT, _EFFECT = np.array([[1, 0], [0, 1], [1, -1]])


def table(scope: Scope) -> list[dict[str, Any]]:
    """For each other group: the gap and the ratio, each with the effect of recourse on it."""
    wide, names = last_by_seed(scope)
    if len(names) < 2:
        return []
    people = {name: float(wide["people", "recourse", name].mean()) for name in names}
    columns = {x: [("accept_rate", world, x) for world in ("recourse", "control")] for x in names}
    rates = {name: wide.reindex(columns=columns[name]).to_numpy(float) for name in names}
    spread = _covariance(scope, rates, people)
    reference = names[0]

    def variance(name: str, own: Floats, theirs: Floats) -> float:
        """By the delta method, from the figure's slopes in the two groups' rates."""
        slopes = ((own, people[name]), (theirs, people[reference]))
        return max(sum(float(x @ spread @ x) / (count or np.nan) for x, count in slopes), 0.0)

    def gap(name: str, weights: Floats) -> dict[str, Any]:
        found = interval((rates[name] - rates[reference]) @ weights)
        return widened(found, variance(name, weights, weights))

    def ratio(name: str, weights: Floats) -> dict[str, Any]:
        used = weights != 0
        base = np.where(rates[reference] > 0, rates[reference], np.nan)
        ratios = rates[name] / base
        found = interval(ratios[:, used] @ weights[used])
        slope = np.where(used, weights / interval(base)["effect"], 0)
        return widened(
            found, variance(name, slope, slope * np.where(used, interval(ratios)["effect"], 0))
        )

    rows = []
    for name in names[1:MOST_GROUPS]:
        gaps = [estimate(gap(name, x), about("accept_rate")) for x in (_WITH, _EFFECT)]
        levels = [_level(ratio(name, x)) for x in (_WITHOUT, _WITH)]
        effect = estimate(ratio(name, _EFFECT), about("accept_ratio"), digits=2)
        ratios = [(level, level.value < FOUR_FIFTHS) for level in levels]
        rows.append({"name": name, "gaps": gaps, "ratios": ratios, "effect": effect})
    return rows


def _covariance(scope: Scope, rates: dict[str, Floats], people: dict[str, float]) -> Floats:
    """Of one person's acceptance in the two worlds. It is 0 where the seeds draw new people."""
    if not scope.cell["data"]["fixed"]:
        return np.zeros((2, 2))
    means = pd.DataFrame({name: interval(x)["effect"] for name, x in rates.items()}).dropna(axis=1)
    sizes = pd.Series(people)[means.columns]
    ours, control = (means @ sizes / (sizes.sum() or np.nan)).tolist()
    swaps = [x for x in ("swap_in", "swap_out") if scope.stored.measured(x)]
    # Older results lack the swaps. Then it is the least share that can have been decided anew.
    swapped = max(sum(scope.stored.effect(x)["effect"] for x in swaps), abs(ours - control))
    shared = (ours + control - swapped) / 2 - ours * control
    return np.array([[ours * (1 - ours), shared], [shared, control * (1 - control)]])


def _level(row: dict[str, Any]) -> Estimate:
    if not row["seeds"]:
        return UNMEASURED
    ends = f"{max(row['low'], 0):.2f} to {row['high']:.2f}" if row["high"] > row["low"] else ""
    return Estimate(ratio_text(row["effect"]), ends, row["effect"], int(row["seeds"]), clear=False)
