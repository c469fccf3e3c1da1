"""How far some people have shifted since a start, by the kernel of `kernel.py`.

Every statistic here is made of sums of the kernel over pairs from two samples. While most people
stand where they began, a sample of now is taken as that of the start and a change. The work for a
comparison then grows with the number who changed, and not with everyone.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from abm_recourse.arrays import Floats, Ints, Mask
from abm_recourse.metrics import gram
from abm_recourse.metrics.memo import Memo


class Crowd(NamedTuple):
    """People, each with a row and in one stratum. Samples are chosen by a mask over the strata."""

    people: Ints  # ascending at the start. Later, a copy of someone has that person's number
    rows: Floats
    strata: Ints


@dataclass(frozen=True, eq=False)
class Shift:
    """A sample is a vector that says how often it has each of these sets of rows:

    each stratum at the start; each stratum now; and those who were in the watched strata both
    times, at their first rows and at their rows now. With `as_changes`, each set but the first
    kind is less the one that it comes from.
    """

    products: Floats  # the kernel's sum over the pairs from each two of those sets
    sizes: Floats  # of each set; for a change, the net one
    as_changes: bool
    watched: Mask
    alike: float  # pairs of the watched now who are one person or copies of one, in either order
    with_self: float  # the kernel's sum between each row then and now, of those watched in both

    def _then(self, strata: Mask) -> Floats:
        return np.concatenate([strata, np.zeros(len(strata) + 2)])

    def _now(self, strata: Mask) -> Floats:
        return np.concatenate([strata * self.as_changes, strata, np.zeros(2)])

    def _mean(self, sample: Floats) -> Floats:
        """NaN for fewer than two rows."""
        size = float(self.sizes @ sample)
        return sample / (size if size > 1 else math.nan)

    def _product(self, a: Floats, b: Floats) -> float:
        return float(a @ self.products @ b)

    def mmd(self, strata: Mask) -> float:
        """The square root of the plug-in MMD² between these strata then and now."""
        gap = self._mean(self._then(strata)) - self._mean(self._now(strata))
        return float(np.sqrt(np.maximum(self._product(gap, gap), 0)))

    def unbiased_mmd2(self, then: Mask, now: Mask) -> float:
        """Between some strata then and others now, which must share no people."""
        samples = self._then(then), self._now(now)
        x, y = map(self._mean, samples)
        if np.isnan(x + y).any():
            return math.nan
        m, n = (float(self.sizes @ sample) for sample in samples)
        within = (m * self._product(x, x) - 1) / (m - 1) + (n * self._product(y, y) - 1) / (n - 1)
        return within - 2 * self._product(x, y)

    def excess_mmd2(self) -> float:
        """The watched strata's plug-in MMD², less what sampling alone puts into it."""
        then, now = self._then(self.watched), self._now(self.watched)
        x, y = self._mean(then), self._mean(now)
        if np.isnan(x + y).any():
            return math.nan
        both_then, both_now = np.eye(len(x))[-2:] + self.as_changes * np.array([then, now])
        m, n, both = (float(self.sizes @ sample) for sample in (then, now, both_then))
        if m == n == both == self.with_self == self.alike:
            return 0.0
        covariance = (
            self.with_self
            - self._product(both_then, y)
            - self._product(both_now, x)
            + both * self._product(x, y)
        )
        sampling = (1 - self._product(x, x)) / m + (1 - self._product(y, y)) * self.alike / n**2
        return self._product(x - y, x - y) - sampling + 2 * covariance / (m * n)


class Origin:
    """A crowd at the start. `watched` has an entry for each stratum, and is for the excess."""

    def __init__(
        self,
        first: Crowd,
        watched: Mask,
        bandwidth: float,
        device: str = "cpu",
        memo: Memo | None = None,
    ) -> None:
        self._first = first
        self._watched = watched
        self._kernel = bandwidth, device
        self._members = np.eye(len(watched))[first.strata]
        # Rows, each with the kernel's sum over every first stratum: the first ones, and the latest.
        self._known = first.rows
        self._sums = (memo or Memo())(gram.weighted_sums, first.rows, self._members, *self._kernel)
        self._own_products = self._members.T @ self._sums

    def shift_to(self, now: Crowd) -> Shift:
        first, watched = self._first, self._watched
        places = np.searchsorted(first.people, now.people).clip(max=len(first.people) - 1)
        after = np.flatnonzero(first.people[places] == now.people)
        before = places[after]
        gaps = np.square(first.rows[before] - now.rows[after]).sum(axis=1)
        unchanged = (gaps == 0) & (first.strata[before] == now.strata[after])
        stayed = watched[first.strata[before]] & watched[now.strata[after]]

        as_changes = 2 * len(np.unique(before[unchanged])) > len(first.rows)
        strata = len(watched)
        out, into = np.zeros((len(first.rows), strata + 2)), np.zeros((len(now.rows), strata + 2))
        into[np.arange(len(into)), now.strata] = 1
        out[:, -2] = np.bincount(before[stayed], minlength=len(out))
        into[after[stayed], -1] = 1
        if as_changes:
            out[:, :strata] -= self._members
            out[:, -2] -= watched[first.strata]
            into[:, -1] -= watched[now.strata]
        rows, changes = gram.merged(np.vstack([first.rows, now.rows]), np.vstack([out, into]))
        across = changes.T @ self._sums_at(rows)
        among = changes.T @ gram.weighted_sums(rows, changes, *self._kernel)
        return Shift(
            np.block([[self._own_products, across.T], [across, among]]),
            np.append(self._members.sum(axis=0), changes.sum(axis=0)),
            as_changes,
            watched,
            float(np.square(np.unique_counts(now.people[watched[now.strata]]).counts).sum()),
            float(np.exp(-0.5 * gaps[stayed] / self._kernel[0] ** 2).sum()),
        )

    def _sums_at(self, rows: Floats) -> Floats:
        """Most who have changed stand where they stood a step ago, and need no new sums."""
        count, known = len(self._first.rows), len(self._known)
        places, copy_of = gram.distinct(np.vstack([self._known, rows]))
        at = places[copy_of[known:]]
        new = at >= known
        sums = self._sums.take(at, axis=0, mode="clip")
        pooled = np.vstack([rows[new], self._first.rows])
        weights = np.pad(self._members, ((len(pooled) - count, 0), (0, 0)))
        sums[new] = gram.weighted_sums(pooled, weights, *self._kernel, count=len(pooled) - count)
        self._known = np.vstack([self._first.rows, rows])
        self._sums = np.vstack([self._sums[:count], sums])
        return sums
