"""The rules for changing features as a user writes them, and their check."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from datetime import date, time, timedelta
from enum import Enum
from itertools import combinations, product, takewhile
from typing import Annotated, Any, Literal, Self
from uuid import UUID

import numpy as np
import pandas as pd
from pydantic import BeforeValidator, ConfigDict, Field, FiniteFloat, model_validator

from abm_recourse.data.features.links import dependency_order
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


def _pair(example: str, most: int = 2) -> BeforeValidator:
    def check(value: Any) -> Any:
        if isinstance(listed := _listed(value), list | tuple) and not 2 <= len(listed) <= most:
            raise InputError(f"should be a list of two, {example}, not {value!r}")
        return value

    return BeforeValidator(check)


Names = Annotated[tuple[str, ...], BeforeValidator(_listed)]
Labels = Annotated[tuple[str | int | float | bool, ...], BeforeValidator(_labels)]
_Fraction = Annotated[
    tuple[str, str] | tuple[str, str, FiniteFloat], _pair("[numerator, denominator]", 3)
]

LINKS = ("ratio", "sums", "rises_with")
DIRECTIONS = {"immutable": "none", "increase_only": "up", "decrease_only": "down"}
LIMITS = ("max_change", "max_change_per_step")
RULES = (*DIRECTIONS, "bounds", "step", *LIMITS, "ordered", "permitted", "cost", *LINKS)
# These say what a feature is, and not how it may change. So it may also be ignored, or linked.
QUALITIES = ("protected", "better", "ages")
_MOVING = ("increase_only", "decrease_only", *LIMITS, "permitted")


def contradict(first: str, second: str) -> bool:
    """Whether one feature cannot have both of these rules."""
    pair = {first, second}
    if "immutable" in pair and pair & {*LIMITS, "permitted"}:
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
        mutable: The only features that advice may change. Give this or `immutable`.
        immutable: Features that never change.
        protected: Traits, which no built-in classifier reads. They are frozen unless they have a
            rule. By default, those named like sex, race, origin, religion, disability, age or
            family status.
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
            unless the other is missing. A third entry is a factor, such as 100.
        sums: `{ spare = { income = 1, rent = -12 } }` moves spare with each source, by its weight.
        at_most: `{ late = "loans" }` keeps one count from passing another, or a list of others.
        rises_with: `{ age = "tenure" }` raises age by as much as tenure rises.
        history: The columns that hold one quantity in successive periods, newest first:
            `{ late = ["late_now", "late_before"] }`. They roll back at each step.
        better: Which way a feature is better, if it has no direction: `{ score = "higher" }`, or
            `"lower"`. Monotone trees and letters heed it.
        ages: What time alone adds in a step: `{ months_on_file = 1 }`. Advice leaves it alone,
            and a letter says when waiting is enough.
        titles: What letters and pages call a feature, or one of its levels:
            `{ dti = "debt-to-income ratio", "home.R" = "rented" }`.
    """

    model_config = ConfigDict(coerce_numbers_to_str=True)  # a column may be named by a number

    mutable: Names | None = None
    immutable: Names | None = None
    protected: Names | None = None
    increase_only: Names | None = None
    decrease_only: Names | None = None
    bounds: dict[str, Annotated[tuple[float, float], _pair("[lowest, highest]")]] | None = None
    step: dict[str, Positive] | None = None
    max_change: dict[str, Positive] | None = None
    ordered: dict[str, Labels] | None = None
    permitted: dict[str, Labels] | None = None
    cost: dict[str, Positive] | None = None
    max_features: Count | None = None
    ratio: dict[str, _Fraction] | None = None
    sums: dict[str, Annotated[dict[str, FiniteFloat], Field(min_length=1)]] | None = None
    at_most: dict[str, Names] | None = None
    rises_with: dict[str, str] | None = None
    max_change_per_step: dict[str, Positive] | None = None
    history: dict[str, Names] | None = None
    better: dict[str, Literal["higher", "lower"]] | None = None
    ages: dict[str, FiniteFloat] | None = None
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
    def _check_movers(self) -> Self:
        if self.mutable is not None and self.immutable is not None:
            raise InputError("mutable and immutable contradict each other; set one")
        for key in ("mutable", *_MOVING):
            for name in self._under(key):
                if name in self._under("ages"):
                    raise InputError(f"ages and {key} contradict each other for {name!r}")
                if self.mutable is not None and name not in self._under("mutable"):
                    raise InputError(f"is for {name!r}, which mutable does not list", key)
        for name, (key, _) in self._links().items():
            if name in self._under("mutable"):
                raise InputError(f"mutable and {key} contradict each other for {name!r}")
        dependency_order(self._under("at_most"))  # refuses a circle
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
            for rule, older in product(("mutable", *RULES), columns[1:]):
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
            name: (key, tuple(_listed(sources))[: 2 if key == "ratio" else None])
            for key in LINKS
            for name, sources in self._under(key).items()
        }
        order = dependency_order({name: sources for name, (_, sources) in links.items()})
        return {name: links[name] for name in order}

    def mentions(self) -> list[tuple[str, str]]:
        """Every (key, feature) that a rule names, the sources of links included."""
        named = [(key, name) for key in ("mutable", *RULES) for name in self._under(key)]
        for less, greater in self._under("at_most").items():
            named += [("at_most", name) for name in (less, *greater)]
        return named + [(key, name) for key, sources in self._links().values() for name in sources]

    def _fitting(self, defaults: Mapping[str, Any], left_out: Names) -> dict[str, Any]:
        """The default rules that the user has neither replaced nor contradicted."""
        fitting: dict[str, Any] = {}
        for key, rule in defaults.items():
            if getattr(self, key) is not None or (key == "immutable" and self.mutable is not None):
                continue
            names = tuple(x for x in rule if x not in left_out and not self._rules_out(key, x))
            if key == "history":  # each goes back as far as its columns are kept
                kept = {x: tuple(takewhile(lambda c: c not in left_out, rule[x])) for x in rule}
                fitting[key] = {name: columns for name, columns in kept.items() if len(columns) > 1}
            else:
                fitting[key] = {x: rule[x] for x in names} if isinstance(rule, dict) else names
        return fitting

    def _rules_out(self, key: str, name: str) -> bool:
        unlisted = self.mutable is not None and name not in self._under("mutable")
        if key in _MOVING and (unlisted or name in self._under("ages")):
            return True
        return key in RULES and any(name in self._under(x) and contradict(key, x) for x in RULES)

    def has_rule(self, name: str) -> bool:
        """Whether the user has said how a feature may change, or that it may not."""
        return any(name in self._under(key) for key in ("mutable", "ages", *RULES))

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
