"""A first scenario file for a user's data, and the role that it gives each column."""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from abm_recourse import classifiers
from abm_recourse.data import limits
from abm_recourse.data.dataset import Dataset
from abm_recourse.data.inline import inline
from abm_recourse.data.reading.files import FileOptions
from abm_recourse.data.reading.unusable import UNUSABLE
from abm_recourse.data.source import Data
from abm_recourse.drafting.doubts import doubts
from abm_recourse.drafting.draft import Draft, drafted
from abm_recourse.drafting.lender import Lender, drafted_lender
from abm_recourse.drafting.roles import Role
from abm_recourse.settings import InputError
from abm_recourse.views import words
from abm_recourse.views.level_titles import known_codes
from abm_recourse.views.terminal import printable

_ROLES = {
    "action": "can be changed",
    "ages": "ages",
    "derived": "derived",
    "protected": "protected",
    "fixed": "fixed",
    "unused": "not a feature",
}
_CAUSES = {
    "amount": "the amount asked for",
    "owed": "a debt that can be paid down",
    "outgoings": "payments that fall as debts are paid off",
    "savings": "money that can be saved",
    "utilisation": "the use of credit limits",
    "burden": "debt beside income",
    "inquiries": "applications for credit, which one can stop making",
    "arrears": "arrears, which can be cleared",
    "accounts": "accounts that can be paid off",
    "hours": "hours of work",
    "asked": "on request",
    "ages": "time changes it, so a letter can only say when to apply again",
    "score": "an outside score",
    "recency": "the time since the last application, which this one sets back",
    "record": "a record of the past",
    "term": "the loan's term",
    **dict.fromkeys(("higher", "lower", "named"), "a fact about the applicant"),
    "unknown": "not recognised",
    "misfit": "its values do not fit its name, as if they were scaled",
    "settles": "all but settles the target; if it was recorded after the outcome, ignore it",
    "contradicted": "its trend contradicts its name, so a letter would give a backward reason",
    "frozen": "on request",
    "past": "an earlier month of {!r}",
    "follows": "{}",
    "trait": "looks like {}",
    "ignored": "on request",
    "unusable": "is {}",
    "bookkeeping": "looks like {}",
    "stray": "{}; to use it, set missing or categorical",
    "many_levels": f"has more than {limits.MAX_LEVELS:,} levels",
    "holdout": "says who is held out",
    "repeats": "all but repeats the target, so it was probably recorded after the outcome",
    "later": "is recorded after the decision",
    "payment": "is as small for a small bill that is paid in full as for one that is missed",
    "only_booked": "is blank for all who were declined",
    **dict.fromkeys(("rate", "price"), "is set by the lender"),
    "place": "says where someone lives, which can stand in for a protected trait",
    "others": "is about other people",
    "oblique": "is nothing that a letter could give as a reason",
    "code": "holds codes, which a letter could not put into words",
    "no_bearing": "has no direction, and shows no bearing on the outcome",
    "weight": "is a sampling weight",
    "mixed_units": "should be a share, and is often far above 100%",
    "copy": "repeats {!r}",
    "unread": "the model does not read it",
}
_OWN_MODEL = {"kind": "boosting", "monotone": True, "leaves": 8, "max_rows": 50_000}
_LIMITS = ("max_change_per_step", "max_change", "step", "bounds")
_WAYS = {"up": 1, "down": -1}


