"""Designs and beliefs on runs that follow a formula, so that the answers are known."""

from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pytest
from scipy.stats import beta, binom, kstest
from statsmodels.stats.proportion import power_proportions_2indep

import abm_recourse as ar
from abm_recourse.pilots import beliefs, designs
from abm_recourse.pilots.forecast import StoredRuns, spread_out
from abm_recourse.pilots.log import Log
from abm_recourse.pilots.worlds import BAD_RATES, Conditions

pytestmark = pytest.mark.slow

AGES = 4
QUESTION = {"share": 0.5, "cost": 0.0, "budget": None, "seed": 0, "steps": [AGES]}
UNIT = {"low": 0, "high": 1}


def stored(enrolled, gain, unknowns=1, bad=lambda *point: 0, ages=AGES, resampled=None):
    """A tenth get a loan anyway. Whoever enrols gets one too, and may default at step 3."""
    points = spread_out(40, unknowns, 0, "runs")
    timing = ar.Loans(amount=1, term=2, rate=1).defaulted_by(BAD_RATES, np.full(21, 2), ages)

    def read(key, position, name):
        if key >= len(points):
            return pa.table({"values": [resampled(*points[key - len(points)])]})
        point = points[key]
        curves = np.zeros((2, 2, ages, 8))
        curves[..., 2] = 0.1
        curves[:, 0, 3:, 7] = enrolled(*point) * bad(*point)
        curves[:, 0, :, 6] = enrolled(*point) - curves[:, 0, :, 7]
        curves[..., 0] = 1 - curves.sum(axis=-1)
        terms = Conditions(1e6, 0, 0, 1, 0.2)
        tables = {"curves": curves, "timing": timing, "terms": terms, "gain": gain(*point)}
        return pa.table({"values": np.ravel(tables[name])})

    again = range(40, 60) if resampled else ()
    return StoredRuns(SimpleNamespace(read=read), range(40), points, again)


def compared(runs, **changes):
    unknowns = dict.fromkeys("ab"[: runs.points.shape[1]], UNIT)
    return designs.compare(runs, QUESTION | {"unknowns": unknowns, "people": [2_000]} | changes)


