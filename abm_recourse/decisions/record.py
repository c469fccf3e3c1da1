"""What `decision.json` says of the question, the scenario and the search."""

from contextlib import suppress
from copy import deepcopy
from typing import Any

from abm_recourse.decisions.budget import Budget
from abm_recourse.decisions.question import Positions, Question
from abm_recourse.settings import InputError
from abm_recourse.studies import files, manifest
from abm_recourse.studies.findings.assumptions import assumptions
from abm_recourse.studies.findings.cautions import rosy_profit
from abm_recourse.studies.folder import Folder
from abm_recourse.studies.grid import Cell
from abm_recourse.studies.period import capital
from abm_recourse.studies.stored import StoredCell
from abm_recourse.studies.work import Work

_LISTED = ("behaviour", "institution", "population", "money", "truth")  # key by key


class _Unmeasured(StoredCell):
    """Settings with no full runs behind them."""

    def measured(self, metric: str, world: str = "recourse") -> bool:
        return False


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
        toml = files.write_decision(question.scenario.updated(values, displace=True))
    changed = [key for key, at in positions.items() if question.given_positions.get(key) != at]
    return {"values": values, "changed": changed, "toml": toml}


def about_scenario(question: Question, positions: Positions, work: Work) -> dict[str, Any]:
    """Under some levers. Its assumptions are kept as words, which no later version reads anew."""
    scenario = question.as_given(positions)
    dataset = work.sample(scenario.data)
    data = manifest.about_data(scenario.data, dataset, work.content(scenario.data))
    entry = deepcopy(
        manifest.about_cell(Cell({}, scenario), work.checked(scenario).generator, dataset, data)
    )
    for key in question.unknowns:
        part, _, rest = key.partition(".")
        setting, _, whose = rest.partition(".")
        if part in _LISTED and rest:
            table = entry["settings"][part]
            table[setting] = table[setting] | {whose: "unknown"} if whose else "unknown"
    cell = _Unmeasured(Folder(""), entry, dict.fromkeys(question.unknowns))
    assumed, notes = assumptions([cell]), list(work.notes(scenario))
    outcomes_vary = any(key.startswith(("labels", "truth")) for key in question.unknowns)
    if not outcomes_vary and (caution := rosy_profit(cell)):
        notes.append(capital(caution.text))
    if "labels" in question.unknowns:
        assumed = [(heading, text) for heading, text in assumed if not heading.startswith("Labels")]
    return {
        "data": {key: data[key] for key in ("source", "hash", "people", "notes")},
        "steps": scenario.steps,
        "period": scenario.period,
        "assumptions": assumed,
        "notes": notes,
    }
