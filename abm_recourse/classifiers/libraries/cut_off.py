"""The score above which a user's model, asked to `predict`, gives the favourable label."""

from typing import Any

import numpy as np
from scipy.special import logit

from abm_recourse.arrays import Floats, Mask
from abm_recourse.classifiers.libraries.inspection import kind, layers, library

_TIE = 1e-6  # in log-odds: a shift that decides scores on the cut-off, and no others


def cut_off(model: Any, scores: Floats, accepted: Mask, favours_second: bool) -> float:
    """The cut-off in log-odds, given some people's `scores` and whom the model itself `accepted`.

    A cut-off that the model declares is exact, but counts only if the decisions bear it out.
    Failing that, it is just under the lowest accepted score, so the model accepts all above it.
    """
    sign = 1 if favours_second else -1
    stated = [sign * value for value in declared(model)]
    # A tuned wrapper does not tell which label its threshold is for.
    guesses = [*stated, *(-value for value in stated), 0.0]
    for guess in guesses:
        for value in (guess, guess - _TIE, guess + _TIE):
            if np.array_equal(scores > value, accepted):
                return value
    if accepted.any() and np.array_equal(scores >= scores[accepted].min(), accepted):
        return float(np.nextafter(scores[accepted].min(), -np.inf))
    return min(guesses, key=lambda guess: np.count_nonzero((scores > guess) != accepted))


def declared(model: Any) -> list[float]:
    """The cut-offs that a model's layers state, in log-odds of its second label."""
    found = []
    for layer in layers(model):
        value = vars(layer).get("best_threshold_") if hasattr(layer, "__dict__") else None
        if kind(layer) == "FixedThresholdClassifier" and layer.threshold != "auto":
            value = layer.threshold
        elif library(layer) == "catboost" and layer.is_fitted() and len(layer.classes_) == 2:
            value = layer.get_probability_threshold()
        if value is None:
            continue
        method = getattr(layer, "response_method", "auto")
        if method != "decision_function" and hasattr(layer, "predict_proba"):
            value = logit(np.clip(value, 1e-12, 1 - 1e-12))
        for_first = getattr(layer, "pos_label", None) == layer.classes_[0]
        found.append(-float(value) if for_first else float(value))
    return found
