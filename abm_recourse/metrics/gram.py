"""The kernel matrix of some rows, in strips, on the CPU or a torch device."""

import math
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import torch
from scipy.spatial.distance import cdist

from abm_recourse.arrays import Floats, Ints, compiled

STRIP = 128  # columns of the kernel matrix handled at once
_FAR = 30.0  # bandwidths from the centre, past which |x|² + |y|² - 2xy loses too many digits
_FLOOR = -50.0  # the kernel is nil below this exponent
_SERIES = tuple(1 / math.factorial(n) for n in range(12, 0, -1))  # of exp(x) - 1
_BELOW_DIAGONAL = np.tri(STRIP, k=-1)

Array = Any  # numpy's on the CPU, and otherwise torch's


def to_device(array: Floats | Ints, device: str) -> Array:
    return array if device == "cpu" else torch.as_tensor(array, device=device)


def from_device(array: Array) -> Floats:
    return np.asarray(array.cpu().numpy() if isinstance(array, torch.Tensor) else array)


def strips(rows: Floats, bandwidth: float, device: str) -> Iterator[tuple[int, Array]]:
    """The kernel matrix below its diagonal, as strips whose top left corner is (start, start)."""
    centre = np.median(rows[:: 1 + len(rows) // 100], axis=0)
    points = (rows - centre) / bandwidth
    halves = -0.5 * np.square(points).sum(axis=1, keepdims=True)
    ones = np.ones_like(halves)
    left = to_device(np.hstack([points, halves, ones]), device)
    right = to_device(np.hstack([points, ones, halves]), device)
    far = np.flatnonzero(halves < -0.5 * _FAR**2)
    for start in range(0, len(rows), STRIP):
        strip = left[start:] @ right[start : start + STRIP].T
        # Only pairs of outliers need true differences: an outlier is far from any other row.
        here = far[far < start + STRIP]
        if len(here):
            exact = -0.5 * (cdist(rows[far], rows[here]) / bandwidth) ** 2
            strip[far[:, None] - start, here - start] = to_device(exact, device)
            far = far[len(here) :]
        if device == "cpu":
            _exponentiate(strip.ravel())
        else:
            strip.clamp_(_FLOOR, 0).exp_()
        yield start, below_diagonal(strip, device)


@partial(compiled, fastmath={"contract"})
def _exponentiate(values: Floats) -> None:
    """In place, as exp(x / 64) to the 64th power. Unlike numpy's, it runs on several at once."""
    for i in range(len(values)):
        x = min(max(values[i], _FLOOR), 0.0) / 64
        less_one = 0.0  # kept apart from 1, so that near rows lose no digits
        for coefficient in _SERIES:
            less_one = (less_one + coefficient) * x
        for _ in range(6):
            less_one *= less_one + 2
        values[i] = less_one + 1


def weighted_sums(
    rows: Floats, weights: Floats, bandwidth: float, device: str, count: int | None = None
) -> Floats:
    """The kernel matrix times `weights`; with `count`, only its first so many rows."""
    count = len(rows) if count is None else count
    given = to_device(weights, device)
    sums = given * 1.0  # the diagonal's part
    for start, strip in islice(strips(rows, bandwidth, device), math.ceil(count / STRIP)):
        sums[start : start + STRIP] += strip.T @ given[start:]
        sums[start:count] += strip[: count - start] @ given[start : start + STRIP]
    return from_device(sums)[:count]


def merged(rows: Floats, weights: Floats | Ints) -> tuple[Floats, Floats]:
    """The distinct rows, each with the sum of its weights. None whose sums are all 0."""
    used = weights.any(axis=1)
    if not used.any():
        return rows[:0], np.empty((0, weights.shape[1]))
    first, copy_of = distinct(rows[used])
    sums = np.column_stack([np.bincount(copy_of, x) for x in weights[used].T]).astype(float)
    kept = sums.any(axis=1)
    return rows[used][first[kept]], sums[kept]


def below_diagonal(strip: Array, device: str) -> Array:
    """Zero the rest of a strip, in place."""
    side = strip.shape[1]
    strip[:side] *= to_device(_BELOW_DIAGONAL[:side, :side], device)
    return strip


def distinct(rows: Floats) -> tuple[Ints, Ints]:
    """Where each distinct row first stands, and which of those each row is."""
    return _distinct((rows + 0.0).view(np.uint64))  # compared as bits, so -0.0 must become 0.0


@compiled
def _distinct(rows: Ints) -> tuple[Ints, Ints]:
    """With a hash table, which is 30 times as fast as sorting the rows."""
    bits = int(np.log2(len(rows))) + 2
    slots = np.full(1 << bits, -1)
    first = np.empty(len(rows), dtype=np.int64)
    copy_of = np.empty(len(rows), dtype=np.int64)
    count = 0
    for i in range(len(rows)):
        digest = np.uint64(0)
        for value in rows[i]:
            digest ^= value
            digest = (digest ^ (digest >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
        slot = np.int64(digest >> np.uint64(64 - bits))
        while slots[slot] >= 0 and _differ(rows, i, first[slots[slot]]):
            slot = (slot + 1) % len(slots)
        if slots[slot] < 0:
            slots[slot] = count
            first[count] = i
            count += 1
        copy_of[i] = slots[slot]
    return first[:count], copy_of


@compiled
def _differ(rows: Ints, i: int, j: int) -> bool:
    column = 0
    while column < rows.shape[1] and rows[i, column] == rows[j, column]:
        column += 1
    return bool(column < rows.shape[1])
