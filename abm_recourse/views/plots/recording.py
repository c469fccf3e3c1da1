"""A run kept step by step, with a place on the page for each person."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import overload

import numpy as np
import pandas as pd

from abm_recourse.arrays import Floats, Ints, Mask
from abm_recourse.classifiers import Fitted
from abm_recourse.data.features.encoding import Encoding
from abm_recourse.data.features.schema import Feature, Schema
from abm_recourse.settings import InputError
from abm_recourse.simulation import twins
from abm_recourse.simulation.model import RecourseModel
from abm_recourse.streams import Streams

_JITTER = 0.6  # how much of a category's width its people are spread over


@dataclass(frozen=True, eq=False)
class Frame:
    """The panel at the end of a step. People are in rising order."""

    people: Ints
    rows: Floats
    favourable: Mask
    accepted: Mask
    classifier: Fitted | None = None
    bar: float = 0.0

    @classmethod
    def of(cls, model: RecourseModel) -> "Frame":
        people, institution = np.sort(model.observer.panel.members()), model.institution
        (rows, labels), classifier = model.people.as_observed(people), institution.classifier
        favourable = model.dataset.favourable[labels]
        accepted, bar = np.zeros(0, dtype=bool), institution.decisions.threshold
        if len(people):
            # Retraining may have rescaled the scores since the latest decision set its bar.
            accepted, bars = institution.rule_for(classifier.score(rows), people, rows)
            bar = float(np.median(bars))
        return cls(people, rows, favourable, accepted, classifier, bar)


@dataclass(frozen=True, eq=False)
class Atlas:
    """A point for each person in each of some frames, which can therefore be compared."""

    schema: Schema
    frames: list[Frame]
    mapped_rows: int = 1_500  # distinct rows given to t-SNE; beyond that, fewer people are shown

    @cached_property
    def plain(self) -> dict[Frame, Floats]:
        """On the axes of one or two features."""
        return {frame: on_axes(self.schema, frame.people, frame.rows) for frame in self.frames}

    @cached_property
    def mapped(self) -> dict[Frame, Floats]:
        """On one t-SNE map; NaN for people who are left off it."""
        people = np.concatenate([frame.people for frame in self.frames])
        rows = np.concatenate([frame.rows for frame in self.frames])
        # arcsinh keeps a few very large values from deciding who is whose neighbour.
        encoded = np.arcsinh(Encoding.fit(self.schema, self.frames[0].rows).encode(rows))
        distinct, which = np.unique(encoded, axis=0, return_inverse=True)
        # People join by lot, each with all of their rows, until the map is full.
        lots, which = Streams(0).uniform("map", people), which.ravel()
        earliest = np.full(len(distinct), np.inf)
        np.minimum.at(earliest, which, lots)
        ordered = np.append(np.sort(earliest), np.inf)
        cut = max(ordered[min(self.mapped_rows, len(distinct))], np.nextafter(ordered[0], 1))
        places = np.full((len(distinct), 2), np.nan)
        places[earliest < cut] = _tsne(distinct[earliest < cut])
        points = np.where((lots < cut)[:, None], places[which], np.nan)
        ends = np.cumsum([len(frame.people) for frame in self.frames])
        return dict(zip(self.frames, np.split(points, ends[:-1]), strict=True))


@dataclass(frozen=True, eq=False)
class Recording:
    """What the pictures of people are drawn from. `record` makes one."""

    frames: dict[int, Frame]  # by step
    atlas: Atlas
    period: str = "step"  # what a step is called

    @classmethod
    def from_panel(
        cls,
        panel: pd.DataFrame,
        codes: Mapping[str, Sequence[float]] | None = None,
        period: str = "step",
    ) -> "Recording":
        """From `Results.panel`, or some of its steps. It has decisions, but no classifier.

        `codes` are the special codes of the data, which a panel holds as plain numbers.
        `period` is what titles call a step.
        """
        panel = panel.sort_values(["step", "person"])
        read = [
            _feature(str(name), panel[name], codes or {})
            for name in panel
            if str(name).startswith("x.")
        ]
        rows = np.column_stack([values for _, values in read])
        people, favourable = panel["person"].to_numpy(), panel["favourable"].to_numpy(bool)
        accepted = (panel["probability"] > panel["threshold"]).to_numpy(bool)
        frames = {
            int(step): Frame(people[at], rows[at], favourable[at], accepted[at])  # type: ignore[call-overload]
            for step, at in panel.groupby("step").indices.items()
        }
        schema = Schema(tuple(feature for feature, _ in read))
        return cls(frames, Atlas(schema, list(frames.values())), period)

    def step(self, step: int | None) -> int:
        """The step asked for, or else the last."""
        if step is None:
            return max(self.frames)
        if step not in self.frames:
            raise InputError(f"{step} was not recorded; the last is {max(self.frames)}", "step")
        return step


def _tsne(rows: Floats) -> Floats:
    from sklearn.manifold import TSNE  # slow to import, and most plots need none of it

    padded = np.pad(rows, ((0, 0), (0, max(2 - rows.shape[1], 0))))
    if len(rows) < 4:
        return np.eye(3, 2)[: len(rows)]
    tsne = TSNE(perplexity=min(30, (len(rows) - 1) / 3), max_iter=400, random_state=0)
    return np.asarray(tsne.fit_transform(padded))


def _feature(
    column: str, values: "pd.Series[float]", codes: Mapping[str, Sequence[float]]
) -> tuple[Feature, Floats]:
    name = column.removeprefix("x.")
    if pd.api.types.is_numeric_dtype(values) and not pd.api.types.is_bool_dtype(values):
        span = (float(values.min()), float(values.max()))
        feature = Feature(name, "numeric", span, codes=tuple(codes.get(name, ())))
        return feature, values.to_numpy(float, na_value=np.nan)
    coded = pd.Categorical(values)
    levels = tuple(coded.categories)
    positions = np.where(coded.codes < 0, np.nan, coded.codes)
    return Feature(name, "categorical", (0, len(levels) - 1), levels), positions


def on_axes(schema: Schema, people: Ints, rows: Floats) -> Floats:
    """Rows as points. A lasting jitter spreads out categories, and stands in for a second axis."""
    jitter = _JITTER * (Streams(0).uniform("jitter", people, 0, (2,)) - 0.5)
    points = jitter * np.append(~schema.numeric, True)[:2]
    points[:, : rows.shape[1]] += schema.without_codes(rows)
    return np.asarray(points)


@overload
def record(model: RecourseModel) -> Recording: ...
@overload
def record(model: Sequence[RecourseModel]) -> list[Recording]: ...
def record(model: RecourseModel | Sequence[RecourseModel]) -> Recording | list[Recording]:
    """Run a model to its end, keeping each step. A list of models is run as matched worlds."""
    alone = isinstance(model, RecourseModel)
    worlds = [model] if isinstance(model, RecourseModel) else list(model)
    if len({(world.config.data, world.seed, world.now) for world in worlds}) != 1:
        raise InputError("matched worlds need the same data and seed, and to be at the same step")
    kept: list[dict[int, Frame]] = [{} for _ in worlds]
    for step in twins.run(worlds, matched=not alone):
        for world, frames in zip(worlds, kept, strict=True):
            frames[step] = Frame.of(world)
    atlas = Atlas(worlds[0].dataset.schema, [x for frames in kept for x in frames.values()])
    recordings = [Recording(frames, atlas, worlds[0].config.period) for frames in kept]
    return recordings[0] if alone else recordings
