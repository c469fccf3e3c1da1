"""The one structure of every page: a verdict, a first screen, and then sections of evidence.

To make a page, fill a `Page` with plain text, which the renderer escapes. `render.as_text` gives
its first screen for a terminal, and `render.write` all of it as one HTML file.

    def evidence():
        yield Section("sizes", "Each size", ["A paragraph.", PageTable(heads, rows)])
        with drawing.style():
            ax = drawing.panel()
            ax.plot(sizes, errors, label="a year")
            figure = drawing.of([[ax]], caption="...")
        yield Section("errors", "What is left unknown", [figure])

    page = Page(
        subject="A pilot on loans.csv",
        headline="Offer advice to 20,000 people for a year",
        answer={"Why": "...", "What to do": "...", "What would change it": "..."},
        figures=[KeyFigure("+310", "extra loans", "95% interval +250 to +370")],
        aside=Section("funnel", "From a decline to a loan", [Bars([...])]),
        assumed=[("Uptake", "5% to 30% act on advice.")],
        evidence=evidence,
    )

Take the words from where the other pages do: numbers from `views.words`, settings from
`views.names`, a `Verdict`'s from `views.verdict`, and what was assumed from `views.assumptions`.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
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


@dataclass(frozen=True)
class Page:
    """All but `evidence` is the first screen, which should fit 1366 by 768 and a sheet of A4."""

    subject: str  # what was simulated
    headline: str  # the verdict, in a sentence
    answer: Mapping[str, str]  # up to three short texts under it, by heading
    cautions: Sequence[str] = ()
    figures: Sequence[KeyFigure] = ()
    aside: Section | None = None  # beside the figures: bars, or a small table
    assumed: Sequence[tuple[str, str]] = ()  # by heading, the weightiest first; five are shown
    evidence: Callable[[], Iterable[Section]] = tuple  # called only for the HTML
