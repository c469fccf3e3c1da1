"""From a table of typed columns to a data set: what each column is, and which are of no use."""

from dataclasses import replace
from typing import Literal

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from abm_recourse.arrays import Floats
from abm_recourse.data import limits
from abm_recourse.data.dataset import Dataset, Sample
from abm_recourse.data.features.applying import constrained
from abm_recourse.data.features.constraints import LINKS, position
from abm_recourse.data.features.layout import Layout
from abm_recourse.data.features.schema import Feature
from abm_recourse.data.notes import Note
from abm_recourse.data.reading import one_hot, roles
from abm_recourse.data.reading.columns import (
    check_table,
    is_number,
    levels_of,
    number_codes,
    place,
    stray,
)
from abm_recourse.data.reading.unusable import UNUSABLE, tells_people_apart, why_unusable
from abm_recourse.settings import InputError


def _category(name: str, column: pd.Series, layout: Layout) -> tuple[Feature, Floats]:
    codes, levels = levels_of(column, limits.MAX_LEVELS)
    order = layout.level_order(name, levels)
    stored = np.append(np.argsort(order), np.nan)[codes]
    levels = tuple(levels[at] for at in order)
    span = (0.0, len(levels) - 1.0)
    places = (position(code, levels) for code in layout._under("codes").get(name, ()))
    special = tuple(float(at) for at in places if at is not None)
    kind: Literal["binary", "categorical"] = "binary" if len(levels) == 2 else "categorical"
    return Feature(name, kind, span, levels, codes=special), stored


def _feature(name: str, column: pd.Series, layout: Layout) -> tuple[Feature, Floats]:
    if column.isna().all():
        return Feature(name, "numeric", (0.0, 0.0)), np.full(len(column), np.nan)
    keys = {key for key, named in layout.mentions() if named == name}
    if name in layout._under("categorical") or "ordered" in keys:
        return _category(name, column, layout)
    if problem := stray(column):
        remedy = "Correct that, or list the column under categorical or ignore."
        hint = "In a file, the setting missing lists what stands for no value."
        if column.index.name is None:  # a DataFrame, since a file's rows are named by line or row
            hint = "A DataFrame is taken as it is; data.read tidies a file's numbers and blanks."
        raise InputError(f"{name!r} {problem}. {remedy} {hint}")
    if not is_number(column):
        return _category(name, column, layout)
    values = column.to_numpy(dtype=float, na_value=np.nan)
    if np.isinf(values).any():
        where = place(column, np.isinf(values))
        raise InputError(f"{name!r} is infinite in {where}; make that a number or missing")
    codes = number_codes(column, layout._under("codes"))
    amounts = values[~np.isnan(values) & ~np.isin(values, codes)]
    span = (float(amounts.min()), float(amounts.max())) if len(amounts) else (0.0, 0.0)
    if (np.abs(values - np.rint(values)) > 0).any() or np.nanmax(np.abs(values)) > 2**53:
        return Feature(name, "numeric", span, codes=codes), values
    if span == (0, 1) and not keys & {"bounds", "step", "at_most", *LINKS}:
        if np.isin(values, codes).any():
            return _category(name, column, layout)
        return Feature(name, "binary", span, (0, 1)), values
    return Feature(name, "integer", span, codes=codes), values


def _histories(table: pd.DataFrame, layout: Layout) -> dict[str, tuple[Feature, Floats]]:
    """A history's columns are read as one, so that a value means the same in each period."""
    read = {}
    for history, names in (layout.history or {}).items():
        if len({is_number(table[name]) for name in names if table[name].notna().any()}) > 1:
            raise InputError("lists columns of numbers and of text", f"history.{history}")
        pooled = pd.concat([table[name] for name in names]).rename(names[0])
        feature, values = _feature(names[0], pooled, layout)
        for name, own in zip(names, np.split(values, len(names)), strict=True):
            read[name] = replace(feature, name=name), own
    return read


def _ranked(column: pd.Series, feature: Feature) -> bool:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return bool(column.dtype.ordered)
    if infer_dtype(column) == "interval":
        return True
    two = len(feature.levels) - len(feature.codes) == 2
    return two and (is_number(column) or infer_dtype(column) == "boolean")


def _features(
    table: pd.DataFrame, names: list[str], layout: Layout, keep_numbers: bool
) -> tuple[list[tuple[Feature, Floats]], list[Note]]:
    """The features among `names`, each with its values; and notes on the others."""
    declared = {name for key, name in layout.mentions() if key != "immutable"}
    declared |= {*layout.categorical, *(layout.one_hot or ())}
    histories = _histories(table, layout)
    read, notes = [], []
    for name in names:
        if name in histories:
            read.append(histories[name])
            continue
        column = table[name]
        flaw = why_unusable(column)
        if flaw in ("date", "free_text", "identifier") and name in declared:
            flaw = None
        kept = flaw in (None, "constant", "empty")
        if not kept and keep_numbers and is_number(column):
            personal = flaw == "identifier" and tells_people_apart(column)
            kept = not personal or name in (layout.immutable or ())
        if flaw:
            fate = "frozen" if kept else "left out"
            notes.append(Note(flaw, name, f"is {UNUSABLE[flaw]}, so it is {fate}"))
        if kept:
            feature, values = _feature(name, column, layout)
            feature = one_hot.with_dummies(feature, table, layout)
            read.append((replace(feature, direction="none") if flaw else feature, values))
    return read, notes


def understand(table: pd.DataFrame, layout: Layout, keep_numbers: bool = False) -> Dataset:
    """The data set in `table`.

    With `keep_numbers`, a date or a region's id that is a number is frozen and not left out, as a
    user's model may read it. A number that tells people apart stays only if `immutable` names it.
    """
    check_table(table)
    order = list(table.columns)
    layout.check_names(order)
    table = one_hot.joined(table, layout)
    labels, classes, favourable = roles.outcomes(table, layout)
    unknown = labels < 0
    labels = np.where(unknown, favourable.argmin(), labels)
    groups, group_names = roles.groups(table, layout)
    read, notes = _features(table, layout.feature_names(order), layout, keep_numbers)
    features = [feature for feature, _ in read]
    if all(feature.direction == "none" for feature in features):
        raise InputError(" ".join(["no column is left to use as a feature.", *map(str, notes)]))
    schema = constrained(layout, features, (f.name for f in features if _ranked(table[f.name], f)))
    if layout.one_hot:
        schema = replace(schema, column_order=tuple(x for x in order if x in schema.columns))
    zeros = np.zeros(len(table))
    people = Sample(np.column_stack([values for _, values in read]), labels, groups, zeros, zeros)
    dataset = Dataset(schema, people, classes, favourable, group_names, notes=tuple(notes))
    if unknown.any():
        dataset = replace(dataset, unknown=unknown)
    if layout.identifier:
        dataset = replace(dataset, identifiers=roles.identifiers(table[layout.identifier]))
    if isinstance(layout.holdout, str):
        held_out = roles.held_out(table[layout.holdout], favourable[labels], ~unknown)
        dataset = replace(dataset, held_out=held_out)
    return dataset
