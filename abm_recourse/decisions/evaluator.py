"""From policies and draws to the values of the objective and the limits."""

import math
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from abm_recourse.arrays import Floats, Mask
from abm_recourse.decisions.draws import Draw
from abm_recourse.decisions.question import ACTED, Goal, Question
from abm_recourse.settings import InputError
from abm_recourse.simulation.measures import twin
from abm_recourse.simulation.start import limited_threads
from abm_recourse.studies.effects import traces
from abm_recourse.studies.recording import World
from abm_recourse.studies.runner import Progress, Runner
from abm_recourse.studies.workers import Failure

_AT_ONCE = 256  # runs, so that memory does not grow with the budget


class Candidate(NamedTuple):
    """A policy. A lever without a position stays as the scenario has it."""

    positions: dict[str, int]
    advice: bool = True


class PolicyRun(NamedTuple):
    candidate: Candidate
    draw: Draw
    counted: bool = True  # in the budget; a control or a resample is not
    resampled: bool = False


class Outcomes(NamedTuple):
    """Of some trials, in their order."""

    values: Floats  # a column for each goal; missing where a run failed
    failed: Mask


class End(NamedTuple):
    """A world after its last step."""

    metrics: dict[str, float]
    trace: twin.Trace | None  # for the metrics that compare twins


class Evaluator:
    """Hands batches to the runner, keeps count of the runs, and lists those that fail."""

    def __init__(self, question: Question, runner: Runner, total: int, progress: Progress) -> None:
        self.question = question
        self.spent = 0
        self.anyone_acted = False
        self.failures: list[dict[str, Any]] = []
        self._runner = runner
        self._total = total
        self._progress = progress
        self._paired = any(goal.effect for goal in question.goals.values())
        self._failed: dict[Failure, Failure] = {}  # so that a traceback is kept once
        self._progress(0, total)

    def refusal(self, candidate: Candidate, draws: Sequence[Draw]) -> str | None:
        """Why a policy cannot be run under any of these draws, as when its levers contradict."""
        for draw in draws:
            try:
                self._worlds(candidate, draw)
                return None
            except InputError as error:
                cause = str(error)
        return cause

    def run(self, trials: Sequence[PolicyRun], stage: str, keep: int = 0) -> Outcomes:
        values = np.full((len(trials), len(self.question.goals)), np.nan)
        failed = np.zeros(len(trials), dtype=bool)
        for batch in _batches(trials):
            ends = self._ends([trials[at] for at in batch], keep)
            for at, worlds in zip(batch, ends, strict=True):
                finished = [end for end in worlds if isinstance(end, End)]
                if len(finished) == len(worlds):
                    values[at] = self._values(finished[0], finished[-1])
                    self.anyone_acted |= finished[0].metrics.get(ACTED) != 0
                else:
                    failed[at] = True
                    self._note(trials[at], worlds, stage)
        return Outcomes(values, failed)

    def _worlds(self, candidate: Candidate, draw: Draw) -> list[World]:
        """The policy's world, and then its control if that is needed."""
        scenario = self.question.world(candidate.positions | draw.positions, candidate.advice)
        scenario = self._runner.preflight.checked(scenario)
        if not candidate.advice:
            return [(scenario, True)]
        return [(scenario, False), *([(scenario.control(), True)] if self._paired else [])]

    def _ends(self, trials: list[PolicyRun], keep: int) -> list[list[End | Failure]]:
        planned: list[list[World] | Failure] = []
        runs = []
        for trial in trials:
            try:
                planned.append(worlds := self._worlds(trial.candidate, trial.draw))
                runs += [(world, trial.draw.seed, trial.resampled) for world in worlds]
            except InputError as error:
                planned.append(Failure(str(error)))
        count = sum(trial.counted for trial in trials)

        def report(done: int, total: int) -> None:
            self._progress(self.spent + count * done // max(total, 1), self._total)

        ends = iter(self._run_worlds(runs, report, keep))
        self.spent += count
        return [[x] if isinstance(x, Failure) else [next(ends) for _ in x] for x in planned]

    def _run_worlds(
        self, runs: Sequence[tuple[World, int, bool]], progress: Progress, keep: int
    ) -> list[End | Failure]:
        """Each has its seed, and whether its table is resampled."""
        keys, folder = self._runner.keys, self._runner.folder
        units = [(keys.unit(world, resampled=resampled), seed) for world, seed, resampled in runs]
        found: dict[str, End | Failure] = {**self._runner.run(units, progress, keep)}
        wanted = [keys.key(unit, seed) for unit, seed in units]
        for key in set(wanted) - found.keys():
            (metrics,) = folder.read(key, 0, "end").to_pylist()
            trace = traces(folder.read(key, 0, "trace"))[0] if self.question.of_twins else None
            found[key] = End(metrics, trace)
        return [found[key] for key in wanted]

    def _values(self, ours: End, control: End) -> list[float]:
        twins = {}
        if ours.trace and control.trace:
            with limited_threads(1):
                twins = twin.compare(ours.trace, control.trace)

        def value(goal: Goal) -> float:
            if goal.twin:
                return twins[goal.metric]
            return ours.metrics[goal.metric] - (control.metrics[goal.metric] if goal.effect else 0)

        found = map(value, self.question.goals.values())
        return [x if math.isfinite(x) else math.nan for x in found]

    def _note(self, trial: PolicyRun, ends: list[End | Failure], stage: str) -> None:
        at, failure = next((at, end) for at, end in enumerate(ends) if isinstance(end, Failure))
        failure = self._failed.setdefault(failure, failure)
        where = {
            "stage": stage,
            "values": self.question.labels(trial.candidate.positions | trial.draw.positions),
            "seed": trial.draw.seed,
            "world": "recourse" if trial.candidate.advice and not at else "control",
        }
        self.failures.append(where | vars(failure))


def _batches(trials: Sequence[PolicyRun]) -> Iterator[list[int]]:
    """PolicyRuns with one seed stay together, as they share their data and first classifier."""
    batch: list[int] = []
    order = sorted(range(len(trials)), key=lambda at: trials[at].draw.seed)
    for _, members in groupby(order, lambda at: trials[at].draw.seed):
        batch += members
        if len(batch) >= _AT_ONCE:
            yield batch
            batch = []
    if batch:
        yield batch
