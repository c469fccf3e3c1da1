"""A decision: the policy that does best across what the lender cannot know."""

import os
import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from importlib.metadata import version
from typing import Any, Self

from abm_recourse.decisions import fresh, record
from abm_recourse.decisions.budget import Budget
from abm_recourse.decisions.choice import Choice, publish
from abm_recourse.decisions.draws import MAX_SEED
from abm_recourse.decisions.folder import DecisionFolder, for_json
from abm_recourse.decisions.question import Question
from abm_recourse.decisions.runner import Runner
from abm_recourse.decisions.search import Search
from abm_recourse.settings import InputError, unknown, whole
from abm_recourse.simulation.config.scenario import Scenario, check_is_scenario
from abm_recourse.studies import files
from abm_recourse.studies.lean import LeanWork
from abm_recourse.studies.plan import Progress
from abm_recourse.studies.study import FailedRunsWarning
from abm_recourse.studies.temporary import temporary_folder
from abm_recourse.studies.workers import pool

_KEYS = ("levers", "unknowns", "maximise", "minimise", "by", "limits", "runs", "draws", "seed")
_MONEY = ("profit", "expected_loss")

Metric = str | Callable[..., float]


class Decision:
    """A search over what the lender sets, judged on fresh runs. See docs/reference/decisions.md.

    Args:
        scenario: Everything else, and the policy to beat.
        levers: What the lender sets. By dotted key, a list of choices or a range such as
            `{"low": 0, "high": 0.2}`, which may have a `step`.
        unknowns: What it cannot know, in the same form. Each value is equally likely.
        maximise: A metric at the last step, by name or as a function of the model.
            `"effect.profit"` is the difference from the control.
        minimise: Instead.
        by: `"mean"` across the unknowns, or `"worst"`: the mean of the worst tenth.
        limits: By metric, a `low`, a `high` or both, for its mean.
        runs: The most runs in all. Controls and resamples come on top.
        draws: Of the unknowns and the seed, on which the search scores each policy; by default 8,
            or 20 for `"worst"`.
        seed: Of the search and its draws.
    """

    def __init__(
        self,
        scenario: Scenario | None = None,
        *,
        levers: Mapping[str, Any] | None = None,
        unknowns: Mapping[str, Any] | None = None,
        maximise: Metric | None = None,
        minimise: Metric | None = None,
        by: str = "mean",
        limits: Mapping[Any, Mapping[str, float]] | None = None,
        runs: int = 1_000,
        draws: int | None = None,
        seed: int = 0,
    ) -> None:
        self.scenario = Scenario() if scenario is None else scenario
        check_is_scenario(self.scenario)
        levers, unknowns, limits = ({} if x is None else x for x in (levers, unknowns, limits))
        self._question = Question(self.scenario, levers, unknowns, maximise, minimise, by, limits)
        self._budget = Budget.of(self._question, runs, draws)
        self._seed = whole(seed, "seed", 0, MAX_SEED)

    @classmethod
    def from_file(cls, path: str | os.PathLike[str], runs: int | None = None) -> Self:
        """A scenario with a `[decide]` table. `runs` takes the place of the file's."""
        arguments = files.read(path)
        table = arguments.get("decide")
        if not isinstance(table, dict):
            raise InputError(f"{path} has no [decide] table, with levers and what to maximise")
        for key in table.keys() - set(_KEYS):
            raise unknown("key", key, _KEYS, "decide")
        if runs is not None:
            table["runs"] = runs
        return cls(arguments["scenario"], **table)

    def to_toml(self) -> str:
        """The text of a file for `from_file`. An InputError names any Python object in the way."""
        question = self._question
        table: dict[str, Any] = {question.direction: question.objective, "by": question.by}
        table |= {"runs": self._budget.runs, "draws": self._budget.draws, "seed": self._seed}
        for name, factors in (("levers", question.levers), ("unknowns", question.unknowns)):
            table[name] = {key: factor.written() for key, factor in factors.items()}
        table["limits"] = question.limits
        return files.write_decision(question.scenario, {k: x for k, x in table.items() if x != {}})

    def run(
        self,
        out: str | os.PathLike[str] | None = None,
        workers: int = 1,
        scheduler: str | None = None,
        progress: Progress | None = None,
    ) -> Choice:
        """Search and judge, with whatever runs the folder `out` already holds.

        The arguments are those of `Study.run`.
        """
        question = self._question
        work = LeanWork(any(goal.twin for goal in question.goals.values()), self._seed)
        probes = self._checked(work)
        notes = list(dict.fromkeys(note for probe in probes for note in work.notes(probe)))
        for note in notes:
            warnings.warn(note, stacklevel=2)
        worlds = [work.unit((work.checked(probe), False)).worlds for probe in probes]
        folder = temporary_folder(DecisionFolder) if out is None else DecisionFolder(out)
        with pool(workers, scheduler, work.fingerprints.modules, work.versions["source"]) as place:
            place.check(worlds)
            with folder.claimed():
                runner = Runner(question, work, folder, place, self._budget.runs, progress)
                answer = self._decide(runner, work)
                found = for_json(self._stamp(work) | answer)
                publish(folder, found)
                runner.finish()
        if runner.failures:
            cause = runner.failures[0]["cause"]
            warnings.warn(f"runs failed; see `failures`. First: {cause}", FailedRunsWarning, 2)
        return Choice(folder, found, answer["chosen"] and answer["chosen"]["values"])

    def _checked(self, work: LeanWork) -> list[Scenario]:
        question = self._question
        given = question.as_given()
        try:
            work.checked(given)
        except InputError as error:
            if error.key != "metrics.names":
                raise
            name = next(x for x, goal in question.goals.items() if repr(goal.metric) in str(error))
            where = question.direction if name == question.objective else "limits"
            unpriced = given.money is None and name.removeprefix("effect.").startswith(_MONEY)
            problem = f"{name} needs a [money] table" if unpriced else error.problem
            raise InputError(problem, where) from None
        return question.probes(work.checked)

    def _stamp(self, work: LeanWork) -> dict[str, Any]:
        toml = None
        with suppress(InputError):
            toml = self.to_toml()
        return DecisionFolder.stamp | {
            "versions": work.versions | {name: version(name) for name in ("optuna", "SALib")},
            "not_fingerprinted": sorted(work.fingerprints.opaque),
            "toml": toml,
            "question": record.about_question(self._question, self._budget, self._seed),
        }

    def _decide(self, runner: Runner, work: LeanWork) -> dict[str, Any]:
        question = self._question
        search = Search(runner, self._budget, self._seed)
        best, rival = search.run()
        positions = best.candidate.positions if best else {}
        chosen = judged = None
        if best:
            chosen = record.about_winner(question, positions)
            chosen["policy"] = search.tried.index(best)
            chosen["no_advice"] = search.tried.index(rival) if rival else None
            pairs = (self._budget.runs - runner.spent) // self._budget.per_pair
            without = rival.candidate if rival else None
            judged = fresh.judge(runner, best.candidate, without, pairs, self._seed)
        return {
            "scenario": record.about_scenario(question, positions, work),
            "chosen": chosen,
            "fresh": judged,
            "policies": [search.described(tried) for tried in search.tried],
            "runs": runner.spent,
            "failures": runner.failures,
        }
