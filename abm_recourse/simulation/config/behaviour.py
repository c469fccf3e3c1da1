"""The `[behaviour]` table: how people ask for advice and what they do with it."""

from collections.abc import Callable
from typing import ClassVar, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from abm_recourse.settings import (
    Count,
    InputError,
    NonNegative,
    Positive,
    Settings,
    Share,
    Whole,
)

Choice = Literal["cheapest", "random", "preferred"]
Willingness = Literal["lasting", "each_request"]


class Conduct(Settings):
    """Each number may also be a table with a value for each group."""

    model_config = ConfigDict(coerce_numbers_to_str=True)  # groups are often coded as numbers

    request: Share | dict[str, Share] = 0.2
    uptake: Share | dict[str, Share] | Callable[..., float] = 0.5
    halving_cost: Positive | dict[str, Positive] | None = None
    willingness: Willingness = "lasting"
    choice: Choice = "cheapest"
    preferences: dict[str, Positive] = Field(default_factory=dict)
    budget: NonNegative | dict[str, NonNegative] | None = None
    effort: Share | dict[str, Share] = 1.0
    pace: Positive | dict[str, Positive] | None = None
    delay: Whole | dict[str, Whole] = 0
    noise: NonNegative | dict[str, NonNegative] = 0.0
    patience: Whole | dict[str, Whole] | None = None
    reconsider: Share | dict[str, Share] = 0.0
    memory: Count = 5
    copy_peers: Share | dict[str, Share] = 0.0
    reapply: Share | dict[str, Share] = 0.0


class PersonType(Conduct):
    """A share of the population, and the settings in which it differs from the rest."""

    share: Share

    _overrides: ClassVar[bool] = True


class Behaviour(Conduct):
    """How people ask for advice, and what they do with it.

    Costs are in scaled units. Most numbers may also be a table with a value for each group.

    Args:
        request: The chance, in each step, that a rejected person with no open request asks.
        requests_per_step: Instead, this many of them ask, drawn at random.
        uptake: The share who act on advice, or a function `(individual, advice) -> chance`.
        halving_cost: Uptake halves with each such amount of the advice's cost.
        willingness: Whether someone acts is drawn once (`"lasting"`), or at `"each_request"`, so
            that nearly everyone acts in the end.
        choice: Among several options: `"cheapest"`, `"random"`, or `"preferred"`, the cheapest by
            one's own weights.
        preferences: Those weights, by feature; others are 1. By default each person's are drawn
            once, from an exponential distribution.
        budget: The most that one person's moves may cost in all.
        effort: The share of the way that they go. A level changes if it is above 0.5.
        pace: The largest cost that they cover in a step.
        delay: Steps before they set off.
        noise: The standard deviation with which they miss, on each number that they can change.
        patience: After more rejections in a row than this, they stop asking and abandon any move.
        reconsider: The chance, in each step, that an unwilling person acts on old advice after all.
        memory: The steps for which they keep such advice.
        copy_peers: The chance, in each step, that a rejected person hears of the change that a
            random peer last took up, and treats it as advice.
        reapply: With loans, the chance, in each step, that a declined person applies again unaided.
        types: Kinds of people by name, each with a `share` and any of these keys.
    """

    requests_per_step: Count | None = None
    types: dict[str, PersonType] = Field(default_factory=dict)

    _exclusive = (("request", "requests_per_step"),)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (total := sum(kind.share for kind in self.types.values())) > 1 + 1e-9:
            raise InputError(f"the shares add up to {total:g}, which is more than 1", "types")
        kinds: list[Conduct] = [self, *self.types.values()]
        for kind in kinds:
            given = self._given() | kind._given()
            if kind.preferences and given.get("choice") != "preferred":
                raise InputError('preferences contradicts choice, unless choice is "preferred"')
            if self.requests_per_step and "request" in given:
                raise InputError("request and requests_per_step contradict each other; set one")
        return self
