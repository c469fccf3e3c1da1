import numpy as np
import pytest
from generators.asking import advice, cost, lending

from abm_recourse.generators import Roar, Wachter
from abm_recourse.generators.base import advise


def inputs(problem, rows):
    """What the weights and the intercept multiply: standardised numbers, levels, and 1."""
    everyone, x = (problem.encoding.encode(r) for r in (problem.reference.rows, rows))
    numeric = problem.schema.numeric[problem.encoding.owner]
    x = np.where(numeric, (x - everyone.mean(0)) / everyone.std(0), x)
    return np.column_stack([x, np.ones(len(x))])


@pytest.mark.parametrize("radius", [0.05, 0.3])
def test_it_survives_the_changes_of_weights_that_break_wachters_advice(radius):
    problem = lending()
    robust, plain = advice(Roar(radius=radius, shape="ball"), problem), advice(Wachter(), problem)
    # Random directions, and those that are worst for each person.
    worst = -inputs(problem, robust)
    changes = np.vstack([np.random.default_rng(0).normal(size=(500, worst.shape[1])), worst])
    changes *= radius / np.linalg.norm(changes, axis=1, keepdims=True)

    def lowest(rows):
        return (problem.margin(rows) + changes @ inputs(problem, rows).T).min(axis=0)

    assert lowest(robust).min() > 0
    assert np.median(lowest(robust)) < 0.05  # and it asks for no more than that takes
    assert (lowest(plain) < 0).mean() > 0.9


def test_cost_rises_with_the_radius_from_wachters():
    problem = lending("ensemble")
    costs = [cost(problem, advice(Roar(radius=radius), problem)) for radius in (0, 0.1, 0.3)]
    assert costs[0] == pytest.approx(cost(problem, advice(Wachter(), problem)))
    assert costs[0] < costs[1] < costs[2]


def test_a_change_that_could_overturn_any_row_leaves_no_advice():
    assert not advise(Roar(radius=100), lending().subset(slice(3))).found.any()
