"""A long table, with a row for each person and period, read in the terms of a data set."""

from functools import lru_cache
from pathlib import Path
from typing import Annotated, Self

import numpy as np
import pandas as pd
from pydantic import BeforeValidator, model_validator

from abm_recourse.arrays import Floats, Ints
from abm_recourse.data.features.constraints import position
from abm_recourse.data.features.layout import Layout
from abm_recourse.data.features.schema import Feature, Schema
from abm_recourse.data.notes import Note
from abm_recourse.data.reading import one_hot
from abm_recourse.data.reading.cells import typed
from abm_recourse.data.reading.columns import check_table, is_number, place, stray
from abm_recourse.data.reading.files import FileOptions, FileVersion, read_cells, tidy
from abm_recourse.data.reading.held_frame import HeldFrame, hold_frame
from abm_recourse.data.reading.periods import periods
from abm_recourse.data.reading.surplus import without_surplus
from abm_recourse.data.timelines import Timelines, earlier
from abm_recourse.settings import InputError, unknown


class LongTable(FileOptions):
    """Where the table is. Its columns are named like the data's features.

    Args:
        path: A file, in any format that `data.path` takes, and with the same keys for reading it.
        frame: A DataFrame.
        person: The column that says whose row it is.
        time: The column with its date, or the number of its period.
    """

    path: Path | None = None
    frame: Annotated[HeldFrame | None, BeforeValidator(hold_frame)] = None
    person: str
    time: str

    _exclusive = (("path", "frame"),)

    @model_validator(mode="after")
    def _check_source(self) -> Self:
        if self.path is None and self.frame is None:
            raise InputError("needs a table: set path or frame")
        if self.person == self.time:
            raise InputError("person and time should be two different columns")
        if self.path is None:
            self._refuse_without_file()
        return self

    def timelines(self, schema: Schema) -> Timelines:
        return _timelines(self, self._version(), schema)

    def in_memory(self, schema: Schema) -> "LongTable":
        """The same table as a frame, which counts by its content and needs no disk."""
        return self if self.path is None else _in_memory(self, self._version(), schema)

    def _version(self) -> FileVersion | None:
        return FileVersion.of(self.path) if self.path else None


def _feature_columns(schema: Schema) -> set[str]:
    return {*schema.columns, *schema.names, *schema.history_names}


@lru_cache(maxsize=2)
def _in_memory(source: LongTable, version: FileVersion | None, schema: Schema) -> LongTable:
    table = _table(source, version, schema)[0]
    table = table.filter(sorted({source.person, source.time, *_feature_columns(schema)}))
    return LongTable(frame=HeldFrame(table), person=source.person, time=source.time)


@lru_cache(maxsize=1)
def _table(
    source: LongTable, version: FileVersion | None, schema: Schema
) -> tuple[pd.DataFrame, tuple[Note, ...]]:
    """The table, with its features' columns typed, and notes on how it was read."""
    if source.frame is not None:
        cells = source.frame.value
    else:
        assert version is not None
        names = (source.person, source.time, *sorted(_feature_columns(schema)))
        try:
            cells = read_cells(version.path, source, names)
        except InputError as error:
            raise InputError(
                error.problem, "person" if error.key == "target" else error.key
            ) from None
    for key in ("person", "time"):
        if getattr(source, key) not in cells:
            raise unknown("column", getattr(source, key), cells.columns, key)
    unread = set(cells.columns) - _feature_columns(schema)
    cells, notes = without_surplus(cells, source.time, unread)
    check_table(cells)
    if source.frame is not None:
        return cells, notes
    features = {x: schema.features[schema.index(x)] for x in (*schema.names, *schema.history_names)}
    as_levels = {name: feature.levels for name, feature in features.items() if feature.levels}
    table, tidied = typed(cells, source, as_levels, unread)
    return table, notes + tidied


