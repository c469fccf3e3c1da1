"""From a table of typed columns to a data set: what each column is, and which are of no use."""

import re
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import replace
from typing import Literal

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from abm_recourse.arrays import Floats, Ints
from abm_recourse.data import limits
from abm_recourse.data.dataset import Dataset, Sample
from abm_recourse.data.features.constraints import LINKS, position
from abm_recourse.data.features.groups import Grouping
from abm_recourse.data.features.layout import Layout
from abm_recourse.data.features.schema import Feature
from abm_recourse.data.reading import bookkeeping, one_hot
from abm_recourse.data.reading.columns import check_table, is_number, oddity, place, stray, words
from abm_recourse.drafting.doubts import doubts, undeclared
from abm_recourse.settings import InputError


def _levels(column: pd.Series, limit: int, key: str = "") -> tuple[Ints, tuple[Hashable, ...]]:
    """Each row's position among the column's sorted values (-1 if missing), and those values."""
    try:
        codes, found = pd.factorize(column)
    except (TypeError, NotImplementedError):
        raise InputError(f"{column.name!r} should hold one number or text a row", key) from None
    with suppress(TypeError):  # values that have no order, such as an enum's, stay as they come
        ranks, found = pd.factorize(found, sort=True)
        codes = np.append(ranks, -1)[codes]
    if len(found) > limit:
        hints = {
            "": "; merge some, or add the column to ignore",
            "group": "; set bands for a number",
        }
        hint = hints.get(key, "")
        problem = f"{column.name!r} has {len(found):,} different values, and the limit is {limit:,}"
        raise InputError(problem + hint, key)
    levels = found.tolist()
    if infer_dtype(column) == "string":  # "no" comes before "Yes", as "No" does
        order = sorted(range(len(levels)), key=lambda at: levels[at].casefold())
        codes, levels = np.append(np.argsort(order), -1)[codes], [levels[at] for at in order]
    return codes, tuple(levels)


def _category(name: str, column: pd.Series, layout: Layout) -> tuple[Feature, Floats]:
    codes, levels = _levels(column, limits.MAX_LEVELS)
    order = layout.level_order(name, levels)
    stored = np.append(np.argsort(order), np.nan)[codes]
    levels = tuple(levels[at] for at in order)
    span = (0.0, len(levels) - 1.0)
    places = (position(code, levels) for code in layout._under("codes").get(name, ()))
    special = tuple(float(at) for at in places if at is not None)
    kind: Literal["binary", "categorical"] = "binary" if len(levels) == 2 else "categorical"
    return Feature(name, kind, span, levels, codes=special), stored


def _number_codes(name: str, column: pd.Series, layout: Layout) -> tuple[float, ...]:
    try:
        codes = pd.Series(layout._under("codes").get(name, ()), dtype=object).astype(float)
    except ValueError:
        problem = f"should be numbers, as {name!r} holds; list text under missing instead"
        raise InputError(problem, f"codes.{name}") from None
    if str(column.dtype).lower() == "float32":  # so that -999.9 is found
        codes = codes.astype(np.float32)
    return tuple(codes[np.isfinite(codes)].unique().tolist())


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
    codes = _number_codes(name, column, layout)
    amounts = values[~np.isnan(values) & ~np.isin(values, codes)]
    span = (float(amounts.min()), float(amounts.max())) if len(amounts) else (0.0, 0.0)
    if (np.abs(values - np.rint(values)) > 0).any() or np.nanmax(np.abs(values)) > 2**53:
        return Feature(name, "numeric", span, codes=codes), values
    if span == (0, 1) and not keys & {"bounds", "step", *LINKS}:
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


def _tells_people_apart(column: pd.Series) -> bool:
    """As a customer's number does, even if it recurs; unlike a region's, or a count of the rows."""
    counts_rows = column.min() in (0, 1) and (column.diff().dropna() == 1).all()
    named_id = "id" in words(str(column.name))
    many = column.nunique() > min(len(column) / 2, max(len(column) / 10, 20), 100)
    return many and (named_id or not counts_rows)


