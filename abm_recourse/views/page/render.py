"""A `Page` as text for a terminal, and as one HTML file that works offline and prints well."""

import os
from collections.abc import Iterator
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
    Page,
    PageTable,
    Section,
    SmallPrint,
)

_ASCII = str.maketrans("−–×", "--x")  # not every terminal or file has these
_WIDTH = 120


def as_text(page: Page) -> str:
    """The first screen."""
    width = max((len(x.figure) for x in page.figures), default=0)
    figures = (
        _wrapped(f"{x.figure:>{width}}  {x.subject}" + f" ({x.sure})" * bool(x.sure), width + 2)
        for x in page.figures
    )
    parts = [
        [
            _wrapped(f"{page.headline}."),
            *(_wrapped(f"{heading}: {text}") for heading, text in page.answer.items() if text),
            *(_wrapped(f"Take care: {text}") for text in page.cautions),
        ],
        [_wrapped(f"{page.subject}:"), *figures, *_aside(page.aside)],
        [_wrapped(f"{heading}: {text}") for heading, text in page.assumed[:MOST_ASSUMED]],
    ]
    if page.assumed:
        parts[-1].insert(0, "What was assumed")
    return "\n\n".join("\n".join(lines) for lines in parts if lines).translate(_ASCII)


def _wrapped(text: str, indent: int = 2) -> str:
    return terminal.wrapped(text, " " * indent, _WIDTH)


def _aside(section: Section | None) -> Iterator[str]:
    if section is None:
        return
    for block in _filled(section):
        if isinstance(block, Bars):
            bars = "; ".join(f"{bar.name} {bar.text}" for bar in block.rows)
            yield _wrapped(f"{section.heading}: {bars}.")
        elif isinstance(block, PageTable):
            rows = [[Entry.of(value).text for value in row] for row in block.rows]
            yield terminal.table(block.heads, rows)
        elif isinstance(block, str):
            yield _wrapped(block)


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


def as_html(page: Page) -> str:
    pages = templates("page")
    pages.filters |= {"filled": _filled, "entry": Entry.of, "kind": lambda x: type(x).__name__}
    return pages.get_template("page.html.jinja").render(
        page=page,
        sections=[section for section in page.evidence() if _filled(section)],
        most_assumed=MOST_ASSUMED,
        most_rows=MOST_ROWS,
    )


def write(page: Page, path: str | os.PathLike[str]) -> None:
    """`path` is replaced only by a whole file."""
    path = Path(path).expanduser()
    if path.is_dir():
        raise InputError(f"{path} is a folder; name a file, such as {path / 'report.html'}")
    html = as_html(page)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path.parent, path.name) as unfinished:
            unfinished.write_text(html, encoding="utf-8")
    except OSError as error:
        raise WriteError(f"cannot write {path}: {error.strerror}") from None
