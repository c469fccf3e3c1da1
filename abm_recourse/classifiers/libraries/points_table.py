"""A scorecard's table of points, as optbinning and scorecardpy export it."""

import re
from collections.abc import Hashable
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype
from scipy.special import expit

from abm_recourse.arrays import Floats
from abm_recourse.data.features.constraints import spelling
from abm_recourse.data.features.schema import Feature, Schema
from abm_recourse.data.reading.cells import typed
from abm_recourse.data.reading.files import FileOptions, read_cells, tidy
from abm_recourse.settings import InputError

_COLUMNS = ("Points", "Variable", "Bin")
_BASE = "basepoints"
_EDGE = r" ?([-+]?(?:inf|\d+\.?\d*(?:e[-+]?\d+)?)) ?"
_INTERVAL = re.compile(rf"(?:\[|\((?= ?-inf)){_EDGE},{_EDGE}\)", re.IGNORECASE)
# A list of levels as numpy or pandas prints it, and one level in it.
_LIST = re.compile(r"(?:<\w+> )?\[(.*?)\](?: (?:Length|Categories).*)?")
_QUOTED = r"""(['"])(.*?)\1(?=\)?(?:$|,? (?:['"]|np\.|\.\.\.)))"""  # pandas escapes no quote in it
_ITEM = re.compile(rf"(?:np\.\w+\()?(?:{_QUOTED}|([^\s,()]+))")


@dataclass(frozen=True, eq=False)
class Variable:
    """The points for one column."""

    name: str
    cuts: Floats  # the lowest value of every interval but the first
    points: Floats  # of each interval; a category has none
    named: dict[str | float, float]  # of levels and special codes, by their spelling
    missing: float  # NaN if the table has no such bin
    special: float  # of optbinning's bin for special codes, which it does not list; or NaN
    had_codes: bool  # whether the table counts anybody in that bin
    rounding: float  # how far a printed cut point may lie from the one that was fitted

    def of(self, column: pd.Series, shift: float = 0.0) -> Floats:
        """Each value's points, as if the cut points lay `shift` lower. NaN if it has no bin."""
        if len(self.points):
            values = column.to_numpy(dtype=float, na_value=np.nan)
            points = self.points[np.searchsorted(self.cuts, values + shift, side="right")]
            for code, own in self.named.items():
                points[values == code] = own
            return np.where(np.isnan(values), self.missing, points)
        codes, levels = pd.factorize(column)
        named = [self.named.get(spelling(tidy(str(level))), np.nan) for level in levels]
        return np.asarray(np.array([*named, self.missing])[codes])

    def for_data(self, feature: Feature, column: pd.Series) -> Self:
        """With the data's special codes. Refuses a value that would be scored or moved wrongly."""
        if len(self.points) and not is_numeric_dtype(column):
            raise InputError(f"has intervals for {self.name!r}, which is text in the data")
        codes: list[Hashable] = [
            feature.levels[int(x)] if feature.levels else x for x in feature.codes
        ]
        if self.had_codes and not codes:
            line = f'codes = {{ "{feature.name}" = [...] }}'
            problem = f"has a bin for special codes of {self.name!r}, and does not list them"
            raise InputError(f"{problem}. Add them to [data]: {line}")
        special = {} if np.isnan(self.special) else {spelling(x): self.special for x in codes}
        rounding = self.rounding * (feature.kind == "numeric")  # no whole number is in doubt
        ready = replace(self, named=special | self.named, rounding=rounding)
        if len(self.points) and not feature.levels:
            listed = [float(code) for code in self.named if (column == code).any()]
            if not {*listed} <= {*codes}:
                line = f'codes = {{ "{feature.name}" = {sorted({*listed, *feature.codes})} }}'
                problem = (
                    f"has special codes for {self.name!r}, which advice would take for amounts"
                )
                raise InputError(f"{problem}. Add to [data]: {line}")
        if len(lacking := column[np.isnan(ready.of(column))]):
            value = lacking.tolist()[0]
            what = "a missing value" if pd.isna(value) else repr(value)
            raise InputError(
                f"has no points for {what} in {self.name!r}, which {len(lacking):,} people have. "
                "Add a row for that bin"
            )
        return ready


