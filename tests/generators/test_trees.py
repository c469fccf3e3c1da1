import itertools
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from generators.asking import lending, pose
from generators.optimum import by_brute_force, curved
from generators.plain_rules import as_person, faults, random_case
from generators.test_exact import RULES, cheapest, table
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import AdaBoostClassifier, GradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, PolynomialFeatures

import abm_recourse as ar
from abm_recourse import data
from abm_recourse.generators import GrowingSpheres, Trees
from abm_recourse.generators.base import advise
from abm_recourse.generators.problem import SAFE
from abm_recourse.settings import InputError
from abm_recourse.simulation.lender.outlook import Outlook

BOOSTING = {"kind": "boosting", "trees": 20}
FOREST = {"kind": "forest", "trees": 10}


def encoded(*steps):
    columns = make_column_transformer((OneHotEncoder(), ["town"]), remainder="passthrough")
    return make_pipeline(columns, *steps)


@pytest.mark.parametrize("classifier", [BOOSTING, FOREST])
@pytest.mark.parametrize("rules", [{}, {"max_features": 1}, {"max_features": 2}])
def test_it_finds_the_optimum(classifier, rules):
    source, choices = curved(**rules)
    problem = pose(source, classifier)
    assert_optimal(advise(Trees(), problem).costs[:, 0], by_brute_force(problem, choices))


def assert_optimal(costs, optimum, within=1.02):
    """It is a search, so the promise is about the mean."""
    found = np.isfinite(optimum)
    assert found.sum() >= 5 and np.array_equal(np.isfinite(costs), found)
    assert (costs >= optimum - 1e-9).all()
    assert costs[found].mean() <= within * optimum[found].mean()


@pytest.mark.parametrize(
    "more",
    [
        {"immutable": ["age"]},
        {"immutable": ["age"], "max_features": 1, "decrease_only": ["years"]},
        {"rises_with": {"age": "owed"}, "max_features": 2},
        {"rises_with": {"age": "years", "years": "owed"}, "bounds": {}, "cost": {}},
        {"immutable": ["age"], "codes": {"years": [4, 5]}},
    ],
)
def test_it_finds_the_optimum_under_rules(more):
    frame, rules = table(), RULES | more
    problem = pose(data.Data(frame=frame, target="good", favourable=True, **rules), BOOSTING, 20)
    optimum = np.array([cheapest(frame, rules, problem, row) for row in problem.rows])
    assert_optimal(advise(Trees(), problem).costs[:, 0], optimum)


@pytest.mark.parametrize("horizon", [1, 2, 4])
def test_it_finds_the_optimum_as_a_history_rolls(horizon):
    random, months = np.random.default_rng(0), ["now", "before", "long_ago"]
    frame = pd.DataFrame(random.integers(0, 9, (800, 4)), columns=[*months, "pay"])
    frame["good"] = frame.pay - frame[months].sum(axis=1) / 2 + random.logistic(size=800) > -2
    rules = {"history": {"late": months}, "max_change_per_step": {"late": 2}}
    problem = pose(data.Data(frame=frame, target="good", favourable=True, **rules), BOOSTING, 200)
    outlook = Outlook(problem.encoding, ar.Policy(horizon=horizon), problem.reference)
    optimum = np.full(len(problem.rows), np.inf)
    for late, pay in itertools.product(range(9), repeat=2):
        past = list(problem.rows.T[:3])
        for _ in range(horizon):
            past.insert(0, past[0] + (late - past[0]).clip(-2, 2))
        future = np.column_stack([*past[:3], np.full(len(optimum), pay)])
        cost = np.abs(future - problem.rows)[:, [0, 3]] @ (1 / problem.encoding.scale[[0, 3]])
        optimum = np.where(problem.margin(future) >= SAFE, np.minimum(optimum, cost), optimum)
    assert_optimal(outlook.advise(Trees(), problem).costs[:, 0], optimum)


def test_it_stops_where_a_ratio_passes_a_cut_point():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"owed": random.integers(1, 60, 600), "pay": random.integers(20, 90, 600)})
    frame["burden"] = frame.owed / frame.pay
    frame["good"] = frame.burden + random.logistic(0, 0.05, 600) < 0.5
    source = data.Data(
        frame=frame, target="good", favourable=True, ratio={"burden": ("owed", "pay")}
    )
    problem = pose(source, BOOSTING)
    owed, pay = (x.ravel() for x in np.mgrid[1:60, 20:90])
    grid = np.column_stack([owed, pay, owed / pay])
    accepted = grid[problem.margin(grid) >= SAFE]
    optimum = problem.encoding.cost(problem.rows[:, None], accepted).min(axis=1)
    assert_optimal(advise(Trees(), problem).costs[:, 0], optimum)


