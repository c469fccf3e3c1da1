"""A user's scikit-learn estimator or pipeline as a classifier."""

import copy
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

import numpy as np
import pandas as pd
from pydantic import BeforeValidator

from abm_recourse.arrays import Floats, Ints
from abm_recourse.classifiers.base import Classifier, Fitted, Training, log_chances
from abm_recourse.classifiers.frames import raw_frame
from abm_recourse.data.constraints import position
from abm_recourse.data.schema import Schema
from abm_recourse.held import Held
from abm_recourse.settings import InputError

_LOGISTIC = {"LogisticRegression", "LogisticRegressionCV"}
# Parts that keep a score linear in each number and in each category's levels.
_LINEAR = _LOGISTIC | {
    *("LinearSVC", "RidgeClassifier", "LinearDiscriminantAnalysis", "Pipeline"),
    *("ColumnTransformer", "SimpleImputer", "OneHotEncoder", "OrdinalEncoder", "PCA"),
    *("StandardScaler", "MinMaxScaler", "MaxAbsScaler", "RobustScaler"),
}


def _hold(model: Any) -> Held:
    if isinstance(model, Held):
        return model
    if isinstance(model, type) or not hasattr(model, "get_params"):
        raise InputError(f"should be a scikit-learn estimator, not {model!r:.80}")
    if not hasattr(model, "predict_proba") and not hasattr(model, "decision_function"):
        name = type(_last(model)).__name__
        raise InputError(f"{name} has no predict_proba or decision_function; give a classifier")
    model = copy.deepcopy(model)
    for part in _parts(model):
        if type(part).__module__.startswith("lightgbm") and getattr(part, "n_jobs", 0) is None:
            part.n_jobs = 0  # unset, it takes every core; 0 heeds the scenario's `threads`
    return Held(model)


def _dtype_names(dtypes: Any) -> Any:
    return {str(k): str(v) for k, v in dtypes.items()} if hasattr(dtypes, "items") else dtypes


class Estimator(Classifier):
    """A private copy of `model`, fed DataFrames in the user's terms.

    A fitted one is the step-0 classifier as it stands. A retraining fits a clone of it.
    """

    model: Annotated[Any, BeforeValidator(_hold)]
    dtypes: Annotated[dict[str, str], BeforeValidator(_dtype_names)] = {}  # noqa: RUF012

    in_files: ClassVar[bool] = False

    @property
    def linear(self) -> bool:
        parts = (part for part in _parts(self.model.value) if hasattr(part, "fit"))
        return all(type(part).__name__ in _LINEAR for part in parts)

    def fit(self, training: Training, previous: Fitted | None = None) -> Fitted:
        model, schema, classes = self.model.value, training.dataset.schema, training.dataset.classes
        inferred = dict.fromkeys(_categories(model, schema), "category")
        dtypes = training.dataset.dtypes | inferred | self.dtypes
        if not _is_fitted(model):
            feed = _Feed(schema, {name: name for name in schema.names}, dtypes)
            return self._refit(training, feed, classes)
        feed, places = _Feed(schema, _columns(model, schema), dtypes), _places(model, classes)
        if training.step > 0 or previous is not None:
            return self._refit(training, feed, model.classes_[places.argsort()].tolist())
        _try(model, feed, training.rows)
        return _Predictor(training, model, feed, places)

    def _refit(self, training: Training, feed: "_Feed", classes: Sequence[Hashable]) -> Fitted:
        from sklearn.base import clone  # slow to import, as is all of sklearn
        from sklearn.dummy import DummyClassifier

        present, codes = np.unique(training.labels, return_inverse=True)
        model = clone(self.model.value) if len(present) > 1 else DummyClassifier()
        for part in _parts(model):
            if getattr(part, "random_state", 0) is None:
                part.random_state = training.seed % 2**31
        labels = pd.Series([classes[at] for at in present]).to_numpy()
        if type(_last(model)).__module__.startswith("xgboost"):  # it takes only 0, 1, ...
            labels = np.arange(len(present))
        try:
            model.fit(feed(training.rows), labels[codes])
        except (ValueError, TypeError, KeyError) as error:
            raise _failure(f"{self.model.name} could not be fitted", error, feed) from error
        order = [labels.tolist().index(label) for label in model.classes_]
        return _Predictor(training, model, feed, present[order])


@dataclass(frozen=True, eq=False)
class _Feed:
    """Turns rows into what a model takes."""

    schema: Schema
    columns: dict[str, str | None] | None  # the feature behind each input; None for a bare array
    dtypes: dict[str, str]

    def __call__(self, rows: Floats) -> Any:
        frame = raw_frame(self.schema, rows)
        for feature in self.schema.features:
            dtype = self.dtypes.get(feature.name, "")
            if dtype == "category" and feature.levels:
                frame[feature.name] = pd.Categorical(frame[feature.name], pd.Index(feature.levels))
            elif dtype.startswith(("float", "object", "str", "category")):
                frame[feature.name] = frame[feature.name].astype(pd.api.types.pandas_dtype(dtype))
        if self.columns is None:
            return frame.to_numpy()
        # A column that the model drops unread still holds its place.
        return pd.DataFrame({own: frame.get(name or "") for own, name in self.columns.items()})


