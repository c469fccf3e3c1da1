"""Each kind of model against its own library: as it stands, retrained, and advised on."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from classifiers.fitting import as_data, chances, loans, printed_advice, records, refused
from scipy.special import expit
from sklearn.ensemble import VotingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline

import abm_recourse as ar
from abm_recourse.classifiers import Estimator
from abm_recourse.classifiers.libraries.inspection import own_columns

HOMES = pd.CategoricalDtype(["rent", "own", "family"])
OWN = ["housing", "debt", "net income"]  # fewer columns than the table's, and in another order
NUMBERS = ["debt", "insured", "net income"]
QUIET = {"verbose": 0, "thread_count": 1, "allow_writing_files": False}


class Kind(NamedTuple):
    """How a user fits a model to (frame, labels, weights), and asks it for chances."""

    fit: Callable
    chances: Callable = lambda model, frame: model.predict_proba(frame[OWN])[:, 1]


def typed(frame):
    return frame[OWN].astype({"housing": HOMES})


def lightgbm_booster(frame, labels, weights):
    settings = {"objective": "binary", "num_leaves": 5, "learning_rate": 0.3, "verbose": -1}
    return lightgbm.train(settings, lightgbm.Dataset(typed(frame), labels, weight=weights), 6)


def xgboost_booster(frame, labels, weights):
    settings = {"objective": "binary:logistic", "max_depth": 2, "eta": 0.5, "scale_pos_weight": 2}
    records = xgboost.DMatrix(typed(frame), labels, weight=weights, enable_categorical=True)
    return xgboost.train(settings, records, 6)


def catboost_told_at_fit(frame, labels, weights):
    from catboost import CatBoostClassifier

    model = CatBoostClassifier(iterations=8, **QUIET)
    return model.fit(frame[OWN], labels, cat_features=["housing"], sample_weight=weights)


def catboost_in_a_pipeline(frame, labels, weights):
    from catboost import CatBoostClassifier

    model = make_pipeline(CatBoostClassifier(iterations=8, cat_features=["housing"], **QUIET))
    return model.fit(frame[OWN], labels, catboostclassifier__sample_weight=weights)


def catboost_booster(frame, labels, weights):
    import catboost

    pool = catboost.Pool(frame[OWN], labels, cat_features=["housing"], weight=weights)
    return catboost.train(pool, {"loss_function": "Logloss", "iterations": 8, **QUIET})


def scorecard(frame, labels, weights):
    from optbinning import BinningProcess, Scorecard

    binning = BinningProcess(OWN, max_n_prebins=5, special_codes=[10_000])
    model = Scorecard(binning, LogisticRegression())
    return model.fit(frame[OWN], labels, sample_weight=weights, metric_special="empirical")


def formula(frame, labels, weights):
    import statsmodels.api as sm

    terms = "repaid ~ Q('net income') + np.log1p(debt) + C(housing)"
    table = frame.assign(repaid=labels)
    if weights is None:
        return sm.Logit.from_formula(terms, table).fit(disp=0)
    return sm.GLM.from_formula(
        terms, table, family=sm.families.Binomial(), freq_weights=weights
    ).fit()


def with_constant(frame):
    return frame[NUMBERS].astype(float).assign(const=1.0)


def probit(frame, labels, weights):
    import statsmodels.api as sm

    if weights is None:
        return sm.Probit(labels, with_constant(frame)).fit(disp=0)
    family = sm.families.Binomial(sm.families.links.Probit())
    return sm.GLM(labels, with_constant(frame), family, freq_weights=weights).fit()


QUICK = {
    "lightgbm": Kind(lightgbm_booster, lambda model, frame: model.predict(typed(frame))),
    "xgboost": Kind(xgboost_booster, lambda model, frame: model.inplace_predict(typed(frame))),
}
SLOW = {
    "catboost": Kind(catboost_told_at_fit),
    "catboost_pipeline": Kind(catboost_in_a_pipeline),
    "catboost_booster": Kind(
        catboost_booster, lambda model, frame: model.predict(frame[OWN], "Probability")[:, 1]
    ),
    "optbinning": Kind(scorecard),
    "formula": Kind(formula, lambda model, frame: model.predict(frame).to_numpy()),
    "probit": Kind(probit, lambda model, frame: model.predict(with_constant(frame)).to_numpy()),
}
each_kind = pytest.mark.parametrize(
    "kind",
    [pytest.param(kind, id=name) for name, kind in QUICK.items()]
    + [pytest.param(kind, id=name, marks=pytest.mark.slow) for name, kind in SLOW.items()],
)


def table():
    frame, labels = loans()
    return frame, (labels == "repaid").astype(int)


@each_kind
@pytest.mark.parametrize("weighted", [False, True])
def test_it_stands_and_is_retrained_as_its_library_would(kind, weighted):
    frame, labels = table()
    if kind in QUICK.values():  # the order of levels breaks ties between splits
        frame = frame.astype({"housing": HOMES})
    weights = np.where(labels == 0, 3.0, 1.0) if weighted else None
    model = kind.fit(frame[:250], labels[:250], None)
    source = as_data(frame.assign(w=weights), labels, 1, ignore="w")
    wrapped = Estimator(model=model, weight="w" if weighted else None)
    assert chances(wrapped, source) == pytest.approx(kind.chances(model, frame), abs=1e-6)
    again = kind.chances(kind.fit(frame, labels, weights), frame)
    assert chances(wrapped, source, step=1) == pytest.approx(again, abs=1e-5)


@each_kind
@pytest.mark.filterwarnings("error::UserWarning")
def test_it_accepts_all_advice_as_printed_and_is_retrained_three_times(kind, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame, labels = table()
    if kind in QUICK.values():
        frame = frame.astype({"housing": HOMES})
    own = kind.fit(frame, labels, None)
    scenario = ar.Scenario(
        data=as_data(frame[:200], labels[:200], 1), classifier=own, metrics=["retrained"]
    )
    world = ar.RecourseModel(scenario, seed=0)
    for _ in range(3):
        deciding = world.institution.classifier.model
        world.step()
        advice = printed_advice(world)
        assert len(advice) >= 3
        assert (deciding.predict_proba(as_its_inputs(deciding, advice))[:, 1] > 0.5).all()
        if world.now == 1:
            assert (kind.chances(own, advice) > 0.5).all()
    assert world.datacollector.get_model_vars_dataframe().retrained.tolist() == [0, 1, 1, 1]
    assert not list(tmp_path.iterdir())


def as_its_inputs(model, advice):
    names = own_columns(model)
    advice = advice.astype({"housing": HOMES}) if "Booster" in type(model).__name__ else advice
    return advice[[name.replace("_", " ") for name in names]]


def stopped_xgboost(frame, labels, rounds=None):
    settings = {"learning_rate": 0.6, "enable_categorical": True}
    if rounds:
        return xgboost.XGBClassifier(n_estimators=rounds, **settings).fit(frame, labels)
    model = xgboost.XGBClassifier(early_stopping_rounds=2, **settings)
    model.fit(frame[:300], labels[:300], eval_set=[(frame[300:], labels[300:])], verbose=False)
    return model, model.best_iteration + 1


def stopped_lightgbm(frame, labels, rounds=None):
    settings = {"learning_rate": 0.6, "verbose": -1, "n_jobs": 1}
    if rounds:
        return lightgbm.LGBMClassifier(n_estimators=rounds, **settings).fit(frame, labels)
    model = lightgbm.LGBMClassifier(early_stopping_round=2, **settings)
    model.fit(frame[:300], labels[:300], eval_set=[(frame[300:], labels[300:])])
    return model, model.best_iteration_


def stopped_catboost(frame, labels, rounds=None):
    from catboost import CatBoostClassifier

    settings = {"learning_rate": 0.6, "cat_features": ["housing"], **QUIET}
    if rounds:
        # Its defaults for 1,000 rounds, which the stopped model had; for a few, both are 1.
        settings |= {"max_ctr_complexity": 4, "leaf_estimation_iterations": 10}
        return CatBoostClassifier(iterations=rounds, **settings).fit(frame, labels)
    model = CatBoostClassifier(early_stopping_rounds=2, use_best_model=True, **settings)
    model.fit(frame[:300], labels[:300], eval_set=(frame[300:], labels[300:]))
    return model, model.tree_count_


@pytest.mark.filterwarnings("ignore:.*eval_set")
@pytest.mark.parametrize(
    "fit",
    [stopped_xgboost, stopped_lightgbm, pytest.param(stopped_catboost, marks=pytest.mark.slow)],
)
def test_a_model_that_stopped_early_is_retrained_for_as_many_rounds(fit):
    frame, labels = table()
    frame = typed(frame)
    model, rounds = fit(frame, labels)
    assert rounds < 30
    expected = fit(frame, labels, rounds).predict_proba(frame)[:, 1]
    for wrapped in (model, make_pipeline(model)):
        assert chances(wrapped, as_data(frame, labels, 1), step=1) == pytest.approx(
            expected, abs=1e-6
        )


@pytest.mark.parametrize("by_dtype", [True, False])
def test_lightgbm_keeps_categories_that_are_coded_as_numbers(by_dtype):
    frame, labels = table()
    frame = frame[OWN].assign(housing=frame.housing.map({"rent": 1, "own": 2, "family": 3}))
    own = frame.astype({"housing": "category"}) if by_dtype else frame
    settings = {"n_estimators": 5, "verbose": -1, "n_jobs": 1}
    model = lightgbm.LGBMClassifier(**settings).fit(own, labels, categorical_feature=["housing"])
    for step in (0, 1):
        given = chances(model, as_data(frame, labels, 1), step=step)
        assert given == pytest.approx(model.predict_proba(own)[:, 1])


def test_a_booster_from_a_file_with_three_labels_and_no_names():
    frame, _ = table()
    inputs = frame[["debt", "net income"]]
    labels = pd.qcut(inputs["net income"] - 3000 * inputs.debt, 3, labels=False)
    settings = {"objective": "multiclass", "num_class": 3, "num_leaves": 4, "verbose": -1}
    booster = lightgbm.train(settings, lightgbm.Dataset(inputs.to_numpy(), labels), 3)
    loaded = lightgbm.Booster(model_str=booster.model_to_string())
    for step in (0, 1):
        given = chances(loaded, as_data(inputs, labels, [1, 2]), step=step)
        assert given == pytest.approx(booster.predict(inputs.to_numpy())[:, 1:].sum(axis=1))


@pytest.mark.slow
def test_catboost_keeps_its_columns_and_weights_inside_other_models():
    from catboost import CatBoostClassifier

    frame, labels = table()
    weights = np.where(labels == 0, 3.0, 1.0)
    source = as_data(frame.assign(w=weights), labels, 1, ignore="w")
    members = [(str(depth), CatBoostClassifier(8, depth=depth, **QUIET)) for depth in (2, 3)]
    vote = VotingClassifier(members, voting="soft").fit(frame[NUMBERS], labels)
    assert chances(vote, source) == pytest.approx(vote.predict_proba(frame[NUMBERS])[:, 1])
    inner = catboost_told_at_fit(frame, labels, weights)
    strict = Estimator(model=FixedThresholdClassifier(inner, threshold=0.7), weight="w")
    assert chances(strict, source, step=1) == pytest.approx(inner.predict_proba(frame[OWN])[:, 1])


def test_a_booster_that_gives_no_chances_is_refused():
    frame, labels = table()
    booster = xgboost.train({}, xgboost.DMatrix(frame[["debt"]], labels), 1)
    with refused("classifier.model", "reg:squarederror"):
        ar.Scenario(classifier=booster)


@pytest.mark.slow
def test_statsmodels_with_text_labels_an_absent_level_and_what_it_cannot_do():
    import statsmodels.api as sm

    frame, labels = loans()
    whole = frame.assign(y=labels)
    glm = sm.GLM.from_formula("y ~ debt + housing", whole, family=sm.families.Binomial()).fit()
    source = as_data(frame, labels)
    assert chances(glm, source) == pytest.approx(1 - glm.predict(frame))  # it predicts y[default]
    some = (frame.housing != "own").to_numpy()
    training = records(source)
    fewer = replace(training, rows=training.rows[some], labels=training.labels[some], origins=None)
    scores = Estimator(model=glm).fit(replace(fewer, step=1)).score(training.rows)
    again = sm.GLM.from_formula(
        "y ~ debt + housing", whole[some], family=sm.families.Binomial()
    ).fit()
    assert np.isfinite(scores).all()
    assert expit(scores[some]) == pytest.approx(1 - again.predict(frame[some]))

    logit = sm.Logit((labels == "repaid").astype(int), with_constant(frame))
    with refused("classifier", "train="):
        chances(logit.fit_regularized(alpha=1, disp=0), source, step=1)
    with refused("model", "model.fit()"):
        Estimator(model=logit)
    with refused("classifier.model", "OLS"):
        ar.Scenario(classifier=sm.OLS(frame.debt, with_constant(frame)).fit())
