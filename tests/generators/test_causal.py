import itertools

import konig
import numpy as np
import pandas as pd
import pytest
from generators.asking import pose
from scipy.special import expit
from scipy.stats import norm

import abm_recourse as ar
from abm_recourse.generators import Causal, Improvement, Wachter
from abm_recourse.generators.base import advise
from abm_recourse.generators.problem import SAFE


def linear_case(seed, count):
    """Side effects of either sign, so that it can pay to keep a child from following."""
    random = np.random.default_rng(seed)
    names = [f"x{at}" for at in range(count)]
    weights = np.tril(random.normal(0, 0.8, (count, count)), -1)
    rows = np.linalg.solve(np.eye(count) - weights, random.normal(size=(count, 600))).T
    signal = rows / rows.std(axis=0) @ random.normal(size=count) + random.logistic(size=600)
    source = ar.data.Data(
        frame=pd.DataFrame(rows, columns=names).assign(y=signal > 0),
        target="y",
        favourable=True,
        bounds=dict.fromkeys(names, (-1e3, 1e3)),
        cost=dict(zip(names, random.uniform(0.5, 3, count).tolist(), strict=True)),
        causes={names[at]: dict(zip(names, weights[at, :at], strict=False)) for at in range(count)},
    )
    return pose(source, people=100), weights


def optimum(problem, weights):
    """With no bound in reach, it moves one feature and holds some others. Try all such actions."""
    count = len(weights)
    slopes = problem.margin(np.eye(count)) - problem.margin(np.zeros((1, count)))
    best = 0
    for held in map(np.array, itertools.product((False, True), repeat=count)):
        effects = slopes @ np.linalg.inv(np.eye(count) - weights * ~held[:, None])
        for_cost = np.abs(effects) * problem.encoding.scale / problem.encoding.prices
        best = max(best, for_cost[held].max(initial=0))
    return (SAFE - problem.margin(problem.rows)) / best


@pytest.mark.parametrize(
    ("seed", "count"),
    [(0, 3), (1, 4), (3, 5), *(pytest.param(x, 7, marks=pytest.mark.slow) for x in (4, 5))],
)
def test_causal_costs_the_optimum_and_no_more_than_wachter(seed, count):
    problem, weights = linear_case(seed, count)
    advice = advise(Causal(), problem)
    assert advice.found.all()
    results = problem.schema.carry_out(problem.rows, advice.rows[:, 0])
    assert (problem.margin(results) > 0).all()
    assert advice.costs[:, 0] == pytest.approx(
        problem.encoding.cost(problem.rows, advice.rows[:, 0])
    )
    assert 0.99 <= advice.costs.mean() / optimum(problem, weights).mean() <= 1.05

    plain = advise(Wachter(), problem)
    survives = problem.margin(problem.schema.carry_out(problem.rows, plain.rows[:, 0])) >= SAFE
    assert (advice.costs[survives] <= plain.costs[survives]).all()


def test_causal_switches_a_category_for_its_side_effect():
    equations = {
        "job": {"clerk": 0.4, "nurse": 0.3, "pilot": 0.3},
        "pay": (lambda job: (job == "nurse") * -1.0 + (job == "pilot") * 4.0, norm()),
        "y": lambda pay: expit(3 * (pay - 2)),
    }
    problem = pose(ar.data.from_equations(equations, "y", 600, immutable=["pay"]))
    clerks = problem.subset(np.flatnonzero((problem.rows[:, 0] == 0) & (problem.rows[:, 1] > -1)))
    advice = advise(Causal(), clerks)
    assert len(clerks.rows) > 10 and (advice.rows[:, 0, 0] == 2).all() and (advice.costs == 1).all()
    assert advise(Wachter(), clerks).found.mean() < 0.5  # a job's own weight is only noise


@pytest.mark.parametrize("confidence", [0.75, 0.9, 0.95])
@pytest.mark.parametrize("equations", ["given", "fitted"])
@pytest.mark.parametrize("name", ["causal", "noncausal"])
def test_improvement_reaches_its_confidence(name, equations, confidence):
    source = konig.model(name, 2500, immutable=["x2"])
    dataset = source.build(0)
    if equations == "fitted":
        causes = {"x2": ["x1"], "x3": ["x1", "x2"], "y": ["x1", "x2"]}
        causes["y" if name == "causal" else "x3"].append("x3" if name == "causal" else "y")
        settings = {"target": "y", "favourable": 1, "causes": causes, "immutable": ["x2"]}
        source = ar.data.Data(frame=konig.table(source), **settings)
    problem = pose(source, people=1000)
    advice = advise(Improvement(confidence=confidence), problem)
    assert advice.found.mean() > 0.98
    assert name == "causal" or (advice.rows[:, 0, 2] == problem.rows[:, 2]).all()
    results = dataset.schema.carry_out(problem.rows, advice.rows[:, 0])
    assert (problem.margin(results) > 0)[advice.found].all()
    chances = dataset.truth(results, dataset.people.hidden[problem.people])
    improved = dataset.people.luck[problem.people] < chances
    assert improved[advice.found].mean() == pytest.approx(confidence, abs=0.05)


def test_improvement_reads_a_persons_luck_from_the_targets_children():
    """A sharp symptom gives the label away, so the rejected need more than the plain chance."""
    equations = {"x": norm(), "y": lambda x: expit(x), "sign": (lambda y: y, norm(0, 0.1))}
    source = ar.data.from_equations(equations, "y", 600, bounds={"x": (-99, 99)})
    problem = pose(source)
    prior = expit(problem.rows[:, 0])
    needed = Improvement(confidence=0.8)._needed(problem)
    # Their luck is uniform above their old chance, and the new one must cover 80% of that.
    assert expit(needed) == pytest.approx(prior + 0.8 * (1 - prior), abs=1e-3)


def test_each_says_what_it_needs_to_know():
    for kind, causes, named in [
        ("causal", None, "data.causes"),
        ("improvement", {"savings": ["income"]}, "data.causes.repaid"),
        ("improvement", {"repaid": ["age"]}, "'repaid'"),
    ]:
        data = ar.data.Data(name="lending", size=50, causes=causes)
        with pytest.raises(ar.InputError, match=f"{kind} .*{named}"):
            ar.RecourseModel(ar.Scenario(data=data, generator=kind), 0)
