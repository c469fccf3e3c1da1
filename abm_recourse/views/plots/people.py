"""Pictures of people: where they stand, where they went, and whom the classifier accepts."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.animation import FuncAnimation
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgba
from scipy.spatial import KDTree

from abm_recourse import generators as kinds
from abm_recourse.arrays import Floats, spaced
from abm_recourse.data import Data
from abm_recourse.data.features.schema import Schema
from abm_recourse.generators import Generator
from abm_recourse.settings import InputError
from abm_recourse.simulation.config.scenario import Scenario
from abm_recourse.simulation.model import RecourseModel
from abm_recourse.streams import Streams
from abm_recourse.views.period import Period
from abm_recourse.views.plots.canvas import canvas, legend, row, say, title
from abm_recourse.views.plots.recording import Atlas, Frame, Recording, on_axes
from abm_recourse.views.style import BLUE, GREEN, INK, ORANGE, colour, literal, shortened

_SQUARE = (4.4, 4.2)
_GRID = 160  # points a side at which the decision is shaded
_DRAWN = 2_000  # people in a picture of a data set
_NAMED_LEVELS = 12


def dataset(data: Data, seed: int = 0, ax: Axes | None = None) -> Axes:
    """The people by class: on their own axes, or on a t-SNE map above two features."""
    built, ax = data.build(seed), canvas(ax, _SQUARE)
    people = np.flatnonzero(built.has_outcome)
    people = people[Streams(seed).sample("panel", people, _DRAWN)]
    labels = built.people.labels[people]
    good = built.favourable[labels]
    atlas = Atlas(built.schema, [Frame(people, built.people.rows[people], good, good)])
    mapped = len(built.schema.features) > 2
    (points,) = (atlas.mapped if mapped else atlas.plain).values()
    for index, label in enumerate(np.argsort(~built.favourable, kind="stable")):
        name = f"{built.classes[label]}{' (favourable)' * bool(built.favourable[label])}"
        _dots(ax, points[labels == label], color=colour(index), label=literal(name))
    _frame_axes(ax, None if mapped else built.schema, points)
    title(ax, data.name or "")
    _key(ax)
    return ax


def boundary(recording: Recording, step: int | None = None, ax: Axes | None = None) -> Axes:
    """People, their paths so far and the decisions, after `step` (by default the last).

    Above two features this is `embedding`. Every step has the same axes.
    """
    return _draw(recording, step, len(recording.atlas.schema.features) > 2, ax)


def embedding(recording: Recording, step: int | None = None, ax: Axes | None = None) -> Axes:
    """`boundary` on one t-SNE map of all steps, shaded by the nearest person's decision."""
    return _draw(recording, step, True, ax)


def animation(recording: Recording, ax: Axes | None = None) -> FuncAnimation:
    """`boundary`, step by step. Keep it with `.save("run.gif")`, or show `.to_jshtml()`."""
    stage = canvas(ax, _SQUARE)

    def draw(step: int) -> list[Artist]:
        stage.clear()
        return [boundary(recording, step, stage)]

    figure = stage.get_figure(root=True)
    assert figure is not None
    return FuncAnimation(figure, draw, frames=list(recording.frames), interval=500)


def advice(model: RecourseModel, people: int = 25, ax: Axes | None = None) -> Axes:
    """What the model's generator would now tell some rejected people. Nobody acts on it."""
    schema = model.dataset.schema
    if len(schema.features) > 2:
        raise InputError(f"advice is drawn for one or two features, not {len(schema.features)}")
    ax, frame = canvas(ax, _SQUARE), Frame.of(model)
    rejected = frame.people[~frame.accepted]
    askers = rejected[model.streams.sample("drawn advice", rejected, people)]
    batch = model.institution.advise(askers)
    who, option = np.nonzero(np.isfinite(batch.options.costs))
    starts = on_axes(schema, askers[who], batch.before[who])
    ends = on_axes(schema, askers[who], batch.options.rows[who, option])
    points = on_axes(schema, frame.people, frame.rows)
    _frame_axes(ax, schema, np.concatenate([points, ends]))
    _shade(ax, frame, points, schema)
    _people(ax, frame, points, alpha=0.35)
    _paths(ax, np.stack([starts, ends], axis=1))
    _dots(ax, ends, color=GREEN, s=24, marker="D", ec="white", lw=0.5, zorder=3, label="advice")
    cost = f"mean cost {batch.options.costs[who, option].mean():.2f}" if len(who) else "no advice"
    title(ax, f"{model.config.generator.kind}: {cost}")
    _key(ax)
    return ax


def advice_by_generator(
    scenario: Scenario,
    generators: Sequence[Generator] | None = None,
    seed: int = 0,
    people: int = 25,
    ax: Sequence[Axes] | None = None,
) -> list[Axes]:
    """`advice` side by side, for the same people and the same first classifier.

    By default: `wachter`, `dice` and `dice_random`, with one counterfactual each.
    """
    generators = generators or (kinds.Wachter(), kinds.Dice(count=1), kinds.DiceRandom(count=1))
    models: list[RecourseModel] = []
    for generator in generators:
        settings = scenario.updated({"generator": generator, "metrics": ["people"]})
        models.append(RecourseModel(settings, seed, start=models[0].start if models else None))
    axes = row(ax, len(models), _SQUARE)
    return [advice(model, people, each) for model, each in zip(models, axes, strict=True)]


