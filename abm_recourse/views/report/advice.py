"""What the report says of the advice itself: the table that `check` prints."""

from typing import Any

import numpy as np

from abm_recourse.studies.advice import changes
from abm_recourse.studies.folder import Folder
from abm_recourse.views.advice import asked
from abm_recourse.views.report.scope import Scope

_REQUESTS = 20_000  # that are read, at most
_FEATURES = 15  # that are listed


def table(scope: Scope) -> dict[str, Any]:
    """From the first run of the cell in detail; of a long ledger, evenly spaced requests."""
    key, world = scope.cell["runs"][0]["recourse"]
    ledger = Folder(scope.results.path).read(key, world, "ledger")
    sampled = len(ledger) > _REQUESTS
    if sampled:
        ledger = ledger.take(np.arange(_REQUESTS) * len(ledger) // _REQUESTS)
    advice = changes(ledger.to_pandas(), scope.cell["data"]["features"])
    rows = asked(advice, scope.cell["data"]["source"])
    return {
        "rows": rows[:_FEATURES],
        "more": len(rows[_FEATURES:]),
        "pieces": advice["request"].nunique(),
        "sampled": sampled,
    }
