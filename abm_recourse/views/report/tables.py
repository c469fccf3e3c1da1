"""The report's tables of estimates, and its record of the study."""

import json
from typing import Any

import numpy as np

from abm_recourse.notebook import dotted
from abm_recourse.studies.effects import comparable, twin_metrics
from abm_recourse.studies.results import Results
from abm_recourse.views.names import cell_name
from abm_recourse.views.report.outline import Outline
from abm_recourse.views.style import OUTCOMES, WORLDS
from abm_recourse.views.words import UNMEASURED, Estimate, about, estimate

_MOST_ROWS = 40  # of a table; the CSV files have the rest


def effects(outline: Outline) -> dict[str, Any]:
    """The leading figures in each cell."""
    leads = outline.findings.leads
    by_cell = [{x.cell: x.estimate for x in lead.readings} for lead in leads]
    rows = []
    for at in outline.listed():
        cell = outline.results.by_cell[at]
        rows.append(
            {
                "name": cell_name(outline.results.cells[at]) or "with recourse",
                "focus": at == outline.position,
                "seeds": len(cell.runs),
                "estimates": [found.get(cell, UNMEASURED) for found in by_cell],
            }
        )
    more = len(outline.results.cells) - len(rows)
    return {"metrics": [lead.topic.metric for lead in leads], "rows": rows, "more": more}


def promises(outline: Outline) -> dict[str, Any] | None:
    """Each cell's finished moves, by how they ended."""
    colours = {f"share_{outcome}": colour for outcome, colour in OUTCOMES.items()}
    # Of the whole study, as the cell in detail may lack an ending that another has.
    names = [
        x
        for x in colours
        if x in outline.results.metric_names and x not in outline.focus.own_metrics
    ]
    only_some_have = ("share_circumstances_changed", "share_reasons_followed")
    if {*colours} - {*names, *only_some_have}:
        return None
    shares = np.column_stack([outline.results.summary(name)["mean"] for name in names])
    if np.isnan(shares).all():
        return None
    if names[-1] == "share_reasons_followed" and np.isnan(shares[:, -1]).all():
        names, shares = names[:-1], shares[:, :-1]
    rows = [
        (
            cell_name(outline.results.cells[at]) or "with recourse",
            np.nan_to_num(shares[at]).tolist(),
        )
        for at in outline.listed()
        if at in outline.finished
    ]
    return {"colours": {name: colours[name] for name in names}, "rows": rows}


def metrics(outline: Outline) -> dict[str, list[Estimate]]:
    """Each measured metric of the cell in detail: with recourse, without, and the effect."""
    cell = outline.focus
    table = {}
    for name in (
        *twin_metrics(outline.focus.metric_names),
        *comparable(outline.focus.metric_names),
    ):
        rows = [*(cell.level(name, world) for world in WORLDS), cell.effect(name)]
        found = [estimate(row, about(name, cell.own_metrics)) for row in rows]
        if any(each.seeds for each in found):
            table[name] = found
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
    flat = [_flat(cell["settings"]) for cell in cells]
    keys = {key: None for each in flat for key in each}
    found = {key: list(dict.fromkeys(each.get(key, "not set") for each in flat)) for key in keys}
    return {
        "resolved": {key: " | ".join(x[:12]) + " | …" * (len(x) > 12) for key, x in found.items()},
        "hashes": list(dict.fromkeys((x["data"]["source"], x["data"]["hash"]) for x in cells)),
    }


def _flat(settings: dict[str, Any]) -> dict[str, str]:
    return {key: json.dumps(x, ensure_ascii=False) for key, x in dotted(settings) if x != []}
