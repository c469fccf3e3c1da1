"""The columns of a user's file that a draft does not make features."""

from collections.abc import Collection

import pandas as pd

from abm_recourse.arrays import Mask
from abm_recourse.data import limits
from abm_recourse.data.features.traits import trait
from abm_recourse.data.reading.columns import stray
from abm_recourse.data.reading.unusable import why_unusable
from abm_recourse.drafting import guesses
from abm_recourse.drafting.meanings import KINDS, by_name
from abm_recourse.drafting.roles import Role


def unused(
    table: pd.DataFrame, favoured: Mask, known: Mask, wanted: Collection[str]
) -> dict[str, Role]:
    """`known` says who has an outcome. A `wanted` column is left out only if it cannot be read."""
    found, leaks = {}, {}
    for name in map(str, table):
        column, (kind, _) = table[name], by_name(name)
        if flaw := why_unusable(column):
            if name not in wanted or flaw == "nested":
                found[name] = Role("unused", "unusable", flaw)
        elif name in wanted:
            continue
        elif problem := stray(column):
            found[name] = Role("unused", "stray", problem)
        elif column.dtype == "string" and column.nunique() > limits.MAX_LEVELS:
            found[name] = Role("unused", "many_levels")
        elif guesses.marks_test_set(column):
            found[name] = Role("unused", "holdout")
        elif sort := guesses.bookkeeping(column):
            found[name] = Role("unused", "bookkeeping", sort)
        elif kind and KINDS[kind].role == "unused":
            found[name] = Role("unused", kind)
        elif not known.all() and column[~known].isna().all() and column[known].notna().mean() > 0.9:
            found[name] = Role("unused", "only_booked")
        elif guesses.repeats(column[known], favoured[known]):
            leaks[name] = Role("unused", "repeats")
    # In invented data, every feature may settle the outcome.
    others = any(not trait(name) for name in table.columns.drop([*found, *leaks]))
    return found | leaks if others else found
