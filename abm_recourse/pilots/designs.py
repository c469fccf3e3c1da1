"""What pilots of each size and length would show, and what that is worth."""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from abm_recourse.arrays import Floats, Ints
from abm_recourse.pilots import effects
from abm_recourse.pilots.forecast import Forecast, Smoother, StoredRuns, spread_out
from abm_recourse.pilots.worlds import Conditions
from abm_recourse.settings import InputError
from abm_recourse.streams import Streams

LOGS = 8_192  # drawn for each design
SURE = 0.95
_TANGLED = 0.7  # correlation between what is left unknown of two unknowns
_LEARNED = 0.1  # of an unknown's range, either way. So little doubt is tangled with nothing

Row = dict[str, Any]


def intake(flow: float, people: int, steps: int) -> float:
    """People a step. If `flow` cannot fill a pilot in half of its length, there must be more."""
    return max(flow, people / math.ceil(steps / 2))


def by_age(people: int, a_step: float, steps: int, share: float, ages: int) -> Ints:
    """By arm, how many will have been watched for each number of steps."""
    so_far = np.minimum(np.arange(steps + 1) * a_step, people)
    watched = np.minimum(np.arange(steps)[::-1], ages - 1)
    arms = (np.diff(np.rint(so_far * part)) for part in (share, 1 - share))
    return np.array([np.bincount(watched, arm, ages) for arm in arms]).astype(int)


def forecast(runs: StoredRuns, people: int, steps: int, share: float) -> Forecast:
    ages = by_age(people, intake(runs.terms.flow, people, steps), steps, share, runs.ages)
    if not ages.any(axis=1).all():
        raise InputError(f"{people} would leave an arm empty", "people")
    return Forecast(runs, ages)


def power(runs: StoredRuns, expected: Forecast, points: Floats, counts: Ints) -> dict[str, float]:
    """How often logs show an effect on loans, and the side of break-even that the extra are on."""
    loans = effects.on_people(counts, expected.people, effects.BOOKED)
    extra = effects.bad_rates(counts, expected.people, expected.loan_ages(points), runs.timing)[2]
    return {
        "power_booked": float(loans.excludes(0).mean()),
        "power_bad_rate": float(extra.excludes(runs.terms.break_even).mean()),
    }


def inferred(logs: Floats, truths: Floats) -> Floats:
    """What each log says of the truth behind it, by regression on the other logs."""
    roots = np.sqrt(logs.reshape(len(logs), -1))
    roots = roots[:, roots.std(axis=0) > 1e-3]
    if not roots.size:
        return np.broadcast_to(truths.mean(axis=0), truths.shape)
    found = Smoother(roots, truths, highest=3).left_out
    return np.asarray(found.clip(truths.min(axis=0), truths.max(axis=0)))


def worth(gains: Floats, believed: Floats) -> float:
    """Of launching just where the gain is believed to be positive, over the best choice today."""
    return max(float(np.mean(gains * (believed > 0)) - max(gains.mean(), 0)), 0.0)


def cost(terms: Conditions, question: Row, people: int, steps: int, at_stake: float) -> Row:
    """What is spent; and that with the cost of putting off a launch that is worth `at_stake`."""
    each = question["cost"] + question["share"] * terms.offer_cost
    spent = people * each + steps * terms.fixed_cost
    return {"spent": spent, "cost": spent + at_stake * (1 - terms.discount**steps)}


def _grid(runs: StoredRuns, question: Row) -> Iterator[tuple[int, int]]:
    flow = runs.terms.flow
    lengths = question["steps"] or sorted({math.ceil(runs.ages * x / 4) for x in (1, 2, 3, 4)})
    most = flow * math.ceil(max(lengths) / 2)
    unit = 10 ** max(len(str(int(most))) - 2, 1)
    largest = max(int(most) // unit, 1) * unit
    rounded = (first * 10**zeros for zeros in range(1, 9) for first in (1, 2, 5))
    sizes = question["people"] or [*(x for x in rounded if x < largest), largest][-6:]
    if min(sizes) > most:
        problem = (
            f"about {flow:,.0f} are eligible in a step, so at most {most:,.0f} can be enrolled"
        )
        raise InputError(f"{problem} in half of the longest pilot", "people")
    for steps in lengths:
        yield from ((x, steps) for x in sizes if intake(flow, x, steps) == flow)


def compare(runs: StoredRuns, question: Row) -> Row:
    """Every design, and which to run, as the manifest has them."""
    unknowns = question["unknowns"]
    points = spread_out(LOGS, len(unknowns), question["seed"], "designs")
    gains, chances = runs.gains(points), runs.chances(points)
    widths = np.array([x["high"] - x["low"] for x in unknowns.values()])
    rows: list[Row] = []
    tangled = []
    for people, steps in _grid(runs, question):
        expected = forecast(runs, people, steps, question["share"])
        counts, seen = expected.draw(points, Streams(question["seed"]).generator("logs"))
        believed = inferred(seen, np.column_stack([gains, points]))
        misses = points - believed[:, 1:]
        within = np.quantile(np.abs(misses), SURE, axis=0)
        # A reader could ignore some of a log, so only our own draws can make more worth less.
        parts = (x["worth"] for x in rows if x["people"] <= people and x["steps"] <= steps)
        value = max([worth(gains, believed[:, 0]), *parts])
        costs = cost(runs.terms, question, people, steps, value + max(gains.mean(), 0))
        rows.append(
            {"people": people, "steps": steps, "intake": math.ceil(people / runs.terms.flow)}
            | power(runs, expected, points, counts)
            | {f"within.{key}": x for key, x in zip(unknowns, within * widths, strict=True)}
            | {"right": float(np.where(believed[:, 0] > 0, chances, 1 - chances).mean())}
            | {"worth": value}
            | costs
            | {"net": value - costs["cost"]}
        )
        tangled.append(_tangled(list(unknowns), misses, within))

    budget = math.inf if question["budget"] is None else question["budget"]
    paying = [at for at, row in enumerate(rows) if row["net"] > 0 and row["spent"] <= budget]
    best = max(paying, key=lambda at: rows[at]["net"], default=None)
    gain = runs.about_gain(points)
    sure = "launch" if gain["chance"] >= SURE else "stop" if gain["chance"] <= 1 - SURE else None
    return {
        "terms": runs.terms._asdict(),
        "gain": gain,
        "worth_of_knowing": worth(gains, gains),
        "designs": rows,
        "best": best,
        "verdict": "pilot" if paying else sure or "unsettled",
        "tangled": tangled[-1 if best is None else best],
    }


def _tangled(keys: Sequence[str], misses: Floats, within: Floats) -> list[list[str]]:
    """Pairs of which a log tells much more together than of either alone."""
    return [
        [keys[a], keys[b]]
        for a, b in combinations(np.flatnonzero(within > _LEARNED).tolist(), 2)
        if abs(np.corrcoef(misses[:, a], misses[:, b])[0, 1]) > _TANGLED
    ]
