"""Finding the multiples, sums, ratios and orders that hold in every row of a table.

A sample suggests each, at a cost that grows with the square of the columns. All rows then test it.
"""

from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from abm_recourse.arrays import Floats, Ints, spaced
from abm_recourse.data.dataset import Dataset
from abm_recourse.data.features.layout import Layout
from abm_recourse.data.features.traits import words

_SAMPLE = 4_000  # rows
_FEWEST = 30  # rows that must bear a relation out. In fewer, it could be chance
_VARIED = 10  # rows in which each of its columns must differ from its median
_SCREEN = 8  # rows on which all ratios are tried
_TRIED = 5  # suggested ratios for one column, at most
_LARGEST_COUNT = 1_000
_TELLING = 25  # rows in which unrelated counts would have broken an order
_TIES = 5  # rows in which the lesser count must reach the greater
_RESULTS = {"total", "tot", "sum", "net", "available", "remaining", "disposable", "equity"}


class Relation(NamedTuple):
    key: str  # "ratio" or "sums"
    feature: str
    entry: Any  # as that key takes it

    @property
    def sources(self) -> list[str]:
        return list(self.entry)[: 2 if self.key == "ratio" else None]

    @property
    def told(self) -> str:
        """The rest of a sentence that starts with the feature."""
        if self.key == "ratio":
            factor = "".join(f"{x:g} × " for x in self.entry[2:])
            return f"is {factor}{self.entry[0]!r} / {self.entry[1]!r}"
        terms = (f"{weight:g} × " * (weight != 1) + repr(x) for x, weight in self.entry.items())
        return f"moves with {' + '.join(terms)}"


class _Numbers:
    """Some features' amounts, by their position here. Any other value is NaN."""

    def __init__(self, dataset: Dataset, but: Collection[int]) -> None:
        schema, rows = dataset.schema, dataset.people.rows
        features = [at for at in np.flatnonzero(schema.numeric).tolist() if at not in but]
        sample = schema.without_codes(rows[spaced(len(rows), _SAMPLE)])
        self.features = [at for at in features if _varies(sample[:, at])]
        self.names = [schema.names[at] for at in self.features]
        self.sample = sample[:, self.features]
        self._dataset = dataset

    def whole(self, at: int) -> Floats:
        """In all rows."""
        values = self._dataset.people.rows[:, self.features[at]]
        codes = self._dataset.schema.features[self.features[at]].codes
        return np.where(np.isin(values, codes), np.nan, values)


def _varies(values: Floats) -> bool:
    values = values[~np.isnan(values)]
    return len(values) >= _FEWEST and bool(np.sum(values != np.median(values)) >= _VARIED)


def _unit(values: Floats) -> float:
    """The last decimal place that they were rounded to, or 0."""
    for places in range(7):
        if np.allclose(values, values.round(places), rtol=2e-7, atol=1e-12, equal_nan=True):
            return 10.0**-places
    return 0.0


def _holds(own: Floats, terms: list[Floats], offset: bool) -> bool:
    """Whether `own` is the sum of the terms but for its rounding, and perhaps a constant."""
    known = np.isfinite(own + np.sum(terms, axis=0))
    own, terms = own[known], [term[known] for term in terms]
    if not all(map(_varies, (own, *terms))):
        return False
    exact, unit = np.sum(terms, axis=0), _unit(own)
    rounding = 0.0 if _unit(exact) >= unit else 1.001 * unit
    gaps, noise = own - exact, 3e-7 * (np.abs(own) + np.abs(terms).sum(axis=0))
    low, high = (gaps + noise).min(), (gaps - noise).max()
    return bool(high - low <= rounding and (offset or max(high, -low) <= rounding))


def _factor(own: Floats, term: Floats, rough: float, offset: bool) -> float | None:
    """The roundest number near `rough` that makes `own` a multiple of `term`, if any does."""
    some = spaced(len(own), _SAMPLE)
    low, high = np.nanquantile((own - rough * term)[some], [0.05, 0.95])
    if not high - low <= 1.5 * _unit(own[some]) + 1e-3 * np.nanstd(own[some]):
        return None  # most suggestions end here, which saves time
    rounded = (float(f"{rough:.{digits}g}") for digits in range(1, 11))
    simple = [1 / round(1 / rough)] if 1e-6 < abs(rough) < 0.5 else []
    for factor in dict.fromkeys([next(rounded), *simple, *rounded]):
        if all(_holds(own[x], [factor * term[x]], offset) for x in (some, slice(None))):
            return factor
    return None