def _draw(recording: Recording, step: int | None, mapped: bool, ax: Axes | None) -> Axes:
    step = recording.step(step)
    ax, frame = canvas(ax, _SQUARE), recording.frames[step]
    atlas = recording.atlas
    places, schema = (atlas.mapped, None) if mapped else (atlas.plain, atlas.schema)
    title(ax, f"{Period(recording.period).heading} {step}")
    if not np.isfinite(places[frame]).all(axis=1).any():
        return say(ax, "Nobody to show")
    _frame_axes(ax, schema, np.concatenate(list(places.values())))
    _shade(ax, frame, places[frame], schema)
    _people(ax, frame, places[frame])
    paths = [np.empty((0, 2, 2))]
    for then, now in pairwise(each for t, each in recording.frames.items() if t <= step):
        _, old, new = np.intersect1d(then.people, now.people, return_indices=True)
        moves = np.stack([places[then][old], places[now][new]], axis=1)
        paths.append(moves[np.abs(moves[:, 1] - moves[:, 0]).sum(axis=1) > 0])
    _paths(ax, np.concatenate(paths), label="move")
    _key(ax)
    return ax


def _people(ax: Axes, frame: Frame, points: Floats, alpha: float = 0.9) -> None:
    for which, shade, marker, name in (
        (frame.favourable, BLUE, "o", "favourable label"),
        (~frame.favourable, ORANGE, "s", "unfavourable label"),
    ):
        _dots(ax, points[which], color=shade, marker=marker, alpha=alpha, label=name)


def _dots(ax: Axes, points: Floats, **look: Any) -> None:
    x, y = points[np.isfinite(points).all(axis=1)].T
    look = {"s": 12, "lw": 0, "zorder": 2} | look
    ax.scatter(x, y, **look)


def _paths(ax: Axes, segments: Floats, label: str = "") -> None:
    if len(segments):
        alpha = np.clip(40 / len(segments), 0.22, 0.7)
        lines = LineCollection(list(segments), color=GREEN, lw=0.8, alpha=alpha, label=label)
        ax.add_collection(lines, autolim=False)


def _shade(ax: Axes, frame: Frame, points: Floats, schema: Schema | None) -> None:
    """Blue where one is accepted: by the classifier if it can be asked, or else by 1-NN."""
    x, y = np.meshgrid(np.linspace(*ax.get_xlim(), _GRID), np.linspace(*ax.get_ylim(), _GRID))
    grid = np.column_stack([x.ravel(), y.ravel()])
    if schema and frame.classifier:
        rows = grid[:, : len(schema.features)].copy()
        for f in np.flatnonzero(~schema.numeric):
            rows[:, f] = np.rint(rows[:, f]).clip(0, len(schema.features[f].levels) - 1)
        margin = frame.classifier.score(rows) - frame.bar
    else:
        known = np.isfinite(points).all(axis=1)
        scale = np.ptp(grid, axis=0) if schema else np.ones(2)  # features' units differ
        if schema and len(schema.features) == 1:
            scale[1] = np.inf  # the height is only jitter
        nearest = KDTree(points[known] / scale).query(grid / scale)[1]
        margin = np.where(frame.accepted[known][nearest], 1.0, -1.0)
    margin = margin.reshape(x.shape)
    tints = [to_rgba(ORANGE, 0.2), to_rgba(BLUE, 0.15)]
    ax.contourf(x, y, margin.clip(-50, 50), [-51, 0, 51], colors=tints, zorder=0)
    if schema and margin.min() < 0 < margin.max():
        width = 1.2 if frame.classifier else 0.5
        ax.contour(x, y, margin, [0], colors=INK, linewidths=width, zorder=1)


def _key(ax: Axes) -> None:
    """Under the axes, where it hides nobody."""
    place: dict[str, Any] = {
        "loc": "upper center",
        "bbox_to_anchor": (0.5, -0.14 if ax.get_xlabel() else 0),
    }
    place |= {"columnspacing": 0.8, "handletextpad": 0.3, "handlelength": 1.2}
    legend(ax, ncols=3, markerscale=1.4, **place)


def _frame_axes(ax: Axes, schema: Schema | None, points: Floats) -> None:
    """Limits that hold `points`, and the features' names and levels. A map has neither."""
    known = points[np.isfinite(points).all(axis=1)]
    low, high = (known.min(axis=0), known.max(axis=0)) if len(known) else np.zeros((2, 2))
    room = np.where(high > low, 0.05 * (high - low), 0.5)
    features = schema.features if schema else ()
    for index, axis in enumerate((ax.xaxis, ax.yaxis)):
        if index >= len(features):
            axis.set_ticks([])
            continue
        axis.set_label_text(literal(shortened([each.name for each in features], 40)[index]))
        if levels := features[index].levels:
            named = range(len(levels))[spaced(len(levels), _NAMED_LEVELS)]
            names = shortened([str(levels[i]) for i in named], 14)
            if not index and sum(map(len, names)) > 30:
                axis.set_tick_params(labelrotation=90)
            axis.set_ticks(named, list(map(literal, names)))
    ax.set(xlim=(low[0] - room[0], high[0] + room[0]), ylim=(low[1] - room[1], high[1] + room[1]))
