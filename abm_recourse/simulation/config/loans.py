"""The `[loans]` table, which turns on the lender's world, and what a loan is worth."""

from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field
from scipy.special import expit
from scipy.stats import betabinom

from abm_recourse.arrays import Floats, Ints, compiled
from abm_recourse.data.dataset import Dataset
from abm_recourse.settings import InputError, Positive, Settings, Share
from abm_recourse.simulation.config.columns import check_column, column

# Fitted to Lending Club's loans of 36 months by benchmarks/loan_timing.py.
_EARLY_REPAYMENT = np.array([0.0124, 0.0520])  # a month
_THEIR_TERM = 36
_CONCENTRATION = 3.7  # α + β of the beta-binomial for the instalments that a defaulter pays

_STEPS_A_YEAR = {"day": 365, "week": 52, "fortnight": 26, "month": 12, "quarter": 4, "year": 1}
_LONGEST_TERM = 2_000
_HIGHEST_RATE = 2.0  # a year. A higher one is a percentage
_SUREST = 25.0  # log-odds, the bar for a loan that could never pay

Rate = Annotated[float, Field(ge=0, le=_HIGHEST_RATE)]
Line = Share | tuple[Share, Share]


class LoanValues(NamedTuple):
    """Expected present values, for each unit lent."""

    profit: Floats
    loss: Floats  # of the balance, on default; `profit` is after it


class Loans(Settings):
    """Instalment loans. With them people apply, and those who are accepted take a loan and leave.

    Args:
        amount: What is lent: a number, or a column as it stands at the decision. If advice may
            change that column, it can be to borrow less.
        term: The number of equal instalments, one a step; or a column.
        rate: Interest a year, as a fraction; or a column, which is in percent if it goes above 2.
        funding: The cost of funds a year. Payments are discounted at it.
        default_timing: The share of the instalments that a defaulter pays, on average. Two numbers
            are the ends of a line, at a chance of default of 0 and of 1.
        early_repayment: The chance, in each step, that any other borrower repays in full; or two
            such ends. By default 1.24% to 5.2% for a term of 36, and less in proportion for longer.
        recovery: The share of a defaulted balance that is recovered.
    """

    amount: Positive | str
    term: Annotated[int, Field(ge=1, le=_LONGEST_TERM)] | str
    rate: Rate | str
    funding: Rate = 0.04
    default_timing: Line = (0.545, 0.066)
    early_repayment: Line | None = None
    recovery: Share = 0.106

    def terms(self, dataset: Dataset, rows: Floats, origins: Ints) -> tuple[Floats, Floats]:
        """The term and rate of people at `rows`, who began as the data's rows `origins`."""
        terms = column(dataset, self.term, rows, origins, "loans.term")
        rates = column(dataset, self.rate, rows, origins, "loans.rate")
        named = isinstance(self.rate, str)
        if named and check_column(dataset, self.rate, "loans.rate", "a rate").max() > _HIGHEST_RATE:
            rates = rates / 100
        return np.fmax(terms, 1), np.fmax(rates, 0)  # natural change could take them anywhere

    def values(self, bad: Floats, terms: Floats, rates: Floats, a_year: int) -> LoanValues:
        """For loans with these chances of default, where a year has `a_year` steps."""
        paid = np.interp(bad, [0, 1], np.broadcast_to(self.default_timing, 2))
        if self.early_repayment is None:
            early = np.interp(bad, [0, 1], _EARLY_REPAYMENT) * _THEIR_TERM / terms
        else:
            early = np.interp(bad, [0, 1], np.broadcast_to(self.early_repayment, 2))
        repaid, collected, owed = _present_values(
            terms.astype(np.int64), rates / a_year, self.funding / a_year, paid, early.clip(0, 1)
        )
        profit = (1 - bad) * repaid + bad * (collected + self.recovery * owed) - 1
        return LoanValues(profit, bad * (1 - self.recovery) * owed)

    def defaulted_by(self, bad: Floats, terms: Floats, steps: int) -> Floats:
        """If these loans do default, the chance that each has by every age from 0 to `steps`."""
        paid = np.interp(bad, [0, 1], np.broadcast_to(self.default_timing, 2))
        most = terms.astype(np.int64)[:, None] - 1
        alpha = _CONCENTRATION * ((paid * terms)[:, None] / most.clip(1)).clip(1e-9, 1 - 1e-9)
        stops = betabinom.pmf(np.arange(-1, steps), most, alpha, _CONCENTRATION - alpha)
        return np.asarray(np.cumsum(stops, axis=1))

    def break_even(self, terms: Floats, rates: Floats, a_year: int) -> Floats:
        """The log-odds of repaying at which each loan earns nothing, by bisection."""
        kinds, kind_of = np.unique(terms + 1j * rates, return_inverse=True)
        terms, rates = kinds.real.copy(), kinds.imag.copy()
        low, high = np.full((2, len(kinds)), [[-_SUREST], [_SUREST]])
        for _ in range(32):
            middle = (low + high) / 2
            pays = self.values(expit(-middle), terms, rates, a_year).profit > 0
            low, high = np.where(pays, low, middle), np.where(pays, middle, high)
        return np.asarray(high[kind_of])

    def check(self, dataset: Dataset) -> None:
        check_column(dataset, self.amount, "loans.amount", "an amount")
        terms = check_column(dataset, self.term, "loans.term", "a term")
        check_column(dataset, self.rate, "loans.rate", "a rate")
        if ((terms % 1 != 0) | (terms < 1) | (terms > _LONGEST_TERM)).any():
            problem = (
                f"{self.term!r} should hold whole numbers of steps, from 1 to {_LONGEST_TERM:,}"
            )
            raise InputError(problem, "loans.term")
        if not isinstance(self.rate, str) and self.rate < self.funding:
            raise InputError("is below loans.funding, so every loan would lose", "loans.rate")
        schema = dataset.schema
        for key, name in (("term", self.term), ("rate", self.rate)):
            if name in schema.names and schema.mutable[schema.index(str(name))]:
                problem = f"{name!r} is the lender's to set, so list it under data.immutable"
                raise InputError(problem, f"loans.{key}")


