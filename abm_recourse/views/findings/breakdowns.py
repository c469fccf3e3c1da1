"""Findings by group and by feature."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import pandas as pd

from abm_recourse.simulation.measures.loans import FUNNEL
from abm_recourse.studies.results import Results
from abm_recourse.views.names import cell_name, listing
from abm_recourse.views.words import UNMEASURED, Estimate, about, estimate, spread

FOUR_FIFTHS = 0.8  # an acceptance ratio below this is flagged
_MOST_NAMED = 3  # of the flagged groups


class Breakdown(NamedTuple):
    heading: str
    columns: tuple[str, ...]
    rows: dict[str, list[Estimate]]  # by the group's or the feature's name
    note: str = ""


def _over_cells(
    cells: list[Results], needs: list[str], read: Callable[[Results], dict[str, Any]]
) -> Estimate:
    """The one cell's estimate, or the range, in the unit of the first metric that it `needs`."""
    found = [
        estimate(read(cell), about(needs[0]), digits=2)
        for cell in cells
        if all(map(cell.measured, needs))
    ]
    if len(found) < 2:
        return found[0] if found else UNMEASURED
    largest = max(each.value for each in found)
    return Estimate(spread(found), "", largest, min(each.seeds for each in found), clear=False)


def funnel(cells: list[Results]) -> Breakdown | None:
    if not all(cell.settings.get("loans") for cell in cells):
        return None
    groups = list(dict.fromkeys(group for cell in cells for group in cell.data["groups"]))
    suffixes = ["", *(f".{group}" for group in groups[:_MOST_NAMED])]

    def row(name: str, read: Callable[..., dict[str, Any]]) -> list[Estimate]:
        return [_over_cells(cells, [name + x], partial(read, metric=name + x)) for x in suffixes]

    rows = {stage.title: row(stage.name, Results.level) for stage in FUNNEL.values()}
    rows["Extra loans"] = row("booked", Results.effect)
    return Breakdown("From a decline to a loan, in people", ("all", *groups[:_MOST_NAMED]), rows)


def money_by_group(cells: list[Results]) -> Breakdown | None:
    def effect(metric: str) -> Estimate:
        return _over_cells(cells, [metric], partial(Results.effect, metric=metric))

    groups = dict.fromkeys(group for cell in cells for group in cell.data["groups"])
    rows = {x: [effect(f"profit.{x}"), effect(f"expected_loss.{x}")] for x in groups}
    if not any(each.seeds for row in rows.values() for each in row):
        return None
    total = [effect("profit"), effect("expected_loss")]
    if any(each.seeds for each in total):
        rows = {"in total": total} | rows
    return Breakdown("The effect on money, by group", ("profit", "expected loss"), rows)


def gaming(cells: list[Results]) -> Breakdown | None:
    """The features that anyone moved, the most gamed first."""

    def gains(feature: str) -> list[Estimate]:
        score, true = both = [f"score_gain.{feature}", f"true_gain.{feature}"]

        def gap(cell: Results) -> pd.Series:
            return cell.by_seed(score) - cell.by_seed(true)

        return [
            *(_over_cells(cells, [x], partial(Results.level, metric=x)) for x in both),
            _over_cells(cells, both, lambda cell: cell.interval(gap, "mean")),
        ]

    names = dict.fromkeys(
        x["name"] for cell in cells for x in cell.data["features"] if x["mutable"]
    )
    rows = {name: gains(name) for name in names}
    moved = [
        name
        for name, (score, true, gap) in rows.items()
        if gap.seeds and (score.value or true.value)
    ]
    if not moved:
        return None
    moved.sort(key=lambda name: -rows[name][2].value)
    note = (
        "Moves on a feature raise the chance of a good outcome by so much, per person who acted. "
        "What the score gains and the truth does not is gamed."
    )
    if any(cell.entry.get("fits_truth") for cell in cells):
        note += (
            " With an outcome model, the gap mostly reflects the real share that was assumed: a "
            "table alone cannot tell a cause from a proxy."
        )
    columns = ("in the lender's score", "in truth", "gamed")
    return Breakdown("Which features are gamed", columns, {x: rows[x] for x in moved}, note)


def _low_ratios(cell: Results) -> dict[str, float]:
    """By group, the lowest first."""
    measured = [x for x in cell.data["groups"] if cell.measured(f"accept_ratio.{x}")]
    ratios = {x: float(cell.level(f"accept_ratio.{x}")["mean"]) for x in measured}
    return {x: ratios[x] for x in sorted(ratios, key=ratios.__getitem__) if ratios[x] < FOUR_FIFTHS}


def ratio_text(ratio: float) -> str:
    """A flagged ratio never reads as 0.80."""
    return f"{min(ratio, 0.79) if ratio < FOUR_FIFTHS else ratio:.2f}"


def flagged_groups(cells: list[Results]) -> Iterator[str]:
    """One sentence, of the cell with the lowest acceptance ratio."""
    flagged = {cell: ratios for cell in cells if (ratios := _low_ratios(cell))}
    if not flagged:
        return
    cell = min(flagged, key=lambda cell: min(flagged[cell].values()))
    named = []
    for group, ratio in list(flagged[cell].items())[:_MOST_NAMED]:
        text = ratio_text(ratio)
        if cell.measured(metric := f"accept_ratio.{group}", "control"):
            text += f", against {ratio_text(cell.level(metric, 'control')['mean'])} without advice"
        named.append(f'"{group}" ({text})')
    if more := len(flagged[cell]) - len(named):
        named.append(f"{more:,} more")
    worst = f" (the worst of {len(flagged):,} such settings)" * (len(flagged) > 1)
    start = f"With {cell_name(cell.values)}{worst}, acceptance" if len(cells) > 1 else "Acceptance"
    reference = f'the reference group, "{cell.data["groups"][0]}",'
    yield (
        f"{start} is below {FOUR_FIFTHS} of that of {reference} for "
        f"{listing(named)}. This is a diagnostic and no legal test; a small group can fall below "
        "by chance."
    )
