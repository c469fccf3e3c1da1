from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from classifiers.fitting import as_data, held_out_auc, records
from generators.asking import lending
from scipy.special import expit, softmax
from sklearn.linear_model import LogisticRegression

from abm_recourse import classifiers, data
from abm_recourse.classifiers import MLP, Boosting, Forest, Logistic
from abm_recourse.data.sets import synthetic
from abm_recourse.generators import Trees
from abm_recourse.generators.base import advise


def test_logistic_agrees_with_scikit_learn():
    training = records(data.Data(name="lending", size=500, protected=[]))
    x = training.encoding.encode(training.rows).astype(float)
    theirs = LogisticRegression(C=0.25, solver="newton-cholesky", tol=1e-10).fit(x, training.labels)
    ours = Logistic(penalty=4).fit(training).score(training.rows)
    assert ours == pytest.approx(theirs.decision_function(x), abs=1e-3)


def test_logistic_converges_despite_heavy_tails(public_data):
    training = records(data.Data(name="gmsc", protected=[]))
    fitted = Logistic().fit(training)
    x = training.encoding.encode(training.rows).astype(float)
    residual = expit(-fitted.score(training.rows)) - training.labels
    gradient = residual @ x + fitted.layers[0][0][0, 1].numpy()
    assert (np.abs(gradient) < 1e-4 * np.abs(residual) @ np.abs(x)).all()


@pytest.mark.parametrize(
    ("name", "seeds", "least"), [("german", 10, 0.75), ("adult", 2, 0.90), ("gmsc", 2, 0.84)]
)
@pytest.mark.slow
def test_the_default_classifier_ranks_real_people_well(public_data, name, seeds, least):
    aucs = [held_out_auc(MLP(), data.Data(name=name, protected=[]), seed) for seed in range(seeds)]
    assert np.mean(aucs) >= least


@pytest.mark.parametrize("name", synthetic.SETS)
def test_the_default_classifier_fits_each_synthetic_set(name):
    assert min(held_out_auc(MLP(), data.Data(name=name), seed) for seed in range(2)) > 0.95


@pytest.mark.parametrize(("name", "most"), [("lending", 0.03), ("german", 0.05)])
def test_retraining_on_the_same_records_changes_little(name, most, request):
    if name == "german":
        request.getfixturevalue("public_data")
    for seed in range(3):
        training = records(data.Data(name=name), seed)
        first = last = MLP().fit(training)
        for step in range(1, 11):
            last = MLP().fit(replace(training, step=step), last)
        accepted = [model.score(training.rows) > 0 for model in (first, last)]
        assert np.mean(accepted[0] != accepted[1]) < most


@pytest.mark.parametrize("kind", ["logistic", "mlp", "ensemble", "forest", "boosting"])
def test_three_classes(kind):
    labels = np.repeat(["a", "b", "c"], 60)
    centres = np.repeat([[0, 6], [-6, 0], [6, 0]], 60, axis=0)
    frame = pd.DataFrame(centres + np.random.default_rng(0).normal(size=(180, 2)))
    training = records(as_data(frame, labels, ["a", "c"]))
    fitted, good = classifiers.parse(kind).fit(training), labels != "b"
    chances = softmax(fitted.logits(training.rows), axis=1)
    assert np.mean(chances.argmax(axis=1) == training.labels) > 0.97
    assert expit(fitted.score(training.rows)) == pytest.approx(1 - chances[:, 1], abs=1e-4)
    assert np.mean(fitted.likeliest_favourable(training.rows[good]) == training.labels[good]) > 0.97


@pytest.mark.parametrize("trees", [Forest(), Boosting()])
def test_trees_learn_what_no_line_can(trees):
    assert held_out_auc(trees, data.Data(name="plus_shaped"), 0) > 0.98


@pytest.mark.parametrize("kind", ["forest", "boosting"])
def test_trees_that_saw_one_label_are_certain_and_give_no_advice(kind):
    problem = lending(kind)
    training = records(data.Data(name="lending", size=100))
    certain = classifiers.parse(kind).fit(replace(training, labels=0 * training.labels))
    assert (certain.score(problem.rows) < -20).all()
    assert not advise(Trees(), replace(problem, classifier=certain)).found.any()
