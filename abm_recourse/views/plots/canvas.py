"""Axes to draw on, in the house style."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from abm_recourse.arrays import spaced
from abm_recourse.settings import InputError
from abm_recourse.views import names
from abm_recourse.views.period import Period
from abm_recourse.views.style import GREY, literal, shortened

_LEGEND_LETTERS = 26  # in a line
_MOST_CHOICES = 30  # that are named along an axis


def canvas(ax: Axes | None, size: tuple[float, float] = (5.6, 3.8)) -> Axes:
    return row(None if ax is None else [ax], 1, size)[0]


def row(axes: Sequence[Axes] | None, count: int, size: tuple[float, float]) -> list[Axes]:
    """The axes given, or a new figure with `count` of them side by side, each of `size`."""
    if axes is None:
        # Only here, so that drawing on one's own figure starts no window system.
        from matplotlib import pyplot

        whole = (size[0] * count, size[1])
        given: Any = pyplot.subplots(1, count, figsize=whole, layout="constrained")[1]
    else:
        given = axes
    found: list[Axes] = list(np.ravel(given))
    if len(found) != count:
        raise InputError(f"should be {count} axes, not {len(found)}", "ax")
    for ax in found:
        ax.spines[["top", "right"]].set_visible(False)
        ax.spines[["left", "bottom"]].set_color(GREY)
        ax.tick_params(color=GREY)
        ax.set_axisbelow(True)
    return found


def title(ax: Axes, text: str) -> None:
    ax.set_title(literal(text), fontweight="bold", fontsize="medium")


def along(ax: Axes, key: str, period: Period) -> None:
    """Name the x axis for a setting, and give its numbers their unit."""
    ax.set_xlabel(literal(names.heading(key, period)))
    if names.unit(key) in ("share", "points"):
        ax.xaxis.set_major_formatter(lambda value, _: names.worded(key, value, period))


def choices_along(ax: Axes, key: str, period: Period, choices: Sequence[Any]) -> None:
    """Like `along`, where each value of the setting has its place from 0 on."""
    places = range(len(choices))[spaced(len(choices), _MOST_CHOICES)]
    many = len(places) > 4
    texts = shortened([names.worded(key, choices[at], period) for at in places], 48)
    width = 24 if many else 36 // len(places)
    texts = [literal(textwrap.fill(x, width, break_on_hyphens=False)) for x in texts]
    slant: dict[str, Any] = {"rotation": 35, "ha": "right"} if many else {}
    ax.set_xticks(places, texts, **slant)
    room = 0.5 if len(choices) > 1 else 1
    ax.set(xlabel=literal(names.heading(key, period)), xlim=(-room, len(choices) - 1 + room))


def legend(ax: Axes, **placing: Any) -> None:
    """Beside the axes, where it hides nothing, unless `placing` says otherwise."""
    handles, texts = ax.get_legend_handles_labels()
    if not handles:
        return
    has_room = ax.get_legend() is not None
    texts = [textwrap.fill(text, _LEGEND_LETTERS, break_on_hyphens=False) for text in texts]
    beside: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1)}
    drawn = ax.legend(handles, texts, fontsize="small", frameon=False, **(placing or beside))
    figure = ax.get_figure(root=True)
    if figure and not (placing or has_room or figure.get_layout_engine()):
        # Nothing else will keep it off the next plot, or on the page.
        box = ax.get_position()
        width = box.width - drawn.get_window_extent().width / figure.bbox.width
        ax.set_position((box.x0, box.y0, max(width, box.width / 3), box.height))
        ax.set_in_layout(True)  # as it was, should the user lay the figure out later


def say(ax: Axes, text: str) -> Axes:
    """In place of a plot with nothing in it."""
    ax.text(0.5, 0.5, literal(text), ha="center", va="center", color=GREY, transform=ax.transAxes)
    ax.set(xticks=[], yticks=[])
    return ax
