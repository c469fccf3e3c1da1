"""What a loan is worth: against closed forms, a plain schedule, and Lending Club's payments."""

import os
import runpy
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

import abm_recourse as ar


def value(bad, term=36, rate=0.14, a_year=12, **settings):
    loans = ar.Loans(amount=1, term=term, rate=rate, **settings)
    found = loans.values(np.array([bad]), np.array([term]), np.array([rate]), a_year)
    return found.profit[0], found.loss[0]


def annuity(rate, term):
    return (1 - (1 + rate) ** -term) / rate


def test_a_sure_loan_is_worth_the_ratio_of_two_annuities():
    expected = annuity(0.04 / 12, 36) / annuity(0.14 / 12, 36) - 1
    assert value(0, early_repayment=0) == pytest.approx((expected, 0))
    assert value(0, funding=0.14)[0] == pytest.approx(0, abs=1e-12)  # whenever it is repaid
    assert value(0, early_repayment=1)[0] == pytest.approx((1 + 0.14 / 12) / (1 + 0.04 / 12) - 1)


def test_a_loan_of_one_instalment_is_a_plain_bet():
    profit, loss = value(0.2, term=1, a_year=1, recovery=0.3)
    assert profit == pytest.approx((0.8 * 1.14 + 0.2 * 0.3) / 1.04 - 1)
    assert loss == pytest.approx(0.2 * 0.7 / 1.04)


@pytest.mark.parametrize(("bad", "term", "rate"), [(0.1, 36, 0.14), (0.6, 60, 0.3), (0.3, 6, 0.05)])
def test_the_value_is_the_mean_over_every_way_in_which_a_loan_can_end(bad, term, rate):
    step, funding, paid = rate / 12, 0.04 / 12, np.arange(term + 1)
    instalment = 1 / annuity(step, term)
    balance = instalment * annuity(step, term - paid)
    instalments, discount = instalment * annuity(funding, paid), (1 + funding) ** -paid
    early = (0.0124 + bad * (0.052 - 0.0124)) * 36 / term
    ends = np.append(stats.geom.pmf(paid[:-1], early), stats.geom.sf(term - 1, early))
    share = (0.545 + bad * (0.066 - 0.545)) * term / (term - 1)
    defaults = stats.betabinom.pmf(paid, term - 1, 3.7 * share, 3.7 * (1 - share))
    owed = defaults @ (balance * discount) / (1 + funding)
    good = ends @ (instalments + balance * discount)
    expected = (1 - bad) * good + bad * (defaults @ instalments + 0.106 * owed) - 1
    assert value(bad, term, rate) == pytest.approx((expected, bad * 0.894 * owed))


def test_a_loan_at_its_break_even_earns_nothing():
    loans = ar.Loans(amount=1, term=36, rate=0.14)
    terms, rates = np.array([36.0, 60, 36, 12]), np.array([0.14, 0.14, 0.25, 0.02])
    bars = loans.break_even(terms, rates, 12)
    assert loans.values(expit(-bars[:3]), terms[:3], rates[:3], 12).profit == pytest.approx(
        0, abs=1e-7
    )
    assert bars[2] < bars[0] and expit(bars[3]) > 1 - 1e-9  # below the cost of funds


def test_the_default_timing_is_april_and_mays_and_gives_junes_returns():
    if not Path(os.environ.get("ABM_RECOURSE_DATA", ""), "lending_club_payments.csv.gz").exists():
        pytest.skip("needs lending_club_payments.csv.gz in ABM_RECOURSE_DATA")
    script = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "loan_timing.py"))
    loans = script["payments"]()
    fitted = script["fit"](loans[loans.issue_d < "2015-06"])
    june = script["returns"](loans[loans.issue_d >= "2015-06"])
    assert (june.ours - june.observed).abs().max() < 0.01
    refitted = script["returns"](loans[loans.issue_d >= "2015-06"], **fitted)
    assert refitted.ours.to_numpy() == pytest.approx(june.ours.to_numpy(), abs=5e-4)
