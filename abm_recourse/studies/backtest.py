"""Natural change beside what happened, for people and periods that it was not learned from."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy.special import logit

from abm_recourse.arrays import Floats, Ints, Mask
from abm_recourse.classifiers import Logistic, Training
from abm_recourse.data.dataset import Dataset
from abm_recourse.data.features.encoding import Encoding
from abm_recourse.data.features.schema import Feature, changed
from abm_recourse.data.timelines import NEIGHBOURS, Timelines
from abm_recourse.settings import InputError
from abm_recourse.simulation.config.scenario import Scenario
from abm_recourse.simulation.lender.break_even import BreakEven
from abm_recourse.simulation.people.natural import DRAWS, learned
from abm_recourse.simulation.start import limited_threads
from abm_recourse.streams import Streams
from abm_recourse.studies.intervals import of_counts

_MOST_PEOPLE = 30_000  # who are followed, and whom the classifier is fitted on
_MOST_COPIES = 20  # of each, so that the simulation adds little sampling error of its own
_FEWEST_ON_A_SIDE = 30  # rejected or accepted by the scenario's rule, or it is replaced
_OTHERWISE_REJECTED = 0.2


class _Period(NamedTuple):
    """The people who were seen again, as rows. Each has several rows in `simulated`."""

    people: Ints  # positions among all who are followed
    observed: Floats
    simulated: Floats  # copy by person by feature


def compare(
    scenario: Scenario, dataset: Dataset, seed: int = 0, steps: int | None = None
) -> dict[str, Any]:
    """The backtest, as plain data for a manifest. `views.backtest` says what each part means."""
    timelines = scenario.population.timelines(dataset, scenario.period)
    if timelines is None:
        raise InputError("is not set, so there is nothing to backtest", "population.natural")
    streams = Streams(seed)
    origin, steps = _origin(timelines, steps)
    tested = streams.uniform("backtest", timelines.people) < 0.5
    # Three periods if there are so many, or similarity could not use two, as it does in a study.
    last_learned = max(origin, int(_beginnings(timelines)[:2][-1]) + 1)
    early = timelines.where(~tested & (timelines.periods <= last_learned))
    followed = timelines.people[tested & (timelines.periods == origin)]
    followed = followed[streams.sample("followed", followed, _MOST_PEOPLE)]
    pairs = int(early.continued().sum())
    if min(pairs, len(followed)) < NEIGHBOURS:
        problem = f"leaves {pairs} pairs of periods to learn from and {len(followed)} people to"
        needs = f"follow, and a backtest needs {NEIGHBOURS} of each"
        raise InputError(f"{problem} {needs}", "population.natural")

    score = _scorer(scenario, dataset, timelines, timelines.people[tested], streams)
    first = _rows(dataset, timelines, followed, origin)[1]
    switched: list[dict[str, Any]] = []
    with limited_threads(scenario.threads):
        threshold, own_rule = _threshold(scenario, dataset, score(first))
        rejected = score(first) <= threshold
        periods = _forward(dataset, timelines, early, followed, origin, streams)
        last = None
        for step, period in zip(range(1, steps + 1), periods, strict=False):
            if len(period.people):
                last = step, period
                now = score(period.observed) <= threshold, score(period.simulated) <= threshold
                switched += [{"step": step} | x for x in _switched(rejected[period.people], *now)]
    if last is None:
        raise InputError("has nobody to follow who was seen again", "population.natural")
    return {
        "period": scenario.period,
        "pairs": pairs,
        "periods_learned": len(np.unique(early.periods)),
        "overlap": last_learned - origin,
        "people": len(followed),
        "rejected": int(rejected.sum()),
        "own_rule": own_rule,
        "decisions": switched,
        "step": last[0],
        "features": list(_features(dataset, timelines, first, last[1])),
    }


def for_manifest(scenario: Scenario, dataset: Dataset, seed: int) -> dict[str, Any]:
    """A table that is too small to backtest is no reason to refuse a study."""
    try:
        return compare(scenario, dataset, seed)
    except InputError as error:
        return {"problem": str(error)}


def decisions(found: dict[str, Any]) -> list[dict[str, Any]]:
    """Those of `compare`, each with the interval of its observed share."""
    rows = []
    for row in found["decisions"]:
        share = of_counts(row["observed"] * row["people"], row["people"])
        rows.append(row | {"low": float(share.low), "high": float(share.high)})
    return rows


def _beginnings(timelines: Timelines) -> Ints:
    """The periods in which some pair begins."""
    return np.unique(timelines.periods[timelines.continued()])


def _origin(timelines: Timelines, steps: int | None) -> tuple[int, int]:
    """The period that people are followed from, and for how many more."""
    beginnings = _beginnings(timelines)
    most = max(len(beginnings) - 1, 1)
    steps = steps or min(max(len(beginnings) // 2, 3), most, 12)
    if steps > most:
        raise InputError(f"should be at most {most}, to leave periods to learn from", "steps")
    return int(beginnings[-steps]), steps


def _rows(dataset: Dataset, timelines: Timelines, people: Ints, period: int) -> tuple[Ints, Floats]:
    """Which of `people` were seen in a period, and their rows. What was not recorded is made up."""
    records = np.flatnonzero((timelines.periods == period) & np.isin(timelines.people, people))
    seen = np.searchsorted(people, timelines.people[records])
    rows = dataset.people.rows[seen % len(dataset.people.rows)]
    rows[:, timelines.features] = timelines.values[records]
    return seen, rows


def _forward(
    dataset: Dataset,
    timelines: Timelines,
    early: Timelines,
    people: Ints,
    origin: int,
    streams: Streams,
) -> Iterator[_Period]:
    """Each period after `origin`, simulated from what was known of `people` by then."""
    natural = learned(dataset, early)
    previous = np.full((len(people), len(natural.features)), np.nan)
    seen, before = _rows(dataset, timelines, people, origin - 1)
    previous[seen] = before[:, natural.features]
    copies = min(_MOST_PEOPLE // len(people), _MOST_COPIES)
    rows = np.tile(_rows(dataset, timelines, people, origin)[1], (copies, 1))
    previous = np.tile(previous, (copies, 1))
    for period in range(origin + 1, timelines.periods.max() + 1):
        draws = streams.uniform("natural change", np.arange(len(rows)), period, (DRAWS,))
        later = natural.next(rows, previous, draws)
        previous = rows[:, natural.features]
        rows = later
        seen, observed = _rows(dataset, timelines, people, period)
        yield _Period(seen, observed, rows.reshape(copies, len(people), -1)[:, seen])


def _scorer(
    scenario: Scenario, dataset: Dataset, timelines: Timelines, tested: Ints, streams: Streams
) -> Callable[[Floats], Floats]:
    """A classifier that reads one period's record, so that every period can be judged."""
    recorded = np.isin(np.arange(len(dataset.schema.features)), timelines.features)
    encoding = Encoding.fit(dataset.schema, dataset.people.rows, scenario.data.scaling)

    def blinded(rows: Floats) -> Floats:
        return np.where(recorded, rows, np.nan).reshape(-1, len(recorded))

    people = np.flatnonzero(dataset.has_outcome)
    if scenario.population.natural == "history":  # a long table's people are not the data's
        people = np.setdiff1d(people, tested)
    people = people[streams.sample("backtest classifier", people, _MOST_PEOPLE)]
    rows, labels = blinded(dataset.people.rows[people]), dataset.people.labels[people]
    with limited_threads(scenario.threads):
        classifier = Logistic().fit(Training(rows, labels, dataset, encoding, streams.seed))
    return lambda rows: classifier.score(blinded(rows)).reshape(rows.shape[:-1])


