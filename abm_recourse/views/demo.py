"""The world that the demo and the dashboard show unless they are given another."""

from abm_recourse.data import Data
from abm_recourse.simulation.config.money import Money
from abm_recourse.simulation.config.policy import Policy
from abm_recourse.simulation.config.scenario import Scenario


def scenario() -> Scenario:
    """Two years of a credit line on `lending`, with advice that can be followed within a year."""
    data = Data(
        name="lending",
        size=2_000,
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
    return Scenario(
        data=data,
        period="month",
        steps=24,
        institution=Policy(horizon=12),
        # With gain equal to loss, the default threshold of a half is the one that earns most.
        money=Money(amount=5_000, gain=0.01, loss=0.01, advice_cost=2),
    )