def find_relations(dataset: Dataset, layout: Layout) -> Iterator[list[Relation]]:
    """Of the keys that are unset. Each comes in all the ways to solve it, the likeliest first."""
    numbers = _Numbers(dataset, {at for _, *older in dataset.schema.histories for at in older})
    columns = list(range(len(numbers.names)))
    complete, rows = _complete(numbers.sample)
    if len(complete) > 1:
        likeness = np.asarray(np.corrcoef(rows, rowvar=False))
        for ways in _multiples(numbers, complete, rows, likeness):
            columns.remove(numbers.names.index(ways[0].feature))  # or it would repeat the others
            yield from [ways] * (layout.sums is None)
        if layout.sums is None:
            left = np.flatnonzero(np.isin(complete, columns))
            yield from _sums(numbers, complete[left], rows[:, left], likeness[np.ix_(left, left)])
    if layout.ratio is None and len(columns) > 2:
        yield from _ratios(numbers, np.array(columns))


def _complete(sample: Floats) -> tuple[Ints, Floats]:
    """As many columns as leave enough rows without a gap, and those rows."""
    gaps = np.isnan(sample)
    full = np.ones(len(sample), dtype=bool)
    chosen: list[int] = []
    for at in gaps.sum(axis=0).argsort(kind="stable").tolist():
        if np.count_nonzero(left := full & ~gaps[:, at]) >= _FEWEST + len(chosen):
            full = left
            chosen.append(at)
    columns = np.array([at for at in sorted(chosen) if np.ptp(sample[full, at]) > 0], dtype=int)
    return columns, sample[full][:, columns]


def _multiples(
    numbers: _Numbers, columns: Ints, rows: Floats, likeness: Floats
) -> Iterator[list[Relation]]:
    """Each column is tried with the earlier one that is most like it."""
    spreads, following = rows.std(axis=0), np.zeros(len(columns), dtype=bool)
    for later in range(1, len(columns)):
        near = np.where(following[:later], 0, np.abs(likeness[later, :later]))
        if near[earlier := int(near.argmax())] < 0.99:
            continue
        for own, source in ((later, earlier), (earlier, later)):
            rough = likeness[own, source] * spreads[own] / spreads[source]
            pair = numbers.whole(columns[own]), numbers.whole(columns[source])
            if factor := _factor(*pair, rough, offset=True):
                following[own] = True
                first, second = numbers.names[columns[own]], numbers.names[columns[source]]
                yield [
                    Relation("sums", first, {second: factor}),
                    Relation("sums", second, {first: 1 / factor}),
                ]
                break


def _sums(
    numbers: _Numbers, columns: Ints, rows: Floats, likeness: Floats
) -> Iterator[list[Relation]]:
    """Cholesky's method meets a column with nothing left if smaller ones add up to it."""
    order = np.abs(rows).mean(axis=0).argsort(kind="stable")
    columns, spreads = columns[order], rows.std(axis=0)[order]
    likeness = likeness[np.ix_(order, order)]
    lower = np.zeros_like(likeness)
    for at in range(len(order)):
        left = likeness[at:, at] - lower[at:, :at] @ lower[at, :at]
        if left[0] > 1e-10:
            lower[at:, at] = left / np.sqrt(left[0])
    basis, explained = np.flatnonzero(lower.diagonal()), np.flatnonzero(lower.diagonal() == 0)
    solved = solve_triangular(lower[np.ix_(basis, basis)].T, lower[np.ix_(explained, basis)].T)
    for own, scaled in zip(explained, solved.T, strict=True):
        weights = {
            int(columns[at]): float(f"{weight * spreads[own] / spreads[at]:.4g}")
            for at, weight in zip(basis, scaled, strict=True)
            if abs(weight) > 1e-5
        }
        terms = [weight * numbers.whole(at) for at, weight in weights.items()]
        if len(terms) > 1 and _holds(numbers.whole(columns[own]), terms, offset=True):
            members = {int(columns[own]): -1.0} | weights
            yield _solved({numbers.names[at]: weight for at, weight in members.items()})


def _solved(zero: dict[str, float]) -> list[Relation]:
    """A weighted sum that is 0, solved for each member. One named like a result comes first."""
    names = sorted(zero, key=lambda name: _RESULTS.isdisjoint(words(name)))
    return [Relation("sums", x, {y: -zero[y] / zero[x] for y in zero if y != x}) for x in names]


