"""Retraining a user's estimator with their weights, groups, rows or function."""

import inspect
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import sklearn
from classifiers.fitting import as_data, chances, loans, pipeline, records, refused
from lightgbm import LGBMClassifier
from scipy.special import expit
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    GroupKFold,
    TunedThresholdClassifierCV,
)
from sklearn.neighbors import KNeighborsClassifier

from abm_recourse.classifiers import Estimator

GRID = {"logisticregression__C": [0.01, 1]}


def weighted_table():
    frame, labels = loans()
    weights = np.where(labels == "default", 5.0, 1.0)
    return frame, labels, weights, as_data(frame.assign(w=weights), labels, ignore="w")


@pytest.mark.parametrize(
    "wrap",
    [
        lambda model: model,
        lambda model: GridSearchCV(model, {"logisticregression__C": [1]}, cv=2),
        lambda model: FixedThresholdClassifier(model, threshold=0.7),
        lambda model: TunedThresholdClassifierCV(model, cv=2, thresholds=5),
    ],
    ids=["pipeline", "search", "fixed", "tuned"],
)
def test_weights_reach_the_last_step_through_any_wrapper(wrap):
    frame, labels, weights, source = weighted_table()
    own = pipeline(LogisticRegression()).fit(
        frame, labels, logisticregression__sample_weight=weights
    )
    given = chances(Estimator(model=wrap(clone(own)), weight="w"), source)
    assert given == pytest.approx(own.predict_proba(frame)[:, 1])


def test_calibration_is_weighted_too():
    _, labels, weights, source = weighted_table()
    model = CalibratedClassifierCV(pipeline(LogisticRegression()), cv=2)
    with pytest.warns(UserWarning, match="sample_weight"):
        given = chances(Estimator(model=model, weight="w"), source)
    good = labels == "repaid"
    assert np.average(given, weights=weights) == pytest.approx(
        np.average(good, weights=weights), abs=0.02
    )


def test_a_weight_follows_its_person():
    frame, labels, weights, source = weighted_table()
    who = np.array([*range(499, 200, -1), 3, 3])
    everyone = records(source)
    some = replace(everyone, rows=everyone.rows[who], labels=everyone.labels[who], origins=who)
    fitted = Estimator(model=pipeline(LogisticRegression()), weight="w").fit(some)
    own = pipeline(LogisticRegression())
    own.fit(frame.iloc[who], labels[who], logisticregression__sample_weight=weights[who])
    assert expit(fitted.score(everyone.rows)) == pytest.approx(own.predict_proba(frame)[:, 1])


@pytest.mark.parametrize("column", ["branch", None])
def test_grouped_folds_keep_a_column_or_each_person_together(column):
    frame, labels = loans()
    branches = frame.debt.rank() // 100
    source = as_data(frame.assign(branch=branches), labels, ignore="branch")
    origins = np.arange(500) if column else np.arange(500) // 50
    search = GridSearchCV(pipeline(LogisticRegression()), GRID, cv=GroupKFold(2))
    ours = Estimator(model=search, groups=column).fit(replace(records(source), origins=origins))
    search.fit(frame, labels, groups=branches if column else origins)
    scores = [model.cv_results_["split0_test_score"].tolist() for model in (ours.model, search)]
    assert scores[0] == scores[1]

    tuned = TunedThresholdClassifierCV(
        pipeline(LogisticRegression()), cv=GroupKFold(2), thresholds=9
    )
    ours = Estimator(model=tuned, groups=column).fit(replace(records(source), origins=origins))
    with sklearn.config_context(enable_metadata_routing=True):
        tuned.fit(frame, labels, groups=branches if column else origins)
    assert ours.model.best_score_ == tuned.best_score_


def test_extra_rows_join_every_training_even_with_a_level_of_their_own():
    frame, labels = loans()
    frame.loc[400:, "housing"] = "boat"
    frame = frame.astype({"housing": "category"})
    model = LGBMClassifier(n_estimators=5, verbose=-1, n_jobs=1).fit(frame, labels)
    few = frame[:100].astype({"housing": "str"})
    wrapped = Estimator(model=model, extra_rows=frame[100:].assign(y=labels))
    given = chances(wrapped, as_data(few, labels[:100]), step=1)
    assert given == pytest.approx(model.predict_proba(frame[:100])[:, 1])


def test_the_users_function_gets_the_records_as_their_table_and_its_model_decides():
    frame, labels = loans()
    table = frame.assign(id=[f"A{i}" for i in range(500)], y=labels, w=frame.debt.astype("float32"))
    table = table.astype({"housing": "category"})

    def train(given, seed):
        pd.testing.assert_frame_equal(given, table)
        assert seed == 7
        return LogisticRegression().fit(given[["debt"]], given.y, sample_weight=given.w)

    first = pipeline(LogisticRegression()).fit(frame, labels)
    wrapped = Estimator(model=FrozenEstimator(first), train=train, extra_rows=table[300:])
    source = as_data(table[:300], labels[:300], ignore="w")
    assert wrapped.retrainable
    assert chances(wrapped, source) == pytest.approx(first.predict_proba(frame[:300])[:, 1])
    expected = train(table, 7).predict_proba(frame[["debt"]][:300])[:, 1]
    assert chances(wrapped, source, step=1, seed=7) == pytest.approx(expected)


