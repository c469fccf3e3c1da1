"""A finished study: its tables, and answers drawn from them."""

import os
import shutil
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from abm_recourse import notebook
from abm_recourse.arrays import Floats
from abm_recourse.settings import InputError, unknown
from abm_recourse.studies import advice, effects, paper, selection, tables
from abm_recourse.studies.break_even import break_even
from abm_recourse.studies.findings import find
from abm_recourse.studies.findings.text import as_text
from abm_recourse.studies.folder import Folder
from abm_recourse.studies.generator_pairs import Pair
from abm_recourse.studies.intervals import interval
from abm_recourse.studies.known import known_metric
from abm_recourse.studies.stored import stored_cells
from abm_recourse.studies.words import count

_LEADS = ("effect.accept_rate", "effect.bad_rate", "reliability", "effect.profit")


class Results:
    """Each table is read when it is first asked for. See docs/reference/studies.md."""

    def __init__(self, folder: Folder, manifest: dict[str, Any], whole: bool = True) -> None:
        self._folder, self.manifest = folder, manifest
        self._whole = whole  # and under its own names
        self.path: Path = folder.path
        self.varied: list[str] = manifest["varied"]
        self.cells: list[dict[str, Any]] = tables.labels(manifest)  # as in `manifest["cells"]`

    def __repr__(self) -> str:
        cells, seeds = len(self.cells), len(self.manifest["seeds"])
        return f"<Results of {count(cells, 'cell')} by {count(seeds, 'seed')}, in {self.path}>"

    def _repr_html_(self) -> str:
        leads = [x for x in _LEADS if x.removeprefix(effects.EFFECT) in self._metric_names]
        return notebook.view(repr(self)[1:-1], self.table(leads or self._metric_names[:4]))

    def select(self, cells: Mapping[str, Any]) -> "Results":
        """Part of the study, for every table and plot.

        Args:
            cells: For some varied keys, one value or a list of values.
        """
        return Results(self._folder, selection.selected(self.manifest, cells), whole=False)

    def rename(self, key: str, names: Mapping[Any, str]) -> "Results":
        """The study with other names for some cells, in every table and plot.

        Args:
            key: A varied key. All of its values become text.
            names: The new name of some of its values.
        """
        return Results(self._folder, selection.renamed(self.manifest, key, names), whole=False)

    def table(
        self, metrics: Sequence[str], step: int | None = None, digits: int = 3
    ) -> paper.Table:
        """Cells by metrics, as text with 95% intervals. It has `to_latex` and `to_markdown`.

        Args:
            metrics: A name gives the level with advice, and `effect.` before it the effect.
            step: By default, the last.
            digits: How many count, in a number that is no share.
        """
        estimates = []
        for metric in [metrics] if isinstance(metrics, str) else metrics:
            name = getattr(metric, "__name__", metric)
            if name in self._metric_names:
                estimates.append((name, self.summary(name, step)))
            else:  # a metric of twins is an effect by itself
                name = name.removeprefix(effects.EFFECT)
                estimates.append((name, self.curve(name, step)))
        own = {x for cell in stored_cells(self._folder, self.manifest) for x in cell.own_metrics}
        return paper.table(self.cells, estimates, own, digits)

    @cached_property
    def resamples(self) -> "Results | None":
        """The same study on bootstrap samples of its table, which sets the width of intervals.

        It has `metrics`, `differences`, `groups` and a `ledger` without features. None if the
        seeds draw their own people.
        """
        cells = [tables.on_resamples(cell) for cell in self.manifest["cells"]]
        if not any(cell["runs"] for cell in cells):
            return None
        return Results(self._folder, self.manifest | {"cells": cells}, whole=False)

    def _read(self, name: str) -> pd.DataFrame:
        return tables.read(self._folder, self.manifest, name)

    @cached_property
    def metrics(self) -> pd.DataFrame:
        """A row for each cell, seed, world and step."""
        return self._read("metrics")

    @cached_property
    def features(self) -> pd.DataFrame:
        """Each feature's mean and standard deviation by class. A level's mean is its share."""
        return self._read("features")

    @cached_property
    def effects(self) -> pd.DataFrame:
        """Recourse less control for each cell, step and metric, with a paired 95% interval."""
        return self._read("effects")

    @cached_property
    def groups(self) -> pd.DataFrame:
        """Outcomes for each group at each step."""
        return self._read("groups")

    @cached_property
    def calibration(self) -> pd.DataFrame:
        """Predicted against observed, for the held-out people at the last step."""
        return self._read("calibration")

    @cached_property
    def timings(self) -> pd.DataFrame:
        """The only table that differs from one run of a study to the next."""
        return self._read("timings")

    @cached_property
    def ledger(self) -> pd.DataFrame:
        """A row for each request for advice."""
        return self._read("ledger")

    @cached_property
    def advice(self) -> pd.DataFrame:
        """A row for each request and changed feature. `request` is its row in `ledger`."""
        return advice.of_study(self.ledger, self.manifest)

    @cached_property
    def failures(self) -> pd.DataFrame:
        """The worlds that did not finish, and why."""
        return tables.failures(self.manifest)

    @cached_property
    def differences(self) -> pd.DataFrame:
        """Recourse less control for each cell, seed and step, with a column for each metric."""
        return self._read("differences")

    def panel(
        self,
        cell: Mapping[str, Any] | None = None,
        seed: int | None = None,
        world: str = "recourse",
    ) -> pd.DataFrame:
        """A row for each step and panel member. By default, of the first seed that finished."""
        runs = self.manifest["cells"][self._position(cell or {})]["runs"]
        stored = {run["seed"]: run[world] for run in runs if run[_world(world)]}
        seed = next(iter(stored), None) if seed is None else seed
        if seed not in stored:
            raise unknown("finished seed", seed, stored, "seed")
        key, position = stored[seed]
        return pd.DataFrame(self._folder.read(key, position, "panel").to_pandas())

    def summary(
        self, metric: str, step: int | None = None, world: str = "recourse"
    ) -> pd.DataFrame:
        """A metric's own mean in each cell, with a 95% interval. By default at the last step."""
        name = known_metric(metric, self._metric_names)
        return self._by_cell(lambda x: x._of_world(_world(world)), name, step, "mean")

    def curve(self, metric: str, step: int | None = None) -> pd.DataFrame:
        """The effect in each cell, with a paired 95% interval. By default at the last step."""
        if metric in self._metric_names and not effects.comparable([metric]):
            raise InputError(f"{metric} is a p-value, which has no effect; use summary", "metric")
        known = known_metric(metric, [*self._metric_names, *effects.TWIN_METRICS])
        return self._by_cell(lambda x: x.differences, known, step, "effect")

    def largest_within(self, metric: str, limit: float, over: str = "behaviour.uptake") -> Any:
        """The largest value tried up to which the effect's whole interval stays within ±limit.

        None if even the smallest fails. If other keys vary too, a table with a row for each of
        their combinations.
        """
        if over not in self.varied:
            raise unknown("varied key", over, self.varied, "over")
        if not limit >= 0:
            raise InputError(f"should be 0 or more, not {limit}", "limit")
        curve = self.curve(metric)
        if not pd.api.types.is_numeric_dtype(curve[over]):
            raise InputError(f"the values of {over} are not numbers", "over")
        if (curve["seeds"] < 2).all():
            raise InputError(f"the effect on {metric} has no interval: it needs two seeds or more")

        def largest(rows: pd.DataFrame) -> Any:
            rows = rows.sort_values(over)
            within = ((rows["low"] >= -limit) & (rows["high"] <= limit)).cummin()
            return rows[over][within].tolist()[-1] if within.any() else None

        if not (others := [key for key in self.varied if key != over]):
            return largest(curve)
        answers = [(*keys, largest(rows)) for keys, rows in curve.groupby(others, sort=False)]
        return pd.DataFrame(answers, columns=[*others, over])

    def break_even(self, metric: str, over: str = "truth.real") -> pd.DataFrame:
        """The value of a varied key at which the effect on a metric changes sign.

        It is interpolated in the mean effect. Its 95% interval spans the values at which the effect
        cannot be told from 0. The table has a row for each combination of the other varied keys.
        `above` is the effect's sign beyond that value, and `crossed` counts the seeds in which the
        sign changed. If the mean effect has one sign at both ends, the break-even is missing.

        Args:
            metric: One that has an effect, such as `"bad_rate"`.
            over: A varied key whose values are numbers.
        """
        if over not in self.varied:
            raise unknown("varied key", over, self.varied, "over")
        self.curve(metric)  # refuses a metric that has no effect
        name = getattr(metric, "__name__", metric)
        return break_even(stored_cells(self._folder, self.manifest), name, over)

    def compare(
        self, cell_a: Mapping[str, Any], cell_b: Mapping[str, Any], step: int | None = None
    ) -> pd.DataFrame:
        """Cell a less cell b for each metric, paired by seed, with a 95% interval.

        Matched generators also get `cost_common`, on the requests that both answered. It warns if
        they answered different shares, since `cost` then favours the one that answered fewer.
        """
        positions = [self._position(cell) for cell in (cell_a, cell_b)]
        names = effects.comparable(self._metric_names)
        self._check_step(self.metrics, step)
        paired, pair = self._paired(positions, step)
        if "cost" in names and pair.success_differs:
            warnings.warn(pair.warning, stacklevel=2)
        if "cost" in names and pair.against_reasons:
            caution = "Reasons need not be accepted, so read their cost beside success."
            warnings.warn(caution, stacklevel=2)
        resampled = None
        if self.resamples:
            resampled = self.resamples._paired(positions, step)[0].reindex_like(paired)
        again = None if resampled is None else resampled.to_numpy(dtype=float)
        estimates = interval(paired.to_numpy(dtype=float), "difference", again)
        table = pd.DataFrame({"metric": paired.columns, **estimates})
        return table[table["seeds"] > 0].reset_index(drop=True)

    def _paired(self, positions: list[int], step: int | None) -> tuple[pd.DataFrame, Pair]:
        """One cell less another, with a row for each seed and a column for each metric."""
        names = effects.comparable(self._metric_names)
        twin_names = effects.twin_metrics(names)
        own, twins = (self._at(x, step) for x in (self._of_world("recourse"), self.differences))
        sides = []
        for cell in (self.cells[at] for at in positions):
            ours, twin = (tables.within(rows, cell).set_index("seed") for rows in (own, twins))
            sides.append(ours.reindex(columns=names).join(twin.reindex(columns=twin_names)))
        paired = sides[0] - sides[1]
        stored = stored_cells(self._folder, self.manifest)
        pair = Pair(stored[positions[0]], stored[positions[1]], self.manifest["matched"])
        if pair.matched and "cost_common" not in names:
            gaps = np.subtract(*pair.costs_by_seed(step))
            paired["cost_common"] = pd.Series(gaps, pair.cell.seeds)
        return paired, pair

    def findings(self) -> str:
        """What was found, how sure it is and what was assumed, in plain words."""
        return as_text(find(self._folder, self.manifest), self.manifest)

    def report(self, path: str | os.PathLike[str]) -> Path:
        """Write the report, one HTML file that works offline."""
        from abm_recourse.views.report import write_report

        write_report(self, Path(path))
        return Path(path)

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write a results folder, which `load` opens and a study can resume from."""
        folder = Folder(path)
        if not self._whole and folder.path.resolve() == self.path.resolve():
            raise InputError("holds the whole study. Save this in another folder.", "path")
        with folder.claimed():
            cells = self.manifest["cells"]
            runs = [run for cell in cells for run in cell["runs"]]
            runs += [run["resampled"] for run in runs if "resampled" in run]
            places = (run[world] for run in runs for world in tables.WORLDS)
            for key in {place[0] for place in places if place} | {x["effects"] for x in cells}:
                if not folder.has(key):
                    with folder.replacing(f"runs/{key}.zip") as copy:
                        shutil.copyfile(self._folder.run_path(key), copy)
            tables.publish(folder, self.manifest)
        return folder.path

    @cached_property
    def _metric_names(self) -> list[str]:
        return tables.metric_names(self.manifest)

    def _position(self, cell: Mapping[str, Any]) -> int:
        """The one cell with these values. A part may be given as itself or by its label."""
        fitting = selection.positions(self.manifest, {key: [x] for key, x in cell.items()})
        if len(fitting) > 1:
            open_keys = ", ".join(key for key in self.varied if key not in cell)
            raise InputError(f"{len(fitting)} cells fit; also give a value for {open_keys}")
        return fitting[0]

    def _of_world(self, world: str) -> pd.DataFrame:
        return self.metrics[self.metrics["world"] == world]

    @staticmethod
    def _check_step(rows: pd.DataFrame, step: int | None) -> None:
        if step is not None and len(rows) and not (rows["step"] == step).any():
            raise InputError(f"should be from 0 to {rows['step'].max()}, not {step!r}", "step")

    def _at(self, rows: pd.DataFrame, step: int | None) -> pd.DataFrame:
        """Matched sets can stop early, so each run has its own last step."""
        if step is None:
            return rows.drop_duplicates([*self.varied, "seed"], keep="last")
        return rows[rows["step"] == step]

    def _by_cell(
        self, table: Callable[["Results"], pd.DataFrame], metric: str, step: int | None, name: str
    ) -> pd.DataFrame:
        positions = {tuple(cell.values()): at for at, cell in enumerate(self.cells)}
        seeds = {seed: at for at, seed in enumerate(self.manifest["seeds"])}

        def by_seed(rows: pd.DataFrame) -> Floats:
            rows = self._at(rows, step).reindex(columns=[*self.varied, "seed", metric])
            values = np.full((len(seeds), len(positions)), np.nan)
            for *cell, seed, value in rows.itertuples(index=False):
                values[seeds[seed], positions[tuple(cell)]] = value
            return values

        self._check_step(table(self), step)
        resampled = by_seed(table(self.resamples)) if self.resamples else None
        return pd.DataFrame(self.cells).assign(**interval(by_seed(table(self)), name, resampled))


def _world(world: str) -> str:
    if world not in tables.WORLDS:
        raise unknown("world", world, tables.WORLDS)
    return world


def load(path: str | os.PathLike[str]) -> Results:
    """Open a results folder. Nothing in it is run as code."""
    folder = Folder(path)
    manifest = folder.manifest()
    if manifest is None and folder.holds_runs():
        problem = f"{folder.path / 'manifest.json'} is missing or damaged."
        raise InputError(f"{problem} Run the study again to mend it: its finished runs are kept.")
    if manifest is None:
        raise InputError(f"{folder.path} is not a results folder of abm-recourse")
    if "cells" not in manifest:
        raise InputError(f"the study in {folder.path} has not finished. Run it again to resume.")
    return Results(folder, manifest)
