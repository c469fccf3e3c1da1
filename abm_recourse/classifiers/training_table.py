"""Training records, laid out as the user's own table."""

import numpy as np
import pandas as pd

from abm_recourse.arrays import Floats, Ints
from abm_recourse.classifiers.base import Training
from abm_recourse.classifiers.frames import raw_frame
from abm_recourse.classifiers.model_inputs import as_type
from abm_recourse.data.dataset import Dataset
from abm_recourse.data.features.constraints import positions
from abm_recourse.settings import InputError, unknown


def records(training: Training, extra: pd.DataFrame | None) -> tuple[pd.DataFrame, Ints]:
    """The simulated records, then the `extra` ones; and each one's position among the classes.

    A column that is no feature holds what the table has for that person.
    """
    dataset, labels = training.dataset, training.labels
    frame = raw_frame(dataset.schema, training.rows)
    frame[dataset.target] = pd.Series(dataset.classes).take(labels).reset_index(drop=True)
    if (table := dataset.table) is not None:
        columns = {str(name): as_type(column, table[name].dtype) for name, column in frame.items()}
        if training.origins is not None:
            aside = table.drop(columns=list(columns)).take(training.origins).reset_index(drop=True)
            columns |= {str(name): column for name, column in aside.items()}
        frame = pd.DataFrame({name: columns[name] for name in table.columns if name in columns})
    if extra is None:
        return frame, labels
    typed = {x: as_type(extra[x], frame[x].dtype) for x in frame.columns if x in extra.columns}
    whole = pd.concat([frame, pd.DataFrame(typed)], ignore_index=True)
    for name in frame.select_dtypes("category"):  # joining makes text of those that gain a level
        whole[name] = as_type(whole[name], frame[name].dtype)
    return whole, np.append(labels, extra_labels(extra, dataset))


def extra_labels(extra: pd.DataFrame, dataset: Dataset) -> Ints:
    codes, found = pd.factorize(extra[dataset.target], use_na_sentinel=False)
    return np.array(positions(found.tolist(), dataset.classes, "classifier.extra_rows"))[codes]


def column(frame: pd.DataFrame, name: str, key: str) -> pd.Series:
    """The column that the setting `key` names, which must have a value in every row."""
    if name not in frame.columns:
        error = unknown("column", name, frame.columns)
        hint = "A column that is no feature is kept only from a DataFrame (data.from_frame)."
        raise InputError(f"{error.problem} {hint}", f"classifier.{key}")
    if gaps := frame[name].isna().sum():
        raise InputError(f"{name!r} is missing in {gaps:,} rows", f"classifier.{key}")
    return frame[name]


def weights(frame: pd.DataFrame, name: str) -> Floats:
    values = pd.to_numeric(column(frame, name, "weight"), errors="coerce").to_numpy(dtype=float)
    if not (np.isfinite(values) & (values >= 0)).all() or not values.any():
        problem = f"{name!r} should hold numbers from 0 up, and not only zeros"
        raise InputError(problem, "classifier.weight")
    return values
