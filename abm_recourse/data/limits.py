"""How large a data set may be, and how many people may join it in a run."""

from abm_recourse.settings import InputError

MAX_ROWS = 5_000_000
MAX_COLUMNS = 1_000
MAX_CELLS = 50_000_000
MAX_TEXT = 4_000_000_000  # characters of an unpacked file: 80 for each of the most cells
MAX_LEVELS = 1_000
MAX_CLASSES = 50
MAX_GROUPS = 20
MAX_ENTRANTS = 5_000_000  # in a whole run, which keeps about 1 kB for each
MAX_ENTRANT_CELLS = 100_000_000  # entrants times features


def check_size(rows: int, columns: int) -> None:
    for count, limit, what in (
        (columns, MAX_COLUMNS, "columns"),
        (rows, MAX_ROWS, "rows"),
        (rows * columns, MAX_CELLS, "cells"),
    ):
        if count > limit:
            raise InputError(f"the data has more than {limit:,} {what}, which is the limit")


def check_text(characters: float) -> None:
    if characters > MAX_TEXT:
        size = f"about {characters / 1e9:,.1f} GB unpacked, and the limit is {MAX_TEXT / 1e9:g} GB"
        raise InputError(f"the file is {size}; remove its long texts, or some rows", "path")
