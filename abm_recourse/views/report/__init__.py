"""A study's report: one HTML file that works offline and prints well."""

import os
from functools import partial
from pathlib import Path

import jinja2

from abm_recourse.settings import InputError, WriteError
from abm_recourse.studies import words
from abm_recourse.studies.files import beside_data
from abm_recourse.studies.folder import Folder
from abm_recourse.studies.names import cell_name
from abm_recourse.studies.period import Period, capital
from abm_recourse.studies.results import Results
from abm_recourse.views.plots.curves import about
from abm_recourse.views.report import acceptance, advice, figures, groups, people, tables
from abm_recourse.views.report.scope import Scope

__all__ = ["write_report"]


def write_report(results: Results, path: str | os.PathLike[str]) -> None:
    """Draw the report from stored results alone. `path` is replaced only by a whole file."""
    path = Path(path).expanduser()
    if path.is_dir():
        raise InputError(f"{path} is a folder; name a file, such as {path / 'report.html'}")
    page = _render(results)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with Folder(path.parent).replacing(path.name) as unfinished:
            unfinished.write_text(page, encoding="utf-8")
    except OSError as error:
        raise WriteError(f"cannot write {path}: {error.strerror}") from None


def _render(results: Results) -> str:
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__, ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters |= {"describe": partial(about, results), "cell_name": cell_name}
    pages.filters |= {"many": words.count, "number": words.number}
    pages.filters |= {"share": words.share, "span": words.span, "capital": capital}
    manifest = beside_data(results.manifest)
    values: dict[str, object] = {"manifest": manifest, "failures": tables.failures(results)}
    values |= {"settings": tables.settings(manifest), "scope": (scope := Scope.of(results))}
    if scope:
        values |= {
            "found": scope.findings,
            "figures": figures.draw(scope),
            "effects": tables.effects(scope),
            "promises": tables.promises(scope),
            "groups": groups.table(scope),
            "acceptance": acceptance.table(scope),
            "period": Period.of(manifest["cells"]),
            "metrics": tables.metrics(scope),
            "advice": advice.table(scope),
            "features": people.features(scope),
            "requests": people.requests(scope),
        }
    return pages.get_template("report.html.jinja").render(values)
