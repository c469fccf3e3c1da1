"""The figures of a decision's report."""

import textwrap
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import FuncFormatter, MaxNLocator, PercentFormatter

from abm_recourse.views import words
from abm_recourse.views.decision.findings import DecisionFindings
from abm_recourse.views.decision.wording import Row, name, real
from abm_recourse.views.names import setting
from abm_recourse.views.plots.canvas import canvas, legend
from abm_recourse.views.report.figures import LOOK, Drawing, drawing, new_panel
from abm_recourse.views.style import BLUE, FAINT, GREY, INK, VERMILION, literal, shortened

_MOST_PANELS = 12
_MOST_NAMED = 12  # choices along an axis


def draw(found: DecisionFindings) -> dict[str, Drawing | None]:
    """Each figure by name. One with nothing to show is None."""
    if not found.fresh:
        return {}
    question = found.question
    limits = [x for x in question["limits"] if x != found.objective]
    with matplotlib.style.context(["default", LOOK]):
        rows = {
            "limits": [_against_limit(found, x) for x in limits[:_MOST_PANELS]],
            "levers": [_along_lever(found, x) for x in [*question["levers"]][:_MOST_PANELS]],
            "losses": [_along_unknown(found, x) for x in [*found.unknowns][:_MOST_PANELS]]
            if found.losses
            else [],
        }
        return {key: drawing([row]) if row else None for key, row in rows.items()}


def _scale(found: DecisionFindings, axis: Axis, metric: str, text: str = "") -> None:
    about = found.metric(metric)
    axis.set_label_text(literal(text or found.lower(about)))
    axis.set_major_locator(MaxNLocator(5 if axis.axis_name == "y" else 4))  # type: ignore[attr-defined]
    plain = FuncFormatter(lambda value, _: words.number(value, 6))
    axis.set_major_formatter(PercentFormatter(1) if about.unit == "share" else plain)


def _policies(found: DecisionFindings, across: Any) -> Axes:
    """The search's score of each policy, at the place that `across` gives it."""
    ax = canvas(new_panel())
    policies = [x for x in found.manifest["policies"] if x["advice"] and not x["refused"]]
    within = "meets the limits" if found.question["limits"] else "a policy tried"
    star = {"s": 150, "marker": "*", "color": VERMILION, "edgecolor": "white", "lw": 0.5}
    groups: list[tuple[str, list[Row], dict[str, Any]]] = [
        (
            "breaks a limit",
            [x for x in policies if not x["meets_limits"]],
            {"color": GREY, "marker": "x", "s": 14, "lw": 0.8},
        ),
        (
            within,
            [x for x in policies if x["meets_limits"]],
            {"color": BLUE, "s": 16, "lw": 0, "alpha": 0.8},
        ),
        ("chosen" if found.found else "nearest", [found.winner], star),
    ]
    for text, members, look in groups:
        if members:
            scores = [real(policy["figures"][found.objective]) for policy in members]
            ax.scatter([across(policy) for policy in members], scores, label=text, **look)
    worst = "worst-case " * (found.question["by"] == "worst")
    _scale(found, ax.yaxis, found.objective, f"{worst}{found.title}, in the search")
    legend(ax)
    return ax


def _against_limit(found: DecisionFindings, metric: str) -> Axes:
    ax = _policies(found, lambda policy: real(policy["figures"][metric]))
    for bound in found.question["limits"][metric].values():
        ax.axvline(bound, color=INK, lw=1, ls="--", label="the limit")
    _scale(found, ax.xaxis, metric)
    return ax


def _place(factor: Row, value: Any) -> float:
    return float(factor["choices"].index(value) if "choices" in factor else value)


def _name_axis(ax: Axes, key: str, factor: Row) -> None:
    ax.set_xlabel(literal(name(key)))
    choices = factor.get("choices")
    if choices is None:
        ax.xaxis.set_major_locator(MaxNLocator(5, integer=isinstance(factor["step"], int)))
        return
    shown = np.unique(np.linspace(0, len(choices) - 1, _MOST_NAMED).round().astype(int))
    texts = [setting(choices[at]) for at in shown]
    width = max(36 // len(shown), 5)
    upright = len(shown) > 5 and max(map(len, texts)) > width
    texts = shortened(texts, 20 if upright else 4 * width)
    texts = texts if upright else [textwrap.fill(x, width) for x in texts]
    ax.set_xticks(shown, [literal(x) for x in texts], rotation=90 * upright, fontsize="small")
    ax.set_xlim(-0.5, len(choices) - 0.5)


def _along_lever(found: DecisionFindings, key: str) -> Axes:
    lever = found.question["levers"][key]
    ax = _policies(found, lambda policy: _place(lever, policy["levers"][key]))
    _name_axis(ax, key, lever)
    return ax


def _along_unknown(found: DecisionFindings, key: str) -> Axes:
    ax = canvas(new_panel())
    factor = found.unknowns[key]
    ours, theirs = (found.fresh["values"][x][found.objective] for x in ("chosen", "no_advice"))
    gaps = np.subtract(ours, theirs)
    places = np.array([_place(factor, draw["unknowns"][key]) for draw in found.fresh["draws"]])
    lost = found.sign * gaps < 0
    ax.axhline(0, color=FAINT, lw=1.5, zorder=0)
    for text, these, look in (
        ("no worse than no advice", ~lost, {"color": BLUE, "marker": "o"}),
        ("worse", lost, {"color": VERMILION, "marker": "v"}),
    ):
        if these.any():
            ax.scatter(places[these], gaps[these], 16, lw=0, alpha=0.8, label=text, **look)  # type: ignore[arg-type]
    _scale(found, ax.yaxis, found.objective, f"{found.title}, less no advice")
    _name_axis(ax, key, factor)
    legend(ax)
    return ax
