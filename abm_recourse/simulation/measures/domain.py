"""Domain shift: how the panel's rows differ from those at step 0."""

from functools import partial

import numpy as np

from abm_recourse.arrays import Mask
from abm_recourse.data.dataset import Dataset
from abm_recourse.metrics.clusters import elbow, gap
from abm_recourse.metrics.kernel import excess_mmd2, mmd, mmd_test
from abm_recourse.simulation.config.scenario import Scenario
from abm_recourse.simulation.measures.measure import Measure, Metric, Values
from abm_recourse.simulation.measures.snapshot import Snapshot

P_VALUE_MEANING = "How often chance alone gives a shift this large. It does not say what caused it."

_DISTANCE = (
    Metric(
        "domain_mmd",
        "Shift in the people",
        "",
        "How far the people with a favourable label are from those who had it at the start "
        "(MMD; 0 is no shift).",
    ),
)
_TEST = (
    Metric(
        "domain_mmd2",
        "Shift in the people, unbiased",
        "",
        "The squared shift, from two separate halves of the people. It may be below 0.",
    ),
    Metric("domain_p", "p-value of the shift in the people", "p-value", P_VALUE_MEANING),
)
_EXCESS = Metric(
    "domain_excess",
    "Shift in the people, beyond chance",
    "",
    "How far the people with a favourable label are from those who had it at the start, less what "
    "sampling alone would give (squared MMD). It averages 0 if nothing has shifted.",
)
_POPULATION = Metric(
    "population_mmd",
    "Shift in the whole population",
    "",
    "How far all the people, whatever their label, are from the start (MMD; 0 is no shift).",
)
_CLUSTERS = Metric("clusters", "Clusters", "count", "How many distinct groups the people form.")


def _classes(side: str, dataset: Dataset) -> dict[str, Mask]:
    """Sets of classes, by the suffix of their columns."""
    if side == "favourable":
        return {"": dataset.favourable}
    if side == "unfavourable":
        return {"_unfavourable": ~dataset.favourable}
    alone = np.eye(len(dataset.classes), dtype=bool)
    named = {f".{label}": alone[i] for i, label in enumerate(dataset.classes)}
    return named if len(named) > 2 else {}


def _suffixes(side: str, config: Scenario, dataset: Dataset) -> tuple[str, ...]:
    return tuple(_classes(side, dataset))


def _distance(side: str, now: Snapshot) -> Values:
    panel = now.panel
    rows = panel.encoded()
    labels = now.world.people.labels[panel.members()]
    values = {}
    for suffix, classes in _classes(side, now.world.dataset).items():
        values["domain_mmd" + suffix] = mmd(
            panel.first_encoded[classes[panel.first_labels]],
            rows[classes[labels]],
            panel.bandwidth,
            now.world.config.device,
        )
    return values


def _test(side: str, now: Snapshot) -> Values:
    """One half of the people at step 0, against the other half now."""
    panel = now.panel
    rows = panel.encoded()
    labels = now.world.people.labels[panel.members()]
    first_half = now.in_first_half(panel.first)
    second_half = ~now.in_first_half(panel.members())
    values = {}
    for suffix, classes in _classes(side, now.world.dataset).items():
        values["domain_mmd2" + suffix], values["domain_p" + suffix] = now.world.memo(
            mmd_test,
            panel.first_encoded[classes[panel.first_labels] & first_half],
            rows[classes[labels] & second_half],
            panel.bandwidth,
            now.permutations,
            now.world.streams.key("domain test"),
            now.world.config.device,
        )
    return values


def _excess(now: Snapshot) -> Values:
    panel = now.panel
    favourable = now.world.dataset.favourable
    were = favourable[panel.first_labels]
    are = favourable[now.world.people.labels[panel.members()]]
    _, in_then, in_now = np.intersect1d(
        panel.first[were], panel.members()[are], return_indices=True
    )
    excess = excess_mmd2(
        panel.first_encoded[were],
        panel.encoded()[are],
        (in_then, in_now),
        panel.bandwidth,
        now.world.config.device,
    )
    return {"domain_excess": excess}


def _population(now: Snapshot) -> Values:
    panel = now.panel
    shift = mmd(panel.first_encoded, panel.encoded(), panel.bandwidth, now.world.config.device)
    return {"population_mmd": shift}


def count_clusters(now: Snapshot) -> Values:
    rule = elbow if now.world.config.metrics.clusters == "elbow" else gap
    seed = now.world.streams.key("clusters")
    return {"clusters": now.world.memo(rule, now.panel.encoded(), seed)}


MEASURES = (
    *(
        Measure(partial(compute, side), metrics, partial(_suffixes, side), of_rows=True)
        for side in ("favourable", "unfavourable", "each")
        for compute, metrics in ((_distance, _DISTANCE), (_test, _TEST))
    ),
    Measure(_population, (_POPULATION,), of_rows=True),
    Measure(count_clusters, (_CLUSTERS,), of_rows=True),
    Measure(_excess, (_EXCESS,), of_rows=True),
)
