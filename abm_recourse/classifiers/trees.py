"""scikit-learn's tree ensembles, on encoded rows. Each retraining starts afresh."""

from abc import abstractmethod
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from abm_recourse.arrays import Floats, Ints
from abm_recourse.classifiers.base import Classifier, Fitted, Training, log_chances
from abm_recourse.settings import Count, Positive, Rounds


class _Trees(Classifier):
    trees: Rounds = 100
    min_leaf: Count = 10  # the fewest records in a leaf

    @abstractmethod
    def _estimator(self, records: int) -> Any: ...

    def fit(self, training: Training, previous: Fitted | None = None) -> Fitted:
        from sklearn.dummy import DummyClassifier  # slow to import, as is all of sklearn

        present = np.unique(training.labels)
        model = self._estimator(len(training.rows)) if len(present) > 1 else DummyClassifier()
        model.set_params(random_state=training.seed % 2**31)
        model.fit(training.encoding.encode(training.rows), training.labels)
        return Grown(training, model, present)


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


class Grown(Fitted):
    def __init__(self, training: Training, model: Any, classes: Ints) -> None:
        super().__init__(training)
        self.model, self.classes = model, classes

    def logits(self, rows: Floats) -> Floats:
        chances = np.zeros((len(rows), len(self.favourable)))
        if len(rows):
            chances[:, self.classes] = self.model.predict_proba(self.encoding.encode(rows))
        return log_chances(chances)
