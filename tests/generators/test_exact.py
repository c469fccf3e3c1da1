import itertools

import numpy as np
import pandas as pd
import pytest
from generators.asking import pose
from generators.optimum import by_milp
from generators.plain_rules import as_person, faults, followed, random_case
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, PolynomialFeatures, StandardScaler

from abm_recourse import classifiers, data
from abm_recourse.generators import Exact, Wachter
from abm_recourse.generators.base import REASONS, advise
from abm_recourse.generators.problem import SAFE
from abm_recourse.settings import InputError

RULES = {
    "immutable": [],
    "protected": [],
    "increase_only": [],
    "decrease_only": [],
    "bounds": {"years": (2, 6)},
    "step": {"owed": 0.7},
    "max_change": {"owed": 1.5},
    "permitted": {"town": ["x", "z"]},
    "cost": {"town": 0.4, "years": 2.0},
    "ordered": {},
    "ratio": {},
    "rises_with": {},
    "max_features": None,
}


def table():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "years": random.integers(0, 8, 300),
            "owed": random.uniform(0, 5, 300).round(1),
            "town": random.choice(["x", "y", "z"], 300),
            "age": random.integers(20, 30, 300),
        }
    )
    signal = frame.age - 26 - frame.years / 4 + frame.owed / 2 + 2 * (frame.town == "y")
    return frame.assign(good=signal + (frame.town == "z") + random.logistic(size=300) > 1)


def cheapest(frame, rules, problem, row):
    """Brute force, with the plain-Python rules."""
    before, permitted = as_person(problem.schema, row), []
    for years, steps, town in itertools.product(range(8), range(-3, 4), "xyz"):
        after = before | {"years": years, "owed": before["owed"] + 0.7 * steps, "town": town}
        after |= followed(frame, rules, before, after)
        if not any(faults(frame, rules, before, after)):
            permitted.append([after["years"], after["owed"], "xyz".index(town), after["age"]])
    rows = np.array(permitted)
    return problem.encoding.cost(row, rows[problem.margin(rows) >= SAFE]).min(initial=np.inf)


@pytest.mark.parametrize(
    "more",
    [
        {"immutable": ["age"]},
        {"immutable": ["age"], "max_features": 1, "decrease_only": ["years"]},
        {"rises_with": {"age": "years"}},
        {"rises_with": {"age": "owed"}, "max_features": 2},
        {"rises_with": {"age": "years", "years": "owed"}, "bounds": {}, "cost": {}},
    ],
)
def test_it_gives_the_optimum_or_proves_that_there_is_none(more):
    frame, rules = table(), RULES | more
    problem = pose(data.Data(frame=frame, target="good", favourable=True, **rules), people=12)
    optimum = np.array([cheapest(frame, rules, problem, row) for row in problem.rows])
    advice = advise(Exact(), problem)
    assert advice.costs[:, 0] == pytest.approx(optimum, rel=1e-4)
    assert advice.found.any()
    assert {list(REASONS.values())[r] for r in advice.reasons[~advice.found]} == {"infeasible"}


def test_no_search_beats_it_under_random_rules():
    for seed in range(20, 24):
        problem = pose(random_case(seed, ratio=False)[2], people=8)
        exact, searched = (advise(g, problem).costs for g in (Exact(), Wachter()))
        assert (exact <= searched * 1.001).all()


def test_it_matches_another_programme_on_real_data(public_data):
    problem = pose(data.Data(name="german"), people=10)
    optimum = [by_milp(problem, row) for row in problem.rows]
    assert advise(Exact(), problem).costs[:, 0] == pytest.approx(optimum, rel=1e-3)


def pipeline(categories, *more):
    columns = make_column_transformer((OneHotEncoder(), categories), remainder=StandardScaler())
    return classifiers.parse(make_pipeline(columns, *more, LogisticRegression()))


def test_it_takes_a_users_linear_pipeline():
    frame, rules = table(), RULES | {"immutable": ["age"]}
    source = data.Data(frame=frame, target="good", favourable=True, **rules)
    Exact().check(pipeline(["town"]), source.build())
    problem = pose(source, pipeline(["town"]), people=10)
    optimum = [cheapest(frame, rules, problem, row) for row in problem.rows]
    assert advise(Exact(), problem).costs[:, 0] == pytest.approx(optimum, rel=1e-4)


def test_it_refuses_what_is_not_linear():
    frame = table().assign(share=lambda x: x.owed / x.age)
    source = data.Data(frame=frame, target="good", favourable=True)
    for classifier in (classifiers.MLP(), pipeline(["town"], PolynomialFeatures())):
        with pytest.raises(InputError, match=classifier.kind):
            Exact().check(classifier, source.build())
    for changes, named in [
        ({"ratio": {"share": ("owed", "age")}}, "'share'.*wachter"),
        (
            {"ratio": {"share": ("owed", "age")}, "rises_with": {"age": "years"}}
            | {"immutable": ["owed"]},
            "'share'",
        ),
        ({"target": "town", "favourable": "x"}, "wachter"),
    ]:
        with pytest.raises(InputError, match=named):
            Exact().check(classifiers.Logistic(), source.updated(changes).build())
