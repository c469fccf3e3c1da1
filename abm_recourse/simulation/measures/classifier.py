"""Model shift, on the step-0 rows, and performance, on the held-out people."""

import numpy as np
from scipy.special import expit

from abm_recourse.metrics.kernel import mmd, mmd_test
from abm_recourse.metrics.scores import calibration_error, performance, stability_index
from abm_recourse.simulation.measures.domain import P_VALUE_MEANING
from abm_recourse.simulation.measures.measure import Measure, Metric, Values
from abm_recourse.simulation.measures.snapshot import Snapshot, in_first_half

BANDWIDTH = 0.5  # of the kernel on probabilities

_DECISIONS = (
    Metric(
        "disagreement",
        "Decisions changed since the start",
        "share",
        "The share of the original applicants whom the current model decides differently from "
        "the first.",
    ),
    Metric(
        "decisiveness",
        "Decisiveness",
        "",
        "How far the model's probabilities are from a coin toss: 0 to 0.25.",
    ),
)


def _decisions(now: Snapshot) -> Values:
    differ = now.would_accept(now.baseline.scores) != now.would_accept(now.scores)
    return {
        "disagreement": float(np.mean(differ)),
        "decisiveness": float(np.mean((expit(now.scores) - 0.5) ** 2)),
    }


_DISTANCE = Metric(
    "model_mmd",
    "Shift in the model's scores",
    "",
    "How far the current model's scores of the original applicants are from the first model's "
    "(MMD).",
)


def _distance(now: Snapshot) -> Values:
    panel = now.panel.first
    first = expit(now.baseline.scores[panel])
    return {"model_mmd": now.world.memo(mmd, first, expit(now.scores[panel]), BANDWIDTH)}


_TEST = Metric("model_p", "p-value of the shift in scores", "p-value", P_VALUE_MEANING)


def _test(now: Snapshot) -> Values:
    if not now.permutations:
        return {"model_p": np.nan}
    panel = now.panel.first
    first_half = in_first_half(now.world.streams, panel)
    first = expit(now.baseline.scores[panel[first_half]])
    current = expit(now.scores[panel[~first_half]])
    seed = now.world.streams.key("model test")
    _, p_value = now.world.memo(mmd_test, first, current, BANDWIDTH, now.permutations, seed)
    return {"model_p": p_value}


_GRID = Metric(
    "grid_mmd",
    "Shift in the model everywhere",
    "",
    "The shift in scores over all possible applicants, likely or not (MMD).",
)


def _grid(now: Snapshot) -> Values:
    rows, first = now.baseline.grid
    current = now.world.institution.classifier.score(rows)
    return {"grid_mmd": now.world.memo(mmd, expit(first), expit(current), BANDWIDTH)}


_PERFORMANCE = (
    Metric(
        "accuracy",
        "Accuracy",
        "share",
        "The share of held-out people whom the model decides rightly.",
    ),
    Metric("f1", "F1 score", "", "The balance of precision and recall on held-out people: 0 to 1."),
    Metric(
        "auc", "AUC", "", "How well the model ranks held-out people: 0.5 is chance, 1 is perfect."
    ),
    Metric(
        "calibration_error",
        "Calibration error",
        "",
        "The mean gap between predicted and observed rates on held-out people.",
    ),
)


def _performance(now: Snapshot) -> Values:
    people = now.world.people
    tested = people.observed[now.world.institution.unseen()[people.observed]]
    if not len(tested):
        return {metric.name: np.nan for metric in _PERFORMANCE}
    rows, labels = people.as_observed(tested)
    favourable, lender = now.world.dataset.favourable[labels], now.world.institution
    scores = lender.scores_as_observed(tested)
    values = performance(favourable, lender.rule_for(scores, tested, rows)[0], scores)
    return values | {"calibration_error": calibration_error(favourable, expit(scores))}


_STABILITY = Metric(
    "psi",
    "Population stability index",
    "",
    "How far the scores at this step's decisions are from those at the start.",
)


def _stability(now: Snapshot) -> Values:
    first = now.baseline.scores[now.panel.first]
    latest = now.world.institution.decisions.scores[now.panel.members()]
    return {"psi": stability_index(first, latest)}


_REFIT = Metric(
    "refit_disagreement",
    "Decisions changed by a plain refit",
    "share",
    "The share of the original applicants decided differently when the model is fitted again on "
    "a resample of its own records, with no recourse at all.",
    signed=False,
)


def _refit(now: Snapshot) -> Values:
    """A yardstick for model shift. It takes a fit, so only a control's last step has it."""
    world = now.world
    if not (world.control and now.events.last and world.config.classifier.retrainable):
        return {"refit_disagreement": np.nan}
    try:
        refitted = world.institution.fit_to_resample()
        scores = None if refitted is None else refitted.score(world.dataset.people.rows)
    except Exception:  # a user's model need not cope with a sample that lacks a rare level
        scores = None
    if scores is None:
        return {"refit_disagreement": np.nan}
    differ = now.would_accept(scores) != now.would_accept(now.scores)
    return {"refit_disagreement": float(np.mean(differ))}


MEASURES = (
    Measure(_decisions, _DECISIONS),
    Measure(_distance, (_DISTANCE,)),
    Measure(_test, (_TEST,)),
    Measure(_grid, (_GRID,)),
    Measure(_performance, _PERFORMANCE),
    Measure(_stability, (_STABILITY,)),
    Measure(_refit, (_REFIT,)),
)
