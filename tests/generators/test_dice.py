import numpy as np
import pandas as pd
import pytest
from generators.asking import lending, pose

from abm_recourse import data
from abm_recourse.data.features.schema import changed
from abm_recourse.generators import Dice, DiceRandom
from abm_recourse.generators.base import advise
from abm_recourse.generators.problem import SAFE
from abm_recourse.generators.sparsity import small_changes


def spread(generator, problem):
    rows = generator.propose(problem)
    return problem.encoding.cost(rows[:, :, None], rows[:, None]).mean()


@pytest.mark.parametrize("classifier", ["logistic", "ensemble"])
def test_the_diversity_term_sets_the_options_apart(classifier):
    problem = lending(classifier)
    assert np.isfinite(advise(Dice(), problem).costs).all()
    assert spread(Dice(), problem) > 2 * spread(Dice(diversity=0), problem)


def test_a_short_descent_is_about_as_diverse_as_a_long_one():
    assert spread(Dice(), lending()) > 0.9 * spread(Dice(iterations=200, rate=0.15), lending())


@pytest.mark.parametrize("sparsity", [0.1, 0.4, 1.0])
def test_the_sparsity_pass_takes_back_small_changes_and_no_others(sparsity):
    problem = lending()
    own = problem.rows[:, None]
    limits = small_changes(problem, sparsity)
    raw = DiceRandom(sparsity=0).propose(problem)
    sparse = DiceRandom(sparsity=sparsity).propose(problem)
    touched, small = changed(raw, sparse), np.abs(raw - own) <= limits
    assert touched.any()
    assert not (touched & ~small).any()
    assert ((sparse - own) * (raw - sparse) >= 0).all()  # only ever part of the way back
    assert (problem.margin(sparse)[problem.margin(raw) >= SAFE] >= SAFE).all()
    # Where a lone small change could be undone, it has been.
    alone = (small & changed(own, raw)).sum(axis=2) == 1
    undone = np.where(small, own, raw)
    spare = alone & (problem.margin(undone) >= SAFE)
    assert spare.any()
    assert np.array_equal(sparse[spare], undone[spare])


@pytest.mark.parametrize(
    ("sparsity", "limits"), [(0.25, [10, 1, 1]), (0.5, [10, 1, 1]), (0.125, [5, 0.5, 1])]
)
def test_ties_do_not_shrink_the_limits_of_the_sparsity_pass(sparsity, limits):
    # The distinct values lie 0, 1, 1, 2 and 2 steps from their median.
    columns = {
        "tens": [0, 10, 10, 20, 20, 20, 30, 30, 40],  # its median absolute deviation is 10
        "count": [0, 0, 0, 0, 0, 1, 2, 3, 4],  # and here it is 0, so the limit is at most 1
        "gains": [0, 0, 0, 0, 0, 100, 200, 300, 400],
    }
    frame = pd.DataFrame(columns).assign(y=[0, 1] * 4 + [0])
    source = data.Data(frame=pd.concat([frame] * 5), target="y", favourable=1, holdout=0)
    assert small_changes(pose(source), sparsity) == pytest.approx(limits)


def test_min_max_units_do_not_make_it_overshoot():
    problem = pose(data.Data(name="overlapping", scaling="minmax"), "thesis_network")
    brief, long = (advise(Dice(count=1, **x), problem) for x in ({}, {"iterations": 400}))
    assert brief.costs.mean() < 1.5 * long.costs.mean()
