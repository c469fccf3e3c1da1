import math

import numpy as np
import pytest
from scipy.cluster.vq import kmeans, vq
from sklearn.cluster import KMeans

from abm_recourse.metrics.clusters import _fit, _inertias, _tamed, elbow, gap

pytestmark = pytest.mark.filterwarnings("error")
rules = pytest.mark.parametrize("rule", [elbow, gap])


def blobs(centres, size=60):
    rows = np.repeat(centres, size, axis=0)
    return (rows + np.random.default_rng(0).normal(0, 0.25, rows.shape)).astype(np.float32)


@rules
@pytest.mark.parametrize("count", [2, 3, 4])
def test_separate_blobs_are_counted(rule, count):
    assert rule(blobs(5 * np.eye(count)), 0) == count


@rules
@pytest.mark.parametrize("seed", range(3))
def test_four_blobs_in_a_plus_are_counted(rule, seed):
    assert rule(blobs([[-2, 0], [2, 0], [0, -2], [0, 2]]), seed) == 4


def test_the_gap_finds_one_cluster_in_one_blob():
    assert gap(blobs([[0, 0]], size=200), 0) == 1


def test_the_gap_stops_at_one_for_six_equidistant_blobs_as_the_published_rule_does():
    # With sklearn's k-means the gaps are 0.01, 0.03, 0.18, ..., each with a standard error of 0.02.
    rows = blobs(5 * np.eye(6))
    assert (gap(rows, 0), elbow(rows, 0)) == (1, 6)


def test_outliers_do_not_hide_the_blobs():
    rows = blobs(5 * np.eye(3), size=600)
    rows[:2, 0] = 1e5, 1e7
    assert elbow(rows, 0) == 3


def test_ordinary_rows_are_only_centred():
    rows = 3 * np.random.default_rng(0).normal(size=(100, 3)).clip(-3, 3)
    np.testing.assert_allclose(_tamed(rows), rows - rows.mean(axis=0), atol=1e-12)


@pytest.mark.parametrize("enough", [1e-2, 1e-6])
def test_the_rounds_are_scipys_even_when_a_cluster_empties(enough):
    rows = np.random.default_rng(0).normal(size=(300, 6))
    start = np.vstack([rows[:2], np.full(6, 100.0), rows[2:5]])
    centres, squares = _fit(rows, rows.T.copy(), start, enough)
    expected = kmeans(rows, start, thresh=enough)[0]
    np.testing.assert_allclose(centres, expected, atol=1e-13)
    np.testing.assert_allclose(squares, vq(rows, expected)[1] ** 2, atol=1e-12)


def test_inertia_is_near_the_best_of_ten_runs_of_sklearn():
    rows = np.random.default_rng(0).normal(size=(300, 4))
    best = [KMeans(k, n_init=10, random_state=0).fit(rows).inertia_ for k in range(1, 11)]
    inertias = list(_inertias(rows, np.random.default_rng(0)))
    np.testing.assert_allclose(inertias, best, rtol=0.05)
    assert inertias == sorted(inertias, reverse=True)
    assert inertias == list(_inertias(rows, np.random.default_rng(0)))


@rules
def test_fewer_distinct_rows_than_ten_are_counted(rule):
    # Equidistant rows have no principal axes, so the gap's references would depend on the LAPACK.
    if rule is elbow:
        assert rule(np.repeat(0.1 * np.eye(3), 20, axis=0), 2**62) == 3
    else:
        assert rule(np.repeat([[0.0], [0.1], [1.0]], 20, axis=0), 2**62) == 3


@rules
@pytest.mark.parametrize(
    "rows", [np.empty((0, 2)), np.ones((1, 2)), np.full((50, 2), 0.1), np.full((50, 2), np.nan)]
)
def test_degenerate_rows_give_nan(rule, rows):
    assert math.isnan(rule(rows, 0))
