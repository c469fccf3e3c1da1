"""A page's figures: small panels of inline SVG, which a narrow page can stack."""

import io
import re
import textwrap
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib.style
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from abm_recourse.views.page import Drawing
from abm_recourse.views.plots.canvas import canvas
from abm_recourse.views.style import INK, literal, unescaped

_PANEL = (3.4, 2.7)  # inches; three fill the page's width, and one a telephone's
_LETTERS = 34  # that fit along a panel's side
_LONG_NAME = 22
_LOOK: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "report",  # the same results give the same file
    "font.size": 9,
    **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.labelcolor", "ytick.labelcolor"), INK),
}


@contextmanager
def style() -> Iterator[None]:
    """Make panels and call `of` inside this, or in a function that it decorates."""
    with matplotlib.style.context(["default", _LOOK]):
        yield


def panel(size: tuple[float, float] = _PANEL) -> Axes:
    return canvas(Figure(size, layout="constrained").add_subplot())


def of(rows: list[list[Axes]], caption: str = "") -> Drawing:
    """The panels share one legend, so a label must look the same in all of them."""
    handles: dict[str, Any] = {}
    for ax in (ax for row in rows for ax in row):
        if found := ax.get_legend():
            found.remove()
        handles |= dict(zip(*ax.get_legend_handles_labels()[::-1], strict=True))
        for text in (ax.title, ax.xaxis.label, ax.yaxis.label):
            lines = unescaped(text.get_text()).splitlines()
            text.set_text(literal("\n".join(map(_wrapped, lines))))
        _make_room(ax)
    samples = {unescaped(name): _sample(handle) for name, handle in handles.items()}
    return Drawing([[_svg(ax.figure) for ax in row] for row in rows], samples, caption)


def _wrapped(line: str) -> str:
    """A column's long name is broken sooner, as its levels may have pushed the axes aside."""
    longest = max(map(len, line.split()), default=0)
    return textwrap.fill(line, _LETTERS if longest <= _LONG_NAME else _LONG_NAME)


def _make_room(ax: Axes) -> None:
    """A taller panel for each further line of text, so that long names do not squash the plot."""
    ticks = [tick.get_text() for tick in ax.get_xticklabels()]
    lines = sum(text.count("\n") for text in (ax.get_title(), ax.get_xlabel()))
    lines += max((tick.count("\n") for tick in ticks), default=0)
    figure: Any = ax.figure
    figure.set_figheight(figure.get_figheight() + 0.15 * lines)


def _sample(handle: Any) -> Markup:
    figure = Figure((0.34, 0.16))
    figure.legend([handle], [""], loc="center", frameon=False, handletextpad=0, markerscale=1.3)
    return _svg(figure)


def _svg(figure: Any) -> Markup:
    text = io.StringIO()
    with warnings.catch_warnings():
        # The browser draws the text, with fonts of its own.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        nothing = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(text, format="svg", metadata=nothing)
    svg = text.getvalue()
    # Matplotlib escapes all text. Its names for groups would repeat from figure to figure.
    return Markup(re.sub(r'<g id="\w+"', "<g", svg[svg.index("<svg") :]))
