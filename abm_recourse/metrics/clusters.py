"""Two rules for the number of clusters in scaled rows, from k-means with k = 1 to 10."""

import math
from collections.abc import Iterator

import numpy as np

from abm_recourse.arrays import Floats, Ints, compiled
from abm_recourse.streams import Streams

_MOST = 10  # clusters
_CANDIDATES = 16  # rows tried as each new centre
_PAIRS = 4  # of those rows, tried as further starts for two clusters
_TOLERANCE = 1e-3  # k-means stops when the mean distance to a centre gains less than this share
_ORDINARY = 10.0  # scaled units from the median, past which a value grows only as its logarithm
_REFERENCES = 20  # uniform samples behind the gap statistic


def elbow(x: Floats, seed: int) -> float:
    """The k at which Kneedle finds an elbow in the inertia; NaN if it finds none.

    With only ten points on the curve, it tends to count too few from six clusters on.
    """
    from kneed import KneeLocator  # imports matplotlib

    rows = _tamed(x)
    if rows is None:
        return math.nan
    inertias = list(_inertias(rows, Streams(seed).generator("k-means")))
    counts = range(1, _MOST + 1)
    knee = KneeLocator(counts, inertias, curve="convex", direction="decreasing").knee
    return math.nan if knee is None else float(knee)


def gap(x: Floats, seed: int) -> float:
    """The first k whose gap is within a standard error of the next; NaN if none up to 10 is.

    References are uniform in a box on the principal axes (Tibshirani, Walther and Hastie 2001).
    Their rule can stop at 1 for many evenly spread clusters, which no single cut separates well.
    """
    rows = _tamed(x)
    if rows is None:
        return math.nan
    streams = Streams(seed)
    sides = _sides(rows)
    curves = [_inertias(rows, streams.generator("k-means"), _MOST + 1)]
    for reference in range(_REFERENCES):
        generator = streams.generator(f"gap reference {reference}")
        curves.append(_inertias(sides * generator.random(rows.shape), generator, _MOST + 1))
    previous = -math.inf
    for k, (inertia, *references) in enumerate(zip(*curves, strict=True), start=1):
        if min(references) == 0:  # a cluster for every row
            break
        if inertia == 0:  # k distinct rows
            return float(k)
        logs = np.log(references)
        current = logs.mean() - math.log(inertia)
        if previous >= current - logs.std() * math.sqrt(1 + 1 / _REFERENCES):
            return float(k - 1)
        previous = current
    return math.nan


def _sides(rows: Floats) -> Floats:
    """The rows' extent along each principal axis, from that of least variance up."""
    count, width = rows.shape
    if width <= count:
        return np.asarray(np.ptp(rows @ np.linalg.eigh(rows.T @ rows).eigenvectors, axis=0))
    squares, directions = np.linalg.eigh(rows @ rows.T)  # the other axes have no extent
    return np.pad(np.ptp(directions, axis=0) * np.sqrt(squares.clip(min=0)), (width - count, 0))


def _tamed(x: Floats) -> Floats | None:
    """Centred rows in which no outlier outweighs the rest, or None if there is nothing to split."""
    if len(x) < 3 or not np.isfinite(x).all() or (x == x[0]).all():
        return None
    rows = np.array(x, dtype=np.float64, order="C").reshape(len(x), -1)
    rows -= np.median(rows, axis=0)
    far = np.abs(rows) > _ORDINARY
    rows[far] = np.copysign(_ORDINARY + np.log1p(np.abs(rows[far]) - _ORDINARY), rows[far])
    return np.asarray(rows - rows.mean(axis=0))


def _inertias(rows: Floats, generator: np.random.Generator, most: int = _MOST) -> Iterator[float]:
    """The inertia for k = 1 to `most`.

    Each k starts from the last centres and one more, chosen as in greedy k-means++. That takes
    few iterations, and the curve cannot rise.
    """
    norms = np.square(rows).sum(axis=1)
    columns = np.ascontiguousarray(rows.T)
    centres = rows.mean(axis=0, keepdims=True)
    squares = np.square(rows - centres).sum(axis=1)
    nil = 1e-12 * squares.sum()  # what rounding leaves when every row is a centre
    yield float(squares.sum())
    for k in range(2, most + 1):
        if squares.sum() > nil:
            tried = generator.choice(len(rows), _CANDIDATES, p=squares / squares.sum())
            best = tried[_left_over(norms[tried], norms, rows[tried] @ columns, squares).argmin()]
            starts = [np.vstack([centres, rows[best]])]
            if k == 2:  # the overall mean is a poor start: it cuts off one group, never half
                starts += [rows[pair] for pair in tried[: 2 * _PAIRS].reshape(-1, 2)]
            enough = _TOLERANCE * math.sqrt(squares.mean())
            fits = [_fit(rows, columns, start, enough) for start in starts]
            centres, squares = min(fits, key=lambda fit: float(fit[1].sum()))
        yield float(squares.sum()) if squares.sum() > nil else 0.0


@compiled
def _left_over(own: Floats, norms: Floats, products: Floats, squares: Floats) -> Floats:
    """The inertia with each tried row as one more centre, from its products with all rows."""
    inertias = np.zeros(len(own))
    for i in range(len(norms)):
        for tried in range(len(own)):
            inertias[tried] += min(own[tried] + norms[i] - 2 * products[tried, i], squares[i])
    return inertias


@compiled
def _fit(rows: Floats, columns: Floats, centres: Floats, enough: float) -> tuple[Floats, Floats]:
    """The centres that k-means reaches, and each row's squared distance to the nearest.

    These are scipy's rounds and its rule for stopping, without its cost for each call.
    """
    last = np.inf
    while True:
        nearest, squares = _assign(columns, centres)
        centres = _means(rows, nearest, len(centres))
        distance = np.sqrt(squares).mean()
        if not abs(last - distance) > enough:
            return centres, _assign(columns, centres)[1]
        last = distance


@compiled
def _assign(columns: Floats, centres: Floats) -> tuple[Ints, Floats]:
    count = columns.shape[1]
    nearest = np.zeros(count, dtype=np.int64)
    least = np.full(count, np.inf)
    squares = np.empty(count)
    for k in range(len(centres)):
        squares[:] = 0
        for f in range(len(columns)):
            column, centre = columns[f], centres[k, f]
            for i in range(count):
                squares[i] += (column[i] - centre) ** 2
        for i in range(count):
            nearest[i] = k if squares[i] < least[i] else nearest[i]
            least[i] = min(squares[i], least[i])
    return nearest, least


@compiled
def _means(rows: Floats, nearest: Ints, count: int) -> Floats:
    """Of the clusters that have a row."""
    sums = np.zeros((count, rows.shape[1]))
    sizes = np.zeros((count, 1))
    for i, k in enumerate(nearest):
        sizes[k, 0] += 1
        for f in range(rows.shape[1]):
            sums[k, f] += rows[i, f]
    used = sizes[:, 0] > 0
    return sums[used] / sizes[used]
