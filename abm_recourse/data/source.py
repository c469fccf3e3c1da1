"""The `[data]` table of a scenario: where the people come from."""

import hashlib
from collections.abc import Collection, Hashable, Mapping
from dataclasses import replace
from functools import lru_cache, partial
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
import pandas as pd
from pydantic import BeforeValidator, Field, model_validator

from abm_recourse import notebook
from abm_recourse.arrays import Floats
from abm_recourse.data import limits
from abm_recourse.data.causes import graph
from abm_recourse.data.causes.equations import drawn, hold_equations
from abm_recourse.data.causes.fitting import with_causes
from abm_recourse.data.dataset import Dataset
from abm_recourse.data.features.about import about_features
from abm_recourse.data.features.layout import Layout
from abm_recourse.data.notes import Note
from abm_recourse.data.reading.cells import typed
from abm_recourse.data.reading.facts import with_facts
from abm_recourse.data.reading.files import FileOptions, FileVersion, read_cells
from abm_recourse.data.reading.held_frame import HeldFrame, hold_frame
from abm_recourse.data.reading.surplus import without_surplus
from abm_recourse.data.reading.table import understand
from abm_recourse.data.resampling import bootstrapped, resized
from abm_recourse.data.sets import karimi, lending, public, synthetic
from abm_recourse.settings import InputError, unknown
from abm_recourse.streams import Streams
from abm_recourse.user_objects import UserObject

NAMES = ("lending", "karimi", *synthetic.SETS, *public.SETS)


