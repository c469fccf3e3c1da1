"""The measures that lead our findings: against brute force, on paper, and where nothing shifts."""

import numpy as np
import pytest
from paper import Line, lending, metrics, run, scenario, world
from scipy import stats
from scipy.spatial.distance import cdist

import abm_recourse as ar
from abm_recourse.metrics.kernel import mmd, mmd_test
from abm_recourse.metrics.shift import Crowd, Origin


def excess_mmd2(then, now, pairs, bandwidth):
    people = len(then) + np.arange(len(now))
    people[pairs[1]] = pairs[0]
    first, later = (
        Crowd(who, rows.reshape(len(rows), -1), np.zeros(len(rows), dtype=int))
        for who, rows in ((np.arange(len(then)), then), (people, now))
    )
    return Origin(first, np.array([True]), bandwidth).shift_to(later).excess_mmd2()


def test_statistics_from_the_changes_alone_are_those_of_the_whole_samples():
    random = np.random.default_rng(0)
    first = Crowd(np.arange(300), random.normal(size=(300, 3)), random.integers(3, size=300))
    watched = np.array([True, True, False])
    origin, now = Origin(first, watched, 1.5), first
    for step in range(1, 5):  # some move, some change stratum, some leave, and copies arrive
        moved = now.rows + (random.random((len(now.rows), 1)) < 0.15) * random.normal(size=3)
        strata = (now.strata + (random.random(len(moved)) < 0.1)) % 3
        stay, copies = random.random(len(moved)) < 0.9, random.integers(300, size=20)
        now = Crowd(
            np.append(now.people[stay], 1000 * step + np.arange(20)),
            np.vstack([moved[stay], first.rows[copies]]),
            np.append(strata[stay], first.strata[copies]),
        )
        shift = origin.shift_to(now)
        were, are = watched[first.strata], watched[now.strata]
        a, b = first.rows[were], now.rows[are]
        pairs = np.intersect1d(first.people[were], now.people[are], return_indices=True)[1:]
        assert shift.mmd(watched) == pytest.approx(mmd(a, b, 1.5), rel=1e-9)
        assert shift.excess_mmd2() == pytest.approx(excess_mmd2(a, b, pairs, 1.5), rel=1e-9)
        unbiased = mmd_test(a, now.rows[~are], 1.5, 0, 0)[0]
        assert shift.unbiased_mmd2(watched, ~watched) == pytest.approx(unbiased, rel=1e-9)


def test_the_excess_is_its_definition():
    random = np.random.default_rng(0)
    a, b = random.normal(size=(150, 3)), random.normal(0.3, 1, (170, 3))
    in_a, in_b = random.permutation(150)[:90], random.permutation(170)[:90]
    b[in_b[:70]] = a[in_a[:70]]
    aa, bb, ab = (np.exp(-cdist(x, y, "sqeuclidean") / 8) for x, y in ((a, a), (b, b), (a, b)))
    shared = sum(
        ab[i, j] - ab[i].mean() - ab[:, j].mean() + ab.mean()
        for i, j in zip(in_a, in_b, strict=True)
    )
    square = aa.mean() + bb.mean() - 2 * ab.mean()
    expected = square - (1 - aa.mean()) / 150 - (1 - bb.mean()) / 170 + 2 * shared / (150 * 170)
    assert excess_mmd2(a, b, (in_a, in_b), 2) == pytest.approx(expected, rel=1e-9)
    assert excess_mmd2(a, a, (np.arange(150),) * 2, 2) == 0


