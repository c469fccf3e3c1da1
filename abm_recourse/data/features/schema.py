"""Features, the rules for changing them, and the one place that applies those rules.

A *row* is one person's features in the user's units, as float64. A category is stored as the
position of its level, and a missing value as NaN. A special code is stored as it is, so arithmetic
on rows goes through `Schema.known` or `Schema.without_codes`.
"""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from abm_recourse.arrays import Floats, Ints, Mask
from abm_recourse.data.causes.carrying import Causes
from abm_recourse.data.features import orders
from abm_recourse.data.features.links import Link, consequences
from abm_recourse.data.features.reach import Rules, beside, project, reaches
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
    rate: float = np.inf  # the largest change in one step
    permitted: tuple[Hashable, ...] | None = None  # the levels that one may move to
    cost: float = 1.0
    ranked: bool = False  # whether the order of its levels means something
    codes: tuple[float, ...] = ()  # stored values that nobody moves from or to; `span` omits them
    # Of a category that came one-hot: its columns, each named like its level, and their type.
    dummies: tuple[str, ...] = ()
    dummy_type: type[int] | type[bool] = int
    title: str = ""  # what readers are shown, if not its name
    level_titles: tuple[str, ...] = ()  # likewise for each level, if any has one
    protected: bool = False  # a trait, which no built-in classifier reads
    better: int = 0  # 1 if more of it is declared to be better, and -1 if less
    ages: float = 0.0  # what time alone adds in a step

    @property
    def merit(self) -> int:
        """1 if a score should rise with it, -1 if it should fall, and 0 if nobody has said."""
        return self.better or {"up": 1, "down": -1}.get(self.direction, int(np.sign(self.ages)))


def changed(before: Floats, after: Floats) -> Mask:
    """Which values rose or fell. One that is missing on either side did neither."""
    return np.asarray((before < after) | (before > after))


def rows_differ(before: Floats, after: Floats) -> Mask:
    """In any way: a value that was filled in, or went missing, counts too."""
    return np.asarray(((before != after) & ~(np.isnan(before) & np.isnan(after))).any(axis=1))


