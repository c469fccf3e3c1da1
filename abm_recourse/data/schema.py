"""Features, the rules for changing them, and the one place that applies those rules.

A *row* is one person's features in the user's units, as float64. A category is stored as the
position of its level, and a missing value as NaN.
"""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from abm_recourse.arrays import Floats, Ints, Mask, compiled
from abm_recourse.data.links import Link, consequences
from abm_recourse.settings import unknown


@dataclass(frozen=True)
class Feature:
    name: str
    kind: Literal["numeric", "integer", "binary", "categorical"]
    span: tuple[float, float]  # the lowest and highest value in the data (or level position)
    levels: tuple[Hashable, ...] = ()  # of a binary or categorical feature, in order
    direction: Literal["any", "up", "down", "none"] = "any"
    bounds: tuple[float, float] | None = None  # without them, advice stays within `span`
    step: float = 0.0  # changes are multiples of it; 0 is continuous, or 1 for an integer
    max_change: float = np.inf
    permitted: tuple[Hashable, ...] | None = None  # the levels that one may move to
    cost: float = 1.0


class Rules(NamedTuple):
    """A schema as arrays over features, for compiled loops."""

    lower: Floats
    upper: Floats
    fall: Floats  # the largest decrease, and increase, in one move
    rise: Floats
    step: Floats
    levels: Ints  # 0 unless categorical: a binary feature is a number with a step of 1
    permitted: Mask  # feature by level
    max_features: int


@compiled
def reach(rules: Rules, feature: int, value: float) -> tuple[float, float]:
    """How low and high one feature may go from `value`. Nobody is forced inside a bound."""
    if np.isnan(value):
        return value, value
    low = max(min(rules.lower[feature], value), value - rules.fall[feature])
    high = min(max(rules.upper[feature], value), value + rules.rise[feature])
    step = rules.step[feature]
    if step > 0:
        low = on_grid(value, -np.floor((value - low) / step + 1e-9) * step)
        high = on_grid(value, np.floor((high - value) / step + 1e-9) * step)
    return low, high


@compiled
def on_grid(value: float, change: float) -> float:
    """`value + change`, such that 0.1 + 0.2 reads 0.3 and no change is exactly none."""
    if change == 0 or abs(value + change) > 1e5:
        return value + change
    return float(np.rint((value + change) * 1e10) / 1e10)


@compiled
def _box(rules: Rules, rows: Floats) -> tuple[Floats, Floats]:
    low, high = np.empty_like(rows), np.empty_like(rows)
    for i in range(rows.shape[0]):
        for f in range(rows.shape[1]):
            low[i, f], high[i, f] = reach(rules, f, rows[i, f])
    return low, high


@compiled
def _project(rules: Rules, before: Floats, wanted: Floats) -> Floats:
    after = before.copy()
    for i in range(before.shape[0]):
        for f in range(before.shape[1]):
            old, new = before[i, f], wanted[i, f]
            if new == old or np.isnan(old) or not np.isfinite(new):
                continue
            low, high = reach(rules, f, old)
            if rules.step[f] > 0:
                new = on_grid(old, np.rint((new - old) / rules.step[f]) * rules.step[f])
            if rules.levels[f] == 0:
                after[i, f] = min(max(new, low), high)
            elif low <= new <= high and rules.permitted[f, int(new)]:
                after[i, f] = new
    return after


def changed(before: Floats, after: Floats) -> Mask:
    """Which values differ. A value that stays missing has not changed."""
    return np.asarray((before < after) | (before > after))


