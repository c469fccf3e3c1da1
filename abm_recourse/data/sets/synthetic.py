"""The six two-feature sets of Buszydlik (2022), at any size."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from abm_recourse.arrays import Floats, Ints
from abm_recourse.data.dataset import Dataset, Sample
from abm_recourse.data.features.applying import constrained
from abm_recourse.data.features.layout import Layout
from abm_recourse.data.features.schema import Feature
from abm_recourse.settings import InputError
from abm_recourse.streams import Streams


class Cluster(NamedTuple):
    label: int
    people: int
    mean: tuple[float, float]
    variance: tuple[float, float]
    covariance: float = 0.0


# A category is a normal draw, rounded down, that reaches the end of its range at 3.5 deviations.
_REACH = 3.5
_NARROW, _WIDE = (1 / _REACH) ** 2, (1.5 / _REACH) ** 2
_LEVELS = {"feature1": (0, 1, 2, 3, 4), "feature2": (2, 3, 4, 5)}

SETS = {
    "linearly_separable": (
        Cluster(0, 100, (-5, -5), (5, 5), -4),
        Cluster(1, 100, (8, 8), (5, 5), -4),
    ),
    "overlapping": (Cluster(0, 200, (-5, -5), (12, 12)), Cluster(1, 200, (5, 5), (12, 12))),
    "plus_shaped": (
        Cluster(0, 100, (-6, 0), (2, 2)),
        Cluster(1, 100, (0, -6), (2, 2)),
        Cluster(0, 100, (6, 0), (2, 2)),
        Cluster(1, 100, (0, 6), (2, 2)),
    ),
    "balanced_clusters": (
        Cluster(0, 200, (-7.5, 0), (3, 3)),
        Cluster(1, 100, (5, -6), (4, 4)),
        Cluster(1, 100, (5, 6), (2, 2)),
    ),
    "unbalanced_clusters": (
        Cluster(0, 200, (-7.5, 0), (3, 3)),
        Cluster(1, 50, (5, -6), (4, 4)),
        Cluster(1, 150, (5, 6), (2, 2)),
    ),
    "categorical": (
        Cluster(0, 100, (1.5, 5), (_WIDE, _NARROW)),
        Cluster(1, 100, (4, 3), (_NARROW, _NARROW)),
    ),
}


SIZES = {name: sum(cluster.people for cluster in clusters) for name, clusters in SETS.items()}


@dataclass(frozen=True)
class _Sampler:
    name: str
    features: tuple[Feature, ...]

    def __call__(self, streams: Streams, people: Ints) -> Sample:
        clusters = SETS[self.name]
        # Clusters take turns, evenly spread, so that any run of people keeps the proportions.
        turns = sorted(
            ((i + 0.5) / cluster.people, at)
            for at, cluster in enumerate(clusters)
            for i in range(cluster.people)
        )
        member = np.array([at for _, at in turns])[people % len(turns)]
        points = streams.normal("synthetic", people, shape=(2,))
        for at, (_, _, mean, (first, second), across) in enumerate(clusters):
            root = np.linalg.cholesky([[first, across], [across, second]])
            noise = points[member == at]
            if self.name == "categorical":
                noise = noise.clip(1e-9 - _REACH, _REACH - 1e-9)
            points[member == at] = mean + noise[:, :1] * root[:, 0] + noise[:, 1:] * root[:, 1]
        columns = dict(zip(_LEVELS, points.T, strict=True))
        rows = np.column_stack([_stored(f, columns[f.name]) for f in self.features])
        labels = np.array([cluster.label for cluster in clusters])[member]
        zeros = np.zeros(len(people))
        return Sample(rows, labels, np.zeros_like(labels), zeros, zeros)


def _stored(feature: Feature, values: Floats) -> Floats:
    if not feature.levels:
        return values
    stored = np.argsort(np.array(feature.levels)).astype(float)
    return np.asarray(stored[values.astype(int) - _LEVELS[feature.name][0]])


def synthetic(name: str, size: int | None, layout: Layout, streams: Streams) -> Dataset:
    layout.check_names([*_LEVELS, "target"])
    if layout.group:
        raise InputError(f"{name} has no groups", "group")
    features = []
    for column, levels in _LEVELS.items():
        if column in layout.ignore:
            continue
        if name == "categorical":
            ordered = tuple(levels[at] for at in layout.level_order(column, levels))
            features.append(Feature(column, "categorical", (0.0, len(levels) - 1.0), ordered))
        else:
            features.append(Feature(column, "numeric", (-np.inf, np.inf)))
    if not features:
        raise InputError("leaves no feature", "ignore")
    draw = _Sampler(name, tuple(features))
    people = draw(streams, np.arange(size or SIZES[name]))
    features = [
        f if f.levels else replace(f, span=(float(values.min()), float(values.max())))
        for f, values in zip(features, people.rows.T, strict=True)
    ]
    schema = constrained(layout, features, ranked=())
    return Dataset(schema, people, (0, 1), layout.favoured((0, 1)), draw=draw)
