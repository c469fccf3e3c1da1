"""Advice that an applicant would find odd, and the rules that would prevent it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from abm_recourse.arrays import Floats, Mask
from abm_recourse.data.features.constraints import DIRECTIONS, RULES, contradict
from abm_recourse.data.features.schema import Feature, Schema, changed
from abm_recourse.data.source import Data
from abm_recourse.drafting.meanings import KINDS
from abm_recourse.drafting.yardsticks import Yardsticks

_TRIFLE = 0.02  # of a number's spread
_SHARE = 0.01  # of all advice, that a fault must be in to be flagged
_LEAP = 2  # levels of an ordered category; all moves cost the same, so advice aims at the top
_FEWEST = 2  # pieces of advice that it must be in
_NO_ACTIONS = ("ages", "recency", "score", "record")

_OfLevels = Literal["worse_level", "rare_level", "many_levels"]
_OfNumbers = Literal["wrong_way", "against_trend", "beyond_range", "long_move", "trifle"]
Oddness = Literal["trait", "past", "no_action"] | _OfNumbers | _OfLevels


@dataclass(frozen=True, eq=False)
class Flag:
    """One kind of odd advice on one feature."""

    feature: str
    cause: Oddness
    evidence: Any  # what its cause needs to be told, such as the range that is left
    which: Mask  # of the pieces of advice
    key: str  # the rule that prevents it
    value: Any = None  # for a rule that gives each feature one
    others: tuple[str, ...] = ()  # further features that get the rule


def find_flags(schema: Schema, usual: Yardsticks, before: Floats, advised: Floats) -> list[Flag]:
    """What is odd in advice, given as rows.

    A change that nobody can make is always flagged; any other only if it is in enough advice.
    """
    moved = changed(before, advised) & schema.mutable
    impossible = list(_past(schema, usual.newest, moved))
    odd: list[Flag] = []
    for at in np.flatnonzero(moved.any(axis=0)).tolist():
        feature, old, new = schema.features[at], before[:, at], advised[:, at]
        if at in usual.newest:
            continue
        if feature.direction == "any" and (trait := usual.trait(at)):
            impossible.append(Flag(feature.name, "trait", trait, moved[:, at], "immutable"))
        elif feature.direction == "any" and (kind := usual.kind(at)) in _NO_ACTIONS:
            impossible.append(Flag(feature.name, "no_action", kind, moved[:, at], "immutable"))
        elif feature.levels:
            odd += _level_flags(feature, usual, at, old, new)
        else:
            odd += _against(feature, usual, at, new - old)
            odd += _extreme(feature, usual.range(at), old, new)
            odd += _trifling(feature, usual.spread[at], np.abs(new - old))
    enough = max(_FEWEST, _SHARE * len(before))
    return impossible + [flag for flag in odd if flag.which.sum() >= enough]


def _past(schema: Schema, newest: dict[int, int], moved: Mask) -> Iterator[Flag]:
    earlier = [at for at in sorted(newest) if schema.mutable[at]]
    if moved[:, earlier].any():
        first, *others = (schema.names[at] for at in earlier)
        series = list(dict.fromkeys(schema.names[newest[at]] for at in earlier))
        which = np.asarray(moved[:, earlier].any(axis=1))
        yield Flag(first, "past", series, which, "immutable", others=tuple(others))


def _against(feature: Feature, usual: Yardsticks, at: int, change: Floats) -> Iterator[Flag]:
    """Only a meaning gives a direction. By their trend alone, people should borrow more."""
    meaning = KINDS[usual.kind(at) or "named"]
    if merit := feature.better or (meaning.merit if meaning.role != "ages" else 0):
        key = "increase_only" if merit > 0 else "decrease_only"
        rule = key if feature.direction == "any" else "immutable"
        yield Flag(feature.name, "wrong_way", merit, change * merit < 0, rule)
    elif trend := usual.trend(at):
        yield Flag(feature.name, "against_trend", trend, change * trend < 0, "immutable")


def _extreme(
    feature: Feature, usual: tuple[float, float], old: Floats, new: Floats
) -> Iterator[Flag]:
    lowest, highest = feature.bounds or feature.span
    low = max(_rounded(usual[0], math.ceil), lowest)
    high = min(_rounded(usual[1], math.floor), highest)
    if not high - low > feature.step:
        return
    outside = ((new > usual[1]) & (new > old)) | ((new < usual[0]) & (new < old))
    yield Flag(feature.name, "beyond_range", (low, high), outside, "bounds", [low, high])
    leaps = (np.abs(new - old) > (usual[1] - usual[0]) * (1 + 1e-9)) & ~outside
    longest = min(_rounded(high - low, math.floor), feature.max_change)
    yield Flag(feature.name, "long_move", (low, high), leaps, "max_change", longest)


def _trifling(feature: Feature, spread: float, size: Floats) -> Iterator[Flag]:
    least = _TRIFLE * spread
    power = 10.0 ** math.floor(math.log10(least))
    step = next(float(f"{x * power:.1g}") for x in (1, 2, 5, 10) if x * power >= least)
    small = (size > 0) & (size < least)
    if small.any() and not feature.step and step <= feature.max_change:
        yield Flag(feature.name, "trifle", size[small].min(), small, "step", step)


def _level_flags(
    feature: Feature, usual: Yardsticks, at: int, old: Floats, new: Floats
) -> Iterator[Flag]:
    moved = changed(old, new)
    own, told = (np.nan_to_num(levels).astype(int) for levels in (old, new))
    unfit: dict[Oddness, Mask] = {
        "worse_level": usual.worse_levels(at)[own, told],
        "rare_level": usual.rare_levels(at)[told],
    }
    for cause, odd in unfit.items():
        barred = [feature.levels[level] for level in np.unique(told[moved & odd])]
        rest = [level for level in feature.permitted or feature.levels if level not in barred]
        yield Flag(feature.name, cause, barred, moved & odd, "permitted", rest)
    if feature.ranked:
        leaps = np.abs(new - old) > _LEAP
        yield Flag(feature.name, "many_levels", _LEAP, leaps, "max_change", _LEAP)


def _rounded(value: float, way: Any) -> float:
    """To three figures, by `math.floor` or `math.ceil`."""
    if not value:
        return 0.0
    unit = 10.0 ** (math.floor(math.log10(abs(value))) - 2)
    return float(f"{way(round(value / unit, 6)) * unit:.3g}")


def remedied(data: Data, flags: list[Flag]) -> Data:
    """`data` with each flag's rule, in place of any rule that it contradicts."""
    data = data.resolved()
    # A rule without values, such as immutable, is held like the others, with None for each name.
    rules = {key: _as_dict(getattr(data, key)) for key in RULES}
    for flag in sorted(flags, key=lambda flag: flag.key == "immutable"):
        key, value = flag.key, flag.value
        if key == "permitted":  # two flags may each bar some levels
            earlier = [x.value for x in flags if (x.feature, x.key) == (flag.feature, key)]
            value = [level for level in value if all(level in levels for levels in earlier)]
            key, value = (key, value) if value else ("immutable", None)
        for name in (flag.feature, *flag.others):
            for rival in (x for x in RULES if x != key and contradict(key, x)):
                rules[rival].pop(name, None)
            rules[key][name] = value
    settings = {key: getattr(data, key) for key in data.model_fields_set}
    if data.mutable is not None:
        frozen, rules["immutable"] = rules["immutable"], {}
        settings["mutable"] = [name for name in data.mutable if name not in frozen]
    for key, values in rules.items():
        if values != _as_dict(getattr(data, key)):
            settings[key] = list(values) if key in DIRECTIONS else values
    return Data(**settings)


def _as_dict(rule: Any) -> dict[str, Any]:
    return dict(rule) if isinstance(rule, dict) else dict.fromkeys(rule or ())
