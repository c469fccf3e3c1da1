"""A user's fitted model or scikit-learn estimator as a classifier."""

import inspect
import pickle
from collections.abc import Callable, Collection, Hashable, Sequence
from copy import deepcopy
from typing import Annotated, Any, ClassVar

import numpy as np
import pandas as pd
from pydantic import BeforeValidator, ConfigDict

from abm_recourse.arrays import Ints
from abm_recourse.classifiers import training_table
from abm_recourse.classifiers.base import Certain, Classifier, Fitted, Training
from abm_recourse.classifiers.fitted_estimator import (
    FittedEstimator,
    as_it_stands,
    failure,
    label_places,
)
from abm_recourse.classifiers.fitted_linear import FittedLinear, ignores_seeds, is_linear
from abm_recourse.classifiers.frames import with_numbers
from abm_recourse.classifiers.libraries import adapters, inspection
from abm_recourse.classifiers.libraries.refitting import (
    grouped_splitters,
    has_lost_settings,
    refitted,
    takes_weights,
)
from abm_recourse.classifiers.libraries.saved import Saved
from abm_recourse.classifiers.model_inputs import ModelInputs, matched_columns
from abm_recourse.classifiers.unreadable import first_line
from abm_recourse.data.reading.held_frame import HeldFrame, hold_frame
from abm_recourse.fingerprint import Fingerprints
from abm_recourse.settings import InputError
from abm_recourse.user_objects import UserObject, hold_function

KEEP_IT = "Policy(retrain_every=0) keeps it as it is."
REMEDIES = (
    "Estimator(model=..., weight=, groups=, extra_rows=) says what it was fitted with, and "
    f"train= takes your own function from records to a fitted model. {KEEP_IT}"
)


def is_model(value: Any) -> bool:
    """Whether `Estimator` is the one to take this value, or to say why it cannot."""
    foreign = inspection.library(value) in ("lightgbm", "statsmodels", "xgboost")
    return foreign or hasattr(value, "get_params") or hasattr(value, "predict_proba")


def _usable(model: Any) -> Any:
    if isinstance(model, type) or not is_model(model):
        raise InputError(f"should be a scikit-learn estimator or the like, not {model!r:.80}")
    model = adapters.adapted(model)
    if not hasattr(model, "predict_proba") and not hasattr(model, "decision_function"):
        name = inspection.kind(inspection.last_step(model))
        raise InputError(f"{name} has no predict_proba or decision_function; give a classifier")
    inner = inspection.layers(model)[-1]
    booster = getattr(inner, "model", None) or getattr(inner, "booster_", None)
    if inspection.library(booster) == "lightgbm" and adapters.has_initial_scores(booster):
        raise adapters.needs_offset()
    return model


class HeldModel(UserObject):
    def __init__(self, model: Any) -> None:
        super().__init__(model)
        self.settings_lost = has_lost_settings(model)
        self._is_file = False

    def came_from(self, file: Saved) -> None:
        self.settings_lost, self.digest, self._is_file = file.settings_lost, file.digest, True
        self.__name__ = f"{self.name} {self.digest[:12]}"

    def __fingerprint__(self) -> Any:
        """A file counts by its bytes, and by the library that reads them."""
        if self._is_file:
            return self.digest, type(getattr(self.value, "model", self.value))
        return self.value


def hold_model(model: Any) -> HeldModel:
    if isinstance(model, HeldModel):
        return model
    model = _usable(model)
    try:
        # A LightGBM booster's own copy forgets its best round.
        native_copy = isinstance(model, adapters.Adapter)
        model = pickle.loads(pickle.dumps(model)) if native_copy else deepcopy(model)
    except Exception as error:  # such as a formula that calls a function of the user's
        problem = f"the model cannot be copied ({first_line(error)})"
        raise InputError(f"{problem}. {adapters.AS_A_FUNCTION}") from error
    for part in inspection.parts(model):
        if inspection.library(part) == "lightgbm" and getattr(part, "n_jobs", 0) is None:
            part.n_jobs = 0  # unset, it takes every core; 0 heeds the scenario's `threads`
    return HeldModel(model)


def _dtype_names(dtypes: Any) -> Any:
    return {str(k): str(v) for k, v in dtypes.items()} if hasattr(dtypes, "items") else dtypes


