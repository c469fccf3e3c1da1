"""A decision's report: one HTML file that works offline, in the style of a study's."""

import os
from typing import Any

from abm_recourse.decisions.choice import Choice
from abm_recourse.studies.toml_file import beside_data
from abm_recourse.views.decision import figures, wording
from abm_recourse.views.decision.findings import DecisionFindings
from abm_recourse.views.names import setting
from abm_recourse.views.report.page import templates, write_page

_MOST_ROWS = 10


def write_report(choice: Choice, path: str | os.PathLike[str]) -> None:
    write_page(path, lambda: _render(choice))


def _render(choice: Choice) -> str:
    found, manifest = DecisionFindings(choice), choice.manifest
    pages = templates("decision")
    pages.filters |= {"name": wording.name, "setting": setting, "describe": found.metric}
    return pages.get_template("decision.html.jinja").render(
        manifest=manifest,
        question=manifest["question"],
        found=found,
        figures=figures.draw(found),
        names=wording.POLICIES,
        leaders=_leaders(found),
        failures=manifest["failures"][:_MOST_ROWS],
        scenario_toml=_portable(found.chosen and found.chosen["toml"]),
        decision_toml=_portable(manifest["toml"]),
    )


def _leaders(found: DecisionFindings) -> list[dict[str, Any]]:
    """The winner, the other finalists, and the best of the rest."""
    scored = [
        policy
        for policy in found.manifest["policies"]
        if policy["advice"] and policy["figures"][found.objective] is not None
    ]

    def order(policy: dict[str, Any]) -> tuple[Any, ...]:
        loss = -found.sign * policy["figures"][found.objective]
        return policy is not found.winner, -policy["draws"], not policy["meets_limits"], loss

    return sorted(scored, key=order)[:_MOST_ROWS]


def _portable(toml: str | None) -> str | None:
    """With data files by their names alone."""
    return beside_data({"toml": toml, "cells": []})["toml"] if toml else toml
