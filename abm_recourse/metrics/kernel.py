"""Maximum mean discrepancy (MMD) with the kernel k(x, y) = exp(-|x - y|² / (2 bandwidth²)).

A sample is a matrix of rows, or a vector for one column. `device` is the torch device that holds
the kernel matrix; one column that spans at most three bandwidths needs no such matrix.
"""

import math
from collections.abc import Callable

import numpy as np

from abm_recourse.arrays import Floats, Ints, compiled
from abm_recourse.metrics import gram
from abm_recourse.metrics.gram import STRIP, from_device, to_device
from abm_recourse.metrics.splits import as_numbers, random_splits, split_products, split_sums

_TERMS = 26  # of the Taylor series of exp on [-2.25, 2.25]; the rest is below 1e-17
_ROUNDING = 1e-14  # of MMD² in double precision
_SINGLE_ROUNDING = 2e-5  # of a single-precision MMD², relative to its size

_Statistic = Callable[[Ints], Floats]  # the unbiased MMD² for each of a batch of splits


def median_distance(x: Floats) -> float:
    """The median Euclidean distance between rows that differ; NaN if none do."""
    squares = _squared_distances(_rows(x).T.copy()) if len(x) > 1 else np.empty(0)
    differ = np.count_nonzero(squares > 0)
    if not differ:
        return math.nan
    # One partition, which is ten times as fast as numpy's median. NaN sorts last.
    upper = np.count_nonzero(squares == 0) + differ // 2
    squares.partition(upper)
    lower = squares[upper] if differ % 2 else squares[:upper].max()
    return (math.sqrt(lower) + math.sqrt(squares[upper])) / 2


