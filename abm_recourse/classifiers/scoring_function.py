"""A plain scoring function as a classifier."""

from typing import Annotated, Any, ClassVar

import numpy as np
import pandas as pd
from pydantic import BeforeValidator

from abm_recourse.arrays import Floats
from abm_recourse.classifiers.base import Classifier, Fitted, Training, log_chances
from abm_recourse.classifiers.frames import by_its_labels, raw_frame, under_either_names
from abm_recourse.settings import InputError
from abm_recourse.user_objects import UserObject, hold_function


class ScoringFunction(Classifier):
    """`function(people)` gives each row of a DataFrame its chance of the favourable label.

    Like `predict_proba`, it may instead give a column for each label, in sorted order or
    under the labels' names.
    """

    function: Annotated[Any, BeforeValidator(hold_function)]

    in_files: ClassVar[bool] = False
    retrainable = False

    def pretrained(self, retrained: bool = False) -> bool:
        return not self.function.is_only_code

    def fit(self, training: Training, previous: Fitted | None = None) -> Fitted:
        return previous or _FittedFunction(training, self.function)


class _FittedFunction(Fitted):
    def __init__(self, training: Training, function: UserObject) -> None:
        super().__init__(training)
        self.function = function
        self.classes = training.dataset.classes

    def logits(self, rows: Floats) -> Floats:
        good, name = self.favourable, self.function.name
        if not len(rows):
            return np.empty((0, len(good)))
        schema, function = self.encoding.schema, self.function.value
        try:
            given = under_either_names(
                schema, lambda named: function(named(raw_frame(schema, rows)))
            )
        except (KeyError, AttributeError) as error:
            if isinstance(error, AttributeError) and not isinstance(error.obj, pd.DataFrame):
                raise
            asked = repr(error.name) if isinstance(error, AttributeError) else error
            features = ", ".join(schema.columns)
            problem = f"{name} asked for {asked}, but the features are {features}"
            raise InputError(problem, "classifier") from error
        given = by_its_labels(given, pd.RangeIndex(len(rows)), self.classes)
        if isinstance(given, pd.DataFrame) and given.shape[1] == 1:
            (column,) = given.columns
            if (
                isinstance(column, str)
                and column in self.classes
                and not good[self.classes.index(column)]
            ):
                problem = (
                    f"{name} gave a column called {column!r}, which is not the favourable label"
                )
                raise InputError(f"{problem}; give that label's chance, by its name", "classifier")
        try:
            chances = np.asarray(given, dtype=float)
        except (TypeError, ValueError) as error:
            problem = f"{name} should give chances, as predict_proba does, not labels: {error}"
            raise InputError(problem, "classifier") from None
        if chances.shape not in ((len(rows),), (len(rows), 1), (len(rows), len(good))):
            problem = f"{name} gave an array of shape {chances.shape} for {len(rows)} people"
            raise InputError(f"{problem}; it should give one chance for each", "classifier")
        if (odd := ~(np.abs(chances - 0.5) <= 0.5 + 1e-6)).any():
            problem = f"{name} gave {chances[odd][0]:g}, which is no chance from 0 to 1"
            raise InputError(problem, "classifier")
        if chances.size == len(rows):
            chance = chances.reshape(-1, 1)
            chances = np.where(good, chance / good.sum(), (1 - chance) / (~good).sum())
        return log_chances(chances)
