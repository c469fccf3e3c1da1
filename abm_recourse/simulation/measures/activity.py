"""What people and the institution did in a step."""

import numpy as np

from abm_recourse.generators.base import FOUND
from abm_recourse.simulation.measures.measure import Measure, Metric, Values, ratio
from abm_recourse.simulation.measures.snapshot import Snapshot


def _count(name: str, title: str, what: str) -> Metric:
    return Metric(name, title, "count", f"How many {what} at this step.")


ACCEPT_RATE = Metric(
    "accept_rate", "Acceptance rate", "share", "The share accepted, of those judged at this step."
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


def _activity(now: Snapshot) -> Values:
    world = now.world
    decisions = world.institution.decisions
    advising = now.events.advising
    reasons = world.ledger["reason"][advising.entries] if advising else np.empty(0)
    acted = np.count_nonzero(world.moves.acted)
    return {
        "people": len(world.people.here),
        "accept_rate": ratio(len(now.acceptances.people), decisions.judged),
        "requested": len(reasons),
        "advised": int(np.count_nonzero(reasons == FOUND)),
        "applied": len(advising.takers) if advising else 0,
        "copied": now.events.copied,
        "honoured": decisions.honoured,
        "retrained": int(now.events.retrained),
        "share_acted": ratio(acted, sum(x.sum() for x in now.waits) or 1),
    }


_BAD_RATE = Metric(
    "bad_rate",
    "Bad rate",
    "share",
    "The share of the people accepted at this step who are expected to have a bad outcome.",
)


def _bad_rate(now: Snapshot) -> Values:
    counted = now.acceptances.counted
    return {"bad_rate": 1 - ratio(now.acceptances.good @ counted, np.count_nonzero(counted))}


MEASURES = (Measure(_activity, _ACTIVITY), Measure(_bad_rate, (_BAD_RATE,)))
