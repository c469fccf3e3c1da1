"""Keyed random numbers: a draw depends on what it is for, never on earlier draws."""

import hashlib
import random
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from abm_recourse.arrays import Floats, Ints, compiled


@compiled
def _mix(value: np.uint64) -> np.uint64:
    """The SplitMix64 output function (Steele, Lea and Flood 2014)."""
    value = (value ^ (value >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    value = (value ^ (value >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return value ^ (value >> np.uint64(31))


@compiled
def _uniform(key: np.uint64, people: Ints, width: int) -> Floats:
    gamma = np.uint64(0x9E3779B97F4A7C15)
    draws = np.empty((len(people), width))
    for i in range(len(people)):
        state = _mix(key + gamma * np.uint64(people[i]))
        for j in range(width):
            state += gamma
            draws[i, j] = ((_mix(state) >> np.uint64(12)) + 0.5) * 2.0**-52
    return draws


@dataclass(frozen=True)
class Streams:
    """Draws as a function of (seed, name, step, person). A lasting trait has no step."""

    seed: int

    def key(self, name: str, step: int | None = None) -> int:
        """A 63-bit seed for a decision that belongs to no one person."""
        text = f"{self.seed}/{step}/{name}".encode()
        return int.from_bytes(hashlib.blake2b(text, digest_size=8).digest()) >> 1

    def generator(self, name: str, step: int | None = None) -> np.random.Generator:
        return np.random.default_rng(self.key(name, step))

    def uniform(
        self, name: str, people: Ints, step: int | None = None, shape: tuple[int, ...] = ()
    ) -> Floats:
        """Draws strictly between 0 and 1, with shape `(len(people), *shape)`."""
        people = np.ascontiguousarray(people, dtype=np.int64)
        draws = _uniform(np.uint64(self.key(name, step)), people, int(np.prod(shape)))
        return draws.reshape(len(people), *shape)

    def normal(
        self, name: str, people: Ints, step: int | None = None, shape: tuple[int, ...] = ()
    ) -> Floats:
        return ndtri(self.uniform(name, people, step, shape))

    def sample(self, name: str, people: Ints, count: int, step: int | None = None) -> Ints:
        """Positions in `people`, ascending, of the `count` who have the lowest draws."""
        if count >= len(people):
            return np.arange(len(people))
        return np.sort(np.argpartition(self.uniform(name, people, step), count)[:count])


class Draws(dict[str, Floats]):
    """Uniform draws by name and then by person, each made on first use for those present alone."""

    def __init__(self, streams: Streams) -> None:
        self._streams = streams
        self._room: dict[str, Floats] = {}
        self.renew(np.empty(0, dtype=np.int64))

    def renew(self, people: Ints, step: int | None = None) -> None:
        if self:  # an array spans all who ever came, so those that were in use are used again
            self._room = dict(self)
        self.clear()
        self._people = people
        self._step = step

    def __missing__(self, name: str) -> Floats:
        size = self._people.max(initial=0) + 1
        if len(self._room.get(name, ())) < size:
            self._room[name] = np.zeros(2 * size)
        self[name] = self._room[name]
        # The prefix keeps whatever name a user chooses apart from the world's own draws.
        draws = self._streams.uniform(f"person: {name}", self._people, self._step)
        self[name][self._people] = draws
        return self[name]


@contextmanager
def global_draws_from(key: int) -> Iterator[None]:
    """Around a user's code, so that it repeats even if it draws from `np.random` or `random`."""
    before = np.random.get_state(), random.getstate()  # noqa: NPY002
    np.random.seed(key % 2**32)  # noqa: NPY002
    random.seed(key)
    try:
        yield
    finally:
        np.random.set_state(before[0])  # noqa: NPY002
        random.setstate(before[1])
