"""The lender's decisions so far, person by person."""

from typing import Any, ClassVar

import numpy as np

from abm_recourse.arrays import Floats, Ints, Mask
from abm_recourse.simulation.per_person import NEVER, PerPerson

_LAST_STEP = np.iinfo(np.int32).max


class Decisions(PerPerson):
    """Step 0 has scores and decisions, but counts as nobody's rejection."""

    accepted: Mask  # at their latest decision
    explored: Mask  # that one was a rejection, but for exploring
    scores: Floats  # likewise, in log-odds
    last_judged: Ints
    rejections: Ints  # in a row
    first_rejected: Ints
    first_accepted: Ints  # after having been rejected
    guaranteed_until: Ints

    _FRESH: ClassVar[dict[str, Any]] = {
        "accepted": False,
        "explored": False,
        "scores": np.nan,
        "last_judged": NEVER,
        "rejections": np.int16(0),
        "first_rejected": NEVER,
        "first_accepted": NEVER,
        "guaranteed_until": np.int32(NEVER),
    }

    # Of the latest round of decisions.
    threshold = 0.0  # in log-odds
    offsets: Floats | None = None  # by applicant, how far above it their own bar was, if any's was
    judged = 0
    crowd = 1  # how many were judged in the latest round that had anybody
    first_time: Mask  # by applicant: whether it was their first
    honoured = 0  # accepted only through a guarantee

    def guarantee(self, people: Ints, until: int) -> None:
        self.guaranteed_until[people] = min(until, _LAST_STEP)

    def set_bars(self, people: Ints, bars: Floats | float) -> None:
        """Of bars that differ, the median is the threshold."""
        each = np.atleast_1d(bars)
        self.offsets = None
        if len(each):
            self.threshold = float(np.sort(each)[len(each) // 2])
        if (each != self.threshold).any():
            self.offsets = np.where(each == self.threshold, 0, each - self.threshold)[
                people.argsort()
            ]

    def enter(self, people: Ints, accepted: Mask, explored: Mask, honoured: int) -> None:
        self.accepted[people] = accepted | explored
        self.explored[people] = explored
        self.judged = len(people)
        self.crowd = len(people) or self.crowd
        self.honoured = honoured

    def add_to_history(self, applicants: Ints, step: int) -> None:
        self.first_time = self.last_judged[applicants] == NEVER
        self.last_judged[applicants] = step
        if step == 0:
            return
        accepted = self.accepted[applicants]
        rejected = applicants[~accepted]
        returned = applicants[accepted & (self.rejections[applicants] > 0)]
        self.rejections[returned] = 0
        self.rejections[rejected] += 1
        self.first_accepted[returned[self.first_accepted[returned] == NEVER]] = step
        self.first_rejected[rejected[self.first_rejected[rejected] == NEVER]] = step
