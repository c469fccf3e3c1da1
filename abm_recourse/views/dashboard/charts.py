"""The figures that a study's report leads with, step by step, each beside the control."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from abm_recourse.arrays import Floats
from abm_recourse.simulation.measures.catalogue import describe
from abm_recourse.views import words
from abm_recourse.views.dashboard.drawing import fill, path
from abm_recourse.views.dashboard.run import Run
from abm_recourse.views.dashboard.scales import Scale
from abm_recourse.views.period import Period

_PROMISES = "People who did all that was asked, then were accepted (kept) or not (broken)."


class _Series(NamedTuple):
    label: str
    look: str
    values: Floats
    latest: str


class _Axis(NamedTuple):
    label: str
    least: float  # of its height, so that noise does not look like a trend
    percent: bool = False
    whole: bool = False


def charts(run: Run, table: pd.DataFrame) -> str:
    world, control = (table[table["world"] == name] for name in ("recourse", "control"))
    period = Period(run.world.config.period)
    # The axis grows in jumps, so that a line is seen to advance along it.
    span = max(min(run.world.config.steps, 20 * (run.world.now // 20 + 1)), 1)
    steps = Scale.numbers(period.heading, 0, span, whole=True, most=5)

    def line(label: str, look: str, column: pd.Series, form: Callable[[float], str]) -> _Series:
        return _Series(label, look, column.to_numpy(float), form(column.iloc[-1]))

    def pair(metric: str, form: Callable[[float], str]) -> list[_Series]:
        ours = line("With advice", "recourse", world[metric], form)
        return [ours, line("Control", "control", control[metric], form)]

    def chart(metric: str, axis: _Axis, lines: list[_Series]) -> str:
        about = period.reworded(describe(metric))
        return _chart(about.title, about.meaning, steps, axis, lines)

    profit = fill("no_chart", title="Profit", meaning="The scenario has no [money] table.")
    if "profit" in table:  # two totals would lie on top of each other
        totals = pair("profit", words.number)
        gaps = [total._replace(values=total.values - totals[1].values) for total in totals]
        profit = chart("profit", _Axis("Difference", 1), gaps)
    promises = [
        line("Kept", "recourse", world["promises_kept"], words.number),
        line("Broken", "broken", world["promises_broken"], words.number),
    ]
    shift = pair("domain_excess", lambda value: words.number(value, 2))
    tightening = pair("twin_tightening", words.share)
    return "".join(
        [
            chart("accept_rate", _Axis("Accepted", 0.05, True), pair("accept_rate", words.share)),
            chart("bad_rate", _Axis("Of the accepted", 0.02, True), pair("bad_rate", words.share)),
            profit,
            _chart("Promises", _PROMISES, steps, _Axis("So far", 10, whole=True), promises),
            chart("domain_excess", _Axis("Squared MMD", 0.001), shift),
            chart("twin_tightening", _Axis("Of all", 0.02, True), tightening),
        ]
    )


def _chart(title: str, meaning: str, x: Scale, axis: _Axis, lines: list[_Series]) -> str:
    values = np.concatenate([line.values for line in lines])
    known = values[~np.isnan(values)]
    low, high = (known.min(), known.max()) if len(known) else (0, 0)
    high = max(high, low + axis.least)
    room = 0.08 * (high - low)
    ends = low - room, high + room
    y = Scale.numbers(axis.label, *ends, percent=axis.percent, whole=axis.whole, most=4)
    drawn = []
    for label, look, own, latest in lines:
        points = np.column_stack([x.place(range(len(own))), y.place(own)])[~np.isnan(own)]
        if len(points):
            drawn.append((label, look, latest, path([points]), points[-1].tolist()))
    return fill("chart", title=title, meaning=meaning, x=x, y=y, lines=drawn)
