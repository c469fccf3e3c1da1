"""A pilot's log, from a file as people save it to arrays of steps."""

import os
from pathlib import Path
from typing import Any, Literal, NamedTuple, NoReturn

import numpy as np
import pandas as pd

from abm_recourse.arrays import Floats, Ints, Mask
from abm_recourse.data.reading.cells import MISSING
from abm_recourse.data.reading.columns import place
from abm_recourse.data.reading.files import FileOptions, read_cells, tidy
from abm_recourse.data.reading.periods import moments
from abm_recourse.settings import InputError, unknown
from abm_recourse.simulation.config.loans import steps_a_year

ARMS = ("offered", "control")
OUTCOMES = ("enrolled", "reapplied", "booked", "defaulted")
TIMES = ("declined", *OUTCOMES, "observed_until")
COLUMNS = ("person", "offered", *TIMES)

_FLAGS = dict.fromkeys(("true", "yes", "y", "t", "1", "1.0", "wahr", "vrai"), True)
_FLAGS |= dict.fromkeys(("false", "no", "n", "f", "0", "0.0", "falsch", "faux"), False)
_BLANKS = ["", "-", "nat", *map(str.lower, MISSING)]
# Someone may be declined again before they enrol, so that has no place beside `reapplied`.
_IN_ORDER = (
    *(("declined", later) for later in TIMES[1:]),
    *((earlier, "observed_until") for earlier in OUTCOMES),
    ("enrolled", "booked"),
    ("reapplied", "booked"),
    ("booked", "defaulted"),
)

Cause = Literal["blank", "twice", "flag", "order", "empty_arm"]


class LogError(InputError):
    """A fault in one line of a log, or in one row of a DataFrame."""

    def __init__(self, problem: str, cause: Cause, line: Any) -> None:
        super().__init__(problem, "log")
        self.args = problem, cause, line  # for pickle
        self.cause, self.line = cause, line


class Log(NamedTuple):
    """An entry for each person. Times are in steps, and the first decline is at step 1."""

    offered: Mask
    declined: Floats
    events: Floats  # a column for each of OUTCOMES; NaN for what has not happened
    until: Floats
    origin: float = 1  # what the file calls step 1: a number, or a day since 1970
    days: float | None = None  # in a step, if the file has dates

    @property
    def arms(self) -> tuple[Mask, Mask]:
        return self.offered, ~self.offered

    @property
    def steps(self) -> int:
        return round(float(self.until.max()))

    def counts(self) -> Ints:
        """By arm and outcome."""
        return np.array([np.isfinite(self.events[arm]).sum(axis=0) for arm in self.arms])

    def by_age(self, since: Floats, ages: int) -> Ints:
        """By arm, how many have been watched for each number of steps, or the last and more."""
        watched = np.rint(self.until - since).clip(max=ages - 1)
        known = (watched[arm & np.isfinite(watched)].astype(int) for arm in self.arms)
        return np.array([np.bincount(steps, minlength=ages) for steps in known])

    def as_of(self, step: Floats | float) -> "Log":
        """As it stood at the end of a step, which may be each person's own."""
        end = np.broadcast_to(step, self.until.shape)
        begun = self.declined < end + 0.5
        events = np.where(self.events < end[:, None] + 0.5, self.events, np.nan)
        until = np.minimum(self.until, np.maximum(end, self.declined))
        columns = (x[begun] for x in (self.offered, self.declined, events, until))
        return Log._make((*columns, self.origin, self.days))

    def in_own_terms(self, step: int) -> int | str:
        """A step as the file would write it."""
        if self.days is None:
            return round(self.origin + step - 1)
        return str(np.datetime64(round(self.origin + (step - 1) * self.days), "D"))

    def frame(self) -> pd.DataFrame:
        times = np.column_stack([self.declined, self.events, self.until])
        table = pd.DataFrame(times, columns=list(TIMES)).astype("Int64")
        table.insert(0, "offered", self.offered)
        return table.rename_axis("person").reset_index()