class Data(Layout, FileOptions):
    """A named set, a file, a DataFrame or equations, with each column's part and its rules.

    Args:
        name: A named set. Give one of `name`, `path`, `frame` and `equations`.
        path: A file.
        frame: A pandas, polars or Arrow table.
        equations: A population of your own, as `from_equations` takes it.
        size: The number of people in a named set or from equations, 10 or more.
        causes: For each feature that has causes, its parents or its equation.
        default_rules: `false` lifts a named set's frozen features, directions and protection.
        scaling: `"robust"` is by median and median absolute deviation; `"minmax"`, by range.
        holdout_acts: `false` keeps held-out people from asking for advice, as in the thesis.
            Effects are then smaller, and held-out figures miss gaming.
    """

    name: str | None = None
    size: Annotated[int, Field(ge=10, le=limits.MAX_ROWS)] | None = None
    path: Path | None = None
    frame: Annotated[HeldFrame | None, BeforeValidator(hold_frame)] = None
    equations: Annotated[UserObject | None, BeforeValidator(hold_equations)] = None
    causes: dict[str, graph.Entry] | None = None
    default_rules: bool = True
    scaling: Literal["robust", "minmax"] = "robust"
    holdout_acts: bool = True

    _exclusive = (("name", "path", "frame", "equations"),)

    @model_validator(mode="after")
    def _check_source(self) -> Self:
        if all(getattr(self, key) is None for key in self._exclusive[0]):
            raise InputError("needs a source: set name, path or frame")
        if self.path is None:
            self._refuse_without_file()
        if self.name or self.equations:
            for key in self.bookkeeping:
                raise InputError("can name a column only of your own file or DataFrame", key)
        if self.name is None:
            if self.size is not None and self.equations is None:
                raise InputError("is only for a data set given by name, or by equations", "size")
            for key in ("codes", "one_hot", "history"):
                if self.equations and getattr(self, key):
                    raise InputError("cannot be set for equations", key)
            for key in ("target", "favourable"):
                if getattr(self, key) in (None, ""):
                    raise InputError("is required", key)
        elif "." in self.name:
            raise InputError(f"is for a built-in set; give {self.name!r} as path instead", "name")
        elif self.name not in NAMES:
            raise unknown("data set", self.name, NAMES, "name")
        elif self.name not in public.SETS:
            for key in ("categorical", "codes", "one_hot"):
                if getattr(self, key):
                    raise InputError(f"cannot be set for {self.name}", key)
            if self.target not in (None, own := _defaults(self.name)[0]["target"]):
                raise InputError(f"is always {own!r} in {self.name}", "target")
        return self

    @model_validator(mode="after")
    def _check_causes(self) -> Self:
        linked = {name: sources for name, (_, sources) in self._links().items()}
        for child in graph.causal_order(self.causes or {}, linked):
            names = (child, *graph.parents((self.causes or {}).get(child, ())))
            if left_out := [name for name in names if name in self.ignore]:
                raise InputError(f"ignore and causes contradict each other for {left_out[0]!r}")
        return self

    @property
    def is_real(self) -> bool:
        """Whether it is a table of observed people: a file, a DataFrame or a public set."""
        return self.equations is None and self.name in (None, *public.SETS)

    def has_target_in_causes(self) -> bool:
        if not self.causes:
            return False
        parents = (name for entry in self.causes.values() for name in graph.parents(entry))
        return self.resolved().target in {*self.causes, *parents}

    def resolved(self) -> Self:
        """The same data, with a named set's defaults written out."""
        if self.name is None:
            return self
        parts, directions = _defaults(self.name)
        parts = {key: value for key, value in parts.items() if getattr(self, key) is None}
        left_out = (*self.ignore, self.target or "")
        if "codes" in parts:
            parts["codes"] = {x: codes for x, codes in parts["codes"].items() if x not in left_out}
        defaults = directions if self.default_rules else {"protected": ()}
        return self.updated(parts | self._fitting(defaults, left_out))

    def build(self, seed: int = 0, resampled: bool = False) -> Dataset:
        """The people, as read-only arrays. Only a drawn or resized set depends on the seed.

        `resampled` puts a bootstrap sample of a real table in the table's place.
        """
        data, streams = self.resolved(), Streams(seed)
        causes = data.causes or {}
        if data.name == "lending":
            dataset = lending.lending(data.size, data, streams)
        elif data.name == "karimi" or data.equations:
            dataset, stated = drawn(data.equations or karimi.equations(), data.size, data, streams)
            causes = stated | causes
        elif data.name in synthetic.SETS:
            dataset = synthetic.synthetic(data.name, data.size, data, streams)
        else:
            dataset = self.whole_table()
            if resampled:
                dataset = bootstrapped(dataset, streams)
            if data.size:
                dataset = resized(dataset, data.size, streams)
        if len(np.unique(dataset.favourable[dataset.people.labels[dataset.has_outcome]])) < 2:
            raise InputError(f"is too small: with seed {seed} only one class is drawn", "size")
        for array in (*dataset.people, dataset.favourable):
            array.setflags(write=False)
        dataset = replace(dataset, target=str(data.target))
        return with_causes(dataset, causes) if causes else dataset

    def whole_table(self) -> Dataset:
        """Real data with all of its rows, whatever `size` is, and without its causes."""
        keys = (*Layout.model_fields, *FileOptions.model_fields, "name", "frame", "path")
        data = self.resolved()
        settings = {key: getattr(data, key) for key in keys}
        if self.causes:  # the user has said what follows from what
            settings |= {key: settings[key] or {} for key in ("ratio", "sums")}
        return _tabled(Data(**settings), self._file())

    def seeds_share_rows(self, seeds: int) -> bool:
        """Whether so many seeds all meet the same people, and so hide the table's sampling error.

        They do not if each draws its own, from equations or from a table that is far larger.
        """
        if not self.is_real or not self.size:
            return self.is_real
        return self.size * seeds > len(self.whole_table().people.rows) / 5

    def rows(self, seed: int = 0) -> pd.DataFrame:
        """The people as they are simulated: each one's features, and last their label."""
        dataset = self.build(seed)
        table = dataset.schema.frame(dataset.people.rows)
        table[dataset.target] = pd.Series(dataset.classes).take(dataset.people.labels).array
        if dataset.unknown is not None:
            table[dataset.target] = table[dataset.target].mask(dataset.unknown)
        return table

    def rules(self, seed: int = 0) -> pd.DataFrame:
        """A row for each feature, with the rules in force, a named set's own included."""
        table = pd.DataFrame(about_features(self.build(seed).schema))
        inner = ["title", "level_titles", "mutable", "direction", "follows", "responds_to"]
        return table.drop(columns=inner).rename(columns={"name": "feature"})

    def _repr_html_(self) -> str:
        rows = self.rows()
        rules = self.rules().map(lambda value: value or None).dropna(axis=1, how="all")
        return notebook.view(f"Data of {len(rows):,} people", rows.head(), rules.fillna(""))

    def digest(self) -> str:
        """The SHA-256 of the file's bytes, the frame's content, or a drawn set's name and size."""
        if self.frame is not None:
            return self.frame.digest
        if (file := self._file()) is None:
            size = self.size or synthetic.SIZES.get(str(self.name), lending.SIZE)
            source = self.equations.digest if self.equations else self.name
            return hashlib.sha256(f"{source}/{size}".encode()).hexdigest()
        with file.path.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()

    def _file(self) -> FileVersion | None:
        path = public.SETS[self.name].locate() if self.name in public.SETS else self.path
        return FileVersion.of(path) if path else None


