"""The score at which accepting someone earns nothing."""

import numpy as np

from abm_recourse.arrays import Floats, Ints
from abm_recourse.data.dataset import Dataset
from abm_recourse.simulation.config.scenario import Scenario
from abm_recourse.simulation.people.people import People


class BreakEven:
    """In log-odds. Where loans differ in their terms, a typical one sets it, and each is offset."""

    def __init__(self, config: Scenario, dataset: Dataset) -> None:
        self._config, self._dataset = config, dataset
        loans = config.loans
        self._varies = loans is not None and str in (type(loans.term), type(loans.rate))
        rows = dataset.people.rows[: None if self._varies else 1]
        self._first = config.break_even(dataset, rows, np.arange(len(rows)))
        self.typical = float(np.median(self._first))

    def offsets(self, people: People, who: Ints) -> Floats | float:
        """How far above the typical one each of theirs is."""
        if not self._varies:
            return 0.0
        copy_of = people.unchanged_from(who)
        own = self._first.take(copy_of, mode="clip")
        if len(changed := who[copy_of < 0]):
            where = people.rows_of(changed), people.origins(changed)
            own[copy_of < 0] = self._config.break_even(self._dataset, *where)
        return own - self.typical
