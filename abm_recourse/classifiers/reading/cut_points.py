"""Where a model starts to treat a feature's values differently, in the user's units.

The cut points are found by trying values, so any encoder, scaler or rounding may stand between a
row and the trees or bins.
"""

from collections.abc import Callable

import numpy as np

from abm_recourse.arrays import Floats, Ints, spaced
from abm_recourse.data.features.schema import Feature, Schema

_PROBES = 1024  # of a feature's values in the data, at most
_ROWS = 2048  # to try at once; a call of a pipeline costs about as much as that many rows
_FAR = 1e4  # times a feature's range, since a ratio or a drift may leave it

# From some values of each feature, to a number for each value that changes at every cut point.
Marks = Callable[[list[Floats]], list[Floats] | list[Ints]]


def probes(schema: Schema, rows: Floats, wide: bool = False) -> list[Floats]:
    """For each feature, rising values that leave no bin out. If `wide`, some lie far outside."""
    found = []
    for feature, values in zip(schema.features, rows.T, strict=True):
        if feature.levels:
            found.append(np.arange(len(feature.levels), dtype=float))
            continue
        ends = np.array([*feature.span, *(feature.bounds or ())])
        ends = ends[np.isfinite(ends)]
        values = np.unique(np.append(values[~np.isnan(values)], ends))
        low, high = values[0], values[-1]
        values = values[spaced(len(values), _PROBES)]
        far = _FAR * (high - low + 1) * np.array([-1, 1]) + (low, high) if wide else ()
        beside = [x for x in _around_codes(feature) if low < x < high]
        values = np.concatenate([values, ends, [high], far, feature.codes, beside])
        if feature.kind == "integer":
            every = np.arange(low, high) if high - low < _PROBES else ()
            values = np.rint(np.append(values, every))
        found.append(np.unique(values))
    return found


def _around_codes(feature: Feature) -> Floats:
    codes = np.array(feature.codes, dtype=float)
    if feature.kind == "integer":
        return np.append(codes - 1, codes + 1)
    return np.append(np.nextafter(codes, -np.inf), np.nextafter(codes, np.inf))


def side_by_side(values: list[Floats], filler: Floats) -> Floats:
    """Rows that try all the features' values at once."""
    rows = np.tile(filler, (max(map(len, values)), 1))
    for f, own in enumerate(values):
        rows[: len(own), f] = own
    return rows


def cut_points(schema: Schema, tried: list[Floats], marks: Marks) -> list[Floats]:
    """For each feature, the lowest value of every cell but the first.

    Each level and each special code is a cell. Elsewhere, two neighbours among the values `tried`
    whose marks differ are narrowed down until no value lies between them.
    """
    whole = [feature.kind != "numeric" for feature in schema.features]
    cuts: list[list[Floats]] = [[] for _ in tried]
    grids = [values[None] for values in tried]
    while any(grid.size for grid in grids):
        gaps = []
        for f, found in enumerate(marks([grid.ravel() for grid in grids])):
            grid, found = grids[f], found.reshape(grids[f].shape)
            differ = found[:, :-1] != found[:, 1:]
            low, high = grid[:, :-1][differ], grid[:, 1:][differ]
            done = high - low <= 1 if whole[f] else np.nextafter(low, np.inf) >= high
            cuts[f].append(high[done])
            gaps.append((low[~done], high[~done]))
        pieces = int(np.clip(_ROWS // max(1, *(len(low) for low, _ in gaps)), 4, 64))
        grids = [_between(*gap, pieces, whole[f]) for f, gap in enumerate(gaps)]
    for f, feature in enumerate(schema.features):
        if feature.levels:
            cuts[f].append(tried[f][1:])
        else:
            cuts[f] += [np.array(feature.codes), _around_codes(feature)[len(feature.codes) :]]
    return [np.unique(np.concatenate(own)) for own in cuts]


def _between(low: Floats, high: Floats, pieces: int, whole: bool) -> Floats:
    """A row for each gap, from `low` to `high`. Floats are spaced by count, so 64 halvings do."""
    shares = np.arange(pieces) / pieces
    if whole:
        inner = np.floor(low[:, None] + (high - low)[:, None] * shares)
    else:
        first, last = _ranked(low.view(np.int64)), _ranked(high.view(np.int64))
        counts = last.view(np.uint64) - first.view(np.uint64)
        steps = (counts[:, None] * shares).astype(np.uint64).view(np.int64)
        inner = _ranked(first[:, None] + steps).view(float)
    return np.column_stack([inner, high])


def _ranked(bits: Ints) -> Ints:
    """A float's bits as its rank among all floats, and back."""
    return np.where(bits < 0, np.iinfo(np.int64).min - bits, bits)
