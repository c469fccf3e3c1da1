"""Who is present and who applies, with their rows and labels."""

from functools import partial
from typing import Any, ClassVar

import numpy as np

from abm_recourse.arrays import Floats, Ints, Mask
from abm_recourse.data.dataset import Dataset, Sample
from abm_recourse.data.features.calendar import aged, changes_with_time, rolled
from abm_recourse.data.features.schema import rows_differ
from abm_recourse.simulation.config.scenario import Scenario
from abm_recourse.simulation.people.drift import drifted
from abm_recourse.simulation.people.level import shared_level
from abm_recourse.simulation.people.natural import DRAWS, learned
from abm_recourse.simulation.people.true_chances import discounted
from abm_recourse.simulation.per_person import PerPerson, SharedRows
from abm_recourse.streams import Streams

_BIRTHDAYS = 1_200  # steps over which people's next whole units of age are spread
_BLOCK = 2**18  # people who pass into the next period at once, which bounds the memory for it


class People(PerPerson):
    _rows: Floats | SharedRows
    labels: Ints
    groups: Ints
    hidden: Floats
    luck: Floats
    held_out: Mask
    unadvised: SharedRows  # their row had they never acted; kept only where `keeps_unadvised`
    chances: Floats  # the true chance of the favourable label; NaN if it is unknown
    _unadvised_chances: Floats
    present: Mask  # still in play. In the closed world, they all apply in every step
    applying: Ints  # in the latest step, ascending
    no_outcome: Mask  # the file has none for them, so their label is simulated and no lender's
    revision: Ints  # 0 for a step-0 row; it rises whenever the row is replaced
    # The features that change naturally, one period ago, in `rows` and in `unadvised`.
    _previous: Floats
    _previous_unadvised: Floats

    _FRESH: ClassVar[dict[str, Any]] = {
        "present": True,
        "no_outcome": False,
        "revision": np.int32(1),
    }

    def __init__(
        self, config: Scenario, dataset: Dataset, held_out: Mask, streams: Streams
    ) -> None:
        self._dataset = dataset
        self._streams = streams
        self._data = config.data
        self._lends = config.loans is not None
        self._here: Ints | None = None
        self.label_rule = config.label_rule(dataset)
        truth = config.truth_for(dataset)
        self._real = truth.real_shares(dataset) if truth else np.ones(1)
        self._fresh = truth.luck == "fresh" if truth and truth.luck else self._lends
        self._rounds = 0  # of applications so far. Luck that one has seen is not drawn again
        self._unknown_odds = truth.unknown_odds if truth else 1.0
        self.keeps_unadvised = bool((self._real < 1).any())
        timelines = config.population.timelines(dataset, config.period)
        self._natural = self._level = None
        if timelines:
            self._natural = learned(dataset, timelines)
            self._level = shared_level(self._natural, timelines, dataset)
        self._drifted = np.zeros(len(dataset.schema.features))
        self.change_unasked = False  # whether rows have changed other than by moves
        self.version = 0  # rises whenever anyone's row, label or presence changes
        self.first_rows = dataset.people.rows
        self.unadvised = SharedRows(self.first_rows)
        count, width = self.first_rows.shape
        if self._lends:  # most applicants are copies of a row, and leave before they change
            self._rows = SharedRows(self.first_rows)
        else:  # with room for all who will come, as a copy of it would raise the peak memory
            self._rows = np.empty((count + config.entrants_in_all(), width))[:0]
        self._first_chances = self._plain_chances(dataset.people)
        self._add(dataset.people, held_out, self._first_chances)
        self.revision[:] = 0
        if dataset.unknown is not None:
            self.no_outcome[:] = dataset.unknown
            unknown = np.flatnonzero(dataset.unknown)
            self.labels[unknown] = self._fresh_labels(unknown)
        self.apply(self.here)

    def __len__(self) -> int:
        return len(self._rows)

    @property
    def rows(self) -> Floats:
        """Those of everyone who ever came. With loans it is a copy, so `rows_of` is quicker."""
        rows = np.asarray(self._rows).view()
        rows.flags.writeable = False  # scores and records would not hear of a change
        return rows

    def rows_of(self, who: Ints | int) -> Floats:
        if isinstance(self._rows, SharedRows):
            return self._rows[who]
        return np.asarray(self._rows.take(who, axis=0))

    @property
    def may_act(self) -> Mask:
        """Everyone, or all but those who are held out."""
        return ~self.held_out | self._data.holdout_acts

    @property
    def here(self) -> Ints:
        """The numbers of those present, ascending."""
        if self._here is None:
            self._here = np.flatnonzero(self.present)
        return self._here

    @property
    def observed(self) -> Ints:
        """Whom the lender and the measures see: a step's applicants, or else everyone present."""
        return self.applying if self._lends else self.here

    def as_observed(self, who: Ints) -> tuple[Floats, Ints]:
        """The rows and labels of some of those. An applicant's are as on their application."""
        if not self._lends:
            return self.rows_of(who), self.labels[who]
        rows, labels = self._applications
        at = np.searchsorted(self.applying, who)
        return rows.take(at, axis=0), labels[at]

    def apply(self, applicants: Ints) -> None:
        self.applying = applicants
        self._rounds += 1
        if self._lends:
            self._applications = self.rows_of(applicants), self.labels[applicants]
            self.version += 1

    def _plain_chances(self, sample: Sample) -> Floats:
        truth = self._dataset.truth
        return truth(sample.rows, sample.hidden) if truth else np.full(len(sample.rows), np.nan)

    def _add(self, sample: Sample, held_out: Mask, chances: Floats) -> None:
        newcomers = len(self) + np.arange(len(sample.rows))
        self.welcome(len(newcomers))
        self._here = None
        origins = self.origins(newcomers)
        copy_of = np.where(origins < len(self.first_rows), origins, -1)
        if isinstance(self._rows, SharedRows):
            self._rows.append(sample.rows, copy_of)
        else:
            self._append("_rows", sample.rows)
        self._append("labels", sample.labels.astype(np.int32))
        self._append("groups", sample.groups.astype(np.int32))
        self._append("hidden", sample.hidden)
        self._append("luck", sample.luck)
        self._append("held_out", held_out)
        self._append("chances", self._marked_down(newcomers, chances))
        if self.keeps_unadvised:
            self.unadvised.append(sample.rows, copy_of)
            self._append("_unadvised_chances", chances)
        if self._natural:
            self._append("_previous", self._natural.previous(sample.rows))
            if self.keeps_unadvised:
                self._append("_previous_unadvised", self._natural.previous(sample.rows))
        self.version += 1

    def admit(self, count: int) -> Ints:
        """Add entrants, as the drift so far has left them. Gives their numbers."""
        entrants = np.arange(len(self), len(self) + count)
        if self._dataset.draw:
            draws = self._streams.uniform("entrant", entrants)
            sample = self._dataset.draw(self._streams, entrants)
            self._add(sample, draws < float(self._data.holdout), self._plain_chances(sample))
        else:
            # A copy of a held-out person is held out too, or the test rows would be trained on.
            originals = self.origins(entrants)
            sample = Sample._make(x.take(originals, axis=0) for x in self._dataset.people)
            self._add(sample, self.held_out[originals], self._first_chances[originals])
            if not self._lends:  # a loan has an outcome, whatever the file knew of its row
                self.no_outcome[entrants] = self.no_outcome[originals]
            if len(redrawn := entrants[self.no_outcome[entrants] | self._fresh]):
                self.relabel(redrawn, self._fresh_labels(redrawn))
        self._shift(entrants, since=np.zeros_like(self._drifted))
        return entrants

    def origins(self, who: Ints) -> Ints:
        """The row of the data that each began as. An entrant who was drawn afresh is their own."""
        count = len(self._dataset.people.rows)
        origins = who.copy()
        if not self._dataset.draw and (copies := who >= count).any():
            origins[copies] = (self._streams.uniform("entrant", who[copies]) * count).astype(int)
        return origins

    def unchanged_from(self, who: Ints) -> Ints:
        """The row of the data that each still equals, or -1."""
        count = len(self._dataset.people.rows)
        origins = self.origins(who)
        return np.where((self.revision[who] == (who >= count)) & (origins < count), origins, -1)

    def _fresh_labels(self, who: Ints) -> Ints:
        """With new luck, that owes nothing to how the row's first owner turned out."""
        self.luck[who] = self._streams.uniform("fresh luck", who, self._rounds)
        return self._true_labels(who)

    def _true_labels(self, who: Ints) -> Ints:
        good = int(self._dataset.favourable.argmax())
        return np.where(self.luck[who] < self.chances[who], good, 1 - good)

    def _marked_down(self, who: Ints, chances: Floats) -> Floats:
        """Those who were never given a loan are worse than borrowers who look like them."""
        if self._dataset.unknown is None:
            return chances
        odds = np.where(self._dataset.unknown[self.origins(who)], self._unknown_odds, 1)
        return np.asarray(chances / (chances + odds * (1 - chances)))

    def remove(self, leavers: Ints) -> None:
        self.present[leavers] = False
        self._here = None
        self.version += 1

    def drift(self, amounts: dict[str, float]) -> None:
        """Add to the features of everyone present."""
        if not any(amounts.values()):
            return
        self.change_unasked = True
        before = self._drifted.copy()
        for name, amount in amounts.items():
            self._drifted[self._dataset.schema.index(name)] += amount
        self._shift(self.here, since=before)

    def pass_time(self, exempt: tuple[Ints, Mask], step: int) -> None:
        """Move everyone present on to the next period.

        `exempt` has the people on a move, and the features that each of them is working on.
        """
        schema = self._dataset.schema
        if not changes_with_time(schema) and not self._natural:
            return
        self.change_unasked = True
        held = np.zeros((len(self.here), self.first_rows.shape[1]), dtype=bool)
        held[np.searchsorted(self.here, exempt[0])] = exempt[1]
        for start in range(0, len(self.here), _BLOCK):
            people = self.here[start : start + _BLOCK]
            rows = rolled(schema, self.rows_of(people))
            unadvised = rows
            if self.keeps_unadvised:
                unadvised = rolled(schema, self.unadvised[people])
            observed = None
            if self._natural:
                exempted = held[start : start + _BLOCK]
                rows, unadvised = self._changed(people, rows, unadvised, exempted, step)
                # A symptom's observed change already has its response to the outcome in it.
                observed = exempted | self._natural.observed
            if self.keeps_unadvised:
                self._place_unadvised(people, self._older(people, unadvised, step))
            self.place(people, self._older(people, rows, step), observed)

    def _older(self, people: Ints, rows: Floats, step: int) -> Floats:
        """With a step's ageing, in the features whose change is not learned from observation."""
        schema = self._dataset.schema
        ages = np.array([bool(feature.ages) for feature in schema.features])
        if not ages.any():
            return rows
        observed = self._natural.observed if self._natural else np.zeros_like(ages)
        now = step + _BIRTHDAYS * self._streams.uniform("ageing", people)[:, None]
        older = aged(schema, rows, now, now + ~observed)
        if not schema.has_side_effects:
            return older
        settled = np.broadcast_to(ages | observed, rows.shape)
        dither = self._streams.uniform("after ageing", people, step) - 0.5
        return schema.carry_out(rows, older, settled, (self.labels[people],) * 2, dither)

    def _changed(
        self, people: Ints, rows: Floats, unadvised: Floats, exempt: Mask, step: int
    ) -> tuple[Floats, Floats]:
        """Both of each person's rows after natural change. Each finds its own neighbours."""
        natural = self._natural
        assert natural is not None and self._level is not None
        brake = self._level.brake(step)
        draws = self._streams.uniform("natural change", people, step, (DRAWS,))
        labels = self.labels[people]
        previous = self._previous.take(people, axis=0)
        self._previous[people] = rows[:, natural.features]
        later = natural.next(rows, previous, draws, exempt, labels, brake)
        if not self.keeps_unadvised:
            return later, later
        other = self._previous_unadvised.take(people, axis=0)
        self._previous_unadvised[people] = unadvised[:, natural.features]
        # The same rows and draws have the same result, so most people need no second search.
        apart = ((rows != unadvised) | exempt).any(axis=1) | (previous != other).any(axis=1)
        later_unadvised = later.copy()
        later_unadvised[apart] = natural.next(
            unadvised[apart], other[apart], draws[apart], None, labels[apart], brake
        )
        return later, later_unadvised

    def _shift(self, people: Ints, since: Floats) -> None:
        """Apply the drift beyond `since`. It is wholly real, so both of a person's rows get it."""
        if (self._drifted == since).all():
            return
        schema, labels, totals = self._dataset.schema, self.labels[people], (since, self._drifted)
        after = partial(drifted, schema, self._streams, totals, people, labels)
        if self.keeps_unadvised:
            self._place_unadvised(people, after(self.unadvised[people]))
        self.place(people, after(self.rows_of(people)))

    def place(self, people: Ints, rows: Floats, acted: Mask | None = None) -> None:
        """Give people new rows, and the true outcomes that go with them."""
        if self._fresh:
            moved = people[rows_differ(self.rows_of(people), rows)]
            self.luck[moved] = self._streams.uniform("fresh luck", moved, self._rounds)
        self._rows[people] = rows
        self.revision[people] += 1
        self.version += 1
        if self._dataset.truth:
            self.chances[people] = self.true_chances(people, rows)
        if self.label_rule == "truth":
            self.relabel(people, self._true_labels(people), acted)

    def _place_unadvised(self, people: Ints, rows: Floats) -> None:
        assert self._dataset.truth is not None
        self.unadvised[people] = rows
        self._unadvised_chances[people] = self._dataset.truth(rows, self.hidden[people])

    def true_chances(self, people: Ints, rows: Floats) -> Floats:
        """The chances that these people would have, had they moved to `rows`."""
        truth = self._dataset.truth
        assert truth is not None
        if not self.keeps_unadvised:
            return self._marked_down(people, truth(rows, self.hidden[people]))
        unadvised = self.unadvised[people], self._unadvised_chances[people]
        chances = discounted(truth, self._real, rows, unadvised, self.hidden[people])
        return self._marked_down(people, chances)

    def relabel(self, people: Ints, labels: Ints, acted: Mask | None = None) -> None:
        """The target's children respond, but for those that people have just `acted` on."""
        schema = self._dataset.schema
        if schema.causes and schema.causes.descendants_of_target.any():
            rows = self.rows_of(people)
            self._rows[people] = schema.carry_out(rows, rows, acted, (self.labels[people], labels))
            self.revision[people] += 1
            if self.keeps_unadvised and self._natural:
                # Or the two rows of someone who never acted would find different neighbours.
                alike = people[~rows_differ(rows, self.unadvised[people])]
                self._place_unadvised(alike, self.rows_of(alike))
        self.labels[people] = labels
        self.version += 1
