"""Improvement or gaming, where the true chance of a favourable outcome is known."""

import numpy as np
from scipy.special import expit

from abm_recourse.data.dataset import Dataset
from abm_recourse.simulation.measures.measure import Measure, Metric, Values, ratio
from abm_recourse.simulation.measures.snapshot import Snapshot

_TRUTH = (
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
    Metric(
        "default_rate",
        "Default rate",
        "share",
        "The expected share of accepted people whose outcome is bad.",
    ),
)


def _step_gains(now: Snapshot) -> Values:
    """What this step's strides added to true chances, and to the advising classifiers' chances."""
    strides = now.events.strides
    truth = now.world.dataset.truth
    if strides is None or truth is None:
        return {}
    hidden = now.world.people.hidden[strides.people]
    true_gain = (truth(strides.after, hidden) - truth(strides.before, hidden)).sum()
    score_gain = 0.0
    for promise, these in now.world.promises.each(strides.given):
        score = promise.classifier.score
        score_gain += np.sum(
            expit(score(strides.after[these])) - expit(score(strides.before[these]))
        )
    return {"true_gain": float(true_gain), "score_gain": score_gain}


def _truth(now: Snapshot) -> Values:
    world = now.world
    movers = np.count_nonzero(world.moves.acted)
    accepted = now.accepted
    repaying = ratio((world.people.chances * accepted).sum(), np.count_nonzero(accepted))
    return {
        "true_gain": ratio(now.totals["true_gain"], movers),
        "score_gain": ratio(now.totals["score_gain"], movers),
        "default_rate": 1 - repaying,
    }


def _if_known(dataset: Dataset) -> tuple[str, ...]:
    return ("",) if dataset.truth else ()


MEASURES = (Measure(_truth, _TRUTH, _if_known, step_sums=_step_gains),)
