"""Fit the default timing of `[loans]` to Lending Club's April and May, and try it on June.

It needs `lending_club_payments.csv.gz` in ABM_RECOURSE_DATA. Means are weighted by amount.
"""

import os
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import brentq

import abm_recourse as ar

TERM = 36
GRADES = list("ABCDE")


def payments():
    loans = pd.read_csv(Path(os.environ["ABM_RECOURSE_DATA"], "lending_club_payments.csv.gz"))
    rate = loans.int_rate / 1200
    amount = loans.installment * (1 - (1 + rate) ** -TERM) / rate
    return loans.assign(
        rate=rate,
        amount=amount,
        bad=loans.loan_status != "Fully Paid",
        paid=((loans.total_rec_prncp + loans.total_rec_int) / loans.installment).clip(0, TERM - 1),
        net=(loans.total_pymnt - loans.collection_recovery_fee) / amount - 1,
    )[loans.grade.isin(GRADES)]


def mean(loans, values):
    return np.average(values, weights=loans.amount)


def early_repayment(good):
    """The monthly chance with which good loans would pay the interest that they did."""
    months = np.arange(TERM)
    growth = 1 + good.rate.to_numpy()[:, None]
    owed = (growth**TERM - growth**months) / (growth**TERM - 1)
    interest = (good.amount * good.rate).to_numpy() @ owed
    return brentq(lambda x: interest @ (1 - x) ** months - good.total_rec_int.sum(), 0, 1)


def fit(loans):
    """Straight lines through the grades, each as its values at a chance of default of 0 and 1."""
    grades = [loans[loans.grade == grade] for grade in GRADES]
    chances = [mean(x, x.bad) for x in grades]
    defaulters = [x[x.bad] for x in grades]
    paid = [mean(x, x.paid) / TERM for x in defaulters]
    early = [early_repayment(x[~x.bad]) for x in grades]
    bad = pd.concat(defaulters)
    lost = (bad.amount - bad.total_rec_prncp).sum()
    return {
        "default_timing": tuple(np.polyval(np.polyfit(chances, paid, 1), [0, 1]).clip(0)),
        "early_repayment": tuple(np.polyval(np.polyfit(chances, early, 1), [0, 1])),
        "recovery": (bad.recoveries - bad.collection_recovery_fee).sum() / lost,
    }


def concentration(loans):
    """α + β of a beta-binomial for the instalments that a defaulter pays, by its variance."""
    bad, trials = loans[loans.bad], TERM - 1
    expected = bad.groupby("grade").paid.transform("mean")
    inflation = (bad.paid - expected).var() / (expected * (1 - expected / trials)).mean()
    return (trials - inflation) / (inflation - 1)


def returns(loans, **timing):
    """By grade: the net return, its standard error, and ours at the grade's share of defaults."""
    terms, found = ar.Loans(amount=1, term=TERM, rate=0.1, funding=0, **timing), {}
    for grade, x in loans.groupby("grade"):
        chances = np.full(len(x), mean(x, x.bad))
        ours = terms.values(chances, np.full(len(x), TERM), 12 * x.rate.to_numpy(), 12).profit
        observed = mean(x, x.net)
        error = np.sqrt(np.sum((x.amount * (x.net - observed)) ** 2)) / x.amount.sum()
        found[grade] = {"observed": observed, "error": error, "ours": mean(x, ours)}
    return pd.DataFrame(found).T


if __name__ == "__main__":
    loans = payments()
    earlier, june = loans[loans.issue_d < "2015-06"], loans[loans.issue_d >= "2015-06"]
    print(fit(earlier), "concentration", concentration(earlier))
    print("June, in points, with the defaults:\n", (100 * returns(june)).round(2))
