"""Reasons against the closed form, and as an outcome that is no promise."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from generators.asking import lending, pose
from scipy.special import expit

import abm_recourse as ar
from abm_recourse.generators import Reasons
from abm_recourse.generators.base import NO_LEVER, advise

WEIGHTS = {"pay": 0.9, "owed": -0.6, "age": 0.05, "late": -0.5, "years": 0.1}
HOMES = {"own": 0.8, "rent": 0.0, "none": -0.7}


def score(people):
    homes = people.home.astype(str).map(HOMES)
    return sum(people[name].astype(float) * w for name, w in WEIGHTS.items()) + homes - 2


def chance(people):
    return expit(score(people))


def table(count=600):
    draw = np.random.default_rng(0)
    people = pd.DataFrame(
        {
            "pay": draw.normal(size=count),
            "owed": draw.normal(size=count),
            "age": draw.integers(20, 70, count),
            "late": draw.poisson(1.5, count),
            "years": draw.uniform(0, 10, count),
            "home": draw.choice(list(HOMES), count),
        }
    )
    return people.assign(y=(draw.random(count) < chance(people)).astype(int))


def source(**rules):
    return ar.data.from_frame(table(), target="y", favourable=1, holdout=0, **rules)


def closed_form(problem):
    people = table()
    passing = people[score(people) > 0]
    reference = passing.loc[score(passing).nsmallest(-(-len(passing) // 10)).index]
    own = people.iloc[problem.people]
    short = {name: w * (reference[name].mean() - own[name]) for name, w in WEIGHTS.items()}
    short["home"] = reference.home.map(HOMES).mean() - own.home.map(HOMES)
    return pd.DataFrame(short), reference


def test_a_linear_score_gives_the_closed_form():
    problem = pose(source(immutable=["age"]), chance, people=200)
    short, reference = closed_form(problem)
    found = Reasons().explain(problem)
    np.testing.assert_allclose(found.shortfalls, short, atol=1e-5)
    rows = advise(Reasons(), problem).rows[:, 0]
    for at, (_, own) in enumerate(short.iterrows()):
        named = own[own > 1e-4].nlargest(4).index.tolist()
        assert [short.columns[f] for f in found.ranked[at] if f >= 0] == named
        for f, name in [(0, "pay"), (1, "owed"), (4, "years")]:
            goal = reference[name].mean() if name in named else problem.rows[at, f]
            assert rows[at, f] == pytest.approx(goal)
    assert (found.ranked[:, 0] == 2).any() and (rows[:, 2] == problem.rows[:, 2]).all()


def test_the_built_in_logistic_model_gives_the_closed_form():
    problem = lending()
    encoded = problem.encoding.encode(problem.reference.rows).astype(float)
    scores = problem.margin(problem.reference.rows)
    weights = np.linalg.lstsq(np.c_[encoded, np.ones(len(scores))], scores)[0][:-1]
    passing = np.flatnonzero(scores > 0)
    nearest = passing[scores[passing].argsort()[: -(-len(passing) // 10)]]
    parts = weights * (encoded[nearest].mean(axis=0) - encoded[problem.people])
    short = np.add.reduceat(parts, problem.encoding.first, axis=1)
    np.testing.assert_allclose(Reasons().explain(problem).shortfalls, short, atol=1e-4)


def test_frozen_reasons_leave_nothing_to_do():
    problem = pose(source(immutable=["age"]), chance, people=200)
    advice = advise(Reasons(count=1), problem)
    too_young = (closed_form(problem)[0].idxmax(axis=1) == "age").to_numpy()
    assert too_young.any() and not advice.found[too_young].any()
    assert (advice.reasons[too_young] == NO_LEVER).all()


def test_only_what_is_disclosed_is_a_reason():
    problem = replace(pose(source(), chance), disclosed=np.arange(6) < 2)
    found = Reasons().explain(problem)
    assert set(found.ranked.ravel()) == {-1, 0, 1} and found.withheld.any()


def test_the_gravest_reason_comes_first_under_max_features():
    problem = pose(source(max_features=1), chance, people=200)
    gravest = closed_form(problem)[0].to_numpy().argmax(axis=1)
    moved = advise(Reasons(), problem).rows[:, 0] != problem.rows
    continuous = np.isin(gravest, (0, 1, 4))
    assert (moved[continuous] == (gravest[continuous, None] == np.arange(6))).all()


def test_a_ratio_is_met_through_its_numerator():
    draw = np.random.default_rng(0)
    people = pd.DataFrame({"bill": draw.uniform(1, 9, 300), "limit": draw.uniform(8, 12, 300)})
    people = people.assign(use=people.bill / people.limit, y=(people.bill < 5).astype(int))
    data = ar.data.from_frame(people, target="y", favourable=1, ratio={"use": ("bill", "limit")})
    problem = pose(data, lambda x: expit(5 - 10 * x.use))
    rows = advise(Reasons(), problem).rows[:, 0]
    np.testing.assert_allclose(rows[:, 2], people.use[people.use < 0.5].nlargest(20).mean())
    assert (rows[:, 1] == problem.rows[:, 1]).all()


@pytest.mark.slow
def test_a_study_sets_reasons_beside_advice():
    data = ar.data.load("lending", size=80, protected=[])  # age is a reason that stays
    config = ar.Scenario(data=data, classifier="logistic", steps=2)
    config = config.updated({"behaviour.request": 1, "behaviour.uptake": 1})
    results = ar.Study(config, {"generator": ["wachter", "reasons"]}, 1, matched=True).run()
    followed = results.summary("share_reasons_followed")["mean"]
    assert np.isnan(followed[0]) and followed[1] == 1
    assert results.summary("reliability")["mean"].isna().tolist() == [False, True]
    accepted = results.summary("success")["mean"][1]
    assert 0 < accepted < 1
    assert f"{accepted:.1%}" in results.findings()
    with pytest.warns(UserWarning, match="(?i)reasons"):
        results.compare(*results.cells)


def test_reasons_promise_nothing():
    config = ar.Scenario(
        data=source(immutable=["age"]),
        classifier="logistic",
        generator="reasons",
        behaviour={"request": 0.5, "uptake": 1, "copy_peers": 0.5},
        institution={"guarantee": 5, "accept_rate": 0.5},
        steps=3,
    )
    with pytest.warns(UserWarning, match="guarantee"):
        model = ar.RecourseModel(config, 0)
    model.run_model()
    ledger = model.ledger.frame()
    assert set(ledger.outcome) <= {"reasons_followed", "no_advice", "open"}
    accepted = ledger.accepted[ledger.outcome == "reasons_followed"]
    metrics = model.datacollector.get_model_vars_dataframe()
    last = metrics.iloc[-1]
    assert 0 < last.success == accepted.mean() < 1 and last.share_reasons_followed == 1
    assert last[["reliability", "redundancy", "invalidation_rate"]].isna().all()
    assert metrics.copied.any() and not metrics.honoured.any()
    assert (model.institution.decisions.guaranteed_until <= 0).all()
