"""What a log shows by itself. Arms are compared by offer, since those who act are better risks."""

from typing import Any

import numpy as np

from abm_recourse.arrays import Floats, Ints
from abm_recourse.pilots.log import OUTCOMES, Log
from abm_recourse.pilots.worlds import BAD_RATES
from abm_recourse.studies import intervals
from abm_recourse.studies.intervals import Span

BOOKED, DEFAULTED = OUTCOMES.index("booked"), OUTCOMES.index("defaulted")
_UNPLANNED = 0.999  # the confidence that any look but the planned one needs (Haybittle and Peto)


def on_people(counts: Ints, people: Ints, outcome: int, level: float = 0.95) -> Span:
    """The offer's effect on a share. `counts` end in an axis of arms, and one of outcomes."""
    arms = (intervals.of_counts(counts[..., arm, outcome], people[arm], level) for arm in (0, 1))
    return intervals.difference(*arms)


def bad_rates(counts: Ints, people: Ints, loan_ages: Any, timing: Floats) -> list[Span]:
    """Over the loans' whole lives: of each arm, and of the extra loans.

    Young loans have shown only some of their defaults, as `timing` says for each bad rate and age.
    So this is the rate at which loans of these ages would show as many as they do.
    """
    loans, arms = counts[..., BOOKED], []
    for arm in (0, 1):
        ages = loan_ages[..., arm, :]
        maturity = ages @ timing.T / ages.sum(axis=-1, keepdims=True).clip(min=1e-9)
        shown = np.maximum.accumulate(BAD_RATES * (maturity + 1e-9), axis=-1)
        so_far = intervals.of_rare(counts[..., arm, DEFAULTED], loans[..., arm])
        arms.append(Span._make(_rate_that_shows(x, shown) for x in so_far))
    return [*arms, intervals.of_extra(arms[0], arms[1], loans, people)]


def _rate_that_shows(rate: Any, shown: Floats) -> Any:
    """As `np.interp` would give it, but each log has its own curve."""
    passed = (np.expand_dims(rate, -1) - shown[..., :-1]) / np.diff(shown).clip(min=1e-12)
    return passed.clip(0, 1) @ np.diff(BAD_RATES)


def table(log: Log, timing: Floats) -> list[dict[str, Any]]:
    counts, people = log.counts(), np.sum(log.arms, axis=1)
    rows = {
        name: (*(counts[:, at] / people), *on_people(counts, people, at))
        for at, name in enumerate(OUTCOMES)
    }
    loan_ages = log.by_age(log.events[:, BOOKED], timing.shape[1])
    offered, control, extra = bad_rates(counts, people, loan_ages, timing)
    blind = np.where(loan_ages[:, 1:].any(axis=1), 0, np.nan)  # no loan could have defaulted yet
    gap = np.add(intervals.difference(offered, control), blind.sum())
    rows["bad_rate"] = (offered.value + blind[0], control.value + blind[1], *gap)
    rows["extra_bad_rate"] = (np.nan, np.nan, *np.add(extra, blind[0]))
    names = ("offered", "control", "effect", "low", "high")
    return [
        {"outcome": name} | dict(zip(names, map(float, x), strict=True)) for name, x in rows.items()
    ]


def shows_effect(log: Log, planned: int) -> bool:
    """On loans. However often a log is read, only its state at the planned step is held to 95%."""
    looks = [(log, _UNPLANNED), *[(log.as_of(planned), 0.95)] * (log.steps >= planned)]
    found = (on_people(x.counts(), np.sum(x.arms, axis=1), BOOKED, level) for x, level in looks)
    return any(effect.excludes(0) for effect in found)
