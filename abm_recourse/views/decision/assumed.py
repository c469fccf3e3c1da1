"""What a decision assumed, in the words of a study's findings."""

from typing import Any

from abm_recourse.studies.folder import Folder
from abm_recourse.studies.results import Results
from abm_recourse.views.findings.assumptions import assumptions
from abm_recourse.views.findings.cautions import rosy_profit
from abm_recourse.views.period import capital

_LISTED = ("behaviour", "institution", "population", "loans", "money", "truth")  # key by key


def assumed(
    folder: Folder, entry: dict[str, Any], unknowns: list[str]
) -> tuple[list[tuple[str, str]], list[str]]:
    """The assumptions, and any cautions about them. `entry` is as for a cell, and is changed."""
    for key in unknowns:
        part, _, rest = key.partition(".")
        setting, _, whose = rest.partition(".")
        if part in _LISTED and rest:
            table = entry["settings"][part]
            table[setting] = table[setting] | {whose: "unknown"} if whose else "unknown"
    entry |= {"values": dict.fromkeys(unknowns), "runs": []}
    cell = Results(folder, {"varied": unknowns, "cells": [entry]})
    outcomes_vary = any(key.startswith(("labels", "truth")) for key in unknowns)
    caution = None if outcomes_vary else rosy_profit(cell)
    found = assumptions([cell], with_labels="labels" not in unknowns)
    return found, [capital(caution.text)] if caution else []
