"""An axis of a plot."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.ticker import MaxNLocator

from abm_recourse.arrays import Floats
from abm_recourse.views.style import shortened

_LETTERS = 28  # of a level's name


class Scale(NamedTuple):
    label: str
    low: float
    high: float
    ticks: list[tuple[float, str]]
    names: Sequence[str] = ()  # of a category's levels, in full

    @classmethod
    def numbers(
        cls,
        label: str,
        low: float,
        high: float,
        *,
        percent: bool = False,
        whole: bool = False,
        most: int = 6,
    ) -> "Scale":
        locator = MaxNLocator(most, integer=whole, steps=[1, 2, 5, 10], min_n_ticks=1)
        values = [float(x) + 0.0 for x in locator.tick_values(low, high) if low <= x <= high]
        marks = "," if max(abs(low), abs(high)) >= 10_000 else ""  # a year stays a year
        ticks = [(x, f"{100 * x:g}%" if percent else f"{x:{marks}.12g}") for x in values]
        return cls(label, low, high, ticks)

    @classmethod
    def levels(cls, label: str, names: Sequence[str]) -> "Scale":
        ticks = [(float(at), text) for at, text in enumerate(shortened(names, _LETTERS))]
        return cls(label, -0.5, len(names) - 0.5, ticks, names)

    def place(self, values: Any) -> Floats:
        return np.asarray(np.subtract(values, self.low) / (self.high - self.low))

    def value(self, places: Floats) -> Floats:
        return self.low + places * (self.high - self.low)
