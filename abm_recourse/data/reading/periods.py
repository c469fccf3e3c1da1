"""From a column of times, as people write them, to numbered periods."""

import re
from collections.abc import Sequence
from datetime import date
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from abm_recourse.arrays import Ints
from abm_recourse.data.reading.columns import place
from abm_recourse.settings import InputError

_CLOCK = re.compile(r"[t ,:_]+\d\d?:\d\d.*")
_QUARTER = re.compile(r"(?:(\d{4}) q ([1-4]))|(?:(?:q ([1-4])|([1-4]) q) (\d{4}))")
_WEEK = re.compile(r"(\d{4}) w (\d\d?)")
_COMPACT = re.compile(r"((?:19|20)\d\d)([01]\d)([0-3]\d)?")
_COUNT = re.compile(r"(?:(?:month|period|wave|week|quarter|year|[tmpw])[ _]?)?(-?\d{1,15})")
# A date's parts, with one space between them. A column has one form throughout.
_FORMS = (
    *("%Y %m %d", "%Y %m", "%Y m %m", "%m %Y", "%G w %V %u"),
    *("%Y %b", "%Y %b %d", "%b %Y", "%b %y", "%d %b %Y", "%d %b %y", "%b %d %Y"),
    *("%d %m %Y", "%d %m %y", "%m %d %Y", "%m %d %y", "%y %m %d"),
)
_SHORTEST_MONTH = 26  # days between two monthly dates, if they avoid weekends
# A spreadsheet's dates from 1982 to 2064, as it saves them from cells with no date format.
_SERIAL_DAYS = (30_000, 60_000)
_SERIAL_1970 = 25_569
_LENGTHS = {"day": 1, "week": 7, "month": 30.4, "quarter": 91.3, "year": 365.2}


class Periods(NamedTuple):
    numbers: Ints  # for each row, from 0; successive periods differ by 1
    days: float | None = None  # how long one is, if the times are dates


def lasts(period: str, days: float) -> bool:
    """Whether a `period`, such as "month", may be so many days long."""
    return abs(days / _LENGTHS.get(period.casefold(), days) - 1) < 0.1


def periods(times: pd.Series, people: Ints) -> Periods:
    """The period of each row. Its length is the usual time between two rows of one person."""
    try:
        readings, dated = _readings(times)
    except InputError:
        if isinstance(times.dtype, pd.CategoricalDtype) and times.dtype.ordered:
            return Periods(times.cat.codes.to_numpy(dtype=np.int64))
        raise
    if dated:
        return _likeliest(readings, people, times)
    return Periods(_evenly(readings[0], people, times)[0])


def moments(times: pd.Series) -> tuple[Ints, bool]:
    """Times that need not be evenly spaced, and whether they are dates: days since 1970."""
    (first, *others), dated = _readings(times)
    if any((other != first).any() for other in others):
        raise _ambiguous(times)
    return first, dated


def _readings(times: pd.Series) -> tuple[list[Ints], bool]:
    """Every way to read them as days; or else the whole numbers that they are."""
    if isinstance(times.dtype, pd.PeriodDtype):
        times = times.dt.start_time
    codes, distinct = pd.factorize(times)
    merged, texts = pd.factorize(pd.Series([_text(time) for time in distinct]))  # without hours
    codes = merged[codes]
    parts = pd.Series(list(map(_date_parts, texts)), dtype=object)
    readings = [pd.to_datetime(parts, format=form, errors="coerce") for form in _FORMS]
    whole = (x.to_numpy("datetime64[D]").astype(np.int64) for x in readings if x.notna().all())
    calendars: list[Ints] = [days[codes] for days in whole]
    if calendars:
        return calendars, True
    counts = [_COUNT.fullmatch(text) for text in texts]
    if all(counts):
        ticks = np.array([int(count[1]) for count in counts if count])[codes]
        serial = bool(_SERIAL_DAYS[0] <= ticks.min() and ticks.max() <= _SERIAL_DAYS[1])
        return [ticks - _SERIAL_1970 * serial], serial
    unread = [reading.isna().tolist() for reading in readings]
    odd = codes == min([*unread, [count is None for count in counts]], key=sum).index(True)
    found = f"{times.name!r} has {str(times[odd].iloc[0])!r} in {place(times, odd)}"
    fault = "is not a date with a year, or a whole number, like the others"
    advice = "Write times as 2024-01-31, 2024-01, 2024Q1 or 1, 2, 3"
    raise InputError(f"{found}, which {fault}. {advice}", "time")


