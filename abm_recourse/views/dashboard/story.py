"""One person's requests: what they were told, what they did, and what came of it."""

from typing import NamedTuple

import numpy as np

from abm_recourse.arrays import Floats, Ints
from abm_recourse.data.features.schema import changed
from abm_recourse.data.features.titles import level_title
from abm_recourse.simulation.model import RecourseModel
from abm_recourse.simulation.promises.outcomes import BROKEN, OUTCOMES, Outcome
from abm_recourse.studies import words
from abm_recourse.studies.period import Period
from abm_recourse.views.dashboard.run import Run

_MOST_EPISODES = 20


class Change(NamedTuple):
    feature: str
    values: list[str]  # what the person had, was told and reached
    is_number: bool


class Episode(NamedTuple):
    step: int
    changes: list[Change]
    ending: str
    state: str  # the one whose colour it takes


def episodes(model: RecourseModel, person: int) -> list[Episode]:
    """The latest requests, newest first."""
    entries = np.flatnonzero(model.ledger["person"] == person)
    return [_episode(model, entry) for entry in entries[::-1][:_MOST_EPISODES].tolist()]


def _episode(model: RecourseModel, entry: int) -> Episode:
    ledger = model.ledger
    outcome, before = Outcome(ledger["outcome"][entry]), ledger["before"][entry]
    advised = before if ledger["reason"][entry] else ledger["advised"][entry]
    unsettled = outcome == Outcome.open
    after = model.people.rows[ledger["person"][entry]] if unsettled else ledger["after"][entry]
    changes = [
        _change(model, f, np.array([before[f], advised[f], after[f]]))
        for f in np.flatnonzero(changed(before, advised)).tolist()
    ]
    verdict = "accepted" if ledger["accepted"][entry] else "rejected"
    wording = OUTCOMES[outcome]
    settled_later = ledger["settled"][entry] > ledger["step"][entry]
    when = (
        f" in {Period(model.config.period).one} {ledger['settled'][entry]}" if settled_later else ""
    )
    ending = f"{wording.title}{when}. They {wording.story}."
    if outcome in (Outcome.fell_short, Outcome.reasons_followed):
        ending += f" They were {verdict}."
    state = "moving" if unsettled else "broken" if outcome in BROKEN else verdict
    return Episode(int(ledger["step"][entry]), changes, ending, state)


def _change(model: RecourseModel, feature: int, values: Floats) -> Change:
    """In the user's units, with enough figures to show that the advice is a change."""
    schema = model.dataset.schema
    if schema.numeric[feature]:
        return Change(schema.names[feature], words.values(*values.tolist()), is_number=True)
    titles = [level_title(model.config.data.name, schema.value(feature, x)) for x in values]
    return Change(schema.names[feature], titles, is_number=False)


def since_then(model: RecourseModel, person: int) -> str:
    """What happened after their latest request ended, if that turned the decision round."""
    ledger, decisions = model.ledger, model.institution.decisions
    entries = np.flatnonzero(ledger["person"] == person)
    if not len(entries) or not model.people.present[person]:
        return ""
    entry, accepted = entries[-1], decisions.accepted[person]
    if ledger["outcome"][entry] == Outcome.open or ledger["accepted"][entry] == accepted:
        return ""
    if accepted:
        turn = "Since then, they have been accepted."
    else:
        first = model.now - decisions.rejections[person] + 1
        turn = f"Since {Period(model.config.period).one} {first}, they have been rejected again."
    if not accepted and ledger["settled"][entry] <= decisions.guaranteed_until[person] < model.now:
        return f"{turn} Their guarantee has run out."
    if changed(ledger["after"][entry], model.people.rows[person]).any():
        return f"{turn} Their own figures have changed."
    return f"{turn} Their figures are the same, so the lender's model or bar has moved."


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
    """Whom to follow by default: of the first to act, the one with furthest to go."""
    ledger = run.world.ledger
    idle = np.isin(ledger["outcome"], (Outcome.declined, Outcome.no_advice))
    hidden = ~np.isin(ledger["person"], run.shown())
    order = np.lexsort((-ledger["cost"], ledger["step"], hidden, idle))
    return int(ledger["person"][order[0]]) if len(order) else None
