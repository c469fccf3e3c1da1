"""Differences between twins."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from abm_recourse.arrays import Floats
from abm_recourse.simulation.measures import twin
from abm_recourse.simulation.measures.catalogue import describe
from abm_recourse.studies.folder import Folder, Tables, arrow_table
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


def traces(table: pa.Table) -> list[twin.Trace]:
    """A world's stored `decisions` table, step by step."""
    steps = zip(table.drop_columns("probability").to_pylist(), table["probability"], strict=True)
    return [step | {"probability": np.asarray(chances.values)} for step, chances in steps]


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

    def table(by_seed: dict[int, Floats]) -> pa.Table:
        runs = [(seed, step) for seed, rows in by_seed.items() for step in range(len(rows))]
        where = zip(("seed", "step"), np.array(runs, dtype=np.int64).reshape(-1, 2).T, strict=True)
        values = np.concatenate([np.empty((0, len(names))), *by_seed.values()])
        return arrow_table(dict(where) | dict(zip(names, values.T, strict=True)))

    found = interval(cube(ours), resampled=cube(resampled))
    columns = {"step": np.arange(steps).repeat(len(names)), "metric": np.tile(names, steps)}
    effects = arrow_table(columns | {name: column.ravel() for name, column in found.items()})
    return [
        {"effects": effects.filter(found["seeds"].ravel() > 0), "differences": table(ours)},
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
