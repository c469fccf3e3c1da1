from dataclasses import replace
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from generators.asking import advice, cost, lending, pose
from generators.optimum import by_brute_force, curved
from scipy.special import expit
from scipy.stats import chisquare

from abm_recourse import data
from abm_recourse.generators import DiceRandom, GrowingSpheres
from abm_recourse.generators.sparsity import undo_smallest_first


def test_it_nears_the_optimum_without_gradients():
    source, choices = curved()
    problem = pose(source, "boosting", people=100)
    ratio = (
        cost(problem, advice(GrowingSpheres(), problem)) / by_brute_force(problem, choices).mean()
    )
    assert 1 <= ratio <= 1.15


def test_its_advice_is_cheaper_than_random_advice():
    problem = lending("forest")
    near, random = (cost(problem, advice(g, problem)) for g in (GrowingSpheres(), DiceRandom()))
    assert near < random / 2


def test_advice_does_not_depend_on_who_else_asks():
    problem, some = lending("boosting"), np.array([7, 3])
    alone = advice(GrowingSpheres(), problem.subset(some))
    assert (alone == advice(GrowingSpheres(), problem)[some]).all()
    assert (alone != advice(GrowingSpheres(), replace(problem, step=1))[some]).any()


def test_it_climbs_to_a_corner_that_no_shell_would_hit():
    frame = pd.DataFrame(np.random.default_rng(0).integers(0, 2, (200, 20)))
    source = data.Data(frame=frame.assign(y=frame.sum(axis=1) > 10), target="y", favourable=True)
    problem = pose(source, lambda people: (people.sum(axis=1) / 20) ** 20, people=10)
    assert advice(GrowingSpheres(), problem) == pytest.approx(1)


def alike_columns(values, score, bar):
    """Four columns that count the same, and people who are rejected with all of them at 0."""
    frame = pd.DataFrame({name: np.tile(values, 10) for name in "abcd"})
    frame = frame.assign(y=frame.a > 0)
    source = data.Data(frame=frame, target="y", favourable=True, holdout=0, sums={})
    problem = pose(source, lambda people: expit(score(people.astype(float)) - bar))
    return replace(problem, rows=np.zeros((2000, 4)), people=np.arange(2000))


def test_the_smallest_changes_are_undone_first_wherever_their_columns_are():
    problem = alike_columns(np.linspace(0, 10, 9), lambda x: x.sum(axis=1), bar=6.5)
    rows = np.array(list(permutations([1.0, 2.0, 3.0, 4.0])))
    sparse = undo_smallest_first(problem.subset(slice(len(rows))), rows)
    # Of 10 in all, 1 and 2 can go. Then 3 falls to 2.5, which leaves nothing to take from 4.
    assert sparse == pytest.approx(np.select([rows == 3, rows == 4], [2.5, 4]), abs=0.06)


def test_a_change_that_is_not_needed_goes_before_a_smaller_one_is_shortened():
    problem = alike_columns(np.linspace(0, 10, 9), lambda x: x.a + 0.1 * x.b, bar=1.5)
    sparse = undo_smallest_first(problem.subset(slice(1)), np.array([[2.0, 5.0, 0.0, 0.0]]))
    assert sparse[0] == pytest.approx([1.5, 0, 0, 0], abs=0.04)


@pytest.mark.parametrize("values", [np.linspace(0, 1, 9), [0, 1]], ids=["numbers", "ties"])
def test_columns_that_count_the_same_change_equally_often(values):
    problem = alike_columns(values, lambda x: x.sum(axis=1), bar=1.5)
    overshooting = GrowingSpheres(radius=20, samples=2)  # so that there is much to undo
    counts = (overshooting.propose(problem)[:, 0] > 0).sum(axis=0)
    assert chisquare(counts).pvalue > 0.001