def _labels(column: pd.Series) -> tuple[Ints, tuple[Hashable, ...]]:
    labels, classes = _levels(column, limits.MAX_CLASSES, "target")
    if (missing := labels < 0).any():
        where = f"{missing.sum():,} of the rows, first in {place(column, missing)}"
        raise InputError(f"{column.name!r} is missing in {where}; remove those rows", "target")
    return labels, classes


def _groups(table: pd.DataFrame, layout: Layout) -> tuple[Ints, tuple[str, ...]]:
    columns: dict[str, Floats] = {}
    levels = {}
    for name in layout.group_columns:
        if name not in (layout.bands or {}):
            codes, levels[name] = _levels(table[name], limits.MAX_GROUPS, "group")
            columns[name] = np.where(codes < 0, np.nan, codes)
        elif is_number(table[name]):
            values = table[name].to_numpy(dtype=float, na_value=np.nan)
            special = np.isin(values, _number_codes(name, table[name], layout))
            columns[name] = np.where(special, np.nan, values)
        else:
            raise InputError(f"are for numbers, and {name!r} holds none", "bands")
    grouping = Grouping.of(layout, levels, columns)
    return grouping.assign(columns, len(table)), grouping.names


def understand(table: pd.DataFrame, layout: Layout, keep_numbers: bool = False) -> Dataset:
    """The data set in `table`.

    With `keep_numbers`, a date or a region's id that is a number is frozen and not left out, as a
    user's model may read it. A number that tells people apart stays only if `immutable` names it.
    """
    check_table(table)
    layout.check_names(list(table.columns))
    order = list(table.columns)
    table = one_hot.joined(table, layout)
    labels, classes = _labels(table[layout.target])
    favourable = layout.favoured(classes)
    groups, group_names = _groups(table, layout)

    ruled = {name for key, name in layout.mentions() if key != "immutable"}
    ruled |= {*(layout.one_hot or ())}
    histories = _histories(table, layout)
    features, columns, notes = [], [], []
    for name in layout.feature_names(order):
        if name in histories:
            features.append(histories[name][0])
            columns.append(histories[name][1])
            continue
        odd = oddity(table[name])
        if odd not in ("constant", "empty", "nested") and name in (*layout.categorical, *ruled):
            odd = None  # the user has said what it is
        kept = odd in (None, "constant", "empty")
        if not kept and keep_numbers and is_number(table[name]):
            personal = odd == "an identifier" and _tells_people_apart(table[name])
            kept = not personal or name in (layout.immutable or ())
        if odd:
            notes.append(f"{name!r} is {odd}, so it is {'frozen' if kept else 'left out'}.")
        if kept:
            feature, values = _feature(name, table[name], layout)
            feature = one_hot.with_dummies(feature, table, layout)
            features.append(replace(feature, direction="none") if odd else feature)
            columns.append(values)
            texts = (level for level in feature.levels if isinstance(level, str))
            amounts = sum(bool(re.match(r"\W*\d[\d.,]* \w", text)) for text in texts)
            if amounts > len(feature.levels) / 2 and name not in (*layout.categorical, *ruled):
                notes.append(f"{name!r} has words beside its numbers, so it is a category.")
    if all(feature.direction == "none" for feature in features):
        raise InputError(" ".join(["no column is left to use as a feature.", *notes]))
    schema = layout.constrain(features, (f.name for f in features if _ranked(table[f.name], f)))
    if layout.one_hot:
        schema = replace(schema, column_order=tuple(x for x in order if x in schema.columns))
    zeros = np.zeros(len(table))
    people = Sample(np.column_stack(columns), labels, groups, zeros, zeros)
    notes += doubts(schema, people.rows)
    warnings = tuple(undeclared(table, schema, layout))
    dataset = Dataset(schema, people, classes, favourable, group_names)
    if layout.identifier:
        dataset = replace(dataset, identifiers=bookkeeping.identifiers(table[layout.identifier]))
    if isinstance(layout.holdout, str):
        held_out = bookkeeping.held_out(table[layout.holdout], favourable[labels])
        dataset = replace(dataset, held_out=held_out)
    return replace(dataset, notes=(*notes, *warnings), warnings=warnings)
