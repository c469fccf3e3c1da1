"""scikit-learn's tree ensembles, on encoded rows. Each retraining starts afresh."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from abm_recourse.arrays import Floats, pieces
from abm_recourse.classifiers.base import Certain, Classifier, Fitted, Training, log_chances
from abm_recourse.classifiers.monotone import MonotoneInputs
from abm_recourse.settings import Count, InputError, Positive, Rounds

_MOST_CELLS = 200_000_000  # of the encoded records, which scikit-learn needs in full

Encoder = Callable[[Floats], Floats]  # from rows to what the trees see


class _Trees(Classifier):
    trees: Rounds = 100
    min_leaf: Count = 10

    takes_weights = True

    @abstractmethod
    def _estimator(self, records: int) -> Any: ...

    def fit(self, training: Training, previous: Fitted | None = None) -> Fitted:
        if not np.ptp(training.labels):
            return Certain(training, training.labels[0])
        records, width = len(training.rows), training.encoding.width
        if records * width > _MOST_CELLS:
            raise InputError(
                f"would train on {records:,} records of {width:,} columns, one for each level of a "
                f"category. Set max_rows to {_MOST_CELLS // width:,} or less, or ignore the "
                "categories with the most levels",
                "classifier.max_rows",
            )
        # No tree splits on a column that is the same in every record.
        return self._fit(replace(training, rows=training.without_traits().rows))

    def _fit(self, training: Training) -> "FittedTrees":
        encode = training.encoding.encode
        return self._grow(training, encode(training.rows), encode)

    def _seeded(self, training: Training) -> Any:
        return self._estimator(len(training.rows)).set_params(random_state=training.seed % 2**31)

    def _grow(self, training: Training, inputs: Floats, feed: Encoder) -> "FittedTrees":
        model = self._seeded(training).fit(inputs, training.labels, training.weights)
        return FittedTrees(training, model, feed)


class Forest(_Trees):
    """scikit-learn's random forest.

    Args:
        trees: How many.
        min_leaf: The fewest records in a leaf.
        tree_rows: Each tree is grown on at most this many records, drawn at random.
    """

    trees: Rounds = 50
    min_leaf: Count = 5
    tree_rows: Count = 10_000
    max_rows: Count | None = 200_000

    def _estimator(self, records: int) -> Any:
        from sklearn.ensemble import RandomForestClassifier  # slow to import

        return RandomForestClassifier(
            self.trees,
            min_samples_leaf=min(self.min_leaf, records),
            max_samples=min(records, self.tree_rows),
        )


class Boosting(_Trees):
    """scikit-learn's gradient-boosted trees on binned features.

    Args:
        trees: The rounds of boosting.
        min_leaf: The fewest records in a leaf.
        rate: The learning rate.
        leaves: The most that a tree has.
        monotone: The score never falls as a feature moves in its one permitted direction, or
            the way that `data.better` or `data.ages` gives.
    """

    trees: Rounds = 60
    rate: Positive = 0.1
    leaves: Annotated[int, Field(ge=2)] = 12
    monotone: bool = False
    max_rows: Count | None = 200_000

    def _fit(self, training: Training) -> "FittedTrees":
        good = training.dataset.favourable[training.labels]
        if not self.monotone or good.all() or not good.any():  # the score is then constant
            return super()._fit(training)
        feed = MonotoneInputs(training.encoding, training.dataset.people.rows)
        model = self._seeded(training).set_params(monotonic_cst=feed.signs)
        return _FittedSides(training, model.fit(feed(training.rows), good, training.weights), feed)

    def _estimator(self, records: int) -> Any:
        from sklearn.ensemble import HistGradientBoostingClassifier

        return HistGradientBoostingClassifier(
            max_iter=self.trees,
            learning_rate=self.rate,
            max_leaf_nodes=self.leaves,
            min_samples_leaf=min(self.min_leaf, records),
            l2_regularization=1.0,
            early_stopping=False,  # its random split would move the model when the records do not
        )


class FittedTrees(Fitted):
    def __init__(self, training: Training, model: Any, feed: Encoder) -> None:
        super().__init__(training)
        self.model, self.feed, self.classes = model, feed, np.unique(training.labels)

    def logits(self, rows: Floats) -> Floats:
        chances = np.zeros((len(rows), len(self.favourable)))
        for piece in pieces(len(rows), self.encoding.width):
            chances[piece, self.classes] = self.model.predict_proba(self.feed(rows[piece]))
        return log_chances(chances)


class _FittedSides(FittedTrees):
    """Trees that only tell favourable from not. Each side's labels share its chance as they did."""

    def __init__(self, training: Training, model: Any, feed: Encoder) -> None:
        super().__init__(training, model, feed)
        self._sides = self.favourable.astype(int)
        self.classes = np.array([self._sides.argmin(), self._sides.argmax()])  # one of each side
        counts = np.bincount(training.labels, minlength=len(self._sides))
        self._shares = log_chances(counts / np.bincount(self._sides, counts)[self._sides])

    def logits(self, rows: Floats) -> Floats:
        return np.asarray(super().logits(rows)[:, self.classes[self._sides]] + self._shares)
