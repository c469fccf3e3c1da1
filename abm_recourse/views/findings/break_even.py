"""How much of a change must be real for advice to pay, where a study sweeps that share."""

import math

from abm_recourse.studies.results import Results, joined
from abm_recourse.views.names import cell_name
from abm_recourse.views.period import capital
from abm_recourse.views.words import about, estimate, percent

_KEY = "truth.real"
_MOST_SWEEPS = 3  # that get a sentence

# Each one's name in a sentence, and whether more of it is better.
_GOALS = {
    "bad_rate": ("the bad rate", False),
    "default_rate": ("the default rate", False),
    "profit": ("profit", True),
}


def sentences(metric: str, cells: list[Results]) -> list[str]:
    """One for each combination of the other varied keys. `cells` have all measured the metric."""
    if metric not in _GOALS or any(metric in cell.own_metrics for cell in cells):
        return []
    found = []
    for key in (key for key in cells[0].values if f"{key}.".startswith(f"{_KEY}.")):
        numbers = [cell for cell in cells if type(cell.values[key]) in (int, float)]  # no tables
        for others, sweep in (joined(numbers).sweeps(key) if numbers else {}).items():
            if text := _sentence(metric, sweep, key):
                found.append(f"With {cell_name(dict(others))}, {text}" if others else capital(text))
    if len(found) > _MOST_SWEEPS + 1:
        found[_MOST_SWEEPS:] = [f"Results.break_even has {len(found) - _MOST_SWEEPS:,} more."]
    return found


def _sentence(metric: str, sweep: Results, key: str) -> str:
    name, more_is_better = _GOALS[metric]
    feature = key.removeprefix(_KEY).removeprefix(".")
    change = f"the change in {feature}" if feature else "the change"
    effects = [estimate(cell.effect(metric), about(metric)) for cell in sweep.by_cell]
    if len({effect.value for effect in effects}) == 1:  # as when nobody acts
        return ""
    row = sweep.break_even(metric, key).iloc[0]
    if math.isnan(row["break_even"]):
        tried = " to ".join(percent(sweep.cells[at][key]) for at in (0, -1))
        values = [effect.value for effect in effects]
        if min(values) <= 0 <= max(values):
            return f"{name} has no single break-even as {tried} of {change} is real."
        verb = "raises" if values[0] > 0 else "lowers"
        doubt = "" if all(effect.clear for effect in effects) else ", though not always clearly"
        return f"advice {verb} {name} at every share tried ({tried} of {change} real){doubt}."

    verb = "raises" if more_is_better else "lowers"
    side = "at least" if (row["above"] == "positive") == more_is_better else "at most"
    text = f"advice {verb} {name} if {side} {row['break_even']:.0%} of {change} is real"
    if row["seeds"] == 1:
        return f"{text} (one run only)."
    text += f" (95% interval {row['low']:.0%} to {row['high']:.0%})"
    bad_end, good_end = (effects[0], effects[-1])[:: 1 if side == "at least" else -1]
    if not good_end.clear:
        text += ", but it may not do so at any share tried"
    elif not bad_end.clear:
        text += ", and it may do so at every share tried"
    if never := row["seeds"] - row["crossed"]:
        text += f". In {never} of {row['seeds']} runs the sign never changed"
    return f"{text}."
