"""From a few hundred runs to the counts that any log should have, at any value of the unknowns."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.linalg import hankel
from scipy.special import ndtr
from scipy.stats import qmc
from sklearn.preprocessing import PolynomialFeatures

from abm_recourse.arrays import Floats, Ints
from abm_recourse.pilots.worlds import BAD_RATES, Conditions
from abm_recourse.streams import Streams
from abm_recourse.studies import intervals
from abm_recourse.studies.folder import Folder

# Which of the eight cells count towards each outcome.
_ENROLLED, _FURTHEST = np.divmod(np.arange(8), 4)
_IN_OUTCOME = np.array([_ENROLLED, _FURTHEST >= 1, _FURTHEST >= 2, _FURTHEST >= 3], dtype=float)
_ANSCOMBE = 3 / 8  # added to a count, whose root is then close to normal even when it is small
_LEAST_VARIANCE = 0.5  # of a count, so that one stray event refutes nothing


def spread_out(count: int, unknowns: int, seed: int, purpose: str) -> Floats:
    """The first points of a scrambled Sobol sequence. An unknown's range goes from 0 to 1."""
    sequence = qmc.Sobol(unknowns, rng=Streams(seed).generator(purpose))
    return sequence.random_base2(math.ceil(math.log2(count)))[:count]


def fewest_runs(unknowns: int, degree: int = 2) -> int:
    """Three for each term of a polynomial."""
    return 3 * math.comb(unknowns + degree, degree)


class Smoother:
    """Least squares on the polynomial that best predicts each point from the others."""

    def __init__(self, points: Floats, values: Floats, highest: int = 5) -> None:
        self._centre, self._scale = points.mean(axis=0), points.std(axis=0) + 1e-12
        count, width = points.shape
        degrees = [x for x in range(1, highest + 1) if x == 1 or fewest_runs(width, x) <= count]
        varies = np.ptp(values, axis=0) > 1e-12
        errors = []
        for degree in degrees:
            self._fit(points, values, degree)
            errors.append(np.log(((values - self.left_out) ** 2).mean(axis=0) + 1e-20) @ varies)
        if (best := int(np.argmin(errors)) + 1) < degrees[-1]:
            self._fit(points, values, best)

    def _terms(self, points: Floats) -> Floats:
        scaled = (points - self._centre) / self._scale
        return np.asarray(PolynomialFeatures(self._degree).fit_transform(scaled))

    def _fit(self, points: Floats, values: Floats, degree: int) -> None:
        self._degree = degree
        terms = self._terms(points)
        self._inverse = np.linalg.pinv(terms.T @ terms, 1e-11, hermitian=True)
        self._weights = self._inverse @ (terms.T @ values)
        room = (1 - ((terms @ self._inverse) * terms).sum(axis=1)).clip(min=1e-6)[:, None]
        misses = values - terms @ self._weights
        self.left_out = values - misses / room  # each point, as the others predict it
        self.noise = misses / np.sqrt(room)  # as large as a point's own

    def __call__(self, points: Floats) -> tuple[Floats, Floats]:
        """The values, and their variance as a share of one run's."""
        terms = self._terms(points)
        return terms @ self._weights, ((terms @ self._inverse) * terms).sum(axis=1)


class StoredRuns:
    """What `worlds.record` kept for each point, and for the first few on `resamples` too."""

    def __init__(
        self, folder: Folder, keys: Sequence[str], points: Floats, resamples: Sequence[str] = ()
    ) -> None:
        def read(name: str, runs: Sequence[str] = keys) -> Floats:
            return np.array([folder.read(key, 0, name)["values"].to_numpy() for key in runs])

        self.points = points
        self.curves = read("curves").reshape(len(keys), 2, 2, -1, 8)
        self.ages = self.curves.shape[3]
        self.timing = read("timing").mean(axis=0).reshape(len(BAD_RATES), -1)[:, : self.ages]
        self.terms = Conditions(*read("terms").mean(axis=0).tolist())
        self._gains = Smoother(points, read("gain"))
        self._table_variance = 0.0
        if count := len(resamples):
            misses = read("gain", resamples) - self._gains(points[:count])[0]
            variance = intervals.table_variance(self._gains.noise[:count], misses)
            self._table_variance = variance.item()

    def gains(self, points: Floats) -> Floats:
        """Of a full launch."""
        return self._gains(points)[0][:, 0]

    def _errors(self, points: Floats) -> Floats:
        """Of those gains: the smoother's, and that of having only this table."""
        variance = self._gains(points)[1] * np.mean(self._gains.noise**2) + self._table_variance
        return np.asarray(np.sqrt(variance))

    def chances(self, points: Floats) -> Floats:
        """That a launch pays."""
        return np.asarray(ndtr(self.gains(points) / (self._errors(points) + 1e-12)))

    def about_gain(self, points: Floats) -> dict[str, float]:
        """The interval and the chance of a gain are over some points and the gains' errors."""
        gains, chance = self.gains(points), float(self.chances(points).mean())
        drawn = gains + self._errors(points) * Streams(0).generator("gain").normal(size=len(gains))
        return intervals.of_sample(drawn) | {"mean": float(gains.mean()), "chance": chance}


