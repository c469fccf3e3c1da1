"""From features as they were read, and the user's rules for them, to a schema."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from abm_recourse.data.features.constraints import DIRECTIONS, LIMITS, LINKS, positions
from abm_recourse.data.features.layout import Layout
from abm_recourse.data.features.links import Link, Ratio, RisesWith, Sum, dependency_order
from abm_recourse.data.features.schema import Feature, Schema
from abm_recourse.data.features.traits import trait
from abm_recourse.settings import InputError, unknown


def constrained(rules: Layout, features: Sequence[Feature], ranked: Iterable[str]) -> Schema:
    """The schema of `features`. `ranked` names the categories whose order means something."""
    ranked = {*ranked, *rules._under("ordered")}
    bare = Schema(tuple(features))
    qualities = [(key, name) for key in ("better", "ages") for name in rules._under(key)]
    for key, name in rules.mentions() + [x for x in qualities if x[1] in bare.names]:
        if key != "immutable":  # a column that is left out cannot change either
            _check_kind(features[bare.index(name, key)], key, name in ranked)
    ruled = [_ruled(rules, replace(f, ranked=f.name in ranked)) for f in features]
    schema = Schema(
        tuple(_titled(rules, ruled)),
        tuple(_links(rules, bare)),
        rules.max_features,
        histories=tuple(_history(bare, *named) for named in rules._under("history").items()),
        history_names=tuple(rules._under("history")),
        orders=tuple(_orders(rules, bare)),
    )
    if not schema.mutable.any():
        key = "immutable" if rules.mutable is None else "mutable"
        raise InputError("no feature is left that a person can change", key)
    return schema


def trait_of(feature: Feature) -> str | None:
    """By its name, or by those of all its one-hot columns."""
    levels = {trait(name) for name in feature.dummies}
    return trait(feature.name) or (levels.pop() if len(levels) == 1 else None)


def _links(rules: Layout, schema: Schema) -> Iterator[Link]:
    for name, (key, named) in rules._links().items():
        at, sources = schema.index(name), tuple(map(schema.index, named))
        whole, entry = schema.features[at].kind == "integer", rules._under(key)[name]
        if key == "ratio":
            yield Ratio(at, sources, whole, *entry[2:])
        elif key == "sums":
            yield Sum(at, sources, whole, tuple(entry.values()))
        else:
            yield RisesWith(at, sources, whole)


def _orders(rules: Layout, schema: Schema) -> Iterator[tuple[int, int]]:
    greater = rules._under("at_most")
    for less in reversed(dependency_order(greater)):
        for more in greater[less]:
            for name in {less, more} & rules._links().keys():
                raise InputError(f"{name!r} follows from other features", "at_most")
            yield schema.index(less), schema.index(more)


def _ruled(rules: Layout, feature: Feature) -> Feature:
    name = feature.name
    changes = {
        key: rules._under(key)[name]
        for key in ("bounds", "step", "max_change", "cost", "ages")
        if name in rules._under(key)
    }
    by_name = rules.protected is None and trait_of(feature)
    changes["protected"] = bool(by_name) or name in rules._under("protected")
    if name in rules._under("better"):
        changes["better"] = 1 if rules._under("better")[name] == "higher" else -1
    for key, direction in DIRECTIONS.items():
        if name in rules._under(key):
            changes["direction"] = direction
    if _is_frozen(rules, name) or (changes["protected"] and not rules.has_rule(name)):
        changes["direction"] = "none"
    if name in rules._under("max_change_per_step"):
        changes["rate"] = rules._under("max_change_per_step")[name]
    if name in rules._under("permitted"):
        found = positions(rules._under("permitted")[name], feature.levels, f"permitted.{name}")
        if not found:
            raise InputError("lists no level; use immutable instead", f"permitted.{name}")
        changes["permitted"] = tuple(feature.levels[at] for at in found)
    if feature.kind != "numeric":
        if changes.get("step", 1) % 1:
            raise InputError("should be whole, as the feature's values are", f"step.{name}")
        if changes.get("max_change", 1) < 1:
            raise InputError("should be at least 1, the smallest change", f"max_change.{name}")
    ruled = replace(feature, **changes)
    if ruled.better and replace(ruled, better=0, ages=0).merit == -ruled.better:
        raise InputError(f"contradicts the only way that {name!r} may change", "better")
    return ruled


def _is_frozen(rules: Layout, name: str) -> bool:
    """For another reason than being under `immutable`."""
    is_past = any(name in columns[1:] for columns in rules._under("history").values())
    unlisted = rules.mutable is not None and name not in rules._under("mutable")
    follows = any(name in rules._under(key) for key in LINKS)
    return is_past or name in rules._under("ages") or (unlisted and not follows)


def _titled(rules: Layout, features: Sequence[Feature]) -> Iterator[Feature]:
    """A level goes by `feature.level`."""
    titles = rules._under("titles")
    names = [*rules.ignore]
    for feature in features:
        levels = {f"{feature.name}.{x}": str(x) for x in feature.levels} if titles else {}
        names += [feature.name, *levels]
        shown = tuple(map(titles.get, levels, levels.values())) if levels.keys() & titles else ()
        yield replace(feature, title=titles.get(feature.name, ""), level_titles=shown)
    for name in sorted({*titles} - {*names}):
        if not name.startswith(tuple(f"{x}." for x in rules.ignore)):
            raise unknown("feature or level", name, names, "titles")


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
    moves = key in ("mutable", "increase_only", "decrease_only", "permitted", *LIMITS)
    if feature.direction == "none" and moves:
        raise InputError(f"{name!r} cannot change: it is constant or an identifier", key)
    if not feature.levels:
        if key in ("ordered", "permitted"):
            raise InputError(f"{name!r} is a number; add it to categorical, or use bounds", key)
    elif key in ("bounds", "step", "at_most", "ages", *LINKS):
        raise InputError(f"{name!r} is a category, and this rule is for numbers", key)
    elif key in ("increase_only", "decrease_only", "better", *LIMITS) and not ranked:
        raise InputError(f"the levels of {name!r} have no order; list them under ordered", key)
