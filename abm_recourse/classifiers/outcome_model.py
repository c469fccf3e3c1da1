"""The default outcome model: boosted trees of depth 3.

Under natural change it scores everyone at every step, so it has a loop of its own, several times
as fast as scikit-learn's. scikit-learn keeps these trees private, so the loop is used only if it
gives the model's own scores.
"""

from contextlib import suppress
from typing import Any, ClassVar

import numpy as np
from scipy.special import expit

from abm_recourse.arrays import Floats, Ints, Mask, compiled, spaced
from abm_recourse.classifiers.base import Fitted, Training
from abm_recourse.classifiers.reading import sklearn_trees
from abm_recourse.classifiers.trees import Boosting, FittedTrees
from abm_recourse.classifiers.unreadable import Unreadable, trying_to_read
from abm_recourse.settings import Count

_SPLITS = 7  # of a full tree. Node n has the children 2n + 1 and 2n + 2
_BLOCK = 256  # rows that go through every tree while they are in the processor's cache
_MOST_LEVELS = 200  # in all. Small trees cannot pick out more than this one by one
_PRIOR = 20  # records of average merit that each level is given, to steady the rare ones
_PARTS = 5
_CHECKED = 200  # rows


class ShallowTrees(Boosting):
    """Unlike any lender that we build in, so that advice cannot exploit errors that both share."""

    max_rows: Count | None = 30_000
    in_files: ClassVar[bool] = False

    def _estimator(self, records: int) -> Any:
        trees = int(np.clip(records / 20, 30, 120))  # more would overfit a small table
        return super()._estimator(records).set_params(max_depth=3, max_iter=trees)

    def fit(self, training: Training, previous: Fitted | None = None) -> Fitted:
        if len(training.dataset.classes) != 2 or not np.ptp(training.labels):
            return super().fit(training)
        grown, rows = (
            self._grow_narrow(training),
            training.rows[spaced(len(training.rows), _CHECKED)],
        )
        with suppress(Unreadable), trying_to_read():
            unrolled = _Unrolled(training, grown)
            if np.allclose(expit(unrolled.score(rows)), expit(grown.score(rows)), atol=1e-9):
                return unrolled
        return grown

    def _grow_narrow(self, training: Training) -> FittedTrees:
        encoding = training.encoding
        if encoding.schema.rules.levels.sum() <= _MOST_LEVELS:
            return self._grow(training, encoding.encode(training.rows), encoding.encode)
        # No record's own label may be in its inputs, or the trees would read it there.
        inputs = encoding.encode_narrow(training.rows)
        parts = np.arange(len(inputs)) % _PARTS
        for part in range(_PARTS):
            inputs[parts == part] = _Merits(training, parts != part)(training.rows[parts == part])
        return self._grow(training, inputs, _Merits(training, parts >= 0))


class _Merits:
    """Encodes a category in one column: how well the `known` records at each level turned out."""

    def __init__(self, training: Training, known: Mask) -> None:
        self._encoding = training.encoding
        good = training.dataset.favourable[training.labels[known]]
        narrow = self._encoding.encode_narrow(training.rows[known])
        self._merits = {}
        for f, count in enumerate(self._encoding.schema.rules.levels):
            if count:
                level = narrow[:, f].astype(int)
                above = np.bincount(level, good - good.mean(), count)
                self._merits[f] = above / (np.bincount(level, minlength=count) + _PRIOR)

    def __call__(self, rows: Floats) -> Floats:
        encoded = self._encoding.encode_narrow(rows)
        for f, merits in self._merits.items():
            encoded[:, f] = merits[encoded[:, f].astype(int)]
        return encoded


class _Unrolled(Fitted):
    """Each tree filled out to eight leaves, so that a row takes no branch."""

    def __init__(self, training: Training, grown: FittedTrees) -> None:
        super().__init__(training)
        model = sklearn_trees.read(grown.model)
        self._encode, self._intercept = grown.feed, model.intercepts.item()
        self._columns = np.zeros((len(model.trees), _SPLITS), dtype=np.int64)
        self._leaves = np.empty((len(model.trees), _SPLITS + 1))
        exact = np.full(self._columns.shape, np.inf)
        for at, tree in enumerate(model.trees):
            nodes = [0]
            for place in range(_SPLITS):
                if tree.left[node := nodes[place]] < 0:
                    nodes += [node, node]
                    continue
                self._columns[at, place], exact[at, place] = tree.column[node], tree.threshold[node]
                nodes += [tree.left[node], tree.right[node]]
            self._leaves[at] = tree.values[nodes[_SPLITS:], 0]
        # Encoded rows are float32, so a threshold that is rounded down divides them as before.
        rounded = exact.astype(np.float32)
        self._thresholds = np.where(rounded > exact, np.nextafter(rounded, -np.inf), rounded)

    def logits(self, rows: Floats) -> Floats:
        return np.column_stack([np.zeros(len(rows)), self._log_odds(rows)])

    def score(self, rows: Floats) -> Floats:
        return self._log_odds(rows) if self.favourable[1] else -self._log_odds(rows)

    def _log_odds(self, rows: Floats) -> Floats:
        sums = _sums(self._encode(rows), self._columns, self._thresholds, self._leaves)
        return sums + self._intercept


@compiled
def _sums(encoded: Floats, columns: Ints, thresholds: Floats, leaves: Floats) -> Floats:
    sums = np.empty(len(encoded))
    block = np.zeros((encoded.shape[1], _BLOCK), dtype=np.float32)
    total = np.empty(_BLOCK)
    for start in range(0, len(encoded), _BLOCK):
        count = min(_BLOCK, len(encoded) - start)
        for i in range(count):
            for column in range(encoded.shape[1]):
                block[column, i] = encoded[start + i, column]
        total[:] = 0
        for tree in range(len(leaves)):
            c0, c1, c2, c3, c4, c5, c6 = columns[tree]
            t0, t1, t2, t3, t4, t5, t6 = thresholds[tree]
            v0, v1, v2, v3, v4, v5, v6, v7 = leaves[tree]
            x0, x1, x2, x3 = block[c0], block[c1], block[c2], block[c3]
            x4, x5, x6 = block[c4], block[c5], block[c6]
            for i in range(_BLOCK):  # every test is made, which lets the compiler vectorise
                under3 = v0 if x3[i] <= t3 else v1
                under4 = v2 if x4[i] <= t4 else v3
                under5 = v4 if x5[i] <= t5 else v5
                under6 = v6 if x6[i] <= t6 else v7
                under1 = under3 if x1[i] <= t1 else under4
                under2 = under5 if x2[i] <= t2 else under6
                total[i] += under1 if x0[i] <= t0 else under2
        sums[start : start + count] = total[:count]
    return sums
