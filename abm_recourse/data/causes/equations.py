"""A population drawn from a user's own structural equations, which are also its causes."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from abm_recourse.arrays import Floats, Ints
from abm_recourse.data import limits
from abm_recourse.data.causes.graph import Entry, Given, as_written, parents_of
from abm_recourse.data.dataset import Dataset, Sample
from abm_recourse.data.features.groups import Grouping
from abm_recourse.data.features.layout import Layout
from abm_recourse.data.features.links import dependency_order
from abm_recourse.data.features.schema import Feature
from abm_recourse.data.reading.table import understand
from abm_recourse.settings import InputError, unknown
from abm_recourse.streams import Streams
from abm_recourse.user_objects import UserObject

SIZE = 2_000
_PILOT = 20_000  # people, the same for every seed, who show each column's kind, levels and range
_HIDDEN_DRAWS = 32  # over which a chance is averaged, by someone who cannot see the hidden columns

Columns = dict[str, Any]


@dataclass(frozen=True)
class _Distribution:
    quantile: Callable[[Floats], Any]

    def __fingerprint__(self) -> Any:
        """A distribution of scipy's also holds the state of a random generator."""
        return np.asarray(self.quantile(np.linspace(0, 1, 1001)[1:-1]))


@dataclass(frozen=True)
class _Shares:
    levels: tuple[Hashable, ...]
    shares: tuple[float, ...]

    def quantile(self, draws: Floats) -> Any:
        return np.array(self.levels)[np.searchsorted(np.cumsum(self.shares)[:-1], draws)]


@dataclass(frozen=True)
class _Node:
    """A function of its parents, plus noise. Either may be absent."""

    function: Callable[..., Any] | None = None
    noise: _Distribution | _Shares | None = None

    @property
    def parents(self) -> tuple[str, ...]:
        return parents_of(self.function) if self.function else ()


def _distribution(value: object) -> _Distribution | None:
    quantile = getattr(value, "ppf", getattr(value, "icdf", None))
    try:
        if quantile and np.isfinite(quantile(0.5)):
            return _Distribution(quantile)
    except TypeError:
        pass  # it still lacks a parameter
    if quantile:
        raise InputError("its distribution has a parameter that is missing or out of range")
    return None


def _node(value: Any) -> _Node:
    if noise := _distribution(value):
        return _Node(noise=noise)
    if callable(value):
        return _Node(value)
    if isinstance(value, Mapping):
        shares = np.array(list(value.values()))
        if shares.dtype.kind not in "fi" or (shares < 0).any() or not np.isclose(shares.sum(), 1):
            raise InputError("should give each level a share, and these should add up to 1")
        return _Node(noise=_Shares(tuple(value), tuple(shares.tolist())))
    is_pair = isinstance(value, tuple | list) and len(value) == 2 and callable(value[0])
    if is_pair and (noise := _distribution(value[1])):
        return _Node(value[0], noise)
    raise InputError(
        "should be a distribution of scipy.stats, a table of levels and their shares, a function "
        f"of its parents, or a pair of such a function and its noise, not {value!r:.80}"
    )


def hold_equations(equations: object) -> UserObject | None:
    if equations is None or isinstance(equations, UserObject):
        return equations
    if not isinstance(equations, Mapping):
        raise InputError("should be a dict, with an equation for each column")
    nodes = {}
    for name, value in equations.items():
        try:
            nodes[str(name)] = node = _node(value)
            for parent in node.parents:
                if parent not in equations:
                    raise unknown("parent", parent, equations)
        except InputError as error:
            raise error.under(name) from None
    dependency_order({name: node.parents for name, node in nodes.items()})
    return UserObject(nodes, "equations")


def _value(nodes: Mapping[str, _Node], name: str, columns: Columns, draws: Columns) -> Any:
    """One column: from `columns`, or worked out from its parents and its uniform draws."""
    if name not in columns:
        node = nodes[name]
        parents = [_value(nodes, parent, columns, draws) for parent in node.parents]
        value = node.noise.quantile(draws[name]) if node.noise else None
        if node.function:
            try:
                mean = np.asarray(node.function(*parents))
                value = mean if value is None else mean + value
                value = np.broadcast_to(value, np.shape(draws[name]))
            except Exception as error:
                problem = f"is given an array for each parent, and raised {type(error).__name__}"
                raise InputError(f"{problem}: {error}", f"equations.{name}") from error
        columns[name] = value
    return columns[name]


@dataclass(frozen=True)
class _SeenEquation:
    """A node's equation in the visible columns alone, with the noise of others at its median."""

    equations: UserObject
    name: str
    parents: tuple[str, ...]

    def __call__(self, *values: Any) -> Any:
        return self.given(values, dict.fromkeys(self.equations.value, np.full(len(values[0]), 0.5)))

    def given(self, values: Any, draws: Columns) -> Any:
        columns = dict(zip(self.parents, values, strict=True))
        return _value(self.equations.value, self.name, columns, draws)


class _AverageChance(_SeenEquation):
    """The same for a target with hidden parents: its chance, averaged over them."""

    def __call__(self, *values: Any) -> Any:
        count = len(values[0])
        evenly = (np.arange(_HIDDEN_DRAWS) + 0.5) / _HIDDEN_DRAWS
        shuffler = np.random.default_rng(0)
        draws = {x: np.tile(shuffler.permutation(evenly), count) for x in self.equations.value}
        chances = self.given([np.repeat(x, _HIDDEN_DRAWS) for x in values], draws)
        return chances.reshape(count, _HIDDEN_DRAWS).mean(axis=1)


