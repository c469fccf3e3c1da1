"""Differences between twins, and intervals across seeds."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from abm_recourse.arrays import Floats
from abm_recourse.simulation.measures import twin
from abm_recourse.simulation.measures.catalogue import describe
from abm_recourse.studies.folder import Folder, Tables

EFFECT = "effect."  # before a metric's name, it stands for the effect on that metric
TWIN_METRICS = tuple(metric.name for metric in twin.METRICS)


def twin_metrics(recorded: Sequence[str]) -> list[str]:
    """Those whose names a user has not taken for a metric of their own."""
    return [name for name in TWIN_METRICS if name not in recorded]


def comparable(metrics: Sequence[str]) -> list[str]:
    """A difference of p-values means nothing."""
    return [name for name in metrics if describe(name).unit != "p-value"]


def interval(values: Floats, centre: str = "effect") -> dict[str, Any]:
    """Means over the first axis, with 95% t intervals. Missing values are left out."""
    known = np.isfinite(values)
    count, values = known.sum(axis=0), np.where(known, values, 0.0)
    with np.errstate(divide="ignore", invalid="ignore"):
        mean = values.sum(axis=0) / count
        variance = (known * (values - mean) ** 2).sum(axis=0) / (count - 1)
        half = stdtrit(count - 1, 0.975) * np.sqrt(variance / count)
    return {centre: mean, "low": mean - half, "high": mean + half, "seeds": count}


def traces(table: Any) -> list[twin.Trace]:
    """A world's stored `decisions` table, step by step."""
    return list(table.to_pandas(use_threads=False).to_dict("records"))


def _twin_metrics(ours: Any, control: Any, names: Sequence[str]) -> Floats:
    """A row for each step that both worlds reached."""
    steps = (twin.compare(*pair) for pair in zip(traces(ours), traces(control), strict=False))
    return np.array([[values[name] for name in names] for values in steps])


def of_cell(folder: Folder, runs: Sequence[dict[str, Any]], metrics: Sequence[str]) -> Tables:
    """Recourse less control for each seed and step, and the effects that follow."""
    names = comparable(metrics)
    twin_names = twin_metrics(metrics)
    differences = {}
    for run in runs:
        if run["recourse"] and run["control"]:
            worlds = run["recourse"], run["control"]
            ours, theirs = (folder.read(key, at, "decisions") for key, at in worlds)
            twins = _twin_metrics(ours, theirs, twin_names)
            ours, theirs = (folder.read(key, at, "metrics")[: len(twins)] for key, at in worlds)
            with np.errstate(invalid="ignore"):
                gaps = [ours[name].to_numpy() - theirs[name].to_numpy() for name in names]
            differences[run["seed"]] = np.column_stack([*gaps, twins])
    names += twin_names
    steps = max(map(len, differences.values()), default=0)
    cube = np.full((len(differences), steps, len(names)), np.nan)
    reached = np.zeros(cube.shape[:2], dtype=bool)
    for position, values in enumerate(differences.values()):
        cube[position, : len(values)], reached[position, : len(values)] = values, True
    effects = pd.DataFrame(
        {"step": np.arange(steps).repeat(len(names)), "metric": pd.array(names * steps, "string")}
        | {name: column.ravel() for name, column in interval(cube).items()}
    )
    seed, step = np.nonzero(reached)
    paired = {"seed": np.array(list(differences), dtype=int)[seed], "step": step}
    return {
        "effects": effects[effects["seeds"] > 0],
        "differences": pd.DataFrame(paired | dict(zip(names, cube[reached].T, strict=True))),
    }