def starter(
    path: str | os.PathLike[str],
    target: str,
    favourable: Any,
    scenario_path: str | os.PathLike[str],
    classifier: str | None = None,
    model: str | os.PathLike[str] | None = None,
    mutable: Iterable[str] | None = None,
    closed: bool = False,
    **options: Any,
) -> tuple[pd.DataFrame, str]:
    """A table of the file's columns, and the text of a scenario to be saved at `scenario_path`.

    The table's `attrs["warnings"]` has what the user should read besides.
    `classifier` is a built-in kind, and `model` a file. A name in `mutable` may end in ":up" or
    ":down". `options` are further keys of `Data`, such as `decimal` or `categorical`.
    """
    if classifier and model:
        raise InputError("classifier and model contradict each other; give one")
    chosen: dict[str, Any] = {"path": model} if model else _OWN_MODEL
    if classifier not in (None, "boosting"):
        chosen = {"kind": classifier}
    lenders_model: Any = classifiers.parse(chosen)
    options = {key: value for key, value in options.items() if value is not None}
    given = Data(path=Path(path), target=target, favourable=favourable, **options)
    draft = drafted(given, lenders_model, dict(map(_with_way, mutable or ())))
    if (data := draft.data) is None:
        why = "".join(f"\n  {x!r}: {printable(_why(role))}" for x, role in draft.roles.items())
        raise InputError(
            "no column is recognised as something that a person can do. Name each with "
            f"--mutable COLUMN:up or --mutable COLUMN:down.{why}",
            "mutable",
        )
    dataset = data.build()
    lender = drafted_lender(data, draft.table, lenders_model, closed)

    notes = [*dataset.notes, *doubts(data, dataset)]
    summary = pd.DataFrame(_describe(str(name), draft, dataset) for name in draft.table)
    summary.attrs["warnings"] = [str(x) for x in notes if x.cause not in ("ratio", "sums")]
    if "loans.rate" in lender.placeholders or "institution.threshold" in lender.placeholders:
        summary.attrs["warnings"].append(
            f"The draft declines {words.share(lender.declined)} of the file, on terms that are "
            "made up. Replace each line that is marked as a placeholder."
        )
    # Resolved first, since ".." from a linked folder leads somewhere else.
    folder = Path(scenario_path).resolve().parent
    if model:
        chosen = {"path": _relative(model, folder)}
    lines = [
        *_opening(chosen, lender, closed),
        *_data(data, dataset, draft.roles, _relative(path, folder)),
        *_world(lender, dataset, closed),
        *_titles(data, dataset),
    ]
    return summary, "\n".join(lines) + "\n"


def _with_way(text: str) -> tuple[str, int]:
    name, _, way = text.rpartition(":")
    return (name, _WAYS[way]) if name and way in _WAYS else (text, 0)


def _relative(path: str | os.PathLike[str], folder: Path) -> str:
    return Path(os.path.relpath(Path(path).expanduser().resolve(), folder)).as_posix()


def _why(role: Role) -> str:
    is_kind = role.cause in ("unusable", "bookkeeping")
    return _CAUSES[role.cause].format(UNUSABLE[role.detail] if is_kind else role.detail)


def _favoured(dataset: Dataset) -> list[Any]:
    return [dataset.classes[at] for at in np.flatnonzero(dataset.favourable)]


def _some(values: Any) -> str:
    return ", ".join(map(str, values[:5])) + (f", ... ({len(values)})" if len(values) > 5 else "")


def _describe(name: str, draft: Draft, dataset: Dataset) -> dict[str, Any]:
    described = {"column": name, "values": "", "missing": int(draft.table[name].isna().sum())}
    if name not in draft.roles:
        why = f"favourable: {_some(_favoured(dataset))}"
        why += "; a blank is someone who was declined" * (dataset.unknown is not None)
        return described | {"values": _some(dataset.classes), "role": "target", "why": why}
    role = draft.roles[name]
    notes = [_why(role)]
    if name in dataset.schema.names:
        feature = dataset.schema.features[dataset.schema.index(name)]
        described["values"] = _some(feature.levels) or "{:.7g} to {:.7g}".format(*feature.span)
        if role.name == "action":
            way = feature.direction if feature.direction in _WAYS else "either way"
            pace = f" by {words.number(feature.rate)} a month" * bool(np.isfinite(feature.rate))
            notes.append(way + pace)
        elif role.name == "fixed" and role.merit:
            notes.append(f"{'higher' if role.merit > 0 else 'lower'} is better")
        if feature.codes and not feature.levels:
            notes.append(f"special codes: {_some([f'{code:.10g}' for code in feature.codes])}")
    return described | {"role": _ROLES[role.name], "why": "; ".join(notes)}


def _opening(classifier: dict[str, Any], lender: Lender, closed: bool) -> Iterator[str]:
    if "classifier.predicts" in lender.settings:
        classifier = classifier | {"predicts": lender.settings["classifier.predicts"]}
    yield "# A first study: what is advice worth, as more people act on it and more of it is real?"
    yield 'period = "month"'
    yield f"steps = {12 if closed else 24}"
    yield "seeds = 5"
    yield f"classifier = {{ {', '.join(f'{x} = {inline(y)}' for x, y in classifier.items())} }}"


