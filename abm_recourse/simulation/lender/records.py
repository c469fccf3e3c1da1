"""What the institution has on file, and so can train on."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from abm_recourse.arrays import Floats, Ints
from abm_recourse.data.features.schema import rows_differ
from abm_recourse.simulation.config.policy import Policy
from abm_recourse.simulation.lender.decisions import Decisions
from abm_recourse.simulation.people.people import People
from abm_recourse.simulation.per_person import SharedRows, extended
from abm_recourse.streams import Streams

_NO_LABEL = -1


class _Folder(NamedTuple):
    step: int  # when waiting records become usable, or when replaced ones were last in force
    people: Ints
    rows: Floats | SharedRows
    labels: Ints
    chances: Floats
    copy_of: Ints | int = -1  # the row of the data that each equals


class Usable(NamedTuple):
    rows: Floats
    labels: Ints
    people: Ints  # whose record each is
    chances: Floats  # with which each got on file: below 1 only by exploring


def _memory(policy: Policy) -> float:
    """For how many steps a record that has been replaced is still trained on."""
    return np.inf if policy.train_on == "history" else policy.window or 0


class Records:
    """A record is a row with its label. A new one is filed when a person has changed."""

    def __init__(self, people: People, streams: Streams, policies: Iterable[Policy]) -> None:
        """A record that has been replaced is kept for as long as any of `policies` could use it."""
        self._streams = streams
        self._kept_for = max(map(_memory, policies))
        self._rows = SharedRows(people.first_rows)
        self._rows.append(people.rows_of(people.here), people.unchanged_from(people.here))
        hidden = people.held_out | people.no_outcome
        self._labels = np.where(hidden, _NO_LABEL, people.labels).astype(np.int16)
        self._chances: Floats = np.ones(len(people), dtype=np.float32)
        self._revision = people.revision.copy()  # of each person's row, when it was last seen
        self._confirmed = np.zeros(len(people), dtype=np.int32)  # the last step that it was current
        self._news = False
        self._waiting: list[_Folder] = []
        self._replaced: list[_Folder] = []

    def update(self, people: People, decisions: Decisions, step: int, policy: Policy) -> None:
        """File what has changed about those whom the policy lets the lender see."""
        self._kept_for = max(self._kept_for, _memory(policy))  # it may have been changed by hand
        if entrants := len(people) - len(self._rows):
            self._rows.grow(entrants)
            self._labels = extended(self._labels, np.full(entrants, _NO_LABEL))
            self._chances = extended(self._chances, np.ones(entrants))
            self._revision = extended(self._revision, np.zeros(entrants))
            self._confirmed = extended(self._confirmed, np.zeros(entrants))
        hidden = people.held_out | people.no_outcome
        if policy.labels_for == "accepted":
            hidden |= ~decisions.accepted
        visible = people.observed[~hidden[people.observed]]
        new = visible[people.revision[visible] != self._revision[visible]]
        self._revision[new] = people.revision[new]
        # A queue, so that a shorter delay does not let a newer record overtake an older one.
        usable_from = step + policy.label_delay
        by_luck = decisions.explored[new] & (policy.labels_for == "accepted")
        chances = np.where(by_luck, policy.explore, 1)
        rows, copy_of = SharedRows(people.first_rows), people.unchanged_from(new)
        rows.append(people.rows_of(new), copy_of)
        self._waiting.append(_Folder(usable_from, new, rows, people.labels[new], chances, copy_of))
        for waiting in self._waiting:  # an outdated record stands in only if it has not lapsed
            hidden[waiting.people] |= self._confirmed[waiting.people] < step - 1
        self._confirmed[visible[~hidden[visible]]] = step
        while self._waiting and self._waiting[0].step <= step:
            self._file(self._waiting.pop(0), step)
        self._replaced = [old for old in self._replaced if old.step > step - self._kept_for]

    def take_news(self) -> bool:
        """Whether any record has become usable since this was last asked."""
        news, self._news = self._news, False
        return news

    def _file(self, folder: _Folder, step: int) -> None:
        self._news |= len(folder.people) > 0
        if self._kept_for:
            self._set_aside(folder, step)
        self._rows.put(folder.people, folder.rows[:], folder.copy_of)
        self._labels[folder.people] = folder.labels
        self._chances[folder.people] = folder.chances
        self._confirmed[folder.people] = step

    def _set_aside(self, folder: _Folder, step: int) -> None:
        """Keep the records that `folder` is about to replace."""
        rows = self._rows[folder.people]
        labels = self._labels[folder.people]
        differs = rows_differ(rows, folder.rows[:]) | (labels != folder.labels)
        differs &= labels != _NO_LABEL
        until = np.minimum(self._confirmed[folder.people], step - 1)
        for last in np.unique(until[differs]).tolist():
            old = differs & (until == last)
            whose = folder.people[old]
            self._replaced.append(
                _Folder(last, whose, rows[old], labels[old], self._chances[whose])
            )

    def usable(self, step: int, policy: Policy, most: int | None) -> Usable:
        """The records to train on. Past `most`, those of a lasting sample of people."""
        since = step - policy.window if policy.window else -np.inf
        current = np.flatnonzero((self._labels != _NO_LABEL) & (self._confirmed > since))
        older = [old for old in self._replaced if old.step > step - _memory(policy)]
        owners = np.concatenate([current, *(old.people for old in older)])
        chosen = self._streams.sample("training", owners, most or len(owners))
        # Only the chosen rows are copied, folder by folder.
        offsets = np.cumsum([len(current), *(len(old.people) for old in older)])[:-1]
        among_current, *among_older = np.split(chosen, np.searchsorted(chosen, offsets))
        rows = [self._rows[current[among_current]]]
        labels = [self._labels[current[among_current]]]
        chances = [self._chances[current[among_current]]]
        for old, positions, offset in zip(older, among_older, offsets, strict=True):
            rows.append(old.rows[positions - offset])
            labels.append(old.labels[positions - offset])
            chances.append(old.chances[positions - offset])
        return Usable(
            np.concatenate(rows),
            np.concatenate(labels, dtype=np.int64),
            owners[chosen],
            np.concatenate(chances, dtype=float),
        )
