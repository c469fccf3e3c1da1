"""The `[population]` table: who comes and goes, how the world drifts, and who knows whom."""

import inspect
from collections.abc import Callable, Mapping
from typing import Annotated, Any, Literal

import networkx as nx
from pydantic import AfterValidator, BeforeValidator, Field, FiniteFloat, InstanceOf

from abm_recourse.data.dataset import Dataset
from abm_recourse.data.limits import MAX_ENTRANTS
from abm_recourse.data.reading.long_table import LongTable
from abm_recourse.data.reading.periods import lasts
from abm_recourse.data.timelines import NEIGHBOURS, Timelines, from_history
from abm_recourse.settings import InputError, Settings, Share

NETWORK = ("network", "degree", "rewiring")  # the keys that say who knows whom
_EXTRAS = ("first", "accepted", "repaid", "group", "seed")


def _natural(value: Any) -> Any:
    if isinstance(value, Mapping):
        return LongTable(**value)
    if (
        value is None
        or value is False
        or isinstance(value, LongTable)
        or (type(value) is str and value == "history")
    ):
        return value
    raise InputError('should be "history", or have the keys path (or frame), person and time')


def extras_of(respond: Callable[..., Any]) -> list[str]:
    """What it asks for beside `people` and `predict`."""
    return [name for name in list(inspect.signature(respond).parameters)[2:] if name in _EXTRAS]


def _responding(respond: Callable[..., Any]) -> Callable[..., Any]:
    try:
        bound = inspect.signature(respond).bind(0, 0, **dict.fromkeys(extras_of(respond)))
        if early := [name for name in list(bound.arguments)[:2] if name in _EXTRAS]:
            raise TypeError(f"{early[0]} comes too early")
    except TypeError as error:
        wanted = f"(people, predict), and then any of {', '.join(_EXTRAS)}"
        raise InputError(f"should take {wanted}: {error}") from None
    return respond


class Population(Settings):
    """What happens to people apart from recourse.

    Args:
        entrants: How many arrive in each step: fresh people if the data is generated, and else
            copies of random rows. A copy of a held-out row is held out.
        leave_accepted: The chance of leaving after being accepted.
        leave_rejected: The chance, in each step, that a rejected person leaves for good.
        drift: By feature, what everyone gains in each step, in your units. Only declared `bounds`
            stop it, and entrants arrive drifted.
        natural: What to learn people's change without advice from: `"history"`, or a long table as
            `{"path": ..., "person": ..., "time": ...}`, with `frame` in place of `path`.
            `False` turns it off where it is the default.
        respond: A function `(people, predict)` that gives everyone's new features before each
            step's decisions. It may also ask for `first`, `accepted`, `repaid`, `group` and `seed`.
        network: Who knows whom: `"small_world"`, `"scale_free"`, `"random"`, or a networkx graph on
            people's numbers.
        degree: Its mean degree, and the ties that an entrant makes.
        rewiring: The share of a small world's ties that are random.
    """

    entrants: Annotated[int, Field(ge=0, le=MAX_ENTRANTS)] = 0
    leave_accepted: Share = 0.0
    leave_rejected: Share = 0.0
    drift: dict[str, FiniteFloat] = Field(default_factory=dict)
    natural: Annotated[Literal["history", False] | LongTable | None, BeforeValidator(_natural)] = (
        None
    )
    respond: Annotated[Callable[..., Any], AfterValidator(_responding)] | None = None
    network: Literal["small_world", "scale_free", "random"] | InstanceOf[nx.Graph] = "small_world"  # type: ignore[type-arg]
    degree: Annotated[int, Field(ge=2, le=200, multiple_of=2)] = 6
    rewiring: Share = 0.1

    def timelines(self, dataset: Dataset, period: str) -> Timelines | None:
        """What natural change is learned from, if there is any. A step is one `period` long."""
        if not self.natural:
            return None
        try:
            if isinstance(self.natural, LongTable):
                found = self.natural.timelines(dataset.schema)
            elif dataset.schema.histories:
                found = from_history(dataset)
            else:
                raise InputError('"history" needs data.history, to say which columns hold the past')
            if (pairs := found.continued().sum()) < NEIGHBOURS:
                problem = f"finds {pairs} pairs of successive periods of one person"
                raise InputError(f"{problem}, and needs {NEIGHBOURS} or more")
            if found.days and not lasts(period, found.days):
                problem = f"has a row every {found.days:.0f} days, but period is {period!r}"
                raise InputError(f"{problem}; a step must be one period of the table")
        except InputError as error:
            raise error.under("population.natural") from None
        return found

    def check(self, dataset: Dataset) -> None:
        schema = dataset.schema
        for name in self.drift:
            feature = schema.index(name, "population.drift")
            if not schema.numeric[feature]:
                raise InputError(
                    f"{name!r} is not a number, so it cannot drift", "population.drift"
                )
            past = any(feature in history[1:] for history in schema.histories)
            if past or any(link.feature == feature for link in schema.links):
                raise InputError(
                    f"{name!r} follows other features; drift those", "population.drift"
                )
        graph: Any = self.network
        count = len(dataset.people.rows)
        if isinstance(graph, nx.Graph) and set(graph) != set(range(count)):
            raise InputError(
                f"its nodes must be the numbers 0 to {count - 1}", "population.network"
            )
