"""Improvement or gaming, where each person has a true chance of a favourable outcome."""

from collections.abc import Callable

import numpy as np
from scipy.special import expit

from abm_recourse.arrays import Floats, Ints, Mask
from abm_recourse.data.dataset import Dataset
from abm_recourse.data.features.schema import Schema, changed
from abm_recourse.metrics.scores import calibration_error, performance
from abm_recourse.simulation.config.scenario import Scenario
from abm_recourse.simulation.measures.measure import Measure, Metric, Values, ratio
from abm_recourse.simulation.measures.snapshot import Snapshot
from abm_recourse.simulation.people.moves import Strides

_MOST_CELLS = 2**21  # of the rows that share out a step's gains among the features

_GAINS = (
    Metric(
        "true_gain",
        "Real improvement",
        "share",
        "How much acting raised a person's true chance of a good outcome, on average.",
    ),
    Metric(
        "score_gain",
        "Apparent improvement",
        "share",
        "How much acting raised a person's predicted chance, on average.",
    ),
)


def _chances(now: Snapshot, strides: Strides, which: Ints) -> dict[str, Callable[[Floats], Floats]]:
    """For some strides' people at any rows: the true chance, and the advising classifier's."""

    def true(rows: Floats) -> Floats:
        return now.world.people.true_chances(strides.people[which], rows)

    def predicted(rows: Floats) -> Floats:
        scores = np.empty(len(rows))
        for promise, these in now.world.promises.each(strides.given[which]):
            scores[these] = promise.classifier.score(rows[these])
        return np.asarray(expit(scores))

    return {"true_gain": true, "score_gain": predicted}


def _step_gains(now: Snapshot) -> Values:
    if (strides := now.events.strides) is None:
        return {}
    predicted = _chances(now, strides, np.arange(len(strides.people)))["score_gain"]
    return {
        "true_gain": float((now.world.people.chances[strides.people] - strides.chances).sum()),
        "score_gain": float((predicted(strides.after) - predicted(strides.before)).sum()),
    }


def _truth(now: Snapshot) -> Values:
    movers = np.count_nonzero(now.world.moves.acted)
    return {metric.name: ratio(now.totals[metric.name], movers) for metric in _GAINS}


def _step_gains_by_feature(now: Snapshot) -> Values:
    """A change counts for the mean of what it adds in the features' order, and in the reverse.

    So the features' gains add up to the stride's. Beyond a panel's worth, a sample stands for all.
    """
    if (strides := now.events.strides) is None:
        return {}
    schema = now.world.dataset.schema
    acted_on = changed(strides.before, strides.action) & schema.mutable
    cells_each = len(schema.features) * max(acted_on.sum() / len(acted_on), 1)
    most = min(now.world.config.metrics.panel, max(int(_MOST_CELLS / cells_each), 10))
    sample = now.world.streams.sample("gains", strides.people, most, now.events.step)
    in_sample, features = np.nonzero(acted_on[sample])
    which = sample[in_sample]
    if not len(which):
        return {}

    # Each change has two rows: with it and the features before it done, and with those after it.
    position = np.arange(len(schema.features))
    done = np.vstack([position <= features[:, None], position > features[:, None]])
    twice = np.tile(which, 2)
    rows = _part_way(schema, strides, twice, done)
    is_first = np.diff(in_sample, prepend=-1) > 0
    last = np.searchsorted(in_sample, in_sample, side="right") - 1  # the same person's last change
    sums: Values = {}
    for name, chance in _chances(now, strides, twice).items():
        up_to, beyond = np.split(chance(rows), 2)
        forwards = up_to - np.where(is_first, beyond[last], np.roll(up_to, 1))
        backwards = np.where(is_first, up_to[last], np.roll(beyond, 1)) - beyond
        gains = (forwards + backwards) / 2
        totals = np.bincount(features, gains, len(position)) * len(acted_on) / len(sample)
        sums |= {f"{name}.{x}": total for x, total in zip(schema.names, totals, strict=True)}
    return sums


def _part_way(schema: Schema, strides: Strides, which: Ints, done: Mask) -> Floats:
    """The rows of some strides once only the `done` features have been acted on.

    A side effect counts for the feature that was acted on.
    """
    before = strides.before[which]
    action = schema.follow(before, np.where(done, strides.action[which], before))
    if not schema.has_side_effects:
        return action
    is_whole = ~changed(action, strides.action[which]).any(axis=1, keepdims=True)
    return np.where(is_whole, strides.after[which], schema.carry_out(before, action))


def _gains_by_feature(now: Snapshot) -> Values:
    movers = np.count_nonzero(now.world.moves.acted)
    suffixes = _for_each_feature(now.world.config, now.world.dataset)
    names = (metric.name + suffix for suffix in suffixes for metric in _GAINS)
    return {name: ratio(now.totals[name], movers) for name in names}


_FIT = (
    Metric(
        "truth_auc",
        "AUC of the outcome model",
        "",
        "How well the true chances rank the original people's real outcomes: 0.5 is chance.",
    ),
    Metric(
        "truth_calibration_error",
        "Calibration error of the outcome model",
        "",
        "The mean gap between the original people's true chances and their real outcomes.",
    ),
)


def _measure_fit(now: Snapshot) -> Values:
    """At step 0 only: from then on, labels come from the outcome model itself."""
    if now.events.step:
        return {}
    truth = now.world.config.truth
    if truth and truth.chance and truth.chance.pretrained():  # it may have learned those labels
        return {metric.name: np.nan for metric in _FIT}
    people = now.world.people
    favourable = now.world.dataset.favourable[people.labels[~people.no_outcome]]
    chances = people.chances[~people.no_outcome]
    return {
        "truth_auc": performance(favourable, chances > 0.5, chances)["auc"],
        "truth_calibration_error": calibration_error(favourable, chances),
    }


def _fit(now: Snapshot) -> Values:
    return {metric.name: now.totals[metric.name] for metric in _FIT}


def _if_known(config: Scenario, dataset: Dataset) -> tuple[str, ...]:
    return ("",) if dataset.truth or config.truth_for(dataset) else ()


def _if_fitted(config: Scenario, dataset: Dataset) -> tuple[str, ...]:
    return ("",) if config.fits_truth(dataset) else ()


def _for_each_feature(config: Scenario, dataset: Dataset) -> tuple[str, ...]:
    names = np.array(dataset.schema.names, dtype=object)[dataset.schema.mutable]
    return tuple(f".{name}" for name in names) if _if_known(config, dataset) else ()


MEASURES = (
    Measure(_truth, _GAINS, _if_known, _step_gains),
    Measure(_gains_by_feature, _GAINS, _for_each_feature, _step_gains_by_feature),
    Measure(_fit, _FIT, _if_fitted, _measure_fit),
)
