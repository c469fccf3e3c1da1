"""Rows as the DataFrames that users' own code expects, and back."""

import re
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from abm_recourse.arrays import Floats
from abm_recourse.data.features.constraints import position
from abm_recourse.data.features.schema import Feature, Schema
from abm_recourse.data.reading.one_hot import OTHER
from abm_recourse.settings import InputError, unknown

Naming = Callable[[pd.DataFrame], pd.DataFrame]


def raw_frame(schema: Schema, rows: Floats) -> pd.DataFrame:
    """Rows as `pandas.read_csv` would give them: plain numbers, flags and text, and NaN.

    Special codes stand as they are, and a category that came one-hot is its columns again.
    """
    columns: dict[str, Any] = {}
    dummies = schema.dummies(rows)
    for name, at in schema.columns.items():
        feature, values = schema.features[at], rows[:, at]
        if feature.dummies:
            whole = not np.isnan(values).any()
            columns[name] = dummies[name].astype(feature.dummy_type if whole else float)
        elif feature.levels:
            codes = np.nan_to_num(values, nan=-1).astype(int)
            columns[name] = pd.Series(feature.levels).reindex(codes).reset_index(drop=True)
        else:
            whole = feature.kind == "integer" and bool((values == np.rint(values)).all())
            columns[name] = values.astype(np.int64) if whole else values
    return pd.DataFrame(columns)


def with_numbers(schema: Schema, frame: pd.DataFrame) -> pd.DataFrame:
    """`frame` with the integer names that the user's table has, in place of their text."""
    return frame.rename(columns={str(number): number for number in schema.numbered})


def under_either_names(schema: Schema, call: Callable[[Naming], Any]) -> Any:
    """Calls a user's function, which may ask for a numbered column as `people["3"]` or `people[3]`.

    `call` passes each frame that it gives the function through its argument.
    """
    try:
        return call(lambda frame: frame)
    except KeyError:
        if not schema.numbered:
            raise
    return call(partial(with_numbers, schema))


def by_its_labels(output: Any, people: pd.Index | None, classes: Sequence[Hashable] = ()) -> Any:
    """A model's output in the order of `people` and `classes`, if its own labels tell another."""
    if not isinstance(output, pd.Series | pd.DataFrame):
        return output
    people = pd.RangeIndex(len(output)) if people is None else people
    own = output.index.get_level_values(-1)  # `groupby(...).apply` puts its keys in front
    if len(own) == len(people) and own.is_unique and own.isin(people).all():
        output = output.take(own.get_indexer(people))
    if output.ndim == 1 or output.shape[1] != len(classes):
        return output
    places = [_class_named(name, classes) for name in output.columns]
    if set(places) == set(range(len(classes))):
        return output.take(np.argsort(np.array(places)), axis=1)
    if list(output.columns) == list(range(len(classes))):
        return output
    problem = f"the model's columns {list(output.columns)} do not say which label each is for"
    raise InputError(f"{problem}. Name them {list(classes)}", "classifier")


def _class_named(column: Hashable, classes: Sequence[Hashable]) -> int | None:
    """By the whole name, or else by its end, as in `p1` or `prob_yes`."""
    end = re.search(r"(\d+|[^\W\d_]+)\W*$", str(column))
    whole = position(column, classes)
    return position(end[1], classes) if whole is None and end else whole


def frame_rows(schema: Schema, frame: pd.DataFrame, before: Floats | None = None) -> Floats:
    """The inverse of `raw_frame`. A column that is left out is missing.

    `before` has each row as it was, which settles one-hot columns that name no level or several.
    """
    rows = np.full((len(frame), len(schema.features)), np.nan)
    dummies = {}
    for label, column in frame.items():
        if (name := str(label)) not in schema.columns:
            raise unknown("feature", name, list(schema.columns))
        feature = schema.features[at := schema.columns[name]]
        if feature.dummies:
            dummies[name] = _numbers(column)
        elif feature.levels:
            codes, found = pd.factorize(column)
            places = [_place(level, feature.levels, name) for level in found.tolist()]
            rows[:, at] = np.array([*places, np.nan])[codes]
        else:
            rows[:, at] = _numbers(column)
    for at in {schema.columns[name] for name in dummies}:
        own = rows[:, at] if before is None else before[:, at]
        rows[:, at] = _level_set(schema.features[at], dummies, own)
    return rows


def _numbers(column: pd.Series) -> Floats:
    try:
        return np.asarray(pd.to_numeric(column).to_numpy(dtype=float, na_value=np.nan))
    except (TypeError, ValueError) as error:
        raise InputError(f"{column.name!r} should hold numbers: {error}") from None


def _level_set(feature: Feature, dummies: dict[str, Floats], own: Floats) -> Floats:
    """The level whose column is highest. In a tie, a new level wins over the person's `own`."""
    absent = np.full(len(own), np.nan)
    given = np.column_stack([dummies.get(str(level), absent) for level in feature.levels])
    is_own = own[:, None] == np.arange(len(feature.levels))
    weights = np.where(np.isnan(given), is_own, given)
    if OTHER in feature.levels:
        other = feature.levels.index(OTHER)
        weights[:, other] = 1 - np.delete(weights, other, axis=1).sum(axis=1)
    named = ~np.isnan(given).all(axis=1) & (weights.max(axis=1) > 0)
    return np.where(named, (weights - 1e-9 * is_own).argmax(axis=1), np.nan)


def _place(label: Hashable, levels: Sequence[Hashable], name: str) -> int:
    if (at := position(label, levels)) is None:
        raise unknown(f"level of {name!r}:", label, levels)
    return at
