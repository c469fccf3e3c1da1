"""The `[truth]` table: each person's true chance of the favourable outcome."""

from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator

from abm_recourse import classifiers
from abm_recourse.arrays import Floats
from abm_recourse.classifiers import Classifier
from abm_recourse.data.dataset import Dataset
from abm_recourse.settings import InputError, Settings, Share


def _outcome_model(value: Any) -> Any:
    return None if value is None else classifiers.parse(value)


class Truth(Settings):
    """A true chance for any table with two classes, and how much of a change is real.

    Args:
        real: The share of a change that improves the outcome: one for all, or one for each
            feature. It is an assumption, so sweep it.
        chance: The outcome model. By default, the data's own equation if it has one, and else
            boosted trees. A function of a DataFrame, or a fitted model, is used as it stands. Any
            other classifier is fitted in five folds.
    """

    real: Share | dict[str, Share] | None = None
    chance: Annotated[Classifier | None, BeforeValidator(_outcome_model)] = None

    def check(self, dataset: Dataset) -> None:
        if len(dataset.classes) != 2:
            problem = f"needs a target with two labels, and this one has {len(dataset.classes)}"
            raise InputError(problem, "truth")
        self.real_shares(dataset)

    def real_shares(self, dataset: Dataset) -> Floats:
        """By feature. One that is left out gets 1, or the least of those that it follows from."""
        schema = dataset.schema
        if isinstance(self.real, float):
            return np.full(len(schema.features), self.real)
        named = {schema.index(name, "truth.real"): x for name, x in (self.real or {}).items()}
        shares = np.array([named.get(at, 1.0) for at in range(len(schema.features))])
        for link in schema.links:  # or a ratio would let a gamed source back in
            if link.feature not in named:
                shares[link.feature] = shares[list(link.sources)].min()
        return shares
