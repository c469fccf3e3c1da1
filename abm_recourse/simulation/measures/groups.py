"""Outcomes for each group, and the gaps between groups."""

from functools import partial

import numpy as np

from abm_recourse.data.dataset import Dataset
from abm_recourse.simulation.config.scenario import Scenario
from abm_recourse.simulation.measures import activity, promises, quality
from abm_recourse.simulation.measures.measure import Measure, Metric, Values, ratio
from abm_recourse.simulation.measures.snapshot import Snapshot

GAP = "_gap."  # between a metric's name and a group's
_WITH_GAPS = (quality.COST, promises.RELIABILITY, promises.SUCCESS, promises.TIME_TO_ACCEPTANCE)


_ACCEPT_RATIO = Metric(
    "accept_ratio",
    "Acceptance ratio",
    "",
    "A group's acceptance rate over the reference group's. Below 0.8 is the usual flag, though it "
    "is no legal test.",
)
METRICS = (_ACCEPT_RATIO,)  # the gaps are other metrics, by group


def _accept_rates(now: Snapshot) -> Values:
    names = now.world.dataset.group_names
    people = now.world.people
    accepted = np.bincount(people.groups[now.acceptances.people], minlength=len(names))
    judged = np.bincount(people.groups[people.applying], minlength=len(names))
    return {name: ratio(accepted[code], judged[code]) for code, name in enumerate(names)}


def _acceptance(now: Snapshot) -> Values:
    (_, reference), *others = _accept_rates(now).items()
    gaps = {f"accept_rate{GAP}{group}": rate - reference for group, rate in others}
    return gaps | {f"accept_ratio.{group}": ratio(rate, reference) for group, rate in others}


def by_group(now: Snapshot) -> dict[str, Values]:
    people, names = now.world.people, now.world.dataset.group_names
    present = np.bincount(people.groups[people.here], minlength=len(names))
    accept_rates = _accept_rates(now)
    groups = {}
    for code, name in enumerate(names):
        endings = promises.endings(now, code)
        groups[name] = {
            "people": int(present[code]),
            "accept_rate": accept_rates[name],
            "cost": ratio(now.requests.cost[code], now.requests.advised[code]),
            "reliability": endings["reliability"],
            "success": endings["success"],
            **promises.waiting(now, code),
        }
    return groups


def _gaps(now: Snapshot) -> Values:
    """Each group less the reference group, which is the first."""
    (_, first), *others = by_group(now).items()
    return {
        metric.name + GAP + group: values[metric.name] - first[metric.name]
        for group, values in others
        for metric in _WITH_GAPS
    }


def _suffixes(joint: str, config: Scenario, dataset: Dataset) -> tuple[str, ...]:
    return tuple(joint + group for group in dataset.group_names[1:])


MEASURES = (
    Measure(_gaps, _WITH_GAPS, partial(_suffixes, GAP)),
    Measure(_acceptance, (activity.ACCEPT_RATE,), partial(_suffixes, GAP)),
    Measure(_acceptance, (_ACCEPT_RATIO,), partial(_suffixes, ".")),
)
