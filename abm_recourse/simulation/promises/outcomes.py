"""The ways in which a request for advice can end, and how every view words them."""

from enum import IntEnum
from typing import NamedTuple


class Outcome(IntEnum):
    fell_short = 0
    kept = 1
    model_changed = 2
    bar_raised = 3
    no_advice = 4
    declined = 5
    abandoned = 6
    accepted_early = 7
    left = 8
    open = 9
    circumstances_changed = 10
    reasons_followed = 11


# How a move can end once it has been made. The first four can happen in any world.
COMPLETED = (
    Outcome.kept,
    Outcome.fell_short,
    Outcome.model_changed,
    Outcome.bar_raised,
    Outcome.circumstances_changed,
    Outcome.reasons_followed,
)
BROKEN = (Outcome.model_changed, Outcome.bar_raised)


class OutcomeWording(NamedTuple):
    title: str
    story: str  # follows "They"


# In the order in which a reader should meet them.
OUTCOMES = {
    Outcome.kept: OutcomeWording("Promise kept", "acted on the advice, and were accepted"),
    Outcome.model_changed: OutcomeWording(
        "Broken by retraining",
        "did all that was asked, but were rejected because the model had changed",
    ),
    Outcome.bar_raised: OutcomeWording(
        "Broken by a higher bar",
        "did all that was asked, but were rejected because the bar had risen",
    ),
    Outcome.circumstances_changed: OutcomeWording(
        "Circumstances changed",
        "did all that was asked, but other changes in their lives had undone it",
    ),
    Outcome.fell_short: OutcomeWording(
        "Fell short", "acted on the advice, but did not reach what was asked"
    ),
    Outcome.reasons_followed: OutcomeWording(
        "Reasons followed", "acted on the reasons for their rejection, which promised nothing"
    ),
    Outcome.declined: OutcomeWording("Did not act", "did not act on the advice"),
    Outcome.abandoned: OutcomeWording("Gave up", "gave up on the way"),
    Outcome.accepted_early: OutcomeWording(
        "Accepted early", "were accepted before the change was complete"
    ),
    Outcome.no_advice: OutcomeWording("No advice found", "were given no advice"),
    Outcome.left: OutcomeWording("Left", "left before the next decision"),
    Outcome.open: OutcomeWording("Still open", "have had no decision on their move yet"),
}
