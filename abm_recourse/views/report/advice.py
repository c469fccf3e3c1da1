"""What the report says of the advice itself: the table that `check` prints."""

from typing import Any

import pandas as pd

from abm_recourse.arrays import spaced
from abm_recourse.studies.advice import changes
from abm_recourse.studies.folder import Folder
from abm_recourse.views.advice import asked
from abm_recourse.views.report.scope import Scope

_RUNS, _REQUESTS = 20, 20_000  # that are read, at most
_FEATURES = 15  # that are listed


def table(scope: Scope) -> dict[str, Any]:
    """From the runs of the cell in detail; of a long ledger, evenly spaced requests."""
    places = [run["recourse"] for run in scope.cell["runs"] if run["recourse"]][:_RUNS]
    most, samples, sampled = _REQUESTS // len(places), [], False
    for key, world in places:
        ledger = Folder(scope.results.path).read(key, world, "ledger")
        sampled |= len(ledger) > most
        samples.append(ledger[spaced(len(ledger) or 1, most)].to_pandas())
    advice = changes(pd.concat(samples, ignore_index=True), scope.cell["data"]["features"])
    rows = asked(advice, scope.cell["data"]["source"])
    return {
        "rows": rows[:_FEATURES],
        "more": len(rows[_FEATURES:]),
        "pieces": advice["request"].nunique(),
        "runs": len(places),
        "sampled": sampled,
    }
