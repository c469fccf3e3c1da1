import numpy as np
import pytest
from generators.asking import advice, lending, pose
from scipy.special import logit
from sklearn.linear_model import LogisticRegression

from abm_recourse import data
from abm_recourse.generators import Claproar, Wachter


@pytest.mark.parametrize("weight", [0.2, 0.5, 1.0])
def test_it_stops_where_the_loss_falls_as_fast_as_the_cost_rises(weight):
    problem = pose(data.load("overlapping"))
    slopes = problem.margin(np.diag(problem.encoding.scale)) - problem.margin(np.zeros((1, 2)))
    expected = logit(1 - 0.1 / (weight * np.abs(slopes).max()))
    scores = problem.margin(advice(Claproar(weight=weight, loss="hinge"), problem))
    assert np.median(scores) == pytest.approx(expected, abs=0.1)


def test_retraining_on_its_advice_moves_the_model_less_than_on_wachters():
    problem = lending()
    encode, (rows, labels) = (
        problem.encoding.encode,
        (problem.reference.rows, problem.reference.favourable),
    )
    before = LogisticRegression().fit(encode(rows), labels).predict_proba(encode(rows))

    def shift(generator):
        moved, relabelled = rows.copy(), labels.copy()
        moved[problem.people], relabelled[problem.people] = advice(generator, problem), True
        after = LogisticRegression().fit(encode(moved), relabelled).predict_proba(encode(rows))
        return np.abs(after - before).mean()

    assert shift(Claproar(weight=1)) < 0.75 * shift(Wachter())
