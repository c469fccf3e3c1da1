"""The search for the best policy, and for the best one without advice."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from abm_recourse.arrays import Floats
from abm_recourse.decisions import draws
from abm_recourse.decisions.budget import FINALISTS, Budget
from abm_recourse.decisions.evaluator import Candidate, Evaluator, PolicyRun
from abm_recourse.decisions.proposals import AT_RANDOM, Point, propose
from abm_recourse.studies import intervals

_BATCH = 4  # policies; fixed, so that the answer does not depend on the number of workers
_REFUSALS = 20  # for each policy in the budget, before the search gives up


class Rank(NamedTuple):
    """Lower is better, and earlier fields come first."""

    unusable: bool  # it was refused, a run failed, or its objective is missing
    missing: int  # limits without a value
    excess: float  # beyond the limits
    loss: float
    changes: int  # from the scenario as given, so that a tie goes to the simplest


@dataclass(eq=False)
class Tried:
    """A policy, and what the search saw of it."""

    candidate: Candidate
    refused: str | None
    values: Floats  # a row for each draw, and a column for each goal
    failed: int = 0


class Search:
    def __init__(self, evaluator: Evaluator, budget: Budget, seed: int) -> None:
        self._evaluator = evaluator
        self._question = evaluator.question
        self._budget = budget
        self._seed = seed
        count = budget.draws + budget.final // 2
        self._draws = draws.for_search(self._question.unknowns, count, seed)
        self.tried: list[Tried] = []

    def figures(self, tried: Tried) -> dict[str, float]:
        """The objective's score, and the mean of each other goal."""
        question = self._question
        if tried.refused:
            return dict.fromkeys(question.goals, math.nan)
        objective = intervals.score(tried.values[:, 0], question.by, question.sign)
        return self._means(tried) | {question.objective: objective}

    def _counted(self, tried: Tried) -> dict[str, Floats]:
        columns = zip(self._question.goals, tried.values.T, strict=True)
        return {name: values[self._question.counted(name, values)] for name, values in columns}

    def _means(self, tried: Tried) -> dict[str, float]:
        return {name: intervals.score(values) for name, values in self._counted(tried).items()}

    def rank(self, tried: Tried) -> Rank:
        question = self._question
        objective = self.figures(tried)[question.objective]
        if math.isnan(objective):
            return Rank(True, 0, 0, 0, 0)
        means = self._means(tried)
        beyond = np.array([question.beyond(name, means[name]) for name in question.limits])
        given = question.given_positions
        changes = sum(at != given.get(key) for key, at in tried.candidate.positions.items())
        missing = int(np.isnan(beyond).sum())
        return Rank(False, missing, np.nansum(beyond), -question.sign * objective, changes)

    def meets_limits(self, tried: Tried) -> bool:
        return not any(self.rank(tried)[:3])

    def run(self) -> tuple[Tried | None, Tried | None]:
        """The best policy, and the best without advice. Either may break limits, if all do."""
        budget = self._budget
        without = self._explore(self._question.control_levers, budget.without_advice, advice=False)
        left = budget.policies - sum(not tried.refused for tried in without)
        policies = self._explore(list(self._question.levers), left, advice=True)
        finalists = self._finalists(policies)
        more = []
        if len(finalists) > 1:
            # The first few draws may have flattered them. One share is the rival's.
            share = budget.final // (len(finalists) + (len(without) > 1))
            more = self._draws[budget.draws :][:share]
            self._score(finalists, more)
        standing = [tried for tried in finalists if self.meets_limits(tried)]
        best = min(standing or policies, key=self.rank, default=None)
        if best is None or self.rank(best).unusable:
            return None, None
        return best, self._rival(best, without, more)

    def _finalists(self, policies: list[Tried]) -> list[Tried]:
        """The best few. They press against any limit, so one of them has room to spare."""
        usable = (tried for tried in policies if not self.rank(tried).unusable)
        ranked = sorted(usable, key=self.rank)
        finalists = ranked[:FINALISTS]
        safest = next(filter(self._clearly_meets_limits, ranked), None)
        if safest and safest not in finalists:
            finalists[-1] = safest
        return finalists

    def _clearly_meets_limits(self, tried: Tried) -> bool:
        values = self._counted(tried)
        return all(
            self._question.beyond(name, end) == 0
            for name in self._question.limits
            for end in intervals.of_score(values[name])
        )

    def _rival(self, best: Tried, without: list[Tried], more: list[draws.Draw]) -> Tried | None:
        """The best without advice. The winner's own control stands too.

        They meet the winner's extra draws, or a better-informed choice would pass for a gain.
        """
        positions = {key: best.candidate.positions[key] for key in self._question.control_levers}
        own = next((tried for tried in without if tried.candidate.positions == positions), None)
        if own is None:
            (own,) = self._try([Candidate(positions, advice=False)], counted=False)
        rival = min([own, *without], key=self.rank)
        if rival is not own and not own.refused:
            self._score([rival], more)
            self._score([own], more, counted=False)
            rival = min([own, rival], key=self.rank)
        return None if self.rank(rival).unusable else rival

    def _explore(self, keys: list[str], most: int, advice: bool) -> list[Tried]:
        levers = [self._question.levers[key] for key in keys]
        given = self._question.given_positions
        tried: dict[Point, Tried] = {}
        ranks: dict[Point, Rank] = {}
        left = most
        while left and len(tried) < _REFUSALS * most:
            if not tried and given.keys() >= set(keys):
                points = [tuple(given[key] for key in keys)]
            else:
                count = min(max(AT_RANDOM - len(tried), _BATCH, len(tried) // 8), left)
                order = {rank: at for at, rank in enumerate(sorted(set(ranks.values())))}
                seed = draws.library_seed(self._seed, f"proposals {advice}", len(tried))
                points = propose(levers, {x: order[r] for x, r in ranks.items()}, count, seed)
            candidates = [Candidate(dict(zip(keys, x, strict=True)), advice) for x in points]
            for point, result in zip(points, self._try(candidates), strict=True):
                tried[point] = result
                ranks[point] = self.rank(result)
                left -= not result.refused
            # An objective such as `reliability` has no value without advice.
            hopeless = not advice and len(tried) >= AT_RANDOM and min(ranks.values()).unusable
            if not points or hopeless:
                break
        return list(tried.values())

    def _try(self, candidates: Sequence[Candidate], counted: bool = True) -> list[Tried]:
        first = self._draws[: self._budget.draws]
        nothing = np.empty((0, len(self._question.goals)))
        new = [Tried(x, self._evaluator.refusal(x, first), nothing) for x in candidates]
        keep = 4 * len(first)  # the data, and a few first classifiers
        self._score([tried for tried in new if not tried.refused], first, keep, counted)
        self.tried += new
        return new

    def _score(
        self, policies: list[Tried], on: list[draws.Draw], keep: int = 0, counted: bool = True
    ) -> None:
        trials = [PolicyRun(tried.candidate, draw, counted) for tried in policies for draw in on]
        values, failed = self._evaluator.run(trials, "search", keep)
        for number, tried in enumerate(policies):
            own = slice(number * len(on), (number + 1) * len(on))
            tried.values = np.concatenate([tried.values, values[own]])
            tried.failed += int(failed[own].sum())

    def described(self, tried: Tried) -> dict[str, Any]:
        return {
            "levers": self._question.labels(tried.candidate.positions),
            "advice": tried.candidate.advice,
            "figures": self.figures(tried),
            "meets_limits": self.meets_limits(tried),
            "draws": len(tried.values),
            "failed": tried.failed,
            "refused": tried.refused,
        }
