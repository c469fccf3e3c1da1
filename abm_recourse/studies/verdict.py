"""Whether advice pays, as data. `views/verdict.py` puts it into words."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from abm_recourse.arrays import Floats
from abm_recourse.studies import intervals

Values = dict[str, Any]  # by dotted key
Kind = Literal[
    "pays",
    "loses",
    "depends",
    "does_nothing",
    "too_few_runs",
    "no_money",  # of a study that has no profit to judge by
    "no_policy",  # the last three say what meets a decision's limits
    "only_no_advice",
    "only_advice",
]

_LENDERS = ("institution", "generator", "classifier")
_LENDERS_TOO = ("loans.amount", "loans.term", "loans.rate", "data.max_features")


class Gain(NamedTuple):
    """Advice less no advice, with its 95% interval."""

    where: Values  # of the unknowns; empty for the mean over them
    value: float
    low: float
    high: float
    sign: int = 0  # 1 if advice is surely better there, and -1 if it is surely worse


class Crossing(NamedTuple):
    """The value of an unknown at which the gain passes 0, with its 95% interval."""

    value: float
    low: float
    high: float
    pays_above: bool
    where: Values  # of the other unknowns; empty for the mean over them


@dataclass(frozen=True)
class Verdict:
    """Advice `pays` or `loses` only if it does so at every value of the unknowns that was tried.

    Attributes:
        kind: The answer.
        metric: What is gained or lost.
        policy: The best policy with advice, by the keys that were varied. The gains are its own.
        rival: The best policy without advice, if that is another.
        gain: The mean over the unknowns.
        gains: One for each combination of their values.
        unknown: The key that the answer `depends` on most. With too few runs, it is a hint.
        break_even: Of that key, if its values are numbers.
        assumed: The unknowns that were not varied, with the values that they were given.
    """

    kind: Kind
    metric: str | None = None
    policy: Values = field(default_factory=dict)
    rival: Values = field(default_factory=dict)
    gain: Gain | None = None
    gains: tuple[Gain, ...] = ()
    unknown: str | None = None
    break_even: Crossing | None = None
    assumed: Values = field(default_factory=dict)


def is_lever(key: str) -> bool:
    """Whether the lender sets this dotted key. A study's verdict must hold across any other."""
    key = key.split(".", 2)[-1] if key.startswith("changes.") else key
    return key.partition(".")[0] in (*_LENDERS, "step") or key in _LENDERS_TOO


def fixed_by_assumption(entry: Mapping[str, Any], varied: Collection[str]) -> Values:
    """What no data says, and a cell of a manifest takes as given."""
    settings = entry["settings"]
    truth = settings.get("truth") or {}
    fixed = {"labels": entry["label_rule"]}
    if entry["label_rule"] == "truth":
        real = truth.get("real")
        fixed = {"truth.real": entry.get("usual_real_share", 1.0) if real is None else real}
    fixed["behaviour.uptake"] = settings["behaviour"]["uptake"]
    if entry["data"].get("unknown_outcomes"):
        fixed["truth.unknown_odds"] = truth["unknown_odds"]
    if not any(map(settings["population"].get, ("natural", "respond"))):
        fixed["population.natural"] = False
    if settings["institution"].get("retrain_every") == 0:  # then no retraining can break a promise
        fixed["institution.retrain_every"] = 0
    swept = [*varied, *(["truth.real"] if "labels" in varied else [])]
    return {
        key: x for key, x in fixed.items() if not any(f"{key}.".startswith(f"{k}.") for k in swept)
    }


