"""The behaviour in force for each person."""

import numpy as np

from abm_recourse.arrays import Floats, Ints
from abm_recourse.data.dataset import Dataset
from abm_recourse.simulation.config.behaviour import Behaviour
from abm_recourse.simulation.config.profiles import Profile, Profiles
from abm_recourse.streams import Streams


class Behaviours:
    def __init__(self, behaviour: Behaviour, dataset: Dataset, streams: Streams) -> None:
        self._dataset = dataset
        self._streams = streams
        self.change(behaviour, groups=np.empty(0, dtype=np.int64))

    def change(self, behaviour: Behaviour, groups: Ints) -> None:
        """Put new settings in force. `groups` has everyone's group."""
        self._profiles = Profiles(behaviour, self._dataset)
        self._positions: Ints = np.empty(0, dtype=np.int32)
        self.by_person: list[Profile] = []
        self.welcome(groups)

    def welcome(self, groups: Ints) -> None:
        """Give a profile to each newcomer. `groups` has their groups."""
        newcomers = len(self._positions) + np.arange(len(groups))
        positions = self._profiles.assign(self._streams.uniform("type", newcomers), groups)
        self._positions = np.concatenate([self._positions, positions])
        self.by_person += map(self._profiles.all.__getitem__, positions.tolist())

    def values(self, key: str, people: Ints) -> Floats:
        """Each of these people's value of a numeric setting."""
        by_profile = np.array([getattr(profile, key) for profile in self._profiles.all], float)
        return by_profile[self._positions[people]]

    def anyone_copies(self) -> bool:
        return any(profile.copy_peers for profile in self._profiles.all)
