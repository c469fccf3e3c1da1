"""Each group's results, and the gaps between groups."""

from collections.abc import Iterator, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from abm_recourse.simulation.measures.loans import FUNNEL
from abm_recourse.studies.results import BySeed, Results
from abm_recourse.views.names import listing
from abm_recourse.views.page import Block, Entry, PageTable, Section, SmallPrint
from abm_recourse.views.period import Period
from abm_recourse.views.report.outline import Outline, reading
from abm_recourse.views.words import NONE, Estimate, about, estimate, meanings

FOUR_FIFTHS = 0.8  # an acceptance ratio below this is flagged
_METRICS = ("cost", "reliability", "success", "time_to_acceptance")
_EFFECTS = {"booked": "Extra loans", "profit": "Extra profit", "expected_loss": "Extra losses"}


def ratio_text(ratio: float) -> str:
    """A flagged ratio never reads as 0.80."""
    return f"{min(ratio, 0.79) if ratio < FOUR_FIFTHS else ratio:.2f}"


class GroupEnds:
    """A cell's groups at the last step, as `Results.interval` reads them."""

    def __init__(self, cell: Results) -> None:
        self.cell = cell
        self._wide = cache(_last_step)
        present = set(cell.groups.query("world == 'recourse'")["group"])
        self.names = [x for x in cell.data["groups"] if x in present]  # the reference first

    def reader(self, metric: str, world: str, group: str) -> BySeed:
        return lambda cell: self._wide(cell).get((metric, world, group), pd.Series(dtype=float))

    def gain(self, cell: Results, group: str) -> Any:
        """In approvals; with loans, in the share of those declined who get one."""
        if cell.settings.get("loans"):
            declined = cell.by_seed(f"funnel_declined.{group}", "control")
            return cell.by_seed(f"booked.{group}", "effect") / declined
        ours, theirs = (self.reader("accept_rate", x, group)(cell) for x in ("recourse", "control"))
        return ours - theirs

    def acceptance(self, group: str) -> dict[str, dict[str, Any]]:
        """A group's gap and ratio to the reference, and the effect of advice on each."""

        def rates(part: Results, world: str) -> list[Any]:
            return [self.reader("accept_rate", world, x)(part) for x in (group, self.names[0])]

        def gap(part: Results, world: str = "recourse") -> Any:
            own, reference = rates(part, world)
            return own - reference

        def ratio(part: Results, world: str = "recourse") -> Any:
            own, reference = rates(part, world)
            return own / reference.where(reference > 0)

        readers: dict[str, BySeed] = {
            "gap": gap,
            "gap_effect": lambda x: gap(x) - gap(x, "control"),
            "ratio_without": partial(ratio, world="control"),
            "ratio": ratio,
            "ratio_effect": lambda x: ratio(x) - ratio(x, "control"),
        }
        return {name: self.cell.interval(read) for name, read in readers.items()}

    def gap(self, metric: str, group: str) -> Estimate:
        ours, theirs = (self.reader(metric, "recourse", x) for x in (group, self.names[0]))
        return estimate(self.cell.gap(ours, theirs), about(metric))

    def level(self, metric: str, group: str, world: str = "recourse") -> Estimate:
        return estimate(
            self.cell.interval(self.reader(metric, world, group), "mean"), about(metric)
        )


def _last_step(cell: Results) -> pd.DataFrame:
    last = cell.groups.drop_duplicates(["seed", "world", "group"], keep="last")
    return last.drop(columns=cell.varied).pivot(index="seed", columns=["world", "group"])


class Extremes(NamedTuple):
    """The groups that gain least and most, with an estimate for each cell."""

    worst: str
    best: str
    least: list[Estimate]
    most: list[Estimate]
    gaps: list[Estimate]