def weigh(
    where: Sequence[Values], gains: Floats, resampled: Floats, better: int = 1, claims: int = 1
) -> Verdict:
    """The verdict on one policy.

    Args:
        where: Each combination of the unknowns' values.
        gains: A row for each independent run, and a column for each combination.
        resampled: The same on resamples of the table, or NaN.
        better: 1 if a gain above 0 is good, and else -1.
        claims: How many policies had the chance to look good by luck.
    """
    signs = better * intervals.sure_signs(gains, resampled, claims)
    each = intervals.interval(gains, resampled=resampled)
    mean = intervals.interval(gains.mean(axis=1), resampled=resampled.mean(axis=1))
    ends = ("effect", "low", "high")
    rows = zip(where, *(each[end].tolist() for end in ends), signs.tolist(), strict=True)
    overall = Gain({}, *(float(mean[end]) for end in ends))  # type: ignore[arg-type]
    found = Verdict("too_few_runs", gain=overall, gains=tuple(Gain(*row) for row in rows))
    matters = (np.nan_to_num(gains) != 0).any(axis=0) | (each["seeds"] == 0)  # not at uptake 0
    if not matters.any():
        return replace(found, kind="does_nothing")
    if abs(signs[matters].sum()) == matters.sum():
        return replace(found, kind="pays" if signs.sum() > 0 else "loses")
    if not np.nanmin(each["effect"], initial=0) < 0 < np.nanmax(each["effect"], initial=0):
        return found
    unknown = max(where[0], key=lambda key: _sway(where, key, each["effect"]))
    crossing = _break_even(where, unknown, better * gains, better * resampled)
    # Among dozens of combinations, luck alone would give some of each sign.
    strict = intervals.sure_signs(gains, resampled, claims * (1 + len(where) // 10))
    if strict.min() < 0 < strict.max():
        return replace(found, kind="depends", unknown=unknown, break_even=crossing)
    return (
        replace(found, unknown=unknown, break_even=crossing) if crossing and signs.any() else found
    )


def _sway(where: Sequence[Values], key: str, means: Floats) -> tuple[float, float]:
    """How often this key alone flips the sign, and then how far it moves the mean."""
    sweeps = [means[at] for at in _sweeps(where, key).values()]
    flips = np.mean([(sweep < 0).any() and (sweep > 0).any() for sweep in sweeps])
    by_value = pd.Series(means).groupby([x[key] for x in where], sort=False).mean()
    return float(flips), float(by_value.max() - by_value.min())


def _sweeps(where: Sequence[Values], key: str) -> dict[tuple[Any, ...], list[int]]:
    """Positions, for each combination of the other keys' items."""
    found = defaultdict(list)
    for at, values in enumerate(where):
        found[tuple(x for x in values.items() if x[0] != key)].append(at)
    return found


def _break_even(
    where: Sequence[Values], key: str, gains: Floats, resampled: Floats
) -> Crossing | None:
    """Of the mean over the other unknowns; or, if that keeps its sign, of the best sweep."""
    if not all(type(x[key]) in (int, float) and np.isfinite(x[key]) for x in where):
        return None
    values = np.array([x[key] for x in where], dtype=float)
    sweeps = sorted(_sweeps(where, key).items(), key=lambda x: -np.nansum(gains[:, x[1]]))
    for others, at in (((), list(range(len(where)))), *sweeps):
        own, again = (
            pd.DataFrame(x[:, at].T).groupby(values[at]).mean() for x in (gains, resampled)
        )
        whole = own.notna().all()
        tried, own, again = own.index.to_numpy(), own.T[whole], again.T[whole]
        found = intervals.break_even(tried, own.to_numpy(), again.to_numpy())
        if found["above"]:
            ends = (float(found[end]) for end in ("break_even", "low", "high"))
            return Crossing(*ends, found["above"] == "positive", dict(others))  # type: ignore[call-arg, arg-type]
    return None


class Earnings(NamedTuple):
    """Of a study's cell. A frame has a row for each seed, and `recourse` and `control`."""

    values: Values
    profit: pd.DataFrame
    resampled: pd.DataFrame
    anyone_acted: bool


def of_study(cells: Sequence[Earnings]) -> Verdict:
    """On the best of the lender's policies, against whichever earns most without advice."""
    finished = [cell for cell in cells if len(cell.profit)]
    idle = bool(finished) and not any(cell.anyone_acted for cell in finished)
    if not any(cell.profit["recourse"].notna().any() for cell in finished):
        few = min((len(cell.profit) for cell in finished), default=0) < intervals.FEWEST_RUNS
        return Verdict("does_nothing" if idle else "too_few_runs" if few else "no_money")

    policies: dict[tuple[Any, ...], dict[tuple[Any, ...], Earnings]] = defaultdict(dict)
    for cell in cells:
        levers = tuple(x for x in cell.values.items() if is_lever(x[0]))
        policies[levers][tuple(x for x in cell.values.items() if x not in levers)] = cell
    advising = [x for x, own in policies.items() if any(c.anyone_acted for c in own.values())]

    def against_rival(levers: tuple[Any, ...]) -> Verdict:
        own = policies[levers]

        def without_advice(other: tuple[Any, ...]) -> float:
            means = [policies[other][where].profit["control"].mean() for where in own]
            return float(np.nan_to_num(np.mean(means), nan=-np.inf))

        comparable = [x for x, others in policies.items() if others.keys() >= own.keys()]
        rival = max([levers, *comparable], key=without_advice)
        pairs = [(cell, policies[rival][where]) for where, cell in own.items()]
        gains = pd.concat([a.profit["recourse"] - b.profit["control"] for a, b in pairs], axis=1)
        again = pd.concat(
            [a.resampled["recourse"] - b.resampled["control"] for a, b in pairs], axis=1
        )
        both = gains.to_numpy(float), again.reindex(gains.index).to_numpy(float)
        found = weigh([dict(where) for where in own], *both, claims=len(advising) or 1)
        other = dict(rival) if rival != levers else {}
        return replace(found, metric="profit", policy=dict(levers), rival=other)

    def promise(verdict: Verdict) -> tuple[int, float]:
        rank = ("does_nothing", "loses", "too_few_runs", "depends", "pays").index(verdict.kind)
        return rank, float(np.nan_to_num(np.mean([x.value for x in verdict.gains]), nan=-np.inf))

    best = max(map(against_rival, advising or policies), key=promise)
    return replace(best, kind="does_nothing") if idle else best
