"""Plots of a study's results: means across seeds, with 95% intervals."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator, PercentFormatter

from abm_recourse.settings import InputError
from abm_recourse.simulation.measures.measure import Metric
from abm_recourse.simulation.promises.outcomes import COMPLETED, OUTCOMES
from abm_recourse.studies.effects import TWIN_METRICS
from abm_recourse.studies.results import Results
from abm_recourse.studies.tables import within
from abm_recourse.views import style, words
from abm_recourse.views.names import of_cell, told
from abm_recourse.views.period import Period
from abm_recourse.views.plots.canvas import along, canvas, choices_along, legend, row, say, title
from abm_recourse.views.style import FAINT, GREY, INK, colour, literal

MOST_LINES = 6  # that a small plot can tell apart
_MARKERS = "osD^vPX"  # as well as colours, for print in black and white
_MOST_NAMED = 16  # a longer legend would hide the plot
_QUALITY = (
    *("success_rate", "probability", "cost", "features_changed", "redundancy"),
    *("euclidean", "thesis_euclidean"),
)
_CAUSES = {outcome.name: OUTCOMES[outcome].title for outcome in OUTCOMES if outcome in COMPLETED}


def effect_curve(
    results: Results, metric: str, ax: Axes | None = None, order: Sequence[str] = ()
) -> Axes:
    """Recourse less control at the last step, against the first varied key.

    Each combination of the other keys has its own line, or bar if the first is not a number.
    `order` lists the names of lines, so that each keeps its colour from one plot to the next.
    """
    return draw_effects(results, results.curve(metric), about(results, metric), ax, order)


def draw_effects(
    results: Results,
    table: pd.DataFrame,
    metric: Metric,
    ax: Axes | None = None,
    order: Sequence[str] = (),
) -> Axes:
    """`effect_curve`, of any table that is laid out like `Results.curve`."""
    ax = canvas(ax)
    if table["seeds"].any():
        ax.axhline(0, color=GREY, lw=0.8, zorder=1)
        ax.set_ylabel("" if only_an_effect(results, metric.name) else "with recourse less without")
    _against(ax, results, table, _keys(results), metric, order)
    if metric.unit == "share" and metric.signed and table["seeds"].any():
        ax.yaxis.set_major_formatter(FuncFormatter(lambda value, _: words.number(100 * value, 4)))
        ax.set_ylabel("change, in percentage points")
    return ax


def metric_curve(
    results: Results, metric: str, ax: Axes | None = None, order: Sequence[str] = ()
) -> Axes:
    """Like `effect_curve`, but the metric's own value in the world with recourse."""
    if only_an_effect(results, metric):
        return effect_curve(results, metric, ax, order)
    table = results.summary(metric)
    return _against(canvas(ax), results, table, _keys(results), about(results, metric), order)


def over_time(
    results: Results, metric: str, ax: Axes | None = None, order: Sequence[str] = ()
) -> Axes:
    """A line for each cell, dashed for its control. A step has the seeds that got that far."""
    metric = results.recorded(metric, TWIN_METRICS)
    described = about(results, metric)
    ax = canvas(ax)
    controls = {}
    drawn = False
    lines = len(results.cells) + 1
    for at, cell in enumerate(results.cells):
        name = told({key: cell[key] for key in _keys(results)}, _period(results)) or "with recourse"
        index = _place(name, order, at)
        if only_an_effect(results, metric):
            rows = within(results.effects, {**cell, "metric": metric})
            course = _possible(rows, described).set_index("step")
        else:
            course, control = (_course(results.by_cell[at], x, described) for x in style.WORLDS)
            if control["mean"].notna().any():
                controls[name, index] = control
        dots = _dots(index, len(course))
        _line(ax, course.index, course, name, lines, color=colour(index), **dots)
        drawn |= bool(course["mean"].notna().any())
    first = next(iter(controls.values()), None)
    if first is not None and all(control.equals(first) for control in controls.values()):
        _line(ax, first.index, first, "no recourse", lines, color=INK, ls="--")
    else:
        for (name, index), control in controls.items():
            label = literal(f"{name}, no recourse")
            ax.plot(control.index, control["mean"], "--", color=colour(index), lw=1, label=label)
    ax.set_xlabel(literal(_period(results).one))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10], nbins=6))
    return _finish(ax, described, drawn)