@lru_cache(maxsize=2)
def _timelines(source: LongTable, version: FileVersion | None, schema: Schema) -> Timelines:
    table, notes = _table(source, version, schema)
    groups = {f.name: f.dummies for f in schema.features if f.dummies and {*f.dummies} <= {*table}}
    table = one_hot.joined(table.drop(columns=[*groups], errors="ignore"), Layout(one_hot=groups))
    newest = {name: schema.names[schema.index(name)] for name in schema.history_names}
    table = table.rename(columns={name: own for name, own in newest.items() if own not in table})
    usable = [at for at in range(len(schema.names)) if at not in earlier(schema)]
    features = [at for at in usable if schema.names[at] in table]
    if not features:
        names = ", ".join(schema.names[at] for at in usable[:30])
        raise InputError(f"no column of the table is named like a feature of the data: {names}")
    if absent := [schema.names[at] for at in usable if at not in features]:
        message = f"The long table has no column for {', '.join(map(repr, absent))}"
        notes += (Note("absent", None, message),)
    values = np.column_stack(
        [_stored(table[schema.names[f]], schema.features[f]) for f in features]
    )
    people = _people(_filled(table[source.person], "person"))
    numbers, days = periods(_filled(table[source.time], "time"), people)
    order = _once_each(people, numbers, values, table[source.person])
    if copies := len(table) - len(order):
        message = f"Repeated rows of the long table are left out: {copies:,}"
        notes += (Note("repeated_rows", None, message),)
    return Timelines(np.array(features), values[order], people[order], numbers[order], days, notes)


def _filled(column: pd.Series, key: str) -> pd.Series:
    blank = (column.astype("string").fillna("").str.strip() == "").to_numpy(dtype=bool)
    if blank.any():
        problem = f"{column.name!r} is missing in {place(column, blank)}"
        raise InputError(f"{problem}; fill it in, or remove such rows", key)
    return column


def _people(column: pd.Series) -> Ints:
    """A number for each person, which does not depend on the order of the rows."""
    codes, distinct = pd.factorize(column)
    names = [tidy(str(name)).removesuffix(".0") for name in distinct]
    return np.asarray(pd.factorize(pd.Series(names), sort=True)[0][codes])


def _stored(column: pd.Series, feature: Feature) -> Floats:
    """A column's values as rows hold them."""
    if feature.levels:
        codes, found = pd.factorize(column)
        places = [position(level, feature.levels) for level in found.tolist()]
        if None in places:
            at = places.index(None)
            where = f"{feature.name!r} has {found.tolist()[at]!r} in {place(column, codes == at)}"
            levels = ", ".join(map(str, feature.levels[:30]))
            raise InputError(f"{where}, which nobody in the data has. Its levels are {levels}")
        return np.array([*places, np.nan])[codes]
    if not is_number(column.dropna()) and column.notna().any():
        problem = stray(column) or "holds no numbers"
        raise InputError(f"{feature.name!r} {problem}, and in the data it is a number")
    values = column.to_numpy(dtype=float, na_value=np.nan)
    if np.isinf(values).any():
        where = place(column, np.isinf(values))
        raise InputError(f"{feature.name!r} is infinite in {where}; make that a number or missing")
    return np.rint(values) if feature.kind == "integer" else values


def _once_each(people: Ints, numbers: Ints, values: Floats, names: pd.Series) -> Ints:
    """The rows by person and period, without copies. Rows that disagree are refused."""
    order = np.lexsort((numbers, people))
    repeats = np.flatnonzero((np.diff(people[order]) == 0) & (np.diff(numbers[order]) == 0))
    first, second = order[repeats], order[repeats + 1]
    same = np.isclose(values[first], values[second], rtol=0, atol=0, equal_nan=True).all(axis=1)
    if not same.all():
        rows = first[same.argmin()], second[same.argmin()]
        places = " and ".join(place(names, np.arange(len(names)) == row) for row in rows)
        person = str(names.iloc[rows[0]])
        raise InputError(f"{places} are both of {person!r} in one period, and differ; remove one")
    return np.delete(order, repeats + 1)