@dataclass(frozen=True)
class Schema:
    features: tuple[Feature, ...]
    links: tuple[Link, ...] = ()  # in dependency order
    max_features: int | None = None  # how many features one piece of advice may change
    column_order: tuple[str, ...] = ()  # of the user's table, if it has one-hot columns
    numbered: tuple[int, ...] = ()  # the names that are integers in the user's table; here, text
    # For each quantity that has a history, its features, newest first; and what each is called.
    histories: tuple[tuple[int, ...], ...] = ()
    history_names: tuple[str, ...] = ()
    causes: Causes | None = None  # unlike `links`, most generators know nothing of them
    # Pairs of which the first never exceeds the second. A chain is listed from its low end.
    orders: tuple[tuple[int, int], ...] = ()

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(feature.name for feature in self.features)

    @cached_property
    def columns(self) -> dict[str, int]:
        """The columns that a user's own code sees, in their order, and the feature behind each."""
        owners = {name: at for at, f in enumerate(self.features) for name in f.dummies or [f.name]}
        return {name: owners[name] for name in self.column_order or owners}

    def index(self, name: str, key: str = "") -> int:
        """A feature's position. The name of a history stands for its newest value."""
        if name in self.history_names:
            return self.histories[self.history_names.index(name)][0]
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
    def protected(self) -> Mask:
        return np.array([feature.protected for feature in self.features])

    @cached_property
    def merits(self) -> Ints:
        """By feature. The older values of a history have the newest one's."""
        merits = np.array([feature.merit for feature in self.features])
        for newest, *older in self.histories:
            merits[older] = merits[newest]
        return merits

    @cached_property
    def rates(self) -> Floats:
        return np.array([feature.rate for feature in self.features])

    @cached_property
    def rules(self) -> Rules:
        count = len(self.features)
        lower, upper, fall, rise, step = np.zeros((5, count))
        permitted = np.zeros((count, max(len(f.levels) for f in self.features)), dtype=bool)
        codes = np.full((count, max(len(f.codes) for f in self.features)), np.nan)
        for i, feature in enumerate(self.features):
            lower[i], upper[i] = feature.bounds or feature.span
            codes[i, : len(feature.codes)] = sorted(feature.codes)
            if feature.levels:
                allowed = feature.levels if feature.permitted is None else feature.permitted
                permitted[i, : len(feature.levels)] = [x in allowed for x in feature.levels]
                permitted[i, np.array(feature.codes, dtype=int)] = False
                positions = np.flatnonzero(permitted[i])
                lower[i], upper[i] = positions.min(initial=10**6), positions.max(initial=-1)
            if self.mutable[i]:
                fall[i] = 0 if feature.direction == "up" else feature.max_change
                rise[i] = 0 if feature.direction == "down" else feature.max_change
            step[i] = feature.step or float(feature.kind != "numeric")
        levels = np.array([len(f.levels) * (f.kind == "categorical") for f in self.features])
        most = min(self.max_features or count, count)
        return Rules(lower, upper, fall, rise, step, codes, levels, permitted, most)

    @cached_property
    def coded(self) -> tuple[int, ...]:
        """The numbers that have special codes. In a category, a code is a level like the others."""
        return tuple(at for at, f in enumerate(self.features) if f.codes and not f.levels)

    def known(self, rows: Floats) -> Mask:
        """Which values are neither missing nor a special code."""
        known = ~np.isnan(rows)
        for at, feature in enumerate(self.features):
            for code in feature.codes:
                known[..., at] &= rows[..., at] != code
        return known

    def without_codes(self, rows: Floats) -> Floats:
        """Rows to do arithmetic on, in which a number's special codes are missing."""
        return np.where(self.known(rows) | ~self.numeric, rows, np.nan) if self.coded else rows

    def spare_codes(self, before: Floats, after: Floats) -> Floats:
        """`after`, but that whoever had a code keeps it, and whoever lands on one goes past it."""
        if not self.coded:
            return after
        after = np.where(self.known(before), after, before)
        for at in self.coded:
            old, new = np.broadcast_to(before, after.shape)[..., at], after[..., at]
            codes, step = sorted(self.features[at].codes), self.rules.step[at]
            for code in codes:
                new[(new == code) & (new > old)] = beside(code, step, 1.0)
            for code in reversed(codes):
                new[(new == code) & (new < old)] = beside(code, step, -1.0)
        return after

    def box(self, rows: Floats) -> tuple[Floats, Floats]:
        """The lowest and highest value that each person may give each feature."""
        low, high = reaches(self.rules, np.ascontiguousarray(rows))
        if self.orders:
            orders.narrow(self.orders, self.without_codes(rows), low, high)
        return low, high

    def in_order(self, before: Floats, after: Floats) -> Floats:
        """`after`, where a count that has passed another stops there, or takes that along."""
        if not self.orders:
            return after
        before = np.ascontiguousarray(before)
        moved = orders.dragged(self.orders, self.without_codes(before), after, *self.box(before))
        return project(self.rules, before, np.ascontiguousarray(moved))

    def enforce(self, before: Floats, wanted: Floats, scale: Floats | None = None) -> Floats:
        """The rows nearest to `wanted` that break no rule on the way from `before`.

        Past `max_features`, the largest changes, in units of `scale`, are the ones kept.
        """
        before = np.ascontiguousarray(before, dtype=float)
        if self.coded:  # no amount is nearest to "no record", so a wish for that is no wish
            outside = (wanted < self.rules.lower) | (wanted > self.rules.upper)
            wanted = np.where(outside, self.without_codes(wanted), wanted)
        after = project(self.rules, before, np.ascontiguousarray(wanted, dtype=float))
        after = self.spare_codes(before, self.in_order(before, after))
        if self.rules.max_features < len(self.features):
            size = np.abs(after - before) / (1.0 if scale is None else scale)
            size = np.where(self.numeric, np.nan_to_num(size), changed(before, after))
            rank = np.argsort(-size, axis=1, kind="stable").argsort(axis=1)
            after = np.where(rank < self.rules.max_features, after, before)
        if self.orders:  # a step, or the limit on features, may have left no way to keep them
            broken = orders.broken(self.orders, self.without_codes(before), after)
            after[broken] = before[broken]
        return self.follow(before, after)

    def follow(self, before: Floats, after: Floats) -> Floats:
        """Bring linked features up to date, in place.

        A move is undone if it leaves one undefined, as a ratio may be, or on a special code.
        """
        if not self.links:
            return after
        known = self.known(before)
        with np.errstate(divide="ignore", invalid="ignore"):
            values = consequences(self.links, before, after, known)
        undefined = np.zeros(len(before), dtype=bool)
        for feature, value in values.items():
            after[:, feature] = value
            undefined |= known[:, feature] & ~np.isfinite(value)
            undefined |= known[:, feature] & np.isin(value, self.features[feature].codes)
        after[undefined] = before[undefined]
        return after

    @property
    def has_side_effects(self) -> bool:
        return self.causes is not None and bool(self.causes.children)

    def can_slip(self, before: Floats, action: Floats) -> Mask:
        """Where an imprecise action may err. A slip would set a child that was meant to follow."""
        follows = np.zeros(len(self.features), dtype=bool)
        follows[[link.feature for link in self.causes.children] if self.causes else []] = True
        return changed(before, action) | ~follows

    def nodes(self, rows: Floats, labels: Ints | None = None) -> Floats:
        """Rows as the causes read them: a typical value for any that is missing, then the label.

        Without `labels`, everyone's is the unfavourable one.
        """
        assert self.causes is not None
        last = np.full(len(rows), np.nan) if labels is None else labels
        nodes = np.column_stack([self.without_codes(rows), last])
        return np.where(np.isnan(nodes), self.causes.typical, nodes)

    def carry_out(
        self,
        before: Floats,
        action: Floats,
        acted: Mask | None = None,
        labels: tuple[Ints, Ints] | tuple[None, None] = (None, None),
        dither: Floats | None = None,
    ) -> Floats:
        """The rows that result from an action, with all its side effects.

        Args:
            action: `before`, with new values for the features that people act on.
            acted: Which features the action sets; by default, those that it changes.
            labels: Before and after, for the target's children.
            dither: From -0.5 to 0.5 for each person, so that whole numbers follow on average.
        """
        if not self.has_side_effects:
            return action
        assert self.causes is not None
        acted = changed(before, action) & self.mutable if acted is None else acted
        known = self.known(before)
        with np.errstate(divide="ignore", invalid="ignore"):
            values = consequences(
                self.causes.links,
                self.nodes(before, labels[0]),
                self.nodes(action, labels[1]),
                known,
                acted=acted,
                dither=dither,
            )
        after = action.copy()
        for feature, value in values.items():
            np.copyto(after[:, feature], value, where=known[:, feature] & np.isfinite(value))
        return self.spare_codes(before, after)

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

    def frame_with_dummies(self, rows: Floats) -> pd.DataFrame:
        """`frame`, and then the columns of the categories that came one-hot."""
        frame, columns = self.frame(rows), {}
        for name, values in self.dummies(rows).items():
            is_flag = self.features[self.columns[name]].dummy_type is bool
            columns[name] = pd.Series(values).astype("boolean" if is_flag else "Int64")
        return pd.DataFrame({**frame, **columns}) if columns else frame

    def dummies(self, rows: Floats) -> dict[str, Floats]:
        """Each one-hot column of the user's table, as 0, 1 or NaN."""
        columns = {}
        for name, at in self.columns.items():
            if self.features[at].dummies:
                is_set = np.array([level == name for level in self.features[at].levels] + [np.nan])
                columns[name] = is_set[np.nan_to_num(rows[:, at], nan=-1).astype(int)]
        return columns