class Forecast:
    """Counts by arm and outcome, where `ages` has how many were watched for each number of steps.

    People are taken to be drawn from those ages at random, which errs on the wide side.
    """

    def __init__(self, runs: StoredRuns, ages: Ints) -> None:
        self._runs, self._ages = runs, ages
        self.people = ages.sum(axis=1)
        halves = np.einsum("khatc,at->khac", runs.curves, ages / self.people[:, None])
        # One for each arm, as few unknowns matter to the control, and needless terms add noise.
        self._smoothers = [Smoother(runs.points, halves[:, :, arm].mean(axis=1)) for arm in (0, 1)]

        # A run's noise grows as the root of its shares, so it is kept in that unit.
        fitted = self._cells(runs.points)[0] @ _IN_OUTCOME.T
        self._floor = fitted.mean(axis=0) / 10 + 1e-12
        unit = np.sqrt(fitted + self._floor)
        self._noise = np.stack([x.noise for x in self._smoothers], axis=1) @ _IN_OUTCOME.T / unit
        # A miss that both halves of a run clearly share is no luck of its people, so neither more
        # runs nor a larger log would remove it.
        shared = ((halves @ _IN_OUTCOME.T - fitted[:, None]) / unit[:, None]).prod(axis=1)
        self._misfit = (shared.mean(axis=0) - 2 * shared.std(axis=0) / len(shared) ** 0.5).clip(0)

    def _cells(self, points: Floats) -> tuple[Floats, Floats]:
        """By point and arm: the share in each cell, and the smoother's variance."""
        arms = [smoother(points) for smoother in self._smoothers]
        values, share = (np.stack(x, axis=1) for x in zip(*arms, strict=True))
        cells = values.clip(min=0)
        return cells / cells.sum(axis=2, keepdims=True), share

    def expected(self, points: Floats) -> Floats:
        return np.asarray(self._cells(points)[0] @ _IN_OUTCOME.T * self.people[:, None])

    def draw(self, points: Floats, random: np.random.Generator) -> tuple[Ints, Floats]:
        """A log for each point. Also as a reader sees it, through the smoother's error."""
        cells, share = self._cells(points)
        counts = random.multinomial(self.people, cells) @ _IN_OUTCOME.T
        error = np.sqrt(share)[..., None] * random.choice(self._noise, len(points))
        error += np.sqrt(self._misfit) * random.normal(size=error.shape)
        unit = self.people[:, None] * np.sqrt(cells @ _IN_OUTCOME.T + self._floor)
        return counts.astype(int), (counts + unit * error).clip(min=0)

    def weigh(self, points: Floats, counts: Ints) -> tuple[Floats, Floats]:
        """For each point: the log-likelihood of the counts, and their chi-square."""
        cells, share = self._cells(points)
        shares, people = cells @ _IN_OUTCOME.T, self.people[:, None]
        both = cells @ (_IN_OUTCOME[:, None] * _IN_OUTCOME).reshape(16, 8).T
        luck = people[..., None] * (both.reshape(-1, 2, 4, 4) - _outer(shares))
        error = share[..., None, None] * _outer(self._noise).mean(axis=0)
        error += self._misfit[..., None] * np.eye(4)
        error *= _outer(people * np.sqrt(shares + self._floor))

        mean = people * shares + _ANSCOMBE
        root = np.sqrt(mean - luck.diagonal(0, 2, 3) / (4 * mean))
        spread = (luck + error + _LEAST_VARIANCE * np.eye(4)) / (4 * _outer(np.sqrt(mean)))
        gaps = np.sqrt(counts + _ANSCOMBE) - root
        gaps[:, 1, 0] = 0  # someone who enrols without an offer stays in the control
        scaled = np.linalg.solve(spread, gaps[..., None])[..., 0]
        distance = (gaps * scaled).sum(axis=(1, 2))
        return -(distance + np.linalg.slogdet(spread)[1].sum(axis=1)) / 2, distance

    def loan_ages(self, points: Floats) -> Floats:
        """By point and arm, how many loans would be of each age. Advice brings them sooner."""
        new = np.diff(self._runs.curves.mean(axis=1) @ _IN_OUTCOME[2], prepend=0)
        by_run = np.stack([new[:, arm] @ hankel(self._ages[arm]) for arm in (0, 1)], axis=1)
        smooth = Smoother(self._runs.points, by_run.reshape(len(new), -1), highest=3)
        return smooth(points)[0].reshape(len(points), 2, -1).clip(min=0)


def _outer(vectors: Any) -> Floats:
    return np.asarray(vectors[..., :, None] * vectors[..., None, :])