@dataclass(frozen=True, eq=False)
class PointsTable:
    """The log-odds of the favourable label are `slope` times the total, plus `intercept`."""

    variables: tuple[Variable, ...]
    base: float | None  # None if the table shows that it has left its base points out
    slope: float = 1.0
    intercept: float = 0.0
    cautious: bool = False  # whether a value within rounding of a cut point gets the worse side

    @property
    def feature_names_in_(self) -> list[str]:
        return [variable.name for variable in self.variables]

    @property
    def is_whole(self) -> bool:
        """Whether every total is a whole number."""
        points = [[*x.points, *x.named.values(), x.missing] for x in self.variables]
        return not (np.concatenate([*points, [self.base or 0]]) % 1 > 0).any()

    def for_data(self, schema: Schema, people: pd.DataFrame, columns: dict[str, str]) -> Self:
        """`columns` has the data's name for each of the table's."""
        features = {own: schema.features[schema.columns[name]] for own, name in columns.items()}
        variables = tuple(x.for_data(features[x.name], people[x.name]) for x in self.variables)
        return replace(self, variables=variables)

    def totals(self, people: pd.DataFrame) -> Floats:
        totals = np.full(len(people), self.base or 0.0)
        worse = np.minimum if self.slope > 0 else np.maximum
        for variable in self.variables:
            column, doubt = people[variable.name], variable.rounding * self.cautious
            points = variable.of(column, doubt)
            totals += worse(points, variable.of(column, -doubt)) if doubt else points
        return totals

    def predict_proba(self, people: pd.DataFrame) -> Floats:
        """The unfavourable chance, and then the favourable one."""
        log_odds = self.slope * self.totals(people) + self.intercept
        return np.asarray(expit(np.column_stack([-log_odds, log_odds])))


def read_points(path: Path) -> PointsTable:
    table = _rows(path)
    is_base = table.Variable.str.casefold() == _BASE
    variables = tuple(
        _variable(str(x), rows) for x, rows in table[~is_base].groupby("Variable", sort=False)
    )
    if not variables:
        raise InputError("has no bins")
    # With `intercept_based`, optbinning starts each variable at 0 and exports no base points.
    from_zero = (table.groupby("Variable").Points.min() == 0).all()
    left_out = from_zero and (table.Bin == "Special").any() and not is_base.any()
    return PointsTable(variables, None if left_out else float(table.Points[is_base].sum()))


def _rows(path: Path) -> pd.DataFrame:
    expected = "should be a table of points, with the columns variable, bin and points"
    try:
        cells = read_cells(path, FileOptions(), [*_COLUMNS, "Count"])
    except InputError as error:  # its remedies are settings of the data
        raise InputError(
            error.problem if error.key == "path" else f"{expected}, in one UTF-8 file or sheet"
        ) from None
    if not {*_COLUMNS} <= {*cells.columns}:
        raise InputError(expected)
    numbers = cells[[name for name in ("Points", "Count") if name in cells]]
    table = typed(numbers, FileOptions(), {}, ())[0]
    for name in ("Variable", "Bin"):
        table[name] = [tidy(str(cell)) for cell in cells[name].fillna("")]
    table["Variable"] = table.Variable.mask(table.Variable == "").ffill()  # merged cells
    if (
        table.Variable.isna().any()
        or table.Points.isna().any()
        or not is_numeric_dtype(table.Points)
    ):
        raise InputError("should have a variable and a number of points in every row")
    return table


def _variable(name: str, rows: pd.DataFrame) -> Variable:
    intervals: list[tuple[float, float, float]] = []
    named: dict[str | float, float] = {}
    missing = special = np.nan
    decimals = set()
    is_used = rows.Count != 0 if "Count" in rows else [True] * len(rows)
    for cell, points, used in zip(rows.Bin, rows.Points.astype(float), is_used, strict=True):
        for text in cell.split("%,%"):  # scorecardpy joins bins so
            if interval := _INTERVAL.fullmatch(text):
                intervals.append((float(interval[1]), float(interval[2]), points))
                decimals |= {len(x) for x in re.findall(r"\.(\d\d+), ", text)}
            elif text.casefold() == "missing":
                missing = points
                named.setdefault(spelling(text), points)  # scorecardpy gives it to such a level too
            elif text == "Special":
                special = points if used else np.nan
            elif listed := _LIST.fullmatch(text):
                items = _ITEM.findall(listed[1].strip())
                named |= {spelling(quoted or bare): points for _, quoted, bare in items}
            else:
                named[spelling(text)] = points
    intervals.sort()
    if intervals:
        named.pop("missing", None)
        _check_intervals(name, intervals, named)
    lows, _, own = np.array(intervals).reshape(-1, 3).T
    rounding = 0.5 * 10.0 ** -max(decimals) if decimals else 0.0  # only optbinning prints them so
    had_codes = "Count" in rows and not np.isnan(special)
    return Variable(name, lows[1:], own, named, missing, special, had_codes, rounding)


def _check_intervals(
    name: str, intervals: list[tuple[float, float, float]], named: dict[str | float, float]
) -> None:
    if words := [bin for bin in named if isinstance(bin, str)]:
        raise InputError(
            f"has the bin {words[0]!r} for {name!r}, which is no interval such as [10, 20). If it "
            "is for special codes, write those in its place, as -9 or -9%,%-8"
        )
    joined = all(lower[1] == upper[0] for lower, upper in pairwise(intervals))
    endless = (intervals[0][0], intervals[-1][1]) == (-np.inf, np.inf)
    if not (joined and endless and all(low < high for low, high, _ in intervals)):
        raise InputError(
            f"should have intervals for {name!r} that run from -inf to inf, with none empty and no "
            "gap or overlap. optbinning prints more digits after fit(..., show_digits=6)"
        )
