"""Levers and unknowns: dotted keys, each with a range or a list of choices."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from abm_recourse.settings import InputError, unknown
from abm_recourse.studies import grid, intervals

# Without a `step`, a range has at least this many values, all of them round numbers.
_FINENESS = {"levers": 100, "unknowns": 10_000}
_MOST_VALUES = 10**12
_LONGEST_LABEL = 500  # letters: the policy in words must name every feature that it discloses


@dataclass(frozen=True, eq=False)
class Range:
    """Evenly spaced numbers, which are known by their positions."""

    key: str
    low: float
    high: float
    step: float  # an int, if the numbers are whole
    ordered = True

    @property
    def size(self) -> int:
        return int((_exact(self.high) - _exact(self.low)) / _exact(self.step)) + 1

    def value(self, position: int) -> Any:
        exact = _exact(self.low) + position * _exact(self.step)
        return int(exact) if isinstance(self.step, int) else float(exact)

    label = value

    def position(self, value: Any) -> int | None:
        """Of the nearest value."""
        if not is_number(value):
            return None
        inside = min(max(value, self.low), self.high)
        return min(round(float(inside - self.low) / self.step), self.size - 1)

    @property
    def probes(self) -> list[int]:
        """The positions that are checked before anything runs."""
        return sorted({0, 1, self.size - 1})

    def described(self) -> dict[str, Any]:
        return {"low": self.low, "high": self.high, "step": self.step}

    written = described


@dataclass(frozen=True, eq=False)
class Sampled(Range):
    """An unknown as a pilot left it. The draws of all such are the columns of one table."""

    draws: list[float] = field(default_factory=list)

    def described(self) -> dict[str, Any]:
        """Its middle 95%."""
        ends = intervals.of_sample(np.array(self.draws))
        found = {end: self.value(self.position(ends[end]) or 0) for end in ("low", "high")}
        return found | {"step": self.step}

    def written(self) -> dict[str, Any]:
        return {"draws": self.draws}


@dataclass(frozen=True, eq=False)
class ChoiceList:
    """Numbers, in rising order, or any other values."""

    key: str
    values: list[Any]
    labels: list[grid.Label]
    ordered: bool

    @property
    def size(self) -> int:
        return len(self.values)

    def value(self, position: int) -> Any:
        return self.values[position]

    def label(self, position: int) -> grid.Label:
        return self.labels[position]

    @property
    def probes(self) -> list[int]:
        return list(range(self.size))

    def described(self) -> dict[str, Any]:
        return {"choices": self.labels}

    def written(self) -> list[Any]:
        return self.values


Factor = Range | ChoiceList


def is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def _exact(number: float) -> Decimal:
    return Decimal(str(number))


def at_quantiles(unknowns: Mapping[str, Factor], quantiles: Sequence[float]) -> dict[str, int]:
    """Each value is equally likely. So is each row of the sampled, which go together.

    Each of those in turn narrows the rows to one slab of its values, so that quantiles which are
    evenly spread give rows that are.
    """
    given = dict(zip(unknowns, quantiles, strict=False))
    positions = {key: min(int(given[key] * x.size), x.size - 1) for key, x in unknowns.items()}
    sampled = [x for x in unknowns.values() if isinstance(x, Sampled)]
    if not sampled:
        return positions
    rows = np.arange(len(sampled[0].draws))
    for done, factor in enumerate(sampled):
        rows = rows[np.take(factor.draws, rows).argsort(kind="stable")]
        slabs = np.arange(len(rows)) * round(len(rows) ** (1 / (len(sampled) - done))) // len(rows)
        rows = rows[slabs == slabs[min(int(given[factor.key] * len(rows)), len(rows) - 1)]]
    return positions | {x.key: x.position(x.draws[rows[0]]) or 0 for x in sampled}


def flattened(table: Any, where: str) -> dict[Any, Any]:
    """By dotted key."""
    if not isinstance(table, Mapping):
        raise InputError(f"should be a table of keys, not {table!r:.80}", where)

    def is_range(inner: Mapping[Any, Any]) -> bool:
        """Or is meant as one, so that its mistakes are told as a range's."""
        return (
            not inner
            or bool(inner.keys() & {"low", "high", "draws"})
            or any(map(is_number, inner.values()))
        )

    return grid.by_dotted_key(table, where, is_range)


def bounds(table: Mapping[str, Any], known: tuple[str, ...], where: str) -> dict[str, Any]:
    """The numbers in a table such as `{ low = 0, high = 1 }`."""
    numbers = {}
    for name, value in table.items():
        if name not in known:
            raise unknown("key", name, known, where)
        if not is_number(value) or not math.isfinite(value):
            raise InputError(f"should be a finite number, not {value!r:.80}", f"{where}.{name}")
        numbers[name] = value.item() if hasattr(value, "item") else value
    return numbers


def read(key: str, given: Any, table: str, is_whole: Callable[[int, int], bool]) -> Factor:
    """One entry of `levers` or `unknowns`. `is_whole` tells that of its setting, in a range."""
    where = f"{table}.{key}"
    if not isinstance(given, Mapping):
        if is_number(given) or isinstance(given, str):
            problem = "should be a list of choices, or a range such as { low = 0, high = 1 }"
            raise InputError(f"{problem}, not {given!r:.80}", where)
        values = grid.listed(given, where)
        ordered = all(map(is_number, values))
        values = sorted(values) if ordered else values
        return ChoiceList(key, values, grid.labels_for(where, values, _LONGEST_LABEL), ordered)
    if table == "unknowns" and given.keys() == {"draws"}:
        draws = grid.listed(given["draws"], where)
        if not all(is_number(x) and math.isfinite(x) for x in draws) or len(set(draws)) < 2:
            raise InputError("should be numbers that are not all the same", f"{where}.draws")
        low, high = float(min(draws)), float(max(draws))
        return Sampled(key, low, high, _round_step(low, high, _FINENESS[table]), draws)
    numbers = bounds(given, ("low", "high", "step"), where)
    if not {"low", "high"} <= numbers.keys():
        raise InputError("a range needs both low and high", where)
    low, high = numbers["low"], numbers["high"]
    if low >= high:
        raise InputError(f"is an empty range: low ({low}) should be below high ({high})", where)
    whole = low == int(low) and high == int(high)
    if "step" in numbers:
        step = numbers["step"]
        if not (high - low) / _MOST_VALUES < step or _exact(step) > _exact(high) - _exact(low):
            raise InputError("should be above 0, and at most high less low", f"{where}.step")
        step = int(step) if step == int(step) and low == int(low) else float(step)
    elif whole and is_whole(int(low), int(high)):
        step = 1
    else:
        step = _round_step(low, high, _FINENESS[table])
    found = Range(key, low, high, step)
    if found.size > _MOST_VALUES:
        raise InputError(f"has more than {_MOST_VALUES:,} values; give it a step", where)
    return found


def _round_step(low: float, high: float, fineness: int) -> float:
    """A power of ten that leads from one end to the other, unless they have very many digits."""
    width = _exact(high) - _exact(low)
    coarse = (width / fineness).adjusted()
    digits = int(width.normalize().as_tuple().exponent)
    return float(Decimal(10) ** max(min(coarse, digits), coarse - 3))
