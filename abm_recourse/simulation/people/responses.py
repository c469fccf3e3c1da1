"""Everyone's response to the lender, by a function of the user's."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from abm_recourse.arrays import Floats, Ints, Mask
from abm_recourse.classifiers import Fitted
from abm_recourse.classifiers.frames import frame_rows, raw_frame
from abm_recourse.data.dataset import Dataset
from abm_recourse.data.features.schema import changed, rows_differ
from abm_recourse.settings import InputError
from abm_recourse.simulation.config.population import extras_of
from abm_recourse.simulation.people.people import People
from abm_recourse.streams import Streams

_KEY = "population.respond"


class Responses:
    """Made at step 0."""

    def __init__(
        self, respond: Callable[..., Any], people: People, dataset: Dataset, streams: Streams
    ) -> None:
        self._respond, self._people, self._streams = respond, people, streams
        self._dataset = dataset
        self._first_rows = pd.DataFrame(people.first_rows[:0])  # of those present
        self._repaid: Ints = np.empty(0, dtype=np.int64)

    def note_decisions(self, accepted: Mask) -> None:
        """A loan ends as its borrower's label is now, whatever changes before they respond."""
        who = self._people.applying
        self._repaid = who[accepted[who] & self._dataset.favourable[self._people.labels[who]]]

    def note_newcomers(self, newcomers: Ints) -> None:
        kept = self._first_rows[self._people.present[self._first_rows.index]]
        self._first_rows = pd.concat(
            [kept, pd.DataFrame(self._people.rows_of(newcomers), newcomers)]
        )

    def carry_out(self, classifier: Fitted, accepted: Mask, step: int) -> None:
        """Put those present where they want to be. Only whole numbers and bounds hold them back."""
        schema, people = self._dataset.schema, self._people
        before, wanted = people.rows_of(people.here), self._wanted(classifier, accepted, step)
        for at, feature in enumerate(schema.features):
            low, high = feature.bounds or (-np.inf, np.inf)
            values = np.rint(wanted[:, at]) if feature.kind == "integer" else wanted[:, at]
            wanted[:, at] = values.clip(np.fmin(low, before[:, at]), np.fmax(high, before[:, at]))
        moved = rows_differ(before, wanted)
        who, before, wanted = people.here[moved], before[moved], wanted[moved]
        people.change_unasked = True
        if len(who):
            acted, labels = changed(before, wanted), people.labels[who]
            after = schema.carry_out(before, schema.follow(before, wanted), acted, (labels, labels))
            people.place(who, after, acted)

    def _wanted(self, classifier: Fitted, accepted: Mask, step: int) -> Floats:
        """Where those present want to stand."""
        schema, who = classifier.encoding.schema, self._people.here
        before, index = self._people.rows_of(who), pd.Index(who, name="person")

        def rows_of(frame: object, what: str, own: Floats | None = None) -> Floats:
            if not isinstance(frame, pd.DataFrame):
                raise InputError(f"{what} a {type(frame).__name__}, and no DataFrame", _KEY)
            try:
                return frame_rows(schema, frame, own)
            except InputError as error:
                raise error.under(_KEY) from None

        def predict(frame: pd.DataFrame) -> Floats:
            rows = rows_of(frame, "gave predict")
            if absent := schema.columns.keys() - set(map(str, frame)):
                raise InputError(f"called predict without {min(absent)!r}", _KEY)
            return np.asarray(expit(classifier.score(rows)) if len(rows) else [])

        extras: dict[str, Callable[[], Any]] = {
            "first": lambda: raw_frame(schema, self._first_rows.loc[who].to_numpy()).set_axis(
                index
            ),
            "accepted": lambda: pd.Series(accepted[who], index),
            "repaid": lambda: pd.Series(np.isin(who, self._repaid), index),
            "group": lambda: pd.Series(
                np.array(self._dataset.group_names or [None])[self._people.groups[who]], index
            ),
            "seed": lambda: self._streams.key("respond", step) % 2**31,
        }
        given = {name: extras[name]() for name in extras_of(self._respond)}
        frame = self._respond(raw_frame(schema, before).set_axis(index), predict, **given)
        places = index.get_indexer(frame.index if isinstance(frame, pd.DataFrame) else index)
        wanted = rows_of(frame, "returned", before[places])
        renumbered = len(frame) and frame.index.name != index.name  # as by `reset_index`
        if renumbered or (places < 0).any() or len(np.unique(places)) < len(places):
            raise InputError("should keep the index of people, with a row at most for each", _KEY)
        if np.isinf(wanted).any():
            raise InputError("returned an infinite value", _KEY)
        after = before.copy()
        after[places] = np.where(np.isnan(wanted), before[places], wanted)
        return after
