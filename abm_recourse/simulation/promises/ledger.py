"""Every request for advice, and what came of it."""

from typing import Any, Protocol

import numpy as np
import pandas as pd
from scipy.special import expit

from abm_recourse.arrays import Floats, Ints, Mask
from abm_recourse.data.dataset import Dataset
from abm_recourse.data.features.schema import changed
from abm_recourse.generators.base import FOUND, REASONS
from abm_recourse.simulation.per_person import RepeatedRows, SharedRows, extended
from abm_recourse.simulation.promises.advice import Batch, Choices
from abm_recourse.simulation.promises.outcomes import Outcome

NO_ENTRY = -1

_STATUSES = ("found", "not_found", "infeasible")
_NUMBERS: dict[str, type] = {
    "person": np.int32,
    "group": np.int16,
    "step": np.int32,
    "reason": np.int16,  # a position in REASONS
    "score": float,  # of the advised row, in log-odds like the threshold
    "threshold": float,
    "cost": float,
    "spent": float,
    "outcome": np.int16,
    "settled": np.int32,
    "accepted": bool,
}


class Requesters(Protocol):
    """What the ledger reads of people, by their numbers."""

    groups: Ints
    present: Mask

    def rows_of(self, who: Ints) -> Floats: ...

    def unchanged_from(self, who: Ints) -> Ints: ...


class Ledger:
    """Columns with an entry for each request. `frame` gives them in the user's terms."""

    def __init__(self, dataset: Dataset, people: Requesters) -> None:
        self._dataset = dataset
        self._people = people
        self._columns: dict[str, Any] = {name: np.empty(0, kind) for name, kind in _NUMBERS.items()}
        self._columns |= {name: SharedRows(dataset.people.rows) for name in ("before", "after")}
        width = len(dataset.schema.features)
        self._columns["advised"] = RepeatedRows(width)  # copies of a row often get the same advice
        if dataset.schema.has_side_effects:
            self._columns["done"] = np.empty((0, width))

    def __len__(self) -> int:
        return len(self._columns["person"])

    def __getitem__(self, name: str) -> Any:
        """One column."""
        return self._columns[name]

    def enter(self, batch: Batch, step: int, threshold: Floats | float) -> Ints:
        """Open an entry for each person, with their cheapest option. Gives the entries."""
        first, count = len(self), len(batch.people)
        copy_of = self._people.unchanged_from(batch.people)
        self["before"].append(batch.before, copy_of)
        self["advised"].append(batch.options.rows[:, 0], copy_of)
        self["after"].grow(count)
        values: dict[str, Any] = {
            "person": batch.people,
            "group": self._people.groups[batch.people],
            "step": step,
            "reason": batch.options.reasons,
            "score": batch.options.scores[:, 0],
            "threshold": threshold,
            "cost": batch.options.costs[:, 0],
            "spent": 0.0,
            "outcome": Outcome.open,
            "settled": -1,
            "accepted": False,
        }
        if "done" in self._columns:
            values["done"] = batch.before
        for name, value in values.items():
            shape = count, *self[name].shape[1:]
            self._columns[name] = extended(self[name], np.broadcast_to(value, shape))
        return first + np.arange(count)

    def note_choices(self, entries: Ints, batch: Batch, choices: Choices, step: int) -> None:
        """Note which options were taken up. The batch's other requests end here, as rejections."""
        other = choices.options > 0  # the entry has the first already
        taken = entries[choices.positions[other]]
        chosen = choices.positions[other], choices.options[other]
        self["advised"].replace(taken, batch.options.rows[chosen])
        self["cost"][taken] = batch.options.costs[chosen]
        self["score"][taken] = batch.options.scores[chosen]

        outcomes = np.where(batch.options.found, Outcome.declined, Outcome.no_advice)
        outcomes[~self._people.present[batch.people]] = Outcome.left
        idle = np.delete(np.arange(len(entries)), choices.positions)
        self.settle(entries[idle], outcomes[idle], np.zeros(len(idle), dtype=bool), step)

    def note_strides(self, entries: Ints, before: Floats, action: Floats, costs: Floats) -> None:
        """Add a stride, from the rows `before` to `action`, to each request."""
        recorded = entries != NO_ENTRY
        entries = entries[recorded]
        self["spent"][entries] += costs[recorded]
        if "done" in self._columns:
            before = before[recorded]
            action = action[recorded]
            done = self["done"][entries]
            further = np.where(
                (done == before) | ~self._dataset.schema.numeric, action, done + action - before
            )
            moved = changed(before, action) & self._dataset.schema.mutable
            self["done"][entries] = np.where(moved, further, done)

    def settle(self, entries: Ints, outcomes: Ints, accepted: Mask, step: int) -> None:
        self["outcome"][entries] = outcomes
        self["settled"][entries] = step
        self["accepted"][entries] = accepted
        who = self["person"][entries]
        rows = self._people.rows_of(who)
        self["after"].put(entries, rows, self._people.unchanged_from(who))

    def frame(self, features: bool = True) -> pd.DataFrame:
        """A row for each request.

        Args:
            features: Whether to add each feature before, as advised and after. For an open
                request, "after" is where the person stands now. With causes, "done" is the row
                with the person's own changes alone, so the rest of "after" is what followed.
        """
        found: Mask = self["reason"] == FOUND
        unsettled: Mask = self["outcome"] == Outcome.open
        status_of_reason = np.array([_STATUSES.index(status) for status in REASONS.values()])
        table = pd.DataFrame(
            {
                "person": self["person"].astype(np.int64),
                "group": _labelled(self["group"], self._dataset.group_names),
                "step": self["step"].astype(np.int64),
                "status": _labelled(status_of_reason[self["reason"]], _STATUSES),
                "reason": _labelled(self["reason"] - 1, tuple(REASONS)[1:]),
                "probability": expit(self["score"]),
                "threshold": expit(self["threshold"]),
                "cost": np.where(found, self["cost"], np.nan),
                "spent": self["spent"].copy(),
                "outcome": _labelled(self["outcome"], tuple(outcome.name for outcome in Outcome)),
                "settled": pd.arrays.IntegerArray(self["settled"].astype(np.int64), unsettled),
                "accepted": pd.arrays.BooleanArray(self["accepted"].copy(), unsettled.copy()),
            }
        )
        if not features:
            return table
        rows: dict[str, Floats] = {
            "before": self["before"][:],
            "advised": np.where(found[:, None], self["advised"][:], np.nan),
            "after": np.where(
                unsettled[:, None], self._people.rows_of(self["person"]), self["after"][:]
            ),
        }
        if "done" in self._columns:
            rows["done"] = self["done"]
        schema = self._dataset.schema
        parts = [schema.frame_with_dummies(x).add_prefix(f"{name}.") for name, x in rows.items()]
        return pd.concat([table, *parts], axis=1)


def _labelled(codes: Ints, labels: tuple[str, ...]) -> Any:
    codes = codes.copy() if labels else np.full(len(codes), -1)
    return pd.Categorical.from_codes(codes, pd.Index(labels, dtype="str"))