def _defaults(name: str) -> tuple[dict[str, Any], dict[str, tuple[str, ...]]]:
    """A named set's target, favourable label and group; and its directions."""
    if name == "lending":
        return {"target": "repaid", "favourable": 1, "group": "group"}, lending.DIRECTIONS
    if name == "karimi":
        return karimi.PARTS, karimi.DIRECTIONS
    if name in synthetic.SETS:
        return {"target": "target", "favourable": 1}, {}
    spec = public.SETS[name]
    parts: dict[str, Any]
    parts = {"target": spec.target, "favourable": spec.favourable, "group": spec.group}
    parts |= {"codes": spec.codes, "one_hot": {}}
    return parts, spec.directions


@lru_cache(maxsize=4)
def _tabled(data: Data, file: FileVersion | None) -> Dataset:
    if file is None:
        assert data.frame is not None
        table, notes = without_surplus(data.frame.value, str(data.target), data.ignore)
        dataset = with_facts(table, data, keep_numbers=True)
        schema = replace(dataset.schema, numbered=data.frame.numbered)
        table = table.reset_index(drop=True)
        dataset = replace(dataset, schema=schema, table=table)
    elif data.name:
        return understand(public.SETS[data.name].read(file.path), data)
    else:
        table, notes = file_table(data)
        dataset = with_facts(table, data)
    return replace(
        dataset, notes=notes + dataset.notes, other_numbers=partial(_numbers, data, file)
    )


@lru_cache(maxsize=8)
def _numbers(data: Data, file: FileVersion | None, name: str) -> Floats | None:
    table = file_table(data, also=[name])[0] if file else _tabled(data, file).table
    if table is None or name not in table or name == data.target:
        return None
    return pd.to_numeric(table[name], errors="coerce").to_numpy(dtype=float, na_value=np.nan)


def file_table(data: Data, also: Collection[str] = ()) -> tuple[pd.DataFrame, tuple[Note, ...]]:
    """The typed columns of a user's file, and notes on them. Of the ignored, only `also`."""
    options = FileOptions(**{key: getattr(data, key) for key in FileOptions.model_fields})
    as_levels: dict[str, Collection[Hashable]] = dict.fromkeys(data.categorical, ())
    as_levels |= {**(data.ordered or {}), str(data.target): data.favourable or ()}
    unread = {*data.ignore, *data.bookkeeping.values()} - {*data.group_columns}
    cells = _cells(data._file(), options, data.target)
    cells, left_out = without_surplus(cells, str(data.target), unread)
    table, notes = typed(cells, options, as_levels, unread - {*also})
    return table, left_out + notes


@lru_cache(maxsize=1)
def _cells(file: FileVersion, options: FileOptions, target: str) -> pd.DataFrame:
    return read_cells(file.path, options, [target])


def _checked(**settings: Any) -> Data:
    data = Data(**settings)
    data.build()
    return data


def load(name: str, size: int | None = None, **settings: Any) -> Data:
    """A built-in or public data set by name. `settings` are the keys of `Data`."""
    return _checked(name=name, size=size, **settings)


def read(path: str | PathLike[str], **settings: Any) -> Data:
    """A CSV, Excel, Parquet, Stata, SAS or ARFF file. `settings` need `target` and `favourable`."""
    return _checked(path=path, **settings)


def read_csv(path: str | PathLike[str], **settings: Any) -> Data:
    """A CSV file, compressed or not. `settings` need `target` and `favourable`."""
    return read(path, **settings)


def from_frame(frame: Any, **settings: Any) -> Data:
    """A copy of a pandas, polars or Arrow table. `settings` need `target` and `favourable`."""
    return _checked(frame=frame, **settings)


def from_equations(
    equations: Mapping[str, Any], target: str, size: int | None = None, **settings: Any
) -> Data:
    """A population of your own, with fresh entrants, a known truth and known causes.

    Args:
        equations: For each column, a distribution of `scipy.stats`; a dict of levels and their
            shares; a function whose parameters name its parents, and which is given their arrays;
            or a pair of such a function and the distribution of the noise that is added to it.
        target: The column whose function gives the chance that it is 1.
        size: The number of people; 2,000 by default.
        settings: The keys of `Data`. A column that is under `ignore`, or whose name begins with
            `_`, is hidden from the lender and keeps its effects.
            `favourable` is 1 by default.
    """
    return _checked(equations=equations, target=target, size=size, **{"favourable": 1} | settings)
