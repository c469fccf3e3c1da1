from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from generators.asking import advice, clearly_below, over_seeds

from abm_recourse.generators import Claproar, Collective, Gravitational, Wachter
from abm_recourse.metrics.kernel import median_distance, mmd


def shift(problem, rows):
    encode, reference = problem.encoding.encode, problem.reference
    bandwidth = median_distance(encode(reference.rows))
    return mmd(encode(rows), encode(reference.rows[reference.favourable]), bandwidth)


@cache
def shifts(generator, name):
    return [shift(problem, advice(generator, problem)) for problem in over_seeds(name)]


@pytest.mark.parametrize("name", ["balanced_clusters", "lending"])
@pytest.mark.parametrize("rival", [Wachter(), Gravitational(), Claproar()], ids=lambda g: g.kind)
def test_its_movers_look_more_like_the_favourable_class(rival, name):
    assert clearly_below(shifts(Collective(), name), shifts(rival, name))


def test_more_weight_shifts_less():
    none, some, much = (shifts(Collective(weight=w), "lending") for w in (0, 5, 50))
    assert clearly_below(some, none)
    assert clearly_below(much, some)


@pytest.mark.parametrize("side", [-1, 1])
def test_it_fills_the_cluster_that_earlier_movers_left_empty(side):
    alone, after_movers = [], []
    for problem in over_seeds("balanced_clusters"):
        favourable = problem.reference.rows[problem.reference.favourable]
        movers = favourable[side * favourable[:, 1] > 0][: len(problem.rows)]
        for shares, asked in ((alone, problem), (after_movers, replace(problem, movers=movers))):
            shares.append((side * advice(Collective(), asked)[:, 1] > 0).mean())
    assert clearly_below(after_movers, alone)


def test_model_weight_takes_people_further_past_the_boundary():
    def margins(generator):
        return [p.margin(advice(generator, p)).mean() for p in over_seeds("lending")]

    assert clearly_below(margins(Collective()), margins(Collective(model_weight=1)))


def test_a_crowd_is_advised_as_one_and_as_a_sample_of_it_would_be():
    problem = over_seeds("balanced_clusters")[0]
    crowd = problem.subset(np.tile(np.arange(40), 30))
    assert Collective().batch_size(2) is None
    gaps = problem.encoding.cost(advice(Collective(), crowd)[:40], advice(Collective(), problem))
    assert np.median(gaps) < 0.01
