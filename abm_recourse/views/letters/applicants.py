"""Whom to write to: people in the data, or new ones."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from abm_recourse.arrays import Floats, Ints
from abm_recourse.classifiers.frames import frame_rows
from abm_recourse.data.dataset import Dataset
from abm_recourse.data.features.schema import Schema
from abm_recourse.data.reading.cells import typed
from abm_recourse.data.reading.files import FileOptions, read_cells
from abm_recourse.data.reading.held_frame import hold_frame
from abm_recourse.data.sets import public
from abm_recourse.data.source import Data, file_table
from abm_recourse.settings import InputError, unknown
from abm_recourse.views.names import listing

_NAMING = ("id", "name", "person")  # columns that say who a new applicant is
_INDEX = "Unnamed: 0"  # as pandas writes it


class Addressees(NamedTuple):
    names: list[str]
    rows: Floats
    people: Ints  # their numbers; new ones come after everyone in the data
    new: bool
    labels: list[str]  # their bare identifiers, or else their numbers


def find_addressees(given: Any, data: Data, dataset: Dataset) -> Addressees:
    try:
        if isinstance(given, os.PathLike) or _is_file_name(given, dataset):
            return _new(_read(Path(given).expanduser(), data, dataset), data, dataset)
        if (table := _table(given)) is not None:
            return _new(table, data, dataset)
    except InputError as error:
        raise InputError(error.problem, "applicants") from None
    several = isinstance(given, Iterable) and not isinstance(given, str)
    numbers = _numbers([str(x).strip() for x in (given if several else [given])], dataset)
    if not numbers:
        raise InputError("names nobody", "applicants")
    people = np.array(list(dict.fromkeys(numbers)))
    names = [_name(person, dataset) for person in people.tolist()]
    labels = people if dataset.identifiers is None else dataset.identifiers.iloc[people]
    return Addressees(names, dataset.people.rows[people], people, False, [*map(str, labels)])


def _is_file_name(given: object, dataset: Dataset) -> bool:
    if not isinstance(given, str):
        return False
    is_someone = dataset.identifiers is not None and (dataset.identifiers == given).any()
    return not is_someone and bool(Path(given).suffix)


def _numbers(texts: list[str], dataset: Dataset) -> list[int]:
    known_by = dataset.identifiers
    if known_by is None:
        last = len(dataset.people.rows) - 1
        for text in (x for x in texts if not x.isdecimal() or int(x) > last):
            problem = f"should be a number from 0 to {last}, as data.identifier is not set"
            raise InputError(f"{problem}, not {text!r}", "person")
        return list(map(int, texts))
    found = _places(known_by, texts)
    if unpadded := {x: x.lstrip("0") for x in texts if x not in found and x.isdecimal()}:
        places = _places(known_by.str.lstrip("0"), unpadded.values())  # 007 may have been read as 7
        found |= {text: places[short] for text, short in unpadded.items() if short in places}
    for text in (x for x in texts if x not in found):
        first = known_by.dropna().iloc[0]
        raise InputError(f"nobody has {known_by.name} {text!r}; the first is {first!r}", "person")
    return [found[text] for text in texts]


def _places(known_by: pd.Series, texts: Iterable[str]) -> dict[str, int]:
    """Of those that just one person has, in one pass over the column."""
    theirs = known_by[known_by.isin(list(texts))].drop_duplicates(keep=False)
    return dict(zip(theirs, theirs.index.tolist(), strict=True))


def _name(person: int, dataset: Dataset) -> str:
    if dataset.identifiers is None:
        return f"person {person} (row {person + 1:,} of the data)"
    return f"{dataset.identifiers.name} {dataset.identifiers.iloc[person]}"


def _table(given: Any) -> pd.DataFrame | None:
    """New applicants, in whatever form they came. None if these are people in the data."""
    if isinstance(given, pd.DataFrame):
        return given.rename(columns=str)
    if isinstance(given, pd.Series) and not pd.api.types.is_integer_dtype(given.index):
        given = given.to_dict()  # a row of a table
    if isinstance(given, Mapping) and all(map(pd.api.types.is_scalar, given.values())):
        given = [given]
    listed = isinstance(given, list | tuple) and any(isinstance(x, Mapping) for x in given)
    if listed or isinstance(given, Mapping):
        try:
            return pd.DataFrame(given).rename(columns=str)
        except (ValueError, TypeError, AttributeError) as error:
            raise InputError(f"is no table: {error}") from None
    held = hold_frame(given) if hasattr(given, "columns") else None
    return None if held is None else pd.DataFrame(held.value)


def _read(path: Path, data: Data, dataset: Dataset) -> pd.DataFrame:
    """A file that is spelt like the data's own, in any of the formats."""
    if not path.is_file():
        raise InputError(f"there is no file {path}")
    schema = dataset.schema
    options = FileOptions(decimal=data.decimal, encoding=data.encoding, missing=data.missing)
    first = next(iter(schema.columns))
    try:
        cells = read_cells(path, options, list(schema.columns))
    except InputError as error:
        if error.key != "target":
            raise
        raise InputError(f"{path.name} has no header that names {first!r}") from None
    levels = {feature.name: feature.levels for feature in schema.features if feature.levels}
    return typed(cells, options, levels, set(cells.columns) - set(schema.columns))[0]


