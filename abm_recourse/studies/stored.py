"""One cell of a finished study, read from its stored runs."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from abm_recourse.arrays import Floats
from abm_recourse.simulation.promises.outcomes import BROKEN, Outcome
from abm_recourse.studies import tables
from abm_recourse.studies.folder import Folder
from abm_recourse.studies.intervals import interval

PROMISED = [outcome.name for outcome in (Outcome.kept, *BROKEN)]  # all that was asked was done


class Requests(NamedTuple):
    """A cell's ledgers, summed over its runs."""

    made: int
    refusals: Counter[str]  # of those that got no advice, by reason
    mean_costs: Floats  # of each run's advice
    anyone_acted: bool
    under_way: bool  # some request was still open at the end
    undone: int  # moves made in full, and spoilt by circumstances
    promised: int  # people who at least once did all that was asked
    with_one_kept: int  # of those
    on_reasons: int  # moves that followed reasons, which promise nothing
    accepted_on_reasons: int

    @property
    def answered(self) -> int:
        return self.made - self.refusals.total()

    @property
    def share_answered(self) -> float:
        return self.answered / self.made if self.made else np.nan


@dataclass(frozen=True, eq=False)
class StoredCell:
    """A run counts only if both its worlds finished, so that levels and effects add up."""

    folder: Folder
    entry: dict[str, Any]  # in the manifest's `cells`
    values: dict[str, Any]  # of the varied keys

    @property
    def settings(self) -> dict[str, Any]:
        return dict(self.entry["settings"])

    @property
    def data(self) -> dict[str, Any]:
        return dict(self.entry["data"])

    @cached_property
    def runs(self) -> list[dict[str, Any]]:
        return tables.paired(self.entry)

    @cached_property
    def resampled(self) -> "StoredCell":
        """Its runs on resamples of the table. There are none if the seeds draw new people."""
        return StoredCell(self.folder, tables.on_resamples(self.entry), self.values)

    def on_resamples(self, read: Callable[["StoredCell"], Floats]) -> Floats | None:
        """What `read` gives for each run, but from the resample with that run's seed."""
        if not self.resampled.runs:
            return None
        found = pd.Series(read(self.resampled), self.resampled.seeds)
        return found.reindex(self.seeds).to_numpy(dtype=float)

    def interval(self, read: Callable[["StoredCell"], Floats], centre: str) -> dict[str, Any]:
        """For the mean of what `read` gives for each run."""
        return interval(read(self), centre, self.on_resamples(read))

    @property
    def omits_sampling_error(self) -> bool:
        """As in a folder that was stored without resamples, or where all of them failed."""
        return self.entry.get("seeds_share_rows", self.data["fixed"]) and not self.resampled.runs

    @property
    def seeds(self) -> list[int]:
        return [run["seed"] for run in self.runs]

    @property
    def own_metrics(self) -> list[str]:
        """The user's own. One of them may have the name of a built-in metric."""
        return list(self.settings["metrics"]["custom"])

    @property
    def rates(self) -> dict[str, float]:
        """By feature that people can change, the most that it changes in a step."""
        rated = (x for x in self.data["features"] if x["mutable"] and x.get("max_change_per_step"))
        return {x["name"]: x["max_change_per_step"] for x in rated}

    @property
    def bars_some_from_acting(self) -> bool:
        data = self.settings["data"]
        return bool(data["holdout"]) and not data.get("holdout_acts")

    def measured(self, metric: str, world: str = "recourse") -> bool:
        """Whether this built-in metric has a value at the end of some run."""
        known = metric in self._ends[world] or metric in self._differences
        if not known or metric in self.own_metrics:
            return False
        table = self._ends[world] if metric in self._ends[world] else self._differences
        return bool(np.isfinite(_column(table, metric)).any())

    def by_seed(self, metric: str, world: str = "recourse") -> Floats:
        """A metric at the end of each run."""
        return _column(self._ends[world], metric)

    def level(self, metric: str, world: str = "recourse") -> dict[str, Any]:
        """Like a row of `Results.summary`."""
        return self.interval(lambda cell: cell.by_seed(metric, world), "mean")

    def effect(self, metric: str) -> dict[str, Any]:
        """Like a row of `Results.curve`."""
        return self.interval(lambda cell: _column(cell._differences, metric), "effect")

    def effect_by_seed(self, metric: str) -> "pd.Series[float]":
        return pd.Series(_column(self._differences, metric), self._differences["seed"])

    @cached_property
    def last_steps(self) -> list[int]:
        """The steps at which the runs ended, lowest first. Matched sets can stop early."""
        return sorted(set(self._differences["step"].tolist()))

    @cached_property
    def requests(self) -> Requests:
        made = promised = with_one_kept = undone = on_reasons = accepted = 0
        refusals: Counter[str] = Counter()
        mean_costs = []
        anyone_acted = under_way = False
        for ledger in self._tables("ledger", "recourse"):
            made += len(ledger)
            refusals.update(ledger["reason"].drop_null().to_pylist())
            mean_costs.append(pc.mean(ledger["cost"]).as_py())
            anyone_acted |= bool(pc.max(ledger["spent"]).as_py())
            under_way |= bool(_with(ledger, [Outcome.open.name]))
            undone += len(_with(ledger, [Outcome.circumstances_changed.name]))
            promised += _people_with(ledger, PROMISED)
            with_one_kept += _people_with(ledger, [Outcome.kept.name])
            decided = _with(ledger, [Outcome.reasons_followed.name], "accepted")
            on_reasons += len(decided)
            accepted += pc.sum(decided).as_py() or 0
        costs = np.array(mean_costs, dtype=float)
        anyone_acted |= bool(promised or undone)  # advice to wait is followed at no cost
        return Requests(
            made,
            refusals,
            costs,
            anyone_acted,
            under_way,
            undone,
            promised,
            with_one_kept,
            on_reasons,
            accepted,
        )

    def read(
        self, name: str, columns: Sequence[str], world: str = "recourse"
    ) -> Iterator[pd.DataFrame]:
        """Some columns of a stored table, for each run in turn, so that only one is in memory."""
        return (table.select(columns).to_pandas() for table in self._tables(name, world))

    def first_and_last(self, name: str, world: str) -> Iterator[list[dict[str, Any]]]:
        """Those two rows of each run's table of steps."""
        return (table.take([0, len(table) - 1]).to_pylist() for table in self._tables(name, world))

    def _tables(self, name: str, world: str) -> Iterator[pa.Table]:
        """As stored. For thousands of small runs, pandas would take most of the time."""
        for run in self.runs:
            key, position = run[world]
            yield self.folder.read(key, position, name)

    @cached_property
    def _ends(self) -> dict[str, pd.DataFrame]:
        return {
            world: pd.DataFrame([last for _, last in self.first_and_last("metrics", world)])
            for world in tables.WORLDS
        }

    @cached_property
    def _differences(self) -> pd.DataFrame:
        place = self.entry["effects"], self.entry.get("effects_at", 0)
        steps = self.folder.read(*place, "differences").to_pandas()
        return pd.DataFrame(steps.drop_duplicates("seed", keep="last"))


def _with(ledger: pa.Table, outcomes: list[str], column: str = "person") -> pa.ChunkedArray:
    """A column, for each request that ended in one of these ways."""
    return ledger[column].filter(pc.is_in(ledger["outcome"], pa.array(outcomes)))


def _people_with(ledger: pa.Table, outcomes: list[str]) -> int:
    return len(_with(ledger, outcomes).unique())


def _column(table: pd.DataFrame, name: str) -> Floats:
    return table[name].to_numpy(dtype=float) if name in table else np.full(len(table), np.nan)


def stored_cells(folder: Folder, manifest: dict[str, Any]) -> list[StoredCell]:
    labelled = zip(manifest["cells"], tables.labels(manifest), strict=True)
    return [StoredCell(folder, entry, values) for entry, values in labelled]