def _ambiguous(times: pd.Series) -> InputError:
    problem = f"{times.name!r} has dates, such as {times.iloc[0]!r}, that may have the day"
    return InputError(f"{problem} or the month first. Write them as 2024-01-31", "time")


def _text(time: Any) -> str:
    if isinstance(time, date):
        return f"{time:%Y-%m-%d}"
    return _CLOCK.sub("", str(time).strip().casefold()).removesuffix(".0")


def _date_parts(text: str) -> str | None:
    """As `_FORMS` has them. A quarter goes by its first month, and a week by its first day."""
    if not re.search(r"\d", text):  # pandas would read "now"
        return None
    if compact := _COMPACT.fullmatch(text):
        text = " ".join(filter(None, compact.groups()))
    text = re.sub(r"(?<=\d)(st|nd|rd|th)\b|^[a-z]+day\b", "", text)
    text = " ".join(word[:3] or number for word, number in re.findall(r"([^\W\d_]+)|(\d+)", text))
    if quarter := _QUARTER.fullmatch(text):
        number, year = sorted(filter(None, quarter.groups()), key=len)
        text = f"{year} {3 * int(number) - 2}"
    return f"{text} 1" if _WEEK.fullmatch(text) else text


def _likeliest(calendars: Sequence[Ints], people: Ints, times: pd.Series) -> Periods:
    """Of the ways to read dates such as 01/02/24, the only one that leaves no period empty."""
    found, faults = [], []
    for days in calendars:
        try:
            found.append(_of_dates(days, people, times))
        except InputError as fault:
            faults.append(fault)
    if not found:
        raise faults[0]
    unbroken = [one for one in found if len(np.unique(one.numbers)) == one.numbers.max() + 1]
    first, *others = unbroken or found
    if any((other.numbers != first.numbers).any() for other in others):
        raise _ambiguous(times)
    return Periods(first.numbers) if others else first


def _of_dates(days: Ints, people: Ints, times: pd.Series) -> Periods:
    gaps = _gaps(days, people)
    in_days = not len(gaps) or np.median(gaps) < _SHORTEST_MONTH
    if in_days or np.gcd.reduce(gaps) >= _SHORTEST_MONTH:
        return Periods(*_evenly(days, people, times))
    months = days.astype("datetime64[D]").astype("datetime64[M]").astype(np.int64)
    numbers, length = _evenly(months, people, times)
    return Periods(numbers, length * _LENGTHS["month"])


def _gaps(ticks: Ints, people: Ints) -> Ints:
    """The times between one person's rows, repeated rows aside."""
    order = np.lexsort((ticks, people))
    gaps = np.diff(ticks[order])
    return np.asarray(gaps[(np.diff(people[order]) == 0) & (gaps > 0)])


def _evenly(ticks: Ints, people: Ints, times: pd.Series) -> tuple[Ints, int]:
    """Periods, and how many ticks one has."""
    gaps = _gaps(ticks, people)
    length = int(np.gcd.reduce(gaps)) or 1
    if (gaps == length).sum() < len(gaps) / 4:
        problem = f"the times in {times.name!r} are not evenly spaced"
        raise InputError(f"{problem}; give each row's period, such as 2024-01 or 1, 2, 3", "time")
    # Rounding, as people's periods may begin on different days.
    return np.rint((ticks - ticks.min()) / length + 1e-9).astype(np.int64), length
