"""The one structure of every page: a verdict, a first screen, and then sections of evidence."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import jinja2

from abm_recourse.settings import InputError, WriteError
from abm_recourse.studies.folder import replacing
from abm_recourse.views import terminal
from abm_recourse.views.page import (
    MOST_ASSUMED,
    MOST_ROWS,
    Bars,
    Block,
    Entry,
    KeyFigure,
    PageTable,
    Section,
    SmallPrint,
)

_ASCII = str.maketrans("−–×", "--x")  # not every terminal or file has these
_WIDTH = 120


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

    def as_text(self) -> str:
        """The first screen, for a terminal."""
        width = max((len(x.figure) for x in self.figures), default=0)
        figures = (
            _wrapped(f"{x.figure:>{width}}  {x.subject}" + f" ({x.sure})" * bool(x.sure), width + 2)
            for x in self.figures
        )
        parts = [
            [
                _wrapped(f"{self.headline}."),
                *(_wrapped(f"{heading}: {text}") for heading, text in self.answer.items() if text),
                *(_wrapped(f"Take care: {text}") for text in self.cautions),
            ],
            [_wrapped(f"{self.subject}:"), *figures, *(_aside(self.aside) if self.aside else ())],
            [_wrapped(f"{heading}: {text}") for heading, text in self.assumed[:MOST_ASSUMED]],
        ]
        if self.assumed:
            parts[-1].insert(0, "What was assumed")
        return "\n\n".join("\n".join(lines) for lines in parts if lines).translate(_ASCII)

    def as_html(self) -> str:
        pages = templates("page")
        pages.filters |= {"filled": _filled, "entry": Entry.of, "kind": lambda x: type(x).__name__}
        return pages.get_template("page.html.jinja").render(
            page=self,
            sections=[section for section in self.evidence() if _filled(section)],
            most_assumed=MOST_ASSUMED,
            most_rows=MOST_ROWS,
        )

    def write(self, path: str | os.PathLike[str]) -> Path:
        """As one HTML file that works offline. `path` is replaced only by a whole file."""
        path = Path(path).expanduser()
        if path.is_dir():
            raise InputError(f"{path} is a folder; name a file, such as {path / 'report.html'}")
        html = self.as_html()
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with replacing(path.parent, path.name) as unfinished:
                unfinished.write_text(html, encoding="utf-8")
        except OSError as error:
            raise WriteError(f"cannot write {path}: {error.strerror}") from None
        return path


def _wrapped(text: str, indent: int = 2) -> str:
    return terminal.wrapped(text, " " * indent, _WIDTH)


def _aside(section: Section) -> Iterator[str]:
    for block in _filled(section):
        if isinstance(block, Bars):
            bars = "; ".join(f"{bar.name} {bar.text}" for bar in block.rows)
            yield _wrapped(f"{section.heading}: {bars}.")
        elif isinstance(block, PageTable):
            yield block_as_text(block)


def block_as_text(block: str | PageTable) -> str:
    if isinstance(block, str):
        return terminal.wrapped(block)
    return terminal.table(block.heads, [[Entry.of(x).text for x in row] for row in block.rows])


def _filled(section: Section) -> list[Block]:
    def is_empty(block: Block) -> bool:
        if isinstance(block, PageTable | Bars):
            return not block.rows
        return isinstance(block, SmallPrint) and not block.text

    return [block for block in section.blocks if block and not is_empty(block)]


def templates(folder: str) -> jinja2.Environment:
    """Those of a folder in `views`. They escape all text."""
    return jinja2.Environment(
        loader=jinja2.PackageLoader("abm_recourse.views", folder),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