def promises(results: Results, ax: Axes | None = None) -> Axes:
    """How each cell's finished moves ended, as shares that add up to 1."""
    # Only some worlds have the later ones.
    always = [outcome.name for outcome in COMPLETED[:4]]
    causes = [x for x in _CAUSES if x in always or f"share_{x}" in results.metric_names]
    shares = {cause: results.summary(f"share_{cause}")["mean"].to_numpy() for cause in causes}
    if np.isnan(shares.get("reasons_followed", np.empty(0)).astype(float)).all():
        shares.pop("reasons_followed", None)
    names = [literal(textwrap.fill(of_cell(cell), 34)) for cell in results.by_cell]
    count = len(names)
    each = 0.18 * (2 + max(name.count("\n") for name in names))  # inches, so that none overlap
    ax, left = canvas(ax, (7.2, min(1 + count * each, 24))), np.zeros(count)
    title(ax, "How promises ended")
    for cause, share in shares.items():
        widths = np.nan_to_num(share.astype(float))
        look: dict[str, Any] = {"color": style.OUTCOMES[cause], "label": _CAUSES[cause].lower()}
        bars = ax.barh(range(count), widths, 0.7, left, edgecolor="white", lw=0.5, **look)
        texts = [f"{width:.0%}" if width >= 0.06 else "" for width in widths]
        ink = INK if cause == "bar_raised" else "white"
        ax.bar_label(bars, texts, label_type="center", color=ink, fontsize="small")
        left = left + widths
    for empty in np.flatnonzero(left == 0).tolist():
        text = "no finished move" if results.paired.by_cell[empty].runs else "failed"
        ax.text(0.01, empty, text, va="center", color=GREY, fontsize="small")
    ax.set_yticks(range(count), names)
    ax.set(xlim=(0, 1), ylim=(count - 0.5, -0.5), xlabel="share of finished moves")
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    legend(ax)
    return ax


def advice_quality(
    results: Results, metrics: Sequence[str] | None = None, ax: Sequence[Axes] | None = None
) -> list[Axes]:
    """Bars by generator, with axes for each metric; by default four of those recorded."""
    names = metrics or [name for name in _QUALITY if name in results.metric_names][:4]
    if not names:
        raise InputError(f"the study recorded none of {', '.join(_QUALITY)}", "metrics")
    keys = sorted(_keys(results), key=lambda key: not key.startswith("generator"))
    tables = [results.summary(name) for name in names]
    axes = row(ax, len(names), (3.2, 3.6))
    for each, table, name in zip(axes, tables, names, strict=True):
        _against(each, results, table, keys, about(results, name), bars=True)
        if each is not axes[-1] and (repeated := each.get_legend()):
            repeated.remove()
    return axes


def only_an_effect(results: Results, metric: str) -> bool:
    return metric in TWIN_METRICS and metric not in results.metric_names


def about(results: Results, metric: str) -> Metric:
    name = getattr(metric, "__name__", metric)  # a user's own may be given as itself
    return _period(results).reworded(words.about(name, results.own_metrics))


def _keys(results: Results) -> list[str]:
    """The varied keys, but for those that `select` has narrowed to one value."""
    telling = [key for key in results.varied if len({cell[key] for cell in results.cells}) > 1]
    return telling if results.selected and telling else results.varied


def _period(results: Results) -> Period:
    return Period.of(results.by_cell)


def _course(cell: Results, world: str, metric: Metric) -> pd.DataFrame:
    def by_step(part: Results) -> pd.DataFrame:
        rows = within(part.metrics, {"world": world}).reindex(columns=["seed", "step", metric.name])
        wide = rows.pivot(index="seed", columns="step", values=metric.name)
        return wide.dropna(axis=1, how="all")  # some metrics are read only every few steps

    return _possible(pd.DataFrame(cell.interval(by_step, "mean"), by_step(cell).columns), metric)


def _possible(table: pd.DataFrame, metric: Metric) -> pd.DataFrame:
    """Levels or effects as `mean`, with intervals that stop where the metric must."""
    least, most = words.limits(metric, effect="effect" in table)
    ends = {end: table[end].clip(least, most) for end in ("low", "high")}
    return table.assign(**ends).rename(columns={"effect": "mean"})


def _place(name: str, order: Sequence[str], otherwise: int) -> int:
    return order.index(name) if name in order else otherwise