def log(people, enrolled, anyway=0.1, steps=AGES):
    """With the counts that are expected."""
    events = np.full((2, people // 2, 4), np.nan)
    events[:, : round(anyway * people / 2), 1:3] = 1
    events[0, -enrolled:, :3] = 1
    offered = np.arange(people) < people // 2
    return Log(offered, np.ones(people), events.reshape(-1, 4), np.full(people, float(steps)))


def learn(runs, entries, **changes):
    question = QUESTION | {"unknowns": dict.fromkeys("ab"[: runs.points.shape[1]], UNIT)} | changes
    return beliefs.learn(runs, question, {"people": 2_000, "steps": AGES}, entries)


PLAIN = stored(lambda a: 0.2 * a, lambda a: 1_000 * (a - 0.6))


@pytest.mark.parametrize("people", [1_000, 3_000, 6_000])
def test_power_agrees_with_statsmodels(people):
    expected = designs.forecast(PLAIN, people, AGES, 0.5)
    points = np.full((8_000, 1), 0.15)
    counts, _ = expected.draw(points, np.random.default_rng(0))
    ours = designs.power(PLAIN, expected, points, counts)["power_booked"]
    assert ours == pytest.approx(power_proportions_2indep(0.03, 0.1, people / 2).power, abs=0.02)


def test_worth_is_the_exact_one_grows_with_size_and_stays_below_knowing_all():
    sizes = [20, 200, 20_000]
    found = compared(PLAIN, people=sizes)
    assert found["worth_of_knowing"] == pytest.approx(1_000 * 0.4**2 / 2, rel=0.001)
    values = (np.arange(2_000) + 0.5) / 2_000
    for people, row in zip(sizes, found["designs"], strict=True):
        chances = binom.pmf(np.arange(2_300)[:, None], people // 2, 0.2 * values)
        exact = (chances * 1_000 * (values - 0.6)).mean(axis=1).clip(0).sum()
        assert row["worth"] == pytest.approx(exact, abs=3)
    worths = [0, *(row["worth"] for row in found["designs"]), found["worth_of_knowing"]]
    assert (np.diff(worths) > 0).all()


@pytest.mark.parametrize(
    ("even", "changes", "verdict"),
    [
        (0.6, {}, "pilot"),
        (-0.1, {}, "launch"),
        (1.1, {}, "stop"),
        (0.6, {"cost": 1}, "unsettled"),
        (0.6, {"cost": 0.001, "budget": 1}, "unsettled"),
    ],
)
def test_each_verdict(even, changes, verdict):
    runs = stored(lambda a: 0.2 * a, lambda a: 1_000 * (a - even))
    assert compared(runs, **changes)["verdict"] == verdict


def test_unknowns_that_act_only_together_are_named():
    together = stored(lambda a, b: 0.1 * (a + b), lambda a, b: a - b, 2)
    apart = stored(lambda a, b: 0.2 * a, lambda a, b: a - b, 2)
    assert [compared(x)["tangled"] for x in (together, apart)] == [[["a", "b"]], []]


@pytest.mark.parametrize(("people", "enrolled"), [(400, 12), (200_000, 6_000)])
def test_the_posterior_is_the_conjugate_one(people, enrolled):
    learned = learn(PLAIN, log(people, enrolled))
    found = learned["unknowns"]["a"]
    # Those who get a loan anyway say nothing of it.
    ends = beta.ppf([0.025, 0.975], enrolled + 1, 0.9 * people / 2 - enrolled + 1) * 0.9 / 0.2
    assert [found["low"], found["high"]] == pytest.approx(ends, abs=0.07 * np.ptp(ends))
    exact = beta(enrolled + 1, 0.9 * people / 2 - enrolled + 1, scale=0.9 / 0.2)
    assert kstest(learned["draws"]["a"], exact.cdf).statistic < 0.08


@pytest.mark.parametrize("entries", [log(2_000, 300), log(2_000, 100, anyway=0.15)])
def test_a_log_beyond_reach_gets_no_estimate(entries):
    found = learn(PLAIN, entries)
    assert found["verdict"] == "misfit" and not found["unknowns"] and found["shows_effect"]


def test_so_does_one_whose_totals_fit_but_come_too_late():
    entries = log(2_000, 100)
    assert learn(PLAIN, entries)["verdict"] != "misfit"
    assert learn(PLAIN, entries._replace(events=entries.events + 3))["verdict"] == "misfit"


def test_so_does_one_in_which_half_of_those_who_act_need_a_second_try():
    runs, entries = stored(lambda a: 0.2 * a, lambda a: a, ages=12), log(2_000, 100, steps=12)
    assert learn(runs, entries)["verdict"] != "misfit"
    entries.events[950:1_000, 2] = 3  # two steps after their decline
    assert learn(runs, entries)["verdict"] == "misfit"


def test_the_gains_interval_has_the_error_of_the_runs_even_where_the_unknowns_are_known():
    random, covered = np.random.default_rng(0), []
    for _ in range(100):
        noisy = stored(lambda a: 0.2 * a, lambda a: 100 * a + random.normal(0, 30))
        gain = noisy.about_gain(np.full((500, 1), 0.3))
        covered.append(gain["low"] < 30 < gain["high"])
    assert 88 <= sum(covered) < 100


def test_and_that_of_the_table_which_no_number_of_runs_removes():
    random, covered, widths = np.random.default_rng(0), [], []
    for _ in range(100):
        ours = random.normal(0, 50)  # how far this table is from the population
        runs = stored(
            lambda a: 0.2 * a,
            lambda a, ours=ours: 100 * a + ours + random.normal(0, 30),
            resampled=lambda a, ours=ours: 100 * a + ours + random.normal(0, np.hypot(50, 30)),
        )
        gain = runs.about_gain(np.full((500, 1), 0.3))
        covered.append(gain["low"] < 30 < gain["high"])
        widths.append(gain["high"] - gain["low"])
    assert sum(covered) >= 90 and np.mean(widths) < 1.5 * 2 * 1.96 * 50


def test_loans_are_as_old_as_each_value_of_the_unknowns_makes_them():
    ages = np.array([[0, 100, 0, 200]] * 2)
    found = designs.Forecast(PLAIN, ages).loan_ages(np.array([[0.0], [1.0]]))
    assert found[:, 0] == pytest.approx(np.outer([0.1, 0.3], ages[0]), abs=1e-6)


def test_it_carries_on_until_defaults_show_unless_the_answer_is_known():
    waiting = stored(lambda a, b: 0.2 * a, lambda a, b: 100 * a * (0.5 - b), 2, lambda a, b: b / 2)
    found = learn(waiting, log(2_000, 100, steps=2))
    assert (found["verdict"], found["until"]) == ("carry_on", 4)
    verdicts = [learn(PLAIN, log(2_000, x, steps=2))["verdict"] for x in (50, 190)]
    assert verdicts == ["stop", "launch"]


@pytest.mark.parametrize("awaited", ["defaults", "more people"])
def test_carrying_on_is_worth_what_its_binomial_count_is(awaited, monkeypatch):
    seen, worth = [], designs.worth
    monkeypatch.setattr(designs, "worth", lambda *x: seen.append((x[0], worth(*x))) or worth(*x))
    if awaited == "defaults":  # of 100 loans
        runs = stored(lambda a, b: a / 5, lambda a, b: 0.5 - b, 2, lambda a, b: 0.2 + b / 10)
        learn(runs, log(2_000, 100, steps=2))
        gains, found = seen[-1]
        trials, chances = 100, 0.2 + (0.5 - gains) / 10
    else:  # 250 more offers. Whoever enrols also reapplies and gets a loan, which says no more
        question = QUESTION | {"unknowns": {"a": UNIT}}
        beliefs.learn(PLAIN, question, {"people": 2_500, "steps": AGES}, log(2_000, 120, steps=1))
        gains, found = seen[-1]
        trials, chances = 250, 0.2 * (gains / 1_000 + 0.6)
    by_count = binom.pmf(np.arange(trials + 1)[:, None], trials, chances) @ gains / len(gains)
    assert found == pytest.approx(by_count.clip(min=0).sum() - max(gains.mean(), 0), rel=0.15)


def test_arms_are_checked_against_the_planned_share():
    found = [learn(PLAIN, log(2_000, 100), share=x)["arms_as_planned"] for x in (0.5, 0.45)]
    assert found == [True, False]
