import numpy as np
import pytest
from generators.asking import advice, cost, invalidation, lending, pose

from abm_recourse import data, generators
from abm_recourse.generators import Probe, terms

RATES = (0.05, 0.2, 0.35, 0.5)


def test_the_formula_agrees_with_simulation_on_a_linear_classifier():
    problem = lending()
    rows = np.vstack([advice(Probe(invalidation_rate=r, noise=0.5), problem)[:3] for r in RATES])
    ground = terms.Ground(problem.subset(np.tile(np.arange(3), len(RATES))))
    point = terms.Point(ground, ground.encode(rows[:, None]).requires_grad_())
    formula = terms.invalidation(point, 0.5).detach().numpy()[:, 0]
    assert np.ptp(formula) > 0.4
    assert formula == pytest.approx(invalidation(problem, rows, 0.5, 40_000), abs=0.01)


@pytest.mark.parametrize("optimiser", ["path", "adam", "sgd"])
@pytest.mark.parametrize("classifier", ["logistic", "mlp", "ensemble"])
def test_it_keeps_to_the_rate_and_a_lower_one_costs_more(classifier, optimiser):
    problem, costs = lending(classifier).subset(slice(30)), []
    search = {} if optimiser == "path" else {"optimiser": optimiser, "iterations": 10}
    for rate in RATES:
        rows = advice(Probe(invalidation_rate=rate, **search), problem)
        assert invalidation(problem, rows).mean() <= rate + 0.02
        costs.append(cost(problem, rows))
    assert (np.diff(costs) < 0).all()


@pytest.mark.parametrize("kind", ["dice", "gravitational", "roar", "revise", "cem", "collective"])
def test_the_rule_works_on_other_gradient_generators(kind):
    problem, generator = lending("ensemble").subset(slice(30)), generators.parse(kind)
    robust = generator.updated({"invalidation_rate": 0.02, "noise": 1.0})
    plain, kept = (invalidation(problem, advice(g, problem), 1.0) for g in (generator, robust))
    assert kept.mean() <= 0.04 < plain.mean()


def test_a_walk_that_circles_at_a_kink_loses_nobody_their_advice():
    problem = pose(data.load("lending"), {"kind": "mlp", "activation": "relu"}, people=400)
    rows = advice(Probe(invalidation_rate=0.05), problem)
    assert invalidation(problem, rows, trials=200).mean() <= 0.07
