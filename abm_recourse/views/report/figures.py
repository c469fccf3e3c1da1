"""The report's figures: small panels of inline SVG, which a narrow page can stack."""

import io
import re
import textwrap
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import matplotlib.style
import numpy as np
import pandas as pd
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from abm_recourse.streams import Streams
from abm_recourse.studies.results import Results
from abm_recourse.views import plots
from abm_recourse.views.period import Period
from abm_recourse.views.plots.canvas import canvas, legend, title
from abm_recourse.views.plots.recording import Recording
from abm_recourse.views.report.outline import Outline
from abm_recourse.views.style import GREY, INK, VERMILION, literal, unescaped

_PANEL = (3.4, 2.7)  # inches; three fill the page's width, and one a telephone's
_SQUARE = (3.4, 3.3)
_LETTERS = 34  # that fit along a panel's side
_LONG_NAME = 22
_PEOPLE = 450  # in the pictures of people; more would hide each other
_COURSES = (
    *("accept_rate", "domain_mmd", "disagreement", "population_mmd"),
    *("thesis_mmd", "thesis_disagreement", "model_mmd"),
)
LOOK: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "report",  # the same results give the same file
    "font.size": 9,
    **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.labelcolor", "ytick.labelcolor"), INK),
}

Plot = Callable[[Results, str, Axes], Axes]


class _Drawn(NamedTuple):
    """A figure as the page sets it. Its legend is the page's text, so that long names wrap."""

    rows: list[list[Markup]]  # of panels
    legend: dict[str, Markup]  # a sample of each line or mark, by its name
    metrics: Sequence[str]
    cells: int  # how many it shows


Drawing = _Drawn


def draw(outline: Outline) -> dict[str, Drawing | None]:
    """Each figure by name. One with nothing to show is None."""
    courses = outline.among(_COURSES, 3) or outline.leads[:2]
    levels = [lead.topic.metric for lead in outline.findings.leads if not lead.topic.is_effect]

    def curve(results: Results, metric: str, ax: Axes) -> Axes:
        (plots.metric_curve if metric in levels else plots.effect_curve)(results, metric, ax)
        if metric == "twin_disagreement" and outline.among(["refit_disagreement"]):
            _yardstick(results, ax)
        return ax

    with matplotlib.style.context(["default", LOOK]):
        if len(outline.results.cells) > 1:
            effects = _multiples(curve, outline.against_first_key, outline.leads)
            name = outline.panel_in_detail
            lead = _multiples(curve, {name: outline.against_first_key[name]}, outline.leads[:1])
        else:
            effects = None
            lead = _multiples(plots.over_time, outline.over_time, outline.leads[:1])
        return {
            "lead": lead,
            "effects": effects,
            "courses": _multiples(plots.over_time, outline.over_time, courses),
            "boundary": _boundary(outline),
            "watched": _multiples(
                plots.over_time, outline.over_time, outline.among(("psi", "auc", "accuracy"), 2)
            ),
            "calibration": _calibration(outline),
        }


def _yardstick(results: Results, ax: Axes) -> None:
    """What a refit changes with no recourse, if the cells agree on it."""
    refits = results.summary("refit_disagreement", world="control")["mean"].dropna().unique()
    if len(refits) == 1:
        ax.axhline(refits[0], color=INK, lw=1, ls=":", label="a refit, with no recourse")
        legend(ax)


def new_panel(size: tuple[float, float] = _PANEL) -> Axes:
    return Figure(size, layout="constrained").add_subplot()


def _multiples(plot: Plot, parts: Mapping[str, Results], metrics: Sequence[str]) -> Drawing | None:
    """A row for each metric, with a panel for each part of the study, all on one scale."""
    if not metrics:
        return None
    rows = [[plot(part, metric, new_panel()) for part in parts.values()] for metric in metrics]
    for row in rows:
        drawn = [ax for ax in row if len(ax.get_yticks())]
        ends = [end for ax in drawn for end in ax.get_ylim()]
        for ax in drawn:
            ax.set_ylim(min(ends), max(ends))
        for ax, name in zip(row, parts, strict=True):
            title(ax, f"{unescaped(ax.get_title())}\n{name}".strip())
    if len(parts) == 1:
        rows = [[ax for (ax,) in rows]]
    return drawing(rows, metrics, sum(len(part.cells) for part in parts.values()))


