"""The survey's own arithmetic, on tables small enough to work out on paper."""

import importlib
from pathlib import Path

import pandas as pd
import pytest
from scipy.stats import ttest_rel


@pytest.fixture
def survey(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "scenarios")
    return importlib.import_module("survey")


def test_answering_only_easy_requests_does_not_look_cheap(survey):
    requests = [
        ("thorough", 1, 0, "found", 1.0),
        ("thorough", 1, 1, "found", 9.0),
        ("choosy", 1, 0, "found", 2.5),
        ("choosy", 1, 1, "not_found", None),
        ("thorough", 2, 2, "found", 7.0),  # by now the worlds differ
        ("choosy", 2, 2, "found", 0.1),
    ]
    ledger = pd.DataFrame(requests, columns=["generator", "step", "person", "status", "cost"])
    costs = survey.common_costs(ledger.assign(seed=0)).common_mean
    assert costs.to_dict() == {("thorough", 0): 1.0, ("choosy", 0): 2.5}


def test_a_curve_is_read_between_its_neighbours_and_never_beyond_its_ends(survey):
    points = [("long", 9, 1, 0.0), ("long", 5, 3, 0.4), ("long", 1, 7, 1.0), ("short", 1, 2, 0.5)]
    runs = pd.DataFrame(points, columns=["generator", "value", "cost", "reliability"])
    runs = runs.assign(seed=0).set_index(["generator", "value", "seed"])
    read = survey.output.at_cost(runs, 4).reliability
    assert read.to_dict() == pytest.approx({("long", 0): 0.55})


def test_generators_are_set_against_wachter_seed_by_seed(survey):
    plain = [1.0, 5.0, 9.0]
    dearer = [2.0, 6.1, 9.9]
    index = pd.MultiIndex.from_product([["wachter", "roar"], range(3)], names=["generator", "seed"])
    runs = pd.DataFrame({"cost": plain + dearer, "refit_disagreement": 0.1, "ms": 1.0}, index)
    mean, half = survey.output.estimates(survey.output.less_baseline(runs))
    ends = mean.cost["roar"] - half.cost["roar"], mean.cost["roar"] + half.cost["roar"]
    assert ends == pytest.approx(tuple(ttest_rel(dearer, plain).confidence_interval()))
