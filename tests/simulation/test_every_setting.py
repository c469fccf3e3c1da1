"""No setting of `[metrics]` changes a run, and every setting of behaviour and policy does."""

import pandas as pd
import pytest
from paper import lending, metrics, run

import abm_recourse as ar


def ledger(config):
    return run(config).ledger.frame()


def mean_debt(model):
    return model.frame().debt.mean()


METRICS = {
    "names": ("auc",),
    "custom": {"mean_debt": mean_debt},
    "panel": 10,
    "permutations": 3,
    "test_every": 2,
    "bandwidth": 0.1,
    "clusters": "gap",
    "noise": 0.5,
    "agents": True,
    "ledger_features": False,
}


@pytest.fixture(scope="module")
def watched():
    """A world whose lender retrains on what it measures, at some steps and not at others."""
    config = lending(
        60,
        5,
        {"permutations": 0},
        behaviour={"request": 0.4, "uptake": 1},
        institution={"retrain_on_drift": 0.03},
    )
    model = run(config)
    assert 0 < metrics(model).retrained.sum() < 4
    return config, model.ledger.frame()


@pytest.mark.parametrize("key", ar.Metrics.model_fields)
def test_no_setting_of_metrics_changes_the_ledger(key, watched):
    config, expected = watched
    actual = ledger(config.updated({f"metrics.{key}": METRICS[key]}))
    pd.testing.assert_frame_equal(actual, expected, check_exact=True)