@dataclass(frozen=True)
class _Population:
    equations: UserObject
    target: str
    favoured: int  # 0 or 1
    features: tuple[Feature, ...] = ()
    grouping: Grouping = field(default_factory=Grouping)
    group_levels: tuple[tuple[str, tuple[Hashable, ...]], ...] = ()  # none for a column with bands

    @property
    def hidden(self) -> list[str]:
        seen = {self.target, *(feature.name for feature in self.features)}
        return [name for name in self.equations.value if name not in seen]

    def _chance(self, columns: Columns, draws: Columns) -> Floats:
        """Of the favourable label. `columns` gains the target's ancestors, and not the target."""
        _value(self.equations.value, self.target, columns, draws)
        chance = columns.pop(self.target)
        if chance.dtype.kind not in "bif" or not ((chance >= 0) & (chance <= 1)).all():
            raise InputError("should give a chance, from 0 to 1", f"equations.{self.target}")
        return np.asarray(chance if self.favoured else 1.0 - chance, dtype=float)

    def truth(self, rows: Floats, hidden: Floats) -> Floats:
        pairs = zip(self.features, rows.T, strict=True)
        columns = {feature.name: as_written(feature.levels, x) for feature, x in pairs}
        draws = dict(zip(self.hidden, hidden.T, strict=True))
        return self._chance(columns, draws | {self.target: np.empty(len(rows))})

    def columns(self, streams: Streams, people: Ints) -> tuple[Columns, Columns]:
        """Every column, and the uniform draws behind each. The target's are people's luck."""
        nodes = self.equations.value
        draws = {name: streams.uniform(f"equation {name}", people) for name in nodes}
        columns: Columns = {}
        is_favourable = draws[self.target] < self._chance(columns, draws)
        columns[self.target] = np.where(is_favourable, self.favoured, 1 - self.favoured)
        for name in nodes:
            if pd.isna(_value(nodes, name, columns, draws)).any():
                raise InputError("is undefined for some people", f"equations.{name}")
        return {name: columns[name] for name in nodes}, draws

    def draw(self, streams: Streams, people: Ints) -> Sample:
        columns, draws = self.columns(streams, people)
        rows = np.empty((len(people), len(self.features)))
        for at, feature in enumerate(self.features):
            values = columns[feature.name]
            rows[:, at] = (
                _places(feature.name, values, feature.levels) if feature.levels else values
            )
        groups = self.grouping.assign(self.group_columns(columns), len(people))
        hidden = np.array([draws[x] for x in self.hidden]).reshape(len(self.hidden), len(people)).T
        return Sample(rows, columns[self.target], groups, hidden, draws[self.target])

    def group_columns(self, columns: Columns) -> Columns:
        return {
            name: _places(name, columns[name], levels) if levels else columns[name]
            for name, levels in self.group_levels
        }

    def causes(self) -> dict[str, Entry]:
        """Each visible node's nearest visible ancestors, and its equation in them."""
        nodes, hidden = self.equations.value, self.hidden
        seen: dict[str, dict[str, None]] = {}
        graph: dict[str, Entry] = {}
        for name in dependency_order({name: node.parents for name, node in nodes.items()}):
            own = nodes[name].parents
            seen[name] = {x: None for p in own for x in (seen[p] if p in hidden else [p])}
            if seen[name] and name not in hidden:
                is_blind = name == self.target and any(parent in hidden for parent in own)
                kind = _AverageChance if is_blind else _SeenEquation
                equation = kind(self.equations, name, tuple(seen[name]))
                graph[name] = Given(parents=equation.parents, equation=UserObject(equation))
        return {self.target: ()} | graph


def _places(name: str, values: Any, levels: tuple[Hashable, ...]) -> Ints:
    places = pd.Index(levels, dtype=object).get_indexer(pd.Index(values, dtype=object))
    if (places < 0).any():
        problem = f"gave {values[places.argmin()]}, which none of {_PILOT:,} trial people had"
        raise InputError(f"{problem}; make that value less rare", f"equations.{name}")
    return places


def drawn(
    equations: UserObject, size: int | None, layout: Layout, streams: Streams
) -> tuple[Dataset, dict[str, Entry]]:
    """The people, and the causes that their equations state."""
    nodes = equations.value
    target = str(layout.target)
    limits.check_size(size or SIZE, len(nodes))
    layout.check_names(list(nodes))
    if nodes[target].noise:
        problem = f"should be a function that gives the chance that {target} is 1, with no noise"
        raise InputError(problem, f"equations.{target}")
    population = _Population(equations, target, int(layout.favoured((0, 1))[1]))
    columns = population.columns(Streams(0), np.arange(_PILOT))[0]
    private = [name for name in nodes if name.startswith("_")]
    pilot = understand(
        pd.DataFrame(columns), layout.updated({"ignore": (*layout.ignore, *private)})
    )
    levels = {
        name: () if name in (layout.bands or {}) else tuple(np.unique(columns[name]).tolist())
        for name in layout.group_columns
    }
    population = replace(
        population, features=pilot.schema.features, group_levels=tuple(levels.items())
    )
    grouping = Grouping.of(layout, levels, population.group_columns(columns))
    population = replace(population, grouping=grouping)
    people = population.draw(streams, np.arange(size or SIZE))
    dataset = replace(pilot, people=people, truth=population.truth, draw=population.draw)
    return replace(dataset, group_names=grouping.names), population.causes()