def read(given: Any, period: str) -> Log:
    """From a DataFrame or a file."""
    try:
        cells = _cells(given)
        filled: Any = cells[list(TIMES)].stack().dropna()
        lines = filled.index.get_level_values(0)
        numbers, dated = moments(filled.set_axis(lines).rename("the log"))
    except InputError as error:
        raise InputError(error.problem, "log") from None
    for name in ("person", "offered", "declined", "observed_until"):
        if (blank := cells[name].isna()).any():
            _refuse(cells, blank, f"{name} is blank", "blank")
    if (again := cells["person"].duplicated()).any():
        first = place(cells["person"], cells["person"] == cells["person"][again].iloc[0])
        _refuse(cells, again, f"this person is also in {first}", "twice")

    table = np.full((len(cells), len(TIMES)), np.nan)
    table[cells[list(TIMES)].notna().to_numpy()] = numbers
    times = dict(zip(TIMES, table.T, strict=True))
    for earlier, later in _IN_ORDER:
        if (wrong := times[later] < times[earlier]).any():
            _refuse(cells, wrong, f"{later} comes before {earlier}", "order")
    if (wrong := np.isfinite(times["defaulted"]) & np.isnan(times["booked"])).any():
        _refuse(cells, wrong, "defaulted is filled in, but booked is blank", "order")
    times["reapplied"][:] = np.fmin(times["reapplied"], times["booked"])  # a loan was applied for
    # A row that ends with its default is whole. Taken as cut short, it would make loans look young.
    until = times["observed_until"]
    until[until == times["defaulted"]] = until.max()

    origin = float(times["declined"].min())
    days = 365.25 / steps_a_year(period) if dated else None
    steps = 1 + (table - origin) / (days or 1)
    return Log(_offered(cells), steps[:, 0], steps[:, 1:-1], steps[:, -1], origin, days)


def _cells(given: Any) -> pd.DataFrame:
    """The log's own columns as text, without blank rows."""
    if isinstance(given, str | os.PathLike):
        path = Path(given).expanduser()
        if not path.is_file():
            raise InputError(f"there is no file {path}")
        try:
            given = read_cells(path, FileOptions(), COLUMNS)
        except InputError as error:
            if error.key != "encoding":
                raise
            # Excel's other habits. Only people's names could be misread, and those are not kept.
            wide = path.read_bytes()[:2] in (b"\xff\xfe", b"\xfe\xff")
            given = read_cells(path, FileOptions(encoding="utf-16" if wide else "latin-1"), COLUMNS)
    if not isinstance(given, pd.DataFrame):
        raise InputError(f"should be a DataFrame or a file, not {type(given).__name__}")
    table = given.reset_index() if given.index.name == "person" else given
    table = table.rename(columns=lambda name: tidy(str(name)).casefold().replace(" ", "_"))
    for name in COLUMNS:
        if name not in table:
            raise unknown("column", name, table.columns)
        if list(table.columns).count(name) > 1:
            raise InputError(f"two columns are called {name!r}")
    texts = table[list(COLUMNS)].astype("string[pyarrow]").apply(lambda x: x.str.strip())
    texts = texts.mask(texts.apply(lambda x: x.str.lower().isin(_BLANKS))).dropna(how="all")
    if texts.empty:
        raise InputError("has no rows")
    return pd.DataFrame(texts)


def _offered(cells: pd.DataFrame) -> Mask:
    flags = cells["offered"].str.lower().map(_FLAGS)
    if (odd := flags.isna()).any():
        found = cells["offered"][odd].iloc[0]
        _refuse(cells, odd, f"offered is {found!r}, and should be true or false", "flag")
    offered = flags.to_numpy(dtype=bool)
    if offered.all() or not offered.any():
        problem = f"offered is {str(offered[0]).lower()}, as in all the others"
        _refuse(cells, offered == offered[0], f"{problem}. A pilot needs both arms", "empty_arm")
    return offered


def _refuse(cells: pd.DataFrame, where: Any, problem: str, cause: Cause) -> NoReturn:
    line = cells.index[int(np.argmax(np.asarray(where)))]
    raise LogError(f"in {place(cells['person'], where)}, {problem}", cause, line)
