"""A decision's folder. Its format is numbered apart from a study's.

`decision.json` holds the question and every figure, as they were when the decision was made, and
is all that `load` reads. `lean/` holds runs for resuming, and is no part of the format.
"""

import math
from typing import Any

from abm_recourse.settings import plain
from abm_recourse.studies.folder import Folder

FORMAT = 1


class DecisionFolder(Folder):
    what = "decision"
    stamp = {"format": FORMAT, "software": "abm-recourse", "kind": "decision"}  # noqa: RUF012
    manifest_name = "decision.json"
    runs_name = "lean"


def for_json(value: Any) -> Any:
    """Strict JSON: a missing figure is null, and an infinite value is text."""

    def convert(item: Any) -> Any:
        if isinstance(item, float) and not math.isfinite(item):
            return None if math.isnan(item) else str(item)
        return item

    return plain(value, given=True, convert=convert)
