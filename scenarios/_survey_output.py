"""The survey's tables, pictures and verdicts, from a row for each cell and seed."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from _common import save
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, ScalarFormatter

import abm_recourse as ar


class Column(NamedTuple):
    heading: str
    decimals: int = 2
    times: float = 1


COLUMNS = {
    "success_rate": Column("advice found"),
    "cost": Column("mean cost"),
    "common_mean": Column("common cost, mean"),
    "common_median": Column("common cost, median"),
    "swap_in": Column("swapped in, %", 1, 100),
    "swap_out": Column("swapped out, %", 1, 100),
    "bad_rate": Column("bad rate, points", 1, 100),
    "reliability": Column("promises kept"),
    "true_gain": Column("true improvement"),
    "domain_excess": Column("domain excess × 10⁴", 1, 10_000),
    "overshoot": Column("past the bar, points", 1, 100),
    "twin_tightening": Column("tightening, points", 1, 100),
    "twin_disagreement": Column("decided differently, %", 1, 100),
    "detectability": Column("two-sample AUC"),
    "ms": Column("ms each"),
}
PICTURED = ["bad_rate", "reliability", "domain_excess", "twin_tightening", "detectability"]
COLOURS = ["#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#1F2933"]
BASELINE = "wachter"
RESAMPLED = " resampled"  # after the name of a measure


def estimates(runs: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Means over seeds, and half the widths of their 95% intervals."""
    cells = runs.groupby([name for name in runs.index.names if name != "seed"], sort=False)
    names = [name for name in runs if not name.endswith(RESAMPLED)]

    def half(rows: pd.DataFrame) -> pd.Series:
        again = rows.reindex(columns=[name + RESAMPLED for name in names])
        found = ar.interval(rows[names], resampled=again)
        return pd.Series(found["high"] - found["effect"], names)

    return cells[names].mean(), cells.apply(half)


def write_csv(runs: pd.DataFrame, path) -> None:
    mean, half = estimates(runs)
    parts = {"mean": mean, "low": mean - half, "high": mean + half}
    long = {name: part.rename_axis(columns="metric").stack() for name, part in parts.items()}
    pd.DataFrame(long).dropna(subset="mean").to_csv(path)


def markdown(runs: pd.DataFrame, bold: bool = False) -> str:
    """A row for each generator. `bold` marks the intervals that leave out 0."""
    mean, half = estimates(runs)
    shown = [name for name in COLUMNS if name in mean and mean[name].notna().any()]

    def cell(kind: str, name: str) -> str:
        _, decimals, times = COLUMNS[name]
        value, width = times * mean.at[kind, name], times * half.at[kind, name]
        if np.isnan(value):
            return ""
        text = f"{value:z.{decimals}f}" + (f" ± {width:.{decimals}f}" if width > 0 else "")
        return f"**{text}**" if bold and abs(value) > width else text

    rows = [["generator", *(COLUMNS[name].heading for name in shown)], ["---"] * (1 + len(shown))]
    rows += [[f"`{kind}`", *(cell(kind, name) for name in shown)] for kind in mean.index]
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def less_baseline(runs: pd.DataFrame) -> pd.DataFrame:
    """Each other generator's run, less Wachter's with the same seed."""
    others = runs.drop(BASELINE, level="generator").drop(columns="ms")
    baseline = runs.loc[BASELINE].reindex(others.index.get_level_values("seed"))
    return others - baseline[others.columns].to_numpy()


def section(title: str, runs: pd.DataFrame) -> str:
    """The generators' own figures, the yardstick of model shift, and each against Wachter."""
    text = f"## {title}\n\n{markdown(runs)}"
    refit = runs.refit_disagreement.groupby("seed").first().mean()
    if not np.isnan(refit):
        text += (
            f"\nWith no recourse, a refit on resampled records decides {refit:.1%} differently.\n"
        )
    if BASELINE in runs.index:
        gaps = markdown(less_baseline(runs), bold=True)
        text += f"\nLess `{BASELINE}`, seed by seed. Bold intervals leave out 0.\n\n{gaps}"
    return text


def unbeaten(means: pd.DataFrame) -> list[str]:
    """A generator is beaten if another is as good on every count, and better on one."""
    merits = [means.success_rate, -means.common_mean, means.reliability, -means.domain_excess]
    merits = pd.concat([*merits, -means.twin_tightening.abs()], axis=1).dropna()
    return [
        name
        for name, own in merits.iterrows()
        if not ((merits >= own).all(axis=1) & (merits > own).any(axis=1)).any()
    ]


