"""A model's own cut-off, wherever it sits."""

import numpy as np
import pytest
from classifiers.fitting import as_data, loans, pipeline, records
from scipy.special import expit
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import fbeta_score, make_scorer
from sklearn.model_selection import FixedThresholdClassifier as Fixed
from sklearn.model_selection import GridSearchCV
from sklearn.model_selection import TunedThresholdClassifierCV as Tuned
from sklearn.svm import LinearSVC

from abm_recourse import classifiers

CAUTIOUS = make_scorer(fbeta_score, beta=3, pos_label="default")


class Strict(LogisticRegression):
    def predict(self, inputs):
        return self.classes_[(self.predict_proba(inputs)[:, 1] > 0.7).astype(int)]


def logistic():
    return pipeline(LogisticRegression())


# Each model, and the chance of "repaid" that it asks for.
MODELS = {
    "none": (logistic(), 0.5),
    "outside": (Fixed(logistic(), threshold=0.8), 0.8),
    "last step": (pipeline(Fixed(LogisticRegression(), threshold=0.8)), 0.8),
    "other label": (Fixed(logistic(), threshold=0.1, pos_label="default"), 0.9),
    "margin": (pipeline(Fixed(LinearSVC(), threshold=0.4)), expit(0.4)),
    "log-odds": (Fixed(logistic(), threshold=0.4, response_method="decision_function"), expit(0.4)),
    "searched": (GridSearchCV(Fixed(logistic()), {"threshold": [0.3]}, cv=2), 0.3),
    "ties": (Fixed(pipeline(RandomForestClassifier(5, random_state=0)), threshold=0.8), 0.8),
    "overruled": (CalibratedClassifierCV(Fixed(logistic(), threshold=0.8), cv=2), 0.5),
    "tuned": (
        Tuned(logistic(), scoring=CAUTIOUS, cv=2, thresholds=12),
        lambda model: 1 - model.best_threshold_,
    ),
    "undeclared": (pipeline(Strict()), pytest.approx(0.7, abs=0.01)),
}


def assert_decides_alike(model, frame, labels, favourable, chance):
    training = records(as_data(frame, labels, favourable))
    fitted = classifiers.parse(model).fit(training)
    accepted = fitted.score(training.rows) > fitted.cut_off
    assert np.array_equal(accepted, model.predict(frame) == favourable)
    repaid = expit(fitted.cut_off if favourable == "repaid" else -fitted.cut_off)
    assert repaid == (pytest.approx(chance, abs=1e-6) if isinstance(chance, float) else chance)


@pytest.mark.parametrize("name", MODELS)
def test_the_cut_off_gives_the_models_own_decisions(name):
    frame, labels = loans()
    model, chance = MODELS[name]
    model.fit(frame, labels)
    for favourable in ("repaid", "default"):
        expected = chance(model) if callable(chance) else chance
        assert_decides_alike(model, frame, labels, favourable, expected)


def test_a_wrapper_round_a_fitted_model_counts_as_fitted():
    frame, labels = loans()
    inner = logistic().fit(frame[:40], labels[:40])
    for model in (Fixed(inner, threshold=0.8), FrozenEstimator(Fixed(inner, threshold=0.8))):
        assert_decides_alike(model, frame, labels, "repaid", 0.8)


@pytest.mark.slow
def test_catboosts_own_threshold_outlasts_retraining():
    from catboost import CatBoostClassifier

    frame, labels = loans()
    quiet = {"verbose": 0, "thread_count": 1, "allow_writing_files": False}
    model = CatBoostClassifier(8, cat_features=["housing"], **quiet).fit(frame, labels)
    model.set_probability_threshold(0.7)
    assert_decides_alike(model, frame, labels, "repaid", 0.7)
    wrapped, training = classifiers.parse(model), records(as_data(frame, labels))
    assert expit(wrapped.fit(training, wrapped.fit(training)).cut_off) == pytest.approx(0.7)
