"""Metrics that compare a world with its control, and so exist only as effects."""

from typing import Any

import numpy as np
from scipy.special import expit

from abm_recourse.arrays import Mask
from abm_recourse.metrics.kernel import mmd
from abm_recourse.simulation.measures.classifier import BANDWIDTH
from abm_recourse.simulation.measures.measure import Metric, Values, ratio
from abm_recourse.simulation.measures.snapshot import Snapshot

METRICS = (
    Metric(
        "twin_disagreement",
        "Decisions changed by recourse",
        "share",
        "The share of the original applicants decided differently by the models trained with and "
        "without recourse.",
        signed=False,
    ),
    Metric(
        "twin_mmd",
        "Scores changed by recourse",
        "",
        "How far apart the scores of the models trained with and without recourse are (MMD).",
        signed=False,
    ),
    Metric(
        "twin_tightening",
        "Tightening of the model",
        "share",
        "The share of the original applicants whom the model accepts without recourse and rejects "
        "with it, less the reverse. Below 0, recourse has loosened the model.",
    ),
    Metric(
        "swap_in",
        "Accepted only with recourse",
        "share",
        "The share of people who are accepted with recourse, and would be rejected without.",
        signed=False,
    ),
    Metric(
        "swap_out",
        "Rejected only with recourse",
        "share",
        "The share of people who are rejected with recourse, and would be accepted without.",
        signed=False,
    ),
    Metric(
        "extra_bad_rate",
        "Bad rate of the extra loans",
        "share",
        "The share expected to default, of the loans to people who took advice up and would have "
        "had none without it. At the last step only.",
        signed=False,
    ),
    Metric(
        "extra_profit",
        "Profit on the extra loans",
        "money",
        "What those loans earn, before the cost of the programme. At the last step only.",
    ),
)

Trace = dict[str, Any]


def trace(now: Snapshot) -> Trace:
    """What one world keeps of a step for the comparison, since twins run apart."""
    decisions = now.world.institution.decisions
    judged = decisions.last_judged == now.events.step
    ends_lending = now.events.last and now.world.config.loans is not None
    return {
        "people": len(now.scores),
        "accepted": _packed(now.would_accept(now.scores)),  # of the step-0 rows
        "probability": expit(now.scores[now.panel.first]),
        "judged_now": _packed(judged),
        "accepted_now": _packed(judged & decisions.accepted),
        "booked": _packed(decisions.accepted) if ends_lending else b"",
        "advised_loans": np.vstack(now.tallies.funnel.loans).tobytes() if ends_lending else b"",
    }


def _packed(mask: Mask) -> bytes:
    return np.packbits(mask).tobytes()


def _both(ours: Trace, control: Trace, key: str) -> tuple[Mask, Mask]:
    """Two masks, for the people whom both worlds have had."""
    size = min(len(ours[key]), len(control[key]))
    first, second = (np.unpackbits(np.frombuffer(x[key], np.uint8, size)) for x in (ours, control))
    return first.view(bool), second.view(bool)


def _extra_loans(ours: Trace, control: Trace) -> Values:
    if not (ours.get("booked") and control.get("booked")):
        return {"extra_bad_rate": np.nan, "extra_profit": np.nan}
    people, bad, profits = np.frombuffer(ours["advised_loans"]).reshape(-1, 3).T
    anyway = np.flatnonzero(np.unpackbits(np.frombuffer(control["booked"], np.uint8)))
    extra = ~np.isin(people.astype(int), anyway)
    return {
        "extra_bad_rate": ratio(bad[extra].sum(), extra.sum()),
        "extra_profit": float(profits[extra].sum()),
    }


def compare(ours: Trace, control: Trace) -> Values:
    """A value for each of METRICS."""
    we_accept, control_accepts = _both(ours, control, "accepted")
    tightened = np.count_nonzero(control_accepts & ~we_accept)
    loosened = np.count_nonzero(we_accept & ~control_accepts)
    in_both = np.logical_and(*_both(ours, control, "judged_now"))
    with_recourse, without = (mask[in_both] for mask in _both(ours, control, "accepted_now"))
    return _extra_loans(ours, control) | {
        "twin_disagreement": (tightened + loosened) / ours["people"],
        "twin_mmd": mmd(ours["probability"], control["probability"], BANDWIDTH),
        "twin_tightening": (tightened - loosened) / ours["people"],
        "swap_in": ratio(np.count_nonzero(with_recourse & ~without), len(without)),
        "swap_out": ratio(np.count_nonzero(without & ~with_recourse), len(without)),
    }
