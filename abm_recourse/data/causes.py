"""A causal graph over the features and the target, ready to carry a change to its descendants."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from abm_recourse.arrays import Floats, Mask
from abm_recourse.data.links import Cause, Equation, Link


class TargetModel(NamedTuple):
    """The log-odds of the favourable label, from the features at the positions `sources`."""

    sources: tuple[int, ...]
    log_odds: Equation
    is_given: bool  # by the user, and not our own linear fit


@dataclass(frozen=True, eq=False)
class Causes:
    """A node is a feature's position. The target comes after the last, and holds the label."""

    links: tuple[Link, ...]  # the causes and the schema's other links, in dependency order
    # By node, what stands in for a value that is not known. For the label, the unfavourable one.
    typical: Floats
    target_parents: tuple[int, ...] | None = None  # None if the target is not in the graph
    target_model: TargetModel | None = None  # None if the target has no parents

    @property
    def target(self) -> int:
        return len(self.typical) - 1

    @cached_property
    def children(self) -> tuple[Cause, ...]:
        """The links of the features that have causes."""
        return tuple(link for link in self.links if isinstance(link, Cause))

    @cached_property
    def ancestors_of_target(self) -> Mask:
        """By feature."""
        found = np.zeros(len(self.typical), dtype=bool)
        found[list(self.target_parents or ())] = True
        for link in reversed(self.links):
            found[list(link.sources)] |= found[link.feature]
        return found[:-1]

    @cached_property
    def descendants_of_target(self) -> Mask:
        """By feature."""
        return self.downstream([self.target])

    @cached_property
    def is_source(self) -> Mask:
        """The features that some equation reads."""
        read = [at for link in self.links for at in link.sources]
        return np.isin(np.arange(self.target), [*read, *(self.target_parents or ())])

    def log_odds(self, nodes: Floats) -> Floats:
        """Of the favourable label, by the target's own equation."""
        assert self.target_model is not None
        return np.asarray(self.target_model.log_odds(nodes.T[list(self.target_model.sources)]))

    def downstream(self, nodes: Iterable[int]) -> Mask:
        """The features that a change to any of `nodes` reaches while the label stays as it is."""
        nodes = set(nodes)
        found = np.zeros(len(self.typical), dtype=bool)
        for link in self.links:
            found[link.feature] = any(at in nodes or found[at] for at in link.sources)
        return found[:-1]
