"""Numbers as a reader would write them."""

import math
from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from abm_recourse.simulation.measures.catalogue import describe
from abm_recourse.simulation.measures.loans import FUNNEL
from abm_recourse.simulation.measures.measure import Metric

NONE = "–"

# These are 0 at the start and can only rise, so any move at all gives them a positive effect.
_FROM_ZERO = (
    *("domain_mmd", "population_mmd", "disagreement", "model_mmd", "grid_mmd", "psi"),
    *("thesis_pp_mmd", "thesis_pp_mmd_unmoved", "thesis_disagreement"),
    *("requested", "advised", "applied", "copied", "honoured", "share_acted"),
    *(metric.name for stage, metric in FUNNEL.items() if stage != "declined"),
)


class Estimate(NamedTuple):
    text: str
    interval: str  # empty without one
    value: float
    seeds: int
    clear: bool  # it could have either sign, and has an interval that leaves out 0


UNMEASURED = Estimate(NONE, "", math.nan, 0, False)


def number(value: float, digits: int = 3, signed: bool = False, rough: bool = False) -> str:
    """With `digits` that count and every whole one, such as 0.0123 or 41,250; `rough` is 41,200."""
    if not math.isfinite(value):
        return {math.inf: "∞", -math.inf: "−∞"}.get(value, NONE)
    if abs(value) < 1e-12:
        return "0"
    value = _rough(value) if rough else value
    text = _fixed(value, _places(abs(value), digits), signed)
    return text.rstrip("0").removesuffix(".") if "." in text else text


def _rough(value: float) -> float:
    """Luck leaves a large figure no more than three digits that mean anything."""
    return float(f"{value:.3g}") if abs(value) >= 1_000 else value


def _places(size: float, digits: int) -> int:
    return max(digits - 1 - math.floor(math.log10(size)), 0)


def _fixed(value: float, places: int, signed: bool) -> str:
    return f"{value:{'+' * signed},.{places}f}".replace("-", "−")


def share(value: float) -> str:
    return f"{_percent(value)}%" if math.isfinite(value) else NONE


def percent(value: float) -> str:
    """A share that was set, not measured, so with no trailing zero."""
    return f"{number(100 * value)}%"


def _percent(value: float, signed: bool = False) -> str:
    """One decimal, or more where that would round a real share to nothing."""
    if abs(value) < 5e-4:
        return number(100 * value, 1, signed)
    return _fixed(100 * value, 1, signed)


def count(many: int, noun: str) -> str:
    return f"{many:,} {noun}{'s' * (many != 1)}"


def meanings(metrics: Iterable[Metric]) -> str:
    return " ".join(f"{x.title}: {x.meaning}" for x in metrics if x.meaning)


def about(name: str, own: Collection[str] = ()) -> Metric:
    """A metric's words. One of the user's `own` has none, even if a built-in one has its name."""
    return Metric(name, name, "", "") if name in own else describe(name)


def _family(metric: Metric) -> str:
    """A built-in metric's name without its class, and nothing for a user's own."""
    return metric.name.partition(".")[0].removesuffix("_unfavourable") if metric.meaning else ""


def has_verdict(metric: Metric) -> bool:
    """Whether its effect averages 0 when there is none, so that leaving out 0 says something."""
    return metric.signed and _family(metric) not in _FROM_ZERO


def limits(metric: Metric, effect: bool = False) -> tuple[float, float]:
    """What a metric or its effect can be. A t interval may reach beyond that."""
    if (effect and metric.signed) or _is_difference(metric):
        most = 1 + (effect and _is_difference(metric)) if metric.unit == "share" else math.inf
        return -most, most
    if metric.unit == "share" or _family(metric) in ("auc", "f1", "calibration_error"):
        return 0, 1
    never_negative = metric.unit in ("count", "steps", "scaled units") or not has_verdict(metric)
    return (0 if never_negative else -math.inf), math.inf


def _is_difference(metric: Metric) -> bool:
    return _family(metric).endswith(("_gap", "_gain"))


def estimate(row: Any, metric: Metric, digits: int = 3, rough: bool = False) -> Estimate:
    """A row of `summary` or of `curve`. A difference of shares is in percentage points."""
    effect = "effect" in row
    value = float(row["effect" if effect else "mean"])
    if not math.isfinite(value):
        return UNMEASURED
    low, high = np.clip([row["low"], row["high"]], *limits(metric, effect)).tolist()
    has_interval = high - low > 1e-12
    signed = effect and metric.signed
    exact = value
    if rough:
        value, low, high = map(_rough, (value, low, high))
    if metric.unit == "share" and (signed or _is_difference(metric)):
        text, *ends = (_percent(x, signed=True) for x in (value, low, high))
        text += " points"
    elif metric.unit == "share":
        text, *ends = map(share, (value, low, high))
    elif has_interval:
        places = _places(max(abs(low), abs(high)), digits)
        # A figure that rounded to 0 would hide which side of 0 it is on.
        text, *ends = (
            _fixed(x, places, signed) if round(x, places) else number(x, 1, signed)
            for x in (value, low, high)
        )
    else:
        text, ends = number(value, digits, signed), []
    # A squared distance below its floor is no shift.
    apart = low > 1e-12 or (high < -1e-12 and _family(metric) != "domain_excess")
    clear = effect and has_interval and apart and has_verdict(metric)
    interval = " to ".join(ends) if has_interval else ""
    return Estimate(text, interval, exact, int(row["seeds"]), clear)


def spread(estimates: Sequence[Estimate]) -> str:
    """One value, or the range."""
    ordered = sorted(estimates, key=lambda each: each.value)
    low, high = ordered[0].text, ordered[-1].text
    return low if low == high else f"{low.removesuffix(' points')} to {high}"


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
