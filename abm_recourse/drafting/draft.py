"""First settings for a user's file: a role for each column, and the rules that follow."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import pandas as pd

from abm_recourse.classifiers import Classifier, Estimator
from abm_recourse.data import limits
from abm_recourse.data.dataset import Dataset
from abm_recourse.data.features.traits import trait
from abm_recourse.data.reading import one_hot
from abm_recourse.data.reading.codes import likely_codes
from abm_recourse.data.reading.columns import is_number
from abm_recourse.data.reading.facts import with_one_hot
from abm_recourse.data.reading.relations import find_relations
from abm_recourse.data.reading.roles import outcomes
from abm_recourse.data.reading.table import understand
from abm_recourse.data.source import Data, file_table
from abm_recourse.drafting import guesses
from abm_recourse.drafting.doubts import worded
from abm_recourse.drafting.meanings import KINDS, by_name
from abm_recourse.drafting.roles import Role, by_meaning, rules_for, titles_for
from abm_recourse.drafting.unused import unused
from abm_recourse.drafting.yardsticks import Yardsticks
from abm_recourse.settings import InputError, unknown

_AGE_BANDS = [30, 50]


class Draft(NamedTuple):
    data: Data | None  # None if nothing in it is something that a person can do
    table: pd.DataFrame  # the file's columns, with each one-hot set as one
    roles: dict[str, Role]  # of every column but the target


def drafted(
    given: Data, classifier: Classifier | None = None, mutable: Mapping[str, int] | None = None
) -> Draft:
    """`given`, with a guess for whatever it does not say.

    `mutable` replaces our choice of what a person can do. It has 1 for up, -1 for down, or else 0.
    """
    table, _ = file_table(given)
    columns = list(table.columns)
    given.check_names(columns)
    data = with_one_hot(table, given)
    data = data.updated({"unknown_outcomes": bool(table[data.target].isna().any())})
    whole = one_hot.joined(table, data)
    shown = whole[data.joined_names(columns)]
    asked = _by_feature(mutable or {}, data, shown)
    read = _read_by(classifier, data, columns)

    roles = _left_out(shown, data, {*asked, *data.categorical, *data.group_columns}, read)
    data = _with_parts(data, shown, roles, guess_categories=read is None)
    names = [name for name in shown.columns if name not in roles and name != data.target]
    if all(map(trait, names)) and not asked:
        traits = {name: Role("protected", "trait", trait(name) or "") for name in names}
        return Draft(None, shown, roles | traits)

    frozen = data.immutable or ()
    data = data.updated({"immutable": None, "mutable": list(asked) or None})
    dataset = understand(table, data)
    usual = Yardsticks(dataset)
    features = {f.name: (f, usual.values(at)) for at, f in enumerate(dataset.schema.features)}
    roles |= {f.name: by_meaning(f, at, usual) for at, f in enumerate(dataset.schema.features)}
    history = _histories(dataset, usual, {*asked, *(x for x in roles if roles[x].name == "action")})
    for newest, (_, *older) in history.items():
        roles |= dict.fromkeys(older, Role("fixed", "past", newest))
    roles = _as_asked(roles, asked, frozen)
    roles |= _derived(dataset, data, roles)
    for name in features.keys() & ({*given.categorical} if read is None else features.keys()):
        if roles[name].name == "unused":  # the user or their model wants it
            roles[name] = Role("fixed", "named")
    _note_leaks(roles, shown, dataset)

    features = {name: own for name, own in features.items() if roles[name].name != "unused"}
    rules = rules_for(roles, features)
    if not rules["mutable"]:
        return Draft(None, shown, roles)
    rules["titles"] = titles_for(roles, features)
    rules["ignore"] = [name for name in shown if name in roles and name not in features]
    rules["codes"] = {name: x for name, x in (data.codes or {}).items() if name in features}
    levels = [*data.categorical, *(note.column for note in worded(dataset))]
    rules["categorical"] = [name for name in features if name in levels]
    rules["history"] = history or None
    return Draft(data.updated(rules | _groups(data, shown, roles)), shown, roles)


def _by_feature(mutable: Mapping[str, int], data: Data, table: pd.DataFrame) -> dict[str, int]:
    asked = {data.joined_names([name])[0]: way for name, way in mutable.items()}
    for name in asked:
        if name not in table:
            raise unknown("column", name, table, "mutable")
        if name in (data.immutable or ()):
            raise InputError(f"mutable and immutable contradict each other for {name!r}")
    return asked


def _read_by(classifier: Classifier | None, data: Data, columns: list[str]) -> set[str] | None:
    """What a user's model reads. One that keeps no names gets all that could be a feature."""
    if not isinstance(classifier, Estimator):
        return None
    names = classifier.feature_names(columns) or []
    for name in names:
        if name not in columns:
            raise InputError(f"the model reads {name!r}, which the data lacks", "classifier.path")
    return {*data.joined_names(names)}


