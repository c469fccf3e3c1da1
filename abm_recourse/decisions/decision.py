"""A decision: the policy that does best across what the lender cannot know."""

import os
from collections.abc import Callable, Mapping
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

from abm_recourse.decisions import fresh, manifest
from abm_recourse.decisions.budget import Budget
from abm_recourse.decisions.choice import Choice, publish
from abm_recourse.decisions.draws import MAX_SEED
from abm_recourse.decisions.evaluator import Evaluator
from abm_recourse.decisions.question import Question
from abm_recourse.decisions.search import Search
from abm_recourse.pilots.learned import Learned
from abm_recourse.settings import InputError, unknown, whole
from abm_recourse.simulation.config.scenario import Scenario, check_is_scenario
from abm_recourse.studies import recording, toml_file
from abm_recourse.studies.manifest import for_json
from abm_recourse.studies.preflight import Preflight
from abm_recourse.studies.runner import Progress, Runner, warn_of_failures, warn_of_notes

_KEYS = ("levers", "unknowns", "maximise", "minimise", "by", "limits", "runs", "draws", "seed")
_MONEY = ("profit", "expected_loss")

Metric = str | Callable[..., float]


class Decision:
    """A search over what the lender sets, judged on fresh runs. See docs/reference/decisions.md.

    Args:
        scenario: Everything else, and the policy to beat.
        levers: What the lender sets. By dotted key, a list of choices or a range such as
            `{ low = 0, high = 0.2 }`, which may have a `step`.
        unknowns: What it cannot know, in the same form. Every value is equally likely, and the
            unknowns are independent. Or what a pilot has `Learned`, or the folder that holds it.
        maximise: The objective: a metric at the last step, or in Python a function of the model.
            `"effect.profit"` is the difference from the control, the same world without advice.
        minimise: The objective, if less of it is better.
        by: `"mean"` across the unknowns and seeds, or `"worst"`: the mean of the worst tenth.
        limits: By metric, a `low`, a `high` or both, for its mean. A run without a value fails it,
            unless that is for want of any advice or promise.
        runs: The most runs in all, up to 20,000. Controls and resamples come on top.
        draws: How many runs the search gives each policy: by default 8, or 20 for `"worst"`. A
            draw is a value for each unknown, and a seed.
        seed: Of the search and its draws. It gives the same answer on any number of workers.
    """

    def __init__(
        self,
        scenario: Scenario | None = None,
        *,
        levers: Mapping[str, Any] | None = None,
        unknowns: Mapping[str, Any] | Learned | str | os.PathLike[str] | None = None,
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
        if isinstance(unknowns, str | os.PathLike):
            unknowns = Learned.stored(unknowns)
        self._pilot = None
        if isinstance(unknowns, Learned):
            self._pilot, unknowns = {"until": unknowns.until}, unknowns.as_unknowns()
        levers, unknowns, limits = ({} if x is None else x for x in (levers, unknowns, limits))
        self._question = Question(self.scenario, levers, unknowns, maximise, minimise, by, limits)
        self._budget = Budget.of(self._question, runs, draws)
        self._seed = whole(seed, "seed", 0, MAX_SEED)

    @classmethod
    def from_file(cls, path: str | os.PathLike[str], runs: int | None = None) -> Self:
        """A scenario with a `[decide]` table. `runs` takes the place of the file's."""
        arguments = toml_file.read(path)
        table = arguments.get("decide")
        if not isinstance(table, dict):
            raise InputError(f"{path} has no [decide] table, with levers and what to maximise")
        for key in table.keys() - set(_KEYS):
            raise unknown("key", key, _KEYS, "decide")
        if isinstance(table.get("unknowns"), str):
            table["unknowns"] = (
                Path(path).expanduser().parent / Path(table["unknowns"]).expanduser()
            )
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
        return toml_file.write_decision(
            question.scenario, {k: x for k, x in table.items() if x != {}}
        )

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
        question, total = self._question, self._budget.runs
        report = progress or (lambda done, total: None)
        record = partial(recording.record_end, question.of_twins)
        runner = Runner(manifest.DECISION, record, self._seed)
        preflight = runner.preflight
        self._check_goals(preflight)
        probes = question.probes(preflight.checked)
        warn_of_notes([note for probe in probes for note in preflight.notes(probe)])
        units = [runner.keys.unit((preflight.checked(probe), False)) for probe in probes]
        with runner.open(out, workers, scheduler, units) as folder:
            answer = self._decide(Evaluator(question, runner, total, report), runner)
            found = for_json(runner.stamp(self.to_toml) | answer)
            found["versions"] |= {name: version(name) for name in ("optuna", "SALib")}
            publish(folder, found)
            report(total, total)
        warn_of_failures(found["failures"])
        return Choice(folder, found, answer["chosen"])

    def _check_goals(self, preflight: Preflight) -> None:
        """One at a time, so that an error is under the key that names its metric."""
        question = self._question
        given = question.as_given()
        for name, goal in question.goals.items():
            try:
                preflight.checked(recording.only(given, [] if goal.twin else [goal.metric]))
            except InputError as error:
                if error.key != "metrics.names":
                    raise
                unpriced = not given.has_money and goal.metric.startswith(_MONEY)
                problem = f"{name} needs a [money] table" if unpriced else error.problem
                where = question.direction if name == question.objective else "limits"
                raise InputError(problem, where) from None

    def _decide(self, evaluator: Evaluator, runner: Runner) -> dict[str, Any]:
        question = self._question
        search = Search(evaluator, self._budget, self._seed)
        best, rival = search.run()
        positions = best.candidate.positions if best else {}
        found: dict[str, Any] = {
            "question": manifest.about_question(question, self._budget, self._seed),
            "scenario": manifest.about_scenario(question, positions, runner),
            "pilot": self._pilot,
            "chosen": None,
            "fresh": None,
            "policies": [search.described(tried) for tried in search.tried],
        }
        if best:
            pairs = (self._budget.runs - evaluator.spent) // self._budget.per_pair
            without = rival.candidate if rival else None
            found["fresh"], again = fresh.judge(
                evaluator, best.candidate, without, pairs, self._seed
            )
            found["chosen"] = {
                "policy": search.tried.index(best),
                "no_advice": search.tried.index(rival) if rival else None,
                "resampled_gains": again,
                "anyone_acted": evaluator.anyone_acted,
            }
            found["chosen"] |= manifest.about_winners(question, best.candidate, without, found)
        return found | {"runs": evaluator.spent, "failures": evaluator.failures}
