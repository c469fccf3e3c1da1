"""What one column holds: numbers or levels."""

import re
from collections.abc import Hashable, Mapping
from contextlib import suppress
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from abm_recourse.arrays import Ints
from abm_recourse.data import limits
from abm_recourse.settings import InputError

NUMBER_LIKE = re.compile(r"\W*\d[\d.,'’ ]*(?:[eE][-+]?\d+| ?[kKM]| [A-Z]{3})?\W*")


def place(column: pd.Series, where: Any) -> str:
    """The first line or row at which `where` holds, for a message."""
    return f"{column.index.name or 'row'} {column.index[int(np.argmax(np.asarray(where)))]}"


def check_table(table: pd.DataFrame) -> None:
    limits.check_size(*table.shape)
    if table.empty:
        raise InputError("the data has no rows")


def is_number(column: pd.Series) -> bool:
    return infer_dtype(column) in ("integer", "floating", "mixed-integer-float", "decimal", "empty")


def levels_of(column: pd.Series, limit: int, key: str = "") -> tuple[Ints, tuple[Hashable, ...]]:
    """Each row's position among the column's sorted values (-1 if missing), and those values."""
    try:
        codes, found = pd.factorize(column)
    except (TypeError, NotImplementedError):
        raise InputError(f"{column.name!r} should hold one number or text a row", key) from None
    with suppress(TypeError):  # values that have no order, such as an enum's, stay as they come
        ranks, found = pd.factorize(found, sort=True)
        codes = np.append(ranks, -1)[codes]
    if len(found) > limit:
        hints = {
            "": "; merge some, or add the column to ignore",
            "group": "; set bands for a number",
        }
        hint = hints.get(key, "")
        problem = f"{column.name!r} has {len(found):,} different values, and the limit is {limit:,}"
        raise InputError(problem + hint, key)
    levels = found.tolist()
    if infer_dtype(column) == "string":  # "no" comes before "Yes", as "No" does
        order = sorted(range(len(levels)), key=lambda at: levels[at].casefold())
        codes, levels = np.append(np.argsort(order), -1)[codes], [levels[at] for at in order]
    return codes, tuple(levels)


def number_codes(column: pd.Series, given: Mapping[str, Any]) -> tuple[float, ...]:
    """A number's special codes, out of those `given` for every column."""
    name = str(column.name)
    try:
        codes = pd.Series(given.get(name, ()), dtype=object).astype(float)
    except ValueError:
        problem = f"should be numbers, as {name!r} holds; list text under missing instead"
        raise InputError(problem, f"codes.{name}") from None
    if str(column.dtype).lower() == "float32":  # so that -999.9 is found
        codes = codes.astype(np.float32)
    return tuple(codes[np.isfinite(codes)].unique().tolist())


def stray(column: pd.Series) -> str | None:
    """What keeps a column that mostly holds numbers from being one, if anything does."""
    if is_number(column) or isinstance(column.dtype, pd.CategoricalDtype):
        return None
    top = column.dropna().head(100)
    if sum(isinstance(value, str | Real | Decimal) for value in top) < len(top) / 2:
        return None  # intervals and the like, whose digits are no slip
    counts = column.dropna().astype(str).value_counts(sort=False)
    alike = np.array([bool(NUMBER_LIKE.fullmatch(str(text))) for text in counts.index])
    if alike.mean() <= 0.5 and counts[alike].sum() <= counts.sum() / 2:
        return None
    plain = pd.to_numeric(counts.index.to_series(), errors="coerce").notna().to_numpy()
    if plain.all():
        return "holds numbers as text"
    text = counts.index[int((plain if alike.all() else alike).argmin())]
    return f"holds numbers, but also {text!r} in {place(column, column.astype(str) == text)}"
