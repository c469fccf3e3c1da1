"""Running counts by group, so that a step's measures never go over everyone who ever came."""

from enum import IntEnum
from typing import Any, ClassVar, NamedTuple

import numpy as np

from abm_recourse.arrays import Floats, Ints
from abm_recourse.generators.base import FOUND
from abm_recourse.simulation.lender.decisions import Decisions
from abm_recourse.simulation.people.people import People
from abm_recourse.simulation.per_person import PerPerson
from abm_recourse.simulation.promises.ledger import Ledger
from abm_recourse.simulation.promises.outcomes import COMPLETED, Outcome

_IS_COMPLETED = np.isin(list(Outcome), COMPLETED)


def _table(groups: Ints, columns: Ints, shape: tuple[int, int]) -> Ints:
    """How many there are in each group and column."""
    cells = groups.astype(np.int64) * shape[1] + columns
    return np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)


class LedgerSums(NamedTuple):
    """Each has an entry for each group, or is for one or all of them."""

    outcomes: Any  # requests, by outcome
    advised: Any
    cost: Any
    succeeded: Any  # completed moves that ended in acceptance
    effort: Any  # for the requests that are settled
    wasted: Any

    def of(self, group: int | None) -> "LedgerSums":
        return LedgerSums(*(x.sum(axis=0) if group is None else x[group] for x in self))


class LedgerTally:
    """Sums over the ledger. The entries before the first open one are final, and added once."""

    def __init__(self, ledger: Ledger, groups: int) -> None:
        self._ledger, self._groups = ledger, groups
        self._final = 0
        self._final_sums = self._sums(slice(0))

    def sums(self) -> LedgerSums:
        unsettled = np.append(self._ledger["outcome"][self._final :] == Outcome.open, True)
        final = self._final + int(unsettled.argmax())
        self._final_sums = self._plus(slice(self._final, final))
        self._final = final
        return self._plus(slice(final, None))

    def _plus(self, entries: slice) -> LedgerSums:
        return LedgerSums._make(map(np.add, self._final_sums, self._sums(entries)))

    def _sums(self, entries: slice) -> LedgerSums:
        groups, outcomes, reasons, costs, accepted, spent = (
            self._ledger[name][entries]
            for name in ("group", "outcome", "reason", "cost", "accepted", "spent")
        )
        found = reasons == FOUND
        effort = spent * (outcomes != Outcome.open)
        succeeded = accepted & _IS_COMPLETED[outcomes]
        each = found, np.where(found, costs, 0), succeeded, effort, effort * ~accepted
        groups = groups.astype(np.intp)
        by_group = (np.bincount(groups, values, self._groups) for values in each)
        return LedgerSums(_table(groups, outcomes, (self._groups, len(Outcome))), *by_group)


class Waits:
    """How long the rejected who may act have waited, since their first rejection."""

    def __init__(self, people: People, decisions: Decisions, groups: int, lends: bool) -> None:
        """With loans, someone who is lost is never accepted. Or else we stop following them."""
        self._people, self._decisions, self._lends = people, decisions, lends
        self._waiting: Ints = np.empty(0, dtype=np.int64)
        # By group: those accepted and those no longer followed, by their wait; the lost, by step.
        self._accepted, self._unfollowed, self._lost = np.zeros((3, groups, 1), dtype=np.int64)

    def note_decisions(self, step: int) -> None:
        people, decisions = self._people, self._decisions
        applicants = people.applying
        new = applicants[decisions.first_rejected[applicants] == step]
        waiting = np.append(self._waiting, new[people.may_act[new]])
        accepted = decisions.first_accepted[waiting] == step
        gone = ~people.present[waiting]
        self._waiting = waiting[~accepted & ~gone]
        self._accepted, self._unfollowed, self._lost = (
            np.pad(x, ((0, 0), (0, step + 1 - x.shape[1])))
            for x in (self._accepted, self._unfollowed, self._lost)
        )
        self._accepted += self._by_wait(waiting[accepted], step)
        if self._lends:
            self._lost += self._by_wait(waiting[gone], step)[:, ::-1]
        else:
            self._unfollowed += self._by_wait(waiting[gone], decisions.last_judged[waiting[gone]])

    def _by_wait(self, who: Ints, until: Ints | int) -> Ints:
        waits = until - self._decisions.first_rejected[who]
        return _table(self._people.groups[who], waits, self._accepted.shape)

    def counts(self) -> tuple[Floats, Floats]:
        """By group and wait: those accepted after it, and those known only to have waited it."""
        still = self._by_wait(self._waiting, self._accepted.shape[1] - 1)
        return self._accepted * 1.0, (still + self._unfollowed + self._lost[:, ::-1]) * 1.0


class FunnelStage(IntEnum):
    declined = 1
    offered = 2
    advised = 3
    enrolled = 4
    completed = 5
    reapplied = 6
    booked = 7


class Funnel(PerPerson):
    """How far each declined person has got. Whoever reaches a stage counts in those before it."""

    stages: Ints
    _FRESH: ClassVar[dict[str, Any]] = {"stages": np.int8(0)}

    def __init__(self, people: People, groups: int) -> None:
        self._people = people
        self._furthest = np.zeros((groups, len(FunnelStage) + 1), dtype=np.int64)
        # For each step, the loans of those who had enrolled: person, chance of default, profit.
        self.loans: list[Floats] = [np.empty((0, 3))]
        self.welcome(0)

    def reach(self, who: Ints, stage: FunnelStage, after: int = 0) -> None:
        """Those of `who` who have reached `after`, and not yet `stage`, now do."""
        self.welcome(len(self._people) - len(self.stages))
        who = who[(self.stages[who] >= after) & (self.stages[who] < stage)]
        groups, shape = self._people.groups[who], self._furthest.shape
        self._furthest -= _table(groups, self.stages[who], shape)
        self.stages[who] = stage
        self._furthest += _table(groups, self.stages[who], shape)

    def counts(self, stage: FunnelStage) -> Ints:
        """By group."""
        return np.asarray(self._furthest[:, stage:].sum(axis=1))