def _left_out(
    table: pd.DataFrame, data: Data, wanted: set[str], read: set[str] | None
) -> dict[str, Role]:
    labels, _, favourable = outcomes(table, data)
    roles = dict.fromkeys(data.ignore, Role("unused", "ignored"))
    rest = table.drop(columns=[str(data.target), *roles])
    roles |= unused(rest, favourable[labels], labels >= 0, wanted | (read or set()))
    if read:
        unread = (x for x in rest.columns if x not in {*roles, *read, *wanted} and not trait(x))
        return roles | dict.fromkeys(unread, Role("unused", "unread"))
    return roles if read is None else {x: y for x, y in roles.items() if y.cause not in KINDS}


def _with_parts(
    data: Data, table: pd.DataFrame, roles: dict[str, Role], guess_categories: bool
) -> Data:
    """With the identifier, the holdout, coded categories and special codes."""
    used = [name for name in table if name != data.target and name not in roles]
    coded = [name for name in used if guess_categories and guesses.is_coded(table[name])]
    cases = (x for x in roles if x not in data.ignore and guesses.numbers_cases(table[x]))
    parts: dict[str, Any] = {
        "ignore": list(roles),
        "categorical": list(dict.fromkeys([*data.categorical, *coded])),
        "identifier": data.identifier or next(cases, None),
    }
    splits = [name for name, role in roles.items() if role.cause == "holdout"]
    if splits and "holdout" not in data.model_fields_set:
        parts["holdout"] = splits[0]
    if data.codes is None:
        found = {name: _codes(table[name]) for name in used if name not in parts["categorical"]}
        parts["codes"] = {name: codes for name, codes in found.items() if codes}
    return data.updated(parts)


def _codes(column: pd.Series) -> list[int | float]:
    """Nobody is less than no months late, so such values stand for something else."""
    codes = likely_codes(column)
    if by_name(str(column.name))[0] in ("arrears", "inquiries", "record") and is_number(column):
        negative = column[column < 0].dropna().unique().tolist()
        codes += negative if len(negative) <= 3 else []
    return sorted({*codes})


def _histories(dataset: Dataset, usual: Yardsticks, actions: set[str]) -> dict[str, list[str]]:
    """The series whose newest value a person can change, under that column's name."""
    names, found = dataset.schema.names, {}
    for newest in dict.fromkeys(usual.newest.values()):
        older = [at for at in usual.newest if usual.newest[at] == newest]
        if names[newest] in actions:
            older.sort(key=lambda at: abs(at - newest))
            found[names[newest]] = [names[at] for at in (newest, *older)]
    return found


def _as_asked(
    roles: dict[str, Role], mutable: Mapping[str, int], frozen: Collection[str]
) -> dict[str, Role]:
    changed = {}
    for name, role in roles.items():
        if name in mutable:
            cause = role.cause if role.name == "action" else "asked"
            changed[name] = Role("action", cause, merit=mutable[name] or role.merit)
        elif role.name == "action" and (mutable or name in frozen):
            changed[name] = Role("fixed", "frozen", merit=role.merit)
    return roles | changed


def _derived(dataset: Dataset, data: Data, roles: Mapping[str, Role]) -> dict[str, Role]:
    """Those that follow from something that a person can do. A fixed copy is no feature."""
    moving = {name for name, role in roles.items() if role.name == "action"}
    found: dict[str, Role] = {}
    for ways in find_relations(dataset, data):
        members = [ways[0].feature, *ways[0].sources]
        if any(roles[name].cause == "past" for name in members):
            continue
        ways = [way for way in ways if way.feature not in found]
        way = next((x for x in ways if x.feature not in moving), ways[0] if ways else None)
        if way and moving & {*members}:
            needed = [x for x in way.sources if found.get(x, roles[x]).name == "unused"]
            found |= dict.fromkeys(needed, Role("fixed", "named"))
            found[way.feature] = Role("derived", "follows", way.told, roles[way.feature].merit)
            moving.add(way.feature)
        elif way and len(members) == 2 and roles[way.feature].name != "protected":
            found[way.feature] = Role("unused", "copy", way.sources[0])
    return found


def _note_leaks(roles: dict[str, Role], table: pd.DataFrame, dataset: Dataset) -> None:
    known = dataset.has_outcome
    favoured = dataset.favourable[dataset.people.labels][known]
    for name, role in roles.items():
        if role.cause == "unknown" and guesses.settles(table[name][known], favoured):
            roles[name] = role._replace(cause="settles")


def _groups(data: Data, table: pd.DataFrame, roles: Mapping[str, Role]) -> dict[str, Any]:
    """Results are also given by sex, or failing that by race, or else by age."""
    for wanted in ("sex", "race", "age") if data.group is None else ():
        for name in (x for x, role in roles.items() if role[1:3] == ("trait", wanted)):
            column = table[name]
            if wanted != "age" and column.nunique() <= limits.MAX_GROUPS:
                return {"group": name}
            years = is_number(column) and 18 <= column.median() <= 70
            if wanted == "age" and years:
                return {"group": name, "bands": {name: _AGE_BANDS}}
    return {}
