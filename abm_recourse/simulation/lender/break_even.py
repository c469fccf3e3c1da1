"""The score at which accepting someone earns nothing."""

import numpy as np

from abm_recourse.arrays import Floats, Ints
from abm_recourse.data.dataset import Dataset
from abm_recourse.simulation.config.scenario import Scenario
from abm_recourse.simulation.people.people import People
from abm_recourse.simulation.per_person import extended


class BreakEven:
    """In log-odds. Where loans differ in their terms, a typical one sets it, and each is offset."""

    def __init__(self, config: Scenario, dataset: Dataset) -> None:
        self._config, self._dataset = config, dataset
        loans = config.loans
        self._varies = loans is not None and str in (type(loans.term), type(loans.rate))
        rows = dataset.people.rows[: None if self._varies else 1]
        self._first = config.break_even(dataset, rows, np.arange(len(rows)))
        self.typical = float(np.median(self._first))
        self._offsets: Floats = self._first - self.typical

    def offsets(self, people: People) -> Floats | None:
        """By person, how far above the typical one theirs is. None if it is the same for all."""
        if not self._varies:
            return None
        entrants: Ints = np.arange(len(self._offsets), len(people))
        origins = people.origins(entrants)
        if self._dataset.draw:
            own = self._config.break_even(self._dataset, people.rows[entrants], origins)
        else:
            own = self._first[origins]
        self._offsets = extended(self._offsets, own - self.typical)
        return np.asarray(self._offsets)