def _hold_train(function: Any) -> UserObject | None:
    return None if function is None else hold_function(function)


class Estimator(Classifier):
    """A private copy of a user's model, fed DataFrames in the user's terms.

    A fitted one is the step-0 classifier as it stands. A retraining fits a new one like it.

    Args:
        model: A scikit-learn estimator or pipeline, or anything else with `predict_proba`; a
            booster of XGBoost, LightGBM or CatBoost; an optbinning scorecard; or statsmodels'
            results.
        dtypes: The types of its columns, where they are not those of the data's table.
        weight: The column of sample weights, which go to the last step of a pipeline. A person
            keeps their weight when their label changes, so weigh labels with `class_weight` or
            `train`.
        groups: The column that grouped folds keep together. Without it, they keep each person's
            records together.
        extra_rows: A DataFrame with the features and the target. It joins every training, on top
            of `max_rows`, and is not simulated.
        train: A function from a DataFrame of records, with all your table's columns, to a fitted
            model. It does all training in our place, and gets a `seed` if it has that parameter.
    """

    model: Annotated[Any, BeforeValidator(hold_model)]
    dtypes: Annotated[dict[str, str], BeforeValidator(_dtype_names)] = {}  # noqa: RUF012
    weight: str | None = None
    groups: str | None = None
    extra_rows: Annotated[HeldFrame | None, BeforeValidator(hold_frame)] = None
    train: Annotated[Any, BeforeValidator(_hold_train)] = None

    model_config = ConfigDict(coerce_numbers_to_str=True)  # a column may be named by a number
    in_files: ClassVar[bool] = False
    _exclusive = (("train", "weight"), ("train", "groups"))  # the function has those columns

    def feature_names(self, columns: Collection[str] = ()) -> list[str] | None:
        """The columns that the model reads, spelt as in `columns`. None if it keeps no names."""
        model = self.model.value
        found = matched_columns(model, list(columns)) if inspection.own_columns(model) else None
        return None if found is None else [name or own for own, name in found.items()]

    def _in_force(self) -> dict[str, Any]:
        """A manifest then says why the model was never retrained."""
        lost = self.model.settings_lost and self.train is None
        return super()._in_force() | ({"settings_lost": True} if lost else {})

    @property
    def has_cut_off(self) -> bool:
        return True

    @property
    def linear(self) -> bool:  # type: ignore[override]
        return is_linear(self.model.value)

    @property
    def differentiable(self) -> bool:  # type: ignore[override]
        return self.linear

    @property
    def retrainable(self) -> bool:  # type: ignore[override]
        model = self.model.value
        refits = isinstance(model, adapters.Adapter) or hasattr(model, "get_params")
        frozen = self.model.settings_lost or inspection.is_frozen(model)
        return self.train is not None or (refits and not frozen)

    @property
    def takes_weights(self) -> bool:  # type: ignore[override]
        return self.train is None and takes_weights(self.model.value)

    def pretrained(self, retrained: bool = False) -> bool:
        model = self.model.value
        if retrained and self.train is not None:
            return False
        frozen = any(inspection.kind(part) == "FrozenEstimator" for part in inspection.parts(model))
        return frozen or (not retrained and inspection.is_fitted(model))

    def fit(self, training: Training, previous: Fitted | None = None) -> Fitted:
        if not self.linear:
            return self._fit(training, previous)
        task = None
        if training.step and self.train is None and ignores_seeds(self.model.value):
            task = Fingerprints()(
                (training.rows, training.labels, training.origins, training.weights)
            )
        if previous and previous.is_best_for(task, training):
            return previous
        fitted = self._fit(training, previous)
        if isinstance(fitted, FittedEstimator):
            fitted = FittedLinear(training, fitted.model, fitted.feed, fitted.classes)
            fitted.best_for = task
        return fitted

    def _fit(self, training: Training, previous: Fitted | None) -> Fitted:
        model = self.model.value
        if isinstance(previous, FittedEstimator) and self.train is None:
            feed = previous.feed
        else:
            feed = ModelInputs.of(model, training.dataset, self.dtypes)
        first = training.step == 0 and previous is None
        if inspection.is_fitted(model) and (first or not self.retrainable):
            return as_it_stands(model, feed, training, self._places(training.dataset.classes))
        frame, labels = training_table.records(training, self._extra(training, feed))
        if len(np.unique(labels)) == 1:
            return Certain(training, labels[0])
        if self.train is None:
            return self._refit(training, feed, frame, labels)
        model = _trained(self.train, with_numbers(training.dataset.schema, frame), training.seed)
        return as_it_stands(model, ModelInputs.of(model, training.dataset, self.dtypes), training)

    def _places(self, classes: Sequence[Hashable]) -> Ints:
        """Where each of the fitted model's labels stands among the data's."""
        return label_places(inspection.own_labels(self.model.value) or list(classes), classes)

    def _extra(self, training: Training, feed: ModelInputs) -> pd.DataFrame | None:
        if self.extra_rows is None:
            return None
        extra: pd.DataFrame = self.extra_rows.value
        needed = [*feed.columns.values(), training.dataset.target, self.weight, self.groups]
        if lacking := [name for name in needed if name and name not in extra]:
            raise InputError(f"lacks {', '.join(map(repr, lacking))}", "classifier.extra_rows")
        return extra

    def _refit(
        self, training: Training, feed: ModelInputs, frame: pd.DataFrame, labels: Ints
    ) -> Fitted:
        model, classes = self.model.value, training.dataset.classes
        present, codes = np.unique(labels, return_inverse=True)
        own, ranks = list(classes), present  # the model's labels, and the places of those present
        if inspection.is_fitted(model):
            own = inspection.own_labels(model) or own
            ranks = self._places(classes).argsort()[present]
        names = [own[at] for at in ranks]
        by_number = {"xgboost", "optbinning"} & set(
            map(inspection.library, inspection.layers(model))
        )
        if by_number or isinstance(model, adapters.Adapter):  # these take only 0, 1, ...
            own, names = list(range(len(present))), ranks.argsort().argsort().tolist()
        weights = training_table.weights(frame, self.weight) if self.weight else None
        if training.weights is not None:  # `extra_rows` follow the records
            own_weights = np.pad(
                training.weights, (0, len(frame) - len(training.rows)), constant_values=1
            )
            weights = own_weights if weights is None else weights * own_weights
        groups = self._groups(training, frame)
        try:
            target = pd.Series(names).to_numpy()[codes]
            fresh = refitted(model, feed.inputs(frame), target, weights, groups, training.seed)
        except Exception as error:  # each library has its own
            raise failure(
                f"{self.model.name} could not be fitted", error, feed, REMEDIES
            ) from error
        order = label_places(inspection.own_labels(fresh) or [x for x in own if x in names], names)
        return FittedEstimator(training, fresh, feed, present[order])

    def _groups(self, training: Training, frame: pd.DataFrame) -> Ints | None:
        splitters = grouped_splitters(self.model.value)
        if self.groups:
            if not splitters:
                problem = "the model has no grouped folds, such as cv=GroupKFold()"
                raise InputError(problem, "classifier.groups")
            return pd.factorize(training_table.column(frame, self.groups, "groups"), sort=True)[0]
        if not all(hasattr(splitter, "n_splits") for splitter in splitters):
            return None  # leaving out each person in turn would never end
        people = np.arange(len(training.rows)) if training.origins is None else training.origins
        return np.append(people, -1 - np.arange(len(frame) - len(people)))


def _trained(train: UserObject, frame: pd.DataFrame, seed: int) -> Any:
    function: Callable[..., Any] = train.value
    seeded = {"seed": seed % 2**31} if "seed" in inspect.signature(function).parameters else {}
    try:
        model = function(frame, **seeded)
    except Exception as error:
        problem = f"{train.name} raised {type(error).__name__}: {first_line(error)}"
        columns = ", ".join(map(str, frame.columns))
        raise InputError(f"{problem}. It was given {columns}", "classifier.train") from error
    if (
        isinstance(model, type)
        or not is_model(model)
        or not inspection.is_fitted(adapters.adapted(model))
    ):
        problem = f"{train.name} should return a fitted model, not {model!r:.80}"
        raise InputError(problem, "classifier.train")
    return _usable(model)
