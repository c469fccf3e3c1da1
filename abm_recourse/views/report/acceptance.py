"""The report's table of each group's acceptance beside the reference group's."""

from typing import Any

import numpy as np

from abm_recourse.studies.findings.breakdowns import FOUR_FIFTHS, ratio_text
from abm_recourse.studies.words import UNMEASURED, Estimate, about, estimate
from abm_recourse.views.report.groups import MOST_GROUPS, Ends, mean_of
from abm_recourse.views.report.scope import Scope


def table(scope: Scope) -> list[dict[str, Any]]:
    """For each other group: the gap and the ratio, each with the effect of recourse on it."""
    ends = Ends.of(scope)
    rows = []
    for name in ends.names[1:MOST_GROUPS]:
        gaps, ratios = {}, {}
        for world in ("control", "recourse"):
            own, reference = (ends.column("accept_rate", world, x) for x in (name, ends.names[0]))
            gaps[world] = own - reference
            ratios[world] = own / np.where(reference > 0, reference, np.nan)
        shown = gaps["recourse"], gaps["recourse"] - gaps["control"]
        levels = [_level(mean_of(values)) for values in ratios.values()]
        effect = mean_of(ratios["recourse"] - ratios["control"])
        rows.append(
            {
                "name": name,
                "gaps": [estimate(mean_of(values), about("accept_rate")) for values in shown],
                "ratios": [(level, level.value < FOUR_FIFTHS) for level in levels],
                "effect": estimate(effect, about("accept_ratio"), digits=2),
            }
        )
    return rows


def _level(row: dict[str, Any]) -> Estimate:
    if not row["seeds"]:
        return UNMEASURED
    ends = f"{max(row['low'], 0):.2f} to {row['high']:.2f}" if row["high"] > row["low"] else ""
    return Estimate(ratio_text(row["effect"]), ends, row["effect"], int(row["seeds"]), clear=False)
