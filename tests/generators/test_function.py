import pickle
import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from classifiers.fitting import refused
from generators.asking import awkward, lending
from scipy.special import expit

from abm_recourse import data, generators
from abm_recourse.generators.base import advise
from abm_recourse.settings import InputError
from abm_recourse.testing import check_generator


def save_more(people, predict):
    options = pd.concat([people.assign(savings=people.savings + x) for x in (90_000, 40_000, 10)])
    return options[predict(options) > 0.5]


def test_several_rows_a_person_come_back_to_their_owners_cheapest_first():
    problem = lending()
    advice = advise(generators.parse(save_more), problem)
    savings = problem.schema.index("savings")
    rises = (advice.rows - problem.rows[:, None])[:, 0, savings]
    expected = np.zeros(len(rises))
    for rise in (90_000, 40_000, 10):
        rows = problem.rows + rise * np.eye(problem.rows.shape[1])[savings]
        expected[problem.margin(rows) > 0] = rise
    assert len(set(expected)) > 1 and (rises == expected).all()
    check_generator(save_more)


def test_it_works_in_the_users_terms():
    problem, seen = replace(awkward(), bar=1.0), {}

    def look(people, predict, mutable, threshold, seed, training, other=3):
        seen.update(locals(), chances=predict(people[people.columns[::-1]]))

    assert not advise(generators.parse(look), problem).found.any()
    assert seen["people"].index.tolist() == problem.people.tolist()
    assert set(seen["people"].housing.dropna()) == {"rent", "mortgage", "own"}
    assert seen["people"].income.dtype == np.int64 and seen["people"].savings.hasnans
    assert seen["chances"] == pytest.approx(expit(problem.classifier.score(problem.rows)))
    assert seen["threshold"] == pytest.approx(expit(1), abs=1e-3) and len(seen["training"]) == 400
    assert "income" in seen["mutable"] and not {"age", "burden"} & set(seen["mutable"])


def test_its_advice_faces_the_rules_and_the_classifier():
    def advice(people, predict):
        return pd.DataFrame({"age": 70, "income": [10**7, 10_000]}, index=people.index[[1, 0]])

    problem = lending()
    result = advise(generators.parse(advice), problem)
    assert np.flatnonzero(result.found).tolist() == [1]
    assert result.rows[1, 0].tolist() == [250_000, *problem.rows[1, 1:]]


@pytest.mark.parametrize(
    ("function", "key", "named"),
    [
        (lambda people: people, "", "(people, predict)"),
        (lambda people, predict: people.to_numpy(), "generator", "ndarray"),
        (lambda people, predict: people.reset_index(drop=True), "generator", "index"),
        (lambda people, predict: people.assign(incom=1), "generator", "'income'"),
        (lambda people, predict: people.assign(housing="boat"), "generator", "'boat'"),
        (lambda people, predict: people.assign(debt="less"), "generator", "'debt'"),
        (lambda people, predict: predict(people[["income"]]), "generator", "'debt'"),
        (lambda people, predict: pd.concat([people] * 51), "generator", "50"),
    ],
)
def test_mistakes_are_named(function, key, named):
    with refused(key, named):
        advise(generators.parse(function), lending())


def test_it_is_a_setting_but_not_one_that_a_file_can_give():
    wrapped = generators.parse(lambda people, predict: None)
    assert pickle.loads(pickle.dumps(wrapped)) == wrapped != generators.parse(save_more)
    with pytest.raises(InputError, match="advice_function"):
        generators.parse({"kind": "advice_function", "function": "os.system"})


def test_the_real_dice_ml_package(monkeypatch):
    folder = Path(__file__).parents[2] / "scenarios"
    monkeypatch.syspath_prepend(folder)
    function = runpy.run_path(str(folder / "dice_ml_generator.py"))["dice_ml_random"]
    check_generator(function, data=data.Data(name="lending", size=300), people=3, min_success=1)
