"""A look at a scenario's first advice, before any study is run."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from abm_recourse.arrays import Floats, Ints
from abm_recourse.data.features.about import about_features
from abm_recourse.data.features.constraints import RULES
from abm_recourse.data.features.schema import Schema, changed
from abm_recourse.data.source import Data
from abm_recourse.drafting.doubts import doubts
from abm_recourse.drafting.flags import Flag, find_flags, remedied
from abm_recourse.drafting.yardsticks import Yardsticks
from abm_recourse.generators.base import assembled
from abm_recourse.generators.problem import Problem
from abm_recourse.metrics.scores import performance
from abm_recourse.settings import InputError, plain, whole
from abm_recourse.simulation.config.scenario import Scenario, check_is_scenario
from abm_recourse.simulation.lender.institution import Institution
from abm_recourse.simulation.lender.outlook import Outlook
from abm_recourse.simulation.model import RecourseModel
from abm_recourse.simulation.start import limited_threads
from abm_recourse.studies.advice import changes
from abm_recourse.views.advice import first_world
from abm_recourse.views.check.flag_table import flag_table
from abm_recourse.views.check.result import Check

__all__ = ["Check", "check"]

_ROUNDS = 8  # of adding rules and asking again, at most


class _Answers(NamedTuple):
    """The cheapest advice of those who got any."""

    people: Ints
    before: Floats
    advised: Floats
    costs: Floats
    scores: Floats
    flags: list[Flag]


def check(scenario: Scenario, people: int = 500, seed: int = 0) -> Check:
    """Advise some of those whom the first classifier rejects, and say what looks wrong.

    Args:
        scenario: Its data, classifier, generator and acceptance rule are used.
        people: How many of the rejected to advise, at most.
        seed: As in a study.
    """
    check_is_scenario(scenario)
    people = whole(people, "people", 1)
    model = first_world(scenario, whole(seed, "seed"))
    rejected = np.flatnonzero(~model.institution.decisions.accepted)
    problem = model.institution.problem(rejected[model.streams.sample("check", rejected, people)])
    usual = Yardsticks(model.dataset, scenario.data.group_columns)

    with limited_threads(scenario.threads):
        first = last = _ask(model.institution, problem.schema, problem, usual)
        # A rule sends advice to other features, where it may be as odd. So ask again.
        data = scenario.data
        ruled = problem.schema
        for _ in range(_ROUNDS):
            if not last.flags:
                break
            try:
                stricter = remedied(data, last.flags)
                schema = stricter.build(seed).schema
            except InputError:  # no feature would be left to change
                break
            answers = _ask(model.institution, schema, problem, usual)
            if not len(answers.people):  # to advise nobody is no remedy
                break
            data, ruled, last = stricter, schema, answers

    trends = {
        name: usual.trend(at)
        for at, name in enumerate(problem.schema.names)
        if problem.schema.numeric[at]
    }
    passing = first.scores > model.institution.bars(first.people)
    return Check(
        people=len(model.people),
        rejected=len(rejected),
        auc=_auc(model),
        held_out=int(model.institution.unseen().sum()),
        asked=len(problem.people),
        advised=len(first.people),
        advice=_table(problem.schema, first),
        trends=trends,
        unclear=[name for name in _moved_freely(ruled, last) if name in trends],
        flags=flag_table(first.flags),
        rules=_new_rules(scenario.data.resolved(), data.resolved()),
        scenario=scenario.model_copy(update={"data": data}),
        advised_under_rules=len(last.people),
        flags_under_rules=flag_table(last.flags),
        notes=(*model.dataset.notes, *doubts(scenario.data, model.dataset)),
        accepted=None if scenario.generator.promises else int(passing.sum()),
        identifiers=model.dataset.identifiers,
    )


def _ask(lender: Institution, schema: Schema, problem: Problem, usual: Yardsticks) -> _Answers:
    """Advice under the rules of `schema`. No classifier depends on rules, so none is refitted."""
    encoding = replace(problem.encoding, schema=schema)
    outlook = Outlook(encoding, lender.policy, problem.reference)
    generator = lender.model.config.generator
    parts = [(these, outlook.advise(generator, part)) for these, part in lender.by_bar(problem)]
    options = assembled(problem.rows, parts)
    found = options.found
    before, advised = problem.rows[found], options.rows[found, 0]
    flags = find_flags(schema, usual, before, advised)
    costs, scores = options.costs[found, 0], options.scores[found, 0]
    return _Answers(problem.people[found], before, advised, costs, scores, flags)


def _moved_freely(schema: Schema, answers: _Answers) -> list[str]:
    """The features that some advice changes, and that no rule gives a direction."""
    moved = changed(answers.before, answers.advised).any(axis=0) & schema.mutable
    return [
        f.name
        for f, used in zip(schema.features, moved, strict=True)
        if used and f.direction == "any"
    ]


def _auc(model: RecourseModel) -> float:
    tested, decisions = model.institution.unseen(), model.institution.decisions
    if not tested.any():
        return np.nan
    favourable = model.dataset.favourable[model.people.labels[tested]]
    return performance(favourable, decisions.accepted[tested], decisions.scores[tested])["auc"]


def _table(schema: Schema, answers: _Answers) -> pd.DataFrame:
    parts = [
        pd.DataFrame({"person": answers.people, "cost": answers.costs}),
        schema.frame(answers.before).add_prefix("before."),
        schema.frame(answers.advised).add_prefix("advised."),
    ]
    return changes(pd.concat(parts, axis=1), about_features(schema))


def _new_rules(given: Data, ruled: Data) -> dict[str, object]:
    return {
        key: plain(getattr(ruled, key))
        for key in ("mutable", *RULES)
        if getattr(ruled, key) != getattr(given, key)
    }
