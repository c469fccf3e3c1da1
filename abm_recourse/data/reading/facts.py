"""What holds in every row of a user's table also holds in advice, unless its key is set."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, TypeVar

import pandas as pd

from abm_recourse.data.dataset import Dataset
from abm_recourse.data.features.applying import trait_of
from abm_recourse.data.features.constraints import RULES
from abm_recourse.data.features.layout import Layout
from abm_recourse.data.features.schema import Schema
from abm_recourse.data.inline import inline
from abm_recourse.data.notes import Note
from abm_recourse.data.reading.codes import likely_codes
from abm_recourse.data.reading.columns import check_table
from abm_recourse.data.reading.one_hot_sets import likely_one_hot
from abm_recourse.data.reading.relations import Relation, find_orders, find_relations
from abm_recourse.data.reading.table import understand
from abm_recourse.settings import InputError

AnyLayout = TypeVar("AnyLayout", bound=Layout)
_FOR_GROUPS = ("immutable", "mutable", "protected")  # these may name a one-hot set by its columns


def with_facts(table: pd.DataFrame, given: Layout, keep_numbers: bool = False) -> Dataset:
    """`understand`, with the one-hot sets, codes and relations that the table shows, and notes."""
    check_table(table)
    layout = with_one_hot(table, given)
    dataset = understand(table, layout, keep_numbers)
    if layout.codes is None and (codes := _codes(table, dataset.schema)):
        layout = layout.updated({"codes": codes})
        dataset = understand(table, layout, keep_numbers)
    relations = _kept(find_relations(dataset, layout), dataset.schema, layout)
    rules: dict[str, Any] = {}
    for relation in relations:
        rules.setdefault(relation.key, {})[relation.feature] = relation.entry
    if layout.at_most is None and (orders := find_orders(dataset, {x.feature for x in relations})):
        rules["at_most"] = orders
    if rules:
        layout = layout.updated(rules)
        dataset = understand(table, layout, keep_numbers)
    notes = _notes(given, layout, dataset.schema, relations)
    return replace(dataset, notes=(*dataset.notes, *notes))


def with_one_hot(table: pd.DataFrame, layout: AnyLayout) -> AnyLayout:
    """To freeze one column of a set freezes the set. Any other rule on a column is ambiguous."""
    if layout.one_hot is not None:
        return layout
    aside = [layout.target, *layout.ignore, *layout.bookkeeping.values()]
    aside += [name for columns in (layout.history or {}).values() for name in columns]
    sets = likely_one_hot(table, aside)
    owners = {member: name for name, members in sets.items() for member in members}
    for key, name in layout._named():
        if name in owners and key not in (*_FOR_GROUPS, "group"):
            raise InputError(
                f"{name!r} is a level of a one-hot set, and {key} names it alone. Give that rule "
                f"for {owners[name]!r}, and add under [data]:\none_hot = {inline(sets)}\n"
                "Or let advice break the set, with one_hot = {}",
                "one_hot",
            )
    changes: dict[str, Any] = {"one_hot": sets}
    for key in (key for key in _FOR_GROUPS if getattr(layout, key)):
        changes[key] = list(dict.fromkeys(owners.get(x, x) for x in getattr(layout, key)))
    return layout.updated(changes) if sets else layout


def _codes(table: pd.DataFrame, schema: Schema) -> dict[str, list[int | float]]:
    """Those that lie outside the user's bounds. Any other might be an amount, so it is refused."""
    numbers = [f for f in schema.features if not f.levels]
    codes = {f.name: found for f in numbers if (found := likely_codes(table[f.name]))}
    for feature in (f for f in numbers if f.name in codes):
        bounds = feature.bounds
        if not bounds or any(bounds[0] <= code <= bounds[1] for code in codes[feature.name]):
            raise InputError(
                'some numbers seem to stand for "no record", "never" or the like. If they do, add '
                f"under [data]:\ncodes = {inline(codes)}\nIf they are amounts, add codes = {{}}",
                "codes",
            )
    return codes


def _kept(found: Iterator[list[Relation]], schema: Schema, layout: Layout) -> list[Relation]:
    """Each relation that advice could break, solved for a feature that has no rule of its own."""
    moving = {name for name, free in zip(schema.names, schema.mutable, strict=True) if free}
    sources = {name: {*named} for name, (_, named) in layout._links().items()}
    moving |= {name for name in sources if _ancestors(name, sources) & moving}
    kept, waiting = [], list(found)
    while ready := [ways for ways in waiting if moving & {ways[0].feature, *ways[0].sources}]:
        waiting.remove(ways := ready[0])
        # Neither a feature that already follows, nor a circle: the others then imply this one.
        ways = [x for x in ways if x.feature not in sources]
        ways = [x for x in ways if not any(x.feature in _ancestors(y, sources) for y in x.sources)]
        free = [x for x in ways if not layout.has_rule(x.feature)]
        if ways and not free:
            raise _contradicted(ways[0], layout)
        for relation in free[:1]:
            kept.append(relation)
            sources[relation.feature] = {*relation.sources}
            moving.add(relation.feature)
    return kept


def _ancestors(name: str, sources: dict[str, set[str]]) -> set[str]:
    own = sources.get(name, set())
    return own.union(*(_ancestors(source, sources) for source in own))


def _contradicted(relation: Relation, layout: Layout) -> InputError:
    name, key = relation.feature, relation.key
    rules = " and ".join(x for x in ("mutable", "ages", *RULES) if name in layout._under(x))
    return InputError(
        f"{name!r} {relation.told} in every row, so it can have no rule of its own. Take it out of "
        f"{rules}, and it will follow. Or let advice break this, by adding under [data]:\n"
        f"{key} = {{}}",
        key,
    )


def _notes(given: Layout, layout: Layout, schema: Schema, found: list[Relation]) -> Iterator[Note]:
    for relation in found:
        yield Note(relation.key, relation.feature, f"{relation.told} in every row, and in advice")
    for less, greater in (layout.at_most or {}).items() if given.at_most is None else ():
        others = " or ".join(map(repr, greater))
        yield Note("at_most", less, f"never exceeds {others}, in the data or in advice")
    for feature in schema.features:
        if feature.dummies and given.one_hot is None:
            yield Note("one_hot", feature.name, f"joins {len(feature.dummies)} one-hot columns")
        if feature.codes and given.codes is None:
            yield Note("codes", feature.name, "has special codes outside its bounds")
        if feature.protected and given.protected is None:
            remedy = "Set data.protected to overrule that"
            message = f"looks like {trait_of(feature)}, so no built-in classifier reads it"
            yield Note("protected", feature.name, f"{message}. {remedy}")
