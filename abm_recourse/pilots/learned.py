"""What a pilot's log has taught."""

import os
from pathlib import Path
from typing import Any, Self

import pandas as pd

from abm_recourse.pilots.manifest import LEARNED
from abm_recourse.settings import InputError
from abm_recourse.studies.folder import Folder


class Learned:
    """What `Plan.fit` gives. A `Decision` takes it as its unknowns.

    Attributes:
        effects: From the log alone, by outcome: each arm's figure, and the offer's `effect` with
            its `low` and `high`.
        shows_effect: Whether the effect on loans is clear, allowing for repeated looks.
        arms_as_planned: Whether the share who were offered advice is the plan's.
        fit: Each count in the log `within` so many steps of a decline, beside the simulation's
            `mean`, `low` and `high`.
        unknowns: By key, the `mean`, `low` and `high` now believed. Empty after a misfit.
        draws: A joint sample of them.
        verdict: `"launch"`, `"stop"`, `"carry_on"`, or `"misfit"` if the scenario cannot give
            such a log.
        until: The step or date until which to carry on.
        path: The folder.
        manifest: What its `learned.json` holds.
    """

    def __init__(self, folder: Folder, manifest: dict[str, Any]) -> None:
        self._folder = folder  # a temporary one lasts as long as this does
        self.manifest = manifest
        self.path: Path = folder.path
        self.effects = pd.DataFrame(manifest["effects"]).set_index("outcome").astype(float)
        self.shows_effect: bool = manifest["shows_effect"]
        self.arms_as_planned: bool = manifest["arms_as_planned"]
        self.fit = pd.DataFrame(manifest["fit"])
        believed = manifest["unknowns"]
        keys = pd.Index(list(believed), name="unknown")
        self.unknowns = pd.DataFrame([*believed.values()], keys, ["mean", "low", "high"])
        self.draws = pd.DataFrame(manifest["draws"])
        self.verdict: str = manifest["verdict"]
        self.until: int | str | None = manifest["until"]

    @classmethod
    def stored(cls, path: str | os.PathLike[str]) -> Self:
        """From its own folder, or from that of the plan in which the command put it."""
        for folder in (Folder(path, LEARNED), Folder(Path(path, "learned"), LEARNED)):
            if folder.manifest_path.exists():
                return cls(folder, folder.finished_manifest())
        raise InputError(f"{path} holds nothing that was learned from a pilot's log", "unknowns")

    def __repr__(self) -> str:
        return f"<Learned: {self.verdict}, in {self.path}>"

    def as_unknowns(self) -> dict[str, Any]:
        """For a `Decision`, which may be given further unknowns beside them."""
        if self.verdict == "misfit":
            problem = "the scenario cannot give the pilot's log, so nothing was learned of them"
            raise InputError(problem, "unknowns")
        return {key: {"draws": draws} for key, draws in self.manifest["draws"].items()}

    def findings(self) -> str:
        """What the log shows and what to do next, in plain words."""
        from abm_recourse.views.pilot.learned import page

        return page(self).as_text()

    def report(self, path: str | os.PathLike[str]) -> Path:
        """Write the report, one HTML file that works offline."""
        from abm_recourse.views.pilot.learned import page

        return page(self).write(path)
