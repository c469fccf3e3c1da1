"""The rules for changing features as a user writes them, checked and turned into a schema."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import date, time, timedelta
from enum import Enum
from itertools import combinations, product, takewhile
from typing import Annotated, Any, Self
from uuid import UUID

import numpy as np
import pandas as pd
from pydantic import BeforeValidator, ConfigDict, model_validator

from abm_recourse.data.features.links import Link, Ratio, RisesWith, dependency_order
from abm_recourse.data.features.schema import Feature, Schema
from abm_recourse.data.features.titles import titled
from abm_recourse.settings import Count, InputError, Positive, Settings, unknown


def _listed(value: Any) -> Any:
    value = value.tolist() if hasattr(value, "tolist") else value
    return [value] if isinstance(value, str | int | float) else value


def _labels(value: Any) -> Any:
    """A level that settings cannot hold, such as an interval or a date, goes by its text."""
    spelled = (pd.Interval, pd.Period, date, time, timedelta, Enum, UUID)
    value = [value] if isinstance(value, spelled) else _listed(value)
    if not isinstance(value, list | tuple):
        return value
    return [str(x) if isinstance(x, spelled) and not isinstance(x, str | int) else x for x in value]


def _python_integers(value: Any) -> Any:
    """The names of a DataFrame's columns may be numpy's integers."""
    if isinstance(value, dict):
        return {_python_integers(key): _python_integers(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_python_integers(item) for item in value]
    return int(value) if isinstance(value, np.integer) else value


def _pair(example: str) -> BeforeValidator:
    def check(value: Any) -> Any:
        if isinstance(listed := _listed(value), list | tuple) and len(listed) != 2:
            raise InputError(f"should be a list of two, {example}, not {value!r}")
        return value

    return BeforeValidator(check)


Names = Annotated[tuple[str, ...], BeforeValidator(_listed)]
Labels = Annotated[tuple[str | int | float | bool, ...], BeforeValidator(_labels)]

LINKS: dict[str, type[Link]] = {"ratio": Ratio, "rises_with": RisesWith}
DIRECTIONS = {"immutable": "none", "increase_only": "up", "decrease_only": "down"}
_LIMITS = ("max_change", "max_change_per_step")
RULES = (*DIRECTIONS, "bounds", "step", *_LIMITS, "ordered", "permitted", "cost", *LINKS)


def contradict(first: str, second: str) -> bool:
    """Whether one feature cannot have both of these rules."""
    pair = {first, second}
    if "immutable" in pair and pair & {*_LIMITS, "permitted"}:
        return True
    return pair <= DIRECTIONS.keys() or bool(pair & set(LINKS))


def spelling(label: Hashable) -> str | float:
    """What "Yes" and "yes ", or 1 and "true", have in common."""
    text = str(label).strip().casefold()
    try:
        return float({"true": "1", "false": "0"}.get(text, text))
    except ValueError:
        return text


def position(label: Hashable, levels: Sequence[Hashable]) -> int | None:
    """Where a label that the user typed stands among `levels`: "1" finds 1, "yes" finds "Yes"."""
    if label in levels:
        return levels.index(label)
    alike = [i for i, level in enumerate(levels) if spelling(level) == spelling(label)]
    return alike[0] if len(alike) == 1 else None


def positions(labels: Iterable[Hashable], levels: Sequence[Hashable], key: str) -> list[int]:
    found = []
    for label in labels:
        if (at := position(label, levels)) is None:
            raise unknown("value", label, levels, key)
        found.append(at)
    return found


class Constraints(Settings):
    """What advice may change. A rule that is left out takes the named set's default, if any.

    Args:
        immutable: Features that never change.
        increase_only: Features that only rise. A category needs an order.
        decrease_only: Features that only fall. A category needs an order.
        bounds: The range of advice, in place of the data's: `{ debt = [0, 90000] }`.
        step: Changes are multiples of it: `{ debt = 500 }`.
        max_change: The largest change in one move: `{ income = 10000 }`. In levels for an ordered
            category.
        max_change_per_step: The largest change in one step, so that a larger move takes time.
        ordered: Every level, from low to high: `{ degree = ["none", "BSc", "MSc"] }`. An ordered
            pandas category has this already.
        permitted: The levels that one may move to: `{ housing = ["rent", "own"] }`.
        cost: A feature's weight in the cost of advice, in place of 1: `{ income = 3 }`.
        max_features: How many features one piece of advice may change.
        ratio: `{ burden = ["debt", "income"] }` recomputes burden when either source changes,
            unless the other is missing.
        rises_with: `{ age = "tenure" }` raises age by as much as tenure rises.
        history: The columns that hold one quantity in successive periods, newest first:
            `{ late = ["late_now", "late_before"] }`. They roll back at each step.
        titles: What letters and pages call a feature, or one of its levels:
            `{ dti = "debt-to-income ratio", "home.R" = "rented" }`.
    """

    model_config = ConfigDict(coerce_numbers_to_str=True)  # a column may be named by a number

    immutable: Names | None = None
    increase_only: Names | None = None
    decrease_only: Names | None = None
    bounds: dict[str, Annotated[tuple[float, float], _pair("[lowest, highest]")]] | None = None
    step: dict[str, Positive] | None = None
    max_change: dict[str, Positive] | None = None
    ordered: dict[str, Labels] | None = None
    permitted: dict[str, Labels] | None = None
    cost: dict[str, Positive] | None = None
    max_features: Count | None = None
    ratio: dict[str, Annotated[tuple[str, str], _pair("[numerator, denominator]")]] | None = None
    rises_with: dict[str, str] | None = None
    max_change_per_step: dict[str, Positive] | None = None
    history: dict[str, Names] | None = None
    titles: dict[str, str] | None = None

    _plain_numbers = model_validator(mode="before")(_python_integers)

    @model_validator(mode="after")
    def _check_rules(self) -> Self:
        for first, second in combinations(RULES, 2):
            both = [name for name in self._under(first) if name in self._under(second)]
            if both and contradict(first, second):
                raise InputError(f"{first} and {second} contradict each other for {both[0]!r}")
        for name, (low, high) in (self.bounds or {}).items():
            if not (low < high and np.isfinite(high - low)):
                problem = f"should be two finite numbers, the lower first, not [{low:g}, {high:g}]"
                raise InputError(problem, f"bounds.{name}")
        for name, size in (self.step or {}).items():
            if size > (self.max_change or {}).get(name, np.inf):
                raise InputError(f"step and max_change contradict each other for {name!r}")
        for name, (key, sources) in self._links().items():
            if len(set(sources)) < len(sources):
                raise InputError("needs two different features", f"{key}.{name}")
        return self

    @model_validator(mode="after")
    def _check_histories(self) -> Self:
        listed = [column for columns in (self.history or {}).values() for column in columns]
        for name, columns in (self.history or {}).items():
            key = f"history.{name}"
            if len(columns) < 2:
                raise InputError("should list two columns or more, newest first", key)
            for column in columns:
                if listed.count(column) > 1:
                    raise InputError(f"{column!r} is listed twice", key)
            for rule, older in product(RULES, columns[1:]):
                if older in self._under(rule) and rule != "immutable":
                    problem = f"{older!r} is the past of {name!r}, which nobody can change"
                    raise InputError(f"{problem}; give the rule for {name!r}", rule)
        return self

    def _under(self, key: str) -> Any:
        """What a key lists. The name of a history stands for its newest column."""
        listed = getattr(self, key) or {}
        if not self.history or key == "history":
            return listed
        newest = {name: columns[0] for name, columns in self.history.items() if columns}
        if key == "codes":  # a code rolls back like any value, so all periods must know it
            listed = dict(listed)
            for name, columns in self.history.items():
                codes = [code for x in (name, *columns) for code in listed.pop(x, ())]
                listed |= dict.fromkeys(columns if codes else (), tuple(dict.fromkeys(codes)))
            return listed
        if isinstance(listed, dict):
            return {newest.get(name, name): value for name, value in listed.items()}
        return tuple(newest.get(name, name) for name in listed)

    def _links(self) -> dict[str, tuple[str, tuple[str, ...]]]:
        """Each linked feature's key and sources, in dependency order."""
        links = {
            name: (key, tuple(_listed(sources)))
            for key in LINKS
            for name, sources in self._under(key).items()
        }
        order = dependency_order({name: sources for name, (_, sources) in links.items()})
        return {name: links[name] for name in order}

    def mentions(self) -> list[tuple[str, str]]:
        """Every (key, feature) that a rule names, the sources of links included."""
        named = [(key, name) for key in RULES for name in self._under(key)]
        return named + [(key, name) for key, sources in self._links().values() for name in sources]

    def _fitting(self, defaults: Mapping[str, Any], left_out: Names) -> dict[str, Any]:
        """The default rules that the user has neither replaced nor contradicted."""
        fitting: dict[str, Any] = {}
        for key, rule in defaults.items():
            if getattr(self, key) is not None:
                continue
            names = tuple(
                name
                for name in rule
                if name not in left_out
                and not any(name in self._under(own) and contradict(key, own) for own in RULES)
            )
            if key == "history":  # each goes back as far as its columns are kept
                kept = {x: tuple(takewhile(lambda c: c not in left_out, rule[x])) for x in rule}
                fitting[key] = {name: columns for name, columns in kept.items() if len(columns) > 1}
            else:
                fitting[key] = {x: rule[x] for x in names} if isinstance(rule, dict) else names
        return fitting

    def level_order(self, name: str, levels: Sequence[Hashable]) -> list[int]:
        """The positions of `levels` from low to high. Levels that nobody has are passed over."""
        if name not in self._under("ordered"):
            return list(range(len(levels)))
        found = (position(label, levels) for label in self._under("ordered")[name])
        order = [at for at in found if at is not None]
        for at, level in enumerate(levels):
            if order.count(at) != 1:
                raise InputError(f"should list the level {level!r} once", f"ordered.{name}")
        return order

    def constrain(self, features: Sequence[Feature], ranked: Iterable[str]) -> Schema:
        """The schema of `features`. `ranked` names the categories whose order means something."""
        ranked = {*ranked, *self._under("ordered")}
        bare = Schema(tuple(features))
        for key, name in self.mentions():
            if key != "immutable":  # a column that is left out cannot change either
                _check_kind(features[bare.index(name, key)], key, name in ranked)
        links = []
        for name, (key, sources) in self._links().items():
            at = bare.index(name)
            whole = features[at].kind == "integer"
            links.append(LINKS[key](at, tuple(map(bare.index, sources)), whole))
        features = titled(features, self.titles or {}, self.history or {})
        schema = Schema(
            tuple(self._ruled(replace(f, ranked=f.name in ranked)) for f in features),
            tuple(links),
            self.max_features,
            histories=tuple(_history(bare, *named) for named in self._under("history").items()),
            history_names=tuple(self._under("history")),
        )
        if not schema.mutable.any():
            raise InputError("no feature is left that a person can change", "immutable")
        return schema

    def _ruled(self, feature: Feature) -> Feature:
        name = feature.name
        changes = {
            key: self._under(key)[name]
            for key in ("bounds", "step", "max_change", "cost")
            if name in self._under(key)
        }
        for key, direction in DIRECTIONS.items():
            if name in self._under(key):
                changes["direction"] = direction
        if any(name in columns[1:] for columns in self._under("history").values()):
            changes["direction"] = "none"
        if name in self._under("max_change_per_step"):
            changes["rate"] = self._under("max_change_per_step")[name]
        if name in self._under("permitted"):
            found = positions(self._under("permitted")[name], feature.levels, f"permitted.{name}")
            if not found:
                raise InputError("lists no level; use immutable instead", f"permitted.{name}")
            changes["permitted"] = tuple(feature.levels[at] for at in found)
        if feature.kind != "numeric":
            if changes.get("step", 1) % 1:
                raise InputError("should be whole, as the feature's values are", f"step.{name}")
            if changes.get("max_change", 1) < 1:
                raise InputError("should be at least 1, the smallest change", f"max_change.{name}")
        return replace(feature, **changes)


def _history(schema: Schema, name: str, columns: Sequence[str]) -> tuple[int, ...]:
    key = f"history.{name}"
    if name in schema.names and name != columns[0]:
        raise InputError("is the name of another column; give the history a name of its own", key)
    places = tuple(schema.index(column, key) for column in columns)
    if len({(schema.features[at].kind, schema.features[at].levels) for at in places}) > 1:
        raise InputError("lists columns of different kinds, which cannot be one quantity", key)
    return places


def _check_kind(feature: Feature, key: str, ranked: bool) -> None:
    name = feature.name
    if feature.direction == "none" and key not in ("bounds", "step", "ordered", "cost", *LINKS):
        raise InputError(f"{name!r} cannot change: it is constant or an identifier", key)
    if not feature.levels:
        if key in ("ordered", "permitted"):
            raise InputError(f"{name!r} is a number; add it to categorical, or use bounds", key)
    elif key in ("bounds", "step", *LINKS):
        raise InputError(f"{name!r} is a category, and this rule is for numbers", key)
    elif key in ("increase_only", "decrease_only", *_LIMITS) and not ranked:
        raise InputError(f"the levels of {name!r} have no order; list them under ordered", key)
