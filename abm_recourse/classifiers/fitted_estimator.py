"""A user's fitted model at one moment: its scores, its own decisions, and its own cut-off."""

from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from torch import Tensor

from abm_recourse.arrays import Floats, Ints, Mask, spaced
from abm_recourse.classifiers.base import TRIAL_ROWS, Differentiable, Fitted, Training, log_chances
from abm_recourse.classifiers.frames import by_its_labels
from abm_recourse.classifiers.libraries import inspection
from abm_recourse.classifiers.libraries.cut_off import cut_off
from abm_recourse.classifiers.model_inputs import ModelInputs
from abm_recourse.data.features.constraints import position
from abm_recourse.settings import InputError

LOGISTIC = {"LogisticRegression", "LogisticRegressionCV"}


class FittedEstimator(Fitted):
    """A fitted model of the user's. `classes` says where its labels stand among the data's."""

    def __init__(self, training: Training, model: Any, feed: ModelInputs, classes: Ints) -> None:
        super().__init__(training)
        self.model = model
        self.feed = feed
        self.classes = classes
        self.dataset = training.dataset

    def logits(self, rows: Floats) -> Floats:
        logits = log_chances(np.zeros((len(rows), len(self.favourable))))
        if len(rows):
            logits[:, self.classes] = _logits(self.model, self.feed(rows), self.dataset.classes)
        return logits

    def accepts(self, inputs: Any) -> Mask | None:
        """Whom the model's own `predict` gives a favourable label. None if it gives no labels."""
        if not hasattr(self.model, "predict"):
            return None
        own = inspection.own_labels(self.model) or list(range(len(self.classes)))
        codes, found = pd.factorize(np.asarray(asked(self.model, "predict", inputs, ())).ravel())
        places = [position(label, own) for label in found.tolist()]
        if None in places or len(codes) != len(inputs):
            return None
        return np.asarray(self.favourable[self.classes[np.array(places)]][codes])

    @cached_property
    def cut_off(self) -> float:  # type: ignore[override]
        people = self.dataset.people.rows
        rows = people[spaced(len(people), TRIAL_ROWS)]
        if len(self.classes) != 2 or (accepted := self.accepts(self.feed(rows))) is None:
            return 0.0
        return cut_off(self.model, self.score(rows), accepted, self.favourable[self.classes[1]])


class Certain(Differentiable):
    """What is learnt from records that all have one label."""

    def __init__(self, training: Training, label: int) -> None:
        super().__init__(training)
        self._logits = log_chances(np.eye(len(self.favourable))[label])

    def logits(self, rows: Floats) -> Floats:
        return np.tile(self._logits, (len(rows), 1))

    def score(self, rows: Floats) -> Floats:
        return Fitted.score(self, rows)

    def forward(self, encoded: Tensor) -> Tensor:
        return 0 * encoded.sum(dim=1) + float(self.score(np.empty((1, 0)))[0])


def asked(model: Any, method: str, inputs: Any, classes: Sequence[Hashable]) -> Any:
    """What one of a model's methods gives, in the order of the inputs and of its own labels.

    `classes` are the data's, for a model that keeps no labels.
    """
    output = getattr(model, method)(inputs)
    if not isinstance(output, pd.Series | pd.DataFrame):
        return output
    return by_its_labels(
        output, getattr(inputs, "index", None), inspection.own_labels(model) or classes
    )


def _logits(model: Any, inputs: Any, classes: Sequence[Hashable]) -> Floats:
    # Far from the boundary a chance rounds to 0 or 1, while the log-odds stay exact.
    exact = inspection.kind(inspection.last_step(model)) in LOGISTIC and len(model.classes_) == 2
    if hasattr(model, "predict_proba") and not exact:
        return log_chances(np.asarray(asked(model, "predict_proba", inputs, classes), dtype=float))
    values = np.asarray(asked(model, "decision_function", inputs, classes), dtype=float)
    return values if values.ndim == 2 else np.column_stack([np.zeros(len(values)), values])


def label_places(own: list[Any], classes: Sequence[Hashable]) -> Ints:
    """Where each of a fitted model's labels stands among the data's."""
    places = [position(label, classes) for label in own]
    if len(own) != len(classes) or set(places) != set(range(len(classes))):
        problem = f"the model was fitted on the labels {own}, but the target has {list(classes)}"
        raise InputError(f"{problem}; give the data the model's labels", "classifier")
    return np.array(places)


def as_it_stands(model: Any, feed: ModelInputs, training: Training) -> FittedEstimator:
    """Refuses a fitted model that cannot score this data, or needs a column that it lacks."""
    classes = training.dataset.classes
    places = label_places(inspection.own_labels(model) or list(classes), classes)
    inputs = feed(training.rows[:1000])
    try:
        logits = _logits(
            model, inputs.drop(columns=feed.absent) if feed.absent else inputs, classes
        )
    except Exception as error:  # each library has its own
        if not feed.absent:
            remedy = "If it needs other dtypes, use Estimator(model=..., dtypes=frame.dtypes)."
            raise failure(
                "the fitted model could not score the data", error, feed, remedy
            ) from error
        raise InputError(
            f"the model was fitted with {', '.join(map(repr, feed.absent))}, which the data lacks "
            "or leaves out. To keep a column that nobody may change, list it under immutable (and "
            "categorical, if it is text) instead of ignore; or fit the model without it.",
            "classifier",
        ) from error
    if logits.shape != (len(inputs), len(classes)):
        problem = f"the model gives chances of shape {logits.shape} for {len(inputs)} people"
        raise InputError(f"{problem}, and the target has {len(classes)} labels", "classifier")
    return FittedEstimator(training, model, feed, places)


def first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".")


def failure(what: str, error: Exception, feed: ModelInputs, remedy: str) -> InputError:
    cause = first_line(error)
    if "convert string" in cause or "contains NaN" in cause:
        remedy = f"They are raw, so give a whole Pipeline, with its encoder and imputer. {remedy}"
    columns = ", ".join(feed.columns)
    return InputError(
        f"{what}: {cause}. It was given the columns {columns}. {remedy}", "classifier"
    )
