"""How a decision's runs are shared out. As in a study, controls come on top."""

from dataclasses import dataclass
from math import prod
from typing import Any

from abm_recourse.decisions.question import Question
from abm_recourse.settings import InputError, whole
from abm_recourse.studies.grid import MAX_RUNS

DRAWS = {"mean": 8, "worst": 20}  # on which the search scores each policy
FINALISTS = 4

_LEAST_POLICIES = 5
_LEAST_PAIRS = {"mean": 6, "worst": 15}
_FRESH_SHARE = 0.35
_FINAL_SHARE = 0.1


@dataclass(frozen=True)
class Budget:
    """`draws` does not depend on `runs`, so that a longer search begins as a shorter one did."""

    runs: int
    draws: int
    policies: int  # the most that the searches try, together
    without_advice: int  # of those
    final: int  # runs, for a closer look at the best few
    per_pair: int  # runs for each two fresh draws

    @classmethod
    def of(cls, question: Question, runs: Any, draws: Any) -> "Budget":
        runs = whole(runs, "runs", 1, MAX_RUNS)
        draws = DRAWS[question.by] if draws is None else whole(draws, "draws", 1, MAX_RUNS)
        if question.by == "worst" and draws < 10:
            raise InputError(
                'should be 10 or more for by = "worst", to have a worst tenth', "draws"
            )
        levers = question.levers
        shared = question.control_levers
        compared = 2 + bool(shared)  # the winner, the scenario as given, the best without advice
        moved = len(levers) * (2 if question.by == "worst" else 1)
        crossed = len(question.unknowns) + 1 if question.unknowns else 0
        per_pair = 2 * compared + moved + crossed

        size = prod(lever.size for lever in levers.values())
        size_without = prod(levers[key].size for key in shared) if shared else 0
        least_without = min(size_without, _LEAST_POLICIES)
        least = min(size, _LEAST_POLICIES) + least_without
        least_fresh = _LEAST_PAIRS[question.by] * per_pair
        if runs < least * draws + least_fresh:
            raise InputError(
                f"{runs:,} is too small a budget. It takes {least * draws + least_fresh:,} to try "
                f"{least} policies on {draws} draws each, and to judge the winner on fresh ones.",
                "runs",
            )
        searching = runs - max(least_fresh, int(_FRESH_SHARE * runs))
        policies = max(int(searching - _FINAL_SHARE * runs) // draws, least)
        fair_share = policies * len(shared) // (len(shared) + len(levers))
        without = min(max(fair_share, least_without), size_without)
        final = min(max(searching - policies * draws, 0), int(_FINAL_SHARE * runs))
        return cls(runs, draws, policies, without, final, per_pair)
