"""Which column plays which part."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Annotated, Self

import numpy as np
from pydantic import Field, FiniteFloat, StrictStr, model_validator

from abm_recourse.arrays import Mask
from abm_recourse.data.features.constraints import (
    QUALITIES,
    Constraints,
    Labels,
    Names,
    positions,
    spelling,
)
from abm_recourse.settings import InputError, unknown


class Layout(Constraints):
    """The part that each column plays.

    Args:
        target: The column to predict. It may have more than two classes.
        favourable: The label that people want, or a list of them.
        unknown_outcomes: A blank target is someone who was declined. They are simulated, and never
            trained on. Without this, a blank is refused.
        ignore: Columns that are not features.
        categorical: Categories that are coded as numbers.
        identifier: A column, such as a loan's number, that names people in the ledger, the report
            and letters. No other column that tells people apart leaves the table.
        holdout: The share who are judged but never trained on. Or a column that says who, by true
            and false, yes and no, 1 and 0, or test and train.
        group: A column, feature or ignored, by which results are also given; or several, which are
            crossed; or `""` for none. People stay in their step-0 group.
        bands: Edges for a number under `group`: `{ age = [25, 45] }` makes three groups.
        reference_group: The group that the others are compared with, such as
            `"male, age 45 and over"`. By default, the first.
        codes: Numbers that stand for "no record" or "never": `{ inquiries = [-9, 999] }`.
        one_hot: Columns of 0 and 1 that make one category: `{ home = ["home_own", "home_rent"] }`.
    """

    target: str | None = None
    favourable: Labels | None = None
    unknown_outcomes: bool = False
    ignore: Names = ()
    categorical: Names = ()
    identifier: str | None = None
    holdout: Annotated[float, Field(ge=0, lt=1)] | StrictStr = 0.3
    group: str | tuple[str, ...] | None = None
    bands: (
        dict[str, Annotated[tuple[FiniteFloat, ...], Field(min_length=1, max_length=19)]] | None
    ) = None
    reference_group: str | int | float | bool | None = None
    codes: dict[str, Labels] | None = None
    one_hot: dict[str, Names] | None = None

    @model_validator(mode="after")
    def _check_parts(self) -> Self:
        for key, name in self.mentions():
            if name in self.ignore and key != "immutable":
                raise InputError(f"ignore and {key} contradict each other for {name!r}")
        for key, name in [*self.mentions(), *(("ignore", name) for name in self.ignore)]:
            if name == self.target:
                raise InputError(f"target and {key} contradict each other for {name!r}")
        for key, name in self.bookkeeping.items():
            if name in (self.target, *self.categorical, *(x for _, x in self.mentions())):
                raise InputError(f"{name!r} cannot also be a feature or the target", key)
        if self.favourable == ():
            raise InputError("should name at least one label", "favourable")
        if self.target in (self.codes or {}):
            raise InputError(f"target and codes contradict each other for {self.target!r}")
        return self

    @model_validator(mode="after")
    def _check_groups(self) -> Self:
        if len(set(self.group_columns)) < len(self.group_columns):
            raise InputError("lists a column twice", "group")
        for name, edges in (self.bands or {}).items():
            if name not in self.group_columns:
                raise InputError(f"is for a column under group, and {name!r} is not", "bands")
            if list(edges) != sorted(set(edges)):
                raise InputError("should rise from each edge to the next", f"bands.{name}")
        return self

    @property
    def bookkeeping(self) -> dict[str, str]:
        """The columns that say who people are and who is held out, by the key that names each."""
        given = {"identifier": self.identifier, "holdout": self.holdout}
        return {key: name for key, name in given.items() if isinstance(name, str)}

    @property
    def group_columns(self) -> tuple[str, ...]:
        return (
            (self.group,) if isinstance(self.group, str) and self.group else tuple(self.group or ())
        )

    @model_validator(mode="after")
    def _check_one_hot(self) -> Self:
        groups: dict[str, str] = {}
        for name, members in (self.one_hot or {}).items():
            if not members:
                raise InputError("lists no column", f"one_hot.{name}")
            for member in members:
                if member in groups:
                    raise InputError(f"lists {member!r} twice", "one_hot")
                groups[member] = name
        for key, name in self._named():
            if name in groups and key != "group":
                problem = f"{name!r} is a level of {groups[name]!r} under one_hot"
                raise InputError(f"{problem}, so name {groups[name]!r} instead", key)
        return self

    def _named(self) -> list[tuple[str, str]]:
        """Every (key, name) of a column or a one-hot group."""
        named = [("target", self.target)] if self.target else []
        named += [("group", name) for name in self.group_columns]
        named += self.bookkeeping.items()
        for key in ("ignore", "categorical", "codes", *QUALITIES):
            named += [(key, name) for name in self._under(key)]
        named += [("history", name) for names in self._under("history").values() for name in names]
        return named + self.mentions()

    def check_names(self, columns: Sequence[str]) -> None:
        """Refuse a name that is neither one of `columns` nor a one-hot group of them."""
        groups = self.one_hot or {}
        for name, members in groups.items():
            if name in columns:
                raise InputError(
                    "is a column already; give the group another name", f"one_hot.{name}"
                )
            for member in members:
                if member not in columns:
                    raise unknown("column", member, columns, f"one_hot.{name}")
        for key, name in self._named():
            if name not in columns and name not in groups:
                raise unknown("column", name, [*columns, *groups], key)

    def joined_names(self, columns: Iterable[str]) -> list[str]:
        """`columns`, with each one-hot group in the place of its first column."""
        groups = self.one_hot or {}
        owners = {member: name for name, members in groups.items() for member in members}
        return list(dict.fromkeys(owners.get(column, column) for column in columns))

    def feature_names(self, columns: Sequence[str]) -> list[str]:
        """Those of `joined_names` that may be features."""
        unused = (self.target, *self.ignore, *self.bookkeeping.values())
        return [name for name in self.joined_names(columns) if name not in unused]

    def favoured(self, classes: Sequence[Hashable]) -> Mask:
        """Which of `classes` are favourable."""
        if len(classes) < 2:
            problem = f"{self.target!r} has only one class, {classes[0]!r}; it needs two or more"
            raise InputError(problem, "target")
        favoured = np.zeros(len(classes), dtype=bool)
        favoured[positions(self.favourable or (), classes, "favourable")] = True
        if favoured.all():
            raise InputError("every label is favourable, so nobody can be rejected", "favourable")
        wanted = {spelling(classes[at]) for at in np.flatnonzero(favoured).tolist()}
        alike = [label for label in classes if spelling(label) in wanted]
        if len(alike) > favoured.sum():
            problem = f"{self.target!r} has the spellings {alike}, and only some are favourable"
            raise InputError(f"{problem}; list them all, or tidy the column", "favourable")
        return favoured
