"""From the studies' metrics to the thesis' tables, and the published figures beside them."""

import re
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

from abm_recourse.replications.thesis import Setup

ROW = ["table", "dataset", "classifier", "generator", "variant", "round"]
FIGURES = [
    *("mmd", "mmd_stars", "pp_mmd", "pp_mmd_stars", "disagreement", "decisiveness_change"),
    *("clusters", "probability", "success_rate", "euclidean", "redundancy"),
]
ROUNDS = {"gmsc_balanced": ("10", "20", "30"), "german_binarised": ("5", "10", "last")}
_SHIFTS = ["mmd", "mmd_p", "pp_mmd", "pp_mmd_p", "disagreement", "clusters"]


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
                    | control.loc[step, _SHIFTS].add_prefix("control_").to_dict()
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
    """A row for each figure: its place in a table, its value and its stars."""
    cells = []
    file = tomllib.loads(Path(__file__).with_name("_thesis_published.toml").read_text())
    for table, datasets in file.items():
        columns = datasets.pop("columns").split()
        for path, text in _lines(datasets):
            dataset, classifier, round_, name = path
            generator = ("dice_random", name) if "=" in name else (name, "")
            place = (int(table), dataset, classifier, *generator, round_)
            for column, figure in zip(columns, text.split(), strict=True):
                if match := re.fullmatch(r"(-?[\d.]+)(ns|\**)", figure):
                    stars = match[2].count("*") if match[2] else np.nan
                    cells.append((*place, column, float(match[1]), stars))
    return pd.DataFrame(cells, columns=[*ROW, "figure", "published", "published_stars"])


def _lines(nested: dict, path: tuple[str, ...] = ()):
    for key, item in nested.items():
        yield from _lines(item, (*path, key)) if isinstance(item, dict) else [((*path, key), item)]


def half_width(values: pd.Series) -> float:
    """Of the 95% t interval of their mean."""
    return stats.t.ppf(0.975, values.count() - 1) * values.sem()


def tolerance(cell: pd.Series) -> float:
    real = cell.dataset in ROUNDS
    disagreement = 0.10 if real or cell.classifier == "C3" else 0.05
    limits = {"mmd": 0.05 if real else 0.04, "disagreement": disagreement}
    return (limits | {"pp_mmd": 0.12, "probability": 0.12}).get(cell.figure, np.nan)


def compared(seeds: pd.DataFrame) -> pd.DataFrame:
    """A row for each measured figure, with its interval and any published one."""
    long = usable(seeds).melt(ROW, [name for name in FIGURES if name in seeds], "figure")
    cells = long.groupby([*ROW, "figure"], sort=False).value.agg(measured="mean", half=half_width)
    cells = cells.reset_index().astype({"table": int}).merge(published(), how="left")
    limits = [tolerance(cell) for cell in cells.itertuples()]
    cells["tolerance"] = pd.Series(limits, dtype=float).where(cells.published.notna())
    return cells.assign(outside=(cells.measured - cells.published).abs() > cells.tolerance)