def _new(table: pd.DataFrame, data: Data, dataset: Dataset) -> Addressees:
    if not len(table):
        raise InputError("has no rows")
    schema = dataset.schema
    for name in table.columns[table.columns.duplicated()]:
        raise InputError(f"two columns are called {name!r}")
    own = [] if dataset.identifiers is None else [str(dataset.identifiers.name)]
    labels = [name for name in table.columns if name not in schema.columns]
    naming = [name for name in own if name in table]
    naming += [name for name in labels if name.casefold() in _NAMING]
    for name in labels:
        if name not in naming and name not in _unused_columns(data, dataset):
            raise unknown("column", name, schema.columns)
    if absent := [repr(name) for name in schema.columns if name not in table]:
        raise InputError(f"has no column for {listing(absent)}")

    known_by: list[tuple[object, object]] = [("applicant", x + 1) for x in range(len(table))]
    if naming:
        cells = (int(x) if isinstance(x, float) and x.is_integer() else x for x in table[naming[0]])
        given = zip(cells, known_by, strict=True)
        known_by = [other if pd.isna(x) or x == "" else (naming[0], x) for x, other in given]
    elif table.index.name not in ("line", "row") and not table.index.equals(
        pd.RangeIndex(len(table))
    ):
        known_by = [(table.index.name or "applicant", label) for label in table.index]
    names = [f"{word} {label}" for word, label in known_by]
    try:
        rows = frame_rows(schema, table[list(schema.columns)])
    except TypeError:
        raise InputError("should hold one number or text in each cell") from None
    _check_values(table, rows, names, schema, dataset.people.rows)
    people = len(dataset.people.rows) + np.arange(len(rows))
    return Addressees(names, rows, people, True, [str(label) for _, label in known_by])


def _unused_columns(data: Data, dataset: Dataset) -> set[str]:
    """What the data has beside its features, so that rows like its own can be given whole."""
    data = data.resolved()
    names = {_INDEX, dataset.target, *data.ignore, *data.group_columns}
    if data.name in public.SETS:
        return names | {*public.SETS[data.name].dropped}
    table = file_table(data)[0] if data.path else dataset.table
    return names if table is None else names | {*map(str, table.columns)}


def _check_values(
    table: pd.DataFrame, rows: Floats, names: list[str], schema: Schema, known: Floats
) -> None:
    for f, feature in enumerate(schema.features):
        faults = {"is infinite": np.isinf(rows[:, f])}
        if feature.dummies:
            flags = table[list(feature.dummies)].apply(pd.to_numeric).astype(float).fillna(0)
            clear = flags.isin([0, 1]).all(axis=1) & (flags.sum(axis=1) <= 1)
            faults["should have 1 in one of its columns, and 0 in the others"] = ~clear.to_numpy()
        if not np.isnan(known[:, f]).any():  # the classifier could only guess
            faults["is missing, which it never is in the data"] = np.isnan(rows[:, f])
        for fault, whose in faults.items():
            if whose.any():
                raise InputError(f"for {names[whose.argmax()]}, {feature.name!r} {fault}")
