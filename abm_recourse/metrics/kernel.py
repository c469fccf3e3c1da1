"""Maximum mean discrepancy (MMD) with the kernel k(x, y) = exp(-|x - y|² / (2 bandwidth²)).

A sample is a matrix of rows, or a vector for one column. `device` is the torch device that holds
the kernel matrix; one column that spans at most three bandwidths needs no such matrix.
"""

import math
from collections.abc import Callable, Iterator

import numpy as np
import torch
from scipy.spatial.distance import pdist

from abm_recourse.arrays import Floats, Ints, compiled
from abm_recourse.streams import Streams

_STRIP = 128  # rows of the kernel matrix handled at once
_BATCH = 1000  # permutations handled at once
_FAR = 30.0  # bandwidths from the centre, past which |x|² + |y|² - 2xy loses too many digits
_FLOOR = -50.0  # the kernel is nil below this exponent, and underflow is slow
_TERMS = 26  # of the Taylor series of exp on [-2.25, 2.25]; the rest is below 1e-17
_ROUNDING = 1e-14  # of MMD² in double precision
_SINGLE_ROUNDING = 2e-5  # of a single-precision MMD², relative to its size

# Unbiased MMD² for each split: a column with 1 for the rows of the first sample, else 0.
_Statistic = Callable[[Floats], Floats]


def median_distance(x: Floats) -> float:
    """The median Euclidean distance between rows that differ; NaN if none do."""
    distances = pdist(_rows(x)) if len(x) > 1 else np.empty(0)
    distances = distances[distances > 0]
    return float(np.median(distances, overwrite_input=True)) if len(distances) else math.nan


def mmd(x: Floats, y: Floats, bandwidth: float, device: str = "cpu") -> float:
    """The square root of the plug-in MMD². NaN if a sample has fewer than two rows."""
    pooled = _pool(x, y, bandwidth)
    if pooled is None:
        return math.nan
    rows, weights = _signed_rows(pooled, len(x), len(y))
    if not len(rows):
        return 0.0
    if _is_narrow(rows, bandwidth):
        return float(np.linalg.norm(weights @ _taylor_features(rows, bandwidth)))
    signed = torch.as_tensor(weights, device=device)
    square = signed @ signed
    for start, strip in _kernel_strips(rows, bandwidth, device):
        square += 2 * signed[start : start + _STRIP] @ (strip @ signed[start:])
    return math.sqrt(max(float(square), 0.0))


def excess_mmd2(
    then: Floats, now: Floats, pairs: tuple[Ints, Ints], bandwidth: float, device: str = "cpu"
) -> float:
    """The plug-in MMD², less what sampling alone puts into it, for samples that share people.

    `pairs` has the positions, in `then` and in `now`, of those who are in both. The result is
    exactly 0 for the same people at the same rows, and NaN if a sample has fewer than two rows.
    """
    pooled = _pool(then, now, bandwidth)
    if pooled is None:
        return math.nan
    m, n = len(then), len(now)
    in_then, in_now = pairs[0], m + pairs[1]
    gaps = (pooled[in_then] - pooled[in_now]) / bandwidth
    if len(gaps) == m == n and not gaps.any():
        return 0.0
    to_then, to_now = _mean_kernels(pooled, m, bandwidth, device)
    within_then, between, within_now = to_then[:m].mean(), to_now[:m].mean(), to_now[m:].mean()
    with_self = np.exp(-0.5 * np.square(gaps).sum(axis=1))
    covariance = (with_self - to_now[in_then] - to_then[in_now] + between).sum()
    sampling = (1 - within_then) / m + (1 - within_now) / n - 2 * covariance / (m * n)
    return float(within_then + within_now - 2 * between - sampling)


def _mean_kernels(pooled: Floats, m: int, bandwidth: float, device: str) -> Floats:
    """Each row's mean kernel with the first `m` rows, and with the others."""
    first, copy_of = _distinct(pooled)  # most people stand in both samples at the same row
    samples = (copy_of[:m], copy_of[m:])
    shares = [np.bincount(sample, minlength=len(first)) / len(sample) for sample in samples]
    weights = torch.as_tensor(np.column_stack(shares), device=device)
    means = weights.clone()  # the diagonal's part
    for start, strip in _kernel_strips(pooled[first], bandwidth, device):
        means[start : start + _STRIP] += strip @ weights[start:]
        means[start:] += strip.T @ weights[start : start + _STRIP]
    return np.asarray(means.cpu().numpy()[copy_of].T)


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
    generator = Streams(seed).generator("permutations")
    reached = 0
    for done in range(0, permutations, _BATCH):
        values = statistic(_splits(len(x), len(y), min(_BATCH, permutations - done), generator))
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


def _distinct(rows: Floats) -> tuple[Ints, Ints]:
    """Where each distinct row first stands, and which of those each row is."""
    rows = rows + 0.0  # rows are compared as bytes, so -0.0 must become 0.0
    keys = rows.view(f"V{rows[0].nbytes}").ravel()
    _, first, copy_of = np.unique(keys, return_index=True, return_inverse=True)
    return first, copy_of


def _signed_rows(pooled: Floats, n: int, m: int) -> tuple[Floats, Floats]:
    """The distinct rows whose shares of the two samples differ, and by how much."""
    first, row = _distinct(pooled)
    excess = np.bincount(row, np.repeat([m, -n], [n, m]))  # whole numbers, which cancel exactly
    differs = excess != 0
    return pooled[first[differs]], excess[differs] / (n * m)


