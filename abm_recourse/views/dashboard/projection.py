"""From rows to places on a map, and from a classifier to its boundary on that map."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from contourpy import contour_generator
from scipy.spatial.distance import cdist
from scipy.special import expit

from abm_recourse.arrays import Floats, Ints
from abm_recourse.classifiers import Fitted
from abm_recourse.data.dataset import Dataset
from abm_recourse.simulation.start import Start
from abm_recourse.streams import Streams
from abm_recourse.views.dashboard.scales import Scale
from abm_recourse.views.level_titles import feature_title, titles_of_levels

# An axis is a feature's position, or one of these. All but the current score are fixed at step 0.
SCORE, FIRST_COMPONENT, SECOND_COMPONENT, CURRENT_SCORE = -1, -2, -3, -4
_SCORES = (SCORE, CURRENT_SCORE)
CROWD = 1_500  # the most people that the axes and an estimated boundary rest on


def axis_names(dataset: Dataset) -> dict[int, str]:
    names = {CURRENT_SCORE: "Current score", SCORE: "Score from the first model"}
    if len(dataset.schema.features) > 2:
        names[FIRST_COMPONENT] = "Principal component 1"
        names[SECOND_COMPONENT] = "Principal component 2"
    return names | dict(enumerate(map(feature_title, dataset.schema.features)))


def default_axes(dataset: Dataset) -> tuple[int, int]:
    """Both features if there are two. Else the current score, and the most finely measured."""
    schema, rows = dataset.schema, dataset.people.rows[:CROWD]
    if len(schema.features) == 2:
        return 0, 1
    distinct = np.array([len(np.unique(column)) for column in rows.T])
    return CURRENT_SCORE, int((distinct * schema.mutable).argmax())


class Boundary(NamedTuple):
    lines: list[Floats]
    accepted: list[Floats]  # rings round the side that is accepted


class Projection:
    """Places run from 0 to 1 along each of two axes. The current score is that of `decider`."""

    def __init__(
        self, start: Start, streams: Streams, axes: tuple[int, int], decider: Fitted
    ) -> None:
        self._scorers = {SCORE: start.classifier, CURRENT_SCORE: decider}
        self._start, self._streams, self.axes = start, streams, axes
        self._source = start.made_from["data"].get("name")
        rows, self._features = start.dataset.people.rows, start.dataset.schema.features
        self._support = rows[streams.sample("shown", np.arange(len(rows)), CROWD)]
        self.scales = [self._scale(axis) for axis in axes]
        self.exact = len(self._features) == 2 and set(axes) == {0, 1}
        ticks = np.linspace(0, 1, 121 if self.exact else 25)
        self._mesh = np.meshgrid(ticks, ticks)

    def place(self, rows: Floats, people: Ints | None = None) -> Floats:
        """With `people`, those who share a level or a whole number are spread out round it."""
        columns = []
        for at, (axis, scale) in enumerate(zip(self.axes, self.scales, strict=True)):
            values = self._values(axis, rows)
            if people is not None and axis >= 0 and self._features[axis].kind != "numeric":
                values = values + 0.7 * (self._streams.uniform(f"jitter {at}", people) - 0.5)
            columns.append(scale.place(values))
        return np.column_stack(columns)

    def _values(self, axis: int, rows: Floats) -> Floats:
        if axis >= 0:
            return self._start.dataset.schema.without_codes(rows)[:, axis]
        if not len(rows):
            return np.empty(0)
        if axis in _SCORES:
            return np.asarray(expit(self._scorers[axis].score(rows)))
        return np.asarray(self._tamed(rows) @ self._components[FIRST_COMPONENT - axis])

    def _tamed(self, rows: Floats) -> Floats:
        return np.arcsinh(self._start.encoding.encode(rows))  # or outliers would set the axes

    @cached_property
    def _components(self) -> Floats:
        tamed = self._tamed(self._support)
        return np.asarray(np.linalg.svd(tamed - tamed.mean(axis=0), full_matrices=False).Vh[:2])

    def _scale(self, axis: int) -> Scale:
        name = axis_names(self._start.dataset)[axis]
        if axis in _SCORES:
            return Scale.numbers(name, -0.01, 1.01, percent=True)
        if axis >= 0 and (titles := titles_of_levels(self._features[axis], self._source)):
            return Scale.levels(name, list(titles.values()))
        values = self._values(axis, self._support)
        known = values[~np.isnan(values)]
        low, high = np.quantile(known, [0.003, 0.99]) if len(known) else (0, 1)
        whole = axis >= 0 and self._features[axis].kind == "integer"
        margin = max(0.06 * (high - low), 0.5 * whole) or 1
        return Scale.numbers(name, low - margin, high + margin, whole=whole)

    def boundary(self, classifier: Fitted, bar: float, crowd: Floats) -> Boundary:
        """Where the score crosses the bar.

        Unless the map shows that score or every feature, the score at a place is that of the people
        near it: the first model's at step 0, plus how much this one differs for today's `crowd`. So
        the line stays put for as long as the model and the bar do.
        """
        first = self._start.classifier
        chances: Floats
        if self.exact:
            chances = expit(classifier.score(self._grid_rows))
        elif (at := self.axis_of(classifier)) is not None:
            chances = self.scales[at].value(self._mesh[at].ravel())
        elif classifier is first or not len(crowd):
            chances = self._first_chances
        else:
            change = expit(classifier.score(crowd)) - expit(first.score(crowd))
            chances = self._first_chances + self._smooth(crowd, change)
        margins = np.ma.masked_invalid(chances - expit(bar)).reshape(self._mesh[0].shape)
        tracer = contour_generator(*self._mesh, margins, fill_type="OuterOffset")
        rings = [
            ring
            for points, offsets in zip(*tracer.filled(0, np.inf), strict=True)
            for ring in np.split(points, offsets[1:-1])
        ]
        return Boundary([np.asarray(line) for line in tracer.lines(0)], rings)

    def axis_of(self, classifier: Fitted) -> int | None:
        """Which of the two axes, if any, is this classifier's score."""
        found = (at for at, axis in enumerate(self.axes) if self._scorers.get(axis) is classifier)
        return next(found, None)

    @cached_property
    def _grid_rows(self) -> Floats:
        rows = np.empty((self._mesh[0].size, 2))
        for axis, scale, places in zip(self.axes, self.scales, self._mesh, strict=True):
            values = scale.value(places.ravel())
            feature = self._features[axis]
            rows[:, axis] = np.rint(values).clip(*feature.span) if feature.levels else values
        return rows

    @cached_property
    def _first_chances(self) -> Floats:
        return self._smooth(self._support, expit(self._start.classifier.score(self._support)))

    def _smooth(self, rows: Floats, values: Floats) -> Floats:
        """A local linear fit of `values` at each point of the mesh; NaN where nobody lives."""
        places = self.place(rows)
        inside = (np.abs(places - 0.5) < 0.6).all(axis=1)
        places, points = places[inside], np.column_stack([x.ravel() for x in self._mesh])
        widths = np.array([0.05 if axis in _SCORES else 0.18 for axis in self.axes])
        near = np.exp(-0.5 * cdist(points / widths, places / widths, "sqeuclidean"))
        design, wanted = (np.column_stack([np.ones(len(x)), x]) for x in (places, points))
        products = (design[:, :, None] * design[:, None, :]).reshape(-1, 9)
        inverse = np.linalg.pinv((near @ products).reshape(-1, 3, 3), 1e-10, hermitian=True)
        fitted = np.einsum("pi,pij,pj->p", wanted, inverse, near @ (design * values[inside, None]))
        return np.where(near.sum(axis=1) > 0.3, fitted, np.nan)
