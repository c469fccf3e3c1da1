"""Profit and expected loss, summed over the decisions of steps 1 to now."""

import numpy as np

from abm_recourse.data.dataset import Dataset
from abm_recourse.generators.base import FOUND
from abm_recourse.simulation.config.scenario import Scenario
from abm_recourse.simulation.measures.measure import Measure, Metric, Values, ratio
from abm_recourse.simulation.measures.snapshot import Snapshot

_MONEY = (
    Metric(
        "profit",
        "Profit",
        "money",
        "What all the acceptances so far earn, less their losses and the cost of advice.",
    ),
    Metric(
        "expected_loss",
        "Expected loss",
        "money",
        "What all the acceptances so far lose on bad outcomes.",
    ),
)


def _step_sums(now: Snapshot) -> Values:
    world = now.world
    money = world.config.money
    if money is None or now.events.step == 0:
        return {}
    counted = now.accepted & now.at_decision.counted
    good = now.at_decision.good[counted]
    amounts = now.at_decision.amounts[counted]
    lent = now.at_decision.amounts[now.accepted].sum()
    scale = ratio(lent, amounts.sum()) if lent else 1.0  # those who count stand for all
    groups = world.people.groups[counted]
    count = len(world.dataset.group_names) or 1
    earned = scale * money.gain * np.bincount(groups, amounts * good, count)
    lost = scale * money.loss * np.bincount(groups, amounts * (1 - good), count)
    profit = earned - lost
    if advising := now.events.advising:
        advised = advising.entries[world.ledger["reason"][advising.entries] == FOUND]
        profit -= money.advice_cost * np.bincount(world.ledger["group"][advised], minlength=count)

    sums = {}
    for name, by_group in {"profit": profit, "expected_loss": lost}.items():
        sums[name] = float(by_group.sum())
        for group, value in zip(world.dataset.group_names, by_group.tolist(), strict=False):
            sums[f"{name}.{group}"] = value
    return sums


def _suffixes(config: Scenario, dataset: Dataset) -> tuple[str, ...]:
    return ("", *(f".{group}" for group in dataset.group_names)) if config.money else ()


def _totals(now: Snapshot) -> Values:
    return {
        name: now.totals[name] for name in MEASURES[0].names(now.world.config, now.world.dataset)
    }


MEASURES = (Measure(_totals, _MONEY, _suffixes, _step_sums),)