@pytest.mark.parametrize("method", ["sigmoid", "isotonic"])
def test_it_comes_near_the_optimum_of_a_mean_of_calibrated_folds(method):
    source, choices = curved()
    trees = encoded(GradientBoostingClassifier(n_estimators=15))
    problem = pose(source, CalibratedClassifierCV(trees, method=method, cv=3))
    assert_optimal(advise(Trees(), problem).costs[:, 0], by_brute_force(problem, choices), 1.1)


@pytest.mark.parametrize("classifier", [BOOSTING, FOREST])
def test_it_comes_near_the_optimum_with_three_labels(classifier):
    source, choices = curved()
    frame = source.frame.value
    frame = frame.assign(y=np.where(frame.y, "good", np.where(frame.a < 5, "poor", "fair")))
    problem = pose(data.Data(frame=frame, target="y", favourable="good"), classifier)
    assert_optimal(advise(Trees(), problem).costs[:, 0], by_brute_force(problem, choices), 1.1)


def test_it_finds_the_optimum_where_catboost_combines_categories():
    catboost = pytest.importorskip("catboost")
    source, choices = curved()
    frame = source.frame.value.assign(c=lambda x: x.c.map("c{:02}".format))
    model = catboost.CatBoostClassifier(
        220, depth=3, cat_features=("c", "town"), verbose=0, allow_writing_files=False
    )
    problem = pose(data.Data(frame=frame, target="y", favourable=True), model)
    assert_optimal(advise(Trees(), problem).costs[:, 0], by_brute_force(problem, choices))
    assert ar.generators.trees._READ[problem.classifier].leaves.joints


@pytest.mark.parametrize("seed", range(30, 36))
def test_its_own_proposals_obey_every_rule_and_beat_sampling(seed):
    frame, rules, source = random_case(seed)
    problem = pose(source, [BOOSTING, FOREST][seed % 2], people=25)
    proposed = Trees().propose(problem)
    for before, after in zip(problem.rows, proposed, strict=True):
        people = (as_person(problem.schema, row) for row in (before, after))
        assert list(faults(frame, rules, *people)) == []
    ours, sampled = advise(Trees(), problem), advise(GrowingSpheres(), problem)
    assert np.array_equal(ours.found, problem.encoding.cost(problem.rows, proposed) > 0)
    assert (ours.found >= sampled.found).all()
    assert ours.costs[sampled.found].sum() <= sampled.costs[sampled.found].sum()


def test_advice_does_not_depend_on_who_else_asks():
    problem = lending("boosting")
    together = advise(Trees(patience=1), problem).rows
    backwards = advise(Trees(patience=1), problem.subset(np.arange(59, 0, -3))).rows
    assert np.array_equal(together[59:0:-3], backwards)


def test_it_clears_a_higher_bar():
    source, choices = curved()
    problem = replace(pose(source, FOREST), bar=2.0)
    assert_optimal(advise(Trees(), problem).costs[:, 0], by_brute_force(problem, choices))


def product(columns):
    return columns * columns[:, [-1]]


@pytest.mark.parametrize(
    ("classifier", "named"),
    [
        ("mlp", "mlp.*wachter"),
        (encoded(LogisticRegression()), "LogisticRegression"),
        (encoded(AdaBoostClassifier()), "AdaBoostClassifier.*growing_spheres"),
        (encoded(PolynomialFeatures(), RandomForestClassifier()), "PolynomialFeatures"),
        (encoded(FunctionTransformer(product), RandomForestClassifier(5)), "growing_spheres"),
    ],
)
def test_a_model_that_it_cannot_read_is_refused_before_the_study(classifier, named, tmp_path):
    scenario = ar.Scenario(data=curved()[0], classifier=classifier, generator="trees")
    with pytest.raises(InputError, match=named):
        ar.Study(scenario, seeds=1).run(tmp_path / "out")
    assert not list(tmp_path.rglob("*.parquet"))


def test_a_study_keeps_to_history_disclosure_and_margin():
    frame = table().assign(owed_before=lambda x: x.owed[::-1].to_numpy())
    rules = {"history": {"debt": ["owed", "owed_before"]}, "protected": []}
    source = data.from_frame(frame, target="good", favourable=True, **rules)
    policy = ar.Policy(disclose=["debt", "age"], margin=0.2, horizon=2, retrain_every=0)
    scenario = ar.Scenario(
        data=source, classifier=BOOSTING, generator="trees", institution=policy, steps=1
    ).updated({"metrics": ["people"]})
    results = ar.Study(scenario, seeds=1).run()
    assert set(results.advice.feature) == {"owed", "age"}
    assert (results.ledger.status == "found").mean() > 0.9