@compiled
def _squared_distances(columns: Floats) -> Floats:
    """Of all pairs of rows, as scipy's `pdist`, but for many pairs at once."""
    count = columns.shape[1]
    squares = np.zeros(count * (count - 1) // 2)
    start = 0
    for i in range(1, count):
        to_earlier = squares[start : start + i]
        for f in range(len(columns)):
            column = columns[f]
            own = column[i]
            for j in range(i):
                to_earlier[j] += (column[j] - own) ** 2
        start += i
    return squares


def mmd(x: Floats, y: Floats, bandwidth: float, device: str = "cpu") -> float:
    """The square root of the plug-in MMD². NaN if a sample has fewer than two rows."""
    pooled = _pool(x, y, bandwidth)
    if pooled is None:
        return math.nan
    n, m = len(x), len(y)
    # Whole numbers, which cancel exactly where a row has the same share of both samples.
    rows, weights = gram.merged(pooled, np.repeat([[m], [-n]], [n, m], axis=0))
    weights = weights / (n * m)
    if not len(rows):
        return 0.0
    if _is_narrow(rows, bandwidth):
        return float(np.linalg.norm(weights.T @ _taylor_features(rows, bandwidth)))
    square = np.vdot(weights, gram.weighted_sums(rows, weights, bandwidth, device))
    return math.sqrt(max(float(square), 0.0))


def mmd_test(
    x: Floats,
    y: Floats,
    bandwidth: float,
    permutations: int,
    seed: int,
    device: str = "cpu",
    absolute: bool = False,
) -> tuple[float, float]:
    """The unbiased MMD², and the p-value of a permutation test of it (or of its `absolute` value).

    Both are NaN if a sample has fewer than two rows, or all rows are the same.
    """
    pooled = _pool(x, y, bandwidth)
    if pooled is None or (pooled == pooled[0]).all():
        return math.nan, math.nan
    if _is_narrow(pooled, bandwidth):
        observed, statistic, slack = _feature_statistic(pooled, len(x), bandwidth)
    else:
        observed, statistic, slack = _matrix_statistic(pooled, len(x), bandwidth, device)
    if not permutations:
        return observed, math.nan
    bar = (abs(observed) if absolute else observed) - slack  # so that rounding breaks no tie
    reached = 0
    for splits in random_splits(len(x), len(y), permutations, seed):
        values = statistic(splits)
        reached += int(np.count_nonzero((np.abs(values) if absolute else values) >= bar))
    return observed, (1 + reached) / (1 + permutations)


def _rows(x: Floats) -> Floats:
    return np.ascontiguousarray(x, dtype=np.float64).reshape(len(x), -1)


def _pool(x: Floats, y: Floats, bandwidth: float) -> Floats | None:
    """The rows of both samples, or None if they cannot be compared."""
    if min(len(x), len(y)) < 2 or not bandwidth > 0:
        return None
    pooled = np.concatenate([_rows(x), _rows(y)])
    return pooled if pooled.size and np.isfinite(pooled).all() else None


def _is_narrow(rows: Floats, bandwidth: float) -> bool:
    return rows.shape[1] == 1 and bool(np.ptp(rows) <= 3 * bandwidth)


def _taylor_features(rows: Floats, bandwidth: float) -> Floats:
    """Features whose inner products are the kernel: exp(-u² / 2) u^j / sqrt(j!), |u| ≤ 1.5."""
    u = (rows[:, 0] - (rows.min() + rows.max()) / 2) / bandwidth
    return _powers(np.exp(-(u**2) / 2), u)


@compiled
def _powers(first: Floats, u: Floats) -> Floats:
    factors = 1 / np.sqrt(np.arange(1, _TERMS))
    features = np.empty((len(u), _TERMS))
    for i in range(len(u)):
        features[i, 0] = value = first[i]
        for j in range(1, _TERMS):
            value *= u[i] * factors[j - 1]
            features[i, j] = value
    return features


def _feature_statistic(pooled: Floats, n: int, bandwidth: float) -> tuple[float, _Statistic, float]:
    """The observed MMD², its function of splits and its rounding error, from Taylor features."""
    m = len(pooled) - n
    features = _taylor_features(pooled, bandwidth)
    features -= features.mean(axis=0)  # the second sample's sum is now minus the first's
    diagonal = np.square(features).sum(axis=1)
    terms = np.column_stack([features, diagonal])

    def from_sums(sums: Floats) -> Floats:
        square, own = np.square(sums[:-1]).sum(axis=0), sums[-1]
        within = (square - own) / (n * (n - 1)) + (square - diagonal.sum() + own) / (m * (m - 1))
        return np.asarray(within + 2 * square / (n * m))

    def statistic(splits: Ints) -> Floats:
        return from_sums(split_sums(terms, splits, 0.0).T)

    return float(from_sums(terms[:n].sum(axis=0))), statistic, _ROUNDING


def _matrix_statistic(
    pooled: Floats, n: int, bandwidth: float, device: str
) -> tuple[float, _Statistic, float]:
    """The observed MMD², its function of splits and its rounding error, from the kernel matrix.

    Taking a_i + a_j from each entry changes no unbiased MMD². Once every row sums to 0, MMD² is a
    multiple of the sum within the first sample, and single precision is enough to rank the splits.
    """
    size, m = len(pooled), len(pooled) - n
    strips = dict(gram.strips(pooled, bandwidth, device))
    ones = to_device(np.ones(size), device)
    sums = 0 * ones
    for start, strip in strips.items():
        sums[start : start + STRIP] += ones[start:] @ strip
        sums[start:] += strip @ ones[start : start + STRIP]
    offsets = (sums - sums.sum() / (2 * (size - 1))) / (size - 2)
    factor = 2 * (1 / (n * (n - 1)) + 1 / (m * (m - 1)) + 2 / (n * m))
    share = n / size  # taken from a split, it leaves the sum alone and keeps its terms small
    given = to_device((np.arange(size) < n) - share, device)
    observed = squares = 0.0
    for start, strip in strips.items():
        columns = slice(start, start + STRIP)
        strip -= offsets[columns]
        strip -= offsets[start:, None]
        gram.below_diagonal(strip, device)
        observed += factor * float(given[start:] @ (strip @ given[columns]))
        squares += float(strip.ravel() @ strip.ravel())
        strips[start] = strip.astype(np.float32) if device == "cpu" else strip.float()

    def on_cpu(splits: Ints) -> Floats:
        total = np.zeros(splits.shape[1])
        for start, strip in strips.items():
            rest = splits[start // 8 :]
            total += split_products(split_sums(strip, rest, share), rest, share)
        return factor * total

    def on_device(splits: Ints) -> Floats:
        weights = to_device(as_numbers(splits, size), device) - share
        total = to_device(np.zeros(splits.shape[1]), device)
        for start, strip in strips.items():
            total += (strip.T @ weights[start:]).mul_(weights[start : start + STRIP]).sum(0)
        return factor * from_device(total)

    statistic = on_cpu if device == "cpu" else on_device
    spread = factor * share * (1 - share) * math.sqrt(squares)  # of MMD² over all splits
    return observed, statistic, _ROUNDING + _SINGLE_ROUNDING * (spread + abs(observed))
