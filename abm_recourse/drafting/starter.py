"""A first scenario file for a user's data, and what was understood of each column."""

import os
from collections.abc import Mapping
from itertools import permutations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from abm_recourse.arrays import Mask
from abm_recourse.data import limits
from abm_recourse.data.dataset import Dataset
from abm_recourse.data.features.constraints import spelling
from abm_recourse.data.inline import inline
from abm_recourse.data.reading import one_hot
from abm_recourse.data.reading.columns import oddity, stray
from abm_recourse.data.source import Data, file_table
from abm_recourse.drafting import guesses
from abm_recourse.drafting.codes import likely_codes
from abm_recourse.drafting.doubts import is_ratio

_SETTLES = "all but settles the target; if it was recorded after the outcome, ignore it"
_REPEATS = "all but repeats the target, so it was probably recorded after the outcome"
_CODES = 'Numbers that seem to be no amounts, but to stand for "no record", "never" or the like.'
_ONE_HOT = "Columns that seem to be the levels of one category, and so change together."
_FOR_TREES = '# classifier = "boosting"  # boosted trees, in place of a small neural network'


def starter(
    path: str | os.PathLike[str],
    target: str,
    favourable: Any,
    scenario_path: str | os.PathLike[str],
    classifier: str | None = None,
    **options: Any,
) -> tuple[pd.DataFrame, str]:
    """A table of the file's columns, and the text of a scenario to be saved at `scenario_path`.

    The table's `attrs["warnings"]` has what the user should read besides.
    `classifier` is a kind, if it is not the default.
    `options` are further keys of `Data`, such as `decimal` or `categorical`.
    """
    options = {key: value for key, value in options.items() if value is not None}
    given = Data(path=Path(path), target=target, favourable=favourable, **options)
    table, _ = file_table(given)
    given.check_names(list(table.columns))
    given = _with_one_hot(given, table)
    table = one_hot.joined(table, given)[given.joined_names(list(table.columns))]
    good = {spelling(label) for label in given.favourable or ()}
    labels = [label for label in table[target].dropna().unique() if spelling(label) in good]
    favoured = table[target].isin(labels).to_numpy(dtype=bool)
    ignore = dict.fromkeys(given.ignore, "left out on request") | _useless(table, given, favoured)
    splits = [x for x in table.columns.drop([target, *ignore]) if guesses.marks_test_set(table[x])]
    if splits and "holdout" not in options:
        given = given.updated({"holdout": splits[0]})
        ignore[splits[0]] = "says who is held out"
    traits = {
        name: trait
        for name in table.columns.drop([target, *ignore])
        if (trait := guesses.trait(table[name]))
    }
    frozen = {
        name: f"looks like {trait}: never advised, but still an input of the model"
        for name, trait in traits.items()
    }
    frozen = dict.fromkeys(given.immutable or (), "frozen on request") | frozen
    sexes = (x for x in traits if traits[x] == "sex" and table[x].nunique() <= limits.MAX_GROUPS)
    group = given.group or next(sexes, None)

    settled = {target, *ignore, *given.categorical, *(name for _, name in given.mentions())}
    coded = [
        name for name in table.columns if name not in settled and guesses.is_coded(table[name])
    ]

    data = given.updated({"ignore": list(ignore), "immutable": list(frozen), "group": group})
    data = data.updated({"categorical": [*given.categorical, *coded]})
    cases = (x for x in ignore if x not in given.ignore and guesses.numbers_cases(table[x]))
    data = data.updated({"identifier": given.identifier or next(cases, None)})
    used = table.columns.drop([target, *ignore])
    if given.codes is None:
        found = {name: likely_codes(table[name]) for name in used if name not in data.categorical}
        data = data.updated({"codes": {name: codes for name, codes in found.items() if codes}})
    dataset = data.build()
    reasons = {name: _SETTLES for name in used if guesses.settles(table[name], favoured)}
    reasons |= dict.fromkeys(given.categorical, "a category on request")
    reasons |= dict.fromkeys(coded, "looks like a code, so it is a category") | ignore | frozen
    summary = pd.DataFrame(_describe(table[name], data, dataset, reasons) for name in table)
    summary.attrs["warnings"] = [note for note in dataset.notes if note[0] not in "'\""]
    if traits:
        summary.attrs["warnings"].append(
            f"The model still decides by {', '.join(map(repr, traits))}: frozen only means that "
            "nobody is advised to change it. To keep a trait from the model, move it to ignore."
        )
    # Resolved first, since ".." from a linked folder leads somewhere else.
    folder = Path(scenario_path).resolve().parent
    relative = Path(os.path.relpath(Path(path).expanduser().resolve(), folder)).as_posix()
    return summary, _scenario(data, dataset, relative, reasons, classifier)


