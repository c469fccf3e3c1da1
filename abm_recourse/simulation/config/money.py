"""The `[money]` table."""

from abm_recourse.settings import NonNegative, Positive, Settings


class Money(Settings):
    """What advice costs and, without `[loans]`, what each acceptance earns or loses.

    Args:
        amount: The exposure of one acceptance: a number, or a column as it stands at the decision.
        gain: What a unit of it earns if the outcome is favourable.
        loss: What a unit of it loses if not.
        advice_cost: Of giving one piece of advice.
        fixed_cost: Of the programme, for each step in which advice is offered.
    """

    amount: Positive | str = 1.0
    gain: NonNegative | None = None
    loss: NonNegative | None = None
    advice_cost: NonNegative = 0.0
    fixed_cost: NonNegative = 0.0
