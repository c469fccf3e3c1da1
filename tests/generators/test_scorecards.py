"""A user's linear pipelines and scorecards, with `exact` and with the gradient generators."""

import ctypes
import itertools
import os
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from generators.asking import pose
from generators.plain_rules import as_person, faults
from generators.test_exact import RULES, cheapest, pipeline, table
from scipy.optimize import milp
from scipy.special import expit
from sklearn import preprocessing
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import abm_recourse as ar
from abm_recourse import classifiers, data
from abm_recourse.generators import Exact, Generator, Wachter
from abm_recourse.generators.base import REASONS, advise
from abm_recourse.generators.path import _AIM
from abm_recourse.generators.problem import SAFE
from abm_recourse.settings import InputError

pytestmark = pytest.mark.slow


def card(*numbers, model=None):
    columns = make_column_transformer(
        (preprocessing.OneHotEncoder(), ["town"]), remainder=make_pipeline(*numbers)
    )
    return make_pipeline(columns, model or LogisticRegression(C=10))


def bins(encode):
    return preprocessing.KBinsDiscretizer(4, encode=encode, strategy="uniform")


def optbinning():
    from optbinning import BinningProcess, Scorecard

    binning = BinningProcess(["years", "owed", "town", "age"], max_n_prebins=6)
    return Scorecard(binning, LogisticRegression())


def source(frame=None, **rules):
    frame = table() if frame is None else frame
    return data.Data(frame=frame, target="good", favourable=True, **{"protected": []} | rules)


CARDS = {
    "bins": lambda: card(bins("onehot-dense")),
    "evidence": lambda: card(bins("ordinal"), preprocessing.TargetEncoder()),
    "bins and slopes": lambda: make_pipeline(
        make_column_transformer(
            (preprocessing.OneHotEncoder(), ["town"]),
            (bins("onehot-dense"), ["years", "age"]),
            remainder="passthrough",
        ),
        LogisticRegression(C=10),
    ),
    "a number as levels": lambda: pipeline(["town", "years"]),
    "optbinning": optbinning,
}
FROZEN_AGE = {"immutable": ["age"]}


@pytest.mark.parametrize(
    ("name", "more"),
    [
        ("bins", FROZEN_AGE | {"max_features": 1, "decrease_only": ["years"]}),
        ("bins", {"rises_with": {"age": "years"}}),
        ("evidence", FROZEN_AGE),
        ("evidence", {"rises_with": {"age": "owed"}, "max_features": 2}),
        ("a number as levels", FROZEN_AGE),
        ("bins and slopes", {"rises_with": {"age": "years"}}),
        ("optbinning", FROZEN_AGE),
        ("optbinning", {"rises_with": {"age": "years"}}),
    ],
)
def test_exact_gives_the_optimum_or_proves_that_there_is_none(name, more):
    frame, rules, model = table(), RULES | more, classifiers.parse(CARDS[name]())
    Exact().check(model, source(**rules).build())
    problem = pose(source(**rules), model, people=12)
    optimum = [cheapest(frame, rules, problem, row) for row in problem.rows]
    advice = advise(Exact(), problem)
    assert advice.costs[:, 0] == pytest.approx(optimum, rel=1e-4)
    assert advice.found.any()
    assert {list(REASONS.values())[r] for r in advice.reasons[~advice.found]} <= {"infeasible"}


@pytest.mark.parametrize("most", [None, 2])
def test_a_sum_of_bins_needs_no_solver_to_match_trying_every_row(most, monkeypatch):
    monkeypatch.setattr("abm_recourse.generators.exact.milp", None)
    random = np.random.default_rng(0)
    values, points = random.integers(0, 5, (900, 6)), random.normal(size=(6, 5))
    good = points[np.arange(6), values].sum(axis=1) + random.logistic(size=900) > 0
    frame = pd.DataFrame(values, columns=list("abcdef")).assign(good=good)
    prices = dict(zip("abcdef", random.uniform(0.5, 2, 6), strict=True))
    model = make_pipeline(preprocessing.OneHotEncoder(), LogisticRegression())
    problem = replace(pose(source(frame, cost=prices, max_features=most), model), bar=3.0)
    rows = np.array([*itertools.product(range(5), repeat=6)], dtype=float)
    rows = rows[problem.margin(rows) >= SAFE]
    costs = problem.encoding.cost(problem.rows[:, None], rows[None])
    costs[(problem.rows[:, None] != rows).sum(axis=2) > (most or 6)] = np.inf
    assert np.isfinite(costs).any(axis=1).sum() > 10
    assert advise(Exact(), problem).costs[:, 0] == pytest.approx(costs.min(axis=1), rel=1e-12)


def test_advice_on_a_users_model_keeps_a_special_code():
    frame = table()
    frame.loc[::4, "years"] = -9
    model = card(preprocessing.StandardScaler()).fit(frame.drop(columns="good"), frame.good)
    problem = pose(source(frame, codes={"years": [-9]}), model)
    had_code = problem.rows[:, 0] == -9
    for generator in (Exact(), Wachter()):
        years = advise(generator, problem).rows[:, 0, 0]
        assert had_code.any() and (years[had_code] == -9).all() and (years[~had_code] >= 0).all()


def test_exact_stops_just_inside_a_bin_of_a_continuous_number():
    problem = pose(source(immutable=["age", "years", "town"]), CARDS["bins"](), people=100)
    columns = problem.classifier.model[0].named_transformers_["remainder"][0]
    edges = columns.bin_edges_[1][1:-1]
    rows = np.repeat(problem.rows[:, None], 6, axis=1)
    rows[:, :, 1] = np.append(edges, edges - 1e-9)
    costs = problem.encoding.cost(problem.rows[:, None], rows)
    optimum = np.where(problem.margin(rows) > 0.002, costs, np.inf).min(axis=1)
    assert np.isfinite(optimum).sum() > 5
    assert advise(Exact(), problem).costs[:, 0] == pytest.approx(optimum, abs=2e-4)


