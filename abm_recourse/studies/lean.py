"""Lean runs, which keep only the last values of the metrics that were asked for."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import pyarrow as pa

from abm_recourse.simulation.config.scenario import Scenario
from abm_recourse.simulation.measures import twin
from abm_recourse.simulation.model import RecourseModel
from abm_recourse.simulation.start import Start, limited_threads
from abm_recourse.studies.effects import traces
from abm_recourse.studies.folder import Folder, pack
from abm_recourse.studies.jobs import Kept, Unit
from abm_recourse.studies.recording import World
from abm_recourse.studies.work import Work
from abm_recourse.studies.workers import Failure, Pool


class End(NamedTuple):
    """A world after its last step."""

    metrics: dict[str, float]
    trace: twin.Trace | None  # for the metrics that compare twins


def only(scenario: Scenario, metrics: Sequence[str]) -> Scenario:
    """The scenario with no other metrics than these, built in or the user's own."""
    custom = {name: own for name, own in scenario.metrics.custom.items() if name in metrics}
    names = [name for name in metrics if name not in custom] or ["people"]
    return scenario.updated(
        {"metrics.names": names, "metrics.custom": custom, "metrics.agents": False}
    )


def run_lean(traced: bool, worlds: Sequence[World], seed: int, start: Start) -> bytes:
    """What a worker does."""
    ((scenario, control),) = worlds
    model = RecourseModel(scenario, seed, control, start)
    # A user's metric may look back at the others.
    model.observer.every_step = bool(scenario.metrics.custom)
    while model.running:
        model.step()
    names = (*model.observer.columns, *scenario.metrics.custom)
    tables = {"end": pa.table({name: [float(model.observer.values[name])] for name in names})}
    if traced:
        with limited_threads(scenario.threads):
            tables["trace"] = pa.Table.from_pylist([twin.trace(model.observer.snapshot)])
    return pack([tables])


class LeanWork(Work):
    """Runs that are asked for a batch at a time, each with a seed of its own."""

    def __init__(self, traced: bool, seed: int) -> None:
        super().__init__(partial(run_lean, traced), seed)
        self._traced = traced

    def ends(
        self,
        runs: Sequence[tuple[World, int, bool]],
        folder: Folder,
        pool: Pool,
        kept: Kept | None,
        progress: Callable[[float], object],
    ) -> list[End | Failure]:
        """Of each world, with its seed and whether its table is resampled. Equal ones run once."""
        keys = []
        units: dict[int, dict[str, Unit]] = {}
        for world, seed, resampled in runs:
            unit = self.unit(world, resampled=resampled)
            units.setdefault(seed, {}).setdefault(unit.digest, unit)
            keys.append(self.key(unit, seed))
        missing = self.missing({seed: [*x.values()] for seed, x in units.items()}, folder)
        count = sum(map(len, missing.values()))
        found: dict[str, End | Failure] = {}
        for done, (key, failure) in enumerate(self.execute(missing, folder, pool, kept), 1):
            if failure:
                found[key] = failure
            progress(done / count)
        found |= {key: self._read(folder, key) for key in set(keys) - found.keys()}
        return [found[key] for key in keys]

    def _read(self, folder: Folder, key: str) -> End:
        (metrics,) = folder.read(key, 0, "end").to_pylist()
        if not self._traced:
            return End(metrics, None)
        return End(metrics, traces(folder.read(key, 0, "trace"))[0])
