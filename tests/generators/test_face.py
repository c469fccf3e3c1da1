import numpy as np
import pytest
from generators.asking import advice, awkward, lending, pose, remoteness
from scipy.sparse.csgraph import dijkstra
from scipy.spatial.distance import cdist

from abm_recourse import data
from abm_recourse.data.features.schema import changed
from abm_recourse.generators import Face, Wachter
from abm_recourse.generators.base import advise


def test_its_advice_ends_the_shortest_path_through_real_people():
    problem, k = pose(data.load("overlapping")), 8
    rows = problem.reference.rows
    gaps = cdist(*[rows / problem.encoding.scale] * 2, "cityblock")
    radius = np.sort(gaps)[:, k]
    sparseness = 1 + radius / np.median(radius)
    graph = gaps * (sparseness[:, None] + sparseness) / 2 * (gaps <= radius[:, None])
    ends = (problem.margin(rows) > 0.502) & (sparseness <= np.quantile(sparseness, 0.9))
    stops = cdist(advice(Face(neighbours=k), problem), rows)
    assert stops.min(axis=1).max() == 0
    for person, stop in zip(problem.people, stops.argmin(axis=1), strict=True):
        first = np.where(
            gaps[person] <= np.sort(gaps[person])[k - 1], gaps[person] * sparseness, np.inf
        )
        starts = np.flatnonzero(first < np.inf)
        lengths = (first[starts, None] + dijkstra(graph, indices=starts)).min(axis=0)
        assert ends[stop]
        assert lengths[stop] == pytest.approx(lengths[ends].min(), rel=1e-4)


@pytest.mark.parametrize("max_features", [None, 2])
def test_what_it_proposes_obeys_the_rules(max_features):
    problem = awkward(max_features)
    rows = Face().propose(problem)
    assert changed(problem.rows, rows).any()
    assert not changed(rows, problem.enforce(rows)).any()


def test_it_leaps_between_separate_clusters():
    problem = pose(data.load("linearly_separable"))
    favourable = problem.reference.rows[problem.reference.favourable]
    assert cdist(advice(Face(), problem), favourable).min(axis=1).max() == 0


def test_its_advice_is_confident_and_among_people():
    problem = lending()
    rows = advice(Face(margin=1), problem)
    assert problem.margin(rows).min() >= 1
    assert remoteness(problem, rows) < remoteness(problem, advice(Wachter(), problem))
    assert not advise(Face(margin=100), problem).found.any()
