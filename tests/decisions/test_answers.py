"""Answers that are known in closed form, and intervals that keep their word."""

import itertools
import math

import numpy as np
import pytest
from decisions.planted import (
    EFFORT,
    GUARANTEE,
    MARGIN,
    REQUEST,
    THRESHOLD,
    UNIT,
    UPTAKE,
    noise,
    row,
    scenario,
    unsimulated,  # noqa: F401
)
from scipy.stats import binom, norm

import abm_recourse as ar
from abm_recourse.studies import intervals

formulas = pytest.mark.usefixtures("unsimulated")


def signs(chosen):
    """Of the best policy with advice less each rival."""
    return [np.sign(row(chosen, rival).difference) for rival in ("no_advice", "as_given")]


def exposure(model):
    margin, uptake = model.config.institution.margin, model.config.behaviour.uptake
    return 0.0 if model.control else margin * (4 * uptake - 1) - 2 * margin**2


@formulas
def test_the_best_on_average_is_not_the_best_at_worst():
    # With uptake u, m (4u - 1) - 2m² peaks at m = (4u - 1) / 4. Here u averages 0.6, and 0.24 in
    # its lowest tenth, where any margin loses.
    arguments = {
        "levers": {MARGIN: {"low": 0, "high": 0.45}},
        "unknowns": {UPTAKE: {"low": 0.2, "high": 1}},
        "maximise": exposure,
    }
    mean = ar.Decision(scenario(), **arguments, runs=500).run()
    worst = ar.Decision(scenario(), **arguments, by="worst", runs=500).run()
    assert mean.best[MARGIN] == pytest.approx(0.35, abs=0.02)
    assert worst.best_with_advice[MARGIN] == pytest.approx(0, abs=0.02)

    m = mean.best[MARGIN]
    for by, uptake in (("mean", 0.6), ("worst", 0.24)):
        found = row(mean, "chosen", by=by)
        assert found.low < m * (4 * uptake - 1) - 2 * m**2 < found.high
    assert row(worst, "chosen", by="worst").value > row(mean, "chosen", by="worst").high
    # It loses below u = (2m + 1) / 4.
    region = mean.manifest["fresh"]["regions"][0]
    assert region["where"][UPTAKE]["high"] == pytest.approx((2 * m + 1) / 4, abs=0.03)
    assert region["difference_high"] < 0


@formulas
def test_a_limit_holds_the_search_back_and_minimising_mirrors_maximising():
    def loss(model):
        return -exposure(model)

    def margin(model):
        return model.config.institution.margin

    chosen = ar.Decision(
        scenario(),
        levers={MARGIN: {"low": 0, "high": 0.45, "step": 0.01}},
        unknowns={UPTAKE: {"low": 0.2, "high": 1}},
        minimise=loss,
        limits={margin: {"high": 0.2}},
        runs=400,
    ).run()
    assert chosen.best == {MARGIN: 0.2} and chosen.meets_limits
    assert row(chosen, "chosen", by="worst").value > row(chosen, "chosen").value
    assert signs(chosen) == [-1, -1] and chosen.verdict.gain.sign == 1


@formulas
def test_the_verdict_says_so_if_even_the_best_advice_loses():
    def earnings(model):
        return 0.0 if model.control else -1 - model.config.institution.margin

    chosen = ar.Decision(scenario(), levers={MARGIN: [0, 0.1]}, maximise=earnings, runs=100).run()
    assert chosen.best_with_advice == {MARGIN: 0} and row(chosen, "no_advice").difference == -1
    assert signs(chosen) == [-1, 0] and chosen.verdict.kind == "loses"


@formulas
def test_the_rival_without_advice_has_its_own_best_levers():
    def earnings(model):
        best = 0.7 if model.control else 0.4
        return (not model.control) / 10 - abs(model.config.institution.threshold - best)

    levers = {THRESHOLD: [0.3, 0.4, 0.5, 0.6, 0.7], GUARANTEE: [0, 1]}
    chosen = ar.Decision(scenario(), levers=levers, maximise=earnings, runs=250, draws=2).run()
    assert chosen.best == {THRESHOLD: 0.4, GUARANTEE: 0}  # the tie goes to the scenario as given
    gains = [row(chosen, x).difference for x in ("control", "no_advice", "as_given")]
    assert gains == pytest.approx([0.4, 0.1, 0.1])
    assert chosen.levers.query("by == 'mean'").difference.tolist() == pytest.approx([0.1, 0])
    assert chosen.verdict.rival == {THRESHOLD: 0.7}


