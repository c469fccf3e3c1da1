import numpy as np
from generators.asking import advice, clearly_below, over_seeds
from scipy.special import expit
from scipy.stats import bernoulli

from abm_recourse.classifiers import Ensemble
from abm_recourse.generators import Clue, Revise


def problems():
    return over_seeds("lending", Ensemble(members=2, iterations=30), people=20)


def entropies(generator):
    chances = [expit(problem.margin(advice(generator, problem))) for problem in problems()]
    return [bernoulli(chance).entropy().mean() for chance in chances]


def test_weight_lowers_the_entropy_of_an_ensembles_prediction():
    none, some, much = (entropies(Clue(weight=weight)) for weight in (0, 1, 3))
    assert clearly_below(some, none)
    assert clearly_below(much, some)


def test_without_its_weight_it_is_revise():
    problem = problems()[0]
    assert np.array_equal(advice(Clue(weight=0), problem), advice(Revise(), problem))
