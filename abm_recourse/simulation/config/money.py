"""The `[money]` table. Money is a measure: it changes nothing that happens in a run."""

import numpy as np
import pandas as pd

from abm_recourse.arrays import Floats, Ints
from abm_recourse.data.dataset import Dataset
from abm_recourse.settings import InputError, NonNegative, Positive, Settings, unknown

_KEY = "money.amount"


class Money(Settings):
    """What each acceptance earns or loses.

    Args:
        amount: The exposure of one acceptance: a number, or a column as it stands at the decision.
            The column must be a feature, unless the data is a DataFrame.
        gain: What a unit of it earns if the outcome is favourable.
        loss: What a unit of it loses if not.
        advice_cost: Of giving one piece of advice.
    """

    amount: Positive | str = 1.0
    gain: NonNegative
    loss: NonNegative
    advice_cost: NonNegative = 0.0

    def amounts(self, dataset: Dataset, rows: Floats, origins: Ints) -> Floats:
        """For people at `rows`, who began as the data's rows `origins`. NaN if it is missing."""
        schema = dataset.schema
        if not isinstance(self.amount, str):
            return np.full(len(origins), self.amount)
        if self.amount in (*schema.names, *schema.history_names):
            feature = schema.index(self.amount)
            if not schema.numeric[feature]:
                raise InputError(f"{self.amount!r} is a category, not an amount", _KEY)
            values = rows[:, feature]
            return np.where(np.isin(values, schema.features[feature].codes), np.nan, values)
        if dataset.table is None or self.amount not in dataset.table:
            problem = unknown("column", self.amount, schema.names).problem
            hint = "A column that is no feature is kept only from a DataFrame (data.from_frame)."
            raise InputError(f"{problem} {hint}", _KEY)
        column = pd.to_numeric(dataset.table[self.amount], errors="coerce")
        return column.to_numpy(dtype=float, na_value=np.nan)[origins]

    def check(self, dataset: Dataset) -> None:
        rows = dataset.people.rows
        amounts = self.amounts(dataset, rows, np.arange(len(rows)))
        if unfit := np.count_nonzero(~(np.isfinite(amounts) & (amounts >= 0))):
            problem = f"{self.amount!r} is missing or negative in {unfit:,} rows"
            raise InputError(f"{problem}; every acceptance needs an amount", _KEY)
