"""What advice promised, and whether that came true."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

import numpy as np

from abm_recourse.arrays import Floats, Ints, Mask
from abm_recourse.classifiers import Fitted
from abm_recourse.simulation.per_person import PerPerson
from abm_recourse.simulation.promises.ledger import NO_ENTRY, Ledger
from abm_recourse.simulation.promises.outcomes import BROKEN, Outcome


@dataclass(frozen=True, eq=False)
class Promise:
    """What one step's advice stands on: pass this classifier's threshold, and be accepted."""

    classifier: Fitted
    threshold: float  # in log-odds
    guarantee: int
    # Under limited places: the rows of everyone who competed, and how many reached the threshold.
    rivals: Floats | None = None
    rank: int = 0
    by_cut_off: bool = False  # whether the threshold is whatever the classifier's own cut-off is
    binding: bool = True  # reasons are not: they earn no guarantee, and cannot be broken

    def threshold_under(self, classifier: Fitted) -> float:
        """The same threshold for another classifier, so that rescaling breaks no promise."""
        if self.by_cut_off:
            return classifier.cut_off
        if self.rivals is None:
            return self.threshold
        return float(np.partition(classifier.score(self.rivals), -self.rank)[-self.rank])


class Claims(Protocol):
    """What settlement reads of the moves under way: one entry for each."""

    @property
    def people(self) -> Ints: ...
    @property
    def entries(self) -> Ints: ...
    @property
    def given(self) -> Ints: ...
    @property
    def whole(self) -> Mask: ...
    def finished(self, step: int) -> Mask: ...


class Promises(PerPerson):
    """The promises on which someone is still acting, by the step at which they were made."""

    let_down: Mask  # their latest promise was broken, and they have not been accepted since

    _FRESH: ClassVar[dict[str, Any]] = {"let_down": False}

    def __init__(self, ledger: Ledger, spoilable: bool) -> None:
        """`spoilable`: whether this world has circumstances that can undo a whole move."""
        self._spoilable = spoilable
        self._ledger = ledger
        self.by_step: dict[int, Promise] = {}

    def each(self, given: Ints, among: Mask | bool = True) -> Iterator[tuple[Promise, Mask]]:
        """Each promise behind moves that were advised at the steps `given`, with its moves."""
        among = np.broadcast_to(among, given.shape)
        for step in np.unique(given[among]).tolist():
            yield self.by_step[step], among & (given == step)

    def bars(self, promise: Promise, entries: Ints) -> Floats:
        """The score that each was asked to beat, where people have bars of their own."""
        return np.where(entries == NO_ENTRY, promise.threshold, self._ledger["threshold"][entries])

    def fulfilled(self, moves: Claims, rows_of: Callable[[Ints], Floats], step: int) -> Mask:
        """The finished moves that end where the advising classifier would accept them."""
        fulfilled = np.zeros(len(moves.people), dtype=bool)
        for promise, these in self.each(moves.given, moves.finished(step)):
            scores = promise.classifier.score(rows_of(moves.people[these]))
            fulfilled[these] = scores > self.bars(promise, moves.entries[these])
        return fulfilled

    def guarantees(self, moves: Claims, fulfilled: Mask) -> Iterator[tuple[Ints, int]]:
        """Those who have just earned a guarantee, and its last step. Copying a peer earns none."""
        for promise, these in self.each(moves.given, fulfilled & (moves.entries != NO_ENTRY)):
            if promise.binding:
                yield moves.people[these], int(moves.given[these][0]) + promise.guarantee

    def outcomes(
        self,
        moves: Claims,
        fulfilled: Mask,
        accepted: Mask,
        scores: Floats,
        classifier: Fitted,
        step: int,
    ) -> Ints:
        """How each move stands after a decision. `accepted` and `scores` are everyone's."""
        finished = moves.finished(step)
        accepted = accepted[moves.people]
        model_changed = np.zeros(len(finished), dtype=bool)
        for promise, broken in self.each(moves.given, fulfilled & ~accepted):
            if promise.classifier is not classifier:
                threshold = promise.threshold_under(classifier)
                own = self.bars(promise, moves.entries[broken]) - promise.threshold
                model_changed[broken] = scores[moves.people[broken]] <= threshold + own
        unbound = [given for given, promise in self.by_step.items() if not promise.binding]
        first_that_holds = {
            Outcome.accepted_early: ~finished & accepted,
            Outcome.open: ~finished,
            Outcome.reasons_followed: np.isin(moves.given, unbound),
            Outcome.circumstances_changed: ~fulfilled & moves.whole & self._spoilable,
            Outcome.fell_short: ~fulfilled,
            Outcome.kept: accepted,
            Outcome.model_changed: model_changed,
        }
        return np.select([*first_that_holds.values()], [*first_that_holds], Outcome.bar_raised)

    def settle(self, moves: Claims, outcomes: Ints, accepted: Mask, step: int) -> None:
        """Enter each outcome that is not `open`. Advice from a peer was no promise."""
        due = (outcomes != Outcome.open) & (moves.entries != NO_ENTRY)
        people = moves.people[due]
        self._ledger.settle(moves.entries[due], outcomes[due], accepted[people], step)
        self.let_down[people] = np.isin(outcomes[due], BROKEN)

    def forget(self, moves: Claims, accepted: Mask) -> None:
        """Drop the promises that none of `moves` stands on, and the grievances of the accepted."""
        self.by_step = {step: self.by_step[step] for step in np.unique(moves.given).tolist()}
        self.let_down &= ~accepted
