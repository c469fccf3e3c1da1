"""What makes two people alike for natural change: coordinates in which distance measures it."""

from typing import NamedTuple

import numpy as np

from abm_recourse.arrays import Floats, Ints, Mask, compiled, spaced
from abm_recourse.data.features.schema import Feature

_MOST_AXES = 24
_MOST_LEVELS = 12  # of one feature: the commonest get an axis each
_NEGLIGIBLE = 0.05  # a weight
_SAMPLE = 30_000  # records that the weights are estimated on
_TIE_BREAK = 1e-3


class Axes(NamedTuple):
    """One entry for each coordinate. It measures an amount, or flags one value."""

    columns: Ints
    flags: Mask
    marks: Floats  # the value flagged, or else the median amount
    scales: Floats
    weights: Floats
    codes: Floats  # by axis, padded with NaN: the values that are no amounts

    def where(self, which: Mask | Ints) -> "Axes":
        return Axes._make(part[which] for part in self)

    def place(self, values: Floats, draws: Floats) -> Floats:
        """Coordinates for `values`. The last is a draw, so that people alike are equally near."""
        return _place(self, np.ascontiguousarray(values), draws * _TIE_BREAK)


@compiled
def _place(axes: Axes, values: Floats, last: Floats) -> Floats:
    columns, flags, marks, scales, weights, codes = axes
    points = np.empty((len(values), len(columns) + 1), dtype=np.float32)
    for i in range(len(values)):
        for axis in range(len(columns)):
            value = values[i, columns[axis]]
            if flags[axis]:
                position = 1.0 * (value == marks[axis] or (np.isnan(value) & np.isnan(marks[axis])))
            else:
                known = not np.isnan(value)
                for code in range(codes.shape[1]):
                    known &= value != codes[axis, code]
                scaled = (value - marks[axis]) / scales[axis] if known else 0.0
                position = scaled / np.sqrt(1 + abs(scaled))  # so that long tails do not dominate
            points[i, axis] = position * weights[axis]
        points[i, -1] = last[i]
    return points


def _standard_axes(values: Floats, features: list[Feature]) -> Axes:
    """Axes for every column of `values`, on which each column has a variance of 1."""
    found = []
    codes = np.full((len(features), max(len(feature.codes) for feature in features)), np.nan)
    for at, (feature, column) in enumerate(zip(features, values.T, strict=True)):
        codes[at, : len(feature.codes)] = feature.codes
        flagged = np.isnan(column) | np.isin(column, feature.codes) | bool(feature.levels)
        marks, counts = np.unique(column[flagged], return_counts=True)
        found += [(at, True, mark, 1.0) for mark in marks[np.argsort(-counts)[:_MOST_LEVELS]]]
        if len(amounts := column[~flagged]):
            gaps = np.abs(amounts - np.median(amounts))
            found.append((at, False, np.median(amounts), np.median(gaps) or gaps.mean() or 1.0))
    columns, flags, marks, scales = map(np.array, zip(*found, strict=True))
    axes = Axes(columns, flags, marks, scales, np.ones(len(found)), codes[columns])
    variances = _coordinates(axes, values).var(axis=0)
    spreads = np.sqrt(np.bincount(columns, variances))[columns]
    return axes._replace(weights=1 / np.fmax(spreads, 1e-6)).where(variances > 1e-12)


def _coordinates(axes: Axes, values: Floats) -> Floats:
    return axes.place(values, np.zeros(len(values)))[:, :-1].astype(float)


def fit_axes(values: Floats, features: list[Feature], changing: Ints, later: Floats) -> Axes:
    """Axes on which what changes counts in full, and the rest by how much it says of the change.

    Args:
        values: What is known of each observed person before a change.
        features: The feature that each column holds.
        changing: The columns with the present values of the features that change.
        later: Those values one period on.
    """
    some = spaced(len(values), _SAMPLE)
    values, after = values[some], values[some].copy()
    after[:, changing] = later[some]
    axes = _standard_axes(values, features)
    in_full = np.isin(axes.columns, changing)
    points = _coordinates(axes, values)
    changes = (_coordinates(axes, after) - points)[:, in_full]
    points -= points.mean(axis=0)
    changes /= np.fmax(changes.std(axis=0), 1e-9)
    # Ridge regression, since the flags of one feature add up to 1.
    gram = points.T @ points + 0.01 * len(points) * np.eye(points.shape[1])
    slopes = np.linalg.solve(gram, points.T @ changes)
    # Less what chance alone would put into the slopes.
    telling = np.square(slopes).sum(axis=1) - in_full.sum() * np.diag(np.linalg.inv(gram))
    relevance = np.where(in_full, 1, np.sqrt(telling.clip(0, 1))).round(2)
    order = np.argsort(-relevance * points.std(axis=0).round(6), kind="stable")
    kept = order[relevance[order] >= _NEGLIGIBLE][:_MOST_AXES]
    return axes._replace(weights=axes.weights * relevance).where(np.sort(kept))
