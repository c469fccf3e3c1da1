"""The figures of a decision's report."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import FuncFormatter, MaxNLocator, PercentFormatter

from abm_recourse.decisions.verdict import real
from abm_recourse.views import words
from abm_recourse.views.decision.wording import DecisionWording, Row
from abm_recourse.views.page import Drawing, drawing
from abm_recourse.views.plots.canvas import along, choices_along
from abm_recourse.views.style import BLUE, FAINT, GREY, INK, VERMILION, literal

_MOST_PANELS = 12
_LOOKS: list[dict[str, Any]] = [
    {"s": 14, "marker": "x", "color": GREY, "lw": 0.8},
    {"s": 16, "color": BLUE, "lw": 0, "alpha": 0.8},
    {"s": 150, "marker": "*", "color": VERMILION, "edgecolor": "white", "lw": 0.5},
]


@drawing.style()
def against_limits(said: DecisionWording) -> Drawing | None:
    limits = [x for x in said.question["limits"] if x != said.objective][:_MOST_PANELS]
    panels = [_against_limit(said, metric) for metric in limits]
    return drawing.of([panels], "A policy without a value is not drawn.") if panels else None


@drawing.style()
def along_unknowns(said: DecisionWording) -> Drawing:
    keys = [*said.question["unknowns"]][:_MOST_PANELS]
    return drawing.of([[_along_unknown(said, key) for key in keys]])


def _scale(said: DecisionWording, axis: Axis, metric: str, text: str = "") -> None:
    about = said.metric(metric)
    axis.set_label_text(literal(text or said.lower(about)))
    axis.set_major_locator(MaxNLocator(5 if axis.axis_name == "y" else 4))  # type: ignore[attr-defined]
    plain = FuncFormatter(lambda value, _: words.number(value, 6))
    axis.set_major_formatter(PercentFormatter(1) if about.unit == "share" else plain)


def _against_limit(said: DecisionWording, metric: str) -> Axes:
    """The search's own figures."""
    ax = drawing.panel()
    policies = [x for x in said.manifest["policies"] if x["advice"] and not x["refused"]]
    members = {
        "breaks a limit": [x for x in policies if not x["meets_limits"]],
        "meets the limits": [x for x in policies if x["meets_limits"]],
        "the best with advice": [said.manifest["policies"][said.manifest["chosen"]["policy"]]],
    }
    for (text, these), look in zip(members.items(), _LOOKS, strict=True):
        if these:
            x, y = ([real(p["figures"][name]) for p in these] for name in (metric, said.objective))
            ax.scatter(x, y, label=text, **look)
    worst = "worst-case " * (said.question["by"] == "worst")
    _scale(said, ax.yaxis, said.objective, f"{worst}{said.title}, in the search")
    for bound in said.question["limits"][metric].values():
        ax.axvline(bound, color=INK, lw=1, ls="--", label="the limit")
    _scale(said, ax.xaxis, metric)
    return ax


def _place(factor: Row, value: Any) -> float:
    return float(factor["choices"].index(value) if "choices" in factor else value)


def _along_unknown(said: DecisionWording, key: str) -> Axes:
    ax = drawing.panel()
    factor = said.question["unknowns"][key]
    gaps = np.array(said.gains())
    places = np.array([_place(factor, draw["unknowns"][key]) for draw in said.fresh["draws"]])
    lost = said.sign * gaps < 0
    ax.axhline(0, color=FAINT, lw=1.5, zorder=0)
    for text, these, look in (
        ("no worse than no advice", ~lost, {"color": BLUE, "marker": "o"}),
        ("worse", lost, {"color": VERMILION, "marker": "v"}),
    ):
        if these.any():
            ax.scatter(places[these], gaps[these], 16, lw=0, alpha=0.8, label=text, **look)  # type: ignore[arg-type]
    _scale(said, ax.yaxis, said.objective, f"{said.title}, less no advice")
    if "choices" in factor:
        choices_along(ax, key, said.period, factor["choices"])
    else:
        ax.xaxis.set_major_locator(MaxNLocator(5, integer=isinstance(factor["step"], int)))
        along(ax, key, said.period)
    return ax
