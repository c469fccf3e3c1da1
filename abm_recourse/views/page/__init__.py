"""The blocks from which every page is made, of plain text that `render.Page` escapes.

`views/pilot/plan.py` is a short example. Take numbers from `views.words`, settings from
`views.names`, a `Verdict`'s words from `views.verdict`, and assumptions from `views.assumptions`.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from markupsafe import Markup

from abm_recourse.views.words import Estimate

MOST_ASSUMED = 5  # on the first screen
MOST_ROWS = 40  # of a table that names the file with the rest


class KeyFigure(NamedTuple):
    """A line of the first screen. Eight of them fill it."""

    figure: str
    subject: str  # reads on from the figure
    sure: str = ""  # its interval, or where it holds
    beside: str = ""  # what to read it against; the terminal has no room for this


class Entry(NamedTuple):
    """A cell of a table that is more than text."""

    text: str
    small: str = ""
    strong: bool = False
    flag: str = ""

    @classmethod
    def of(cls, value: "str | Estimate | Entry", runs: int = 0) -> "Entry":
        """An estimate is bold if it is clear, and says so if it is from fewer than all `runs`."""
        if isinstance(value, Estimate):
            few = f"in {value.seeds} of {runs} runs" if 0 < value.seeds < runs else ""
            return cls(value.text, value.interval, value.clear, few)
        return cls(value) if isinstance(value, str) else value


class PageTable(NamedTuple):
    """The first cell of a row names it."""

    heads: Sequence[str]
    rows: Sequence[Sequence[str | Estimate | Entry]]
    runs: int = 0  # behind each estimate, unless it says otherwise
    prose: bool = False  # its cells are words, not numbers
    rest: str = ""  # where the rows beyond MOST_ROWS are; without it, all are shown


class Bar(NamedTuple):
    name: str
    text: str
    parts: Sequence[tuple[float, str]]  # from the left: a share of the full width, and a colour


class Bars(NamedTuple):
    rows: Sequence[Bar]
    legend: Mapping[str, str] | None = None  # a colour by name


class Drawing(NamedTuple):
    """From `drawing.of`. Its legend is the page's text, so that long names wrap."""

    rows: list[list[Markup]]  # of panels
    legend: dict[str, Markup]  # a sample of each line or mark, by its name
    caption: str = ""


class Code(NamedTuple):
    """Text to copy."""

    text: str
    id: str = "toml"


class SmallPrint(NamedTuple):
    text: str


Block = str | SmallPrint | PageTable | Bars | Drawing | Code  # a `str` is a paragraph


class Section(NamedTuple):
    """Empty blocks are left out, and so is a section that has no others."""

    id: str
    heading: str
    blocks: Sequence[Block | None]
    folded: bool = False  # until it is clicked
