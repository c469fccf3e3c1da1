"""The order in which a study's work is done, so that what runs share is computed once.

For each seed, the truth is fitted once for all the runs on the same data, and the first classifier
once for all those that also share it. Each answer is handed on to the jobs that need it.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

from abm_recourse.data.dataset import Dataset
from abm_recourse.settings import InputError
from abm_recourse.simulation.config.scenario import Scenario
from abm_recourse.simulation.start import Start, prepared
from abm_recourse.studies.recording import World
from abm_recourse.studies.workers import Failure, Pool

_POLL_SECONDS = 5  # how soon a change in a cluster is noticed

Run = Callable[[Sequence[World], int, Start], bytes]  # what a worker does with a unit


class Stage(IntEnum):
    data = 0
    start = 1
    run = 2


@dataclass(frozen=True, eq=False)
class Unit:
    """What runs together for each seed: one world, or a matched set with its control."""

    worlds: tuple[World, ...]
    digests: tuple[str, str, str]  # by stage; units with the same one share that stage's job
    resampled: bool = False  # whether it runs on a bootstrap sample of its table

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

    @property
    def name(self) -> tuple[int, str]:
        return self.seed, self.units[0].digests[self.stage]

    def followers(self, answer: Any) -> list["_Job"]:
        return _jobs(Stage(self.stage + 1), self.seed, self.units, answer)


class Kept:
    """The latest data and first classifiers, for batches that come back to the same seeds."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._answers: dict[tuple[int, str], Any] = {}

    def get(self, job: _Job) -> Any:
        answer = self._answers.pop(job.name, None)
        if answer is not None:
            self._answers[job.name] = answer
        return answer

    def put(self, job: _Job, answer: Any) -> None:
        self._answers[job.name] = answer
        if len(self._answers) > self._most:
            del self._answers[next(iter(self._answers))]


def _jobs(stage: Stage, seed: int, units: Iterable[Unit], given: Any = None) -> list[_Job]:
    groups: dict[str, list[Unit]] = {}
    for unit in units:
        groups.setdefault(unit.digests[stage], []).append(unit)
    return [_Job(stage, seed, members, given) for members in groups.values()]


def outcomes(
    units_by_seed: Mapping[int, list[Unit]],
    read: Callable[[Unit, int], Dataset],
    pool: Pool,
    run: Run,
    kept: Kept | None = None,
) -> Iterator[tuple[Unit, int, bytes | Failure]]:
    """Run each unit with its seed. Followers go first, so few answers are in memory at a time."""
    waiting: deque[_Job] = deque()
    answers = kept or Kept(0)

    def hand_on(job: _Job, answer: Any) -> None:
        answers.put(job, answer)
        waiting.extendleft(reversed(job.followers(answer)))

    for seed, units in units_by_seed.items():
        waiting += _jobs(Stage.data, seed, units)
    running: dict[Future[Any], _Job] = {}
    while waiting or running:
        slots = pool.slots
        while waiting and len(running) < slots:
            job = waiting.popleft()
            try:
                if job.stage == Stage.run:
                    running[pool.submit(run, job.units[0].worlds, job.seed, job.given)] = job
                elif (known := answers.get(job)) is not None:
                    hand_on(job, known)
                elif job.stage == Stage.start:
                    running[pool.submit(Start.build, job.scenario, job.seed, job.given)] = job
                elif job.scenario.fits_truth(dataset := read(job.units[0], job.seed)):
                    running[pool.submit(prepared, job.scenario, job.seed, dataset)] = job
                else:
                    hand_on(job, dataset)
            except InputError as error:
                yield from ((unit, job.seed, Failure.of(error)) for unit in job.units)
        for future in wait(running, _POLL_SECONDS, FIRST_COMPLETED).done:
            job = running.pop(future)
            answer = pool.result(future)
            if isinstance(answer, bytes | Failure):
                yield from ((unit, job.seed, answer) for unit in job.units)
            else:
                hand_on(job, answer)
