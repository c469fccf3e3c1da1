"""Trees in one form, whichever library grew them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, cast

import numpy as np
from scipy.sparse import issparse
from scipy.special import expit, softmax

from abm_recourse.arrays import Floats, Ints, Mask


class Tree(NamedTuple):
    """Arrays over nodes. A value goes left if it is at most the threshold, or in the node's set."""

    left: Ints  # negative at a leaf
    right: Ints
    column: Ints  # at a split, -1 is the model's first joint test, -2 its second...
    threshold: Floats
    missing_left: Mask
    values: Floats  # (node, output); only those of leaves are read
    sets: dict[int, Floats]
    output: int = 0  # the first of the sums that it adds to


class JointTest(NamedTuple):
    """A split that can only be observed, and that may depend on several columns."""

    needs: tuple[tuple[int, float | None], ...]  # a column, and its threshold unless a category
    path: int  # the column of `TreeModel.paths`, and the bit in it, that is set on going right
    bit: int


@dataclass(frozen=True, eq=False)
class TreeModel:
    """A model as: inputs, to `columns`, through trees to sums, to `chances` for each label."""

    trees: list[Tree]
    intercepts: Floats  # of the sums
    width: int
    columns: Callable[[Any], Floats]
    chances: Callable[[Floats], Floats]
    tests: tuple[JointTest, ...] = ()
    paths: Callable[[Any], Ints] = lambda inputs: np.empty((inputs.shape[0], 0), dtype=int)
    decision_scale: float = 1.0  # from the sums to the model's `decision_function`

    def behind(self, transform: Callable[[Any], Any]) -> "TreeModel":
        return replace(
            self,
            columns=lambda inputs: self.columns(transform(inputs)),
            paths=lambda inputs: self.paths(transform(inputs)),
        )


def averaged(members: Sequence[TreeModel], weights: Any = None) -> TreeModel:
    """One model, whose chances are the mean of theirs."""
    trees: list[Tree] = []
    tests: list[JointTest] = []
    outputs = np.cumsum([0, *(len(tree_model.intercepts) for tree_model in members)])
    width = paths = 0
    for tree_model, output in zip(members, outputs.tolist(), strict=False):
        for tree in tree_model.trees:
            column = np.where(tree.column < 0, tree.column - len(tests), tree.column + width)
            trees.append(tree._replace(column=column, output=tree.output + output))
        for test in tree_model.tests:
            needs = tuple((column + width, border) for column, border in test.needs)
            tests.append(JointTest(needs, test.path + paths, test.bit))
        width += tree_model.width
        paths += len(tree_model.trees) if tree_model.tests else 0

    def chances(sums: Floats) -> Floats:
        parts = zip(members, np.split(sums, outputs[1:-1], axis=1), strict=True)
        return np.asarray(np.average([g.chances(part) for g, part in parts], 0, weights))

    return TreeModel(
        trees,
        np.concatenate([tree_model.intercepts for tree_model in members]),
        width,
        lambda inputs: np.hstack([tree_model.columns(inputs) for tree_model in members]),
        chances,
        tuple(tests),
        lambda inputs: np.hstack(
            [tree_model.paths(inputs) for tree_model in members if tree_model.tests]
        ),
    )


def from_log_odds(sums: Floats) -> Floats:
    return np.asarray(expit(np.hstack([-sums, sums])) if sums.shape[1] == 1 else softmax(sums, 1))


def dense(inputs: Any, dtype: type = np.float64) -> Floats:
    """A matrix of float64, after the rounding to `dtype` that a library does."""
    if issparse(inputs):
        inputs = cast(Any, inputs).toarray()
    elif hasattr(inputs, "iloc"):
        inputs = inputs.to_numpy(dtype=float, na_value=np.nan)
    return np.asarray(inputs, dtype=dtype).astype(float)


def from_nested(root: Any, read: Callable[[Any], Any], output: int = 0) -> Tree:
    """`read` gives a leaf's values, or (left, right, column, threshold or set, missing_left)."""
    nodes, splits, leaves, sets = [root], [], {}, {}
    for at, node in enumerate(nodes):  # it grows meanwhile
        found = read(node)
        if not isinstance(found, tuple):
            leaves[at] = np.atleast_1d(found)
            splits.append((-1, -1, 0, 0.0, False))
            continue
        left, right, column, threshold, missing_left = found
        if isinstance(threshold, list):
            sets[at], threshold = np.array(threshold, dtype=float), 0.0
        splits.append((len(nodes), len(nodes) + 1, column, threshold, missing_left))
        nodes += [left, right]
    values = np.zeros((len(nodes), len(leaves[len(nodes) - 1])))
    values[list(leaves)] = list(leaves.values())
    left, right, column, threshold, missing_left = map(np.array, zip(*splits, strict=True))
    return Tree(left, right, column, threshold, missing_left, values, sets, output)
