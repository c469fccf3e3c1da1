"""What every report shares: its templates, and how it reaches the disk."""

import os
from collections.abc import Callable
from pathlib import Path

import jinja2

from abm_recourse.settings import InputError, WriteError
from abm_recourse.studies.folder import replacing
from abm_recourse.views import words
from abm_recourse.views.names import cell_name
from abm_recourse.views.period import capital


def templates(*first: str) -> jinja2.Environment:
    """Those of the folders `first`, in `views`, and then those of a study's report."""
    folders = [jinja2.PackageLoader("abm_recourse.views", name) for name in (*first, "report")]
    pages = jinja2.Environment(
        loader=jinja2.ChoiceLoader(folders),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters |= {"cell_name": cell_name, "many": words.count, "number": words.number}
    pages.filters |= {"share": words.share, "span": words.span, "capital": capital}
    return pages


def write_page(path: str | os.PathLike[str], render: Callable[[], str]) -> None:
    """`path` is replaced only by a whole file."""
    path = Path(path).expanduser()
    if path.is_dir():
        raise InputError(f"{path} is a folder; name a file, such as {path / 'report.html'}")
    page = render()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path.parent, path.name) as unfinished:
            unfinished.write_text(page, encoding="utf-8")
    except OSError as error:
        raise WriteError(f"cannot write {path}: {error.strerror}") from None
