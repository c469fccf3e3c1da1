"""Shift in the people as a report gives it: each feature's mean, beside the control's."""

from typing import NamedTuple

import numpy as np

from abm_recourse.arrays import Floats
from abm_recourse.simulation.model import RecourseModel
from abm_recourse.views.level_titles import feature_title, titles_of_levels


class Mean(NamedTuple):
    """Of a feature. That of a level is the share of people who have it."""

    column: str
    title: str
    feature: int
    level: int | None = None


class MeansByStep:
    def __init__(self, world: RecourseModel, control: RecourseModel) -> None:
        self._means: list[Mean] = []
        for at, feature in enumerate(world.dataset.schema.features):
            column, title = f"mean.{feature.name}", feature_title(feature)
            levels = titles_of_levels(feature, world.config.data.name).items()
            self._means += [
                Mean(f"{column}.{name}", f"share with {title} “{shown}”", at, level)
                for level, (name, shown) in enumerate(levels)
            ] or [Mean(column, f"mean {title}", at)]
        self._spreads = [(len(x) and x.std()) or 1 for x in self._values(world)]
        self._history: dict[RecourseModel, list[Floats]] = {world: [], control: []}
        self.note()

    def _values(self, model: RecourseModel) -> list[Floats]:
        rows, _ = model.people.as_observed(model.observer.panel.members())
        rows = model.dataset.schema.without_codes(rows)
        known = [column[~np.isnan(column)] for column in rows.T]
        return [known[at] if level is None else known[at] == level for *_, at, level in self._means]

    def note(self) -> None:
        """After each step."""
        for model, means in self._history.items():
            means.append(np.array([x.mean() if len(x) else np.nan for x in self._values(model)]))

    def columns(self, model: RecourseModel) -> dict[str, Floats]:
        history = np.transpose(self._history[model])
        return {mean.column: x for mean, x in zip(self._means, history, strict=True)}

    def largest(self) -> Mean:
        """The one that has moved most so far, in standard deviations."""
        gaps = np.nansum(np.subtract(*map(np.array, self._history.values())), axis=0)
        return self._means[int(np.argmax(np.abs(gaps) / self._spreads))]
