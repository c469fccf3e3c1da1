"""Random splits of pooled rows into two samples, and sums over them, for permutation tests.

A batch of splits is a matrix of bytes with a column for each split. Bit b of byte g is set if row
8 g + b is in the first sample.
"""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from abm_recourse.arrays import Floats, Ints, compiled
from abm_recourse.streams import Streams

_BATCH = 1000  # splits handled at once
_STRIP = 128  # rows drawn at once


def random_splits(n: int, m: int, count: int, seed: int) -> Iterator[Ints]:
    """Batches of `count` splits in all, each with n rows at random places among m others."""
    drawn = 0
    for done in range(0, count, _BATCH):
        batch, drawn = _batch(n, m, min(_BATCH, count - done), seed, drawn)
        yield batch


def as_numbers(splits: Ints, rows: int) -> Floats:
    """A column for each split, with 1 for the rows of the first sample, else 0."""
    bits = np.unpackbits(splits.view(np.uint8), axis=0, count=rows, bitorder="little")
    return bits.astype(np.float32)


@lru_cache(maxsize=8)  # the test of the model's scores has the same sizes at every step
def _batch(n: int, m: int, count: int, seed: int, drawn: int) -> tuple[Ints, int]:
    """The splits that follow the stream's first `drawn` numbers, and how many are then used."""
    splits = np.zeros((-(-(n + m) // 8), count), dtype=np.uint8)
    wanted = np.full(count, float(n))
    for start in range(0, n + m, _STRIP):
        draws = _draws(seed, drawn, count)[: n + m - start]
        _select(draws, n + m - start, wanted, splits[start // 8 :])
        drawn += draws.size // 2 + 1
    splits.flags.writeable = False
    return splits, drawn


@lru_cache(maxsize=20)  # 10 MB. The tests of the people differ in size, but draw the same numbers
def _draws(seed: int, drawn: int, count: int) -> Ints:
    bits = np.random.PCG64(Streams(seed).key("permutations")).advance(drawn)
    return np.asarray(bits.random_raw(_STRIP * count // 2)).view(np.int32).reshape(_STRIP, count)


@compiled
def _select(draws: Ints, left: int, wanted: Floats, splits: Ints) -> None:
    """Selection sampling: choose each row with the chance (rows wanted) / (rows left)."""
    for i in range(len(draws)):
        chosen = splits[i // 8]
        bit = np.uint8(1 << i % 8)
        for j in range(len(wanted)):
            take = (draws[i, j] * 2.0**-32 + 0.5) * (left - i) < wanted[j]
            chosen[j] |= bit if take else np.uint8(0)
            wanted[j] -= 1.0 if take else 0.0


@compiled
def split_sums(matrix: Floats, splits: Ints, share: float) -> Floats:
    """`(as_numbers(splits) - share).T @ matrix`, in the matrix's precision.

    Eight rows have only 256 subsets, so it adds up each of those once and lets every split look
    its own up: the method of the Four Russians, about 2.5 times as fast as the product.
    """
    width = matrix.shape[1]
    sums = np.zeros((splits.shape[1], width), dtype=matrix.dtype)
    tables = np.empty((4, 256, width), dtype=matrix.dtype)
    last = len(splits) - 1
    for g in range(0, len(splits), 4):  # four at a time, so that `sums` is read less often
        for t in range(4):
            _fill(tables[t], matrix[8 * (g + t) : 8 * (g + t + 1)], share)
        for j in range(len(sums)):
            a = tables[0, splits[g, j]]
            b = tables[1, splits[min(g + 1, last), j]]
            c = tables[2, splits[min(g + 2, last), j]]
            d = tables[3, splits[min(g + 3, last), j]]
            total = sums[j]
            for column in range(width):
                total[column] += (a[column] + b[column]) + (c[column] + d[column])
    return sums


@compiled
def _fill(table: Floats, rows: Floats, share: float) -> None:
    """Each subset's sum of up to eight rows, less `share` of them all. No rows give zeros."""
    table[0] = 0
    for row in rows:
        for column in range(len(row)):
            table[0, column] -= share * row[column]
    for bit in range(len(rows)):
        row = rows[bit]
        for subset in range(1 << bit):
            without, within = table[subset], table[subset + (1 << bit)]
            for column in range(len(row)):
                within[column] = without[column] + row[column]
    if not len(rows):
        table[:] = 0


@compiled
def split_products(sums: Floats, splits: Ints, share: float) -> Floats:
    """For each split, the inner product of its row of `sums` with itself less `share`."""
    signs = ((np.arange(256)[:, None] >> np.arange(8)) & 1) - share  # of each byte's eight rows
    totals = np.empty(len(sums))
    whole = sums.shape[1] // 8
    lanes = np.empty(8)  # separate sums, which the processor adds at once
    for j in range(len(sums)):
        lanes[:] = 0
        for g in range(whole):
            byte = splits[g, j]
            for bit in range(8):
                lanes[bit] += sums[j, 8 * g + bit] * signs[byte, bit]
        for row in range(8 * whole, sums.shape[1]):
            lanes[0] += sums[j, row] * signs[splits[whole, j], row % 8]
        totals[j] = lanes.sum()
    return totals
