"""The `[truth]` table: each person's true chance of the favourable outcome."""

from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BeforeValidator

from abm_recourse import classifiers
from abm_recourse.arrays import Floats
from abm_recourse.classifiers import Classifier
from abm_recourse.data.dataset import Dataset
from abm_recourse.settings import InputError, Positive, Settings, Share

# A table cannot tell a cause from a proxy, so neither "all of it" nor "none of it" is a fair guess.
REAL_IF_FITTED = 0.5
_FEWEST_PEOPLE = 20  # to fit an outcome model in five folds


def can_be_fitted(dataset: Dataset) -> bool:
    return len(dataset.classes) == 2 and int(dataset.has_outcome.sum()) >= _FEWEST_PEOPLE


def _outcome_model(value: Any) -> Any:
    return None if value is None else classifiers.parse(value)


class Truth(Settings):
    """A true chance for any table with two classes, and how much of a change is real.

    Args:
        real: The share of a change that improves the outcome: one for all, or a table by feature.
            It is an assumption, so sweep it. By default it is half with an outcome model, and all
            of it where the causes are known.
        chance: The outcome model. By default, the data's own equation if it has one, and else
            boosted trees. A function from a DataFrame to chances, or a fitted model, is used as it
            stands. Any other classifier is fitted in five folds.
        luck: A person's luck is `"kept"` for the whole run. With `"fresh"`, the default with loans,
            their outcome is drawn anew after each change.
        unknown_odds: For rows with no outcome, the odds of a bad one are this many times what the
            outcome model says. It is an assumption too.
    """

    real: Share | dict[str, Share] | None = None
    chance: Annotated[Classifier | None, BeforeValidator(_outcome_model)] = None
    luck: Literal["kept", "fresh"] | None = None
    unknown_odds: Positive = 2.0

    def check(self, dataset: Dataset) -> None:
        if len(dataset.classes) != 2:
            problem = f"needs a target with two labels, and this one has {len(dataset.classes)}"
            raise InputError(problem, "truth")
        self.real_shares(dataset)

    def is_fitted(self, dataset: Dataset) -> bool:
        """Whether the true chances come from an outcome model, and not from the data's equation."""
        return self.chance is not None or dataset.truth is None or dataset.truth_is_fitted

    def usual_share(self, dataset: Dataset) -> float:
        """That is real, of a feature for which `real` gives none."""
        causes = dataset.schema.causes
        causes_known = causes is not None and causes.target_parents is not None
        return REAL_IF_FITTED if self.is_fitted(dataset) and not causes_known else 1.0

    def real_shares(self, dataset: Dataset) -> Floats:
        """By feature. One that follows from others gets the least of their shares, unless named.

        If the target is in the graph of causes, only its ancestors count. Its descendants always
        get 0, as they follow from the outcome.
        """
        schema = dataset.schema
        shares = np.full(len(schema.features), self.usual_share(dataset))
        counts = can_be_real = np.ones(len(schema.features), dtype=bool)
        if schema.causes and schema.causes.target_parents is not None:
            counts = schema.causes.ancestors_of_target
            can_be_real = ~schema.causes.descendants_of_target
        if isinstance(self.real, float):
            return self.real * can_be_real
        shares *= counts
        named = {schema.index(name, "truth.real"): x for name, x in (self.real or {}).items()}
        for at, share in named.items():
            if share and not can_be_real[at]:
                problem = f"{schema.names[at]!r} follows from the target under data.causes"
                raise InputError(f"{problem}, so changing it cannot be real", "truth.real")
            shares[at] = share
        for newest, *older in schema.histories:  # a change stays as real when it grows older
            shares[[at for at in older if at not in named]] = shares[newest]
        for link in schema.links:  # or a ratio would let a gamed source back in
            if link.feature not in named:
                shares[link.feature] = shares[list(link.sources)].min() * counts[link.feature]
        return shares
