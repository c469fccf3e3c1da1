"""What people and the institution did in a step."""

import numpy as np

from abm_recourse.arrays import Mask
from abm_recourse.generators.base import FOUND
from abm_recourse.simulation.measures.measure import Measure, Metric, Values, ratio
from abm_recourse.simulation.measures.snapshot import Snapshot
from abm_recourse.simulation.per_person import NEVER


def _count(name: str, title: str, what: str) -> Metric:
    return Metric(name, title, "count", f"How many {what} at this step.")


ACCEPT_RATE = Metric(
    "accept_rate", "Acceptance rate", "share", "The share of people accepted at this step."
)
_ACTIVITY = (
    Metric("people", "People", "count", "How many people are present."),
    ACCEPT_RATE,
    _count("requested", "Requests for advice", "people asked for advice"),
    _count("advised", "People advised", "requests were answered with advice"),
    _count("applied", "People who took the advice", "people began to act on advice"),
    _count("copied", "People who copied a peer", "people began to act on someone else's advice"),
    _count("honoured", "Guarantees honoured", "people were accepted under a guarantee"),
    Metric("retrained", "Retrained", "count", "1 if the model was retrained at this step."),
    Metric(
        "share_acted",
        "Share who have acted",
        "share",
        "Of the people ever rejected, the share who have acted on advice.",
    ),
)


def ever_rejected(now: Snapshot) -> Mask:
    """Leaving out those who are not allowed to act."""
    rejected = now.world.institution.decisions.first_rejected != NEVER
    return np.asarray(rejected & now.world.people.may_act)


def _activity(now: Snapshot) -> Values:
    world = now.world
    decisions = world.institution.decisions
    advising = now.events.advising
    reasons = world.ledger["reason"][advising.entries] if advising else np.empty(0)
    acted = np.count_nonzero(world.moves.acted)
    return {
        "people": int(np.count_nonzero(world.people.present)),
        "accept_rate": ratio(np.count_nonzero(now.accepted), decisions.judged),
        "requested": len(reasons),
        "advised": int(np.count_nonzero(reasons == FOUND)),
        "applied": advising.applied if advising else 0,
        "copied": now.events.copied,
        "honoured": decisions.honoured,
        "retrained": int(now.events.retrained),
        "share_acted": ratio(acted, np.count_nonzero(ever_rejected(now)) or 1),
    }


_BAD_RATE = Metric(
    "bad_rate",
    "Bad rate",
    "share",
    "The share of the people accepted at this step who are expected to have a bad outcome.",
)


def _bad_rate(now: Snapshot) -> Values:
    counted = now.accepted & now.at_decision.counted
    return {"bad_rate": 1 - ratio(now.at_decision.good @ counted, np.count_nonzero(counted))}


MEASURES = (Measure(_activity, _ACTIVITY), Measure(_bad_rate, (_BAD_RATE,)))
