"""The column by which a user knows the people in their own table."""

import pandas as pd
from pandas.api.types import infer_dtype

from abm_recourse.data.columns import is_number, oddity
from abm_recourse.data.schema import Schema


def identifiers(table: pd.DataFrame, schema: Schema) -> pd.Series | None:
    """The first column that is an identifier, as text, if there is one."""
    changeable = [name for name, free in zip(schema.names, schema.mutable, strict=True) if free]
    for name in table.columns.drop(changeable, errors="ignore"):
        column = table[name].reset_index(drop=True)
        if _is_identifier(column):
            return (column.convert_dtypes() if is_number(column) else column).astype("string")
    return None


def _is_identifier(column: pd.Series) -> bool:
    plain = infer_dtype(column) in ("string", "integer", "floating")
    if not plain or not column.dropna().is_unique:  # a region_id names no person
        return False
    if (odd := oddity(column)) or is_number(column):
        return odd == "an identifier"
    # An ignored column of a file is still text, even if it holds numbers.
    return oddity(pd.to_numeric(column.astype("string"), errors="coerce")) == "an identifier"
