"""The one map from an action to a row: features that follow from others.

An *action* sets the features that a person acts on. Each link then gives one more feature its
value, after the links that it depends on. The rules, gradient search and `exact` all use this map,
so a new kind of link needs only a subclass of `Link`.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from types import ModuleType
from typing import Any, ClassVar

import numpy as np

from abm_recourse.settings import InputError

Array = Any  # of numpy or of torch, in the user's units


@dataclass(frozen=True)
class Link(ABC):
    """How the feature at the position `feature` follows from those at `sources`."""

    feature: int
    sources: tuple[int, ...]
    whole: bool = False  # its value is rounded

    # Whether it changes in proportion to each source's rise, and to each source's fall.
    linear: ClassVar[bool]

    @abstractmethod
    def value(self, own: Array, old: Sequence[Array], new: Sequence[Array]) -> Array:
        """Its new value, from its `own` old one and from its sources' old and new ones."""

    def is_due(self, old: Sequence[Array], new: Sequence[Array]) -> Array:
        """For whom `value` replaces the old one: those with a source that has changed."""
        return sum(was != now for was, now in zip(old, new, strict=True)) > 0


class Ratio(Link):
    """The first source over the second."""

    linear = False

    def value(self, own: Array, old: Sequence[Array], new: Sequence[Array]) -> Array:
        return new[0] / new[1]


class RisesWith(Link):
    """Rises by as much as its one source does, and never falls."""

    linear = True

    def value(self, own: Array, old: Sequence[Array], new: Sequence[Array]) -> Array:
        return own + (new[0] - old[0]).clip(min=0)


def dependency_order(sources: Mapping[str, Iterable[str]]) -> list[str]:
    """The keys of `sources`, each after any that it follows from. A circle is refused."""
    try:
        order = list(TopologicalSorter(sources).static_order())
    except CycleError as error:
        first, *rest = map(repr, reversed(error.args[1]))
        circle = f"{first} follows from {', which follows from '.join(rest)}"
        raise InputError(f"{circle}. That is a circle, so remove one of these rules") from None
    return [name for name in order if name in sources]


def consequences(
    links: Iterable[Link],
    before: Array,
    after: Array,
    known: Array,
    library: ModuleType = np,
    smooth: bool = False,
) -> dict[int, Array]:
    """The new value of each linked feature, by its position.

    Args:
        links: in dependency order.
        before: rows, with features on the last axis.
        after: the same rows with the action carried out. Its linked features are not read.
        known: which values of `before` are amounts. A link with any other value holds still.
        library: numpy or torch, whichever the arrays are of.
        smooth: leave values unrounded, and work them out even where no source has changed yet, so
            that they have gradients.
    """
    values: dict[int, Array] = {}
    for link in links:
        own = before[..., link.feature]
        old = [before[..., source] for source in link.sources]
        new = [values.get(source, after[..., source]) for source in link.sources]
        value = link.value(own, old, new)
        applies = known[..., [link.feature, *link.sources]].all(-1)
        if not smooth:
            value = library.round(value) if link.whole else value
            applies = applies & link.is_due(old, new)
        values[link.feature] = library.where(applies, value, own)
    return values