def _draw(ax, runs: pd.DataFrame, kinds: list[str], cost: str, metric: str) -> None:
    """`metric` against `cost`, with a point or a line for each generator."""
    mean, half = estimates(runs)
    heading, _, times = COLUMNS[metric]
    for at, kind in enumerate(kinds):
        if kind in mean.index:
            own, width = mean.loc[[kind]], half.loc[[kind], metric]
            look = {"color": COLOURS[at % 7], "marker": "os^"[at // 7], "elinewidth": 0.6}
            ax.errorbar(own[cost], times * own[metric], times * width, label=kind, lw=1, **look)
    if metric in ("bad_rate", "domain_excess", "twin_tightening"):
        ax.axhline(0, color="0.6", lw=0.6, zorder=0)
    if metric in ("reliability", "detectability"):
        ax.set_ylim(top=min(ax.get_ylim()[1], 1.01))
    ax.set(xlabel=f"{COLUMNS[cost].heading} (scaled units)", ylabel=heading)
    ax.spines[["top", "right"]].set_visible(False)
    if mean[cost].notna().any():
        ax.set_xscale("log")
        decades = np.log10(mean[cost].max() / mean[cost].min())
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if decades < 2 else (1,)))
        ax.xaxis.set(major_formatter=ScalarFormatter(), minor_formatter=NullFormatter())


def _picture(parts: dict[str, pd.DataFrame], cost: str, path) -> None:
    figure = Figure(figsize=(16, 3.3 * len(parts) + 0.7), layout="constrained")
    kinds = list(next(iter(parts.values())).index.unique("generator"))
    grid = figure.subplots(len(parts), len(PICTURED), squeeze=False)
    for axes, (title, runs) in zip(grid, parts.items(), strict=True):
        for ax, metric in zip(axes, PICTURED, strict=True):
            _draw(ax, runs, kinds, cost, metric)
        axes[0].set_title(title, loc="left", parse_math=False)
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=8)
    save(figure, path)


def report_survey(table: pd.DataFrame, out) -> None:
    write_csv(table, out / "survey.csv")
    keys = ["data", "classifier"]
    parts = {", ".join(key): runs.droplevel(keys) for key, runs in table.groupby(keys, sort=False)}
    for title, runs in parts.items():
        means, _ = estimates(runs)
        best = ", ".join(unbeaten(means)) or "none that gave advice"
        print(f"{title}: beaten by no other generator are {best}.")
        rates = means.success_rate
        for kind, rate in rates[rates < rates.max() - 0.05].items():
            print(f"  {kind} advises only {rate:.0%} of those who ask, so it moves fewer people.")
    print("That is by the means of advice found, common cost, promises kept and the two shifts.")
    pages = [section(title, runs) for title, runs in parts.items()]
    (out / "survey.md").write_text("\n".join(pages), encoding="utf-8")
    # The median, since moving an outlier back among other people can cost thousands.
    _picture(dict(list(parts.items())[:4]), "common_median", out / "survey.png")


def at_cost(runs: pd.DataFrame, cost: float) -> pd.DataFrame:
    """Each seed, between the two settings whose mean costs lie on either side of `cost`."""
    read = {}
    for kind, curve in runs.groupby("generator", sort=False):
        curve = curve.droplevel("generator")
        costs = curve.cost.groupby("value").mean().dropna().sort_values()
        if costs.min() <= cost < costs.max():
            above = costs.searchsorted(cost, side="right")
            cheaper, dearer = costs.index[[above - 1, above]]
            share = (cost - costs[cheaper]) / (costs[dearer] - costs[cheaper])
            read[kind] = (1 - share) * curve.loc[cheaper] + share * curve.loc[dearer]
    return pd.concat(read, names=["generator"]).drop(columns="cost")


def report_sweep(table: pd.DataFrame, out) -> None:
    """Read each generator's curve at two and three times the cost of Wachter's plain advice."""
    write_csv(table, out / "sweep.csv")
    parts, pages = {}, []
    for name, runs in table.groupby("data", sort=False):
        runs = parts[f"{name}, logistic"] = runs.droplevel(["data", "setting"])
        plain = runs.cost.xs((BASELINE, 0), level=["generator", "value"]).mean()
        for times in (2, 3):
            title = f"{name}, at {times} times Wachter's cost ({times * plain:.2f})"
            pages.append(section(title, at_cost(runs, times * plain)))
    (out / "sweep.md").write_text("\n".join(pages), encoding="utf-8")
    print("\n".join(pages))
    _picture(parts, "cost", out / "sweep.png")