@pytest.mark.parametrize("shift", [0, 1])
@pytest.mark.parametrize("size", [60, 400])
def test_the_excess_averages_the_true_squared_mmd_at_any_size(size, shift):
    # Half as many again join, from N(shift, 1). For a kernel of bandwidth 1, the closed form of
    # MMD² between N(0, 1) and N(s, 1) is 2 (1 - exp(-s² / 6)) / √3, and a third of the mass moves.
    truth = 2 * (1 - np.exp(-(shift**2) / 6)) / np.sqrt(3) / 9
    random = np.random.default_rng(1)
    values = []
    for _ in range(100):
        then = random.normal(size=size)
        now = np.append(then, random.normal(shift, 1, size // 2))
        values.append(excess_mmd2(then, now, (np.arange(size),) * 2, 1))
    assert stats.ttest_1samp(values, truth).pvalue > 0.01
    assert stats.sem(values) < 0.1 * 0.0197  # enough to tell the shifted value from none


def test_the_excess_is_exactly_zero_until_someone_moves():
    config = lending(200, 3, ["domain_excess"], behaviour={"uptake": 1, "delay": 2})
    assert metrics(run(config)).domain_excess.ne(0).tolist() == [False, False, False, True]


class StricterOnceTheyMove(Line):
    def fit(self, training, previous=None):
        moved = training.rows[:, 0].min() > 0
        return Line(later_cut=75 if moved else 50).fit(training)


def test_swaps_and_tightening_on_paper():
    # Five go to x = 85. Having learnt of it, the lender rejects the two at 60 and 70.
    config = scenario(classifier=StricterOnceTheyMove()).updated({"generator.options": [[85]]})
    effects = ar.Study(config, seeds=1).run().effects.pivot(index="step", columns="metric").effect
    assert effects.twin_tightening.tolist() == [0, 0, 0.2, 0.2]
    assert effects.swap_in.tolist() == [0, 0, 0.5, 0.5]
    assert effects.swap_out.tolist() == [0, 0, 0, 0.2]
    np.testing.assert_allclose(effects.accept_rate, effects.swap_in - effects.swap_out)


def test_a_refit_is_measured_once_in_the_control_and_shrinks_with_more_records():
    def refit(size, seed, **settings):
        config = lending(size, 1, ["refit_disagreement"], **settings)
        return metrics(run(config, seed, control=True)).refit_disagreement

    small, large = (np.mean([refit(size, seed)[1] for seed in range(4)]) for size in (200, 3200))
    assert 0 < large < small / 2  # sixteen times the records: about a quarter
    assert np.isnan(refit(200, 0)[0])
    assert metrics(run(lending(200, 1, ["refit_disagreement"]))).refit_disagreement.isna().all()
    assert refit(200, 0, classifier=lambda people: people.income > 4e4).isna().all()


def test_a_users_metric_keeps_a_name_that_we_took_later():
    own = {"bad_rate": lambda model: 7, "swap_in": lambda model: 3 * (not model.control)}
    results = ar.Study(scenario(metrics={"custom": own, "permutations": 0}), seeds=1).run()
    assert results.summary("bad_rate")["mean"][0] == 7
    assert results.curve("swap_in").effect[0] == 3
    assert "swap_in" in results.compare({}, {}).metric.tolist()


def everyone_acts(holdout_acts, **settings):
    config = lending(
        800,
        2,
        ["accept_rate", "auc", "calibration_error", "share_acted"],
        behaviour={"request": 1, "uptake": 1},
        **{"institution": {"retrain_every": 0}, **settings},
    )
    return run(config.updated({"data.holdout_acts": holdout_acts, "data.protected": []}))


def test_when_the_held_out_act_everyone_who_can_be_advised_is_accepted():
    model = everyone_acts(True)
    unhelped = set(model.ledger.frame().query("status != 'found'").person)
    assert {x.person for x in model.individuals.values() if x.state != "accepted"} == unhelped
    assert metrics(model).share_acted[2] > 0.99 > 0.9 > metrics(everyone_acts(False)).accept_rate[2]


def test_gaming_shows_in_held_out_performance_only_if_the_held_out_act():
    seen, unseen = (metrics(everyone_acts(acts, labels="unchanged")) for acts in (True, False))
    assert unseen.auc[2] == unseen.auc[0] == seen.auc[0]
    assert seen.auc[2] < seen.auc[0] - 0.02
    assert seen.calibration_error[2] > seen.calibration_error[0] + 0.05


def test_held_out_people_who_act_are_still_never_trained_on():
    model = world(rules={"holdout": 0.4, "holdout_acts": True}, steps=2)
    assert (model.people.rows[:5, 0] == 60).all()
    assert len(model.institution.classifier.trained_on) == 6