def _against(
    ax: Axes,
    results: Results,
    table: pd.DataFrame,
    keys: Sequence[str],
    metric: Metric,
    order: Sequence[str] = (),
    bars: bool = False,
) -> Axes:
    table = _possible(table, metric)
    across: Any = table[keys[0]] if keys else pd.Series("with recourse", table.index)
    key, others, period = keys[0] if keys else "", list(keys[1:]), _period(results)
    series = list(table.groupby(others, sort=False)) if others else [((), table)]
    numeric = across.dtype.kind in "if" and bool(np.isfinite(across).all()) and not bars
    places = {value: at for at, value in enumerate(across.unique())}
    failed = np.array([not cell.runs for cell in results.paired.by_cell])
    for slot, (values, rows) in enumerate(series):
        name, x = told(dict(zip(others, values, strict=True)), period), across[rows.index]
        index = _place(name, order, slot)
        # With one key, each cell has the colour that `over_time` gives it.
        shades = [colour(index)] * len(rows)
        if not others:
            shades = [colour(at) if len(rows) <= MOST_LINES else GREY for at in range(len(rows))]
        if numeric:
            look = {"color": colour(index), **_dots(index, 1)} if others else {"color": GREY}
            if not others:
                ax.scatter(x, rows["mean"], 30, shades, zorder=3)
            _mark_failed(ax, x[failed[rows.index]])
            x = x.sort_values()
            _line(ax, x, rows.loc[x.index], name, len(series), **look)
            continue
        width = 0.7 / len(series)
        x = x.map(places).astype(float) + (slot + 0.5) * width - 0.35
        _mark_failed(ax, x[failed[rows.index]])
        ax.bar(x, rows["mean"], width, color=shades, label=literal(name))
        ax.vlines(x, rows["low"], rows["high"], color=INK, lw=1.2)
    if not numeric:
        choices_along(ax, key, period, list(places))
    else:
        if across.min() > 0 and across.max() >= 100 * across.min():
            ax.set_xscale("log")
            ax.xaxis.set_major_formatter(lambda value, _: f"{value:,g}")
        elif across.dtype.kind == "i":
            ax.xaxis.set_major_locator(MaxNLocator(integer=True, nbins=6))
        along(ax, key, period)
    return _finish(ax, metric, bool(table["seeds"].any()))


def _mark_failed(ax: Axes, places: Any) -> None:
    """An empty slot would read as zero."""
    for x in places:
        ax.update_datalim([(x, 0)], updatey=False)
        look: dict[str, Any] = {"rotation": 90, "ha": "center", "va": "center", "color": GREY}
        ax.text(x, 0.5, "failed", transform=ax.get_xaxis_transform(), **look)


def _dots(index: int, steps: int) -> dict[str, Any]:
    return {"marker": _MARKERS[index % len(_MARKERS)], "ms": 4, "markevery": max(steps // 5, 1)}


def _line(ax: Axes, x: Any, rows: pd.DataFrame, name: str, lines: int, **look: Any) -> None:
    """A mean and its band, which is fainter the more `lines` there are."""
    x, (mean, low, high) = np.asarray(x, float), rows[["mean", "low", "high"]].to_numpy(float).T
    ax.plot(x, mean, lw=1.6, label=literal(name), **look)
    ax.fill_between(x, low, high, color=look["color"], alpha=min(0.16, 0.4 / lines), lw=0)
    alone = np.isfinite(low) & ~np.isfinite(np.r_[np.nan, low[:-1]])
    alone &= ~np.isfinite(np.r_[low[1:], np.nan])
    if alone.any():  # a band needs two points
        ax.vlines(x[alone], low[alone], high[alone], color=look["color"], lw=1.2)


def _finish(ax: Axes, metric: Metric, measured: bool) -> Axes:
    title(ax, metric.title)
    if not measured:
        return say(ax, "Nothing to measure")
    ax.grid(axis="y", color=FAINT)
    if metric.unit == "share":
        ax.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{100 * value:.4g}%"))
    elif metric.unit == "money":
        ax.yaxis.set_major_formatter(FuncFormatter(lambda value, _: words.number(value, 4)))
    if len(ax.get_legend_handles_labels()[0]) <= _MOST_NAMED:
        legend(ax)
    return ax
