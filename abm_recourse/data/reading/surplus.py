"""What a table has besides its people: columns that it repeats, captions and totals."""

import re
from collections.abc import Collection
from functools import cache

import numpy as np
import pandas as pd

from abm_recourse.arrays import Mask
from abm_recourse.data.notes import Note
from abm_recourse.data.reading.columns import NUMBER_LIKE, place
from abm_recourse.settings import InputError

_SUMMARY = re.compile(
    r"\W*(?:(?:.* )?(?:sub-?)?totals?\b.*|sum|average|avg|mean|median"
    r"|(?:gesamt|zwischen)?(?:summe|ergebnis)|gesamt|totale|totaal|somme|suma|итого|合计|总计)\W*",
    re.IGNORECASE,
)
_CAPTIONS = 3  # rows, at most, that describe the columns below their names
_RARE = 10  # rows. An outcome that more of them share is a class, and no sum
_SUSPECTS = 10_000  # rows with a rare outcome or none, from the bottom, that are looked at


def without_surplus(
    table: pd.DataFrame, target: str, ignore: Collection[str]
) -> tuple[pd.DataFrame, tuple[Note, ...]]:
    """The table with each column once and people only, and a note on whatever was left out."""
    table, notes = _without_copies(table, ignore)
    for _ in range(_CAPTIONS):
        if _starts_with_captions(table):
            where = place(table.iloc[:, 0], [True]).capitalize()
            notes.append(
                Note("captions", None, f"{where} describes the columns, so it is left out")
            )
            table = table.iloc[1:].infer_objects()
    if target in table and (totals := _totals(table, target)).any():
        more = f", and so are {totals.sum() - 1:,} more" if totals.sum() > 1 else ""
        where = place(table[target], totals).capitalize()
        notes.append(Note("totals", None, f"{where} sums up other rows, so it is left out{more}"))
        table = table[~totals].infer_objects()
    return table, tuple(notes)


def _without_copies(
    table: pd.DataFrame, ignore: Collection[str]
) -> tuple[pd.DataFrame, list[Note]]:
    repeats = table.columns.duplicated()
    notes = []
    for name in table.columns[repeats].unique():
        first, *others = (column for label, column in table.items() if label == name)
        if all(map(first.equals, others)):
            notes.append(
                Note("copies", name, "is there more than once, so its copies are left out")
            )
        elif name not in ignore:
            problem = f"two columns are called {name!r}, and they differ"
            raise InputError(f"{problem}; rename one, or list the name under ignore")
    return (table.loc[:, ~repeats] if repeats.any() else table), notes


def _starts_with_captions(table: pd.DataFrame) -> bool:
    """Whether the first row holds labels or units: only words, which no person has too."""
    if len(table) <= _RARE:  # in so few rows, anyone may be unlike the others
        return False
    cells = table.head(1).astype(object).iloc[0].dropna().to_dict()
    if not all(isinstance(x, str) and not NUMBER_LIKE.fullmatch(x) for x in cells.values()):
        return False
    counts = [table[name].isin([cell]).sum() for name, cell in cells.items() if cell.strip()]
    return max(counts, default=0) == 1


def _totals(table: pd.DataFrame, target: str) -> Mask:
    """Rows that have no real outcome, and that are labelled as totals or hold the others' sums."""
    totals = np.zeros(len(table), dtype=bool)
    try:
        codes, outcomes = pd.factorize(table[target])
    except TypeError:  # it holds lists, which is refused later
        return totals
    blank = np.array([not str(outcome).strip() for outcome in outcomes] + [True])[codes]
    rare = np.bincount(codes + 1)[codes + 1] <= _RARE
    suspects = np.flatnonzero(blank | rare)
    if len(outcomes) > _SUSPECTS:  # the target is at fault
        return totals
    # A label that people have too, such as the rating "average", is a level.
    is_level = cache(lambda at, text: table.iloc[:, at][~(blank | rare)].isin([text]).any())
    last = suspects[-_SUSPECTS:]
    labels = map(_label, table.iloc[last].itertuples(index=False))
    totals[last] = [label is not None and not is_level(*label) for label in labels]
    # An outcome that a person has too, or that is a word, makes the label a level like any other.
    figure = np.array([bool(re.search(r"\d", str(outcome))) for outcome in outcomes] + [False])
    totals &= blank | (figure[codes] & ~np.isin(codes, codes[~totals]))
    if len(suspects) <= _SUSPECTS:  # among so many declined, adding up every column is slow
        for end in {0, len(table) - 1} & {*suspects}:
            totals[end] |= _holds_sums(table, end, totals)
    return totals & ~totals.all()


def _label(row: tuple[object, ...]) -> tuple[int, str] | None:
    """The column and text of a row's first words, if those call it a total."""
    for at, cell in enumerate(row):
        if isinstance(cell, str) and cell.strip():
            return (at, cell) if len(cell) < 100 and _SUMMARY.fullmatch(cell) else None
    return None


def _holds_sums(table: pd.DataFrame, row: int, totals: Mask) -> bool:
    """Whether most of a row's numbers, and at least two, are the sums of the people's."""
    own = pd.to_numeric(table.iloc[row].astype("string"), errors="coerce").dropna()
    people = table[~totals & (np.arange(len(table)) != row)]
    sums = 0
    for name, value in own.items():
        values = pd.to_numeric(people[name].astype("string"), errors="coerce").dropna()
        # Among two or three rows, or in a column of mostly zeros, a sum may be chance.
        telling = len(values) >= 10 and (values != 0).sum() > 1
        sums += telling and bool(np.isclose(value, values.sum(), rtol=1e-6))
    return sums >= max(2, len(own) / 2)