def product(columns):
    return columns.assign(owed=columns.owed * columns.years)


@pytest.mark.parametrize(
    ("function", "named"), [(np.log1p, "'owed'"), (product, "growing_spheres")]
)
def test_exact_refuses_a_curve_or_an_interaction_before_the_study(function, named):
    model = card(preprocessing.FunctionTransformer(function))
    scenario = ar.Scenario(data=source(), classifier=model, generator="exact")
    with pytest.raises(InputError, match=named):
        ar.Study(scenario, seeds=1).run()


@pytest.mark.skipif(os.name == "nt", reason="it calls the C library by its POSIX name")
def test_the_solvers_own_lines_stay_off_standard_output(capfd, monkeypatch):
    def talkative(*arguments, **settings):
        ctypes.CDLL(None).puts(b"HighsMipSolverData")
        return milp(*arguments, **settings)

    monkeypatch.setattr("abm_recourse.generators.exact.milp", talkative)
    assert advise(Exact(), pose(source(), people=2)).found.all()
    ctypes.CDLL(None).fflush(None)
    os.write(1, b"the user's line")
    assert capfd.readouterr().out == "the user's line"


def with_gaps(labels=2):
    frame = table()
    frame.loc[::7, "owed"] = np.nan
    frame.loc[::11, "years"] = -9
    if labels == 3:
        frame["good"] = np.where(frame.good, "good", np.where(frame.age < 23, "poor", "fair"))
    favourable = True if labels == 2 else "good"
    return data.Data(frame=frame, target="good", favourable=favourable, codes={"years": [-9]})


@pytest.mark.parametrize(
    ("model", "labels"),
    [
        (card(SimpleImputer(add_indicator=True), preprocessing.StandardScaler()), 2),
        (card(SimpleImputer(), PCA(2), model=LinearSVC()), 2),
        (card(SimpleImputer(), preprocessing.RobustScaler()), 3),
    ],
)
def test_a_linear_pipeline_keeps_its_own_scores(model, labels):
    problem = pose(with_gaps(labels), model)
    fitted = problem.classifier
    rows = np.random.default_rng(0).permuted(problem.reference.rows, axis=0)
    if hasattr(fitted.model, "predict_proba"):
        own = fitted.model.predict_proba(fitted.feed(rows))[:, fitted.favourable.argmax()]
    else:
        own = expit(fitted.model.decision_function(fitted.feed(rows)))
    assert expit(fitted.score(rows)) == pytest.approx(own, abs=1e-9)
    forward = fitted.forward(fitted.tensor(fitted.encoding.encode(rows)))
    assert expit(forward.numpy()) == pytest.approx(own, abs=1e-4)


def test_wachter_reaches_the_optimum_of_a_linear_pipeline():
    problem = pose(source(step={"owed": 0.01}, immutable=["years", "age"]), pipeline(["town"]), 60)
    as_high = replace(problem, bar=problem.bar + _AIM - SAFE)  # Wachter aims a little past the bar
    optimum = advise(Exact(), as_high).costs[:, 0]
    found = advise(Wachter(), problem).costs[:, 0]
    assert np.isfinite(optimum).sum() > 5
    assert found == pytest.approx(optimum)


@pytest.mark.parametrize(
    "kind", [x for x in Generator.kinds().values() if x.needs_gradients and not x.knows_causes]
)
def test_every_gradient_generator_takes_a_linear_pipeline(kind, monkeypatch):
    monkeypatch.setattr("abm_recourse.generators.autoencoder._STEPS", 30)
    rules, model = RULES | {"bounds": {}, "max_change": {}}, pipeline(["town"])
    kind().check(model, source(**rules).build())
    problem = pose(source(**rules), model, people=6)
    strides = {"iterations": 30, "rate": 0.3} if kind().kind == "thesis_wachter" else {}
    advice = advise(kind(**strides), problem)
    assert advice.found.mean() >= 0.5
    rows, fitted = advice.rows[advice.found, 0], problem.classifier
    assert fitted.model.predict(fitted.feed(rows)).all()
    for pair in zip(problem.rows[advice.found], rows, strict=True):
        assert not any(faults(table(), rules, *(as_person(problem.schema, x) for x in pair)))


def test_a_pipeline_that_bends_has_no_gradients_but_keeps_working_without():
    scenario = ar.Scenario(data=source(), classifier=pipeline(["town", "years"]))
    assert ar.RecourseModel(scenario, 0).config.generator == ar.generators.Exact()
    ar.testing.check_classifier(scenario.classifier, source())
    with pytest.raises(InputError, match=r"data\.categorical"):
        ar.Study(scenario.updated({"generator": "wachter"}), seeds=1).run()


@pytest.mark.parametrize(("solver", "kept"), [("lbfgs", True), ("liblinear", False)])
def test_a_linear_pipeline_is_fitted_again_unless_nothing_could_differ(solver, kept):
    model = card(preprocessing.StandardScaler(), model=LogisticRegression(solver=solver))
    scenario = ar.Scenario(data=source(), classifier=model, metrics=["cost"])
    for control in (True, False):
        world = ar.RecourseModel(scenario.updated({"behaviour.uptake": 1}), 0, control)
        world.step()
        first = world.institution.classifier
        world.step()
        assert (world.institution.classifier is first) == (kept and control)
