"""Letters to applicants: the decision, its reasons, what to change, and by when."""

import os
import warnings
from dataclasses import replace

import numpy as np

from abm_recourse.arrays import Floats, Mask
from abm_recourse.classifiers.vetting import nan_error
from abm_recourse.data.features.calendar import aged, rolled
from abm_recourse.data.features.schema import changed
from abm_recourse.drafting.doubts import doubts
from abm_recourse.generators.base import Counterfactuals
from abm_recourse.generators.problem import MARGIN, Problem
from abm_recourse.generators.reasons import Reasons
from abm_recourse.settings import InputError, whole
from abm_recourse.simulation.config.scenario import Scenario, check_is_scenario
from abm_recourse.simulation.lender.institution import Institution
from abm_recourse.simulation.start import limited_threads
from abm_recourse.studies.results import Results
from abm_recourse.views.advice import first_world
from abm_recourse.views.letters.applicants import Addressees, find_addressees
from abm_recourse.views.letters.record import track_record
from abm_recourse.views.letters.rounding import Rounder
from abm_recourse.views.letters.wording import Letter, Letters, Option, Writer

__all__ = ["advise"]


def advise(
    scenario: Scenario,
    applicants: object,
    results: Results | str | os.PathLike[str] | None = None,
    seed: int = 0,
) -> Letters:
    """A letter to each applicant, from the scenario's first classifier. Print them to read them.

    Args:
        scenario: Its data, classifier, generator and institution are used.
        applicants: Someone in the data, or a list of them, by `data.identifier` or else by
            their number from 0. Or new people: a DataFrame, a dict, a list of dicts, or a file.
        results: A study of this scenario, or its folder, to say how often such advice held.
        seed: As in a study.
    """
    check_is_scenario(scenario)
    seed = whole(seed, "seed")
    dataset = scenario.data.build(seed)
    found = find_addressees(applicants, scenario.data, dataset)
    for doubt in doubts(scenario.data, dataset):
        warnings.warn(str(doubt), stacklevel=2)
    lender = first_world(scenario, seed).institution
    record = "" if results is None else track_record(results, lender.model.config, dataset)
    writer = Writer(scenario, lender.model.dataset.schema, record)

    with limited_threads(scenario.threads):
        accepted = _decisions(lender, found)
        letters = {at: writer.acceptance(found.names[at]) for at in np.flatnonzero(accepted)}
        rejected = np.flatnonzero(~accepted)
        problem = lender.problem(rejected[:0])
        problem = replace(problem, rows=found.rows[rejected], people=found.people[rejected])
        for these, part in lender.by_bar(problem):
            names = [found.names[at] for at in rejected[these]]
            letters |= zip(rejected[these], _rejections(lender, part, names, writer), strict=True)
    return Letters(letters[at] for at in sorted(letters))


def _decisions(lender: Institution, applicants: Addressees) -> Mask:
    """Someone new takes nobody's place, and has only to reach the bar."""
    decisions = lender.decisions
    if not applicants.new:
        return decisions.accepted[applicants.people]
    if decisions.offsets is not None:
        problem = "differs from person to person, so write to people who are in the data"
        raise InputError(problem, "institution.threshold")
    scores = lender.classifier.score(applicants.rows)
    if np.isnan(scores).any():
        raise nan_error(lender.classifier, applicants.rows, scores)
    return scores >= decisions.threshold if lender.policy.by_rank else scores > decisions.threshold


def _rejections(
    lender: Institution, problem: Problem, names: list[str], writer: Writer
) -> list[Letter]:
    generator = lender.model.config.generator
    outlook = lender.outlook
    bars = lender.bars(problem.people)
    if isinstance(generator, Reasons):  # the very reasons that its advice follows
        explanation = generator.explain(outlook.posed(problem))
    else:  # a margin is no part of the decision
        decided = replace(problem, bar=float(bars.max(initial=-np.inf)))
        explanation = Reasons().explain(outlook.posed(decided))
    advice = outlook.advise(generator, problem)
    rounder = Rounder(outlook, generator, problem, lender.policy.horizon)
    waits = _waits(problem, lender.policy.horizon * generator.promises)

    letters = []
    for at, (name, row) in enumerate(zip(names, problem.rows, strict=True)):
        options = [_option(bars[at], rounder, row, x) for x in _rounded(rounder, row, advice, at)]
        if waits[at]:  # nobody is asked to do what time does as soon
            options = [x for x in options if x.steps < waits[at]] + [Option(row, waits[at], True)]
        letters.append(writer.rejection(name, row, explanation, at, options))
    return letters


def _waits(problem: Problem, horizon: int) -> list[int]:
    """For each person, the fewest steps after which what ages is enough by itself; or else 0."""
    schema, waits = problem.classifier.encoding.schema, np.zeros(len(problem.rows), dtype=int)
    for steps in range(horizon * any(feature.ages for feature in schema.features), 0, -1):
        older = aged(schema, rolled(schema, problem.rows, steps), 0, steps)
        waits[problem.margin(older) >= MARGIN] = steps
    return list(waits.tolist())


def _rounded(rounder: Rounder, row: Floats, advice: Counterfactuals, at: int) -> list[Floats]:
    """One person's options, but for those that rounding has made alike."""
    kept: list[Floats] = []
    for advised in advice.rows[at, np.isfinite(advice.costs[at])]:
        rounded = rounder.rounded(row, advised)
        if all(changed(other, rounded).any() for other in kept):
            kept.append(rounded)
    return kept


def _option(bar: float, rounder: Rounder, row: Floats, advised: Floats) -> Option:
    steps = int(rounder.steps(row, advised[None])[0])
    enough = rounder.scores(row, advised[None])[0] > bar
    return Option(advised, steps, bool(enough))
