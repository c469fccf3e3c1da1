"""A pilot: an offer of advice to a random share of the declined, to learn what nobody knows."""

import os
from collections.abc import Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING, Annotated, Any, Self

import numpy as np
from pydantic import BeforeValidator, Field, FiniteFloat, model_validator

from abm_recourse.pilots import designs, worlds
from abm_recourse.pilots.forecast import StoredRuns, fewest_runs, spread_out
from abm_recourse.pilots.manifest import PLAN
from abm_recourse.pilots.plan import Plan
from abm_recourse.settings import InputError, NonNegative, Settings, Whole, plain, whole
from abm_recourse.simulation.config.scenario import Scenario, check_is_scenario
from abm_recourse.simulation.start import Start, limited_threads
from abm_recourse.studies import grid, manifest, recording, toml_file
from abm_recourse.studies.manifest import for_json
from abm_recourse.studies.runner import Progress, Runner, warn_of_notes

if TYPE_CHECKING:
    import pandas as pd

_MOST_UNKNOWNS, _MOST_RUNS = 6, 5_000
_RESAMPLES = 20  # of a table, from which its sampling error is found
_SHARE = "institution.offer_share"


def _ranges(given: Any) -> Any:
    def is_range(table: Mapping[Any, Any]) -> bool:
        return not any(isinstance(x, Mapping | list) for x in table.values())

    if not isinstance(given, Mapping) or not given:
        raise InputError("should name at least one setting, with a low and a high")
    flat = grid.by_dotted_key(given, "", is_range)
    for key, ends in flat.items():
        if not isinstance(ends, Mapping) or ends.keys() != {"low", "high"}:
            raise InputError("should be a range such as { low = 0, high = 1 }", key)
    return flat


def _rising(given: Any) -> Any:
    listed = given if isinstance(given, list | tuple | range | np.ndarray) else [given]
    return None if given is None else sorted({whole(x, "", 2) for x in listed})


class PilotSettings(Settings):
    """The `[pilot]` table.

    Args:
        unknowns: By dotted key, a range such as `{ low = 0, high = 1 }`. Before the pilot every
            value is equally likely, and the unknowns are independent.
        people: The sizes to compare, in both arms together. By default, up to six round numbers.
        steps: The lengths to compare. By default, the quarters of the scenario's `steps`.
        cost: For each person in the pilot, beside what `[money]` says of advice.
        budget: The most that the pilot may spend.
        runs: How many values of the unknowns to simulate, each in a pilot, a launch and a control.
        seed: Of the lender's first model, as in a study, and of all that is drawn.
    """

    unknowns: Annotated[dict[str, dict[str, FiniteFloat]], BeforeValidator(_ranges)]
    people: Annotated[tuple[int, ...] | None, BeforeValidator(_rising)] = None
    steps: Annotated[tuple[int, ...] | None, BeforeValidator(_rising)] = None
    cost: NonNegative = 0.0
    budget: NonNegative | None = None
    runs: Annotated[int, Field(le=_MOST_RUNS)] = 300
    seed: Whole = 0

    @model_validator(mode="after")
    def _check(self) -> Self:
        for key, ends in self.unknowns.items():
            if key.partition(".")[0] not in worlds.TABLES or key == _SHARE:
                problem = f"should be a number in one of {', '.join(worlds.TABLES)}"
                raise InputError(f"{problem}, other than {_SHARE}", f"unknowns.{key}")
            if ends["low"] >= ends["high"]:
                raise InputError("is an empty range: low should be below high", f"unknowns.{key}")
        if len(self.unknowns) > _MOST_UNKNOWNS:
            raise InputError(f"may be at most {_MOST_UNKNOWNS}", "unknowns")
        if self.runs < (fewest := fewest_runs(len(self.unknowns))):
            raise InputError(f"should be at least {fewest} for these unknowns", "runs")
        return self


