"""`data.causes` as a user writes it, and the checks that need no data."""

import inspect
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, FiniteFloat

from abm_recourse.arrays import Floats
from abm_recourse.data.features.constraints import Names
from abm_recourse.data.features.links import dependency_order
from abm_recourse.settings import InputError, Settings
from abm_recourse.user_objects import UserObject

Levels = tuple[Hashable, ...]


def _hold(equation: object) -> UserObject:
    if isinstance(equation, UserObject):
        return equation
    if isinstance(equation, type) or not (callable(equation) or hasattr(equation, "fit")):
        raise InputError("should be a function, or a scikit-learn estimator to fit")
    return UserObject(equation)


class Given(Settings):
    """A child's parents, with a function of them or an estimator to fit to them.

    Args:
        parents: The features that cause it, in the order in which `equation` takes them.
        equation: A function of their arrays, or a scikit-learn estimator to fit.
    """

    parents: Names
    equation: Annotated[UserObject, BeforeValidator(_hold)]


def parents_of(function: Callable[..., Any]) -> tuple[str, ...]:
    """The names of the parameters that have no default."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:
        raise InputError("should be a function whose parameters name its parents") from None
    return tuple(x.name for x in parameters if x.default is x.empty)


def _entry(value: Any) -> Any:
    if isinstance(value, Mapping):
        is_slopes = all(isinstance(slope, int | float | np.number) for slope in value.values())
        if not is_slopes and "equation" in value:
            return Given(**value)
        if is_slopes:
            return value
    elif callable(value):
        return Given(parents=parents_of(value), equation=value)
    elif isinstance(value, Given):
        return value
    elif isinstance(value, str):
        return (value,)
    elif isinstance(value, list | tuple) and all(isinstance(name, str | int) for name in value):
        return tuple(map(str, value))
    raise InputError(
        "should be a list of parents, a table of their slopes, a function of them, or a table "
        f"with parents and an equation, not {value!r:.80}"
    )


Entry = Annotated[dict[str, FiniteFloat] | tuple[str, ...] | Given, BeforeValidator(_entry)]


def parents(entry: Entry) -> tuple[str, ...]:
    return entry.parents if isinstance(entry, Given) else tuple(entry)


def causal_order(graph: Mapping[str, Entry], linked: Mapping[str, Sequence[str]]) -> list[str]:
    """The children and the `linked` features, each after its parents. Refuses what cannot be."""
    for child, entry in graph.items():
        names = parents(entry)
        if len(set(names)) < len(names):
            raise InputError("lists a parent twice", f"causes.{child}")
        if child in linked:
            problem = f"{child!r} already follows from others, under ratio or rises_with"
            raise InputError(problem, f"causes.{child}")
    try:
        return dependency_order({**linked, **{name: parents(x) for name, x in graph.items()}})
    except InputError as error:
        raise error.under("causes") from None


def as_written(levels: Levels, stored: Floats) -> Any:
    """One column of rows, with each category as its level."""
    return np.array(levels)[stored.astype(int)] if levels else stored
