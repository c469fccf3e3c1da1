"""The lender's world: applications, the book of loans, and the funnel from a decline to a loan."""

import numpy as np

from abm_recourse.data.dataset import Dataset
from abm_recourse.generators.base import FOUND
from abm_recourse.simulation.config.scenario import Scenario
from abm_recourse.simulation.measures.measure import Measure, Metric, Values, ratio
from abm_recourse.simulation.measures.money import by_group, group_suffixes, groups_if_loans
from abm_recourse.simulation.measures.snapshot import Snapshot
from abm_recourse.simulation.measures.tallies import FunnelStage
from abm_recourse.simulation.promises.ledger import NO_ENTRY

_APPLICATIONS = (
    Metric(
        "applications", "Applications", "count", "How many applied at this step, anew or again."
    ),
    Metric(
        "first_accept_rate",
        "Approval rate of first applications",
        "share",
        "The share approved, of those who applied for the first time at this step.",
    ),
)


def _applications(now: Snapshot) -> Values:
    people, decisions = now.world.people, now.world.institution.decisions
    first = decisions.accepted[people.applying[decisions.first_time]]
    return {
        "applications": len(people.applying) if now.events.step else 0,
        "first_accept_rate": ratio(first.sum(), len(first)),
    }


_BOOK = (
    Metric("booked", "Loans booked", "count", "How many loans have been made so far."),
    Metric("lent", "Amount lent", "money", "The amount of all the loans so far."),
    Metric(
        "book_bad_rate",
        "Bad rate of the book",
        "share",
        "The share of all the loans so far that are expected to default.",
    ),
)


def _bookings(now: Snapshot) -> Values:
    loans = now.acceptances
    groups = now.world.people.groups[loans.people]
    each = {"booked": np.ones(len(groups)), "lent": loans.amounts, "bad": 1 - loans.good}
    sums = [by_group(now, name, groups, x) for name, x in each.items() if now.events.step]
    return {name: value for part in sums for name, value in part.items()}


def _book(now: Snapshot) -> Values:
    values: Values = {}
    for suffix in group_suffixes(now.world.dataset):
        booked, lent, bad = (now.totals[name + suffix] for name in ("booked", "lent", "bad"))
        values |= {"booked" + suffix: booked, "lent" + suffix: lent}
        values["book_bad_rate" + suffix] = ratio(bad, booked)
    return values


_STAGES = {
    FunnelStage.declined: ("Declined", "have been declined"),
    FunnelStage.offered: ("Offered advice", "of those were offered advice"),
    FunnelStage.advised: ("Given advice", "of those asked for advice, and could be given some"),
    FunnelStage.enrolled: ("Took it up", "of those took their advice up"),
    FunnelStage.completed: (
        "Completed it",
        "of those finished their move, or were approved on the way",
    ),
    FunnelStage.reapplied: ("Applied again", "of those have applied again"),
    FunnelStage.booked: ("Got a loan", "of those have a loan"),
}
FUNNEL = {
    stage.name: Metric(f"funnel_{stage.name}", title, "count", f"How many people {what}.")
    for stage, (title, what) in _STAGES.items()
}


def fill_funnel(now: Snapshot) -> None:
    """With one step's events, in the order in which they happened."""
    world, funnel = now.world, now.tallies.funnel
    applicants = world.people.applying
    funnel.reach(
        applicants[~world.institution.decisions.accepted[applicants]], FunnelStage.declined
    )
    funnel.reach(applicants, FunnelStage.reapplied, after=FunnelStage.completed)
    loans = now.acceptances
    funnel.reach(now.events.accepted_early, FunnelStage.completed)
    funnel.reach(loans.people, FunnelStage.booked, after=FunnelStage.completed)
    won = funnel.stages[loans.people] >= FunnelStage.enrolled
    funnel.loans.append(
        np.column_stack([loans.people[won], 1 - loans.good[won], loans.profits[won]])
    )
    funnel.reach(now.events.offered, FunnelStage.offered)
    if advising := now.events.advising:
        found = advising.entries[world.ledger["reason"][advising.entries] == FOUND]
        funnel.reach(world.ledger["person"][found], FunnelStage.advised)
        funnel.reach(advising.takers, FunnelStage.enrolled)
    moves = world.moves.underway
    made = moves.finished(now.events.step + 1) & (moves.entries != NO_ENTRY)
    funnel.reach(moves.people[made], FunnelStage.completed)


def _funnel(now: Snapshot) -> Values:
    values: Values = {}
    for stage in FunnelStage:
        counts = now.tallies.funnel.counts(stage)
        values |= by_group(now, FUNNEL[stage.name].name, np.arange(len(counts)), counts * 1.0)
    return values


def _if_loans(config: Scenario, dataset: Dataset) -> tuple[str, ...]:
    return ("",) if config.loans else ()


def always_recorded(config: Scenario, dataset: Dataset) -> list[str]:
    """What `Results.funnel` reads."""
    names = ("booked", *(metric.name for metric in FUNNEL.values()))
    return [name + suffix for suffix in groups_if_loans(config, dataset) for name in names]


MEASURES = (
    Measure(_applications, _APPLICATIONS, _if_loans),
    Measure(_book, _BOOK, groups_if_loans, _bookings),
    Measure(_funnel, tuple(FUNNEL.values()), groups_if_loans),
)