def _threshold(scenario: Scenario, dataset: Dataset, scores: Floats) -> tuple[float, bool]:
    """A fixed one, and whether it comes from the scenario's rule."""
    policy = scenario.institution
    if policy.by_rank:
        everyone = len(dataset.people.rows)
        threshold = float(np.quantile(scores, 1 - policy.places(everyone) / everyone))
    else:
        threshold = 0.0
        if policy.threshold == "break_even":
            threshold = BreakEven(scenario, dataset).typical
        elif policy.threshold != "model":
            given = policy.threshold
            threshold = float(
                np.median(logit([*given.values()] if isinstance(given, dict) else given))
            )
    if min((scores <= threshold).sum(), (scores > threshold).sum()) >= _FEWEST_ON_A_SIDE:
        return threshold, True
    return float(np.quantile(scores, _OTHERWISE_REJECTED)), False


def _switched(rejected: Mask, observed: Mask, simulated: Mask) -> Iterator[dict[str, Any]]:
    """The shares whose decision differs from the first. All three say who is rejected."""
    for measure, who in (("recovery", rejected), ("relapse", ~rejected)):
        if who.any():
            yield {
                "measure": measure,
                "people": int(who.sum()),
                "observed": float((observed != rejected)[who].mean()),
                "simulated": float((simulated != rejected)[:, who].mean()),
            }


def _features(
    dataset: Dataset, timelines: Timelines, first: Floats, last: _Period
) -> Iterator[dict[str, Any]]:
    """Each feature that changed, in fact or in the simulation."""
    for at in timelines.features.tolist():
        feature = dataset.schema.features[at]
        start = first[last.people, at]
        worlds = {"observed": last.observed[:, at], "simulated": last.simulated[..., at]}
        found: dict[str, Any] = {"feature": feature.name}
        for world, values in worlds.items():
            found[f"changed_{world}"] = float(changed(start, values).mean())
            found |= {f"{key}_{world}": x for key, x in _spread(feature, values).items()}
        found["distance"] = _distance(feature, worlds["observed"], worlds["simulated"].ravel())
        found["distance_unchanged"] = _distance(feature, worlds["observed"], start)
        if found["changed_observed"] or found["changed_simulated"]:
            yield found


def _spread(feature: Feature, values: Floats) -> dict[str, float | None]:
    amounts = values[np.isfinite(values) & ~np.isin(values, feature.codes)]
    if feature.levels or not len(amounts):
        return dict.fromkeys(("mean", "p10", "p90"))
    low, high = np.quantile(amounts, [0.1, 0.9], method="nearest").tolist()
    return {"mean": float(amounts.mean()), "p10": low, "p90": high}


def _distance(feature: Feature, ours: Floats, theirs: Floats) -> float:
    """Total variation for levels, and Kolmogorov-Smirnov for a number. Missing sorts last."""
    values, places = np.unique(np.append(ours, theirs), return_inverse=True)
    parts = np.split(places, [len(ours)])
    gaps = np.subtract(*(np.bincount(x, minlength=len(values)) / len(x) for x in parts))
    return float(np.abs(gaps).sum() / 2 if feature.levels else np.abs(gaps.cumsum()).max())
