"""Metrics that compare a world with its control, and so exist only as effects."""

from typing import Any

import numpy as np
from scipy.special import expit

from abm_recourse.metrics.kernel import mmd
from abm_recourse.simulation.measures.classifier import BANDWIDTH
from abm_recourse.simulation.measures.measure import Metric, Values
from abm_recourse.simulation.measures.snapshot import Snapshot

METRICS = (
    Metric(
        "twin_disagreement",
        "Decisions changed by recourse",
        "share",
        "The share of the original applicants decided differently by the models trained with and "
        "without recourse.",
        signed=False,
    ),
    Metric(
        "twin_mmd",
        "Scores changed by recourse",
        "",
        "How far apart the scores of the models trained with and without recourse are (MMD).",
        signed=False,
    ),
)

Trace = dict[str, Any]


def trace(now: Snapshot) -> Trace:
    """What one world keeps of a step for the comparison, since twins run apart."""
    return {
        "people": len(now.scores),
        "accepted": np.packbits(now.would_accept(now.scores)).tobytes(),
        "probability": expit(now.scores[now.panel.first]),
    }


def compare(ours: Trace, control: Trace) -> Values:
    """The two worlds' classifiers against each other, on the step-0 rows."""
    differ = np.frombuffer(ours["accepted"], np.uint8) ^ np.frombuffer(
        control["accepted"], np.uint8
    )
    return {
        "twin_disagreement": np.bitwise_count(differ).sum() / ours["people"],
        "twin_mmd": mmd(ours["probability"], control["probability"], BANDWIDTH),
    }
