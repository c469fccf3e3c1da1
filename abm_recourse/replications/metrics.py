"""What the tables of Buszydlik (2022) hold, for the replication only.

The slow ones are computed at the steps that have tests (`test_every`), and are missing elsewhere.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.special import expit

from abm_recourse.arrays import Floats
from abm_recourse.generators.base import FOUND
from abm_recourse.metrics import kernel
from abm_recourse.simulation.measures.domain import count_clusters
from abm_recourse.simulation.measures.measure import Measure, Metric, Values, ratio
from abm_recourse.simulation.measures.snapshot import Snapshot

_BANDWIDTH = 0.5


def _permutations(now: Snapshot) -> int:
    return now.permutations if now.events.step else 0  # at step 0 there is nothing to test


_DOMAIN = (
    Metric(
        "thesis_mmd",
        "Thesis MMD",
        "",
        "The thesis' shift in the people. It is not 0 when nobody moves.",
    ),
    Metric(
        "thesis_mmd_p",
        "p-value of the thesis MMD",
        "p-value",
        "The thesis' permutation test of its shift in the people.",
    ),
)


def _domain(now: Snapshot) -> Values:
    panel = now.panel
    people = now.world.people
    favourable = now.world.dataset.favourable
    trained_on = favourable[panel.first_labels] & ~people.held_out[panel.first]
    square, p = kernel.mmd_test(
        panel.first_encoded[trained_on],
        panel.encoded()[favourable[panel.labels()]],
        _BANDWIDTH,
        _permutations(now),
        now.world.streams.key("thesis domain test"),
        now.world.config.device,
        absolute=True,
    )
    return {"thesis_mmd": math.sqrt(abs(square)), "thesis_mmd_p": p}


_PROBABILITIES = (
    Metric(
        "thesis_pp_mmd",
        "Thesis PP MMD",
        "",
        "The thesis' shift in scores. It counts people's moves as a change of model.",
    ),
    Metric(
        "thesis_pp_mmd_p",
        "p-value of the thesis PP MMD",
        "p-value",
        "The thesis' permutation test of its shift in scores.",
    ),
    Metric(
        "thesis_pp_mmd_unmoved",
        "Thesis PP MMD, on step-0 rows",
        "",
        "The thesis' shift in scores, with everyone where they began.",
    ),
)


def _pp_mmd(now: Snapshot, scores: Floats, permutations: int) -> tuple[float, float]:
    """Between the first classifier's probabilities on the step-0 rows, and those of `scores`."""
    # The columns p and 1 - p lie as far apart as p alone times √2.
    first = math.sqrt(2) * expit(now.baseline.scores[now.panel.first])
    current = math.sqrt(2) * expit(scores)
    seed = now.world.streams.key("thesis model test")
    square, p = kernel.mmd_test(first, current, _BANDWIDTH, permutations, seed, absolute=True)
    return math.sqrt(abs(square)), p


def _probabilities(now: Snapshot) -> Values:
    scores = now.world.institution.classifier.score(now.panel.rows())
    distance, p = _pp_mmd(now, scores, _permutations(now))
    unmoved, _ = _pp_mmd(now, now.scores[now.panel.first], 0)
    return {"thesis_pp_mmd": distance, "thesis_pp_mmd_p": p, "thesis_pp_mmd_unmoved": unmoved}


_CLUSTERS = Metric(
    "thesis_clusters",
    "Thesis clusters",
    "count",
    "How many distinct groups the people form, as the thesis counts them.",
)


def _clusters(now: Snapshot) -> Values:
    if now.events.step == 0 and not now.events.last:
        return {"thesis_clusters": math.nan}  # no table reads it, and it is the slowest
    return {"thesis_clusters": count_clusters(now)["clusters"]}


_DECISIONS = (
    Metric(
        "thesis_disagreement",
        "Thesis disagreement",
        "share",
        "The share of current rows that the first and the current model decide differently.",
    ),
    Metric(
        "thesis_decisiveness",
        "Thesis decisiveness",
        "",
        "The thesis' distance of probabilities from 0.5, on favourable test rows.",
    ),
    Metric(
        "thesis_decisiveness_unfavourable",
        "Thesis decisiveness (unfavourable)",
        "",
        "The thesis' distance of probabilities from 0.5, on unfavourable test rows.",
    ),
)


def _decisions(now: Snapshot) -> Values:
    people = now.world.people
    rows, labels = people.as_observed(people.observed)
    scores = now.world.institution.classifier.score(rows)
    first = now.baseline.classifier.score(rows)
    differ = now.would_accept(first, people.observed) != now.would_accept(scores, people.observed)
    favourable = now.world.dataset.favourable[labels]
    tested = now.world.institution.unseen()[people.observed]

    def decisiveness(scores: Floats) -> float:
        return ratio(float(np.linalg.norm(expit(scores) - 0.5)), len(scores))

    return {
        "thesis_disagreement": ratio(differ.sum(), len(differ)),
        "thesis_decisiveness": decisiveness(scores[tested & favourable]),
        "thesis_decisiveness_unfavourable": decisiveness(scores[tested & ~favourable]),
    }


_DISTANCE = Metric(
    "thesis_euclidean",
    "Thesis Euclidean distance",
    "scaled units",
    "The root of the mean squared size of the changes asked for.",
)


def _distance(now: Snapshot) -> Values:
    ledger = now.world.ledger
    found = ledger["reason"] == FOUND
    encoding = now.baseline.classifier.encoding
    sizes = encoding.changes(ledger["before"][found], ledger["advised"][found])
    return {"thesis_euclidean": math.sqrt(ratio(np.square(sizes).sum(), len(sizes)))}


def _when_due(
    compute: Callable[[Snapshot], Values], metrics: tuple[Metric, ...], now: Snapshot
) -> Values:
    return compute(now) if now.tests_due else {metric.name: math.nan for metric in metrics}


def _slow(compute: Callable[[Snapshot], Values], metrics: tuple[Metric, ...]) -> Measure:
    return Measure(partial(_when_due, compute, metrics), metrics, default=False)


MEASURES = (
    _slow(_domain, _DOMAIN),
    _slow(_probabilities, _PROBABILITIES),
    _slow(_clusters, (_CLUSTERS,)),
    Measure(_decisions, _DECISIONS, default=False),
    Measure(_distance, (_DISTANCE,), default=False),
)
