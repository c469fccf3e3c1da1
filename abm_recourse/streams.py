"""Keyed random numbers: a draw depends on what it is for, never on earlier draws."""

import hashlib
import re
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


# The names under which the package itself draws for each person. A user's draw of the same name
# would be the same number, so that those who stay would never draw below their chance of leaving.
OURS = "abm-recourse: "  # begins any name added since the first release, so that it is new
_EACH_STEP = "leave|lottery|copy|peer|noise|quality|invalidation"
_BY_GENERATORS = OURS + r".*|search jitter|probe trials|undo order|(restart|shell) \d+|copy \d+/\d+"
_BY_PEOPLE = "request|uptake|choice|reconsider"
_LASTING = (
    f"{OURS}.*|type|entrant|ties|drift .*|held out|training|reference|movers|panel|coin"
    r"|face graph|synthetic|lending\.(normal|uniform|luck)|data\.(sample|copies)"
)
TAKEN_FROM_TRAITS = re.compile(_LASTING)
TAKEN_FROM_PEOPLE = re.compile(f"{_EACH_STEP}|{_BY_GENERATORS}")
# With `requests_per_step` it is the world, and not the person, that draws who requests.
TAKEN_FROM_PEOPLE_ASKED = re.compile(f"{TAKEN_FROM_PEOPLE.pattern}|request")
TAKEN_FROM_GENERATORS = re.compile(f"{_EACH_STEP}|{_BY_PEOPLE}")


def apart(name: str, taken: re.Pattern[str], user: str) -> str:
    """The stream for a name that a `user` chose: that name's, unless it is `taken`."""
    return f"{name} (of a {user})" if taken.fullmatch(str(name)) else name


class Draws(dict[str, Floats]):
    """The uniform draws of people 0 to `count - 1`, by name, each made on first use."""

    def __init__(
        self, streams: Streams, count: int, taken: re.Pattern[str], step: int | None = None
    ) -> None:
        self._streams = streams
        self._count = count
        self._taken = taken
        self._step = step

    def __missing__(self, name: str) -> Floats:
        stream = apart(name, self._taken, "person")
        self[name] = self._streams.uniform(stream, np.arange(self._count), self._step)
        return self[name]
