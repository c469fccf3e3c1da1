"""A setting that no run could finish with is refused; one that means "for ever" is not."""

import pandas as pd
import pytest
from studies import tiny

import abm_recourse as ar
from abm_recourse.generators import engine

HUGE = 10**30


def ledger(changes):
    model = ar.RecourseModel(tiny.scenario(metrics=["cost"]).updated(changes), 0)
    model.run_model()
    return model.ledger.frame()


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("classifier", {"hidden": [10**4, 10**4]}, "hidden gives at least 100,050,002 weights"),
        ("classifier", {"kind": "ensemble", "members": 10**7}, "hidden and members give"),
        ("classifier", {"kind": "thesis_network", "hidden": [10**6] * 2}, "hidden gives"),
        ("classifier", {"kind": "thesis_network", "epochs": 10**9}, "epochs: should be less"),
        ("classifier", {"kind": "forest", "trees": 10**9}, "trees: should be less"),
        ("classifier", {"kind": "boosting", "trees": 10**9}, "trees: should be less"),
        ("population", {"entrants": 10**10}, "entrants: should be less"),
        ("generator", {"kind": "dice", "iterations": 10**9}, "iterations: should be less"),
        ("generator", {"kind": "revise", "iterations": 10**9}, "iterations: should be less"),
    ],
)
def test_what_could_never_finish_is_refused_at_once(key, value, message):
    with pytest.raises(ar.InputError, match=message):
        ar.Scenario(**{key: value})


def test_a_study_counts_the_entrants_of_the_steps_that_it_will_run():
    changes = [{"step": 3, "population.entrants": 10**8}, {"step": 99, "population.entrants": 9}]
    scenario = ar.Scenario(population={"entrants": 1}, changes=changes)
    ar.Study(scenario, {"steps": [0, 6]})
    with pytest.raises(ar.InputError, match=r"entrants: add up to 500,000,002.*steps = 7"):
        ar.Study(scenario, {"steps": [6, 7]})


def test_the_width_of_the_data_counts_towards_a_networks_weights():
    with pytest.raises(ar.InputError, match="hidden gives"):
        ledger({"classifier": {"hidden": [10**7]}})


@pytest.mark.parametrize(
    ("generator", "key"),
    [
        ({"kind": "dice_random", "copies": 10**9}, "copies"),
        ({"kind": "wachter", "optimiser": "adam", "iterations": 10**9}, "iterations"),
        ({"kind": "wachter", "optimiser": "adam", "iterations": 10**9, "latent": True}, "iter"),
    ],
)
def test_a_search_past_its_limit_is_refused_if_it_does_not_end_early(monkeypatch, generator, key):
    monkeypatch.setattr(engine, "_TRIAL", 100)
    table = pd.DataFrame({"x": [0.5, 1.5, 8.5, 9.5] * 10, "y": [0, 0, 1, 1] * 10})
    data = ar.data.from_frame(table, target="y", favourable=1, max_change={"x": 0.1})
    with pytest.raises(ar.InputError, match=f"generator.{key}.*the limit is"):
        ledger({"data": data, "generator": generator})


@pytest.mark.parametrize(
    ("key", "enough", "others"),
    [
        ("generator.copies", 10_000, {}),
        ("generator.iterations", 1_000, {"generator": {"kind": "wachter", "optimiser": "adam"}}),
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
