"""What `decision.json` says of the question, the scenario and the winner.

It holds every figure as it was when the decision was made, and is all that `load` reads. `lean/`
holds runs for resuming, and is no part of the format, which is numbered apart from a study's.
"""

from contextlib import suppress
from itertools import product
from typing import Any

from abm_recourse.decisions import verdict
from abm_recourse.decisions.budget import Budget
from abm_recourse.decisions.evaluator import Candidate
from abm_recourse.decisions.factors import ChoiceList
from abm_recourse.decisions.question import Positions, Question
from abm_recourse.decisions.schema import DecisionManifest
from abm_recourse.settings import InputError
from abm_recourse.studies import manifest, toml_file
from abm_recourse.studies.folder import FolderKind
from abm_recourse.studies.grid import Cell
from abm_recourse.studies.runner import Runner
from abm_recourse.studies.verdict import Values, fixed_by_assumption

NO_ADVICE = {"institution.offer_share": 0}
_MARGIN = "institution.margin"
_SEEDS = 10  # of the study that is offered for copying
_STAMP = {"format": 1, "software": "abm-recourse", "kind": "decision"}
DECISION = FolderKind("decision", "decision.json", "lean", _STAMP, DecisionManifest)


def about_question(question: Question, budget: Budget, seed: int) -> dict[str, Any]:
    return {
        "objective": question.objective,
        "direction": question.direction,
        "by": question.by,
        "limits": question.limits,
        "levers": {key: lever.described() for key, lever in question.levers.items()},
        "unknowns": {key: unknown.described() for key, unknown in question.unknowns.items()},
        "as_given": {key: question.given_label(key) for key in question.levers},
        "own_metrics": list(question.lean.metrics.custom),
        "runs": budget.runs,
        "draws": budget.draws,
        "seed": seed,
    }


def about_winners(
    question: Question, best: Candidate, rival: Candidate | None, found: dict[str, Any]
) -> dict[str, Any]:
    """The best policy with advice and the best without, and a study that compares the two."""
    values, given = question.values(best.positions), question.given_positions
    without = _without_advice(question, rival) if rival else None
    adopted = without if without and verdict.no_advice_wins(found) else values
    policies = [{key: question.scenario.value_at(key) for key in without or ()} | values]
    if without and rival and not rival.positions.items() <= best.positions.items():
        # The other levers do nothing then, but a margin could contradict its threshold.
        policies.append(policies[0] | without | {key: 0 for key in values if key == _MARGIN})
    toml = None
    with suppress(InputError):
        toml = _study(question, adopted, policies)
    changed = [key for key, at in best.positions.items() if given.get(key) != at]
    return {"values": values, "without": without, "changed": changed, "toml": toml}


def _without_advice(question: Question, rival: Candidate) -> Values:
    """For `Scenario.updated`."""
    values = question.values(rival.positions) | NO_ADVICE
    for at, change in enumerate(question.scenario.changes):
        values |= {f"changes.{at}.{key}": x for key, x in NO_ADVICE.items() if key in change}
    try:
        question.scenario.updated(values, displace=True)
    except InputError:  # the scenario's margin is too large for this threshold
        values[_MARGIN] = 0
    return values


def _study(question: Question, adopted: Values, policies: list[Values]) -> str:
    """The adopted policy as a scenario, which varies the unknowns and then the policies."""
    scenario = question.scenario.updated(adopted, displace=True)
    if (names := scenario.metrics.names) is not None:
        goals = (x.metric for x in question.goals.values() if not x.twin)
        scenario = scenario.updated({"metrics.names": [*dict.fromkeys((*names, *goals))]})
    axes = verdict.levels({key: x.described() for key, x in question.unknowns.items()})
    axes |= {key: x.values for key, x in question.unknowns.items() if isinstance(x, ChoiceList)}

    def differs(key: str) -> bool:
        return any(
            repr(x[key]) != repr(adopted.get(key, question.scenario.value_at(key)))
            for x in policies
        )

    keys = list(filter(differs, policies[0]))
    points = [
        dict(zip(axes, values, strict=True)) | {key: policy[key] for key in keys}
        for policy in policies
        for values in product(*axes.values())
    ]
    grid = axes | {key: [policies[0][key]] for key in keys}
    return toml_file.write(scenario, points if policies[1:] else grid, tuple(range(_SEEDS)), False)


def about_scenario(question: Question, positions: Positions, runner: Runner) -> dict[str, Any]:
    """Under some levers. Its assumptions are kept as words, which no later version reads anew."""
    from abm_recourse.views.assumptions import of_decision

    scenario, preflight = question.as_given(positions), runner.preflight
    dataset = preflight.sample(scenario.data)
    data = manifest.about_data(scenario.data, dataset, runner.keys.content(scenario.data))
    generator = preflight.checked(scenario).generator
    entry = manifest.about_cell(Cell({}, scenario), generator, dataset, data)
    unknowns = {key: unknown.described() for key, unknown in question.unknowns.items()}
    assumptions, cautions = of_decision(entry, list(question.levers), unknowns)
    return {
        "data": {key: data[key] for key in ("source", "hash", "people", "notes")},
        "steps": scenario.steps,
        "period": scenario.period,
        "assumptions": assumptions,
        "notes": [*cautions, *preflight.notes(scenario)],
        "assumed": fixed_by_assumption(entry, list(question.factors)),
        "settings": entry["settings"],
    }
