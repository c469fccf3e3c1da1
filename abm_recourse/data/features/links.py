"""The one map from an action to a row: features that follow from others.

An *action* sets the features that a person acts on. Each link then gives one more feature its
value, after the links that it depends on. The rules, gradient search and `exact` all use this map,
so a new kind of link needs only a subclass of `Link`. A `Cause` is the one link whose feature a
person may also set, which cuts it off from its sources.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from types import ModuleType
from typing import Any, ClassVar

import numpy as np

from abm_recourse.arrays import Floats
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

    @property
    def needs(self) -> list[int]:
        """The features that must be amounts, or the link holds still."""
        return [self.feature, *self.sources]

    def is_due(self, old: Sequence[Array], new: Sequence[Array]) -> Array:
        """For whom `value` replaces the old one: those with a source that has changed."""
        return sum(was != now for was, now in zip(old, new, strict=True)) > 0


@dataclass(frozen=True)
class Ratio(Link):
    """The first source over the second, times a `factor` such as 100."""

    factor: float = 1.0

    linear = False

    def value(self, own: Array, old: Sequence[Array], new: Sequence[Array]) -> Array:
        return self.factor * new[0] / new[1]


@dataclass(frozen=True)
class Sum(Link):
    """Changes by as much as its sources do, each times its weight."""

    weights: tuple[float, ...] = ()

    linear = True

    def value(self, own: Array, old: Sequence[Array], new: Sequence[Array]) -> Array:
        for weight, was, now in zip(self.weights, old, new, strict=True):
            own = own + weight * (now - was)
        return own


class RisesWith(Link):
    """Rises by as much as its one source does, and never falls."""

    linear = True

    def value(self, own: Array, old: Sequence[Array], new: Sequence[Array]) -> Array:
        return own + (new[0] - old[0]).clip(min=0)


@dataclass(frozen=True)
class Equation:
    """A numpy function of some features, which gets its gradients in torch from differences."""

    function: Callable[..., Floats]  # takes a flat array for each feature, as rows store it
    nudges: tuple[float, ...]  # how far to look for each feature's slope; 0 for a category

    def __call__(self, sources: Sequence[Array]) -> Array:
        if isinstance(sources[0], np.ndarray):
            return self._at(sources)
        points = [source.detach().cpu().numpy().astype(float) for source in sources]
        here = self._at(points)
        value = sources[0].new_tensor(here)
        for at, source in enumerate(sources):
            if self.nudges[at] and source.requires_grad:
                slope = source.new_tensor(self._slope(points, at, here))
                value = value + slope * (source - source.detach())
        return value

    def _at(self, points: Sequence[Floats]) -> Floats:
        points = np.broadcast_arrays(*points)
        if not points[0].size:
            return np.empty(points[0].shape)
        with np.errstate(all="ignore"):
            return self.function(*(x.ravel() for x in points)).reshape(points[0].shape)

    def _slope(self, points: Sequence[Floats], at: int, here: Floats) -> Floats:
        """Across both sides of the point, or on the one side where the function is defined."""
        sides = []
        for nudge in (self.nudges[at], -self.nudges[at]):
            there = self._at([*points[:at], points[at] + nudge, *points[at + 1 :]])
            sides.append((there - here) / nudge)
        defined = np.isfinite(sides)
        return np.asarray(np.where(defined, sides, 0).sum(axis=0) / defined.sum(axis=0).clip(1))


@dataclass(frozen=True, kw_only=True)
class Cause(Link):
    """Changes by as much as its `equation` of the sources does, within its `bounds`."""

    equation: Equation
    bounds: tuple[float, float]

    linear = False

    @property
    def needs(self) -> list[int]:
        return [self.feature]  # a source that is no amount is given a typical one

    def value(self, own: Array, old: Sequence[Array], new: Sequence[Array]) -> Array:
        change = self.equation(new) - self.equation(old)
        change[~(abs(change) < np.inf)] = 0  # where the equation is undefined
        low, high = self.bounds
        return (own + change).clip(own.clip(max=low), own.clip(min=high))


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
    acted: Array | None = None,
    dither: Array | None = None,
) -> dict[int, Array]:
    """The new value of each linked feature, by its position.

    Args:
        links: in dependency order.
        before: rows, with features on the last axis.
        after: the same rows with the action carried out. Its linked features are not read,
            unless they are `acted` on.
        known: which values of `before` are amounts. A link with any other value holds still.
        library: numpy or torch, whichever the arrays are of.
        smooth: leave values unrounded, and work them out even where no source has changed yet, so
            that they have gradients.
        acted: which values the action sets, so that they follow from nothing.
        dither: what to add to each person's whole numbers before they are rounded.
    """
    values: dict[int, Array] = {}
    for link in links:
        own = before[..., link.feature]
        old = [before[..., source] for source in link.sources]
        new = [values.get(source, after[..., source]) for source in link.sources]
        value = link.value(own, old, new)
        applies = known[..., link.needs].all(-1)
        if not smooth:
            if link.whole:
                value = library.round(value if dither is None else value + dither)
            applies = applies & link.is_due(old, new)
        value = library.where(applies, value, own)
        if acted is not None:
            value = library.where(acted[..., link.feature], after[..., link.feature], value)
        values[link.feature] = value
    return values
