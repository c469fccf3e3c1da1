"""Numbers as a reader would write them."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from abm_recourse.views.style import is_share

NONE = "–"


class Estimate(NamedTuple):
    text: str
    interval: str  # empty without one
    value: float
    seeds: int
    clear: bool  # its interval leaves out 0


UNMEASURED = Estimate(NONE, "", math.nan, 0, False)


def number(value: float, digits: int = 3, signed: bool = False) -> str:
    """With `digits` that count and every whole one, such as 0.0123 or 41,250."""
    if not math.isfinite(value):
        return {math.inf: "∞", -math.inf: "−∞"}.get(value, NONE)
    if abs(value) < 1e-12:
        return "0"
    text = _fixed(value, _places(abs(value), digits), signed)
    return text.rstrip("0").removesuffix(".") if "." in text else text


def _places(size: float, digits: int) -> int:
    return max(digits - 1 - math.floor(math.log10(size)), 0)


def _fixed(value: float, places: int, signed: bool) -> str:
    return f"{value:{'+' * signed},.{places}f}".replace("-", "−")


def share(value: float) -> str:
    return f"{_percent(value)}%" if math.isfinite(value) else NONE


def _percent(value: float, signed: bool = False) -> str:
    """One decimal, or more where that would round a real share to nothing."""
    if abs(value) < 5e-4:
        return number(100 * value, 1, signed)
    return _fixed(100 * value, 1, signed)


def count(many: int, noun: str) -> str:
    return f"{many:,} {noun}{'s' * (many != 1)}"


def limits(metric: str, effect: bool = False) -> tuple[float, float]:
    """What a metric or its effect can be. A t interval may reach beyond that."""
    if _in_points(metric, effect):
        return -math.inf, math.inf
    if is_share(metric) or (metric in ("auc", "f1") and not effect):
        return 0, 1
    return (-math.inf if _signed(metric) or not effect else 0), math.inf


def _signed(metric: str) -> bool:
    return not metric.startswith("twin_")  # those are distances already


def _in_points(metric: str, effect: bool) -> bool:
    difference = "_gap." in metric or metric.endswith("_gain")
    return is_share(metric) and (difference or (effect and _signed(metric)))


def estimate(row: Any, metric: str = "", digits: int = 3) -> Estimate:
    """A row of `summary` or of `curve`. A difference of shares is in percentage points."""
    effect = "effect" in row
    value = float(row["effect" if effect else "mean"])
    if not math.isfinite(value):
        return UNMEASURED
    low, high = np.clip([row["low"], row["high"]], *limits(metric, effect)).tolist()
    has_interval = high - low > 1e-12
    signed = effect and _signed(metric)
    if _in_points(metric, effect):
        text, *ends = (_percent(x, signed=True) for x in (value, low, high))
        text += " points"
    elif is_share(metric):
        text, *ends = map(share, (value, low, high))
    elif has_interval:
        places = _places(max(abs(low), abs(high)), digits)
        text, *ends = (_fixed(x, places, signed) for x in (value, low, high))
    else:
        text, ends = number(value, digits, signed), []
    interval = " to ".join(ends) if has_interval else ""
    return Estimate(text, interval, value, int(row["seeds"]), low > 1e-12 or high < -1e-12)


def values(*cells: Any) -> list[str]:
    """One feature's values, with enough digits to tell different ones apart.

    Thousands are marked only from five digits on, so that a year stays a year.
    """
    numbers = [cell for cell in cells if type(cell) in (int, float)]
    grouped = any(10_000 <= abs(cell) < math.inf for cell in numbers)
    for digits in range(4, 16):
        texts = [_value(cell, digits, grouped) for cell in cells]
        if len(set(texts)) >= len({_value(cell, 15, grouped) for cell in cells}):
            break
    return texts


def _value(cell: Any, digits: int, grouped: bool) -> str:
    if pd.isna(cell):
        return "missing"
    if type(cell) not in (int, float):
        return str(cell)
    return number(cell, digits).replace(",", "," if grouped else "")


def span(ends: Sequence[Any]) -> str:
    """A feature's range or bounds. The manifest holds an infinite end as text."""
    return " to ".join(values(*map(float, ends)))
