"""A finished plan: its designs, rehearsals of it, and the reading of a log."""

import os
import warnings
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from abm_recourse.pilots import beliefs, designs
from abm_recourse.pilots.forecast import StoredRuns
from abm_recourse.pilots.learned import Learned
from abm_recourse.pilots.log import read
from abm_recourse.pilots.manifest import LEARNED
from abm_recourse.pilots.worlds import PilotWorld
from abm_recourse.settings import InputError, unknown, whole
from abm_recourse.simulation.config.scenario import MAX_STEPS, Scenario
from abm_recourse.simulation.start import Start, limited_threads
from abm_recourse.streams import Streams
from abm_recourse.studies.folder import Folder
from abm_recourse.studies.manifest import for_json
from abm_recourse.studies.temporary import temporary_folder

Lender = Callable[[Mapping[str, Any]], tuple[Scenario, Start]]  # with some settings changed
_SHARED = ("versions", "toml", "not_fingerprinted", "failures", "question", "scenario")


class Plan:
    """What `Pilot.run` gives.

    Attributes:
        designs: A row for each size and length.
        best: The row of the one to run. None if none is worth its cost.
        verdict: `"pilot"`; `"launch"` or `"stop"` without one; or `"unsettled"`, if no pilot that
            you can afford settles it.
        worth_of_knowing: Of every unknown exactly, which no design can exceed.
        tangled: Pairs of unknowns that a pilot cannot tell apart.
        path: The folder.
        manifest: What its `pilot.json` holds.
    """

    def __init__(
        self, folder: Folder, manifest: dict[str, Any], lender: Lender | None = None
    ) -> None:
        self._folder, self._lender = folder, lender
        self._question = manifest["question"]
        self.manifest = manifest
        self.path: Path = folder.path
        self.designs = pd.DataFrame(manifest["designs"])
        best = manifest["best"]
        self.best: dict[str, Any] | None = None if best is None else manifest["designs"][best]
        self.verdict: str = manifest["verdict"]
        self.worth_of_knowing: float = manifest["worth_of_knowing"]
        self.tangled: list[list[str]] = manifest["tangled"]

    def __repr__(self) -> str:
        return f"<Plan: {self.verdict}, in {self.path}>"

    @cached_property
    def _runs(self) -> StoredRuns:
        points, resamples = self.manifest["runs"], self.manifest.get("resamples", ())
        return StoredRuns(self._folder, list(points), np.array([*points.values()]), resamples)

    def power(self, values: Mapping[str, float], people: int, steps: int) -> dict[str, float]:
        """Of one design, where the unknowns have these values. `designs` averages over them."""
        ranges = self._question["unknowns"]
        for key in values.keys() - ranges.keys():
            raise unknown("key", key, ranges, "values")
        for key, x in ranges.items():
            if not x["low"] <= values.get(key, np.nan) <= x["high"]:
                raise InputError(f"needs a value from {x['low']:g} to {x['high']:g}", key)
        point = [(values[key] - x["low"]) / (x["high"] - x["low"]) for key, x in ranges.items()]
        people, steps = whole(people, "people", 2), whole(steps, "steps", 1, self._runs.ages)
        expected = designs.forecast(self._runs, people, steps, self._question["share"])
        random = Streams(self._question["seed"]).generator("power")
        points = np.tile(point, (designs.LOGS, 1))
        return designs.power(self._runs, expected, points, expected.draw(points, random)[0])

    def rehearse(
        self, values: Mapping[str, Any], people: int, steps: int, seed: int = 0
    ) -> pd.DataFrame:
        """The log of a pilot in one run of the model.

        Args:
            values: By dotted key, of the unknowns or of any other settings.
            people: How many to enrol. If too few apply to fill it in half of `steps`, more do.
            steps: From the first decline to the end.
            seed: Of the applicants and their luck. The lender stays the plan's.
        """
        if self._lender is None:
            raise InputError("a loaded plan has no scenario; run its Pilot again, which resumes")
        people, steps = whole(people, "people", 2), whole(steps, "steps", 1, MAX_STEPS)
        scenario, start = self._lender(values)
        flow = self.manifest["terms"]["flow"]
        scale = designs.intake(flow, people, steps) / flow
        sizes = {
            "population.entrants": scenario.population.entrants,
            "institution.capacity": scenario.institution.capacity,
        }
        scenario = scenario.updated({key: round(x * scale) for key, x in sizes.items() if x})
        seed = Streams(whole(seed, "seed")).key("rehearsal")
        world = PilotWorld(scenario, start, seed, self._question["share"], steps)
        for _ in range(steps):
            world.step(people - world.people)
        return world.log().frame()

    def fit(self, log: Any, out: str | os.PathLike[str] | None = None) -> Learned:
        """Read a log.

        Args:
            log: A DataFrame or a file, with a row for each person.
            out: A folder in which to keep what was learned. It gets no person's row.
        """
        entries = read(log, self.manifest["scenario"]["period"])
        planned = self.best or self.manifest["designs"][-1]
        with limited_threads(1):
            found = beliefs.learn(self._runs, self._question, planned, entries)
        manifest = for_json(LEARNED.stamp | {key: self.manifest[key] for key in _SHARED} | found)
        folder = temporary_folder(LEARNED) if out is None else Folder(out, LEARNED)
        learned = Learned(folder, manifest)
        tables = {name: getattr(learned, name).reset_index() for name in ("effects", "unknowns")}
        with folder.claimed(), folder.publishing(manifest):
            for name, table in (tables | {"fit": learned.fit}).items():
                folder.write_csv(name, list(table.columns), [table])
        if not learned.arms_as_planned:
            warnings.warn("the arms are not of the planned sizes; are rows missing?", stacklevel=2)
        return learned

    def findings(self) -> str:
        """Whether to run a pilot, and which, in plain words."""
        from abm_recourse.views.pilot.plan import page

        return page(self).as_text()

    def report(self, path: str | os.PathLike[str]) -> Path:
        """Write the report, one HTML file that works offline."""
        from abm_recourse.views.pilot.plan import page

        return page(self).write(path)
