"""The one runner: it runs and stores whichever of some runs a folder lacks.

For each seed, the truth is fitted once for all the runs on the same data, and the first classifier
once for all those that also share it. Each answer is handed on to the jobs that need it.
"""

import os
import warnings
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any

from abm_recourse.data.dataset import Dataset
from abm_recourse.settings import InputError
from abm_recourse.simulation.config.scenario import Scenario
from abm_recourse.simulation.start import Start, prepared
from abm_recourse.studies import manifest, workers
from abm_recourse.studies.folder import Folder, FolderKind
from abm_recourse.studies.preflight import Preflight
from abm_recourse.studies.recording import World
from abm_recourse.studies.run_keys import RunKeys, Unit, reads_table
from abm_recourse.studies.temporary import temporary_folder
from abm_recourse.studies.workers import Failure

_POLL_SECONDS = 5  # how soon a change in a cluster is noticed

Progress = Callable[[int, int], object]  # told how many jobs are done, and of how many
Record = Callable[[Sequence[World], int, Start], bytes]  # what a worker does with a unit


class FailedRunsWarning(UserWarning):
    """Some runs failed, and the tables leave them out."""


class Stage(IntEnum):
    data = 0
    start = 1
    run = 2


@dataclass(frozen=True, eq=False)
class _Job:
    stage: Stage
    seed: int
    units: list[Unit]  # that need it
    given: Any = None  # the answer of the stage before

    @property
    def name(self) -> tuple[int, str]:
        return self.seed, self.units[0].digests[self.stage]


def _jobs(stage: Stage, seed: int, units: Iterable[Unit], given: Any = None) -> list[_Job]:
    sharing = defaultdict(list)
    for unit in units:
        sharing[unit.digests[stage]].append(unit)
    return [_Job(stage, seed, members, given) for members in sharing.values()]


class Runner:
    """Check scenarios with `preflight`, make units of them with `keys`, then `open` and `run`.

    Args:
        kind: Of the folder.
        record: What a worker does with a unit's worlds.
        seed: With which scenarios are checked.
    """

    folder: Folder  # once it is open
    _pool: workers.Pool

    def __init__(self, kind: FolderKind, record: Record, seed: int) -> None:
        self._kind = kind
        self._record = record
        self._versions = manifest.versions()
        self.keys = RunKeys((self._versions, record))
        self.preflight = Preflight(self.keys, seed)
        self._kept: dict[tuple[int, str], Any] = {}  # answers by job, the latest used last

    @contextmanager
    def open(
        self,
        out: str | os.PathLike[str] | None,
        processes: int,
        scheduler: str | None,
        units: Iterable[Unit],
    ) -> Iterator[Folder]:
        """Start the workers, check that `units` can reach them, and claim the folder."""
        self.folder = temporary_folder(self._kind) if out is None else Folder(out, self._kind)
        modules, source = self.keys.fingerprints.modules, self._versions["source"]
        with workers.pool(processes, scheduler, modules, source) as self._pool:
            self._pool.check([unit.worlds for unit in units])
            with self.folder.claimed():
                yield self.folder

    def stamp(self, to_toml: Callable[[], str]) -> dict[str, Any]:
        """How every manifest begins."""
        toml = None
        with suppress(InputError):  # it holds Python objects
            toml = to_toml()
        opaque = sorted(self.keys.fingerprints.opaque)
        about = {"versions": self._versions, "toml": toml, "not_fingerprinted": opaque}
        return self._kind.stamp | about

    def run(
        self, runs: Iterable[tuple[Unit, int]], progress: Progress, keep: int = 0
    ) -> dict[str, Failure]:
        """Store each unit's run with its seed, as soon as it ends. Gives the failures, by key.

        `keep` so many data sets and starts, if later calls come back to the same seeds.
        """
        wanted = {self.keys.key(unit, seed): (unit, seed) for unit, seed in runs}
        missing = defaultdict(list)
        for key, (unit, seed) in wanted.items():
            if not self.folder.has(key):
                missing[seed].append(unit)
        done = len(wanted) - sum(map(len, missing.values()))
        progress(done, len(wanted))
        failures = {}
        first = deque(job for seed, x in missing.items() for job in _jobs(Stage.data, seed, x))
        for job, outcome in self._outcomes(first, keep):
            for key in (self.keys.key(unit, job.seed) for unit in job.units):
                if isinstance(outcome, Failure):
                    failures[key] = outcome
                else:
                    self.folder.store(key, outcome)
                done += 1
                progress(done, len(wanted))
        return failures

    def _outcomes(self, waiting: deque[_Job], keep: int) -> Iterator[tuple[_Job, bytes | Failure]]:
        """A job's followers go first, so that few answers are in memory at a time."""
        running: dict[Future[Any], _Job] = {}
        lost: dict[Future[Any], _Job] = {}

        def hand_on(job: _Job, answer: Any) -> None:
            if keep:
                self._kept[job.name] = answer
                if len(self._kept) > keep:
                    del self._kept[next(iter(self._kept))]
            waiting.extendleft(reversed(_jobs(Stage(job.stage + 1), job.seed, job.units, answer)))

        while waiting or running or lost:
            slots = self._pool.slots
            while waiting and len(running) < slots and not lost:
                job = waiting.popleft()
                try:
                    begun = self._kept.pop(job.name, None) or self._begin(job)
                except InputError as error:
                    yield job, Failure.of(error)
                    continue
                if isinstance(begun, Future):
                    running[begun] = job
                else:
                    hand_on(job, begun)
            # A job that lost its worker is tried again alone, once the others are stored.
            ended = [lost.popitem()] if lost and not running else []
            for future in wait(running, _POLL_SECONDS, FIRST_COMPLETED).done:
                if workers.was_lost(future):
                    lost[future] = running.pop(future)
                else:
                    ended.append((future, running.pop(future)))
            for future, job in ended:
                answer = self._pool.result(future)
                if isinstance(answer, bytes | Failure):
                    yield job, answer
                else:
                    hand_on(job, answer)

    def _begin(self, job: _Job) -> Future[Any] | Dataset:
        """Data that needs no truth fitted is no work for a worker."""
        unit = job.units[0]
        scenario = unit.worlds[0][0]
        if job.stage == Stage.run:
            return self._pool.submit(self._record, unit.worlds, job.seed, job.given)
        if job.stage == Stage.start:
            return self._pool.submit(Start.build, scenario, job.seed, job.given)
        dataset = self._dataset(scenario, job.seed, unit.resampled)
        if scenario.fits_truth(dataset):
            return self._pool.submit(prepared, scenario, job.seed, dataset)
        return dataset

    def _dataset(self, scenario: Scenario, seed: int, resampled: bool) -> Dataset:
        dataset = scenario.data.build(seed, resampled)
        if scenario.data.digest() != self.keys.content(scenario.data):
            raise InputError(
                f"the file changed while the {self._kind.name} was running", "data.path"
            )
        read = dataset.other_numbers
        numbers = {name: read(name) for name in scenario.columns_named} if read else {}
        table = dataset.table if reads_table(scenario) else None
        return replace(dataset, table=table, other_numbers=numbers.get)


def warn_of_notes(notes: Iterable[str]) -> None:
    for note in dict.fromkeys(notes):
        warnings.warn(note, stacklevel=3)


def warn_of_failures(failures: Sequence[dict[str, Any]]) -> None:
    if failures:
        message = f"runs failed; see `failures`. First: {failures[0]['cause']}"
        warnings.warn(message, FailedRunsWarning, stacklevel=3)
