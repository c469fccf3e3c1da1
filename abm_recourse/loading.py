"""Opening a stored folder, of any kind."""

import os
from typing import Any

from abm_recourse.decisions.choice import Choice
from abm_recourse.decisions.manifest import DECISION
from abm_recourse.pilots.learned import Learned
from abm_recourse.pilots.manifest import LEARNED, PLAN
from abm_recourse.pilots.plan import Plan
from abm_recourse.studies.folder import Folder, FolderError
from abm_recourse.studies.manifest import STUDY
from abm_recourse.studies.results import Results

_READERS = {DECISION: Choice, STUDY: Results, PLAN: Plan, LEARNED: Learned}


def load(path: str | os.PathLike[str]) -> Any:
    """Open a folder, as `Results`, a `Choice`, a `Plan` or what was `Learned`. No code is run."""
    folders = [Folder(path, kind) for kind in _READERS]
    found = [x for x in folders if x.is_ours()] or [x for x in folders if x.manifest_path.exists()]
    if not found:
        raise FolderError(f"{folders[0].path} is not a results folder of abm-recourse", "foreign")
    return _READERS[found[0].kind](found[0], found[0].finished_manifest())
