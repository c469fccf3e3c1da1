"""scikit-learn's tree ensembles, on encoded rows. Each retraining starts afresh."""

from abc import abstractmethod
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from abm_recourse.arrays import Floats, Ints, pieces
from abm_recourse.classifiers.base import Classifier, Fitted, Training, log_chances
from abm_recourse.settings import Count, InputError, Positive, Rounds

_MOST_CELLS = 200_000_000  # of the encoded records, which scikit-learn needs in full


class _Trees(Classifier):
    trees: Rounds = 100
    min_leaf: Count = 10  # the fewest records in a leaf

    @abstractmethod
    def _estimator(self, records: int) -> Any: ...

    def fit(self, training: Training, previous: Fitted | None = None) -> Fitted:
        records, width = len(training.rows), training.encoding.width
        if records * width > _MOST_CELLS:
            raise InputError(
                f"would train on {records:,} records of {width:,} columns, one for each level of a "
                f"category. Set max_rows to {_MOST_CELLS // width:,} or less, or ignore the "
                "categories with the most levels",
                "classifier.max_rows",
            )
        model = self._grow(training.encoding.encode(training.rows), training)
        return FittedTrees(training, model, np.unique(training.labels))

    def _grow(self, inputs: Floats, training: Training) -> Any:
        from sklearn.dummy import DummyClassifier  # slow to import, as is all of sklearn

        model = self._estimator(len(inputs)) if np.ptp(training.labels) else DummyClassifier()
        return model.set_params(random_state=training.seed % 2**31).fit(inputs, training.labels)


class Forest(_Trees):
    """A random forest. Each tree is grown on at most `tree_rows` records, drawn at random."""

    trees: Rounds = 50
    min_leaf: Count = 5
    tree_rows: Count = 10_000
    max_rows: Count | None = 200_000

    def _estimator(self, records: int) -> Any:
        from sklearn.ensemble import RandomForestClassifier

        return RandomForestClassifier(
            self.trees,
            min_samples_leaf=min(self.min_leaf, records),
            max_samples=min(records, self.tree_rows),
        )


class Boosting(_Trees):
    """Gradient-boosted trees on binned features."""

    trees: Rounds = 60
    rate: Positive = 0.1
    leaves: Annotated[int, Field(ge=2)] = 12
    max_rows: Count | None = 200_000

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
    def __init__(self, training: Training, model: Any, classes: Ints) -> None:
        super().__init__(training)
        self.model, self.classes = model, classes

    def logits(self, rows: Floats) -> Floats:
        chances = np.zeros((len(rows), len(self.favourable)))
        for piece in pieces(len(rows), self.encoding.width):
            encoded = self.encoding.encode(rows[piece])
            chances[piece, self.classes] = self.model.predict_proba(encoded)
        return log_chances(chances)
