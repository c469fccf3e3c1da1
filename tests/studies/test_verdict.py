"""Worlds with a planted answer. Advice lifts a near miss by 0.6, and the lender's model is true."""

import numpy as np
import pytest
from scipy import integrate, optimize, stats
from scipy.special import expit

import abm_recourse as ar
from abm_recourse.studies import intervals

REAL, UPTAKE, THRESHOLD = "truth.real", "behaviour.uptake", "institution.threshold"
LIFT = 0.6


def chance(x):
    return expit(2 * x)


WORLD = ar.Scenario(
    data=ar.data.from_equations({"x": stats.norm(), "y": chance}, target="y", size=400),
    classifier=lambda people: chance(people["x"]),
    generator=lambda people, predict: people.assign(x=people["x"] + LIFT),
    behaviour=ar.Behaviour(request=1, uptake=1),
    money=ar.Money(gain=1, loss=1),
    metrics=ar.Metrics(names=["profit"], panel=10),
    steps=2,
)


def study(vary=None, seeds=5, **changes):
    return ar.Study(WORLD.updated(changes), vary, seeds).run()


@pytest.mark.parametrize(
    ("kind", "changes", "vary", "seeds"),
    [
        ("pays", {REAL: 1}, {UPTAKE: [0, 1]}, 5),  # uptake 0 is a baseline
        ("loses", {REAL: 0}, None, 5),
        ("does_nothing", {UPTAKE: 0, "money.advice_cost": 1}, None, 2),
        ("too_few_runs", {}, {REAL: [0, 1]}, 1),
        ("no_money", {"money": None, "metrics": ["accept_rate"]}, None, 5),
    ],
)
def test_a_planted_answer_gets_its_verdict(kind, changes, vary, seeds):
    results = study(vary, seeds, **changes)
    assert results.verdict.kind == kind and results.findings().isascii()
    fixed = {REAL, UPTAKE, "population.natural", "institution.retrain_every"} - set(vary or ())
    assert results.verdict.assumed.keys() == fixed


def test_it_depends_on_the_unknown_that_flips_it_beyond_the_true_break_even():
    def gain(real):
        earned = lambda x: (2 * chance(x + real * LIFT) - 1) * stats.norm.pdf(x)  # noqa: E731
        return integrate.quad(earned, -LIFT, 0)[0]

    verdict = study({UPTAKE: [0.5, 1], REAL: [0, 1]}).verdict
    assert (verdict.kind, verdict.unknown) == ("depends", REAL)
    edge = verdict.break_even
    assert edge.pays_above and edge.low < optimize.brentq(gain, 0, 1) < edge.high


def test_advice_must_beat_the_best_policy_without_it():
    """It undoes some of the harm of a threshold that is too strict. Lowering that is better."""
    results = study({THRESHOLD: [0.9, 0.5]}, **{REAL: 0})
    assert results.curve("profit")["low"][0] > 0
    assert results.select({THRESHOLD: 0.9}).verdict.kind == "pays"
    assert results.verdict.kind == "loses"


def test_a_fit_at_some_points_is_least_squares_with_the_jackknifes_error():
    random = np.random.default_rng(0)
    design = np.column_stack([np.ones(15), random.uniform(-1, 1, 15)])
    values, point = design @ [1, 2] + random.normal(size=15), np.array([[1.0, 1.0]])
    left_out = [
        point @ np.linalg.lstsq(np.delete(design, at, 0), np.delete(values, at))[0]
        for at in range(15)
    ]
    runs = intervals.as_runs_at(design, values, point)
    assert runs.mean() == pytest.approx((point @ np.linalg.lstsq(design, values)[0]).item())
    assert stats.sem(runs).item() == pytest.approx(np.sqrt(14) * np.std(left_out))
