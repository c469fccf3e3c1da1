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
        """By feature. One that is left out gets 1, or the least of those that it follows from.

        If the target is in the graph of causes, only its ancestors get 1. Its descendants always
        get 0, as they follow from the outcome.
        """
        schema = dataset.schema
        shares = np.ones(len(schema.features))
        can_be_real = np.ones(len(schema.features), dtype=bool)
        if schema.causes and schema.causes.target_parents is not None:
            shares *= schema.causes.ancestors_of_target
            can_be_real = ~schema.causes.descendants_of_target
        if isinstance(self.real, float):
            return self.real * can_be_real
        named = {schema.index(name, "truth.real"): x for name, x in (self.real or {}).items()}
        for at, share in named.items():
            if share and not can_be_real[at]:
                problem = f"{schema.names[at]!r} follows from the target under data.causes"
                raise InputError(f"{problem}, so changing it cannot be real", "truth.real")
            shares[at] = share
        for link in schema.links:  # or a ratio would let a gamed source back in
            if link.feature not in named:
                shares[link.feature] = shares[[link.feature, *link.sources]].min()
        return shares
