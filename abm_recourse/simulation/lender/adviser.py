"""Answering a step's requests, so that no piece of advice is found twice."""

from typing import NamedTuple

import numpy as np

from abm_recourse.arrays import Ints
from abm_recourse.classifiers import Fitted
from abm_recourse.generators import Exact, Reasons, Trees, Wachter
from abm_recourse.generators.base import Counterfactuals, assembled
from abm_recourse.generators.problem import Problem
from abm_recourse.simulation.config.scenario import Scenario
from abm_recourse.simulation.lender.outlook import Outlook
from abm_recourse.simulation.people.people import People

# Their advice follows from the row, the classifier and the bar. A subclass's may not.
_BY_ROW = (Exact, Reasons, Trees, Wachter)


class _Found(NamedTuple):
    """Advice for some of the data's rows."""

    rows: Ints
    advice: Counterfactuals


class Adviser:
    def __init__(self, config: Scenario, people: People) -> None:
        self._generator = config.generator
        self._people = people
        # With loans, most who ask are copies of the same rows.
        self._remembers = config.loans is not None and type(config.generator) in _BY_ROW
        self._found: dict[tuple[Outlook, Fitted, float], _Found] = {}

    def advise(
        self, outlook: Outlook, parts: list[tuple[Ints, Problem]]
    ) -> list[tuple[Ints, Counterfactuals]]:
        """Each part has its own bar. What was found for no part's terms is forgotten."""
        if not self._remembers:
            return [(these, outlook.advise(self._generator, part)) for these, part in parts]
        in_use = [(outlook, part.classifier, part.bar) for _, part in parts]
        self._found = {terms: self._found[terms] for terms in in_use if terms in self._found}
        return [(these, self._recalled(outlook, part)) for these, part in parts]

    def _recalled(self, outlook: Outlook, problem: Problem) -> Counterfactuals:
        """Only those who have changed, and the first copy of each new row, are searched for."""
        terms = outlook, problem.classifier, problem.bar
        copy_of = self._people.unchanged_from(problem.people)
        nobody = np.empty(0, dtype=np.int64)
        known = self._found.get(terms) or _Found(nobody, assembled(problem.rows[:0], []))
        rows, firsts = np.unique(copy_of, return_index=True)
        new = firsts[(rows >= 0) & ~np.isin(rows, known.rows)]
        changed = np.flatnonzero(copy_of < 0)
        asked = np.concatenate([new, changed])
        found = outlook.advise(self._generator, problem.subset(asked))
        if len(new):
            count, rows = len(known.rows), np.append(known.rows, copy_of[new])
            own_rows = np.vstack([known.advice.rows[:, 0], problem.rows[new]])
            parts = [(slice(count), known.advice), (slice(count, None), found[: len(new)])]
            known = self._found[terms] = _Found(rows, assembled(own_rows, parts))
        copies = np.flatnonzero(copy_of >= 0)
        order = known.rows.argsort()
        places = order[np.searchsorted(known.rows, copy_of[copies], sorter=order)]
        return assembled(
            problem.rows, [(copies, known.advice[places]), (changed, found[len(new) :])]
        )
