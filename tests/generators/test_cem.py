import numpy as np
from generators.asking import advice, lending, pose, remoteness

from abm_recourse import data
from abm_recourse.data.features.schema import changed
from abm_recourse.generators import Cem, Dice, Revise


def test_its_l1_term_makes_it_sparser():
    problem = lending("ensemble")

    def features(generator):
        return changed(problem.rows, advice(generator, problem)).sum(axis=1).mean()

    default = features(Cem())
    assert default < min(features(Cem(weight=0)), features(Revise())) - 1
    assert features(Cem(weight=50)) < min(default, features(Dice()))


def test_with_only_the_squared_term_it_moves_along_the_weights():
    problem = pose(data.load("overlapping"))
    scale = problem.encoding.scale
    slopes = problem.margin(np.diag(scale)) - problem.margin(np.zeros((1, 2)))
    change = (advice(Cem(weight=0, realism=0), problem) - problem.rows) / scale
    cosines = change @ slopes / np.linalg.norm(change, axis=1) / np.linalg.norm(slopes)
    assert np.median(cosines) > 0.95


def test_it_clears_the_margin():
    assert lending().margin(advice(Cem(margin=1), lending())).min() >= 1


def test_realism_keeps_it_nearer_to_real_people():
    problem = lending()
    real, free = (remoteness(problem, advice(Cem(realism=x), problem)) for x in (5, 0))
    assert real < free
