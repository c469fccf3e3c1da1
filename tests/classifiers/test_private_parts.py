"""A private part of a library vanishes or lies, as it might in a new release."""

import numba
import numpy as np
import pytest
import torch
from classifiers.fitting import as_data, chances, loans, pipeline, records, refused
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression

import abm_recourse as ar
from abm_recourse.classifiers import Estimator, mlp
from abm_recourse.classifiers.outcome_model import ShallowTrees
from abm_recourse.classifiers.reading import sklearn_trees
from abm_recourse.classifiers.unreadable import Unreadable
from abm_recourse.generators.trees import compiling


class Released:
    """A model as our reader would see it in that release. The model itself works as before."""

    def __init__(self, model, fault):
        self.model, self.fault = model, fault

    def __getattr__(self, name):
        if name == self.fault:
            raise AttributeError(name)
        value = getattr(self.model, name)
        return value + 1 if (name, self.fault) == ("_baseline_prediction", "lie") else value


@pytest.fixture(params=["_predictors", "_preprocess_X", "_baseline_prediction", "lie"])
def changed_boosting(request, monkeypatch):
    read = sklearn_trees._binned_boosting
    monkeypatch.setattr(
        sklearn_trees, "_binned_boosting", lambda x: read(Released(x, request.param))
    )
    sklearn_trees.knows_binned_boosting.cache_clear()
    yield
    sklearn_trees.knows_binned_boosting.cache_clear()


def test_the_outcome_model_still_gives_its_own_scores(changed_boosting):
    training = records(ar.data.load("lending", size=200, protected=[]))
    own = ar.classifiers.Boosting.fit(ShallowTrees(), training).score(training.rows)
    assert ShallowTrees().fit(training).score(training.rows) == pytest.approx(own, abs=1e-9)


@pytest.mark.parametrize("built_in", [True, False])
def test_boosted_trees_get_advice_that_needs_no_reading(changed_boosting, built_in):
    own = pipeline(HistGradientBoostingClassifier(max_iter=10)).fit(*loans())
    scenario = ar.Scenario(
        data=as_data(*loans()),
        classifier={"kind": "boosting", "trees": 10} if built_in else own,
        labels="assumed",
        metrics=["cost"],
        steps=1,
    )
    world = ar.RecourseModel(scenario, 0)
    world.step()
    assert world.config.generator == ar.generators.GrowingSpheres()
    assert (world.ledger.frame().status == "found").mean() > 0.9
    with pytest.raises(ar.InputError if built_in else Unreadable, match="growing_spheres"):
        ar.RecourseModel(scenario.updated({"generator": "trees"}), 0)


@pytest.mark.parametrize("lies", [False, True])
def test_a_network_trains_without_torchs_private_kernel(lies, monkeypatch):
    training = records(ar.data.load("lending", size=200))
    settings = ar.classifiers.MLP(iterations=5)
    expected = settings.fit(training).score(training.rows)
    monkeypatch.setattr(mlp, "_through_log_softmax", mlp._through_log_softmax.__wrapped__)
    if lies:
        monkeypatch.setattr(torch, "_log_softmax_backward_data", lambda truth, *_: truth)
    else:
        monkeypatch.delattr(torch, "_log_softmax_backward_data")
    assert settings.fit(training).score(training.rows) == pytest.approx(expected, abs=1e-3)


def test_the_tree_search_leaves_out_an_option_that_numba_has_lost(monkeypatch):
    assert compiling._known(_nrt=False, _lost=True) == {"_nrt": False}
    monkeypatch.setattr(compiling, "_TARGET", None)
    double = compiling.compiled_inner(lambda values: 2 * values)  # this needs what _nrt turns off
    assert numba.njit(lambda values: double(values))(np.ones(1)) == 2


@pytest.mark.slow
def test_an_optbinning_card_that_hides_how_it_was_fitted_is_not_retrained_by_guess():
    from optbinning import BinningProcess, Scorecard

    frame, labels = loans()
    frame, labels = frame[["debt"]], (labels == "repaid").astype(int)
    card = Scorecard(BinningProcess(["debt"]), LogisticRegression()).fit(frame, labels)
    del card._metric_missing
    with refused("classifier", "metric_missing", "train="):
        chances(Estimator(model=card), as_data(frame, labels, 1), step=1)
