"""From a fitted classifier to its `Leaves`, checked against its own scores."""

from collections import defaultdict
from collections.abc import Iterator
from math import prod

import numpy as np
from scipy.special import expit

from abm_recourse.arrays import Floats, Ints, Mask, spaced
from abm_recourse.classifiers.base import Classifier, Fitted, log_chances
from abm_recourse.classifiers.estimator import Estimator
from abm_recourse.classifiers.fitted_estimator import FittedEstimator
from abm_recourse.classifiers.reading import sklearn_trees
from abm_recourse.classifiers.reading.cut_points import cut_points, probes, side_by_side
from abm_recourse.classifiers.reading.leaves import Column, Joint, Leaves, lay_out
from abm_recourse.classifiers.reading.tree_model import TreeModel
from abm_recourse.classifiers.trees import Boosting, FittedTrees, Forest
from abm_recourse.classifiers.unreadable import Unreadable, trying_to_read
from abm_recourse.data.features.schema import Schema

_CHECKED = 100  # rows
_BATCH = 8192
_COMBINATIONS = 2_000_000  # of levels, in one of CatBoost's splits


def obstacle(classifier: Classifier) -> str | None:
    """Why the trees of this classifier could not be read, as far as shows before it is fitted."""
    if isinstance(classifier, Estimator):
        return sklearn_trees.obstacle(classifier.model.value)
    if isinstance(classifier, Boosting) and not sklearn_trees.knows_binned_boosting():
        return "this version of scikit-learn keeps its trees in a form that we do not know"
    return None if isinstance(classifier, Forest | Boosting) else "it has no trees"


@trying_to_read()
def read_leaves(fitted: Fitted, rows: Floats, gaps: Mask) -> Leaves:
    """Raises `Unreadable`. `rows` are some people's; `gaps` marks what can be missing."""
    if not isinstance(fitted, FittedEstimator | FittedTrees):
        raise Unreadable.because("it has no trees")
    model = sklearn_trees.read(fitted.model).behind(fitted.feed)
    good = fitted.favourable[fitted.classes]

    def score(sums: Floats) -> Floats:
        chances = np.exp(log_chances(model.chances(sums)))
        return np.asarray(np.log(chances[:, good].sum(axis=1) / chances[:, ~good].sum(axis=1)))

    schema = fitted.encoding.schema
    try:
        columns, lowest, joints = _Survey(model, schema, rows, gaps, wide=True).run()
    except Unreadable:
        raise
    except (ValueError, TypeError, ArithmeticError):  # a logarithm takes nothing far below the data
        columns, lowest, joints = _Survey(model, schema, rows, gaps, wide=False).run()
    edges, values, trees = lay_out(model.trees, columns, lowest, len(model.intercepts))
    leaves = Leaves(edges, joints, values, trees, model.intercepts, score)
    some = rows[spaced(len(rows), _CHECKED)]
    if not np.allclose(expit(score(leaves.sums(some))), expit(fitted.score(some)), atol=1e-4):
        raise Unreadable.because("its trees, as they were read, do not give its own chances")
    return leaves


