"""One person's requests: what they were told, what they did, and what came of it."""

from typing import Literal, NamedTuple

import numpy as np

from abm_recourse.arrays import Floats, Ints
from abm_recourse.data.features.schema import changed
from abm_recourse.simulation.model import RecourseModel
from abm_recourse.simulation.promises.outcomes import BROKEN, Outcome
from abm_recourse.views import words
from abm_recourse.views.dashboard.run import Run
from abm_recourse.views.level_titles import feature_title, titles_of_levels

_MOST_EPISODES = 20


class Change(NamedTuple):
    feature: str
    values: list[str]  # what the person had, was told and reached
    is_number: bool


class Episode(NamedTuple):
    step: int
    changes: list[Change]
    outcome: Outcome
    settled: int
    verdict: str  # at that step, where the outcome does not say it
    state: str  # the one whose colour it takes


class Turn(NamedTuple):
    """A decision that has turned round since the person's latest request ended."""

    rejected_since: int | None  # None if they are now accepted
    cause: Literal["guarantee", "person", "lender"]


def episodes(model: RecourseModel, person: int) -> list[Episode]:
    """The latest requests, newest first."""
    entries = np.flatnonzero(model.ledger["person"] == person)
    return [_episode(model, entry) for entry in entries[::-1][:_MOST_EPISODES].tolist()]


def _episode(model: RecourseModel, entry: int) -> Episode:
    ledger = model.ledger
    outcome, before = Outcome(ledger["outcome"][entry]), ledger["before"][entry]
    advised = before if ledger["reason"][entry] else ledger["advised"][entry]
    unsettled = outcome == Outcome.open
    after = model.people.rows_of(ledger["person"][entry]) if unsettled else ledger["after"][entry]
    changes = [
        _change(model, f, np.array([before[f], advised[f], after[f]]))
        for f in np.flatnonzero(changed(before, advised)).tolist()
    ]
    verdict = "accepted" if ledger["accepted"][entry] else "rejected"
    state = "moving" if unsettled else "broken" if outcome in BROKEN else verdict
    either_way = outcome in (Outcome.fell_short, Outcome.reasons_followed)
    step, settled = int(ledger["step"][entry]), int(ledger["settled"][entry])
    return Episode(step, changes, outcome, settled, verdict if either_way else "", state)


def _change(model: RecourseModel, feature: int, values: Floats) -> Change:
    """In the user's units, with enough figures to show that the advice is a change."""
    schema = model.dataset.schema
    about = schema.features[feature]
    if schema.numeric[feature]:
        return Change(feature_title(about), words.values(*values.tolist()), is_number=True)
    titles = titles_of_levels(about, model.config.data.name)
    levels = [titles.get(str(schema.value(feature, x)), "missing") for x in values]
    return Change(feature_title(about), levels, is_number=False)


def turn(model: RecourseModel, person: int) -> Turn | None:
    ledger, decisions = model.ledger, model.institution.decisions
    entries = np.flatnonzero(ledger["person"] == person)
    accepted, lends = decisions.accepted[person], model.config.loans is not None
    # Whoever has a loan is gone, and whoever has none was never accepted.
    if not len(entries) or not (accepted if lends else model.people.present[person]):
        return None
    entry = entries[-1]
    since = None if accepted else int(model.now - decisions.rejections[person] + 1)
    has_turned = (
        not ledger["accepted"][entry] if since is None else since > ledger["settled"][entry]
    )
    if ledger["outcome"][entry] == Outcome.open or not has_turned:
        return None
    if not accepted and ledger["settled"][entry] <= decisions.guaranteed_until[person] < model.now:
        return Turn(since, "guarantee")
    has_changed = changed(ledger["after"][entry], model.people.rows_of(person)).any()
    return Turn(since, "person" if has_changed else "lender")


def moved_on_hearsay(model: RecourseModel, person: int) -> bool:
    """Advice copied from a peer leaves no entry in the ledger."""
    on_record = model.ledger["spent"][model.ledger["person"] == person].sum()
    return bool(model.moves.spent[person] > on_record + 1e-9)


def with_outcome(run: Run, outcomes: tuple[Outcome, ...]) -> Ints:
    """People who have had one of these outcomes: those on the map, if there are any."""
    ledger = run.world.ledger
    people = np.unique(ledger["person"][np.isin(ledger["outcome"], outcomes)]).astype(np.int64)
    visible = np.intersect1d(people, run.shown())
    return visible if len(visible) else people


def protagonist(run: Run) -> int | None:
    """Whom to follow by default: of the first to act and stay, the one with furthest to go."""
    ledger = run.world.ledger
    idle = np.isin(ledger["outcome"], (Outcome.declined, Outcome.no_advice, Outcome.left))
    hidden = ~run.is_sampled(ledger["person"].astype(np.int64))
    order = np.lexsort((-ledger["cost"], ledger["step"], hidden, idle))
    return int(ledger["person"][order[0]]) if len(order) else None
