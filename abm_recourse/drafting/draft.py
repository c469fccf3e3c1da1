"""First settings for a user's file, with the reason for each guess."""

from typing import NamedTuple

import pandas as pd

from abm_recourse.arrays import Mask
from abm_recourse.data import limits
from abm_recourse.data.reading import one_hot, roles
from abm_recourse.data.reading.columns import stray
from abm_recourse.data.reading.unusable import why_unusable
from abm_recourse.data.source import Data, file_table
from abm_recourse.drafting import guesses
from abm_recourse.drafting.codes import likely_codes
from abm_recourse.drafting.one_hot import likely_one_hot

_UNVARYING = ("constant", "empty")  # such a column stays, frozen


class Reason(NamedTuple):
    """Why a column is left out, frozen, a category or suspect."""

    cause: str
    detail: str = ""  # such as which trait it is


class Draft(NamedTuple):
    data: Data
    table: pd.DataFrame  # the file's columns, with each one-hot group as one
    reasons: dict[str, Reason]  # by column
    free: list[str]  # the columns that advice may change. Each other feature has a reason


def drafted(given: Data) -> Draft:
    """`given`, with a guess for whatever it does not say."""
    table, _ = file_table(given)
    given.check_names(list(table.columns))
    given = _with_one_hot(given, table)
    table = one_hot.joined(table, given)[given.joined_names(list(table.columns))]
    labels, _, favourable = roles.outcomes(table, given)
    favoured = favourable[labels]

    ignore = dict.fromkeys(given.ignore, Reason("ignored")) | _useless(table, given, favoured)
    used = [name for name in table.columns if name != given.target and name not in ignore]
    splits = [name for name in used if guesses.marks_test_set(table[name])]
    if splits and "holdout" not in given.model_fields_set:
        given = given.updated({"holdout": splits[0]})
        ignore[splits[0]] = Reason("holdout")
        used.remove(splits[0])
    traits = {name: trait for name in used if (trait := guesses.trait(table[name]))}
    frozen = dict.fromkeys(given.immutable or (), Reason("frozen"))
    frozen |= {name: Reason("trait", trait) for name, trait in traits.items()}
    sexes = (x for x in traits if traits[x] == "sex" and table[x].nunique() <= limits.MAX_GROUPS)
    settled = {*given.categorical, *(name for _, name in given.mentions())}
    coded = [name for name in used if name not in settled and guesses.is_coded(table[name])]
    cases = (x for x in ignore if x not in given.ignore and guesses.numbers_cases(table[x]))
    data = given.updated(
        {
            "ignore": list(ignore),
            "immutable": list(frozen),
            "group": given.group or next(sexes, None),
            "categorical": [*given.categorical, *coded],
            "identifier": given.identifier or next(cases, None),
        }
    )
    if given.codes is None:
        found = {name: likely_codes(table[name]) for name in used if name not in data.categorical}
        data = data.updated({"codes": {name: codes for name, codes in found.items() if codes}})

    flaws = {name: why_unusable(table[name]) for name in used}
    fixed = {x: Reason("unusable", str(flaw)) for x, flaw in flaws.items() if flaw in _UNVARYING}
    reasons = {name: Reason("settles") for name in used if guesses.settles(table[name], favoured)}
    reasons |= dict.fromkeys(given.categorical, Reason("categorical"))
    reasons |= dict.fromkeys(coded, Reason("coded")) | fixed | ignore | frozen
    return Draft(data, table, reasons, [name for name in used if name not in fixed | frozen])


def _with_one_hot(given: Data, table: pd.DataFrame) -> Data:
    """`given`, with the likely one-hot groups. To freeze one of its columns freezes a group."""
    if given.one_hot is not None:
        return given
    ruled = [name for key, name in given.mentions() if key != "immutable"]
    settled = [given.target, *given.ignore, *given.categorical, *(given.codes or ()), *ruled]
    groups = likely_one_hot(table, settled)
    owners = {member: name for name, members in groups.items() for member in members}
    frozen = [owners.get(name, name) for name in given.immutable or ()]
    return given.updated({"one_hot": groups, "immutable": frozen})


def _useless(table: pd.DataFrame, given: Data, favoured: Mask) -> dict[str, Reason]:
    """The columns to leave out."""
    ruled = {name for _, name in given.mentions()}
    useless, leaks = {}, {}
    names = table.columns.drop([given.target, *given.ignore])
    for name in names:
        column = table[name]
        flaw = why_unusable(column)
        if name in given.categorical or flaw in _UNVARYING:
            continue
        if flaw:
            useless[name] = Reason("unusable", flaw)
        elif problem := stray(column):
            useless[name] = Reason("stray", problem)
        elif column.dtype == "string" and column.nunique() > limits.MAX_LEVELS:
            useless[name] = Reason("many_levels")
        elif name in ruled:
            continue
        elif kind := guesses.bookkeeping(column):
            useless[name] = Reason("bookkeeping", kind)
        elif guesses.repeats(column, favoured):
            leaks[name] = Reason("repeats")
    # In invented data, every feature may settle the outcome.
    rest = (table[name] for name in names.drop([*useless, *leaks]))
    others = any(not guesses.trait(column) and not why_unusable(column) for column in rest)
    return useless | leaks if others else useless
