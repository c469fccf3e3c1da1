"""A data set once it has been read or drawn: plain arrays, and what they mean."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from abm_recourse.arrays import Floats, Ints, Mask
from abm_recourse.data.features.schema import Schema
from abm_recourse.data.notes import Note
from abm_recourse.streams import Streams


class Sample(NamedTuple):
    """Some people, one entry each."""

    rows: Floats
    labels: Ints  # positions in `Dataset.classes`
    groups: Ints  # positions in `Dataset.group_names`; all 0 without a group column
    hidden: Floats  # what moves the true outcome but is in no feature; all 0 without a truth
    luck: Floats  # the true label is favourable where luck < the true chance; all 0 likewise


@dataclass(frozen=True, eq=False)
class Dataset:
    schema: Schema
    people: Sample
    classes: tuple[Hashable, ...]  # the target's labels as the user wrote them
    favourable: Mask  # by class
    group_names: tuple[str, ...] = ()
    # The true chance of the favourable label, from (rows, hidden). Two classes only.
    truth: Callable[[Floats, Floats], Floats] | None = None
    # Fresh people for given person numbers. Without it, entrants are resampled from the data.
    draw: Callable[[Streams, Ints], Sample] | None = None
    notes: tuple[Note, ...] = ()
    target: str = "target"  # the name of the labels' column
    table: pd.DataFrame | None = None  # a user's own DataFrame, with a row for each person
    truth_is_fitted: bool = False  # an outcome model stands in for an equation
    identifiers: pd.Series | None = None  # the column that `data.identifier` names, as text
    held_out: Mask | None = None  # if a column says who
    unknown: Mask | None = None  # rows with no outcome, if there are any; their labels mean nothing
    # A column of the user's table that is no feature, if it holds numbers. It is read on demand.
    other_numbers: Callable[[str], Floats | None] | None = None
    copy_of: Ints | None = None  # where some people are copies: each one's row in the user's table
    resampled: bool = False  # whether it stands for another table that could have been drawn

    @property
    def has_outcome(self) -> Mask:
        return np.ones(len(self.people.rows), dtype=bool) if self.unknown is None else ~self.unknown

    @property
    def originals(self) -> Ints:
        """A number for each person, which the copies of one row share."""
        return np.arange(len(self.people.rows)) if self.copy_of is None else self.copy_of
