"""How often advice like a scenario's held in a study."""

import os
import warnings
from typing import Any

import numpy as np

from abm_recourse.arrays import Mask
from abm_recourse.data.dataset import Dataset
from abm_recourse.loading import load
from abm_recourse.settings import InputError
from abm_recourse.simulation.config.scenario import Scenario
from abm_recourse.simulation.promises.outcomes import Outcome
from abm_recourse.studies.grid import Cell
from abm_recourse.studies.manifest import about_cell
from abm_recourse.studies.requests import PROMISED
from abm_recourse.studies.results import Results

_LENDER = ("data", "classifier", "generator", "institution")
_DONE = [*PROMISED, Outcome.circumstances_changed.name, Outcome.reasons_followed.name]


def track_record(results: object, scenario: Scenario, dataset: Dataset) -> str:
    """A sentence for the letter. A study of another lender gets a warning instead."""
    if isinstance(results, str | os.PathLike):
        results = load(results)
    if not isinstance(results, Results):
        raise InputError(f"should be Results or a folder, not {type(results).__name__}", "results")
    settings = about_cell(Cell({}, scenario), scenario.generator, dataset, {})["settings"]
    digest = scenario.data.digest()
    cells = [cell for cell in results.paired.by_cell if cell.runs]
    differing = {cell: _differences(cell, settings, digest) for cell in cells}
    alike = [cell for cell in cells if not differing[cell] & {*_LENDER}]
    if not alike:
        nearest = min((keys & {*_LENDER} for keys in differing.values()), key=len, default=set())
        cause = f"other settings of {' and '.join(sorted(nearest))}" if cells else "no finished run"
        silence = "so the letters do not say how often such advice held"
        warnings.warn(f"The study in {results.path} has {cause}, {silence}.", stacklevel=3)
        return ""
    same = [cell for cell in alike if not differing[cell]]
    endings = [ended for cell in same or alike if len(ended := _endings(cell))]
    did = "did all that was asked" if scenario.generator.promises else "acted on such reasons"
    if not endings:
        return f"In our simulations nobody {did}, so they do not tell how often that works."
    shares = sorted(float(ended.mean()) for ended in endings)
    ends = dict.fromkeys(map(_percent, (shares[0], shares[-1])))
    held = " to ".join(ends)
    cases = sum(map(len, endings))
    counted = f"{cases:,} case{'s' * (cases > 1)}"
    if len(ends) > 1:
        counted += ", depending on what is assumed"
    return f"In our simulations, people who {did} were accepted {held} of the time ({counted})."


def _differences(cell: Results, settings: dict[str, Any], digest: str) -> set[str]:
    """The tables in which a cell is not this scenario. A file may have moved, but not changed."""
    ours, theirs = (x | {"data": x["data"] | {"path": None}} for x in (settings, cell.settings))
    keys = {key for key in {*ours, *theirs} - {"metrics"} if ours.get(key) != theirs.get(key)}
    return keys if cell.data["hash"] == digest else keys | {"data"}


def _endings(cell: Results) -> Mask:
    ledgers = (x.select(["outcome", "accepted"]).to_pandas() for _, x in cell.stored("ledger"))
    return np.concatenate([x["accepted"][x["outcome"].isin(_DONE)].to_numpy(bool) for x in ledgers])


def _percent(share: float) -> str:
    """Never rounded to all or none."""
    return f"{share if share in (0, 1) else min(max(share, 0.01), 0.99):.0%}"
