"""Groups of people: the levels of one column, or of several crossed, with numbers in bands."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise, product

import numpy as np

from abm_recourse.arrays import Floats, Ints
from abm_recourse.data import limits
from abm_recourse.data.features.constraints import position
from abm_recourse.data.features.layout import Layout
from abm_recourse.settings import InputError, unknown

_MISSING = -1

# By column: a number's values, or a category's positions among its levels. NaN is missing.
Columns = Mapping[str, Floats]


@dataclass(frozen=True)
class Grouping:
    names: tuple[str, ...] = ()  # the reference group first
    _bands: tuple[tuple[str, tuple[float, ...] | None], ...] = ()  # each column, with any edges
    _cells: tuple[tuple[int, ...], ...] = ()  # each group's level or band in each column

    @classmethod
    def of(
        cls, layout: Layout, levels: Mapping[str, Sequence[Hashable]], seen: Columns | None = None
    ) -> "Grouping":
        """The combinations that are `seen`, or else all. `levels` is of the unbanded columns."""
        if not layout.group_columns:
            if layout.reference_group is not None:
                raise InputError("needs group to be set", "reference_group")
            return cls()
        bands = tuple((name, (layout.bands or {}).get(name)) for name in layout.group_columns)
        crossed = len(bands) > 1
        labels = [
            _band_labels(name, edges) if edges else _level_labels(name, levels[name], crossed)
            for name, edges in bands
        ]
        if seen is None:
            cells = list(product(*(range(len(own) - 1) for own in labels)))
        else:
            found = map(tuple, np.unique(_places(bands, seen), axis=0).tolist())
            cells = sorted(found, key=lambda cell: [(at == _MISSING, at) for at in cell])
        if crossed and len(cells) > limits.MAX_GROUPS:
            problem = f"makes {len(cells):,} groups, and the limit is {limits.MAX_GROUPS}"
            raise InputError(f"{problem}; use fewer columns or bands", "group")
        names = [", ".join(own[at] for own, at in zip(labels, x, strict=True)) for x in cells]
        if layout.reference_group is not None:
            if (at := position(layout.reference_group, names)) is None:
                raise unknown("group", layout.reference_group, names, "reference_group")
            names.insert(0, names.pop(at))
            cells.insert(0, cells.pop(at))
        return cls(tuple(names), bands, tuple(cells))

    def assign(self, columns: Columns, count: int) -> Ints:
        """The position in `names` of each of `count` people; 0 if there are no groups."""
        groups = np.zeros(count, dtype=np.int64)
        if self.names:
            places = _places(self._bands, columns)
            for group, cell in enumerate(self._cells):
                groups[(places == cell).all(axis=1)] = group
        return groups


def _places(bands: Sequence[tuple[str, tuple[float, ...] | None]], columns: Columns) -> Ints:
    places = []
    for name, edges in bands:
        values = columns[name]
        own = np.digitize(values, edges) if edges else values
        places.append(np.where(np.isnan(values), _MISSING, own).astype(np.int64))
    return np.column_stack(places)


def _level_labels(name: str, levels: Sequence[Hashable], crossed: bool) -> list[str]:
    """The last is for a missing value. Beside other columns, a bare number would say nothing."""
    labels = [x if isinstance(x, str) else f"{name} " * crossed + str(x) for x in levels]
    return [*labels, f"{name} " * crossed + "(missing)"]


def _band_labels(name: str, edges: Sequence[float]) -> list[str]:
    between = [f"{low:.10g} to under {high:.10g}" for low, high in pairwise(edges)]
    labels = [f"under {edges[0]:.10g}", *between, f"{edges[-1]:.10g} and over", "(missing)"]
    return [f"{name} {label}" for label in labels]
