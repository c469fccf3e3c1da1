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
    groups = world.people.groups[counted]
    count = len(world.dataset.group_names) or 1
    by_group = {
        "earned": money.gain * np.bincount(groups, amounts * good, count),
        "lost": money.loss * np.bincount(groups, amounts * (1 - good), count),
    }
    if advising := now.events.advising:
        advised = advising.entries[world.ledger["reason"][advising.entries] == FOUND]
        letters = np.bincount(world.ledger["group"][advised], minlength=count)
        by_group["spent"] = money.advice_cost * letters
    sums = {"lent": now.at_decision.amounts[now.accepted].sum(), "counted": amounts.sum()}
    if world.people.label_rule != "truth" and world.config.saw_held_out():
        sums["counted"] = np.nan  # nobody can stand for those whom such a model accepted
    for name, values in by_group.items():
        sums[name] = values.sum()
        for group, value in zip(world.dataset.group_names, values, strict=False):
            sums[f"{name}.{group}"] = value
    return {name: float(value) for name, value in sums.items()}


def _suffixes(config: Scenario, dataset: Dataset) -> tuple[str, ...]:
    return ("", *(f".{group}" for group in dataset.group_names)) if config.money else ()


def _totals(now: Snapshot) -> Values:
    totals = now.totals
    scale = ratio(totals["lent"], totals["counted"]) if totals["lent"] else 1.0  # to everyone
    values = {}
    for suffix in _suffixes(now.world.config, now.world.dataset):
        earned, lost, spent = (totals[name + suffix] for name in ("earned", "lost", "spent"))
        values["profit" + suffix] = scale * (earned - lost) - spent
        values["expected_loss" + suffix] = scale * lost
    return values


MEASURES = (Measure(_totals, _MONEY, _suffixes, _step_sums),)
