"""Giving no advice is a policy like any other."""

import html
import math
import re

import pytest
from decisions.planted import MARGIN, THRESHOLD, UNIT, UPTAKE, noise, row, scenario
from decisions.planted import unsimulated as unsimulated

import abm_recourse as ar

formulas = pytest.mark.usefixtures("unsimulated")
NO_ADVICE, REAL = {"institution.offer_share": 0}, "truth.real"


def advised(model):
    return float(not model.control)


def decide(gain, **more):
    def earnings(model):
        """Its size hangs on who leaves, and what advice adds to it does not."""
        usual = 100 * model.config.population.leave_rejected + noise(model)
        return usual if model.control else usual + gain(model.config.truth.real, noise(model, 1))

    unknowns = {"population.leave_rejected": UNIT, REAL: UNIT}
    question = {"levers": {MARGIN: [0]}, "unknowns": unknowns, "runs": 110}
    return ar.Decision(scenario(), maximise=earnings, draws=2, **question | more).run()


@formulas
@pytest.mark.parametrize(
    ("kind", "gain", "limit", "best"),
    [
        ("pays", lambda real, luck: 1 + real + luck / 10, None, {MARGIN: 0}),
        ("loses", lambda real, luck: real - 2 + luck / 10, None, NO_ADVICE),
        ("does_nothing", lambda real, luck: 0, None, NO_ADVICE),
        ("only_no_advice", lambda real, luck: 1, {"high": 0.5}, NO_ADVICE),
        ("only_advice", lambda real, luck: -1, {"low": 0.5}, {MARGIN: 0}),
        ("no_policy", lambda real, luck: 1, {"low": 2}, None),
    ],
)
def test_a_planted_answer_gets_its_verdict(kind, gain, limit, best):
    chosen = decide(gain, limits=limit and {advised: limit})
    assert (chosen.verdict.kind, chosen.best) == (kind, best)
    assert chosen.meets_limits == (best is not None) and chosen.findings().isascii()


@formulas
def test_luck_alone_gets_no_verdict():
    assert decide(lambda real, luck: luck).verdict.kind == "too_few_runs"


@formulas
def test_the_break_even_and_the_indices_are_of_the_gain():
    chosen = decide(lambda real, luck: real - 0.7 + luck / 20)
    verdict, indices = chosen.verdict, chosen.sensitivity
    assert (verdict.kind, verdict.unknown, chosen.best) == ("depends", REAL, NO_ADVICE)
    assert verdict.break_even.low < 0.7 < verdict.break_even.high < verdict.break_even.low + 0.2
    assert indices.unknown[0] == REAL and indices.total.iloc[-1] == pytest.approx(0, abs=1e-9)
    assert (indices.alone <= indices.total).all()


def lender(**changes):
    money = ar.Money(gain=1, loss=2, advice_cost=0.01)
    return scenario(steps=2, money=money, behaviour={"request": 1}, metrics=["auc"], **changes)


def test_where_nobody_acts_advice_does_nothing_and_no_promise_is_broken():
    world = lender().updated({UPTAKE: 0})
    question = {"levers": {MARGIN: [0.1]}, "maximise": "profit", "runs": 32, "draws": 1}
    chosen = ar.Decision(world, **question, limits={"reliability": {"low": 0.9}}).run()
    assert (chosen.verdict.kind, chosen.best) == ("does_nothing", NO_ADVICE)
    assert chosen.policies.meets_limits.all()


def test_a_draw_without_promises_is_left_out_of_a_limit_on_them():
    world = lender(institution={"retrain_every": 0})
    question = {"levers": {MARGIN: [0.1]}, "unknowns": {UPTAKE: [0, 1]}, "runs": 46, "draws": 2}
    chosen = ar.Decision(world, **question, maximise="profit", limits={"reliability": {"low": 1}})
    kept = row(chosen.run(), "chosen", "reliability")
    assert 0 < kept.missing < kept.draws and kept.value == 1


@pytest.mark.slow
@pytest.mark.parametrize("thresholds", [[0.67], [0.4, 0.67, 0.8]])
def test_the_scenario_offered_for_copying_gives_the_pages_answer(thresholds, tmp_path):
    rules = {"data.size": 400, "institution.disclose": ["income", "debt"], UPTAKE: 1}
    chosen = ar.Decision(
        lender().updated(rules),
        levers={MARGIN: [0.15], THRESHOLD: thresholds},
        unknowns={REAL: UNIT},
        maximise="profit",
        runs=180,
        draws=4,
    ).run()
    page = chosen.report(tmp_path / "report.html").read_text("utf-8")
    copied = html.unescape(re.search(r'id="policy-toml">(.*?)</pre>', page, re.S)[1])
    (tmp_path / "copied.toml").write_text(copied, "utf-8")
    study = ar.Study.from_file(tmp_path / "copied.toml")
    ours, theirs = chosen.verdict, study.run().verdict
    assert (theirs.kind, theirs.unknown) == (ours.kind, ours.unknown) == ("depends", REAL)
    for a, b in ((ours.gain, theirs.gain), (ours.break_even, theirs.break_even)):
        assert abs(a.value - b.value) < math.hypot(a.high - a.low, b.high - b.low) / 2
    assert study.scenario.institution.offer_share == (ours.gain.value > 0)
