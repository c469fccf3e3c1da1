"""A finished decision: the policy, and the tables behind it."""

import os
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from abm_recourse.decisions import verdict
from abm_recourse.decisions.manifest import NO_ADVICE
from abm_recourse.studies.folder import Folder
from abm_recourse.studies.verdict import Verdict

_GAP = ("difference", "difference_low", "difference_high")
_FIGURES = ("metric", "by", "value", "low", "high", *_GAP, "draws", "missing")
_INDICES = [f"{index}{end}" for index in ("total", "alone") for end in ("", "_low", "_high")]
_TABLES = ("policies", "comparison", "levers", "sensitivity", "regions", "fresh", "failures")


class Choice:
    """What `Decision.run` gives. Only `policies` has the search's own figures, which flatter.

    Attributes:
        best: The policy to adopt, for `Scenario.updated`. If that is to give no advice, it has
            `institution.offer_share = 0`. None if no policy met the limits.
        best_with_advice: The value of each lever in the best policy that gives advice, which the
            tables call `chosen`. None if no such policy met the limits in the search.
        meets_limits: Whether there is a `best`, and its means on the fresh runs meet them.
        path: The folder.
        manifest: What its `decision.json` holds.
    """

    def __init__(
        self, folder: Folder, manifest: dict[str, Any], chosen: dict[str, Any] | None = None
    ) -> None:
        """`chosen` is the manifest's entry, with any Python objects that JSON can only name."""
        self._folder = folder  # a temporary one lasts as long as this does
        self.manifest = manifest
        self.path: Path = folder.path
        chosen, policies = chosen or manifest["chosen"], manifest["policies"]
        self.best_with_advice: dict[str, Any] | None = None
        if chosen and policies[chosen["policy"]]["meets_limits"]:
            self.best_with_advice = chosen["values"]
        self.best = self.best_with_advice
        self.meets_limits = verdict.stands(manifest, "chosen")
        if chosen and verdict.no_advice_wins(manifest):
            self.best = chosen.get("without") or policies[chosen["no_advice"]]["levers"] | NO_ADVICE
            self.meets_limits = True

    @cached_property
    def verdict(self) -> Verdict:
        """Whether advice pays, and what meets the limits, as data."""
        return verdict.of_decision(self.manifest)

    def __repr__(self) -> str:
        return f"<Choice of {self.best}, in {self.path}>"

    def _judged(self, part: str) -> Any:
        return self.manifest["fresh"][part] if self.manifest["fresh"] else []

    @cached_property
    def policies(self) -> pd.DataFrame:
        """A row for each policy that the search tried, in that order."""
        question = self.manifest["question"]
        figures = list(dict.fromkeys((question["objective"], *question["limits"])))
        columns = [*question["levers"], "advice", *figures]
        columns += ["meets_limits", "draws", "failed", "refused"]
        rows = [row | row["levers"] | row["figures"] for row in self.manifest["policies"]]
        return _table(rows, columns, figures)

    @cached_property
    def comparison(self) -> pd.DataFrame:
        """The chosen policy and its rivals. `difference` is the chosen one's figure less theirs."""
        return _table(self._judged("comparison"), ["policy", *_FIGURES], _FIGURES[2:-2])

    @cached_property
    def levers(self) -> pd.DataFrame:
        """The same, for the chosen policy with one lever at another value."""
        columns = ["lever", "instead", "as_given", *_FIGURES]
        return _table(self._judged("levers"), columns, _FIGURES[2:-2])

    @cached_property
    def sensitivity(self) -> pd.DataFrame:
        """Sobol indices of the gain over no advice, by unknown and seed, largest first."""
        return _table(self._judged("sensitivity"), ["unknown", *_INDICES], _INDICES)

    @cached_property
    def regions(self) -> pd.DataFrame:
        """Parts of the unknowns' range, and the chosen policy less no advice in each."""
        from abm_recourse.views.decision.wording import DecisionWording

        where = DecisionWording(self.manifest).where
        rows = [row | {"where": where(row)} for row in self._judged("regions")]
        return _table(rows, ["where", "share", "draws", "losses", *_GAP], _GAP)

    @cached_property
    def fresh(self) -> pd.DataFrame:
        """The runs behind `comparison`: a row for each policy and draw."""
        question = self.manifest["question"]
        figures = list(dict.fromkeys((question["objective"], *question["limits"])))
        rows = [
            {"policy": policy, "seed": draw["seed"]}
            | draw["unknowns"]
            | {name: column[at] for name, column in values.items()}
            for policy, values in dict(self._judged("values")).items()
            for at, draw in enumerate(self._judged("draws"))
        ]
        return _table(rows, ["policy", "seed", *question["unknowns"], *figures], figures)

    @cached_property
    def failures(self) -> pd.DataFrame:
        """The runs that did not finish, and why."""
        question = self.manifest["question"]
        columns = ["stage", *question["levers"], *question["unknowns"], "seed", "world"]
        rows = [failure["values"] | failure for failure in self.manifest["failures"]]
        return _table(rows, [*columns, "cause", "traceback"], ())

    def findings(self) -> str:
        """The report's first screen, as text: the verdict, the policy and what was assumed."""
        from abm_recourse.views.decision import page

        return page(self).as_text()

    def report(self, path: str | os.PathLike[str]) -> Path:
        """Write the report, one HTML file that works offline."""
        from abm_recourse.views.decision import page

        return page(self).write(path)


def _table(rows: list[dict[str, Any]], columns: list[str], figures: Any) -> pd.DataFrame:
    return pd.DataFrame(rows, columns=columns).astype(dict.fromkeys(figures, float))


def publish(folder: Folder, manifest: dict[str, Any]) -> None:
    choice = Choice(folder, manifest)
    with folder.publishing(manifest):
        for name in _TABLES:
            table = getattr(choice, name)
            folder.write_csv(name, list(table.columns), [table])
