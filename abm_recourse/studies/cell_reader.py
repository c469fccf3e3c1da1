"""Reading a stored study by cell and by seed, which every estimate and page goes through."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Self, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa

from abm_recourse.settings import InputError, unknown
from abm_recourse.simulation.measures.catalogue import describe
from abm_recourse.studies import intervals, tables
from abm_recourse.studies.effects import EFFECT, TWIN_METRICS
from abm_recourse.studies.folder import Folder
from abm_recourse.studies.requests import Requests, common_costs

Reader = TypeVar("Reader", bound="CellReader")


class CellReader:
    """Some cells of a study. Estimates are made by `interval`, for one of `by_cell` at a time."""

    def __init__(self, folder: Folder, manifest: dict[str, Any], selected: bool = False) -> None:
        self._folder, self.manifest = folder, manifest
        self.selected = selected  # by the user, so that a key with one value left is no axis
        self.path: Path = folder.path
        self.varied: list[str] = manifest["varied"]
        self.cells: list[dict[str, Any]] = tables.labels(manifest)  # as in `manifest["cells"]`
        self._steps: dict[tuple[str, int | None], pd.DataFrame] = {}

    @cached_property
    def resamples(self) -> Self | None:
        """The same study on bootstrap samples of its table, which sets the width of intervals.

        It has `metrics`, `differences`, `groups` and a `ledger` without features. None if the
        seeds draw their own people.
        """
        cells = [tables.on_resamples(cell) for cell in self.manifest["cells"]]
        if not any(cell["runs"] for cell in cells):
            return None
        return type(self)(self._folder, self.manifest | {"cells": cells}, self.selected)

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

    def part(self, positions: Iterable[int], keys: Sequence[str] | None = None) -> Self:
        """Some cells, as if only `keys` were varied."""
        keys = list(self.varied if keys is None else keys)
        cells = [
            self.manifest["cells"][at] | {"values": {key: self.cells[at][key] for key in keys}}
            for at in positions
        ]
        return type(self)(self._folder, self.manifest | {"cells": cells, "varied": keys})

    @cached_property
    def by_cell(self) -> list[Self]:
        return [self.part([at]) for at in range(len(self.cells))]

    @cached_property
    def paired(self) -> Self:
        """Only the runs in which both worlds finished, so that levels and effects add up."""
        cells = [cell | {"runs": tables.paired(cell)} for cell in self.manifest["cells"]]
        return type(self)(self._folder, self.manifest | {"cells": cells}, self.selected)

    def sweeps(self, key: str) -> dict[tuple[Any, ...], Self]:
        """For each combination of the other keys' items, its cells in the order of `key`."""
        found: dict[tuple[Any, ...], list[Self]] = {}
        for cell in sorted(self.by_cell, key=lambda cell: cell.values[key]):
            found.setdefault(tuple(x for x in cell.values.items() if x[0] != key), []).append(cell)
        return {others: joined(cells) for others, cells in found.items()}

    def interval(self, read: Callable[[Self], Any], centre: str = "effect") -> dict[str, Any]:
        """The mean of what `read` gives by seed. It also reads the resamples, for the width."""
        own = read(self)
        again = read(self.resamples).reindex_like(own) if self.resamples else None
        return intervals.interval(own, centre, again)

    def gap(self, ours: Callable[[Self], Any], theirs: Callable[[Self], Any]) -> dict[str, Any]:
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


def joined(cells: Sequence[Reader]) -> Reader:
    """Some of one study's `by_cell` as one part of it. What they have read is not read again."""
    first = cells[0]
    found = type(first)(first._folder, first.manifest | {"cells": [cell.entry for cell in cells]})
    found.by_cell = list(cells)
    return found
