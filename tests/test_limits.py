"""A setting that no run could finish with is refused; one that means "for ever" is not."""

import numpy as np
import pandas as pd
import pytest
from studies import tiny

import abm_recourse as ar

HUGE = 10**30


def ledger(changes):
    model = ar.RecourseModel(tiny.scenario(metrics=["cost"]).updated(changes), 0)
    model.run_model()
    return model.ledger.frame()


@pytest.mark.parametrize(
    ("part", "settings", "key", "most"),
    [
        ("classifier", {"kind": "thesis_network"}, "epochs", 20_000),
        ("classifier", {"kind": "forest"}, "trees", 20_000),
        ("classifier", {"kind": "boosting"}, "trees", 20_000),
        ("population", {}, "entrants", 5_000_000),
        ("generator", {"kind": "dice"}, "iterations", 20_000),
        ("generator", {"kind": "wachter", "optimiser": "adam"}, "iterations", 20_000),
        ("generator", {"kind": "dice_random"}, "copies", 20_000),
        ("generator", {"kind": "growing_spheres"}, "samples", 20_000),
    ],
)
def test_a_count_past_its_limit_is_refused_at_once(part, settings, key, most):
    ar.Scenario(**{part: settings | {key: most}})
    with pytest.raises(ar.InputError) as refusal:
        ar.Scenario(**{part: settings | {key: most + 1}})
    assert refusal.value.key == f"{part}.{key}"


@pytest.mark.parametrize(
    "classifier",
    [
        {"hidden": [3_000, 3_000]},
        {"kind": "ensemble", "members": 10**6},
        {"kind": "thesis_network", "hidden": [3_000, 3_000]},
    ],
)
def test_a_network_with_too_many_weights_is_refused_at_once(classifier):
    ar.Scenario(classifier={"hidden": [1_024, 1_024, 1_024]})
    with pytest.raises(ar.InputError, match="5,000,000"):
        ar.Scenario(classifier=classifier)


def test_the_width_of_the_data_counts_towards_a_networks_weights():
    with pytest.raises(ar.InputError, match="5,000,000"):
        ledger({"classifier": {"hidden": [10**6]}})


def test_a_run_counts_the_entrants_of_the_steps_that_it_will_take():
    changes = [{"step": 3, "population.entrants": 10**6}, {"step": 99, "population.entrants": 9}]
    scenario = ar.Scenario(population={"entrants": 1}, changes=changes)
    ar.Study(scenario, {"steps": [0, 6]})
    with pytest.raises(ar.InputError, match=r"5,000,002.*steps = 7"):
        ar.Study(scenario, {"steps": [6, 7]})
    with pytest.raises(ar.InputError, match="5,000,002"):
        ar.RecourseModel(scenario.updated({"steps": 7}))
    ar.Study(ar.Scenario(population={"entrants": 100_000}, steps=36))  # a large lender


def test_a_wide_table_takes_fewer_entrants():
    table = pd.DataFrame(np.random.default_rng(0).random((30, 200))).assign(y=[0, 1] * 15)
    data = ar.data.from_frame(table, target="y", favourable=1)
    with pytest.raises(ar.InputError, match="500,000") as refusal:
        ar.RecourseModel(ar.Scenario(data=data, population={"entrants": 100_000}, steps=6))
    assert refusal.value.key == "population.entrants"


@pytest.mark.parametrize(
    ("key", "enough", "others"),
    [
        ("classifier.iterations", 10_000, {"classifier": {"hidden": [2]}}),
        ("classifier.min_leaf", 1_000, {"classifier": {"kind": "boosting", "trees": 1}}),
        ("data.max_features", 100, {}),
        ("behaviour.delay", 100, {}),
        ("behaviour.patience", 100, {}),
        ("institution.guarantee", 100, {}),
        ("institution.label_delay", 100, {}),
        ("institution.window", 100, {}),
        ("institution.retrain_every", 100, {}),
    ],
)
def test_more_than_is_ever_needed_changes_nothing(key, enough, others):
    expected = ledger(others | {key: enough})
    pd.testing.assert_frame_equal(ledger(others | {key: HUGE}), expected)
