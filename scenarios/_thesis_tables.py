"""From the studies' metrics to the thesis' tables, and the published figures beside them."""

from pathlib import Path

import numpy as np
import pandas as pd

import abm_recourse as ar
from abm_recourse.replications.thesis import Setup

ROW = ["table", "dataset", "classifier", "generator", "variant", "round"]
FIGURES = [
    *("mmd", "mmd_stars", "pp_mmd", "pp_mmd_stars", "disagreement", "decisiveness_change"),
    *("clusters", "probability", "success_rate", "euclidean", "redundancy"),
]
ROUNDS = {"gmsc_balanced": ("10", "20", "30"), "german_binarised": ("5", "10", "last")}
SHIFTS = ["mmd", "pp_mmd", "disagreement"]
_UNMOVED = ["pp_mmd_unmoved", "disagreement_unmoved"]
_CONTROL = [*SHIFTS, "mmd_p", "pp_mmd_p", "clusters"]


def readings(setup: Setup, metrics: pd.DataFrame) -> pd.DataFrame:
    """A row for each generator, seed and round that is read. A run that has ended stands still."""
    metrics = metrics.rename(columns={"disagreement": "disagreement_unmoved"})
    metrics = metrics.rename(columns=lambda name: name.removeprefix("thesis_"))
    rows = []
    for value in setup.values:
        by_kind = setup.varied == "kind"
        label = {
            "dataset": setup.data,
            "classifier": setup.classifier,
            "generator": value.removeprefix("thesis_") if by_kind else "dice_random",
            "variant": "" if by_kind else f"{setup.varied}={value}",
        }
        for seed, twins in metrics[metrics[f"generator.{setup.varied}"] == value].groupby("seed"):
            world, control = (
                twins[twins.world == name].set_index("step").select_dtypes("number")
                for name in ("recourse", "control")
            )
            first, last = world.loc[0], world.index.max()
            for name in ROUNDS.get(setup.data, ("10",)):
                step = last if name == "last" else min(int(name), last)
                now = world.loc[step].drop(["seed", f"generator.{setup.varied}"], errors="ignore")
                rows.append(
                    {**label, "round": name, "seed": seed, **now}
                    | (now - first).filter(like="decisiveness").add_suffix("_change").to_dict()
                    | control.loc[step, _CONTROL].add_prefix("control_").to_dict()
                    | {"first_accept_rate": first.accept_rate}
                    | {"rounds_advised": (world.requested.loc[:step] > 0).sum()}
                )
    return pd.DataFrame(rows)


def usable(seeds: pd.DataFrame) -> pd.DataFrame:
    """Without the runs whose first network decides alike for everyone, and so has no boundary."""
    return seeds[seeds.first_accept_rate.between(0, 1, inclusive="neither")]


def replication(seeds: pd.DataFrame) -> pd.DataFrame:
    """Means over seeds, with stars for the median p-value."""
    rows = usable(seeds).groupby(ROW, sort=False)
    table = rows[[name for name in FIGURES if name in seeds]].mean().round(4) + 0.0
    for name in ("mmd", "pp_mmd"):
        p = rows[f"{name}_p"].median()
        table[f"{name}_stars"] = sum(p < level for level in (0.05, 0.01, 0.001))
    every_row = pd.MultiIndex.from_frame(seeds[ROW].drop_duplicates())
    stars = {"mmd_stars": "Int64", "pp_mmd_stars": "Int64"}
    return table[FIGURES].reindex(every_row).astype(stars).reset_index()


def published() -> pd.DataFrame:
    """A row for each figure: its place in a table, and its value."""
    file = Path(__file__).with_name("_thesis_published.csv")
    wide = pd.read_csv(file, comment="#", dtype=dict.fromkeys(ROW, str)).fillna({"variant": ""})
    return wide.melt(ROW, FIGURES, "figure", "published").dropna()


def unstalled(runs: pd.DataFrame) -> pd.DataFrame:
    """The matched sets in which every generator advised at least 90% of those who asked."""
    worst = runs.groupby(["table", "dataset", "classifier", "seed"], sort=False).success_rate
    return runs[worst.transform("min") >= 0.9]


def half_width(values: pd.Series) -> float:
    """Of the 95% interval of their mean."""
    found = ar.interval(values)
    return float(found["high"] - found["effect"])


def _beside_controls(runs: pd.DataFrame) -> pd.DataFrame:
    """The thesis' figures, the same on step-0 rows, the control's, and each one's effect."""
    effects = {
        f"{name}_effect": runs[name] - runs[f"control_{name.removesuffix('_unmoved')}"]
        for name in SHIFTS + _UNMOVED
    }
    names = [*FIGURES, *_UNMOVED, *(f"control_{name}" for name in (*SHIFTS, "clusters"))]
    names += ["decisiveness_unfavourable_change", "rounds_advised"]
    return runs.filter(ROW + names).assign(**effects, rejects_nobody=runs.accept_rate == 1)


def _beside_the_tables(runs: pd.DataFrame) -> list[pd.DataFrame]:
    """What is read from each set-up that differs from the thesis' in one thing."""
    pair, changed = [*ROW[1:], "seed"], [*SHIFTS, "disagreement_unmoved"]
    plain = runs[runs.table.isin(["2", "3", "4"])].set_index(pair)[changed]
    history = runs[runs.table == "history"].set_index(pair)[changed]
    change = (history - plain.reindex(history.index)).add_suffix("_change")
    return [
        change.reset_index().assign(table="history").drop(columns="seed"),
        unstalled(runs[runs.table == "1"]).assign(table="without_stalls")[ROW + SHIFTS],
        runs[runs.table == "gap"][[*ROW, "clusters", "control_clusters"]],
        runs[runs.table.isin(["one_hot", "our_wachter"])][[*ROW, *SHIFTS, "success_rate"]],
    ]


def _tolerance(cell) -> float:
    real = cell.dataset in ROUNDS
    disagreement = 0.10 if real or cell.classifier == "C3" else 0.05
    limits = {"mmd": 0.05 if real else 0.04, "disagreement": disagreement}
    return (limits | {"pp_mmd": 0.12, "probability": 0.12}).get(cell.figure, np.nan)


def figures(seeds: pd.DataFrame) -> pd.DataFrame:
    """A row for each figure, with its interval, and any published one with its tolerance."""
    runs = usable(seeds)
    numbered = runs[runs.table.str.isdecimal()]
    parts = [_beside_controls(numbered), *_beside_the_tables(runs)]
    long = pd.concat(part.melt(ROW, var_name="figure") for part in parts)
    values = long.astype({"value": float}).groupby([*ROW, "figure"]).value
    means = values.agg(seeds="count", measured="mean", half_width=half_width).reset_index()
    stars = replication(numbered).melt(ROW, ["mmd_stars", "pp_mmd_stars"], "figure", "measured")
    cells = pd.concat([means, stars.astype({"measured": float})]).merge(published(), how="left")
    limits = pd.Series([_tolerance(cell) for cell in cells.itertuples()])
    cells["tolerance"] = limits.where(cells.published.notna())
    outside = (cells.measured - cells.published).abs() > cells.tolerance
    cells["outside"] = outside.astype("boolean").where(cells.tolerance.notna())
    return cells.astype({"seeds": "Int64"}).sort_values([*ROW, "figure"], ignore_index=True)
