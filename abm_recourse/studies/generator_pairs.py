"""One generator against another. One that answers only easy requests looks cheap on its own."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from abm_recourse.arrays import Floats
from abm_recourse.studies.intervals import interval
from abm_recourse.studies.names import cell_name
from abm_recourse.studies.stored import StoredCell
from abm_recourse.studies.words import Estimate, about, estimate, share

_UNEQUAL = 0.05  # a difference in the share of requests answered
_COST = about("cost")


class CommonCosts(NamedTuple):
    ours: Estimate
    theirs: Estimate
    gap: Estimate


def _values(cell: StoredCell, of_generator: bool) -> Mapping[str, Any]:
    items = cell.values.items()
    return {key: x for key, x in items if (key.partition(".")[0] == "generator") == of_generator}


@dataclass(frozen=True, eq=False)
class Pair:
    cell: StoredCell
    other: StoredCell
    matched_study: bool

    @property
    def other_name(self) -> str:
        return cell_name(_values(self.other, of_generator=True))

    @property
    def _generators_differ(self) -> bool:
        return _values(self.cell, of_generator=True) != _values(self.other, of_generator=True)

    @property
    def matched(self) -> bool:
        """Whether two generators were put the very same requests."""
        alike = _values(self.cell, of_generator=False) == _values(self.other, of_generator=False)
        return self.matched_study and alike and self._generators_differ

    @property
    def against_reasons(self) -> bool:
        """Whether only one of the two costs buys acceptance."""
        return bool(self.cell.requests.on_reasons) != bool(self.other.requests.on_reasons)

    @property
    def success_differs(self) -> bool:
        if not self._generators_differ or self.against_reasons:
            return False
        gap = self.cell.requests.share_answered - self.other.requests.share_answered
        return abs(gap) > _UNEQUAL

    @property
    def warning(self) -> str:
        ours, theirs = (share(x.requests.share_answered) for x in (self.cell, self.other))
        remedy = "Go by the cost on the requests that both answered."
        if not self.matched:
            remedy = "Set matched = true, and compare cells that differ only in the generator."
        return (
            f"With {cell_name(self.cell.values)}, {ours} of requests were answered, against "
            f"{theirs} with {self.other_name}, so their own costs are not comparable. {remedy}"
        )

    @property
    def own_cost(self) -> Estimate:
        """Over all the requests that `cell` answered."""
        return estimate(self.cell.interval(lambda cell: cell.requests.mean_costs, "mean"), _COST)

    def costs_by_seed(self, step: int | None = None) -> tuple[Floats, Floats]:
        """Matched worlds' mean costs on the requests that both answered, up to `step`."""
        columns = ["step", "person", "cost"]
        ledgers = (cell.read("ledger", columns) for cell in (self.cell, self.other))
        means = []
        for ours, theirs in zip(*ledgers, strict=True):  # a matched set finishes or fails as one
            both = ours.dropna().merge(theirs.dropna(), on=["step", "person"])
            both = both if step is None else both[both["step"] <= step]
            means.append([both["cost_x"].mean(), both["cost_y"].mean()])
        by_seed = np.array(means, dtype=float).reshape(-1, 2)
        return by_seed[:, 0], by_seed[:, 1]

    @cached_property
    def common_costs(self) -> CommonCosts | None:
        """None unless the worlds are matched and answered some request in common."""
        if not self.matched:
            return None
        ours, theirs = self.costs_by_seed()
        resampled = Pair(self.cell.resampled, self.other.resampled, self.matched_study)
        again = pd.DataFrame(np.transpose(resampled.costs_by_seed()), resampled.cell.seeds)
        ours_again, theirs_again = again.reindex(self.cell.seeds).to_numpy().T
        found = CommonCosts(
            estimate(interval(ours, "mean", ours_again), _COST),
            estimate(interval(theirs, "mean", theirs_again), _COST),
            estimate(interval(ours - theirs, "effect", ours_again - theirs_again), _COST),
        )
        return found if found.gap.seeds else None


def _as_yardstick(cell: StoredCell) -> tuple[bool, float]:
    """Reasons answer nearly everyone, but only because they need not be accepted."""
    return not cell.requests.on_reasons, cell.requests.share_answered


def against_best_answering(cells: list[StoredCell], matched: bool) -> list[Pair]:
    """Each cell against the one that answered most, of those that differ only in the generator."""
    sets = defaultdict(list)
    for cell in cells:
        if cell.requests.made:
            sets[tuple(_values(cell, of_generator=False).values())].append(cell)
    pairs = []
    for rivals in sets.values():
        if len(rivals) > 1:
            best = max(rivals, key=_as_yardstick)
            pairs += [Pair(cell, best, matched) for cell in rivals]
    return pairs
