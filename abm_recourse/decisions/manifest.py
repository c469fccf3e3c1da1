"""What `decision.json` says of the question, the scenario and the winner.

It holds every figure as it was when the decision was made, and is all that `load` reads. `lean/`
holds runs for resuming, and is no part of the format, which is numbered apart from a study's.
"""

import math
from contextlib import suppress
from typing import Any

from abm_recourse.decisions.budget import Budget
from abm_recourse.decisions.question import Positions, Question
from abm_recourse.decisions.schema import DecisionManifest
from abm_recourse.settings import InputError, plain
from abm_recourse.studies import manifest, toml_file
from abm_recourse.studies.folder import FolderKind
from abm_recourse.studies.grid import Cell
from abm_recourse.studies.runner import Runner

_STAMP = {"format": 1, "software": "abm-recourse", "kind": "decision"}
DECISION = FolderKind("decision", "decision.json", "lean", _STAMP, DecisionManifest)


def for_json(value: Any) -> Any:
    """Strict JSON: a missing figure is null, and an infinite value is text."""

    def convert(item: Any) -> Any:
        if isinstance(item, float) and not math.isfinite(item):
            return None if math.isnan(item) else str(item)
        return item

    return plain(value, given=True, convert=convert)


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


def about_winner(question: Question, positions: Positions) -> dict[str, Any]:
    values = question.values(positions)
    toml = None
    with suppress(InputError):
        toml = toml_file.write_decision(question.scenario.updated(values, displace=True))
    changed = [key for key, at in positions.items() if question.given_positions.get(key) != at]
    return {"values": values, "changed": changed, "toml": toml}


def about_scenario(question: Question, positions: Positions, runner: Runner) -> dict[str, Any]:
    """Under some levers. Its assumptions are kept as words, which no later version reads anew."""
    from abm_recourse.views.decision.assumed import assumed

    scenario, preflight = question.as_given(positions), runner.preflight
    dataset = preflight.sample(scenario.data)
    data = manifest.about_data(scenario.data, dataset, runner.keys.content(scenario.data))
    generator = preflight.checked(scenario).generator
    entry = manifest.about_cell(Cell({}, scenario), generator, dataset, data)
    assumptions, cautions = assumed(runner.folder, entry, list(question.unknowns))
    return {
        "data": {key: data[key] for key in ("source", "hash", "people", "notes")},
        "steps": scenario.steps,
        "period": scenario.period,
        "assumptions": assumptions,
        "notes": [*preflight.notes(scenario), *cautions],
    }