@dataclass(frozen=True)
class Schema:
    features: tuple[Feature, ...]
    links: tuple[Link, ...] = ()  # in dependency order
    max_features: int | None = None  # how many features one piece of advice may change

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(feature.name for feature in self.features)

    def index(self, name: str, key: str = "") -> int:
        if name not in self.names:
            raise unknown("feature", name, self.names, key)
        return self.names.index(name)

    @cached_property
    def mutable(self) -> Mask:
        """The features that people act on. Those that follow from others are not among them."""
        mutable = np.array([feature.direction != "none" for feature in self.features])
        mutable[[link.feature for link in self.links]] = False
        return mutable

    @cached_property
    def numeric(self) -> Mask:
        return np.array([not feature.levels for feature in self.features])

    @cached_property
    def rules(self) -> Rules:
        count = len(self.features)
        lower, upper, fall, rise, step = np.zeros((5, count))
        permitted = np.zeros((count, max(len(f.levels) for f in self.features)), dtype=bool)
        for i, feature in enumerate(self.features):
            lower[i], upper[i] = feature.bounds or feature.span
            if feature.levels:
                allowed = feature.levels if feature.permitted is None else feature.permitted
                permitted[i, : len(feature.levels)] = [x in allowed for x in feature.levels]
                positions = np.flatnonzero(permitted[i])
                lower[i], upper[i] = positions.min(initial=10**6), positions.max(initial=-1)
            if self.mutable[i]:
                fall[i] = 0 if feature.direction == "up" else feature.max_change
                rise[i] = 0 if feature.direction == "down" else feature.max_change
            step[i] = feature.step or float(feature.kind != "numeric")
        levels = np.array([len(f.levels) * (f.kind == "categorical") for f in self.features])
        most = min(self.max_features or count, count)
        return Rules(lower, upper, fall, rise, step, levels, permitted, most)

    def box(self, rows: Floats) -> tuple[Floats, Floats]:
        """The lowest and highest value that each person may give each feature."""
        return _box(self.rules, np.ascontiguousarray(rows))

    def enforce(self, before: Floats, wanted: Floats, scale: Floats | None = None) -> Floats:
        """The rows nearest to `wanted` that break no rule on the way from `before`.

        Past `max_features`, the largest changes, in units of `scale`, are the ones kept.
        """
        before = np.ascontiguousarray(before, dtype=float)
        after = _project(self.rules, before, np.ascontiguousarray(wanted, dtype=float))
        if self.rules.max_features < len(self.features):
            size = np.abs(after - before) / (1.0 if scale is None else scale)
            size = np.where(self.numeric, np.nan_to_num(size), changed(before, after))
            rank = np.argsort(-size, axis=1, kind="stable").argsort(axis=1)
            after = np.where(rank < self.rules.max_features, after, before)
        return self.follow(before, after)

    def follow(self, before: Floats, after: Floats) -> Floats:
        """Bring linked features up to date, in place. An undefined ratio undoes the move."""
        if not self.links:
            return after
        known = ~np.isnan(before)
        with np.errstate(divide="ignore", invalid="ignore"):
            values = consequences(self.links, before, after, known)
        undefined = np.zeros(len(before), dtype=bool)
        for feature, value in values.items():
            after[:, feature] = value
            undefined |= known[:, feature] & ~np.isfinite(value)
        after[undefined] = before[undefined]
        return after

    def value(self, feature: int, stored: float) -> Any:
        """One stored number as the user would write it; None if it is missing."""
        spec = self.features[feature]
        if np.isnan(stored):
            return None
        if spec.levels:
            return spec.levels[int(stored)]
        return int(stored) if spec.kind == "integer" else float(stored)

    def frame(self, rows: Floats) -> pd.DataFrame:
        """Rows in the user's terms: real levels, and whole numbers as nullable integers."""
        columns: dict[str, Any] = {}
        for feature, values in zip(self.features, rows.T, strict=True):
            if feature.levels:
                codes = np.nan_to_num(values, nan=-1).astype(int)
                columns[feature.name] = pd.Categorical.from_codes(codes, pd.Index(feature.levels))
            elif feature.kind == "integer":
                columns[feature.name] = pd.array(values, dtype="Int64")
            else:
                columns[feature.name] = values
        return pd.DataFrame(columns)
