"""The report's tables of estimates, and its record of the study."""

import json
from typing import Any

import numpy as np

from abm_recourse.studies.effects import TWIN_METRICS, comparable
from abm_recourse.studies.results import Results
from abm_recourse.views.plots.curves import recorded
from abm_recourse.views.report.scope import Scope
from abm_recourse.views.style import OUTCOMES, WORLDS, cell_name
from abm_recourse.views.words import UNMEASURED, Estimate, estimate

_MOST_ROWS = 40  # of a table; the CSV files have the rest


def effects(scope: Scope) -> dict[str, Any]:
    results, names = scope.results, scope.leads[:4]
    curves = {name: results.curve(name) for name in names}
    rows = [
        {
            "name": cell_name(results.cells[at]) or "with recourse",
            "focus": at == scope.position,
            "seeds": int(curves["twin_disagreement"]["seeds"][at]),
            "estimates": [estimate(curves[name].iloc[at], name) for name in names],
        }
        for at in scope.listed()
    ]
    return {"metrics": names, "rows": rows, "more": len(results.cells) - len(rows)}


def promises(scope: Scope) -> dict[str, Any] | None:
    """Each cell's finished moves, by how they ended."""
    names = [f"share_{outcome}" for outcome in OUTCOMES]
    if scope.among(names) != names:
        return None
    shares = np.column_stack([scope.results.summary(name)["mean"] for name in names])
    if np.isnan(shares).all():
        return None
    rows = [
        (cell_name(scope.results.cells[at]) or "with recourse", np.nan_to_num(shares[at]).tolist())
        for at in scope.listed()
        if at in scope.finished
    ]
    return {"colours": dict(zip(names, OUTCOMES.values(), strict=True)), "rows": rows}


def metrics(scope: Scope) -> dict[str, list[Estimate]]:
    """Each measured metric of the cell in detail: with recourse, without, and the effect."""
    focus, table = scope.focus, {}
    for name in (*TWIN_METRICS, *comparable(recorded(focus))):
        levels = [] if name in TWIN_METRICS else [focus.summary(name, world=x) for x in WORLDS]
        found = [estimate(rows.iloc[0], name) for rows in (*levels, focus.curve(name))]
        if any(each.seeds for each in found):
            table[name] = [UNMEASURED] * (3 - len(found)) + found
    return table


def failures(results: Results) -> dict[str, Any]:
    causes = {
        (cell_name(failure["values"]), failure["seed"]): failure["cause"]
        for failure in results.manifest["failures"]
    }
    rows = [(*run, cause) for run, cause in causes.items()]
    total = len(results.cells) * len(results.manifest["seeds"])
    return {"rows": rows[:_MOST_ROWS], "count": len(rows), "total": total}


def settings(manifest: dict[str, Any]) -> dict[str, Any]:
    """The study's own file, if it has one, and what every cell resolved it to."""
    cells = manifest["cells"]
    flat = [dict(_flat(cell["settings"])) for cell in cells]
    keys = {key: None for each in flat for key in each}
    found = {key: list(dict.fromkeys(each.get(key, "not set") for each in flat)) for key in keys}
    return {
        "resolved": {key: " | ".join(x[:12]) + " | …" * (len(x) > 12) for key, x in found.items()},
        "hashes": list(dict.fromkeys((x["data"]["source"], x["data"]["hash"]) for x in cells)),
    }


def _flat(table: dict[str, Any], prefix: str = "") -> list[tuple[str, str]]:
    pairs = []
    for key, value in table.items():
        if isinstance(value, dict):
            pairs += _flat(value, f"{prefix}{key}.")
        elif value != []:
            pairs.append((prefix + key, json.dumps(value, ensure_ascii=False)))
    return pairs
