"""How far each value may go: a schema's rules as arrays, and the compiled loops over them."""

from typing import NamedTuple

import numpy as np

from abm_recourse.arrays import Floats, Ints, Mask, compiled


class Rules(NamedTuple):
    """A schema as arrays over features, for compiled loops."""

    lower: Floats
    upper: Floats
    fall: Floats  # the largest decrease, and increase, in one move
    rise: Floats
    step: Floats
    codes: Floats  # by feature, in rising order, padded with NaN
    levels: Ints  # 0 unless categorical: a binary feature is a number with a step of 1
    permitted: Mask  # feature by level
    max_features: int


@compiled
def reach(rules: Rules, feature: int, value: float) -> tuple[float, float]:
    """How low and high one feature may go from `value`. Nobody is forced inside a bound."""
    step = rules.step[feature]
    bounds = rules.lower[feature], rules.upper[feature]
    low, high = _reach_without_codes(value, bounds, rules.fall[feature], rules.rise[feature], step)
    # Written out, as handing `rules` on to a function makes every search several times slower.
    count = rules.codes.shape[1]
    for place in range(count):
        if rules.codes[feature, place] == value:
            low = high = value
        if rules.codes[feature, place] == low < value:
            low = min(beside(low, step, 1.0), value)
        if rules.codes[feature, count - 1 - place] == high > value:
            high = max(beside(high, step, -1.0), value)
    return low, high


@compiled
def _reach_without_codes(
    value: float, bounds: tuple[float, float], fall: float, rise: float, step: float
) -> tuple[float, float]:
    if np.isnan(value):
        return value, value
    low = max(min(bounds[0], value), value - fall)
    high = min(max(bounds[1], value), value + rise)
    if step > 0:
        low = on_grid(value, -np.floor((value - low) / step + 1e-9) * step)
        high = on_grid(value, np.floor((high - value) / step + 1e-9) * step)
    return low, high


@compiled
def beside(code: float, step: float, way: float) -> float:
    """The next value up (`way` 1) or down (-1). If continuous, far enough to differ in float32."""
    return on_grid(code, way * (step or 1e-5 * max(abs(code), 1.0)))


@compiled
def on_grid(value: float, change: float) -> float:
    """`value + change`, such that 0.1 + 0.2 reads 0.3 and no change is exactly none."""
    if change == 0 or abs(value + change) > 1e5:
        return value + change
    return float(np.rint((value + change) * 1e10) / 1e10)


@compiled
def reaches(rules: Rules, rows: Floats) -> tuple[Floats, Floats]:
    low, high = np.empty_like(rows), np.empty_like(rows)
    for i in range(rows.shape[0]):
        for f in range(rows.shape[1]):
            bounds = rules.lower[f], rules.upper[f]
            low[i, f], high[i, f] = _reach_without_codes(
                rows[i, f], bounds, rules.fall[f], rules.rise[f], rules.step[f]
            )
    for f in range(rows.shape[1]):  # apart, as the loop above is four times as fast without them
        if rules.codes.shape[1] and not np.isnan(rules.codes[f, 0]):
            for i in range(rows.shape[0]):
                low[i, f], high[i, f] = reach(rules, f, rows[i, f])
    return low, high


@compiled
def project(rules: Rules, before: Floats, wanted: Floats) -> Floats:
    after = before.copy()
    for i in range(before.shape[0]):
        for f in range(before.shape[1]):
            old, new = before[i, f], wanted[i, f]
            if new == old or np.isnan(old) or not np.isfinite(new):
                continue
            low, high = reach(rules, f, old)
            if rules.step[f] > 0:
                new = on_grid(old, np.rint((new - old) / rules.step[f]) * rules.step[f])
            if rules.levels[f] == 0:
                after[i, f] = min(max(new, low), high)
            elif low <= new <= high and rules.permitted[f, int(new)]:
                after[i, f] = new
    return after
