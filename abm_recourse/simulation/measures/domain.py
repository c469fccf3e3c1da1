"""Domain shift: how the panel's rows differ from those at step 0."""

from functools import partial

import numpy as np

from abm_recourse.arrays import Mask
from abm_recourse.data.dataset import Dataset
from abm_recourse.metrics.clusters import elbow, gap
from abm_recourse.metrics.kernel import mmd_test
from abm_recourse.simulation.config.scenario import Scenario
from abm_recourse.simulation.measures.measure import Measure, Metric, Values
from abm_recourse.simulation.measures.snapshot import Snapshot, strata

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
    classes = _classes(side, now.world.dataset)
    return {"domain_mmd" + suffix: now.shift.mmd(strata(x)) for suffix, x in classes.items()}


def _test(side: str, now: Snapshot) -> Values:
    """One half of the people at step 0, against the other half now."""
    values = {}
    for suffix, classes in _classes(side, now.world.dataset).items():
        halves = strata(classes, second=False), strata(classes, first=False)
        values["domain_mmd2" + suffix] = now.shift.unbiased_mmd2(*halves)
        values["domain_p" + suffix] = _p_value(now, *halves) if now.permutations else np.nan
    return values


def _p_value(now: Snapshot, first_half: Mask, second_half: Mask) -> float:
    world, then = now.world, now.baseline.crowd
    return world.memo(
        mmd_test,
        then.rows[first_half[then.strata]],
        now.crowd.rows[second_half[now.crowd.strata]],
        now.panel.bandwidth,
        now.permutations,
        world.streams.key("domain test"),
        world.config.device,
    )[1]


def _excess(now: Snapshot) -> Values:
    return {"domain_excess": now.shift.excess_mmd2()}


def _population(now: Snapshot) -> Values:
    return {"population_mmd": now.shift.mmd(strata(np.ones_like(now.world.dataset.favourable)))}


def count_clusters(now: Snapshot) -> Values:
    rule = elbow if now.world.config.metrics.clusters == "elbow" else gap
    seed = now.world.streams.key("clusters")
    return {"clusters": now.world.memo(rule, now.crowd.rows, seed)}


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
