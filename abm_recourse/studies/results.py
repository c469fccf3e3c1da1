"""A finished study: its tables, and answers drawn from them."""

import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from abm_recourse import notebook
from abm_recourse.settings import InputError, unknown, whole
from abm_recourse.simulation.measures.loans import FUNNEL
from abm_recourse.studies import advice, effects, intervals, selection, tables
from abm_recourse.studies.cell_reader import CellReader, joined
from abm_recourse.studies.effects import EFFECT, TWIN_METRICS
from abm_recourse.studies.folder import Folder
from abm_recourse.studies.verdict import Earnings, Verdict, fixed_by_assumption, of_study

BySeed = Callable[["Results"], Any]  # gives a Series or a DataFrame with a row for each seed

_LEADS = ("effect.accept_rate", "effect.bad_rate", "reliability", "effect.profit")


class CostWarning(UserWarning):
    """Two cells' mean costs are not comparable."""


class Results(CellReader):
    """A study, or any part of one. See docs/reference/studies.md.

    Each table is read when it is first asked for.
    """

    def __repr__(self) -> str:
        seeds = len(self.manifest["seeds"])
        return f"<Results: cells={len(self.cells)}, seeds={seeds}, in {self.path}>"

    def _repr_html_(self) -> str:
        leads = [x for x in _LEADS if x.removeprefix(EFFECT) in self.metric_names]
        return notebook.view(repr(self)[1:-1], self.table(leads or self.metric_names[:4]))

    def select(self, cells: Mapping[str, Any]) -> "Results":
        """Part of the study, for every table and plot.

        Args:
            cells: For some varied keys, one value or a list of values.
        """
        return Results(self._folder, selection.selected(self.manifest, cells), selected=True)

    def rename(self, key: str, names: Mapping[Any, str]) -> "Results":
        """The study with other names for some cells, in every table and plot.

        Args:
            key: A varied key. All of its values become text.
            names: The new name of some of its values.
        """
        return Results(self._folder, selection.renamed(self.manifest, key, names), selected=True)

    def table(
        self, metrics: Sequence[str], step: int | None = None, digits: int = 3
    ) -> pd.DataFrame:
        """Cells by metrics, as text with 95% intervals. It has `to_latex` and `to_markdown`.

        Args:
            metrics: A name gives the level with advice, and `effect.` before it the effect.
            step: By default, the last.
            digits: How many count, in a number that is no share.
        """
        from abm_recourse.views.paper import table

        estimates = []
        for metric in [metrics] if isinstance(metrics, str) else metrics:
            name = getattr(metric, "__name__", metric)
            if name in self.metric_names:
                estimates.append((name, self.summary(name, step)))
            else:  # a metric of twins is an effect by itself
                name = name.removeprefix(EFFECT)
                estimates.append((name, self.curve(name, step)))
        return table(self.cells, estimates, self.own_metrics, digits)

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
        table = self._folder.read(key, position, "panel")
        integers = [
            x.name for x in table.schema if x.name.startswith("x.") and x.type == pa.int64()
        ]
        return pd.DataFrame(table.to_pandas().astype(dict.fromkeys(integers, "Int64")))

    def summary(
        self, metric: str, step: int | None = None, world: str = "recourse"
    ) -> pd.DataFrame:
        """A metric's own mean in each cell, with a 95% interval. By default at the last step."""
        name = self.recorded(metric)
        self._check_step(_world(world), step)
        return pd.DataFrame(cell.values | cell.level(name, world, step) for cell in self.by_cell)

    def curve(self, metric: str, step: int | None = None) -> pd.DataFrame:
        """The effect in each cell, with a paired 95% interval. By default at the last step."""
        if metric in self.metric_names and not effects.comparable([metric]):
            raise InputError(f"{metric} is a p-value, which has no effect; use summary", "metric")
        name = self.recorded(metric, TWIN_METRICS)
        self._check_step("effect", step)
        return pd.DataFrame(cell.values | cell.effect(name, step) for cell in self.by_cell)

    def funnel(self, group: str | None = None) -> pd.DataFrame:
        """How many people reach each stage from a decline to a loan, with 95% intervals.

        The last stage, `extra`, is all the loans booked with advice less those booked without.

        Args:
            group: One of `data.group`; by default, everyone.
        """
        if not all(cell.settings.get("loans") for cell in self.by_cell):
            raise InputError("is not set, so nobody applies and there is no funnel", "loans")
        groups = dict.fromkeys(name for cell in self.by_cell for name in cell.data["groups"])
        if group is not None and str(group) not in groups:
            raise unknown("group", group, groups, "group")
        suffix = "" if group is None else f".{group}"
        rows = []
        for cell in self.paired.by_cell:
            stages = {stage: cell.level(x.name + suffix) for stage, x in FUNNEL.items()}
            stages["extra"] = cell.interval(
                lambda x: x.by_seed("booked" + suffix, "effect"), "mean"
            )
            rows += [cell.values | {"stage": stage} | row for stage, row in stages.items()]
        return pd.DataFrame(rows)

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
        name = self.recorded(metric, TWIN_METRICS)
        if any(type(cell[over]) not in (int, float) for cell in self.cells):
            raise InputError(f"the values of {over} are not numbers", "over")
        sweeps = self.sweeps(over)
        if len(sweeps) == len(self.cells):
            raise InputError(f"{over} has one value, and a break-even needs two or more", "over")

        def read(sweep: Results) -> pd.DataFrame:
            return pd.DataFrame(dict(enumerate(x.by_seed(name, "effect") for x in sweep.by_cell)))

        rows = []
        for others, sweep in sweeps.items():
            tried = np.array([cell[over] for cell in sweep.cells], dtype=float)
            own = read(sweep).dropna()
            again = read(sweep.resamples).reindex_like(own) if sweep.resamples else own * np.nan
            found = intervals.break_even(tried, own.to_numpy(float), again.to_numpy(float))
            rows.append(dict(others) | found)
        return pd.DataFrame(rows)

    def compare(
        self, cell_a: Mapping[str, Any], cell_b: Mapping[str, Any], step: int | None = None
    ) -> pd.DataFrame:
        """Cell a less cell b for each metric, paired by seed, with a 95% interval.

        Matched generators also get `cost_common`, on the requests that both answered. It warns if
        they answered different shares, since `cost` then favours the one that answered fewer.
        """
        from abm_recourse.views.generator_pairs import GeneratorPair

        pair = joined([self.by_cell[self._position(cell)] for cell in (cell_a, cell_b)])
        names = effects.comparable(self.metric_names)
        twin_names = effects.twin_metrics(names)
        self._check_step("recourse", step)

        def gaps(both: Results) -> pd.DataFrame:
            a, b = (
                cell.at_step("recourse", step)
                .reindex(columns=names)
                .join(cell.at_step("effect", step).reindex(columns=twin_names))
                for cell in both.by_cell
            )
            if pair.same_requests and "cost_common" not in names:
                return (a - b).assign(cost_common=both.common_costs(step)["gap"])
            return a - b

        if "cost" in names:
            for warning in GeneratorPair(*pair.paired.by_cell).warnings:
                warnings.warn(warning, CostWarning, stacklevel=2)
        own = gaps(pair)
        found = pair.interval(lambda both: own if both is pair else gaps(both), "difference")
        table = pd.DataFrame({"metric": own.columns, **found})
        return table[table["seeds"] > 0].reset_index(drop=True)

    @cached_property
    def verdict(self) -> Verdict:
        """Whether advice pays, as data."""

        def profit(cell: Results | None) -> pd.DataFrame:
            worlds = {x: cell.by_seed("profit", x) for x in tables.WORLDS} if cell else {}
            table = pd.DataFrame(worlds, columns=list(tables.WORLDS), dtype=float)
            return table * np.nan if "profit" in self.own_metrics else table

        cells = self.paired.by_cell
        earnings = [
            Earnings(x.values, profit(x), profit(x.resamples), x.requests.anyone_acted)
            for x in cells
        ]
        varied = [key for key in self.varied if len({cell[key] for cell in self.cells}) > 1]
        return replace(of_study(earnings), assumed=fixed_by_assumption(cells[0].entry, varied))

    def findings(self) -> str:
        """The report's first screen, as text: the verdict, its figures and what was assumed."""
        from abm_recourse.views.report import page

        return page(self).as_text()

    def report(self, path: str | os.PathLike[str]) -> Path:
        """Write the report, one HTML file that works offline."""
        from abm_recourse.views.report import page

        return page(self).write(path)

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write a results folder, which `load` opens and a study can resume from."""
        folder = Folder(path, self._folder.kind)
        in_place = folder.path.resolve() == self.path.resolve()
        if in_place and self.manifest != folder.finished_manifest():
            raise InputError("holds the whole study. Save this in another folder.", "path")
        with folder.claimed():
            cells = self.manifest["cells"]
            runs = [run for cell in cells for run in cell["runs"]]
            runs += [run["resampled"] for run in runs if "resampled" in run]
            places = (run[world] for run in runs for world in tables.WORLDS)
            for key in {place[0] for place in places if place} | {x["effects"] for x in cells}:
                if not folder.has(key):
                    folder.copy_run(key, self._folder)
            tables.publish(folder, self.manifest)
        return folder.path

    def _position(self, cell: Mapping[str, Any]) -> int:
        """The one cell with these values. A part may be given as itself or by its label."""
        fitting = selection.positions(self.manifest, {key: [x] for key, x in cell.items()})
        if len(fitting) > 1:
            open_keys = ", ".join(key for key in self.varied if key not in cell)
            raise InputError(f"{len(fitting)} cells fit; also give a value for {open_keys}")
        return fitting[0]

    def _check_step(self, world: str, step: int | None) -> None:
        if step is not None:
            ends = [int(end) for cell in self.by_cell for end in cell.by_seed("step", world)]
            whole(step, "step", 0, max(ends, default=None))


def _world(world: str) -> str:
    if world not in tables.WORLDS:
        raise unknown("world", world, tables.WORLDS)
    return world