def _ratios(numbers: _Numbers, columns: Ints) -> Iterator[list[Relation]]:
    """If a = b / c then c = b / a too. The one with the smaller values is taken for the ratio."""
    sample = numbers.sample[:, columns]
    with np.errstate(divide="ignore"):
        logs = np.log(np.abs(sample))
    seen = set()
    for own in np.nanmean(np.abs(sample), axis=0).argsort(kind="stable").tolist():
        for pair in _suggested(logs, own, _unit(sample[:, own])):
            if (triple := frozenset((own, *pair))) in seen:
                continue
            values, above, below = (numbers.whole(at) for at in columns[[own, *pair]])
            with np.errstate(divide="ignore", invalid="ignore"):
                ratio = np.where(below == 0, np.nan, above / below)
                rough = np.nanmedian(np.where(ratio * values == 0, np.nan, values / ratio))
            if _varies(below) and (factor := _factor(values, ratio, float(rough), offset=False)):
                seen.add(triple)
                name, *entry = (numbers.names[at] for at in columns[[own, *pair]])
                yield [Relation("ratio", name, entry + [factor] * (factor != 1))]
                break


def _suggested(logs: Floats, own: int, unit: float) -> list[list[int]]:
    """The pairs whose ratio is in proportion to the column `own`, in rows where that is large."""
    values, rows = np.unique(logs[:, own], return_index=True)
    rows = rows[np.isfinite(values)]
    if len(rows) < 2 * _SCREEN:
        return []
    rows = rows[np.linspace(len(rows) // 2, len(rows) - 1, _SCREEN).astype(int)]
    usable = np.flatnonzero(np.isfinite(logs[rows]).all(axis=0))
    usable = usable[usable != own]
    # Against the last of the rows, so that any factor cancels.
    rises, target = (logs[rows][:-1, x] - logs[rows[-1], x] for x in (usable, own))
    slack = 1.1 * unit * np.exp(-logs[rows, own]) + 1e-6
    slack = slack[:-1] + slack[-1]
    order = rises[-1].argsort()
    wanted = rises[-1] + target[-1]
    start, end = np.searchsorted(rises[-1, order], [wanted - slack[-1], wanted + slack[-1]])
    below = np.repeat(np.arange(len(usable)), counts := end - start)
    above = order[np.arange(len(below)) + np.repeat(start - (counts.cumsum() - counts), counts)]
    for rise, goal, room in zip(rises, target, slack, strict=True):
        fits = (np.abs(rise[above] - rise[below] - goal) <= room) & (above != below)
        above, below = above[fits], below[fits]
    misses = np.abs(rises[:, above] - rises[:, below] - target[:, None]).sum(axis=0)
    return list(usable[np.column_stack([above, below])][misses.argsort()[:_TRIED]].tolist())


def find_orders(dataset: Dataset, derived: Collection[str]) -> dict[str, list[str]]:
    """For each count, those that it reaches and never exceeds, where advice could move either."""
    schema = dataset.schema
    but = {link.feature for link in schema.links} | {at for x in schema.histories for at in x}
    for at, feature in enumerate(schema.features):
        small = feature.span[0] >= 0 and feature.span[1] <= _LARGEST_COUNT
        if feature.kind != "integer" or not small or feature.name in derived:
            but.add(at)
    numbers = _Numbers(dataset, but)
    counts = np.ascontiguousarray(numbers.sample.T, dtype=np.float32)
    within = np.zeros((len(counts), len(counts)), dtype=np.float32)
    for less, own in enumerate(counts):
        top = (-own).argsort()[:_FEWEST]
        others = np.flatnonzero(~(counts[:, top] < own[top]).any(axis=1))
        theirs = counts[others]
        ties = np.count_nonzero((theirs == own) & (own > 0), axis=1) >= _TIES
        within[less, others] = ties & ~(theirs < own).any(axis=1) & (theirs > own).any(axis=1)
    moves = schema.mutable[numbers.features]
    needed = (within > 0) & (within @ within == 0)  # the rest follow from these
    orders: dict[str, list[str]] = {}
    for less, more in np.argwhere(needed & (moves | moves[:, None])).tolist():
        if _is_ordered(numbers.whole(less), numbers.whole(more)):
            orders.setdefault(numbers.names[less], []).append(numbers.names[more])
    return orders


def _is_ordered(less: Floats, more: Floats) -> bool:
    known = ~np.isnan(less + more)
    less, more = less[known], more[known]
    by_chance = np.searchsorted(np.sort(more), less).mean()  # rows, if they were paired at random
    return bool((less <= more).all() and by_chance >= _TELLING)