def _with_one_hot(given: Data, table: pd.DataFrame) -> Data:
    """`given`, with the likely one-hot groups. To freeze one of its columns freezes a group."""
    if given.one_hot is not None:
        return given
    ruled = [name for key, name in given.mentions() if key != "immutable"]
    settled = [given.target, *given.ignore, *given.categorical, *(given.codes or ()), *ruled]
    groups = one_hot.likely_one_hot(table, settled)
    owners = {member: name for name, members in groups.items() for member in members}
    frozen = [owners.get(name, name) for name in given.immutable or ()]
    return given.updated({"one_hot": groups, "immutable": frozen})


def _useless(table: pd.DataFrame, given: Data, favoured: Mask) -> dict[str, str]:
    """The columns to leave out, each with its reason."""
    ruled = {name for _, name in given.mentions()}
    useless, leaks = {}, {}
    names = table.columns.drop([given.target, *given.ignore])
    for name in names:
        column = table[name]
        odd = oddity(column)
        if name in given.categorical or odd in ("constant", "empty"):
            continue
        if odd:
            useless[name] = f"is {odd}"
        elif problem := stray(column):
            useless[name] = f"{problem}; to use it, set missing or categorical"
        elif column.dtype == "string" and column.nunique() > limits.MAX_LEVELS:
            useless[name] = f"has more than {limits.MAX_LEVELS:,} levels"
        elif name in ruled:
            continue
        elif kind := guesses.bookkeeping(column):
            useless[name] = f"looks like {kind}"
        elif guesses.repeats(column, favoured):
            leaks[name] = _REPEATS
    # In invented data, every feature may settle the outcome.
    rest = (table[name] for name in names.drop([*useless, *leaks]))
    others = any(not guesses.trait(column) and not oddity(column) for column in rest)
    return useless | leaks if others else useless


def _favoured(dataset: Dataset) -> list[Any]:
    return [dataset.classes[at] for at in np.flatnonzero(dataset.favourable)]


def _some(values: Any) -> str:
    return ", ".join(map(str, values[:5])) + (f", ... ({len(values)})" if len(values) > 5 else "")


def _describe(
    column: pd.Series, data: Data, dataset: Dataset, reasons: dict[str, str]
) -> dict[str, Any]:
    name = str(column.name)
    notes = [reasons[name]] if name in reasons else []
    own = [note for note in dataset.notes if note.startswith(f"{name!r} ")]
    notes += [note.removeprefix(f"{name!r} ").rstrip(".") for note in own]
    if name == data.group:
        notes.append("results are also given by this group")
    if name == data.identifier:
        notes.append("names people in the results")
    if name == data.target:
        kind, values, rule = "target", _some(dataset.classes), ""
        notes.append(f"favourable: {_some(_favoured(dataset))}")
    elif name in dataset.schema.names:
        feature = dataset.schema.features[dataset.schema.index(name)]
        kind, rule = feature.kind, "frozen" if feature.direction == "none" else "may change"
        values = _some(feature.levels) or "{:.7g} to {:.7g}".format(*feature.span)
        if feature.dummies:
            notes.append(f"stands for {len(feature.dummies)} one-hot columns")
        if codes := (data.codes or {}).get(name):
            notes.append(f"special codes: {_some(codes)}")
    else:
        kind, values, rule = "unused", "", "left out"
    described = {"column": name, "kind": kind, "values": values}
    return described | {"missing": int(column.isna().sum()), "rule": rule, "note": "; ".join(notes)}


def _explained(key: str, names: Any, reasons: dict[str, str]) -> list[str]:
    entries = [f"    {inline(name)},  # {reasons[name]}" for name in names]
    return [f"{key} = [", *entries, "]"] if entries else [f"{key} = []"]


def _lists(key: str, lists: Mapping[str, Any] | None, heading: str) -> list[str]:
    """A line for each entry, so that a wrong guess is easy to delete."""
    entries = [f"{key}.{inline(name)} = {inline(values)}" for name, values in (lists or {}).items()]
    return [f"# {heading}", *entries, ""] if entries else []


def _ratio(dataset: Dataset) -> dict[str, list[str]]:
    """A feature that is the ratio of two others, if one is found among the first few numbers."""
    schema, rows = dataset.schema, dataset.schema.without_codes(dataset.people.rows[:200])
    varied = [at for at in np.flatnonzero(schema.numeric) if len(set(rows[:, at])) > 20][:12]
    # If a = b / c, then c = b / a too. The ratio is likelier the one with the smaller values.
    varied.sort(key=lambda at: np.abs(schema.features[at].span).max())
    for own, *sources in permutations(varied, 3):
        values = rows[:, [own, *sources]]
        values = values[(np.abs(values) > 0).all(axis=1)]
        if schema.mutable[own] and len(set(values[:, 0])) > 10 and is_ratio(*values.T):
            return {schema.names[own]: [schema.names[at] for at in sources]}
    return {}