def test_only_what_cannot_change_is_frozen():
    frame, labels = loans()
    frozen = FrozenEstimator(pipeline(LogisticRegression()).fit(frame[:50], labels[:50]))
    assert not Estimator(model=frozen).retrainable
    assert not Estimator(model=FixedThresholdClassifier(frozen)).retrainable
    calibrated = Estimator(model=CalibratedClassifierCV(frozen, cv=2))
    chances(calibrated, as_data(frame, labels))
    assert calibrated.retrainable and calibrated.model.value.estimator[-1].random_state is None


@pytest.mark.parametrize(
    ("settings", "key", "named"),
    [
        ({"weight": "x"}, "classifier.weight", "'x'"),
        ({"weight": "housing"}, "classifier.weight", "'housing'"),
        ({"groups": "housing"}, "classifier.groups", "GroupKFold"),
        (
            {"extra_rows": pd.DataFrame({"debt": [1], "y": [0]})},
            "classifier.extra_rows",
            "'housing'",
        ),
        ({"extra_rows": loans()[0].assign(y="maybe")}, "classifier.extra_rows", "'maybe'"),
        ({"train": lambda records: None}, "classifier.train", "None"),
        ({"train": lambda records: records["label"]}, "classifier.train", "'label'"),
        ({"train": print, "weight": "w"}, "", "weight"),
        ({"model": pipeline(KNeighborsClassifier()), "weight": "w"}, "classifier", "sample_weight"),
    ],
)
def test_mistakes_are_named(settings, key, named):
    with refused(key, named):
        wrapped = Estimator(**{"model": pipeline(LogisticRegression())} | settings)
        chances(wrapped, weighted_table()[-1])


def mixed_table(size=600, seed=0):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame({"a": random.normal(size=size), "code": random.integers(1, 7, size)})
    frame["k"] = pd.Categorical(random.choice(list("pqrst"), size), ordered=True)
    signal = frame.a + 2 * frame.code.isin([2, 5]) + 2 * frame.k.isin(["q", "s"]) - 1.5
    return frame, (signal + random.logistic(size=size) > 0).astype(int)


def lightgbm_with(categories, **dtypes):
    def fit(frame, labels):
        frame = frame.astype(dtypes)
        model = LGBMClassifier(n_estimators=10, verbose=-1, n_jobs=1, random_state=0)
        return model.fit(frame, labels, categorical_feature=categories), frame

    return fit


def stopped_catboost(frame, labels):
    from catboost import CatBoostClassifier

    model = CatBoostClassifier(
        learning_rate=0.3, depth=3, verbose=0, thread_count=1, allow_writing_files=False
    )
    return model.fit(
        frame, labels, ["k", "code"], eval_set=mixed_table(200, 1), early_stopping_rounds=5
    ), frame


def stopped_histograms(given, **settings):
    def fit(frame, labels):
        model = HistGradientBoostingClassifier(
            early_stopping=True, n_iter_no_change=3, random_state=0, **settings
        )
        if given and "X_val" not in inspect.signature(model.fit).parameters:
            return stopped_histograms(False)(frame, labels)  # before scikit-learn 1.7
        others = dict(zip(("X_val", "y_val"), mixed_table(200, 1), strict=True)) if given else {}
        return model.fit(frame, labels, **others), frame

    return fit


SETTLED_IN_FIT = {
    "an ordered category, split as one": lightgbm_with(["k"]),
    "whole numbers, split as a category": lightgbm_with(["code"]),
    "a category, split as a number": lightgbm_with([], code="category"),
    "catboost, stopped early": stopped_catboost,
    "histograms, stopped on other records": stopped_histograms(True),
    "histograms, with no share set aside": stopped_histograms(True, validation_fraction=None),
    "histograms, stopped on a share": stopped_histograms(False),
}


@pytest.mark.parametrize("name", SETTLED_IN_FIT)
def test_the_same_records_give_the_same_model(name):
    frame, labels = mixed_table()
    model, frame = SETTLED_IN_FIT[name](frame, labels)
    for step in (0, 1):
        given = chances(model, as_data(frame, labels, 1), step=step)
        assert given == pytest.approx(model.predict_proba(frame)[:, 1], abs=1e-9)


def test_xgboost_that_was_loaded_from_a_file_is_not_retrained_with_the_defaults():
    from xgboost import Booster, XGBClassifier

    frame, labels = mixed_table()
    model, loaded = XGBClassifier(n_jobs=1).fit(frame[["a"]], labels), XGBClassifier()
    loaded.load_model(saved := model.get_booster().save_raw("json"))
    models = model, model.get_booster(), loaded, Booster(model_file=saved)
    assert [Estimator(model=x).retrainable for x in models] == [True, True, False, False]
