"""Outcomes for each group, and the gaps between groups."""

import numpy as np

from abm_recourse.data.dataset import Dataset
from abm_recourse.generators.base import FOUND
from abm_recourse.simulation.config.scenario import Scenario
from abm_recourse.simulation.measures import promises, quality
from abm_recourse.simulation.measures.measure import Measure, Values, ratio
from abm_recourse.simulation.measures.snapshot import Snapshot

GAP = "_gap."  # between a metric's name and a group's
_WITH_GAPS = (quality.COST, promises.RELIABILITY, promises.SUCCESS, promises.TIME_TO_ACCEPTANCE)


def by_group(now: Snapshot) -> dict[str, Values]:
    people = now.world.people
    ledger = now.world.ledger
    accepted = now.world.institution.decisions.accepted
    groups = {}
    for code, name in enumerate(now.world.dataset.group_names):
        members = people.groups == code
        judged = members & now.judged
        entries = ledger["group"] == code
        costs = ledger["cost"][entries & (ledger["reason"] == FOUND)]
        endings = promises.endings(now, entries)
        groups[name] = {
            "people": int(np.count_nonzero(members & people.present)),
            "accept_rate": ratio(np.count_nonzero(judged & accepted), np.count_nonzero(judged)),
            "cost": ratio(costs.sum(), len(costs)),
            "reliability": endings["reliability"],
            "success": endings["success"],
            **promises.waiting(now, members),
        }
    return groups


def _gaps(now: Snapshot) -> Values:
    """Each group less the first."""
    (_, first), *others = by_group(now).items()
    return {
        metric.name + GAP + group: values[metric.name] - first[metric.name]
        for group, values in others
        for metric in _WITH_GAPS
    }


def _suffixes(config: Scenario, dataset: Dataset) -> tuple[str, ...]:
    return tuple(GAP + group for group in dataset.group_names[1:])


MEASURES = (Measure(_gaps, _WITH_GAPS, _suffixes),)
