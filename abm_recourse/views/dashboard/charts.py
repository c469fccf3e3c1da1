"""The figures that a study's report leads with, step by step, each beside the control."""

from collections.abc import Callable
from functools import partial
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

    def chart(metric: str, axis: _Axis) -> str:
        about = period.reworded(describe(metric))
        lines = [
            line("With advice", "recourse", world[metric], words.share),
            line("Control", "control", control[metric], words.share),
        ]
        return _chart(about.title, about.meaning, steps, axis, lines)

    def gap(column: str, title: str, meaning: str, axis: _Axis) -> str:
        """Of a total or a mean, whose two lines would lie on top of each other."""
        ours, theirs = world[column], control[column]
        form = words.share if axis.percent else partial(words.number, signed=True)
        ends = [float(x.iloc[-1]) for x in (ours, theirs)]
        levels = map(words.share, ends) if axis.percent else words.values(*ends)
        meaning = "{} With advice {}; in the control {}.".format(meaning, *levels)
        lines = [
            line("With advice", "recourse", ours - theirs.to_numpy(), form),
            line("Control", "control", theirs - theirs, form),
        ]
        return _chart(title, meaning, steps, axis, lines)

    def gain(metric: str) -> str:
        about = describe(metric)
        axis = _Axis("Over the control", 2, whole=about.unit == "count")
        return gap(metric, about.title, about.meaning, axis)

    moved = run.shift.largest()
    least = float(np.nan_to_num(control[moved.column].abs().max())) / 200 or 0.01
    meaning = f"The {moved.title}, which has moved most."
    axis = _Axis("Over the control", least, percent=moved.level is not None)
    shift = gap(moved.column, "Shift in the people", meaning, axis)

    if run.scenario.loans:
        book = [gain("booked"), chart("book_bad_rate", _Axis("Of the loans", 0.005, True))]
    else:
        book = [
            chart("accept_rate", _Axis("Accepted", 0.05, True)),
            chart("bad_rate", _Axis("Of the accepted", 0.02, True)),
        ]
    no_profit = fill("no_chart", title="Profit", meaning="The scenario has no [money] table.")
    promises = [
        line("Kept", "recourse", world["promises_kept"], words.number),
        line("Broken", "broken", world["promises_broken"], words.number),
    ]
    return "".join(
        [
            *book,
            gain("profit") if "profit" in table else no_profit,
            shift,
            chart("twin_tightening", _Axis("Of decisions", 0.02, True)),
            _chart("Promises", _PROMISES, steps, _Axis("So far", 10, whole=True), promises),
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