def _data(data: Data, dataset: Dataset, roles: Mapping[str, Role], path: str) -> Iterator[str]:
    def listed(key: str, heading: str) -> list[str]:
        entries = [f"    {inline(x)},  # {printable(_why(roles[x]))}" for x in getattr(data, key)]
        lines = [f"{key} = [", *entries, "]"] if entries else [f"{key} = []"]
        return ["", f"# {heading}", *lines]

    def entries(key: str, heading: str) -> list[str]:
        lines = [f"{key}.{inline(x)} = {inline(y)}" for x, y in (getattr(data, key) or {}).items()]
        return ["", f"# {heading}", *lines] if lines else []

    favoured = _favoured(dataset)
    yield from ("", "[data]", f"path = {inline(path)}  # relative to this file")
    yield f"target = {inline(data.target)}"
    yield f"favourable = {inline(favoured if len(favoured) > 1 else favoured[0])}"
    parts = ("unknown_outcomes", "identifier", "holdout", "group", "bands", "categorical")
    for key in (*FileOptions.model_fields, *parts):
        if getattr(data, key) != Data.model_fields[key].default:
            yield f"{key} = {inline(getattr(data, key))}"
    yield from listed("ignore", "No features.")
    yield from listed("protected", "Never advised, and never read by a classifier that we fit.")
    yield from listed("mutable", "What a person can do. Advice changes nothing else.")
    for key in ("increase_only", "decrease_only", "max_features"):
        yield from [f"{key} = {inline(getattr(data, key))}"] * bool(getattr(data, key))
    yield from ("", "# How fast and how far. These are guesses, so check them.")
    for name in data.mutable or ():
        own = {key: (getattr(data, key) or {}).get(name) for key in _LIMITS}
        yield from (f"{key}.{inline(name)} = {inline(x)}" for key, x in own.items() if x)
    yield from entries("history", "One quantity in successive months, newest first.")
    yield from entries("ages", "What a month adds by itself.")
    yield from entries("better", "Which way a fixed feature is better.")
    yield from entries("one_hot", "Columns that are the levels of one category.")
    yield from entries("codes", 'Numbers that stand for "no record", "never" or the like.')


def _world(lender: Lender, dataset: Dataset, closed: bool) -> Iterator[str]:
    def table(name: str, *more: str) -> list[str]:
        lines = [
            f"{key.removeprefix(f'{name}.')} = {inline(value)}"
            + "  # a placeholder" * (key in lender.placeholders)
            for key, value in lender.settings.items()
            if key.startswith(f"{name}.")
        ]
        return ["", f"[{name}]", *sorted(lines), *more]

    horizon = max(map(len, dataset.schema.histories), default=12)
    margin = lender.settings["institution.margin"]
    margins, near = [0, margin, round(2 * margin, 6)], round(min(2 * margin, 0.5), 6)
    if closed:
        yield from table("behaviour", "request = 0.2  # the chance, each month, of asking")
    else:
        yield from table("loans")
        yield from table("population", "entrants = 250  # applications a month")
    yield from table("money")
    timed = [f"horizon = {horizon}  # the months that advice may take"]
    yield from table("institution", *timed * bool(np.isfinite(dataset.schema.rates).any()))
    yield from table(
        "vary",
        '"behaviour.uptake" = [0.05, 0.3]  # the share of people who act on advice',
        '"truth.real" = [0, 0.5, 1]  # the share of a change that makes a better borrower',
    )
    yield from table(
        "decide",
        'maximise = "profit"',
        "runs = 100  # a first look; use 1,000 or more to sign",
        "draws = 4",
        f'levers."institution.offer_within" = {inline([near, 1])}  # near misses, or everyone',
        f'levers."institution.margin" = {inline(margins)}',
        'unknowns."behaviour.uptake" = { low = 0.05, high = 0.3 }',
        'unknowns."truth.real" = { low = 0, high = 1 }',
    )
    yield from ("", "# A report calls each of these a placeholder while it has this value above.")
    yield "[placeholders]"
    yield from (f"{inline(key)} = {inline(lender.settings[key])}" for key in lender.placeholders)


def _titles(data: Data, dataset: Dataset) -> Iterator[str]:
    titles = dict(data.titles or {})
    for feature in dataset.schema.features:
        titles |= known_codes(feature)
    yield from (
        "",
        "# What letters and reports call each feature. Any may be given as a reason.",
        "[data.titles]",
    )
    yield from (f"{inline(name)} = {inline(title)}" for name, title in titles.items())
