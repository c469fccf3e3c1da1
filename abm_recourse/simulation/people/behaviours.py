"""The behaviour in force for each person."""

from dataclasses import fields
from typing import Any

import numpy as np

from abm_recourse.arrays import Floats, Ints
from abm_recourse.data.dataset import Dataset
from abm_recourse.simulation.config.behaviour import Behaviour, Conduct
from abm_recourse.simulation.config.profiles import Profile, Profiles, resolve
from abm_recourse.simulation.per_person import extended
from abm_recourse.streams import Streams


class Behaviours:
    """That of a person's type and group, but for any settings that they have made their own."""

    def __init__(self, behaviour: Behaviour, dataset: Dataset, streams: Streams) -> None:
        self._dataset = dataset
        self._streams = streams
        self._own: dict[int, dict[str, Any]] = {}  # by person
        self.change(behaviour, groups=np.empty(0, dtype=np.int64))

    def change(self, behaviour: Behaviour, groups: Ints) -> None:
        """Put new settings in force. `groups` has everyone's group."""
        self._profiles = Profiles(behaviour, self._dataset)
        self._positions: Ints = np.empty(0, dtype=np.int32)
        self.by_person: list[Profile] = []
        self.welcome(groups)
        for person in self._own:
            self._apply_own(person, groups.item(person))

    def welcome(self, groups: Ints) -> None:
        """Give a profile to each newcomer. `groups` has their groups."""
        newcomers = len(self._positions) + np.arange(len(groups))
        positions = self._profiles.assign(self._streams.uniform("type", newcomers), groups)
        self._positions = extended(self._positions, positions)
        self.by_person += map(self._profiles.all.__getitem__, positions.tolist())

    def adopt(self, person: int, group: int, behaviour: Profile | Conduct) -> None:
        """Make a person's own whatever a `Behaviour` was given, or a profile has changed."""
        if isinstance(behaviour, Conduct):
            own = behaviour._given()
        else:
            current = self.by_person[person]
            values = {field.name: getattr(behaviour, field.name) for field in fields(Profile)}
            own = {key: value for key, value in values.items() if value != getattr(current, key)}
        self._own.setdefault(person, {}).update(own)
        self._apply_own(person, group)

    def _apply_own(self, person: int, group: int) -> None:
        own = self._own[person]
        shared = self._profiles.all[self._positions.item(person)]
        group_name = (self._dataset.group_names or ("",))[group]
        type_name = own.get("type", shared.type)
        self.by_person[person] = resolve(type_name, own, group_name, self._dataset, shared)

    def values(self, key: str, people: Ints) -> Floats:
        """Each of these people's value of a numeric setting."""
        if self._own:
            return np.array([getattr(self.by_person[p], key) for p in people.tolist()], float)
        by_profile = np.array([getattr(profile, key) for profile in self._profiles.all], float)
        return by_profile[self._positions[people]]

    def anyone_copies(self) -> bool:
        own = (self.by_person[person] for person in self._own)
        return any(profile.copy_peers for profile in (*self._profiles.all, *own))