class Pilot:
    """See docs/reference/pilots.md. The keywords are those of `PilotSettings`.

    Args:
        scenario: A lender's world, as it would be after a launch. Its `institution.offer_share`,
            or else a half, is the share who are offered advice in the pilot.
    """

    def __init__(self, scenario: Scenario, unknowns: Any = None, **settings: Any) -> None:
        check_is_scenario(scenario)
        if not scenario.loans:
            raise InputError("is required, as a pilot counts loans and their defaults", "loans")
        self.scenario = scenario
        self.settings = PilotSettings(unknowns=unknowns, **settings)
        if max(self.settings.steps or [2]) > scenario.steps:
            raise InputError("of the scenario should be at least those of any pilot", "steps")
        share = scenario.institution.offer_share
        self.share = share if 0 < share < 1 else 0.5
        self._launch = recording.only(scenario, ["profit"]).updated({_SHARE: 1})
        count = len(self.settings.unknowns)
        for corner in (0, 0.4321, 1):  # and between them, which a whole number refuses
            self._world([corner] * count)

    @classmethod
    def from_file(cls, path: str | os.PathLike[str], runs: int | None = None) -> Self:
        """A scenario with a `[pilot]` table. `runs` takes the place of the file's."""
        arguments = toml_file.read(path)
        table = arguments.get("pilot")
        if not isinstance(table, dict):
            raise InputError(f"{path} has no [pilot] table, with its unknowns")
        if runs is not None:
            table["runs"] = runs
        return cls(arguments["scenario"], **table)

    def to_toml(self) -> str:
        """The text of a file for `from_file`. An InputError names any Python object in the way."""
        return toml_file.write_decision(self.scenario, plain(self.settings, given=True), "pilot")

    def _world(self, point: Sequence[float]) -> Scenario:
        ranges = zip(self.settings.unknowns.items(), point, strict=True)
        values = {key: (1 - at) * x["low"] + at * x["high"] for (key, x), at in ranges}
        return self._launch.updated(values, displace=True)

    def run(
        self,
        out: str | os.PathLike[str] | None = None,
        workers: int = 1,
        scheduler: str | None = None,
        progress: Progress | None = None,
    ) -> Plan:
        """Simulate and compare designs, with whatever runs the folder `out` already holds.

        The arguments are those of `Study.run`.
        """
        settings, seed = self.settings, self.settings.seed
        runner = Runner(PLAN, worlds.record, seed)
        checked = runner.preflight.checked
        points = spread_out(settings.runs, len(settings.unknowns), seed, "runs")
        scenarios = [checked(self._world(point)) for point in points.tolist()]
        notes = runner.preflight.notes(scenarios[0])
        warn_of_notes(notes)
        units = [runner.keys.unit((scenario, False)) for scenario in scenarios]
        keys = [runner.keys.key(unit, seed) for unit in units]
        again = []  # on resamples, each by a seed of its own
        if self.scenario.data.seeds_share_rows(settings.runs):
            for at, scenario in enumerate(scenarios[:_RESAMPLES], start=1):
                again.append((runner.keys.unit((scenario, False), resampled=True), seed + at))
        resamples = [runner.keys.key(*run) for run in again]
        question = dict(settings) | {"share": self.share}
        with runner.open(out, workers, scheduler, units[:1]) as folder:
            runs = [*((unit, seed) for unit in units), *again]
            failures = runner.run(runs, progress or (lambda *_: None))
            if failures:  # the smoother would guess at just the values that fail
                first = next(iter(failures.values()))
                error = InputError(f"{len(failures)} runs failed. First: {first.cause}", "scenario")
                error.add_note(first.traceback)
                raise error
            with limited_threads(1):
                found = designs.compare(StoredRuns(folder, keys, points, resamples), question)
            found["runs"] = dict(zip(keys, points.tolist(), strict=True))
            found["resamples"] = resamples
            found |= {"question": question, "scenario": self._about(runner, notes), "failures": []}
            found = for_json(runner.stamp(self.to_toml) | found)

            @cache
            def start() -> Start:
                return Start.build(scenarios[0], seed)

            def lender(values: Mapping[str, Any]) -> tuple[Scenario, Start]:
                return checked(self._launch.updated(values, displace=True)), start()

            plan = Plan(folder, found, lender)
            with folder.publishing(found):
                folder.write_csv("designs", list(plan.designs.columns), [plan.designs])
        return plan

    def _about(self, runner: Runner, notes: list[str]) -> dict[str, Any]:
        from abm_recourse.views.assumptions import of_decision

        scenario = self._world([0] * len(self.settings.unknowns))
        dataset = runner.preflight.sample(scenario.data)
        data = manifest.about_data(scenario.data, dataset, runner.keys.content(scenario.data))
        generator = runner.preflight.checked(scenario).generator
        entry = manifest.about_cell(grid.Cell({}, scenario), generator, dataset, data)
        assumed, cautions = of_decision(entry, [], self.settings.unknowns)
        return {
            "data": {key: data[key] for key in ("source", "hash", "people", "notes")},
            "steps": scenario.steps,
            "period": scenario.period,
            "assumptions": assumed,
            "notes": [*cautions, *notes],
        }

    def assign(
        self, applicants: Any, out: str | os.PathLike[str], seed: int | None = None
    ) -> "pd.DataFrame":
        """Draw who is offered advice. Writes their letters and an empty log, and gives that log.

        Args:
            applicants: The declined, as for `advise`.
            out: A folder for the two files. A log that is already there is never replaced.
            seed: Of the draw; by default, the pilot's.
        """
        from abm_recourse.views.pilot.assigning import assign

        return assign(self, applicants, out, self.settings.seed if seed is None else seed)
