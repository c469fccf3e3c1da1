"""A causal graph over the features and the target, ready to carry a change to its descendants."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from abm_recourse.arrays import Floats, Mask
from abm_recourse.data.features.links import Cause, Equation, Link, Ratio, Sum


class TargetModel(NamedTuple):
    """The log-odds of the favourable label, from the features at the positions `sources`."""

    sources: tuple[int, ...]
    log_odds: Equation
    is_given: bool  # by the user, and not our own linear fit
    stand_ins: Floats  # by source, for a value that is missing
    codes: tuple[tuple[float, ...], ...]  # by source, the numbers that count as missing

    def score(self, rows: Floats) -> Floats:
        columns = []
        for at, stand_in, codes in zip(self.sources, self.stand_ins, self.codes, strict=True):
            unknown = np.isnan(rows[:, at]) | np.isin(rows[:, at], codes)
            columns.append(np.where(unknown, stand_in, rows[:, at]))
        return np.asarray(self.log_odds(columns))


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
        """By feature. A ratio of ancestors only restates them, so it is one too."""
        found = np.zeros(len(self.typical), dtype=bool)
        found[list(self.target_parents or ())] = True
        for link in reversed(self.links):
            found[list(link.sources)] |= found[link.feature]
        for link in self.links:
            restates = isinstance(link, Ratio | Sum)
            found[link.feature] |= restates and found[list(link.sources)].all()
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

    def downstream(self, nodes: Iterable[int]) -> Mask:
        """The features that a change to any of `nodes` reaches while the label stays as it is."""
        nodes = set(nodes)
        found = np.zeros(len(self.typical), dtype=bool)
        for link in self.links:
            found[link.feature] = any(at in nodes or found[at] for at in link.sources)
        return found[:-1]
