"""One generator against another. One that answers only easy requests looks cheap on its own."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, NamedTuple

import pandas as pd

from abm_recourse.studies.cell_reader import joined
from abm_recourse.studies.results import Results
from abm_recourse.views import names
from abm_recourse.views.period import Period
from abm_recourse.views.words import Estimate, about, estimate, share

_UNEQUAL = 0.05  # a difference in the share of requests answered
_COST = about("cost")


class CommonCosts(NamedTuple):
    ours: Estimate
    theirs: Estimate
    gap: Estimate


def _values(cell: Results, of_generator: bool) -> Mapping[str, Any]:
    items = cell.values.items()
    return {key: x for key, x in items if (key.partition(".")[0] == "generator") == of_generator}


@dataclass(frozen=True, eq=False)
class GeneratorPair:
    cell: Results
    other: Results

    @property
    def other_name(self) -> str:
        return names.told(_values(self.other, of_generator=True), Period())

    @property
    def _generators_differ(self) -> bool:
        return _values(self.cell, of_generator=True) != _values(self.other, of_generator=True)

    @property
    def matched(self) -> bool:
        """Whether two generators were put the very same requests."""
        return joined([self.cell, self.other]).same_requests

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
    def warnings(self) -> list[str]:
        """Why their own costs mislead, if they do."""
        if self.against_reasons:
            return ["Reasons need not be accepted, so read their cost beside success."]
        if not self.success_differs:
            return []
        ours, theirs = (share(x.requests.share_answered) for x in (self.cell, self.other))
        remedy = "Go by the cost on the requests that both answered."
        if not self.matched:
            remedy = "Set matched = true, and compare cells that differ only in the generator."
        return [
            f"With {names.of_cell(self.cell)}, {ours} of requests were answered, against "
            f"{theirs} with {self.other_name}, so their own costs are not comparable. {remedy}"
        ]

    @property
    def own_cost(self) -> Estimate:
        """Over all the requests that `cell` answered."""
        found = self.cell.interval(lambda x: pd.Series(x.requests.mean_costs, dtype=float), "mean")
        return estimate(found, _COST)

    @cached_property
    def common_costs(self) -> CommonCosts | None:
        """None unless the worlds are matched and answered some request in common."""
        if not self.matched:
            return None
        both, costs = joined([self.cell, self.other]), cache(Results.common_costs)

        def mean(side: str, centre: str) -> Estimate:
            return estimate(both.interval(lambda part: costs(part)[side], centre), _COST)

        found = CommonCosts(mean("ours", "mean"), mean("theirs", "mean"), mean("gap", "effect"))
        return found if found.gap.seeds else None


def _as_yardstick(cell: Results) -> tuple[bool, float]:
    """Reasons answer nearly everyone, but only because they need not be accepted."""
    return not cell.requests.on_reasons, cell.requests.share_answered


def against_best_answering(cells: list[Results]) -> list[GeneratorPair]:
    """Each cell against the one that answered most, of those that differ only in the generator."""
    sets = defaultdict(list)
    for cell in cells:
        if cell.requests.made:
            sets[tuple(_values(cell, of_generator=False).values())].append(cell)
    pairs = []
    for rivals in sets.values():
        if len(rivals) > 1:
            best = max(rivals, key=_as_yardstick)
            pairs += [GeneratorPair(cell, best) for cell in rivals]
    return pairs
