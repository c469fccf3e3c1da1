"""With no settings, no model is scored on labels that it has learned, and advice is no cure."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
import torch
from paper import metrics, run
from scipy.special import expit
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score

import abm_recourse as ar

SIZE = 1_000
PERFORMANCE = ["auc", "accuracy", "f1", "calibration_error"]
AUC_ERROR = np.sqrt((1 / 90 + 1 / 210) / 12)  # of pure chance, on 300 people of whom 30% are bad


@cache
def noise(width):
    random = np.random.default_rng(width)
    table = pd.DataFrame(random.normal(size=(SIZE, width))).add_prefix("x")
    return table, random.random(SIZE) < 0.3


@cache
def forest(width):
    return RandomForestClassifier(20, random_state=0).fit(*noise(width))


def on_noise(classifier, width=10, columns=None, rules=None, **settings):
    table, bad = noise(width)
    table = table.assign(bad=bad, **columns or {})
    usual = {
        "data": ar.data.from_frame(table, target="bad", favourable=False, **rules or {}),
        "classifier": classifier,
        "institution": {"accept_rate": 0.7},
        "money": {"amount": 1_000, "gain": 0.01, "loss": 0.03},
        "metrics": ["bad_rate", "profit", *PERFORMANCE],
        "steps": 2,
    }
    return ar.Scenario(**usual | settings)


@pytest.mark.parametrize("width", [2, 30])
@pytest.mark.parametrize("kind", ["mlp", "boosting", "a user's forest"])
def test_on_pure_noise_a_lender_gets_the_base_rate_and_a_loss(kind, width):
    classifier = forest(width) if "user" in kind else kind
    found = metrics(run(on_noise(classifier, width), control=True))
    base = noise(width)[1].mean()
    assert found.bad_rate.tolist() == pytest.approx([base] * 3, abs=0.03)
    assert found.auc[2] == pytest.approx(0.5, abs=3 * AUC_ERROR)
    assert found.profit[2] / 1.4e6 == pytest.approx(0.01 - 0.04 * base, abs=0.04 * 0.03)
    assert found.profit[2] < 0


def test_on_pure_noise_advice_does_not_change_the_bad_rate():
    config = on_noise("boosting", 2, behaviour={"request": 1, "uptake": 1}, truth={"real": 1})
    world = run(config)
    assert world.moves.acted.sum() > 250
    assert metrics(world).bad_rate[2] == pytest.approx(noise(2)[1].mean(), abs=0.03)


def test_without_a_truth_the_bad_rate_is_that_of_the_held_out():
    world = run(on_noise("boosting", labels="unchanged", steps=0))
    people = world.outcomes().query("accepted")
    assert metrics(world).bad_rate[0] == pytest.approx(
        1 - people.favourable[people.held_out].mean()
    )
    assert 1 - people.favourable.mean() < metrics(world).bad_rate[0] - 0.05


def wrapped():
    model = forest(10)
    return lambda people: model.predict_proba(people)[:, 0]


@pytest.mark.parametrize(
    ("model", "later"),
    [(lambda: forest(10), True), (wrapped, False), (lambda: torch.nn.Linear(10, 1), False)],
    ids=["estimator", "function", "module"],
)
def test_a_model_that_came_fitted_is_not_scored_until_it_is_fitted_afresh(model, later):
    found = metrics(run(on_noise(model(), steps=1), control=True))
    assert found[PERFORMANCE].iloc[0].isna().all()
    assert found[PERFORMANCE].iloc[1].notna().tolist() == [later] * 4
    assert found.bad_rate.notna().all()


def test_nor_does_a_study_or_a_check_score_it():
    config = on_noise(forest(10), institution={"retrain_every": 0}, labels="unchanged", steps=1)
    with pytest.warns(UserWarning, match="data.holdout"):
        results = ar.Study(config.updated({"behaviour.request": 0}), seeds=1).run()
    assert results.metrics.query("step == 1")[["bad_rate", "profit"]].isna().all(axis=None)
    assert results.calibration.empty
    assert np.isnan(ar.check(config.updated({"money": None}), people=1).auc)


def test_a_rule_that_holds_no_data_has_learned_nothing():
    world = run(on_noise(lambda people: expit(people.x0), steps=0))
    (table, bad), tested = noise(10), world.people.held_out
    assert metrics(world).auc[0] == pytest.approx(roc_auc_score(~bad[tested], table.x0[tested]))


def test_a_column_says_whom_a_fitted_model_has_not_seen():
    (table, bad), test = noise(10), np.arange(SIZE) % 4 == 0
    model = RandomForestClassifier(20, random_state=0).fit(table[~test], bad[~test])
    world = run(on_noise(model, columns={"test": test}, rules={"holdout": "test"}, steps=0))
    own = roc_auc_score(bad[test], model.predict_proba(table[test])[:, 1])
    assert np.array_equal(world.people.held_out, test) and "test" not in world.frame()
    assert metrics(world).auc[0] == pytest.approx(own, abs=0.01)  # ties may round apart


def test_an_outcome_model_that_came_fitted_is_not_scored():
    config = on_noise("logistic", truth={"chance": forest(10)}, metrics=["truth_auc"], steps=0)
    assert np.isnan(metrics(run(config)).truth_auc[0])


def three_classes():
    table, _ = noise(2)
    return ar.data.from_frame(table.assign(y=np.arange(SIZE) % 3), target="y", favourable=0)


@pytest.mark.parametrize(
    ("settings", "rule", "real"),
    [
        (lambda: {}, "truth", 0.5),
        (lambda: {"truth": {"chance": "logistic"}}, "truth", 0.5),
        (lambda: {"truth": {"real": 0.9}}, "truth", 0.9),
        (lambda: {"labels": "assumed"}, "assumed", None),
        (lambda: {"data": three_classes()}, "assumed", None),
        (lambda: {"data": {"name": "overlapping"}}, "assumed", None),
        (lambda: {"data": {"name": "overlapping"}, "labels": "truth"}, "truth", 0.5),
        (lambda: {"data": {"name": "lending", "size": 200}}, "truth", 1),
    ],
)
def test_what_a_move_does_by_default(settings, rule, real):
    everyone = {"request": 1, "uptake": 1}
    config = on_noise("logistic", 2, behaviour=everyone, steps=1).updated(settings())
    world = run(config)
    assert world.people.label_rule == rule
    if real is not None:
        truth, first, moved = world.dataset.truth, world.dataset.people, world.moves.acted
        whole = [truth(rows, first.hidden)[moved] for rows in (first.rows, world.people.rows)]
        before, after = np.log(whole) - np.log1p(np.negative(whole))
        expected = expit(before + real * (after - before))
        assert moved.any() and world.people.chances[moved] == pytest.approx(expected)


def test_a_public_set_gets_a_truth_too(public_data):
    cell = (
        ar.Study(ar.Scenario(data={"name": "german"}, steps=0), seeds=1).run().manifest["cells"][0]
    )
    assert cell["fits_truth"] and cell["settings"]["truth"]["real"] == 0.5
