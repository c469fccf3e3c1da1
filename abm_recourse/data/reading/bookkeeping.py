"""Two columns that are about people, and are no features: who they are, and who is held out."""

import numpy as np
import pandas as pd

from abm_recourse.arrays import Mask
from abm_recourse.data.reading.columns import is_number, place
from abm_recourse.settings import InputError

_HELD_OUT = ("1", "true", "yes", "y", "test", "holdout", "validation")
_TRAINED_ON = ("0", "false", "no", "n", "train", "training")


def _as_text(column: pd.Series) -> pd.Series:
    """Beside a blank, 7 is held as 7.0."""
    return (column.convert_dtypes() if is_number(column) else column).astype("string")


def identifiers(column: pd.Series) -> pd.Series:
    text = _as_text(column)
    if (twice := (text.duplicated() & text.notna()).to_numpy()).any():
        problem = f"{column.name!r} repeats a value in {place(column, twice)}"
        raise InputError(f"{problem}, so it does not tell the rows apart", "identifier")
    return text.reset_index(drop=True)


def held_out(column: pd.Series, favourable: Mask) -> Mask:
    """`favourable` says whose label is."""
    words = _as_text(column).str.strip().str.casefold().str.replace(r"[.,]0+$", "", regex=True)
    if (unclear := ~words.isin([*_HELD_OUT, *_TRAINED_ON]).to_numpy()).any():
        problem = f"{column.name!r} does not say who is held out in {place(column, unclear)}"
        spellings = "true and false, yes and no, 1 and 0, or test and train"
        raise InputError(f"{problem}. It should hold {spellings}", "holdout")
    chosen = words.isin(_HELD_OUT).to_numpy()
    if len(np.unique(favourable[~chosen])) < 2:
        problem = f"{column.name!r} should leave people of both outcomes to train on"
        raise InputError(problem, "holdout")
    return np.asarray(chosen)