def _examples(dataset: Dataset, categorical: tuple[str, ...]) -> list[str]:
    """Rules to uncomment, written for the user's own columns."""
    ratio = _ratio(dataset)
    features = [dataset.schema.features[at] for at in np.flatnonzero(dataset.schema.mutable)]
    features = [f for f in features if f.name not in ratio] or features
    features.sort(key=lambda feature: feature.name in categorical)
    rules: dict[str, Any] = {"ratio": ratio} if ratio else {}
    for feature in [f for f in features if not f.levels][:1]:
        name, (low, high) = feature.name, feature.span
        rules["increase_only"] = [name]
        rules["bounds"] = {name: [low, high]}
        rules["max_change"] = {name: max(1, round((high - low) / 10))}
        rules["max_change_per_step"] = {name: float(f"{(high - low) / 100 or 1:.1g}")}
    for feature in [f for f in features if 2 < len(f.levels) <= 8][:1]:
        rules["ordered"] = {feature.name: feature.levels}
    rules |= {"cost": {features[0].name: 2}, "max_features": 3}
    return [f"# {key} = {inline(value)}" for key, value in rules.items()]


def _accept_rate(dataset: Dataset) -> float:
    """The share with a good outcome, but such that many are rejected and many accepted."""
    share = dataset.favourable[dataset.people.labels].mean()
    return round(float(np.clip(share, 0.2, 0.8)), 2)


def _scenario(
    data: Data, dataset: Dataset, path: str, reasons: dict[str, str], classifier: str | None
) -> str:
    favoured = _favoured(dataset)
    written: tuple[str, ...]
    written = ("path", "target", "favourable", "ignore", "categorical", "immutable", "group")
    written += ("codes", "one_hot", "identifier")
    others = [key for key, _ in data if key in data.model_fields_set and key not in written]
    examples = [
        line for line in _examples(dataset, data.categorical) if line.split()[1] not in others
    ]
    group = f"group = {inline(data.group)}" if data.group else '# group = "a column"'
    identifier = '# identifier = "a column"'
    if data.identifier:
        identifier = f"identifier = {inline(data.identifier)}"
    lines = [
        "# A first study: what happens as more people act on their advice?",
        "steps = 10",
        '# period = "month"  # what a step is called. Give it rates below, and a horizon',
        "seeds = 5",
        "",
        f"classifier = {inline(classifier)}" if classifier else _FOR_TREES,
        "",
        "[data]",
        f"path = {inline(path)}  # relative to this file",
        f"target = {inline(data.target)}",
        f"favourable = {inline(favoured if len(favoured) > 1 else favoured[0])}",
        *(f"{key} = {inline(getattr(data, key))}" for key in others),
        f"{group}  # results are also given by this column",
        f"{identifier}  # names people in the ledger, the report and letters",
        "",
        "# Columns that the classifier never sees.",
        *_explained("ignore", data.ignore, reasons),
        "",
        "# Categories that are stored as numbers, such as a region's code.",
        *_explained("categorical", data.categorical, reasons),
        "",
        *_lists("codes", data.codes, _CODES),
        *_lists("one_hot", data.one_hot, _ONE_HOT),
        "# Features that advice never changes. These were chosen by name, so check the list.",
        "# The classifier still decides by them. To keep one from it, move that to ignore.",
        *_explained("immutable", data.immutable, reasons),
        "",
        "# Every other feature may take any value within the range of the data. To limit that:",
        *examples,
        "# Further rules are decrease_only, step and permitted.",
        "",
        "[institution]",
        f"accept_rate = {_accept_rate(dataset)}  # for a fixed cut-off, set threshold instead",
        "# horizon = 12  # with max_change_per_step, the steps that advice may take",
        "",
        "# The share of an advised change that truly improves the outcome. No table shows it:",
        "# [truth]",
        "# real = 0.5",
        "",
        "# For profit and expected loss, in total and by group:",
        "# [money]",
        "# amount = 1000  # at stake in each acceptance at each step: a number, or a column",
        "# gain = 0.01  # the share of it that a good outcome earns",
        "# loss = 0.03  # and that a bad one loses",
        "",
        "[behaviour]",
        "request = 0.2  # the chance, each step, that a rejected person asks for advice",
        "",
        "[vary]",
        '"behaviour.uptake" = [0.1, 0.3, 0.6]  # the share of people who act on it',
        "",
        "# For `abm-recourse decide`, which searches for the best policy. This one needs [money]:",
        "# [decide]",
        '# maximise = "profit"',
        '# levers = { "institution.margin" = [0, 0.05, 0.1] }',
        '# unknowns = { "behaviour.uptake" = { low = 0.1, high = 0.6 } }',
    ]
    return "\n".join(lines) + "\n"
