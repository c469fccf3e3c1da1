"""A study's figures."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from abm_recourse.streams import Streams
from abm_recourse.studies.results import Results
from abm_recourse.views import plots
from abm_recourse.views.page import Drawing, drawing
from abm_recourse.views.plots.canvas import title
from abm_recourse.views.plots.recording import Recording
from abm_recourse.views.report.outline import LEVELS, Outline
from abm_recourse.views.style import BLUE, GREY, INK, VERMILION, unescaped

_SQUARE = (3.4, 3.3)  # inches
_PEOPLE = 450  # in the pictures of people; more would hide each other

Plot = Callable[[Results, str, Axes, Sequence[str]], Axes]


def effects(outline: Outline) -> Drawing | None:
    def curve(results: Results, metric: str, ax: Axes, order: Sequence[str]) -> Axes:
        plot = plots.metric_curve if metric in LEVELS else plots.effect_curve
        return plot(results, metric, ax, order)

    if len(outline.results.cells) == 1:
        return None
    return _multiples(outline, curve, outline.against_first_key, outline.leads)


def over_time(outline: Outline, metrics: Sequence[str]) -> Drawing | None:
    return _multiples(outline, plots.over_time, outline.over_time, metrics)


@drawing.style()
def _multiples(
    outline: Outline, plot: Plot, parts: Mapping[str, Results], metrics: Sequence[str]
) -> Drawing | None:
    """A row for each metric, with a panel for each part of the study, all on one scale."""
    if not metrics:
        return None
    rows = [
        [plot(part, metric, drawing.panel(), outline.lines) for part in parts.values()]
        for metric in metrics
    ]
    for row in rows:
        drawn = [ax for ax in row if len(ax.get_yticks())]
        ends = [end for ax in drawn for end in ax.get_ylim()]
        for ax in drawn:
            ax.set_ylim(min(ends), max(ends))
        for ax, name in zip(row, parts, strict=True):
            title(ax, f"{unescaped(ax.get_title())}\n{name}".strip())
    if len(parts) == 1:
        rows = [[ax for (ax,) in rows]]
    shown, cells = sum(len(part.cells) for part in parts.values()), len(outline.results.cells)
    return drawing.of(rows, f"{shown} of the {cells:,} settings are drawn." * (shown < cells))


@drawing.style()
def boundary(outline: Outline) -> Drawing | None:
    panel = outline.focus.panel()
    if not len(panel):
        return None
    panel = panel[panel["step"].isin([0, panel["step"].max()])]
    people = panel["person"].unique()
    panel = panel[panel["person"].isin(people[Streams(0).sample("shown", people, _PEOPLE)])]
    codes = {x["name"]: x.get("codes", ()) for x in outline.focus.data["features"]}
    recording = Recording.from_panel(panel, codes, outline.period.word)
    first, last, rescored = (drawing.panel(_SQUARE) for _ in range(3))
    plots.boundary(recording, min(recording.frames), first)
    plots.boundary(recording, None, last)
    _rescored(panel, rescored)
    return drawing.of([[first, last, rescored]])


def _rescored(panel: pd.DataFrame, ax: Axes) -> None:
    """Where people stand at the end, under the first classifier and under the last."""
    first_bar = panel["threshold"].iloc[0]
    last = panel[panel["step"] == panel["step"].max()]
    then, now, bar = last["first_probability"], last["probability"], last["threshold"].iloc[0]
    differs = (then > first_bar) != (now > bar)
    ax.scatter(then[~differs], now[~differs], 8, GREY, lw=0, alpha=0.6, label="same decision")
    ax.scatter(then[differs], now[differs], 14, VERMILION, marker="^", lw=0, label="different")
    ax.axvline(first_bar, color=INK, lw=0.8)
    ax.axhline(bar, color=INK, lw=0.8)
    ax.set(xlabel="chance by the first model", ylabel="chance by the last model")
    _chances(ax, "The same people, rescored")


def _chances(ax: Axes, heading: str) -> None:
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_ticks(np.linspace(0, 1, 5))
        axis.set_major_formatter(PercentFormatter(1))
    title(ax, heading)


@drawing.style()
def calibration(outline: Outline) -> Drawing | None:
    table = outline.focus.calibration
    if not len(table):
        return None
    ax = drawing.panel()
    ax.plot([0, 1], [0, 1], color=GREY, lw=0.6)
    for world, shade, form in (("recourse", BLUE, "o-"), ("control", INK, "--")):
        rows = table[table["world"] == world]
        totals = rows[["predicted", "observed"]].mul(rows["people"], axis=0).groupby(rows["bin"])
        x, y = totals.sum().div(rows.groupby("bin")["people"].sum(), axis=0).to_numpy().T
        name = "with recourse" if world == "recourse" else "no recourse"
        ax.plot(x, y, form, color=shade, ms=3.5, lw=1.4, label=name)
    ax.set(xlabel="predicted chance", ylabel="observed share")
    _chances(ax, "Calibration at the end")
    return drawing.of([[ax]], f"Of all runs{outline.there}. A perfect model lies on the diagonal.")