def _is_narrow(rows: Floats, bandwidth: float) -> bool:
    return rows.shape[1] == 1 and bool(np.ptp(rows) <= 3 * bandwidth)


def _taylor_features(rows: Floats, bandwidth: float) -> Floats:
    """Features whose inner products are the kernel: exp(-u² / 2) u^j / sqrt(j!), |u| ≤ 1.5."""
    u = (rows - (rows.min() + rows.max()) / 2) / bandwidth
    factors = np.hstack([np.exp(-(u**2) / 2), u / np.sqrt(np.arange(1, _TERMS))])
    return np.cumprod(factors, axis=1)


def _kernel_strips(
    rows: Floats, bandwidth: float, device: str
) -> Iterator[tuple[int, torch.Tensor]]:
    """The kernel matrix above its diagonal, as strips whose top left corner is (start, start)."""
    centre = np.median(rows[:: 1 + len(rows) // 100], axis=0)
    points = torch.as_tensor((rows - centre) / bandwidth, device=device)
    halves = -0.5 * points.square().sum(1, keepdim=True)
    ones = torch.ones_like(halves)
    left, right = torch.hstack([points, halves, ones]), torch.hstack([points, ones, halves])
    far = torch.nonzero(halves[:, 0] < -0.5 * _FAR**2)[:, 0]
    outliers = torch.as_tensor(rows, device=device)[far]
    for start in range(0, len(rows), _STRIP):
        exponents = left[start : start + _STRIP] @ right[start:].T
        # Only pairs of outliers need true differences: an outlier is far from any other row.
        here = int((far < start + _STRIP).sum())
        if here:
            exact = torch.cdist(
                outliers[:here], outliers, compute_mode="donot_use_mm_for_euclid_dist"
            )
            exponents[far[:here, None] - start, far - start] = -0.5 * (exact / bandwidth) ** 2
            far, outliers = far[here:], outliers[here:]
        yield start, _above_diagonal(exponents.clamp_(_FLOOR, 0).exp_())


def _above_diagonal(strip: torch.Tensor) -> torch.Tensor:
    strip[:, : len(strip)].triu_(1)
    return strip


def _splits(n: int, m: int, count: int, generator: np.random.Generator) -> Floats:
    """`count` columns, each with n ones at random places among m zeros."""
    splits = np.empty((n + m, count), dtype=np.float32)
    wanted = np.full(count, float(n))
    for start in range(0, n + m, _STRIP):
        strip = splits[start : start + _STRIP]
        bits = generator.bit_generator.random_raw(strip.size // 2 + 1)  # faster than floats
        _select(
            bits.view(np.int32)[: strip.size].reshape(strip.shape), n + m - start, wanted, strip
        )
    return splits


@compiled
def _select(draws: Ints, left: int, wanted: Floats, chosen: Floats) -> None:
    """Selection sampling: choose each row with the chance (rows wanted) / (rows left)."""
    for i in range(len(draws)):
        for j in range(len(wanted)):
            take = 1.0 if (draws[i, j] * 2.0**-32 + 0.5) * (left - i) < wanted[j] else 0.0
            chosen[i, j] = take
            wanted[j] -= take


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

    def statistic(splits: Floats) -> Floats:
        sums = np.zeros((terms.shape[1], splits.shape[1]))
        for start in range(0, len(terms), _STRIP):  # never a double-precision copy of all splits
            strip = slice(start, start + _STRIP)
            sums += terms[strip].T @ splits[strip].astype(np.float64)
        return from_sums(sums)

    return float(from_sums(terms[:n].sum(axis=0))), statistic, _ROUNDING


def _matrix_statistic(
    pooled: Floats, n: int, bandwidth: float, device: str
) -> tuple[float, _Statistic, float]:
    """The observed MMD², its function of splits and its rounding error, from the kernel matrix.

    Taking a_i + a_j from each entry changes no unbiased MMD². Once every row sums to 0, MMD² is a
    multiple of the sum within the first sample, and single precision is enough to rank the splits.
    """
    size, m = len(pooled), len(pooled) - n
    strips = dict(_kernel_strips(pooled, bandwidth, device))
    sums = torch.zeros(size, dtype=torch.float64, device=device)
    for start, strip in strips.items():
        sums[start : start + _STRIP] += strip.sum(1)
        sums[start:] += strip.sum(0)
    offsets = (sums - sums.sum() / (2 * (size - 1))) / (size - 2)
    factor = 2 * (1 / (n * (n - 1)) + 1 / (m * (m - 1)) + 2 / (n * m))
    share = n / size  # taken from a split, it leaves the sum alone and keeps its terms small
    given = (torch.arange(size, device=device) < n).double() - share
    observed = squares = 0.0
    for start, strip in strips.items():
        rows = slice(start, start + _STRIP)
        _above_diagonal(strip.sub_(offsets[rows, None]).sub_(offsets[start:]))
        observed += factor * float(given[rows] @ (strip @ given[start:]))
        squares += float(strip.ravel() @ strip.ravel())
        strips[start] = strip.float()

    def statistic(splits: Floats) -> Floats:
        weights = torch.as_tensor(splits, device=device).sub_(share)
        total = torch.zeros(splits.shape[1], dtype=torch.float64, device=device)
        for start, strip in strips.items():
            total += (strip @ weights[start:]).mul_(weights[start : start + _STRIP]).sum(0)
        return np.asarray(factor * total.cpu().numpy())

    spread = factor * share * (1 - share) * math.sqrt(squares)  # of MMD² over all splits
    return observed, statistic, _ROUNDING + _SINGLE_ROUNDING * (spread + abs(observed))
