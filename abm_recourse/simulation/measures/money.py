"""Profit and expected loss, summed over the decisions of steps 1 to now."""

import numpy as np

from abm_recourse.arrays import Floats, Ints
from abm_recourse.data.dataset import Dataset
from abm_recourse.generators.base import FOUND
from abm_recourse.simulation.config.money import Money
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
_COST = (
    Metric(
        "programme_cost", "Cost of the programme", "money", "What giving advice has cost so far."
    ),
)


def _step_sums(now: Snapshot) -> Values:
    world, accepted = now.world, now.acceptances
    if now.events.step == 0:
        return {}
    counted = accepted.counted
    groups = world.people.groups[accepted.people[counted]]
    sums = {"exposure": accepted.amounts.sum(), "counted": accepted.amounts[counted].sum()}
    if world.people.label_rule != "truth" and world.config.saw_held_out():
        sums["counted"] = np.nan  # nobody can stand for those whom such a model accepted
    return (
        sums
        | by_group(now, "earned", groups, accepted.profits[counted])
        | by_group(now, "lost", groups, accepted.losses[counted])
        | by_group(now, "programme_cost", *_costs(now))
    )


def _costs(now: Snapshot) -> tuple[Ints, Floats]:
    """The step's costs, each with the group that bears it. Applicants share the fixed cost."""
    world, advising = now.world, now.events.advising
    money, policy = world.config.money or Money(), world.institution.policy
    entries = advising.entries if advising else slice(0)
    advised = world.ledger["group"][entries][world.ledger["reason"][entries] == FOUND]
    costs = np.full(len(advised), money.advice_cost)
    if world.control or not (money.fixed_cost and policy.offer_share and policy.offer_within):
        return advised, costs
    payers = world.people.groups[world.people.applying if len(world.people.applying) else [0]]
    shares = np.full(len(payers), money.fixed_cost / len(payers))
    return np.append(advised, payers), np.append(costs, shares)


def by_group(now: Snapshot, name: str, groups: Ints, amounts: Floats) -> Values:
    """The sum under `name`, and each group's under `name.<group>`."""
    names = now.world.dataset.group_names
    sums = np.bincount(groups, amounts, len(names))
    return {name: float(amounts.sum())} | {f"{name}.{x}": sums[at] for at, x in enumerate(names)}


def group_suffixes(dataset: Dataset) -> tuple[str, ...]:
    return ("", *(f".{group}" for group in dataset.group_names))


def _suffixes(config: Scenario, dataset: Dataset) -> tuple[str, ...]:
    return group_suffixes(dataset) if config.has_money else ()


def _totals(now: Snapshot) -> Values:
    totals = now.totals
    scale = ratio(totals["exposure"], totals["counted"]) if totals["exposure"] else 1.0  # to all
    values = {}
    for suffix in group_suffixes(now.world.dataset):
        earned, lost, cost = (totals[x + suffix] for x in ("earned", "lost", "programme_cost"))
        values["profit" + suffix] = scale * earned - cost
        values["expected_loss" + suffix] = scale * lost
    return values


def _cost(now: Snapshot) -> Values:
    names = ("programme_cost" + suffix for suffix in group_suffixes(now.world.dataset))
    return {name: now.totals[name] for name in names}


def groups_if_loans(config: Scenario, dataset: Dataset) -> tuple[str, ...]:
    return group_suffixes(dataset) if config.loans else ()


MEASURES = (
    Measure(_totals, _MONEY, _suffixes, _step_sums),
    Measure(_cost, _COST, groups_if_loans, _step_sums),
)
