"""Files that state their columns' names and types: Parquet, Stata, SAS and ARFF."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from abm_recourse.data import limits
from abm_recourse.data.reading.arff import read_arff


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


READERS: dict[str, Callable[[Path, str | None], pd.DataFrame]] = {
    ".parquet": _parquet,
    ".pq": _parquet,
    ".dta": partial(_readstat, "read_dta"),
    ".sas7bdat": partial(_readstat, "read_sas7bdat"),
    ".xpt": partial(_readstat, "read_xport"),
    ".arff": read_arff,
}
