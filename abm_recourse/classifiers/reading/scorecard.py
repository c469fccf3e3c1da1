"""A score as a sum with a term for each feature, read off by moving one feature at a time."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from abm_recourse.arrays import Floats, Ints, Mask
from abm_recourse.classifiers.base import Classifier, Fitted
from abm_recourse.classifiers.estimator import Estimator
from abm_recourse.classifiers.fitted_estimator import FittedEstimator
from abm_recourse.classifiers.fitted_linear import LINEAR
from abm_recourse.classifiers.libraries import inspection
from abm_recourse.classifiers.libraries.adapters import Regression
from abm_recourse.classifiers.libraries.points_table import PointsTable
from abm_recourse.classifiers.reading.cut_points import cut_points, probes
from abm_recourse.classifiers.reading.leaves import Column, Leaves, lay_out
from abm_recourse.classifiers.reading.tree_model import Tree, from_nested
from abm_recourse.classifiers.unreadable import Unreadable, trying_to_read
from abm_recourse.data.features.encoding import Encoding
from abm_recourse.data.features.schema import Schema

_SAME = 1e-6  # in log-odds: nearer scores are those of one bin
_FLAT = 1e-9  # in log-odds for a scaled unit: a smaller slope is rounding
_MOST_BINS = 300  # a curve has a score for every value
_SATURATED = 20  # log-odds that come from a chance are lost in rounding beyond this


def may_be_additive(classifier: Classifier) -> bool:
    return isinstance(classifier, Estimator) and is_additive_kind(classifier.model.value)


def is_additive_kind(model: Any) -> bool:
    """Whether it ends in a linear model and has no step known to mix features. Reading it tells."""
    if isinstance(model, PointsTable):
        return True
    if isinstance(model, Regression):
        return model.__name__ != "Probit"
    layers = [inspection.kind(layer) for layer in inspection.layers(model)]
    linear = all(x in LINEAR or x == "Scorecard" or x.endswith("SearchCV") for x in layers)
    return (
        linear
        and not ({*map(inspection.kind, inspection.parts(model))} & inspection.MIXING) - LINEAR
    )


class Bins(NamedTuple):
    cuts: Floats  # the lowest value of every bin but the first
    points: Floats  # of each bin, in log-odds

    def of(self, values: Any) -> Floats:
        return np.asarray(self.points[np.searchsorted(self.cuts, values, side="right")])


@dataclass(frozen=True, eq=False)
class Terms:
    weights: Floats  # the slope in each encoded column; 0 for a feature with bins
    bins: dict[int, Bins]
    encoding: Encoding

    @cached_property
    def leaves(self) -> Leaves | None:
        """A tree for each feature, with a leaf for each cell. None if some number has a slope."""
        trees, columns, lowest = [], {}, []
        for f, feature in enumerate(self.encoding.schema.features):
            weights = self.weights[self.encoding.owner == f]
            if feature.levels:
                points = weights if feature.kind == "categorical" else np.append(0, weights)
                bins = Bins(np.arange(1.0, len(feature.levels)), points[: len(feature.levels)])
            elif abs(weights[0]) > _FLAT:
                return None
            else:
                bins = self.bins.get(f) or Bins(np.empty(0), np.zeros(1))
            # The last two cells are for a missing value, which never changes, and the spare one.
            trees.append(_tree_of_cells(f, np.append(bins.points, [0, 0])))
            lowest.append(np.concatenate([[-np.inf], bins.cuts, [np.inf, np.inf]]))
            columns[f] = Column(f, np.arange(len(bins.points) + 1.0))
        edges, values, owners = lay_out(trees, columns, lowest, 1)
        return Leaves(edges, [], values, owners, np.zeros(1), lambda sums: sums[:, 0])


def _tree_of_cells(f: int, points: Floats) -> Tree:
    """Each split sets the lowest cell apart, so the leaves come in the order of the cells."""

    def read(cells: range) -> Any:
        return points[cells[0]] if len(cells) == 1 else (cells[:1], cells[1:], f, cells[0], False)

    return from_nested(range(len(points)), read)


def moving_features(schema: Schema) -> Mask:
    """The features that people act on, and those that follow them."""
    moving = schema.mutable.copy()
    for link in schema.links:
        moving[link.feature] = moving[list(link.sources)].any()
    return moving


_READ: WeakKeyDictionary[Fitted, tuple[Floats, Mask, Terms]] = WeakKeyDictionary()


def read_terms(fitted: Fitted, people: Floats, rules: Schema) -> Terms:
    """The terms of the features that can move; others may enter in any way. Raises `Unreadable`."""
    moving, known = moving_features(rules), _READ.get(fitted)
    if not (known and np.array_equal(known[0], people, True) and (known[1] == moving).all()):
        _READ[fitted] = people, moving, _read_terms(fitted, people, moving)
    return _READ[fitted][2]


@trying_to_read()
def _read_terms(fitted: Fitted, people: Floats, moving: Mask) -> Terms:
    encoding, schema = fitted.encoding, fitted.encoding.schema
    features, owner = schema.features, encoding.owner
    base = np.array([feature.span[0] for feature in features])
    base = np.where(schema.numeric, np.rint(encoding.centre), base)
    base = np.where(schema.known(base), base, [f.span[0] for f in features])
    bins = {}
    if isinstance(fitted, FittedEstimator):
        bins = _read_bins(fitted, people, base, moving & schema.numeric)
    rows = np.tile(base, (len(owner), 1))
    for column, f in enumerate(owner):
        if moving[f] and f not in bins:
            ends = features[f].bounds or features[f].span
            ends = features[f].span if {*ends} & {*features[f].codes} else ends
            far = max(ends, key=lambda end: abs(end - base[f]))
            rows[column, f] = column - encoding.first[f] if schema.rules.levels[f] else far
    sizes = (encoding.encode(rows) - encoding.encode(base)).diagonal()
    weights = (fitted.score(rows) - fitted.score(base[None])) / np.where(sizes, sizes, 1)

    # A proof is only as good as its premise, and a pipeline may hide a curve or an interaction.
    people = people[:500]
    known = schema.known(people)
    others = np.where(known & known[::-1] & moving, people[::-1], people)
    terms = (encoding.encode(others) - encoding.encode(people))[:, : len(owner)] * weights
    for f, own in bins.items():
        terms[:, encoding.first[f]] = own.of(others[:, f]) - own.of(people[:, f])
    errors = np.abs(fitted.score(others) - fitted.score(people) - terms.sum(axis=1))
    if (errors > 1e-3 * (1 + np.abs(terms).sum(axis=1))).any():
        raise Unreadable.because("its score is no sum of a line or bins for each feature")
    return Terms(np.asarray(weights), bins, encoding)


def _read_bins(fitted: Fitted, people: Floats, base: Floats, numbers: Mask) -> dict[int, Bins]:
    """For each of the `numbers` in which the score is not a straight line."""
    schema = fitted.encoding.schema

    def scores(values: list[Floats]) -> list[Floats]:
        sizes = [len(own) for own in values]
        rows = np.tile(base, (sum(sizes), 1))
        rows[np.arange(len(rows)), np.repeat(np.arange(len(base)), sizes)] = np.concatenate(values)
        return np.split(fitted.score(rows), np.cumsum(sizes)[:-1])

    def marks(values: list[Floats]) -> list[Ints]:
        found: list[Ints] = []
        for name, own in zip(schema.names, scores(values), strict=True):
            ranked = np.sort(own)
            starts = ranked[1:][np.diff(ranked) > _SAME]
            if len(starts) >= _MOST_BINS:
                raise Unreadable.because(f"its score is curved in {name!r}")
            found.append(np.searchsorted(starts, own, side="right"))
        return found

    tried = [
        x if number else x[:0] for x, number in zip(probes(schema, people), numbers, strict=True)
    ]
    for f, own in enumerate(scores(tried)):
        amounts = ~np.isin(tried[f], schema.features[f].codes) & (np.abs(own) < _SATURATED)
        x, y = tried[f][amounts], own[amounts]
        if len(x) < 3 or np.abs(np.interp(x, x[[0, -1]], y[[0, -1]]) - y).max() < 1e-5:
            tried[f] = tried[f][:0]
    binned = [f for f, own in enumerate(tried) if len(own)]
    # A link may take a value beyond the data, where the outer bins are taken to go on.
    cuts = cut_points(schema, tried, marks)
    inside = [
        np.append(x[:1], own).clip(x[0], x[-1]) if len(x) else x
        for x, own in zip(tried, cuts, strict=True)
    ]
    points = scores(inside) if binned else []
    return {f: Bins(cuts[f], points[f]) for f in binned}
