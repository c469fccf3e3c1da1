"""`[behaviour]` with its tables resolved: plain values for each type of person in each group."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from abm_recourse.arrays import Floats, Ints
from abm_recourse.data.dataset import Dataset
from abm_recourse.settings import InputError, unknown
from abm_recourse.simulation.config.behaviour import Behaviour, Choice, Conduct, Willingness


@dataclass(frozen=True, slots=True)
class Profile:
    """The behaviour of one type of person in one group. A limit that is not set is infinite."""

    type: str | None
    request: float
    uptake: float | Callable[..., float]
    halving_cost: float
    willingness: Willingness
    choice: Choice
    preferences: dict[str, float]
    budget: float
    effort: float
    pace: float
    delay: int
    noise: float
    patience: float
    reconsider: float
    memory: int
    copy_peers: float
    reapply: float


class Profiles:
    """Every pairing of a type and a group. Making one checks `behaviour` against the data."""

    def __init__(self, behaviour: Behaviour, dataset: Dataset) -> None:
        self._groups = dataset.group_names or ("",)
        self._type_edges = np.cumsum([kind.share for kind in behaviour.types.values()])
        common = dict(behaviour)
        if behaviour.requests_per_step:
            common["request"] = 1.0
        untyped = {group: resolve(None, common, group, dataset) for group in self._groups}
        typed = [
            resolve(name, kind._given(), group, dataset, untyped[group])
            for name, kind in behaviour.types.items()
            for group in self._groups
        ]
        self.all = [*typed, *untyped.values()]

    def assign(self, draws: Floats, groups: Ints) -> Ints:
        """Positions in `all`, from a lasting uniform draw for each person."""
        types = np.searchsorted(self._type_edges, draws)
        return np.asarray(types * len(self._groups) + groups, dtype=np.int32)


def resolve(
    type_name: str | None,
    values: dict[str, Any],
    group: str,
    dataset: Dataset,
    base: Profile | None = None,
) -> Profile:
    """The profile that `values` give one group. What they leave out is as in `base`."""
    resolved: dict[str, Any] = {}
    for key in (field.name for field in fields(Profile)[1:]):
        default = getattr(base, key) if base else Conduct.model_fields[key].default
        value = values.get(key, default)
        path = f"behaviour.types.{type_name}.{key}" if type_name else f"behaviour.{key}"
        if key == "preferences":
            for feature in value:
                dataset.schema.index(feature, path)
        elif isinstance(value, dict):
            if not dataset.group_names:
                raise InputError("has a value for each group, so data.group must be set", path)
            for stranger in value.keys() - set(dataset.group_names):
                raise unknown("group", stranger, dataset.group_names, path)
            if not base and group not in value and key in ("request", "uptake", "reapply"):
                raise InputError(f"has no value for the group {group!r}", path)
            value = value.get(group, default)
        resolved[key] = np.inf if value is None else value
    return Profile(type_name, **resolved)
