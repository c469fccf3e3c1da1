"""A first scenario file for a user's data, and what was understood of each column."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from abm_recourse.data import limits
from abm_recourse.data.dataset import Dataset
from abm_recourse.data.notes import Note
from abm_recourse.data.reading.unusable import UNUSABLE
from abm_recourse.data.source import Data
from abm_recourse.drafting.doubts import doubts
from abm_recourse.drafting.draft import Draft, Reason, drafted
from abm_recourse.drafting.inline import inline
from abm_recourse.drafting.ratios import likely_ratio
from abm_recourse.settings import InputError

_REASONS = {
    "ignored": "left out on request",
    "frozen": "frozen on request",
    "categorical": "a category on request",
    "unusable": "is {}",
    "bookkeeping": "looks like {}",
    "stray": "{}; to use it, set missing or categorical",
    "many_levels": f"has more than {limits.MAX_LEVELS:,} levels",
    "repeats": "all but repeats the target, so it was probably recorded after the outcome",
    "settles": "all but settles the target; if it was recorded after the outcome, ignore it",
    "holdout": "says who is held out",
    "trait": "looks like {}: never advised, but still an input of the model",
    "coded": "looks like a code, so it is a category",
}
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
    draft = drafted(Data(path=Path(path), target=target, favourable=favourable, **options))
    data, reasons = draft.data, {name: _told(reason) for name, reason in draft.reasons.items()}
    if not draft.free:
        why = "".join(f"\n  {name!r} {reason}" for name, reason in reasons.items())
        raise InputError(f"no column is left that advice could change.{why}")
    dataset = data.build()
    notes = [*dataset.notes, *doubts(data, dataset)]
    summary = pd.DataFrame(_describe(name, draft, dataset, notes) for name in draft.table.columns)
    summary.attrs["warnings"] = [str(note) for note in notes if note.column is None]
    if traits := [name for name, reason in draft.reasons.items() if reason.cause == "trait"]:
        summary.attrs["warnings"].append(
            f"The model still decides by {', '.join(map(repr, traits))}: frozen only means that "
            "nobody is advised to change it. To keep a trait from the model, move it to ignore."
        )
    # Resolved first, since ".." from a linked folder leads somewhere else.
    folder = Path(scenario_path).resolve().parent
    relative = Path(os.path.relpath(Path(path).expanduser().resolve(), folder)).as_posix()
    return summary, _scenario(data, dataset, relative, reasons, classifier)


def _told(reason: Reason) -> str:
    is_kind = reason.cause in ("unusable", "bookkeeping")
    return _REASONS[reason.cause].format(UNUSABLE[reason.detail] if is_kind else reason.detail)


def _favoured(dataset: Dataset) -> list[Any]:
    return [dataset.classes[at] for at in np.flatnonzero(dataset.favourable)]


def _some(values: Any) -> str:
    return ", ".join(map(str, values[:5])) + (f", ... ({len(values)})" if len(values) > 5 else "")


def _describe(name: str, draft: Draft, dataset: Dataset, all_notes: list[Note]) -> dict[str, Any]:
    data, column, reason = draft.data, draft.table[name], draft.reasons.get(name)
    notes = [note.message for note in all_notes if note.column == name]
    if reason and not (reason.cause == "unusable" and notes):
        notes.insert(0, _told(reason))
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


def _examples(dataset: Dataset, categorical: tuple[str, ...]) -> list[str]:
    """Rules to uncomment, written for the user's own columns."""
    ratio = likely_ratio(dataset)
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
    share = dataset.favourable[dataset.people.labels].mean()  # those with no outcome were declined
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
