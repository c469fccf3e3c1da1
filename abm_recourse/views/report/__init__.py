"""A study's report: one HTML file that works offline and prints well."""

import os
from functools import partial

from abm_recourse.studies.files import beside_data
from abm_recourse.studies.period import Period
from abm_recourse.studies.results import Results
from abm_recourse.views.plots.curves import about
from abm_recourse.views.report import acceptance, advice, figures, groups, people, tables
from abm_recourse.views.report.page import templates, write_page
from abm_recourse.views.report.scope import Scope

__all__ = ["write_report"]


def write_report(results: Results, path: str | os.PathLike[str]) -> None:
    """Draw the report from stored results alone."""
    write_page(path, partial(_render, results))


def _render(results: Results) -> str:
    pages = templates()
    pages.filters["describe"] = partial(about, results)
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