class _Predictor(Fitted):
    def __init__(self, training: Training, model: Any, feed: _Feed, classes: Ints) -> None:
        super().__init__(training)
        self.model, self.feed, self.classes = model, feed, classes

    def logits(self, rows: Floats) -> Floats:
        logits = log_chances(np.zeros((len(rows), len(self.favourable))))
        if len(rows):
            logits[:, self.classes] = _logits(self.model, self.feed(rows))
        return logits


def _logits(model: Any, inputs: Any) -> Floats:
    # Far from the boundary a chance rounds to 0 or 1, while the log-odds stay exact.
    exact = type(_last(model)).__name__ in _LOGISTIC and len(model.classes_) == 2
    if hasattr(model, "predict_proba") and not exact:
        return log_chances(np.asarray(model.predict_proba(inputs), dtype=float))
    values = np.asarray(model.decision_function(inputs), dtype=float)
    return values if values.ndim == 2 else np.column_stack([np.zeros(len(values)), values])


def _parts(model: Any) -> Iterator[Any]:
    """The model and everything nested in its parameters, such as steps and splitters."""
    yield model
    nested = model if isinstance(model, list | tuple) else ()
    if hasattr(model, "get_params") and not isinstance(model, type):
        nested = list(model.get_params(deep=False).values())
    for part in nested:
        yield from _parts(part)


def _last(model: Any) -> Any:
    return _last(model.steps[-1][1]) if hasattr(model, "steps") else model


def _is_fitted(model: Any) -> bool:
    from sklearn.exceptions import NotFittedError
    from sklearn.utils.validation import check_is_fitted

    try:
        check_is_fitted(model)
    except NotFittedError:
        return False
    return True


def _categories(model: Any, schema: Schema) -> list[str]:
    """The features to give as pandas categories: text, if the model could not take it as text."""
    selected = " ".join(str(getattr(part, "dtype_include", "")) for part in _parts(model)).lower()
    if "categor" in selected:
        wanted = "object" not in selected and "str" not in selected
    else:
        wanted = not any(hasattr(part, "transform") for part in _parts(model))
    return [f.name for f in schema.features if wanted and f.levels and isinstance(f.levels[0], str)]


def _columns(model: Any, schema: Schema) -> dict[str, str | None] | None:
    def key(name: str) -> str:
        return "_".join(name.split())  # LightGBM writes spaces as underscores

    own = [str(name) for name in getattr(model, "feature_names_in_", ())]
    if not own and not hasattr(model, "n_features_in_"):  # its first step keeps no record
        own = list(schema.names)
    if own == [f"Column_{at}" for at in range(len(own))]:  # none, or LightGBM's stand-ins
        return None
    features = {key(name): name for name in schema.names}
    return {name: name if name in schema.names else features.get(key(name)) for name in own}


def _places(model: Any, classes: Sequence[Hashable]) -> Ints:
    """Where each of a fitted model's labels stands among the data's."""
    own = np.asarray(model.classes_).tolist()
    places = [position(label, classes) for label in own]
    if len(own) != len(classes) or set(places) != set(range(len(classes))):
        problem = f"the model was fitted on the labels {own}, but the target has {list(classes)}"
        raise InputError(f"{problem}; give the data the model's labels", "classifier")
    return np.array(places)


def _try(model: Any, feed: _Feed, rows: Floats) -> None:
    """Refuse a fitted model that cannot score this data, or needs a column that it lacks."""
    absent = [own for own, name in (feed.columns or {}).items() if name is None]
    inputs = feed(rows[:1000])
    try:
        _logits(model, inputs.drop(columns=absent) if absent else inputs)
    except Exception as error:  # each library has its own
        if not absent:
            raise _failure("the fitted model could not score the data", error, feed) from error
        raise InputError(
            f"the model was fitted with {', '.join(map(repr, absent))}, which the data lacks or "
            "leaves out. To keep a column that nobody may change, list it under immutable (and "
            "categorical, if it is text) instead of ignore; or fit the model without it.",
            "classifier",
        ) from error


def _failure(what: str, error: Exception, feed: _Feed) -> InputError:
    cause = str(error).strip().partition("\n")[0].rstrip(".")
    columns = ", ".join(feed.columns or feed.schema.names)
    remedy = "If it needs other dtypes, use Estimator(model=..., dtypes=frame.dtypes)."
    if "convert string" in cause or "contains NaN" in cause:
        remedy = f"They are raw, so give a whole Pipeline, with its encoder and imputer. {remedy}"
    return InputError(
        f"{what}: {cause}. It was given the columns {columns}. {remedy}", "classifier"
    )
