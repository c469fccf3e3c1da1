"""What the report says of the advice itself: the table that `check` prints."""

from itertools import islice
from typing import Any

import pandas as pd

from abm_recourse.arrays import spaced
from abm_recourse.studies.advice import changes
from abm_recourse.views.advice import asked
from abm_recourse.views.report.outline import Outline

_RUNS, _REQUESTS = 20, 20_000  # that are read, at most
_FEATURES = 15  # that are listed


def table(outline: Outline) -> dict[str, Any]:
    """From the runs of the cell in detail; of a long ledger, evenly spaced requests."""
    runs = min(len(outline.focus.runs), _RUNS)
    most, samples, sampled = _REQUESTS // runs, [], False
    for _, ledger in islice(outline.focus.stored("ledger"), runs):
        sampled |= len(ledger) > most
        samples.append(ledger[spaced(len(ledger) or 1, most)].to_pandas())
    advice = changes(pd.concat(samples, ignore_index=True), outline.focus.data["features"])
    rows = asked(advice, outline.focus.data["source"])
    return {
        "rows": rows[:_FEATURES],
        "more": len(rows[_FEATURES:]),
        "pieces": advice["request"].nunique(),
        "runs": runs,
        "sampled": sampled,
    }
