"""One role for each feature, and the rules that go with it. What is not recognised is fixed."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

import numpy as np

from abm_recourse.arrays import Floats
from abm_recourse.data.features.applying import trait_of
from abm_recourse.data.features.schema import Feature
from abm_recourse.drafting.meanings import KINDS, by_name, monthly_ageing, spelt_out, whole_of
from abm_recourse.drafting.yardsticks import Yardsticks

_MOST_FEATURES = 3  # in one piece of advice
_FEWEST_VALUES = 8  # of something that ages. Fewer are bands


class Role(NamedTuple):
    name: Literal["action", "ages", "derived", "protected", "fixed", "unused"]
    cause: str  # a kind of `meanings`, or another reason
    detail: str = ""  # such as which trait it is
    merit: int = 0  # 1 if more is better, and -1 if less


def by_meaning(feature: Feature, at: int, usual: Yardsticks) -> Role:
    """A trend never gives a direction. It can only speak against what a name suggests."""
    if feature.protected:
        return Role("protected", "trait", trait_of(feature) or "")
    kind, (named, _) = usual.kind(at), by_name(feature.name)
    coded = all(re.fullmatch(r"[A-Z]?\d+", str(level)) for level in feature.levels)
    if named == "code" and coded and feature.levels != (0, 1):
        return Role("unused", "code")
    if kind is None or not KINDS[kind].merit:
        if usual.says_nothing(at):  # with no direction, trees would find reasons in its noise
            return Role("unused", "no_bearing")
        cause = "named" if kind or feature.levels else "misfit"
        return Role("fixed", cause if named else "unknown")
    meaning, values = KINDS[kind], usual.values(at)
    merit = int(np.sign(monthly_ageing(feature.name, values))) if kind == "ages" else meaning.merit
    # Larger loans go to better borrowers, and yet nobody is safer for borrowing more.
    if kind != "amount" and usual.trend(at) == -merit:
        return Role("unused", "contradicted")
    if meaning.unit == "share" and np.mean(values > 10 * whole_of(values)) > 0.01:
        return Role("unused", "mixed_units")
    if kind == "ages" and len(np.unique(values)) < _FEWEST_VALUES:
        return Role("fixed", "named", merit=merit)
    return Role(meaning.role, kind, merit=merit)


def rules_for(
    roles: Mapping[str, Role], features: Mapping[str, tuple[Feature, Floats]]
) -> dict[str, Any]:
    """Keys of `Data`. `features` has each one's known values too."""
    actions = [name for name in features if roles[name].name == "action"]
    rules: dict[str, Any] = {
        "protected": [name for name in features if roles[name].name == "protected"],
        "mutable": actions,
        "increase_only": [name for name in actions if roles[name].merit > 0],
        "decrease_only": [name for name in actions if roles[name].merit < 0],
        "max_features": _MOST_FEATURES,
    }
    for name, (feature, values) in features.items():
        role, own = roles[name], {}
        if role.name == "action" and not feature.levels:
            own = _limits(feature, values, role.cause)
        elif role.name == "ages":
            own = {"ages": monthly_ageing(name, values)}
        elif role.name != "action" and role.merit:
            own = {"better": "higher" if role.merit > 0 else "lower"}
        for key, value in own.items():
            rules.setdefault(key, {})[name] = value
    return rules


def _limits(feature: Feature, values: Floats, kind: str) -> dict[str, Any]:
    """How fast, in what steps and how far a person can change it."""
    low, high = feature.span
    if kind not in KINDS or KINDS[kind].role != "action":  # the user has asked for it
        return {"max_change_per_step": _round(np.ptp(np.quantile(values, [0.1, 0.9])) / 30 or 1)}
    meaning = KINDS[kind]
    limits: dict[str, Any] = {"bounds": [0, high]} if low < 0 < high else {}
    if kind == "hours" and low < (usual := float(np.quantile(values, 0.75))):
        limits["bounds"] = [low, usual]
    if meaning.unit == "count":
        return limits | {"max_change_per_step": meaning.monthly}
    typical = whole_of(values) if meaning.unit == "share" else np.median(values[values > 0])
    step = max(_round(meaning.monthly * typical), float(feature.kind == "integer"))
    if kind != "amount":
        return limits | {"step": step, "max_change_per_step": step}
    if (least := _round(np.quantile(values, 0.1))) < high:
        limits["bounds"] = [least, high]
    most = max(_round(typical), step)
    return limits | {"step": step, "max_change": most, "max_change_per_step": most}


def _round(value: Any) -> float:
    return float(f"{value:.1g}")


def titles_for(
    roles: Mapping[str, Role], features: Mapping[str, tuple[Feature, Floats]]
) -> dict[str, str]:
    """The vocabulary's, or else the name spelt out. No two features get the same."""
    titles = {
        name: _with_unit(by_name(name)[1] or spelt_out(name), name, values, roles[name].cause)
        for name, (_, values) in features.items()
        if roles[name].cause != "past"
    }
    for plainer in (spelt_out, str):
        uses = Counter(titles.values())
        titles |= {name: plainer(name) for name, title in titles.items() if uses[title] > 1}
    return {name: title for name, title in titles.items() if title != name}


def _with_unit(title: str, name: str, values: Floats, kind: str) -> str:
    if kind in KINDS and KINDS[kind].unit == "share":
        return f"{title} ({'%' if whole_of(values) == 100 else '1 = 100%'})"
    if kind == "ages" and {"days", "months", "years"}.isdisjoint(title.split()):
        return f"{title} in {'years' if monthly_ageing(name, values) < 1 else 'months'}"
    return title