def steps_a_year(period: str) -> int:
    if period.casefold() not in _STEPS_A_YEAR:
        problem = f"should be one of {', '.join(_STEPS_A_YEAR)}, as a loan's rate is for a year"
        raise InputError(problem, "period")
    return _STEPS_A_YEAR[period.casefold()]


@compiled
def _present_values(
    terms: Ints, rates: Floats, funding: float, paid: Floats, early: Floats
) -> tuple[Floats, Floats, Floats]:
    """Of a good loan's payments; of a bad one's instalments; and of its balance when it defaults.

    A defaulter pays from none to all but one instalment, and defaults in the step after.
    """
    repaid, collected, owed = np.zeros(len(terms)), np.zeros(len(terms)), np.zeros(len(terms))
    for i, term in enumerate(terms):
        rate, most = rates[i], term - 1
        instalment = rate / (1 - (1 + rate) ** -float(term)) if rate else 1 / term
        alpha = _CONCENTRATION * min(max(paid[i] * term / max(most, 1), 1e-9), 1 - 1e-9)
        beta = _CONCENTRATION - alpha
        stops = 1.0  # the chance that a defaulter pays just the instalments so far
        for k in range(most):
            stops *= (beta + k) / (_CONCENTRATION + k)
        balance, discount, running, so_far = 1.0, 1.0, 1.0, 0.0
        for k in range(term):
            discount /= 1 + funding
            collected[i] += stops * so_far
            owed[i] += stops * balance * discount
            if k < most:
                stops *= (most - k) * (alpha + k) / ((k + 1) * (beta + most - k - 1))
            so_far += instalment * discount
            balance = balance * (1 + rate) - instalment
            repaid[i] += running * discount * (instalment + early[i] * balance)
            running *= 1 - early[i]
    return repaid, collected, owed
