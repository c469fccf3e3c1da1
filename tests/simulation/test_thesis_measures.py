import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import expit

import abm_recourse as ar
from abm_recourse.replications.thesis import scenario


def kernel(x, y):
    return np.exp(-cdist(x, y, "sqeuclidean") / (2 * 0.5**2))


def naive_mmd(x, y):
    within = sum((kernel(z, z).sum() - len(z)) / (len(z) * (len(z) - 1)) for z in (x, y))
    return abs(within - 2 * kernel(x, y).mean()) ** 0.5


def naive_p(x, y, permutations=500):
    random, pooled = np.random.default_rng(0), np.vstack([x, y])
    shuffled = (random.permutation(pooled) for _ in range(permutations))
    null = np.array([naive_mmd(z[: len(x)], z[len(x) :]) for z in shuffled])
    return np.mean(null >= naive_mmd(x, y))


def probabilities(classifier, rows):
    p = expit(classifier.score(rows))
    return np.column_stack([1 - p, p])


@pytest.mark.parametrize("steps", [1, 4])
def test_the_columns_match_naive_formulas(steps):
    settings = scenario("overlapping", "C1", steps=steps, **{"data.size": 80})
    model = ar.RecourseModel(settings, seed=1)
    model.run_model()
    last = model.datacollector.get_model_vars_dataframe().iloc[-1]

    first, now, held_out = model.dataset.people, model.people, model.start.held_out
    low, size = first.rows.min(axis=0), np.ptp(first.rows, axis=0)
    domain = (
        (first.rows[(first.labels == 1) & ~held_out] - low) / size,
        (now.rows[now.labels == 1] - low) / size,
    )
    old, new = model.start.classifier, model.institution.classifier
    then, current = probabilities(old, first.rows), probabilities(new, now.rows)
    bad, good = (current[held_out & (now.labels == label), label] for label in (0, 1))
    ledger = model.ledger.frame().query("status == 'found'")
    moves = (ledger.filter(like="advised.").values - ledger.filter(like="before.").values) / size
    expected = {
        "thesis_mmd": naive_mmd(*domain),
        "thesis_pp_mmd": naive_mmd(then, current),
        "thesis_pp_mmd_unmoved": naive_mmd(then, probabilities(new, first.rows)),
        "thesis_disagreement": np.mean(probabilities(old, now.rows).argmax(1) != current.argmax(1)),
        "thesis_decisiveness": np.sqrt(np.sum((good - 0.5) ** 2)) / len(good),
        "thesis_decisiveness_unfavourable": np.sqrt(np.sum((bad - 0.5) ** 2)) / len(bad),
        "thesis_euclidean": np.sqrt(np.mean(np.sum(moves**2, axis=1))),
    }
    assert dict(last[list(expected)]) == pytest.approx(expected, abs=1e-6)
    # Four standard errors of the difference between two such estimates.
    for name, p in ("thesis_mmd_p", naive_p(*domain)), ("thesis_pp_mmd_p", naive_p(then, current)):
        assert last[name] == pytest.approx(p, abs=0.004 + 4 * np.sqrt(p * (1 - p) * 0.003))


def test_slow_columns_are_read_at_steps_with_tests_and_at_the_last():
    model = ar.RecourseModel(scenario("overlapping", steps=3, **{"metrics.test_every": 2}), seed=0)
    model.run_model()
    known = model.datacollector.get_model_vars_dataframe().notna()
    assert known.thesis_mmd.tolist() == known.thesis_pp_mmd.tolist() == [True, False, True, True]
    assert known.thesis_mmd_p.tolist() == known.thesis_clusters.tolist() == [0, 0, 1, 1]
    assert known.thesis_disagreement.all()


def test_they_are_not_among_the_defaults():
    model = ar.RecourseModel(ar.Scenario(data=ar.data.Data(name="overlapping"), steps=0), seed=0)
    assert not [name for name in model.observer.columns if name.startswith("thesis_")]
