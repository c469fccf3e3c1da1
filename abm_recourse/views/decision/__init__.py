"""A decision's report: one HTML file that works offline, in the style of a study's."""

import os
from typing import Any

from abm_recourse.decisions import wording
from abm_recourse.decisions.findings import Findings
from abm_recourse.studies.files import beside_data
from abm_recourse.studies.names import setting
from abm_recourse.views.decision import figures
from abm_recourse.views.report.page import templates, write_page

__all__ = ["write_report"]

_MOST_ROWS = 10


def write_report(manifest: dict[str, Any], path: str | os.PathLike[str]) -> None:
    write_page(path, lambda: _render(manifest))


def _render(manifest: dict[str, Any]) -> str:
    found = Findings(manifest)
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


def _leaders(found: Findings) -> list[dict[str, Any]]:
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