class _Survey:
    """Finds the feature behind each column that is split on, and its value in each cell."""

    def __init__(
        self, model: TreeModel, schema: Schema, rows: Floats, gaps: Mask, wide: bool
    ) -> None:
        self.model = model
        self.schema = schema
        self.gaps = gaps
        self.tried = probes(schema, rows, wide)
        self.filler = rows[0]
        column = np.concatenate([tree.column[tree.left >= 0] for tree in model.trees])
        threshold = np.concatenate([tree.threshold[tree.left >= 0] for tree in model.trees])
        needs = {need for test in model.tests for need in test.needs}
        self.used = np.array(sorted({*column[column >= 0].tolist(), *(at for at, _ in needs)}), int)
        self.borders = {at: threshold[column == at] for at in self.used.tolist()}
        for at, border in needs:
            self.borders[at] = np.append(self.borders[at], () if border is None else border)
        self.borders = {at: np.unique(borders) for at, borders in self.borders.items()}
        self.categories = {at for at, border in needs if border is None}
        self.categories |= {int(tree.column[node]) for tree in model.trees for node in tree.sets}
        seen = (
            self._seen(side_by_side(probes(schema, rows), self.filler)) if self.categories else {}
        )
        self.levels = {at: np.unique(seen[at]) for at in self.categories}
        self.owners = self._owners()

    def _seen(self, rows: Floats) -> dict[int, Floats]:
        parts = np.split(rows, range(_BATCH, len(rows), _BATCH))
        seen = np.concatenate([self.model.columns(part)[:, self.used] for part in parts])
        return dict(zip(self.used.tolist(), seen.T.copy(), strict=True))

    def _or_missing(self, values: list[Floats]) -> list[Floats]:
        return [
            np.append(x, np.nan if gap else x[-1]) for x, gap in zip(values, self.gaps, strict=True)
        ]

    def _owners(self) -> dict[int, int]:
        """Vary the features whose number has a certain bit, and see which columns follow."""
        rows = side_by_side(self._or_missing(self.tried), self.filler)
        numbers = np.arange(len(self.filler))
        owners = dict.fromkeys(self.borders, 0)
        for bit in range(int(numbers[-1]).bit_length()):
            varied = (numbers >> bit) % 2 == 1
            both = [np.where(varied, rows, self.filler), np.where(varied, self.filler, rows)]
            for at, values in self._seen(np.concatenate(both)).items():
                halves = np.nan_to_num(values, nan=np.inf, posinf=np.inf).reshape(2, -1)
                with_bit, without = (halves != halves[:, :1]).any(axis=1)
                if with_bit and without:
                    raise Unreadable.because(
                        "its trees split on a column that mixes several features"
                    )
                owners[at] += int(with_bit) << bit
        return owners

    def _bins(self, at: int, values: Floats, borders: Floats | None = None) -> Ints:
        if at in self.categories:
            bins = np.searchsorted(self.levels[at], values) + 1
            return np.asarray(np.where(np.isin(values, self.levels[at]), bins, 0))
        bins = np.searchsorted(self.borders[at] if borders is None else borders, values) + 1
        return np.where(np.isnan(values), 0, bins)

    def _marks(self, values: list[Floats]) -> list[Ints]:
        marks: list[Ints] = [np.zeros(len(own), dtype=np.int64) for own in values]
        for at, seen in self._seen(side_by_side(values, self.filler)).items():
            f = self.owners[at]
            marks[f] = marks[f] * 1_000_003 + self._bins(at, seen[: len(values[f])])
        return marks

    def run(self) -> tuple[dict[int, Column], list[Floats], list[Joint]]:
        """Each column, the lowest value of each feature's cells, and the joint features."""
        cuts = cut_points(self.schema, self.tried, self._marks)
        # One value from each cell. A cell beyond all that was tried takes the nearest that was.
        inside = [
            np.append(x[0], own).clip(x[0], x[-1]) for x, own in zip(self.tried, cuts, strict=True)
        ]
        inside = self._or_missing(inside)
        columns = {
            at: Column(self.owners[at], seen[: len(inside[self.owners[at]])])
            for at, seen in self._seen(side_by_side(inside, self.filler)).items()
        }
        lowest = [np.concatenate([[-np.inf], own, [np.inf, np.inf]]) for own in cuts]
        joints = []
        for tests, sources, digits, bits in self._observed(columns, inside):
            if len(sources) == 1:
                feature, patterns = sources[0], bits[digits[0]]
            else:
                patterns, table = np.unique(bits, axis=0, return_inverse=True)
                feature = len(lowest)
                joints.append(Joint(sources, digits, table.ravel()))
                lowest.append(np.zeros(len(patterns) + 1))
            for test, values in zip(tests, patterns.T, strict=True):
                columns[-1 - test] = Column(feature, values.astype(float))
        return columns, lowest, joints

    def _observed(
        self, columns: dict[int, Column], inside: list[Floats]
    ) -> Iterator[tuple[list[int], list[int], list[Ints], Ints]]:
        """For the tests that share their needs: the outcomes for every combination of those."""
        groups = defaultdict(list)
        for at, test in enumerate(self.model.tests):
            groups[test.needs].append(at)
        waiting: list[tuple[list[int], list[int], list[Ints], Floats]] = []
        count = 0
        for number, (needs, tests) in enumerate(groups.items(), start=1):
            marks: dict[int, Ints] = {}
            for at, border in needs:
                f, values = columns[at]
                marks[f] = marks.get(f, 0) * 1_000_003 + self._bins(at, values, np.array([border]))
            kinds = [
                np.unique(x, return_index=True, return_inverse=True)[1:] for x in marks.values()
            ]
            shape = [len(examples) for examples, _ in kinds]
            if prod(shape) > _COMBINATIONS:
                problem = f"one of its splits combines {prod(shape):,} levels"
                raise Unreadable.because(f"{problem}; lower its max_ctr_complexity")
            rows = np.tile(self.filler, (prod(shape), 1))
            for f, (examples, _), places in zip(marks, kinds, np.indices(shape), strict=True):
                rows[:, f] = inside[f][examples[places.ravel()]]
            digits: list[Ints] = [x * prod(shape[at + 1 :]) for at, (_, x) in enumerate(kinds)]
            waiting.append((tests, list(marks), digits, rows))
            count += len(rows)
            if count >= _BATCH or number == len(groups):  # a call for each would be slow
                rows = np.concatenate([rows for *_, rows in waiting])
                asked = [self.model.tests[at] for tests, *_ in waiting for at in tests]
                paths, bits = np.array([(test.path, test.bit) for test in asked]).T
                parts = np.split(rows, range(_BATCH, len(rows), _BATCH))
                seen = np.concatenate(
                    [(self.model.paths(x)[:, paths] >> bits) % 2 > 0 for x in parts]
                )
                for tests, sources, digits, rows in waiting:
                    yield tests, sources, digits, seen[: len(rows), : len(tests)]
                    seen = seen[len(rows) :, len(tests) :]
                waiting, count = [], 0
