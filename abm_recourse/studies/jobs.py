"""The order in which a study's work is done, so that what runs share is computed once.

For each seed, the truth is fitted once for all the runs on the same data, and the first classifier
once for all those that also share it. Each answer is handed on to the jobs that need it.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

from abm_recourse.data.dataset import Dataset
from abm_recourse.settings import InputError
from abm_recourse.simulation.config.scenario import Scenario
from abm_recourse.simulation.start import Start, prepared
from abm_recourse.studies.recording import World, run_worlds
from abm_recourse.studies.workers import Failure, Pool

_POLL_SECONDS = 5  # how soon a change in a cluster is noticed


class Stage(IntEnum):
    data = 0
    start = 1
    run = 2


@dataclass(frozen=True, eq=False)
class Unit:
    """What runs together for each seed: one world, or a matched set with its control."""

    worlds: tuple[World, ...]
    digests: tuple[str, str, str]  # by stage; units with the same one share that stage's job

    @property
    def digest(self) -> str:
        return self.digests[Stage.run]


@dataclass(frozen=True, eq=False)
class _Job:
    stage: Stage
    seed: int
    units: list[Unit]
    given: Any = None  # the answer of the stage before

    @property
    def scenario(self) -> Scenario:
        return self.units[0].worlds[0][0]

    def followers(self, answer: Any) -> list["_Job"]:
        return _jobs(Stage(self.stage + 1), self.seed, self.units, answer)


def _jobs(stage: Stage, seed: int, units: Iterable[Unit], given: Any = None) -> list[_Job]:
    groups: dict[str, list[Unit]] = {}
    for unit in units:
        groups.setdefault(unit.digests[stage], []).append(unit)
    return [_Job(stage, seed, members, given) for members in groups.values()]


def outcomes(
    units_by_seed: Mapping[int, list[Unit]], read: Callable[[Scenario, int], Dataset], pool: Pool
) -> Iterator[tuple[Unit, int, bytes | Failure]]:
    """Run each unit with its seed. Followers go first, so few answers are in memory at a time."""
    waiting: deque[_Job] = deque()
    for seed, units in units_by_seed.items():
        waiting += _jobs(Stage.data, seed, units)
    running: dict[Future[Any], _Job] = {}
    while waiting or running:
        slots = pool.slots
        while waiting and len(running) < slots:
            job = waiting.popleft()
            try:
                if job.stage == Stage.run:
                    running[pool.submit(run_worlds, job.units[0].worlds, job.seed, job.given)] = job
                elif job.stage == Stage.start:
                    running[pool.submit(Start.build, job.scenario, job.seed, job.given)] = job
                elif job.scenario.fits_truth(dataset := read(job.scenario, job.seed)):
                    running[pool.submit(prepared, job.scenario, job.seed, dataset)] = job
                else:
                    waiting.extendleft(reversed(job.followers(dataset)))
            except InputError as error:
                yield from ((unit, job.seed, Failure.of(error)) for unit in job.units)
        for future in wait(running, _POLL_SECONDS, FIRST_COMPLETED).done:
            job = running.pop(future)
            answer = pool.result(future)
            if isinstance(answer, bytes | Failure):
                yield from ((unit, job.seed, answer) for unit in job.units)
            else:
                waiting.extendleft(reversed(job.followers(answer)))
