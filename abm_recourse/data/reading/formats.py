"""Files that state their columns' names and types: Parquet, Stata, SAS and ARFF."""

import csv
import io
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from abm_recourse.data import limits
from abm_recourse.data.reading import text


def _parquet(path: Path, encoding: str | None) -> pd.DataFrame:
    import pyarrow.parquet

    metadata = pyarrow.parquet.read_metadata(path)
    limits.check_size(metadata.num_rows, metadata.num_columns)
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    limits.check_text(sum(group.total_byte_size for group in groups))
    table = pd.read_parquet(path)
    return table.reset_index(drop=not all(table.index.names), allow_duplicates=True)


def _readstat(reader: str, path: Path, encoding: str | None) -> pd.DataFrame:
    """A Stata or SAS file. pandas' own reader can lose a transport file's zeros and last row."""
    import pyreadstat

    read = partial(getattr(pyreadstat, reader), str(path), encoding=encoding)
    try:
        _, about = read(metadataonly=True)
        limits.check_size(about.number_rows or 0, about.number_columns)
        # A transport file does not state its length, so one row too many is the most to read.
        most = min(limits.MAX_ROWS, limits.MAX_CELLS // max(about.number_columns, 1))
        table: pd.DataFrame = read(row_limit=most + 1)[0]
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        raise ValueError(error) from error
    limits.check_size(*table.shape)
    for name, kind in about.readstat_variable_types.items():
        if labels := about.variable_value_labels.get(name):
            table[name] = _labelled(table[name], labels)
        elif kind == "float" and table[name].dtype == float:
            # Single precision: 0.1 should not become 0.10000000149.
            table[name] = table[name].to_numpy(np.float32).astype(str).astype(float)
    return table


def _labelled(column: pd.Series, labels: dict[Any, str]) -> pd.Series:
    """Values by their labels. A number with a label for only some values is no category."""
    named = column.map(labels)
    if named.count() < column.count():
        return named.astype(object).where(named.notna(), column)
    return named


def _arff(path: Path, encoding: str | None) -> pd.DataFrame:
    from scipy.io import arff

    top = next(text.blocks(path, encoding), "")
    text.measure(text.blocks(path, encoding), top.lower().count("@attribute") or 1)
    content = io.StringIO("".join(text.blocks(path, encoding)), newline=None)
    longest_cell = csv.field_size_limit()
    try:
        records, meta = arff.loadarff(content)
    except (NotImplementedError, ValueError, IndexError) as error:
        known = "ARFF is read if it has full rows of numbers, dates and ASCII levels"
        raise ValueError(f"{error}. {known}; otherwise save it as CSV") from error
    finally:
        csv.field_size_limit(longest_cell)  # scipy lifts it for the whole process
    table = pd.DataFrame(records)
    for name, kind in zip(meta.names(), meta.types(), strict=True):
        if kind == "nominal":
            levels = pd.Series(records[name].astype(str)).replace("?", np.nan)
            if levels.dropna().str.fullmatch("0|-?[1-9][0-9]{0,17}").all():
                levels = levels.astype("Int64")
            table[name] = levels.astype("category")
    return table


READERS: dict[str, Callable[[Path, str | None], pd.DataFrame]] = {
    ".parquet": _parquet,
    ".pq": _parquet,
    ".dta": partial(_readstat, "read_dta"),
    ".sas7bdat": partial(_readstat, "read_sas7bdat"),
    ".xpt": partial(_readstat, "read_xport"),
    ".arff": _arff,
}