@formulas
def test_where_advice_loses_the_answer_gives_the_policy_without_it():
    def earnings(model):
        best = 0.7 if model.control else 0.4
        return model.control / 10 - abs(model.config.institution.threshold - best)

    levers = {THRESHOLD: [0.4, 0.7]}
    chosen = ar.Decision(scenario(), levers=levers, maximise=earnings, runs=60, draws=1).run()
    assert chosen.best == {THRESHOLD: 0.7, "institution.offer_share": 0}
    assert chosen.best_with_advice == {THRESHOLD: 0.4}


@formulas
def test_a_safe_policy_wins_if_the_best_few_only_seemed_to_meet_a_limit():
    def margin(model):
        return model.config.institution.margin

    def risk(model):
        # The search's first four draws understate it, so that margins up to 0.4 seem to do.
        return margin(model) + 0.3 * (model.seed >= 4) + 0.1 * (-1) ** model.seed

    levers = {MARGIN: {"low": 0, "high": 0.4, "step": 0.02}}
    arguments = {"maximise": margin, "limits": {risk: {"high": 0.5}}, "runs": 200, "draws": 4}
    chosen = ar.Decision(scenario(), levers=levers, **arguments).run()
    assert chosen.best_with_advice[MARGIN] < 0.34


@pytest.mark.slow
@formulas
def test_advice_that_does_nothing_does_not_beat_no_advice():
    def earnings(model):
        retrain_every = model.config.institution.retrain_every
        return retrain_every / 2 + noise(model, retrain_every)

    levers = {"institution.retrain_every": [1, 2, 3]}
    for seed in range(10):
        arguments = {"maximise": earnings, "runs": 100, "draws": 1, "seed": seed}
        chosen = ar.Decision(scenario(), levers=levers, **arguments).run()
        assert row(chosen, "no_advice").difference == 0


def hill(model):
    policy = model.config.institution
    height = -40 * (policy.margin - 0.11 - 0.01 * policy.guarantee) ** 2
    height -= 0.05 * (policy.guarantee - 4) ** 2 + 0.1 * abs(policy.horizon - 3)
    return height * (0.5 + model.config.behaviour.uptake) + noise(model)


GRID = {
    MARGIN: [0, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.35],
    GUARANTEE: list(range(8)),
    "institution.horizon": [1, 2, 3, 4],
}


@pytest.mark.slow
@formulas
@pytest.mark.filterwarnings("ignore:.*horizon")
def test_a_quarter_of_the_runs_agree_with_trying_everything():
    def height(values):
        world = scenario().updated(dict(zip(GRID, values, strict=True)))
        return hill(type("Model", (), {"config": world, "seed": 0}))

    everything = list(itertools.product(*GRID.values()))
    best = dict(zip(GRID, max(everything, key=height), strict=True))
    runs = len(everything) * 8 // 4  # fresh runs included
    arguments = {"levers": GRID, "unknowns": {UPTAKE: UNIT}, "maximise": hill, "runs": runs}
    found = [
        ar.Decision(scenario(), **arguments, seed=seed).run().best_with_advice for seed in range(10)
    ]
    assert found.count(best) >= 9


@pytest.mark.slow
@formulas
def test_the_luckiest_of_many_equal_policies_gains_nothing():
    def luck(model):
        return noise(model, model.config.institution.guarantee)

    flattered, covered = [], []
    for seed in range(120):
        levers = {GUARANTEE: {"low": 1, "high": 1000}}
        chosen = ar.Decision(scenario(), levers=levers, maximise=luck, runs=70, draws=2, seed=seed)
        chosen = chosen.run()
        gain = row(chosen, "as_given")
        covered.append(gain.difference_low < 0 < gain.difference_high)
        flattered.append(chosen.policies.luck[chosen.manifest["chosen"]["policy"]])
    assert np.mean(flattered) > 0.5
    assert binom.ppf(0.005, 120, 0.95) <= sum(covered) <= binom.ppf(0.995, 120, 0.95)


def ishigami(model):
    behaviour = model.config.behaviour
    x, y, z = (
        math.pi * (2 * u - 1) for u in (behaviour.uptake, behaviour.effort, behaviour.request)
    )
    return (math.sin(x) + 7 * math.sin(y) ** 2 + 0.1 * z**4 * math.sin(x)) * (not model.control)


