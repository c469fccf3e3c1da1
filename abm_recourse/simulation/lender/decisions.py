"""The lender's decisions so far, person by person."""

from typing import Any, ClassVar

import numpy as np

from abm_recourse.arrays import Floats, Ints, Mask
from abm_recourse.simulation.per_person import NEVER, PerPerson

_LAST_STEP = np.iinfo(np.int32).max


class Decisions(PerPerson):
    """Step 0 has scores and decisions, but counts as nobody's rejection."""

    accepted: Mask  # at their latest decision
    scores: Floats  # likewise, in log-odds
    last_judged: Ints
    rejections: Ints  # in a row
    first_rejected: Ints
    first_accepted: Ints  # after having been rejected
    guaranteed_until: Ints

    _FRESH: ClassVar[dict[str, Any]] = {
        "accepted": False,
        "scores": np.nan,
        "last_judged": NEVER,
        "rejections": np.int16(0),
        "first_rejected": NEVER,
        "first_accepted": NEVER,
        "guaranteed_until": np.int32(NEVER),
    }

    # Of the latest round of decisions.
    threshold = 0.0  # in log-odds
    judged = 0
    first_time: Mask  # by applicant: whether it was their first
    honoured = 0  # accepted only through a guarantee

    def guarantee(self, people: Ints, until: int) -> None:
        self.guaranteed_until[people] = min(until, _LAST_STEP)

    def enter(self, people: Ints, accepted: Mask, threshold: float, honoured: int) -> None:
        self.accepted[people] = accepted
        self.threshold = threshold
        self.judged = len(people)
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
