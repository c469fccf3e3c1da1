"""Scaled units: the space of search, cost, noise and kernels, fitted once at step 0."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from scipy.sparse import csr_array

from abm_recourse.arrays import Floats, Ints, Mask, compiled
from abm_recourse.data.features.schema import Schema, changed

_DENSE = 2**25  # cells that are encoded in full, however few of them are not 0


def deviations(values: Floats, centre: float) -> Floats:
    """Each value's distance from `centre`; 0 if it is only rounding, as in 0.1 + 0.2 - 0.3."""
    distances = np.abs(values - centre)
    largest = np.abs(values).max()
    residue = max(min(1e-6, 1e-9 * largest), 1e-14 * abs(centre))
    if 0 < largest < 1e-9:  # tiny units, or nothing but residue, which has only a few binary digits
        digits = np.ldexp(values - values[0], 22 - np.frexp(largest)[1])
        if np.abs(digits - np.rint(digits)).max() < 1e-6:
            residue = np.inf
    return np.where(distances > residue, distances, 0.0)


@compiled
def _encode(
    rows: Floats,
    units: tuple[Floats, Floats],
    levels: Ints,
    first: Ints,
    flags: tuple[Ints, Floats],
    width: int,
) -> Floats:
    centre, scale = units
    gaps, marks = flags
    encoded = np.zeros((len(rows), width), dtype=np.float32)
    for i in range(len(rows)):
        for f in range(rows.shape[1]):
            value = rows[i, f]
            if np.isnan(value):
                continue
            if levels[f]:
                encoded[i, first[f] + int(value)] = 1
            else:
                encoded[i, first[f]] = (value - centre[f]) / scale[f]
        for flag, f in enumerate(gaps):
            if rows[i, f] == marks[flag] or (np.isnan(rows[i, f]) and np.isnan(marks[flag])):
                encoded[i, first[f]] = 0
                encoded[i, width - len(gaps) + flag] = 1
    return encoded


