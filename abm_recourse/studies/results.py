"""A finished study: its tables, and answers drawn from them."""

import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from abm_recourse import notebook
from abm_recourse.settings import InputError, unknown, whole
from abm_recourse.simulation.measures.catalogue import describe
from abm_recourse.simulation.measures.loans import FUNNEL
from abm_recourse.studies import advice, effects, intervals, selection, tables
from abm_recourse.studies.effects import EFFECT, TWIN_METRICS
from abm_recourse.studies.folder import Folder
from abm_recourse.studies.requests import Requests, common_costs
from abm_recourse.studies.verdict import Earnings, Verdict, fixed_by_assumption, of_study

BySeed = Callable[["Results"], Any]  # gives a Series or a DataFrame with a row for each seed

_LEADS = ("effect.accept_rate", "effect.bad_rate", "reliability", "effect.profit")


class CostWarning(UserWarning):
    """Two cells' mean costs are not comparable."""


class Results:
    """A study, or any part of one. See docs/reference/studies.md.

    Each table is read when it is first asked for. Every estimate is made by `interval`, for one of
    `by_cell` at a time.
    """

    def __init__(self, folder: Folder, manifest: dict[str, Any], selected: bool = False) -> None:
        self._folder, self.manifest = folder, manifest
        self.selected = selected  # by the user, so that a key with one value left is no axis
        self.path: Path = folder.path
        self.varied: list[str] = manifest["varied"]
        self.cells: list[dict[str, Any]] = tables.labels(manifest)  # as in `manifest["cells"]`
        self._steps: dict[tuple[str, int | None], pd.DataFrame] = {}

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

    @cached_property
    def resamples(self) -> "Results | None":
        """The same study on bootstrap samples of its table, which sets the width of intervals.

        It has `metrics`, `differences`, `groups` and a `ledger` without features. None if the
        seeds draw their own people.
        """
        cells = [tables.on_resamples(cell) for cell in self.manifest["cells"]]
        if not any(cell["runs"] for cell in cells):
            return None
        return Results(self._folder, self.manifest | {"cells": cells}, self.selected)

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
        from abm_recourse.views.report import findings

        return findings(self)

    def report(self, path: str | os.PathLike[str]) -> Path:
        """Write the report, one HTML file that works offline."""
        from abm_recourse.views.report import write_report

        write_report(self, Path(path))
        return Path(path)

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

    # What views read of any part of a study.

    @cached_property
    def metric_names(self) -> list[str]:
        return tables.metric_names(self.manifest)

    @cached_property
    def own_metrics(self) -> list[str]:
        """The user's own. One of them may have the name of a built-in metric."""
        named = (cell["settings"]["metrics"]["custom"] for cell in self.manifest["cells"])
        return list({name: None for custom in named for name in custom})

    def recorded(self, metric: str, also: Sequence[str] = ()) -> str:
        """A recorded metric's name, or why there is none. A user's own may be given as itself."""
        names = [*self.metric_names, *also]
        name = getattr(metric, "__name__", metric)
        if name in names:
            return name
        if name in TWIN_METRICS:
            raise InputError(f"{name} is an effect by itself, so use curve")
        if name == "cost_common":
            raise InputError(
                "cost_common is a difference between two matched cells, so use compare"
            )
        if (plain := str(name).removeprefix(EFFECT)) in names:
            raise InputError(f"for an effect, give {plain!r} to curve or to plots.effect_curve")
        if "." not in plain and describe(plain).meaning:
            raise InputError(
                f"the study did not record the metric {plain!r}. Name it under metrics."
            )
        raise unknown("metric", name, names)

    def part(self, positions: Iterable[int], keys: Sequence[str] | None = None) -> "Results":
        """Some cells, as if only `keys` were varied."""
        keys = list(self.varied if keys is None else keys)
        cells = [
            self.manifest["cells"][at] | {"values": {key: self.cells[at][key] for key in keys}}
            for at in positions
        ]
        return Results(self._folder, self.manifest | {"cells": cells, "varied": keys})

    @cached_property
    def by_cell(self) -> list["Results"]:
        return [self.part([at]) for at in range(len(self.cells))]

    @cached_property
    def paired(self) -> "Results":
        """Only the runs in which both worlds finished, so that levels and effects add up."""
        cells = [cell | {"runs": tables.paired(cell)} for cell in self.manifest["cells"]]
        return Results(self._folder, self.manifest | {"cells": cells}, self.selected)

    def sweeps(self, key: str) -> dict[tuple[Any, ...], "Results"]:
        """For each combination of the other keys' items, its cells in the order of `key`."""
        found: dict[tuple[Any, ...], list[Results]] = {}
        for cell in sorted(self.by_cell, key=lambda cell: cell.values[key]):
            found.setdefault(tuple(x for x in cell.values.items() if x[0] != key), []).append(cell)
        return {others: joined(cells) for others, cells in found.items()}

    def interval(self, read: BySeed, centre: str = "effect") -> dict[str, Any]:
        """The mean over seeds of what `read` gives. It also reads the resamples, for the width."""
        own = read(self)
        again = read(self.resamples).reindex_like(own) if self.resamples else None
        return intervals.interval(own, centre, again)

    def gap(self, ours: BySeed, theirs: BySeed) -> dict[str, Any]:
        """One mean less another, each over the seeds that have it. The same seeds are paired."""
        if np.isfinite(ours(self)).equals(np.isfinite(theirs(self))):
            return self.interval(lambda part: ours(part) - theirs(part))
        return intervals.unpaired_gap(self.interval(ours), self.interval(theirs))

    # Of a part with two cells.

    @property
    def same_requests(self) -> bool:
        """Whether they are matched, and differ in their generators alone."""
        a, b = self.cells
        differing = {key.partition(".")[0] for key in a if a[key] != b[key]}
        return self.manifest["matched"] and differing == {"generator"}

    def common_costs(self, step: int | None = None) -> pd.DataFrame:
        ours, theirs = (cell.stored("ledger") for cell in self.by_cell)
        return common_costs(ours, theirs, step)

    # Of a part with one cell.

    @property
    def entry(self) -> dict[str, Any]:
        """In the manifest."""
        (entry,) = self.manifest["cells"]
        return dict(entry)

    @property
    def values(self) -> dict[str, Any]:
        """Of the varied keys."""
        (values,) = self.cells
        return values

    @property
    def settings(self) -> Any:
        return self.entry["settings"]

    @property
    def data(self) -> Any:
        return self.entry["data"]

    @property
    def runs(self) -> Any:
        return self.entry["runs"]

    def stored(self, name: str, world: str = "recourse") -> Iterator[tuple[int, pa.Table]]:
        """Each finished seed with its table, in turn, so that only one is in memory."""
        for run in self.runs:
            if run[world]:
                key, position = run[world]
                yield run["seed"], self._folder.read(key, position, name)

    def at_step(self, world: str = "recourse", step: int | None = None) -> pd.DataFrame:
        """By seed, every metric of a world, or else every `"effect"`.

        By default at each run's own last step, as matched sets can stop early.
        """
        if (world, step) not in self._steps:
            if world == "effect":
                place = self.entry["effects"], self.entry.get("effects_at", 0)
                rows = self._folder.read(*place, "differences").to_pandas().set_index("seed")
                last = ~rows.index.duplicated(keep="last")
                found = rows[last if step is None else rows["step"] == step]
            else:
                by_seed = {
                    seed: row
                    for seed, table in self.stored("metrics", world)
                    for row in (table[-1:] if step is None else table.slice(step, 1)).to_pylist()
                }
                found = pd.DataFrame([*by_seed.values()], [*by_seed])
            self._steps[world, step] = found.astype(float)
        return self._steps[world, step]

    def by_seed(self, metric: str, world: str = "recourse", step: int | None = None) -> pd.Series:
        rows = self.at_step(world, step)
        return rows[metric] if metric in rows else pd.Series(np.nan, rows.index)

    def level(
        self, metric: str, world: str = "recourse", step: int | None = None
    ) -> dict[str, Any]:
        """A row of `summary`."""
        return self.interval(lambda cell: cell.by_seed(metric, world, step), "mean")

    def effect(self, metric: str, step: int | None = None) -> dict[str, Any]:
        """A row of `curve`."""
        return self.interval(lambda cell: cell.by_seed(metric, "effect", step))

    def measured(self, metric: str, world: str = "recourse") -> bool:
        """Whether this built-in metric has a value at the end of some run."""
        if metric in self.own_metrics or not self.runs:
            return False
        rows = self.at_step("effect" if metric in TWIN_METRICS else world)
        return metric in rows and bool(np.isfinite(rows[metric]).any())

    @property
    def last_steps(self) -> list[int]:
        """The steps at which its pairs of worlds ended, lowest first."""
        return sorted({int(step) for step in self.by_seed("step", "effect")})

    @cached_property
    def requests(self) -> Requests:
        found = Requests()
        for seed, ledger in self.stored("ledger"):
            found.add(seed, ledger)
        return found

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


def joined(cells: Sequence[Results]) -> Results:
    """Some of one study's `by_cell` as one part of it. What they have read is not read again."""
    first = cells[0]
    found = Results(first._folder, first.manifest | {"cells": [cell.entry for cell in cells]})
    found.by_cell = list(cells)
    return found


def _world(world: str) -> str:
    if world not in tables.WORLDS:
        raise unknown("world", world, tables.WORLDS)
    return world
