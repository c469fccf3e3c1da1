"""The worlds that the demo and the dashboard show unless they are given another."""

from abm_recourse.classifiers import Logistic
from abm_recourse.data import Data
from abm_recourse.simulation.config.loans import Loans
from abm_recourse.simulation.config.money import Money
from abm_recourse.simulation.config.policy import Policy
from abm_recourse.simulation.config.scenario import Scenario


def _borrowers(size: int) -> Data:
    return Data(
        name="lending",
        size=size,
        immutable=("age", "group", "housing"),
        increase_only=("income", "savings", "years_employed"),
        decrease_only=("debt", "late_payments"),
        # Income is yearly. An old late payment drops off the record every half year.
        max_change_per_step={
            "income": 250,
            "debt": 150,
            "savings": 100,
            "years_employed": 1 / 12,
            "late_payments": 1 / 6,
            "app_logins": 0.5,
        },
        step={"income": 500, "debt": 100, "savings": 100},
        max_features=3,
    )


def scenario() -> Scenario:
    """Three years of personal loans on `lending`, with advice that takes at most a year."""
    return Scenario(
        data=_borrowers(1_500),
        classifier=Logistic(),
        loans=Loans(amount=10_000, term=36, rate=0.2),
        steps=36,
        institution=Policy(
            horizon=12,
            margin=0.04,
            retrain_every=3,
            label_delay=6,
            disclose=("income", "debt", "savings", "late_payments"),
        ),
        money=Money(advice_cost=2, fixed_cost=1_000),
    )


def credit_line() -> Scenario:
    """Two years of the closed world, on the same people."""
    return Scenario(
        data=_borrowers(2_000),
        period="month",
        steps=24,
        institution=Policy(horizon=12),
        # With gain equal to loss, the default threshold of a half is the one that earns most.
        money=Money(amount=5_000, gain=0.01, loss=0.01, advice_cost=2),
    )
