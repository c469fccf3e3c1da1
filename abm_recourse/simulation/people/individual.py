"""A person. Subclass it to change how people decide."""

import math
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn

import mesa
import numpy as np
from scipy.special import expit

from abm_recourse.settings import InputError
from abm_recourse.simulation.config.behaviour import Behaviour
from abm_recourse.simulation.config.profiles import Profile
from abm_recourse.simulation.promises.advice import Advice

if TYPE_CHECKING:
    from abm_recourse.simulation.model import RecourseModel

STATES = ("accepted", "rejected", "moving", "broken", "left")
_LONGEST_DELAY = 2**31  # as good as never, and a step can still be added to it


class _Features(dict[str, Any]):
    """Refuses a write, which would reach nobody's row. A copy of it is a plain dict."""

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise InputError(
            "can only be read. People change by `follow(advice)` or by "
            "`Population(respond=...)`; for a dict of your own, use `features.copy()`",
            "individual.features",
        )

    __setitem__ = update = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (self.copy(),)


class Individual(mesa.Agent):
    """One person's decisions. It holds their number: features and history live in arrays.

    Args:
        model: The world that they live in.
        person: Their number, which is their row in the data and their name in the ledger.
    """

    model: "RecourseModel"
    _agent_base: ClassVar[str] = "Individual"

    def __init__(self, model: "RecourseModel", person: int) -> None:
        super().__init__(model)
        self.person = person
        self.unique_id = person  # Mesa's own numbering restarts after pickling

    @property
    def behaviour(self) -> Profile:
        """The settings in force for their type and group.

        Assign a `Behaviour`, or `dataclasses.replace(self.behaviour, ...)`, to make some of them
        this person's own. Those then hold, whatever changes for everyone else.
        """
        return self.model.behaviours.by_person[self.person]

    @behaviour.setter
    def behaviour(self, behaviour: Profile | Behaviour) -> None:
        group = self.model.people.groups.item(self.person)
        self.model.behaviours.adopt(self.person, group, behaviour)

    def step(self) -> None:
        """Called in each step on everyone present, after the decisions and before any request."""

    def request(self) -> bool:
        """Whether to ask for advice. Called on those just rejected who are free to act."""
        return self.draw("request") < self.behaviour.request

    def apply(self, advice: Advice) -> None:
        """Decide what to do with advice. To act on it, call `follow`.

        Args:
            advice: The cheapest of this person's options; `advice.options` has them all.
        """
        chosen = self.choose(advice)
        if chosen is None:
            return
        if self.is_willing(chosen):
            self.follow(chosen)
            return
        behaviour = self.behaviour
        if behaviour.reconsider and not advice.copied:
            # Each later step is a new chance to come back to it, so the wait is geometric.
            stays = math.log1p(-behaviour.reconsider) if behaviour.reconsider < 1 else -math.inf
            wait = 1 + int(math.log(self.draw("reconsider")) / stays)
            if wait <= behaviour.memory:
                self.follow(chosen, delay=behaviour.delay + wait)

    def choose(self, advice: Advice) -> Advice | None:
        """One of the options that the budget allows, if any.

        Args:
            advice: The cheapest option.
        """
        behaviour = self.behaviour
        affordable = behaviour.budget
        if affordable < math.inf:
            affordable -= self.spent
            if advice.cost > affordable:
                return None
        if behaviour.choice == "cheapest":
            return advice
        options = [option for option in advice.options if option.cost <= affordable]
        if behaviour.choice == "random" or len(options) == 1:
            return options[int(self.draw("choice") * len(options))]
        return min(options, key=self._burden)

    def _burden(self, advice: Advice) -> float:
        """Cost by this person's own weights: as set, or else a lasting exponential draw."""
        given = self.behaviour.preferences
        return sum(
            cost * (given.get(name, 1.0) if given else -math.log(self.trait(f"weight {name}")))
            for name, cost in advice.costs.items()
        )

    def is_willing(self, advice: Advice) -> bool:
        """Whether to act now.

        Args:
            advice: The option that this person chose.
        """
        behaviour = self.behaviour
        uptake = behaviour.uptake
        if callable(uptake):
            uptake = uptake(self, advice)
            if not 0 <= uptake <= 1:
                raise InputError(f"returned {uptake}, which is no chance", "behaviour.uptake")
        if behaviour.halving_cost < math.inf:
            uptake *= 0.5 ** (advice.cost / behaviour.halving_cost)
        lasting = behaviour.willingness == "lasting"
        return (self.trait("uptake") if lasting else self.draw("uptake")) < uptake

    def follow(self, advice: Advice, effort: float | None = None, delay: int | None = None) -> None:
        """Act on advice, during `apply`.

        Args:
            advice: One of the options that `apply` was just given.
            effort: The share of the way to go, which may exceed 1. By default, the behaviour's.
            delay: Steps to wait before setting off. By default, the behaviour's.
        """
        behaviour = self.behaviour
        effort = behaviour.effort if effort is None else effort
        delay = behaviour.delay if delay is None else delay
        if not (0 <= effort < math.inf and 0 <= delay < math.inf):
            raise InputError(f"effort and delay must be finite, from 0, not {effort} and {delay}")
        advice._take(self.person, effort, min(delay, _LONGEST_DELAY))

    def draw(self, name: str) -> float:
        """A uniform number that depends only on the seed, the name, the step and this person.

        Args:
            name: What it decides. Draws with different names are independent.
        """
        return self.model.draws[name].item(self.person)

    def trait(self, name: str) -> float:
        """Like `draw`, but the same at every step.

        Args:
            name: What it decides.
        """
        return self.model.traits[name].item(self.person)

    def remove(self) -> None:
        """Leave the population."""
        self.model.dismiss(np.array([self.person]))

    @property
    def features(self) -> dict[str, Any]:
        """Their features as they now are, in the user's units. They can only be read."""
        schema = self.model.dataset.schema
        row = self.model.people.rows_of(self.person)
        return _Features({name: schema.value(f, row[f]) for f, name in enumerate(schema.names)})

    @property
    def group(self) -> str | None:
        """Their value of `data.group`, if that is set."""
        names = self.model.dataset.group_names
        return names[self.model.people.groups.item(self.person)] if names else None

    @property
    def state(self) -> str:
        """accepted, rejected, moving, broken (rejected after a broken promise) or left."""
        return STATES[self.model.states(np.array([self.person]))[0]]

    @property
    def score(self) -> float:
        """The probability that the institution gave at its latest decision."""
        return float(expit(self.model.institution.decisions.scores[self.person]))

    @property
    def rejections(self) -> int:
        """How many times in a row this person has been rejected."""
        return self.model.institution.decisions.rejections.item(self.person)

    @property
    def spent(self) -> float:
        """The cost of all of this person's moves so far."""
        return self.model.moves.spent.item(self.person)

    @property
    def peers(self) -> list["Individual"]:
        """This person's neighbours in the model's network."""
        return [self.model.individuals[peer] for peer in self.model.network[self.person]]