@pytest.mark.slow
@formulas
def test_sobol_indices_are_those_of_the_ishigami_function():
    unknowns = dict.fromkeys((UPTAKE, EFFORT, REQUEST, "behaviour.noise"), UNIT)
    decision = ar.Decision(
        scenario(), levers={MARGIN: [0]}, unknowns=unknowns, maximise=ishigami, runs=10_400
    )
    found = decision.run().sensitivity.set_index("unknown").loc[[*unknowns, "seed"]]
    first = (1 + 0.1 * math.pi**4 / 5) ** 2 / 2
    second = 49 / 8
    joint = 0.01 * math.pi**8 * (1 / 18 - 1 / 50)
    variance = first + second + joint
    assert found.alone.tolist() == pytest.approx(
        np.array([first, second, 0, 0, 0]) / variance, abs=0.03
    )
    totals = np.array([first + joint, second, joint, 0, 0]) / variance
    assert found.total.tolist() == pytest.approx(totals, abs=0.03)
    assert (found.total_low <= totals).all() and (totals <= found.total_high).all()


@formulas
def test_the_seed_is_a_factor_and_choices_can_be_unknown():
    def outcome(model):
        gain = 2 * (model.config.behaviour.choice == "random") - 1 + noise(model) / 2
        return gain * (not model.control)

    unknowns = {"behaviour.choice": ["cheapest", "random"], EFFORT: UNIT}
    levers = {MARGIN: [0]}
    chosen = ar.Decision(scenario(), levers=levers, unknowns=unknowns, maximise=outcome, runs=900)
    chosen = chosen.run()
    assert chosen.sensitivity.unknown.tolist() == ["behaviour.choice", "seed", EFFORT]
    assert chosen.sensitivity.total.tolist() == pytest.approx([0.8, 0.2, 0], abs=0.08)


@pytest.mark.slow
def test_a_calibrated_lender_earns_most_at_loss_over_gain_plus_loss():
    def chance(table):
        return 1 / (1 + np.exp(-(table["income"] - table["debt"] - 28_000) / 12_000))

    world = scenario(
        data=ar.data.Data(name="lending", size=400),
        classifier=chance,
        truth=ar.Truth(chance=chance),
        money=ar.Money(gain=1, loss=3),
        behaviour=ar.Behaviour(request=0),
        steps=1,
    )
    levers = {THRESHOLD: {"low": 0.05, "high": 0.95, "step": 0.01}}
    chosen = ar.Decision(world, levers=levers, maximise="profit", runs=200, draws=2).run()
    assert chosen.best[THRESHOLD] == pytest.approx(3 / 4, abs=0.011)


def test_the_worst_tenth_is_its_mean():
    values = np.random.default_rng(0).normal(size=50)
    ordered = np.sort(values)
    assert intervals.score(values, "worst") == pytest.approx(ordered[:5].mean())
    assert intervals.score(values, "worst", -1) == pytest.approx(ordered[-5:].mean())
    assert intervals.score(ordered[:15], "worst") == pytest.approx(
        (ordered[0] + ordered[1] / 2) / 1.5
    )


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("draws", [40, 100])
def test_the_interval_of_the_worst_tenth_covers_it_on_the_harmful_side(draws, sign):
    spread = 0.7
    losses = np.random.default_rng(0).lognormal(0, spread, (2_000, draws))
    true = np.exp(spread**2 / 2) * norm.cdf(spread - norm.ppf(0.9)) / 0.1
    ends = np.array([intervals.of_score(-sign * x, "worst", sign)[1:] for x in losses])
    least, most = np.sort(-sign * ends).T
    assert np.mean(true > most) < 0.05
    assert 0.94 < np.mean((least < true) & (true < most)) < 0.98


@pytest.mark.parametrize("draws", [30, 100])
def test_the_interval_of_the_worst_tenth_covers_it(draws):
    samples = np.random.default_rng(1).normal(size=(1_500, draws))
    true = -norm.pdf(norm.ppf(0.1)) / 0.1
    ends = np.array([intervals.of_score(x, "worst")[1:] for x in samples])
    assert np.mean((ends[:, 0] < true) & (true < ends[:, 1])) >= 0.95
    gaps = [intervals.of_score(a, "worst", less=b)[1:] for a, b in itertools.pairwise(samples)]
    assert np.mean([low < 0 < high for low, high in gaps]) >= 0.94


@formulas
def test_the_policy_in_words_names_every_feature_that_it_discloses():
    def named(model):
        return len(model.config.institution.disclose or ())

    features = ["income", "debt", "savings", "years_employed", "late_payments", "housing"]
    levers = {"institution.disclose": [None, features]}
    chosen = ar.Decision(scenario(), levers=levers, maximise=named, runs=60, draws=1).run()
    assert all(name in chosen.findings() for name in features)
