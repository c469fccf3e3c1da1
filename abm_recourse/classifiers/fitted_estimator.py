"""A user's fitted model at one moment: its scores, its own decisions, and its own cut-off."""

from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from abm_recourse.arrays import Floats, Ints, Mask, spaced
from abm_recourse.classifiers.base import TRIAL_ROWS, Fitted, Training, log_chances
from abm_recourse.classifiers.frames import by_its_labels
from abm_recourse.classifiers.libraries.cut_off import cut_off
from abm_recourse.classifiers.libraries.inspection import kind, last_step, own_labels
from abm_recourse.classifiers.model_inputs import ModelInputs
from abm_recourse.classifiers.unreadable import first_line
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
            # Far from the boundary a chance rounds to 0 or 1, while the log-odds stay exact.
            logits[:, self.classes] = self.own_logits(self.feed(rows), self.is_logistic)
        return logits

    @property
    def is_logistic(self) -> bool:
        return len(self.classes) == 2 and kind(last_step(self.model)) in LOGISTIC

    def own_logits(self, inputs: Any, by_decision_function: bool = False) -> Floats:
        """For the model's own inputs, with a column for each of its own labels."""
        if hasattr(self.model, "predict_proba") and not by_decision_function:
            return log_chances(self._ask("predict_proba", inputs).astype(float))
        values = self._ask("decision_function", inputs).astype(float)
        return values if values.ndim == 2 else np.column_stack([np.zeros(len(values)), values])

    def accepts(self, inputs: Any) -> Mask | None:
        """Whom the model's own `predict` gives a favourable label. None if it gives no labels."""
        if not hasattr(self.model, "predict"):
            return None
        own = own_labels(self.model) or list(range(len(self.classes)))
        codes, found = pd.factorize(self._ask("predict", inputs).ravel())
        places = [position(label, own) for label in found.tolist()]
        if None in places or len(codes) != len(inputs):
            return None
        return np.asarray(self.favourable[self.classes[np.array(places)]][codes])

    def _ask(self, method: str, inputs: Any) -> NDArray[Any]:
        """What one of the model's methods gives, in the order of the inputs and of its labels."""
        output = getattr(self.model, method)(inputs)
        labels = own_labels(self.model) or (() if method == "predict" else self.dataset.classes)
        return np.asarray(by_its_labels(output, getattr(inputs, "index", None), labels))

    @cached_property
    def cut_off(self) -> float:  # type: ignore[override]
        people = self.dataset.people.rows
        rows = people[spaced(len(people), TRIAL_ROWS)]
        if len(self.classes) != 2 or (accepted := self.accepts(self.feed(rows))) is None:
            return 0.0
        return cut_off(self.model, self.score(rows), accepted, self.favourable[self.classes[1]])


def label_places(own: list[Any], classes: Sequence[Hashable]) -> Ints:
    """Where each of a fitted model's labels stands among the data's."""
    places = [position(label, classes) for label in own]
    if len(own) != len(classes) or set(places) != set(range(len(classes))):
        problem = f"the model was fitted on the labels {own}, but the target has {list(classes)}"
        raise InputError(f"{problem}; give the data the model's labels", "classifier")
    return np.array(places)


def as_it_stands(
    model: Any, feed: ModelInputs, training: Training, places: Ints | None = None
) -> FittedEstimator:
    """Refuses a fitted model that cannot score this data, or needs a column that it lacks."""
    classes = training.dataset.classes
    if places is None:
        places = label_places(own_labels(model) or list(classes), classes)
    fitted, inputs = FittedEstimator(training, model, feed, places), feed(training.rows[:1000])
    try:
        logits = fitted.own_logits(inputs.drop(columns=feed.absent) if feed.absent else inputs)
    except Exception as error:  # each library has its own
        if not feed.absent:
            remedy = "If it needs other dtypes, use Estimator(model=..., dtypes=frame.dtypes)."
            raise failure("the model could not score the data", error, feed, remedy) from error
        raise InputError(
            f"the model was fitted with {', '.join(map(repr, feed.absent))}, which the data lacks "
            "or leaves out. To keep a column that nobody may change, list it under immutable (and "
            "categorical, if it is text) instead of ignore; or fit the model without it.",
            "classifier",
        ) from error
    if logits.shape != (len(inputs), len(classes)):
        problem = f"the model gives chances of shape {logits.shape} for {len(inputs)} people"
        raise InputError(f"{problem}, and the target has {len(classes)} labels", "classifier")
    return fitted


def failure(what: str, error: Exception, feed: ModelInputs, remedy: str) -> InputError:
    given = f"It was given the raw columns {', '.join(feed.columns)}"
    needs = "any encoder or imputer belongs in its Pipeline"
    return InputError(f"{what}: {first_line(error)}. {given}, so {needs}. {remedy}", "classifier")
