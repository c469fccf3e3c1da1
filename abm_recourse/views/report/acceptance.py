"""The report's table of each group's acceptance beside the reference group's."""

from functools import partial
from typing import Any

from abm_recourse.studies.results import Results
from abm_recourse.views.findings.breakdowns import FOUR_FIFTHS, ratio_text
from abm_recourse.views.report.groups import MOST_GROUPS, GroupEnds
from abm_recourse.views.report.outline import Outline
from abm_recourse.views.words import UNMEASURED, Estimate, about, estimate


def table(outline: Outline) -> list[dict[str, Any]]:
    """For each other group: the gap and the ratio, each with the effect of recourse on it."""
    ends = GroupEnds(outline.focus)
    return [_row(outline.focus, ends, name) for name in ends.names[1:MOST_GROUPS]]


def _row(cell: Results, ends: GroupEnds, name: str) -> dict[str, Any]:
    def rates(part: Results, world: str) -> list[Any]:
        return [ends.reader("accept_rate", world, x)(part) for x in (name, ends.names[0])]

    def gap(part: Results, world: str = "recourse") -> Any:
        own, reference = rates(part, world)
        return own - reference

    def ratio(part: Results, world: str = "recourse") -> Any:
        own, reference = rates(part, world)
        return own / reference.where(reference > 0)

    gaps = cell.interval(gap), cell.interval(lambda x: gap(x) - gap(x, "control"))
    levels = [_level(cell.interval(partial(ratio, world=x))) for x in ("control", "recourse")]
    effect = cell.interval(lambda x: ratio(x) - ratio(x, "control"))
    return {
        "name": name,
        "gaps": [estimate(row, about("accept_rate")) for row in gaps],
        "ratios": [(level, level.value < FOUR_FIFTHS) for level in levels],
        "effect": estimate(effect, about("accept_ratio"), digits=2),
    }


def _level(row: dict[str, Any]) -> Estimate:
    if not row["seeds"]:
        return UNMEASURED
    ends = f"{max(row['low'], 0):.2f} to {row['high']:.2f}" if row["high"] > row["low"] else ""
    return Estimate(ratio_text(row["effect"]), ends, row["effect"], int(row["seeds"]), clear=False)
