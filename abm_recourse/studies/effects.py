"""Differences between twins."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from abm_recourse.arrays import Floats
from abm_recourse.simulation.measures import twin
from abm_recourse.simulation.measures.catalogue import describe
from abm_recourse.studies.folder import Folder, Tables
from abm_recourse.studies.intervals import interval
from abm_recourse.studies.tables import on_resamples, paired

EFFECT = "effect."  # before a metric's name, it stands for the effect on that metric
TWIN_METRICS = tuple(metric.name for metric in twin.METRICS)


def twin_metrics(recorded: Sequence[str]) -> list[str]:
    """Those whose names a user has not taken for a metric of their own."""
    return [name for name in TWIN_METRICS if name not in recorded]


def comparable(metrics: Sequence[str]) -> list[str]:
    """A difference of p-values means nothing."""
    return [name for name in metrics if describe(name).unit != "p-value"]


def traces(table: Any) -> list[twin.Trace]:
    """A world's stored `decisions` table, step by step."""
    return list(table.to_pandas(use_threads=False).to_dict("records"))


def _twin_metrics(ours: Any, control: Any, names: Sequence[str]) -> Floats:
    """A row for each step that both worlds reached."""
    steps = (twin.compare(*pair) for pair in zip(traces(ours), traces(control), strict=False))
    return np.array([[values[name] for name in names] for values in steps])


def of_cell(folder: Folder, cell: dict[str, Any]) -> list[Tables]:
    """Recourse less control for each seed and step, with the effects; then that on resamples."""
    names = [*comparable(cell["metrics"]), *twin_metrics(cell["metrics"])]
    ours, resampled = (_differences(folder, x) for x in (cell, on_resamples(cell)))
    steps = max(map(len, ours.values()), default=0)

    def cube(by_seed: dict[int, Floats]) -> Floats:
        values = np.full((len(ours), steps, len(names)), np.nan)
        for position, seed in enumerate(ours):
            if seed in by_seed:
                values[position, : len(by_seed[seed])] = by_seed[seed][:steps]
        return values

    def table(by_seed: dict[int, Floats]) -> pd.DataFrame:
        runs = [(seed, step) for seed, rows in by_seed.items() for step in range(len(rows))]
        values = np.concatenate([np.empty((0, len(names))), *by_seed.values()])
        where = pd.DataFrame(runs, columns=["seed", "step"], dtype=int)
        return pd.concat([where, pd.DataFrame(values, columns=names)], axis=1)

    found = interval(cube(ours), resampled=cube(resampled))
    effects = pd.DataFrame(
        {"step": np.arange(steps).repeat(len(names)), "metric": pd.array(names * steps, "string")}
        | {name: column.ravel() for name, column in found.items()}
    )
    return [
        {"effects": effects[effects["seeds"] > 0], "differences": table(ours)},
        {"effects": effects[:0], "differences": table(resampled)},
    ]


def _differences(folder: Folder, cell: dict[str, Any]) -> dict[int, Floats]:
    """By seed, a row for each step that both worlds reached."""
    names, twin_names = comparable(cell["metrics"]), twin_metrics(cell["metrics"])
    differences = {}
    for run in paired(cell):
        worlds = run["recourse"], run["control"]
        ours, theirs = (folder.read(key, at, "decisions") for key, at in worlds)
        twins = _twin_metrics(ours, theirs, twin_names)
        ours, theirs = (folder.read(key, at, "metrics")[: len(twins)] for key, at in worlds)
        with np.errstate(invalid="ignore"):
            gaps = [ours[name].to_numpy() - theirs[name].to_numpy() for name in names]
        differences[run["seed"]] = np.column_stack([*gaps, twins])
    return differences
