"""Settings that are a number, or the name of a column with a number for each person."""

import numpy as np

from abm_recourse.arrays import Floats, Ints
from abm_recourse.data.dataset import Dataset
from abm_recourse.settings import InputError, unknown


def column(dataset: Dataset, setting: float | str, rows: Floats, origins: Ints, key: str) -> Floats:
    """For people at `rows`, who began as the data's rows `origins`. NaN where it is missing."""
    schema = dataset.schema
    if not isinstance(setting, str):
        return np.full(len(origins), float(setting))
    if setting not in (*schema.names, *schema.history_names):
        numbers = dataset.other_numbers(setting) if dataset.other_numbers else None
        if numbers is None:
            raise unknown("column of numbers", setting, schema.names, key)
        rows_of_table = origins if dataset.copy_of is None else dataset.copy_of[origins]
        return numbers[rows_of_table]
    feature = schema.index(setting)
    values: Floats = rows[:, feature]
    if levels := schema.features[feature].levels:  # as a term of 36 or 60 months is read
        try:
            by_level = np.array([*levels, np.nan], dtype=float)
        except ValueError:
            raise InputError(f"{setting!r} is a category, not a number", key) from None
        return np.asarray(by_level[np.nan_to_num(values, nan=-1).astype(int)])
    return np.where(np.isin(values, schema.features[feature].codes), np.nan, values)


def check_column(dataset: Dataset, setting: float | str, key: str, what: str) -> Floats:
    """The data's own values, which must all be there."""
    rows = dataset.people.rows
    values = column(dataset, setting, rows, np.arange(len(rows)), key)
    if unfit := np.count_nonzero(~(np.isfinite(values) & (values >= 0))):
        problem = f"{setting!r} is missing or negative in {unfit:,} rows"
        raise InputError(f"{problem}; every acceptance needs {what}", key)
    return values
