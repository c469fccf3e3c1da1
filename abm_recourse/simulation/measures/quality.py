"""The quality of all the advice given so far, each piece judged by the classifier that gave it."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.special import expit

from abm_recourse.arrays import Floats, Ints
from abm_recourse.data.features.schema import changed
from abm_recourse.generators.base import FOUND
from abm_recourse.generators.engine import GradientGenerator
from abm_recourse.metrics import quality
from abm_recourse.simulation.measures.measure import Measure, Metric, Values, ratio
from abm_recourse.simulation.measures.snapshot import Advising, Snapshot

_TRIALS = 20_000  # noisy copies a step, shared out at 10 to 100 for each piece of advice
_UNDONE_CELLS = 2**28  # about the most that `redundancy` scores in a step: a row for each change

# Gives each metric's value for pieces of advice, from their ledger entries and how they were given.
_Judge = Callable[[Snapshot, Ints, Advising], dict[str, Floats]]

COST = Metric(
    "cost",
    "Cost of advice",
    "scaled units",
    "The mean size of the change asked for, in scaled units; a changed category counts 1.",
)
_FEATURES_CHANGED = Metric(
    "features_changed",
    "Features changed",
    "count",
    "How many features a piece of advice changes, on average.",
)
_SIZES = (
    Metric(
        "chebyshev",
        "Largest single change",
        "scaled units",
        "The largest change to any one feature, in scaled units, on average.",
    ),
    Metric(
        "taxicab",
        "Taxicab distance",
        "scaled units",
        "The sum of the changes asked for, in scaled units, on average.",
    ),
    Metric(
        "euclidean",
        "Euclidean distance",
        "scaled units",
        "The straight-line size of the change asked for, in scaled units, on average.",
    ),
    Metric(
        "probability",
        "Confidence of advice",
        "",
        "The mean predicted probability of a good outcome for someone who follows the advice.",
    ),
)
_REDUNDANCY = Metric(
    "redundancy",
    "Needless changes",
    "count",
    "How many of the changes in a piece of advice could each be left out, on average.",
)
_INVALIDATION = Metric(
    "invalidation_rate",
    "Invalidation rate",
    "share",
    "The chance that advice fails when it is carried out imprecisely.",
)
_SUCCESS_RATE = Metric(
    "success_rate",
    "Requests answered",
    "share",
    "The share of requests for which advice was found.",
)


def _cost(now: Snapshot, entries: Ints, advising: Advising) -> dict[str, Floats]:
    ledger = now.world.ledger
    differs = changed(ledger["before"][entries], ledger["advised"][entries])
    features = np.count_nonzero(differs & now.world.dataset.schema.mutable, axis=1)
    return {"cost": ledger["cost"][entries], "features_changed": features}


def _sizes(now: Snapshot, entries: Ints, advising: Advising) -> dict[str, Floats]:
    ledger = now.world.ledger
    values = quality.distances(
        advising.classifier.encoding, ledger["before"][entries], ledger["advised"][entries]
    )
    return values | {"probability": expit(ledger["score"][entries])}


def _at_most_a_panel(now: Snapshot, entries: Ints, most: float = np.inf) -> Ints:
    """For the two metrics that score many rows for each piece of advice."""
    world = now.world
    people = world.ledger["person"][entries]
    size = int(min(world.config.metrics.panel, max(most, 1)))
    return entries[world.streams.sample("quality", people, size, now.events.step)]


def _redundancy(now: Snapshot, entries: Ints, advising: Advising) -> dict[str, Floats]:
    if not now.world.config.generator.promises:  # it presumes that the whole advice is accepted
        return {"redundancy": np.array([np.nan])}
    ledger = now.world.ledger
    entries = _at_most_a_panel(now, entries)
    changes = changed(ledger["before"][entries], ledger["advised"][entries])
    cells = np.count_nonzero(changes) * changes.shape[1]
    entries = _at_most_a_panel(now, entries, len(entries) * _UNDONE_CELLS / max(cells, 1))
    threshold = ledger["threshold"][entries]
    before = ledger["before"][entries]
    outlook = advising.outlook
    judged = outlook.judged(before, ledger["advised"][entries])
    needless = quality.redundancy(
        advising.classifier, outlook.encoding.schema, threshold, outlook.ahead(before), judged
    )
    return {"redundancy": needless}


def _noise(now: Snapshot, advising: Advising) -> Floats | float:
    """In scaled units: one size, or one for each number that a person can change."""
    config = now.world.config
    if config.metrics.noise or not isinstance(config.generator, GradientGenerator):
        return config.metrics.noise or float(getattr(config.generator, "noise", 0.1))
    encoding = advising.classifier.encoding
    sizes = config.generator.scaled_noise(encoding, advising.outlook.reference)
    return sizes[encoding.schema.numeric & encoding.schema.mutable]


def _invalidation(now: Snapshot, entries: Ints, advising: Advising) -> dict[str, Floats]:
    world = now.world
    if not world.config.generator.promises:
        return {"invalidation_rate": np.array([np.nan])}
    entries = _at_most_a_panel(now, entries)
    noise = _noise(now, advising)
    pairs = min(max(_TRIALS // len(entries), 10), 100) // 2
    noisy_features = int((world.dataset.schema.numeric & world.dataset.schema.mutable).sum())
    people = world.ledger["person"][entries]
    draws = world.streams.normal("invalidation", people, now.events.step, (pairs, noisy_features))
    threshold = world.ledger["threshold"][entries]
    before = world.ledger["before"][entries]
    judged = advising.outlook.judged(before, world.ledger["advised"][entries])
    return {
        "invalidation_rate": quality.invalidation(
            advising.classifier, threshold, advising.outlook.ahead(before), judged, noise * draws
        )
    }


def _step_sums(judge: _Judge, now: Snapshot) -> Values:
    """Over this step's advice. A sample stands for all of it."""
    advising = now.events.advising
    if advising is None:
        return {}
    found = advising.entries[now.world.ledger["reason"][advising.entries] == FOUND]
    values = judge(now, found, advising) if len(found) else {}
    return {name: float(each.mean()) * len(found) for name, each in values.items()}


def _advised(now: Snapshot) -> int:
    return int(now.requests.advised.sum())


def _mean_over_advice(judge: _Judge, *metrics: Metric) -> Measure:
    return Measure(partial(_means, metrics), metrics, step_sums=partial(_step_sums, judge))


def _means(metrics: tuple[Metric, ...], now: Snapshot) -> Values:
    advised = _advised(now)
    return {metric.name: ratio(now.totals[metric.name], advised) for metric in metrics}


def _success_rate(now: Snapshot) -> Values:
    return {"success_rate": ratio(_advised(now), len(now.world.ledger))}


MEASURES = (
    Measure(_success_rate, (_SUCCESS_RATE,)),
    _mean_over_advice(_cost, COST, _FEATURES_CHANGED),
    _mean_over_advice(_redundancy, _REDUNDANCY),
    _mean_over_advice(_sizes, *_SIZES),
    _mean_over_advice(_invalidation, _INVALIDATION),
)
