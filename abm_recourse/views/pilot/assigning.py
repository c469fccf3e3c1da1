"""The start of a real pilot: who is offered advice, their letters, and an empty log."""

import os
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from abm_recourse.classifiers.frames import raw_frame
from abm_recourse.pilots.arms import within_bands
from abm_recourse.pilots.log import COLUMNS
from abm_recourse.pilots.manifest import PLAN
from abm_recourse.settings import InputError, WriteError, whole
from abm_recourse.studies.folder import Folder
from abm_recourse.views.advice import first_world
from abm_recourse.views.letters import advise
from abm_recourse.views.letters.applicants import find_addressees
from abm_recourse.views.letters.wording import Letters

if TYPE_CHECKING:
    from abm_recourse.pilots.pilot import Pilot


def assign(pilot: "Pilot", applicants: Any, out: str | os.PathLike[str], seed: int) -> pd.DataFrame:
    """See `Pilot.assign`."""
    folder, seed = Path(out).expanduser(), whole(seed, "seed")
    for name in ("log.csv", "letters.txt"):
        if os.path.lexists(folder / name):
            raise InputError(f"{folder / name} already exists. Choose another folder.", "out")
    scenario = pilot.scenario.updated({"institution.offer_share": 1})
    lender = first_world(scenario, pilot.settings.seed).institution
    dataset = scenario.data.build(pilot.settings.seed)
    found = find_addressees(applicants, scenario.data, dataset)
    log = pd.DataFrame({"person": found.labels}, columns=list(COLUMNS))
    for person in log["person"][log["person"].duplicated()]:
        raise InputError(f"{person!r} is listed twice", "applicants")

    letters = advise(scenario, applicants, seed=pilot.settings.seed)
    scores = lender.classifier.score(found.rows)
    declined = np.flatnonzero([not letter.accepted for letter in letters])
    people = raw_frame(dataset.schema, found.rows).set_axis(pd.Index(found.people, name="person"))
    if dataset.group_names and "group" not in people and not found.new:
        people["group"] = np.array(dataset.group_names)[dataset.people.groups[found.people]]
    eligible = declined[lender.whom_to_advise(people.iloc[declined], scores[declined])]
    if len(eligible) < 2:
        problem = f"only {len(eligible)} of them are declined and eligible for advice"
        raise InputError(f"{problem}, and a pilot needs two arms", "applicants")
    if len(eligible) < len(log):
        accepted, too_far = len(log) - len(declined), len(declined) - len(eligible)
        left_out = f"{accepted:,} whom the model accepts, and {too_far:,} not eligible for advice"
        warnings.warn(f"left out: {left_out}", stacklevel=3)

    offered = within_bands(scores[eligible], pilot.share, seed)
    log = log.iloc[eligible].assign(offered=offered).reset_index(drop=True)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        written = Letters(letters[at] for at in eligible[offered])
        (folder / "letters.txt").write_text(f"{written}\n", encoding="utf-8")
        Folder(folder, PLAN).write_csv("log", list(COLUMNS), [log])
    except OSError as error:
        raise WriteError(f"cannot write to {folder}: {error.strerror}", "out") from None
    return log
