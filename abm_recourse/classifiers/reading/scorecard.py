"""A score as a sum with a term for each feature, read off by moving one feature at a time."""

from typing import Any, NamedTuple

import numpy as np

from abm_recourse.arrays import Floats, Ints, Mask
from abm_recourse.classifiers.base import Fitted
from abm_recourse.classifiers.fitted_estimator import FittedEstimator
from abm_recourse.classifiers.fitted_linear import LINEAR
from abm_recourse.classifiers.libraries import inspection
from abm_recourse.classifiers.libraries.adapters import Regression
from abm_recourse.classifiers.reading.cut_points import cut_points, probes
from abm_recourse.classifiers.unreadable import Unreadable, trying_to_read

_SAME = 1e-6  # in log-odds: nearer scores are those of one bin
_MOST_BINS = 300  # a curve has a score for every value
_SATURATED = 20  # log-odds that come from a chance are lost in rounding beyond this


def may_be_additive(model: Any) -> bool:
    """Whether it ends in a linear model and has no step known to mix features. Reading it tells."""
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


class Terms(NamedTuple):
    weights: Floats  # the slope in each encoded column; 0 for a feature with bins
    bins: dict[int, Bins]


@trying_to_read()
def read_terms(fitted: Fitted, people: Floats, moving: Mask) -> Terms:
    """The terms of the `moving` features; the others may enter in any way. Raises `Unreadable`."""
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
    return Terms(np.asarray(weights), bins)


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