def drawing(rows: list[list[Axes]], metrics: Sequence[str] = (), cells: int = 1) -> Drawing:
    handles: dict[str, Any] = {}
    for ax in (ax for row in rows for ax in row):
        if found := ax.get_legend():
            found.remove()
            handles |= dict(zip(*ax.get_legend_handles_labels()[::-1], strict=True))
        for text in (ax.title, ax.xaxis.label, ax.yaxis.label):
            lines = unescaped(text.get_text()).splitlines()
            text.set_text(literal("\n".join(map(_wrapped, lines))))
        _make_room(ax)
    samples = {unescaped(name): _sample(handle) for name, handle in handles.items()}
    return Drawing([[_svg(ax.figure) for ax in row] for row in rows], samples, metrics, cells)


def _wrapped(line: str) -> str:
    """A column's long name is broken sooner, as its levels may have pushed the axes aside."""
    longest = max(map(len, line.split()), default=0)
    return textwrap.fill(line, _LETTERS if longest <= _LONG_NAME else _LONG_NAME)


def _make_room(ax: Axes) -> None:
    """A taller panel for each further line of text, so that long names do not squash the plot."""
    ticks = [tick.get_text() for tick in ax.get_xticklabels()]
    lines = sum(text.count("\n") for text in (ax.get_title(), ax.get_xlabel()))
    lines += max((tick.count("\n") for tick in ticks), default=0)
    figure: Any = ax.figure
    figure.set_figheight(figure.get_figheight() + 0.15 * lines)


def _sample(handle: Any) -> Markup:
    figure = Figure((0.34, 0.16))
    figure.legend([handle], [""], loc="center", frameon=False, handletextpad=0, markerscale=1.3)
    return _svg(figure)


def _boundary(outline: Outline) -> Drawing | None:
    panel = outline.focus.panel()
    if not len(panel):
        return None
    panel = panel[panel["step"].isin([0, panel["step"].max()])]
    people = panel["person"].unique()
    panel = panel[panel["person"].isin(people[Streams(0).sample("shown", people, _PEOPLE)])]
    codes = {x["name"]: x.get("codes", ()) for x in outline.focus.data["features"]}
    recording = Recording.from_panel(panel, codes, Period.of([outline.focus]).word)
    first, last, rescored = (new_panel(_SQUARE) for _ in range(3))
    plots.boundary(recording, min(recording.frames), first)
    plots.boundary(recording, None, last)
    _rescored(panel, canvas(rescored))
    return drawing([[first, last, rescored]])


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
    legend(ax)


def _calibration(outline: Outline) -> Drawing | None:
    table = outline.focus.calibration
    if not len(table):
        return None
    ax = canvas(new_panel())
    ax.plot([0, 1], [0, 1], color=GREY, lw=0.6)
    for world, shade, form in (("recourse", outline.colour, "o-"), ("control", INK, "--")):
        rows = table[table["world"] == world]
        totals = rows[["predicted", "observed"]].mul(rows["people"], axis=0).groupby(rows["bin"])
        x, y = totals.sum().div(rows.groupby("bin")["people"].sum(), axis=0).to_numpy().T
        name = (outline.name or "with recourse") if world == "recourse" else "no recourse"
        ax.plot(x, y, form, color=shade, ms=3.5, lw=1.4, label=literal(name))
    ax.set(xlabel="predicted chance", ylabel="observed share")
    _chances(ax, "Calibration at the end")
    return drawing([[ax]])


def _svg(figure: Any) -> Markup:
    text = io.StringIO()
    with warnings.catch_warnings():
        # The browser draws the text, with fonts of its own.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        nothing = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(text, format="svg", metadata=nothing)
    svg = text.getvalue()
    # Matplotlib escapes all text. Its names for groups would repeat from figure to figure.
    return Markup(re.sub(r'<g id="\w+"', "<g", svg[svg.index("<svg") :]))