def worst_and_best(cells: Sequence[Results]) -> Extremes | None:
    every = [GroupEnds(cell) for cell in cells if cell.data["groups"]]
    gains = pd.DataFrame([{name: x.gain(x.cell, name).mean() for name in x.names} for x in every])
    means = gains.replace([np.inf, -np.inf], np.nan).dropna(axis=1).mean()
    if means.nunique() < 2:
        return None
    worst, best = str(means.idxmin()), str(means.idxmax())

    def told(read: Any) -> list[Estimate]:
        return [estimate(x.cell.interval(partial(read, x)), about("accept_rate")) for x in every]

    least, most = (told(partial(GroupEnds.gain, group=name)) for name in (worst, best))
    gaps = told(lambda ends, part: ends.gain(part, worst) - ends.gain(part, best))
    return Extremes(worst, best, least, most, gaps)


def _ratio(row: dict[str, Any]) -> Entry:
    if not row["seeds"]:
        return Entry(NONE)
    ends = f"{max(row['low'], 0):.2f} to {row['high']:.2f}" if row["high"] > row["low"] else ""
    return Entry(
        ratio_text(row["effect"]), ends, flag="below 0.8" * bool(row["effect"] < FOUR_FIFTHS)
    )


def _tables(ends: GroupEnds) -> Iterator[Block]:
    cell, runs, names = ends.cell, len(ends.cell.runs), ends.names[:40]
    rows: list[list[Any]] = []
    for name in names:
        size = round(ends.reader("people", "recourse", name)(cell).mean())
        rates = [ends.level("accept_rate", name, world) for world in ("control", "recourse")]
        rows.append(
            [Entry(name, f"{size:,} present"), *rates, *(ends.level(x, name) for x in _METRICS)]
        )
        if name != ends.names[0]:
            gaps = [ends.gap(metric, name) for metric in _METRICS]
            rows.append([Entry("", "less the reference"), "", "", *gaps])
    described = [Period.of([cell]).reworded(about(metric)) for metric in _METRICS]
    titles = [metric.title for metric in described]
    yield PageTable(["Group", "Accepted without advice", "Accepted with it", *titles], rows, runs)
    yield SmallPrint(meanings(described))

    rows = []
    for name in names[1:]:
        found = ends.acceptance(name)
        gap = estimate(found["gap"], about("accept_rate"))
        effect = estimate(found["gap_effect"], about(f"accept_rate_gap.{name}"))
        ratios = _ratio(found["ratio_without"]), _ratio(found["ratio"])
        rows.append(
            [name, gap, effect, *ratios, estimate(found["ratio_effect"], about("accept_ratio"), 2)]
        )
    heads = ["Beside the reference", "Gap in acceptance", "Effect on the gap"]
    yield PageTable(
        [*heads, "Ratio without advice", "Ratio with it", "Effect on the ratio"], rows, runs
    )

    every = [(x.title, x.name, "recourse") for x in FUNNEL.values()]
    every += [(head, name, "effect") for name, head in _EFFECTS.items()]
    columns = {head: x for head, *x in every if any(cell.measured(f"{x[0]}.{n}") for n in names)}
    rows = [
        [name, *(reading(cell, f"{x}.{name}", world, True) for x, world in columns.values())]
        for name in names
    ]
    yield PageTable(["Group", *columns], rows if columns else [], runs)
    if more := len(ends.names) - len(names):
        yield SmallPrint(f"groups.csv has the other {more:,}.")


def section(outline: Outline) -> Section:
    ends = GroupEnds(outline.focus)
    if not ends.names:
        text = "The study names no group column, so it says nothing about fairness between groups."
        return Section("groups", "Groups", [text])
    data = outline.focus.settings["data"]
    columns = [data["group"]] if isinstance(data["group"], str) else data["group"]
    by = listing([f"“{x}”" + " (in bands)" * (x in (data.get("bands") or {})) for x in columns])
    text = (
        f"By {by}, at the end{outline.there}. The reference group is “{ends.names[0]}”. A gap in "
        "bold is clear; among many gaps, about one in twenty looks clear by chance. An acceptance "
        "ratio below 0.8 is the usual flag. It is a diagnostic and no legal test."
    )
    return Section("groups", "Groups", [text, *_tables(ends)])