@dataclass(frozen=True, eq=False)
class Encoding:
    """Rows as float32 columns, in the order of the features.

    A number is centred and scaled, a binary feature is 0 or 1, and a category is one-hot. A missing
    value is all zeros; each feature that had one at step 0 also has a flag column, at the end.
    A number's special code is like a missing value, with a flag column of its own.
    """

    schema: Schema
    centre: Floats
    scale: Floats
    gaps: Ints  # the feature of each flag column
    marks: Floats  # the value that each flag column stands for: NaN, or a special code
    spread: float = 1.0  # roughly how far apart people are on one feature, in scaled units

    @classmethod
    def fit(
        cls, schema: Schema, rows: Floats, scaling: Literal["robust", "minmax"] = "robust"
    ) -> "Encoding":
        centre, scale = np.zeros(rows.shape[1]), np.ones(rows.shape[1])
        for f in np.flatnonzero(schema.numeric):
            values = rows[~np.isnan(rows[:, f]), f]
            values = values[~np.isin(values, schema.features[f].codes)]
            if not len(values):
                continue
            if scaling == "minmax":
                centre[f] = values.min()
                scale[f] = deviations(values, centre[f]).max() or 1.0
            else:
                centre[f] = np.median(values)
                distances = deviations(values, centre[f])
                scale[f] = np.median(distances) or distances.mean() or 1.0
        flags = [(f, np.nan) for f in np.flatnonzero(np.isnan(rows).any(axis=0)).tolist()]
        flags += [(f, code) for f in schema.coded for code in schema.features[f].codes]
        gaps = np.array([f for f, _ in flags], dtype=np.int64)
        marks = np.array([mark for _, mark in flags], dtype=float)
        return cls(schema, centre, scale, gaps, marks, 0.15 if scaling == "minmax" else 1.0)

    @cached_property
    def owner(self) -> Ints:
        """The feature that each column encodes, flag columns aside."""
        return np.repeat(np.arange(len(self.scale)), np.maximum(self.schema.rules.levels, 1))

    @cached_property
    def first(self) -> Ints:
        """Each feature's first column."""
        return np.searchsorted(self.owner, np.arange(len(self.scale)))

    @property
    def width(self) -> int:
        return len(self.owner) + len(self.gaps)

    @cached_property
    def protected(self) -> Mask:
        """The columns that encode a protected trait."""
        return self.schema.protected.take(np.append(self.owner, self.gaps))

    @cached_property
    def prices(self) -> Floats:
        """The cost of changing each feature by one scaled unit, or to another level."""
        return np.where(self.schema.mutable, [f.cost for f in self.schema.features], 0.0)

    def encode(self, rows: Floats) -> Floats:
        flat = np.ascontiguousarray(rows, dtype=float).reshape(-1, len(self.scale))
        units, flags = (self.centre, self.scale), (self.gaps, self.marks)
        encoded = _encode(flat, units, self.schema.rules.levels, self.first, flags, self.width)
        return np.asarray(encoded.reshape(*rows.shape[:-1], self.width))

    def is_sparse(self, count: int) -> bool:
        """Whether so many encoded rows are a large matrix, and mostly the zeros of categories."""
        return count * self.width > _DENSE and self.width > 4 * len(self.scale)

    def encode_narrow(self, rows: Floats) -> Floats:
        """`encode` for a matrix of rows, but a category is one column: the number of its level."""
        units, flags = (self.centre, self.scale), (self.gaps, self.marks)
        rows, own = np.ascontiguousarray(rows, dtype=float), np.arange(len(self.scale))
        return _encode(rows, units, 0 * own, own, flags, len(own) + len(self.gaps))

    def encode_sparse(self, rows: Floats) -> csr_array:
        """`encode` for a matrix of rows, without the zeros of other levels."""
        levels = self.schema.rules.levels
        values = self.encode_narrow(rows)  # each cell is then moved to its column
        own = np.append(self.first, np.arange(len(self.owner), self.width)).astype(np.int32)
        columns = np.tile(own, (len(rows), 1))
        for f in np.flatnonzero(levels):
            values[:, f] = ~np.isnan(rows[:, f])
            columns[:, f] += np.nan_to_num(rows[:, f]).astype(np.int32)
        starts = np.arange(0, values.size + 1, values.shape[1])
        return csr_array((values.ravel(), columns.ravel(), starts), (len(rows), self.width))

    def decode(self, encoded: Floats, before: Floats) -> Floats:
        """Rows for `encoded`, measured from `before` so that an unmoved value returns exactly."""
        rows = before + (encoded - self.encode(before))[..., self.first] * self.scale
        for f in np.flatnonzero(self.schema.rules.levels):
            block = encoded[..., self.first[f] : self.first[f] + self.schema.rules.levels[f]]
            rows[..., f] = np.where(np.isnan(before[..., f]), np.nan, block.argmax(axis=-1))
        return np.asarray(rows)

    def changes(self, before: Floats, after: Floats) -> Floats:
        """The size of each feature's change in scaled units; 1 for another level."""
        sizes = np.fmax(np.abs(after - before) / self.scale, 0)
        discrete = ~self.schema.numeric
        sizes[..., discrete] = changed(before[..., discrete], after[..., discrete])
        return np.asarray(sizes)

    def cost(self, before: Floats, after: Floats) -> Floats:
        """The distance d: L1 in scaled units, weighted by each feature's cost."""
        return np.asarray(np.einsum("...f,f->...", self.changes(before, after), self.prices))

    def enforce(self, before: Floats, wanted: Floats) -> Floats:
        """`Schema.enforce` for arrays of any leading shape; `before` is broadcast."""
        flat = (-1, wanted.shape[-1])
        before = np.broadcast_to(before, wanted.shape).reshape(flat)
        return self.schema.enforce(before, wanted.reshape(flat), self.scale).reshape(wanted.shape)

    def blur(self, rows: Floats, noise: Floats) -> Floats:
        """Add `noise`, in scaled units, to the numeric features that a person can change."""
        noisy = rows + noise * (self.scale * (self.schema.numeric & self.schema.mutable))
        return self.schema.spare_codes(rows, noisy)
