"""One person's requests: what they were told, what they did, and what came of it."""

from typing import NamedTuple

import numpy as np

from abm_recourse.arrays import Floats, Ints
from abm_recourse.data.schema import Schema, changed
from abm_recourse.simulation.model import RecourseModel
from abm_recourse.simulation.promises.outcomes import BROKEN, OUTCOMES, Outcome
from abm_recourse.studies import words
from abm_recourse.studies.period import Period
from abm_recourse.views.dashboard.run import Run

_MOST_EPISODES = 20


class Episode(NamedTuple):
    step: int
    changes: list[tuple[str, ...]]  # a feature, with what the person had, was told and reached
    ending: str
    state: str  # the one whose colour it takes


def episodes(model: RecourseModel, person: int) -> list[Episode]:
    """The latest requests, newest first."""
    entries = np.flatnonzero(model.ledger["person"] == person)
    return [_episode(model, entry) for entry in entries[::-1][:_MOST_EPISODES].tolist()]


def _episode(model: RecourseModel, entry: int) -> Episode:
    ledger, schema = model.ledger, model.dataset.schema
    outcome, before = Outcome(ledger["outcome"][entry]), ledger["before"][entry]
    advised = before if ledger["reason"][entry] else ledger["advised"][entry]
    unsettled = outcome == Outcome.open
    after = model.people.rows[ledger["person"][entry]] if unsettled else ledger["after"][entry]
    changes = [
        (schema.names[f], *_written(schema, f, np.array([before[f], advised[f], after[f]])))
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


def _written(schema: Schema, feature: int, values: Floats) -> list[str]:
    """In the user's units, with enough figures to show that the advice is a change."""
    if schema.features[feature].levels:
        return [str(schema.value(feature, value)) for value in values]
    return words.values(*values.tolist())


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
