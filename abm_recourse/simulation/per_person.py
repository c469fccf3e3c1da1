"""State with an entry for each person, which grows as entrants arrive."""

from typing import Any, ClassVar

import numpy as np

from abm_recourse.arrays import Floats, Ints, Mask
from abm_recourse.data.features.schema import rows_differ

NEVER = np.int16(-1)  # in place of a step


def extended(array: Any, values: Any) -> Any:
    """`array` and then `values`. The result has spare room behind it, so it is seldom copied."""
    used, size = len(array), len(array) + len(values)
    room = array.base
    if not (isinstance(room, np.ndarray) and room.ndim == array.ndim and len(room) >= size):
        room = np.empty((size + used, *array.shape[1:]), array.dtype)
        room[:used] = array
    room[used:size] = values
    return room[:size]


class SharedRows:
    """A growing list of rows. One that is a row of the data takes four bytes, and is no copy."""

    def __init__(self, data: Floats) -> None:
        self._data = data
        self._own = np.empty((0, data.shape[1]))
        self._places: Ints = np.empty(0, dtype=np.int32)  # in the data, and then in `_own`

    def __len__(self) -> int:
        return len(self._places)

    def __getitem__(self, which: Ints | Mask | slice | int) -> Floats:
        places = self._places[which]
        if not places.ndim:
            return np.asarray(self[np.array([which])][0])
        rows: Floats = self._data.take(places, axis=0, mode="clip")
        own = places >= len(self._data)
        rows[own] = self._own.take(places[own] - len(self._data), axis=0)
        return rows

    def __setitem__(self, which: Ints, rows: Floats) -> None:
        self.put(which, rows)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        return np.asarray(self[:], dtype)

    def append(self, rows: Floats, copy_of: Ints) -> None:
        """`copy_of` has the row of the data that each equals, or -1."""
        new = len(self) + np.arange(len(rows))
        self.grow(len(rows))
        self.put(new, rows, copy_of)

    def grow(self, count: int) -> None:
        """By rows that mean nothing until they are `put`."""
        self._places = extended(self._places, np.zeros(count))

    def put(self, which: Ints, rows: Floats, copy_of: Ints | int = -1) -> None:
        places = self._places[which]
        owned = places >= len(self._data)
        self._own[places[owned] - len(self._data)] = rows[owned]
        places = np.where(owned, places, copy_of)
        new = places < 0
        places[new] = len(self._data) + len(self._own) + np.arange(np.count_nonzero(new))
        self._own = extended(self._own, rows[new])
        self._places[which] = places


class RepeatedRows:
    """A growing list of rows, in which one that repeats another of its batch is stored once."""

    def __init__(self, width: int) -> None:
        self._distinct = np.empty((0, width))
        self._places: Ints = np.empty(0, dtype=np.int32)

    def __getitem__(self, which: Ints | Mask | slice | int) -> Floats:
        return np.asarray(self._distinct.take(self._places[which], axis=0))

    def append(self, rows: Floats, kinds: Ints) -> None:
        """Each row is compared with the first of its kind."""
        _, firsts, of_kind = np.unique(kinds, return_index=True, return_inverse=True)
        source = np.arange(len(rows))
        if len(firsts) < len(rows):
            first = firsts[of_kind]
            source = np.where(rows_differ(rows[first], rows), source, first)
        stored = source == np.arange(len(rows))
        places = len(self._distinct) + np.cumsum(stored) - 1
        self._places = extended(self._places, places[source])
        self._distinct = extended(self._distinct, rows if stored.all() else rows[stored])

    def replace(self, which: Ints, rows: Floats) -> None:
        self._places[which] = len(self._distinct) + np.arange(len(rows))
        self._distinct = extended(self._distinct, rows)


class PerPerson:
    """Arrays indexed by a person's number. Numbers are never reused."""

    # Each array's name, and the value that a newcomer starts with.
    _FRESH: ClassVar[dict[str, Any]]

    def welcome(self, count: int) -> None:
        """Make room for `count` more people."""
        for name, value in self._FRESH.items():
            self._append(name, np.full(count, value))

    def _append(self, name: str, values: Any) -> None:
        setattr(self, name, extended(getattr(self, name, values[:0].copy()), values))
