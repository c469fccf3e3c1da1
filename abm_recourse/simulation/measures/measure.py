"""What a metric is, and how some are computed together."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple, SupportsFloat

import numpy as np

from abm_recourse.data.dataset import Dataset
from abm_recourse.simulation.config.scenario import Scenario
from abm_recourse.simulation.measures.snapshot import Snapshot

Values = dict[str, float]
Unit = Literal["", "share", "count", "steps", "scaled units", "money", "p-value"]


class Metric(NamedTuple):
    """A column of results. Every table, plot and page takes its words from here."""

    name: str
    title: str
    unit: Unit
    meaning: str
    signed: bool = True  # whether its effect can be negative


def _just_one(config: Scenario, dataset: Dataset) -> tuple[str, ...]:
    return ("",)


@dataclass(frozen=True, eq=False)
class Measure:
    """A function of a world, and the metrics that it gives."""

    compute: Callable[[Snapshot], Values]
    metrics: tuple[Metric, ...]
    # There is a column for each metric with each of these after its name, such as ".<class>".
    suffixes: Callable[[Scenario, Dataset], tuple[str, ...]] = _just_one
    # For a metric of the run so far: what the latest step adds to `Snapshot.totals`.
    step_sums: Callable[[Snapshot], Values] | None = None
    of_rows: bool = False  # depends on rows and labels alone, so it holds while they do
    default: bool = True

    def names(self, config: Scenario, dataset: Dataset) -> list[str]:
        suffixes = self.suffixes(config, dataset)
        return [metric.name + suffix for suffix in suffixes for metric in self.metrics]


def ratio(part: SupportsFloat, whole: SupportsFloat) -> float:
    return float(part) / float(whole) if whole else np.nan
