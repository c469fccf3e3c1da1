"""A study's report: one HTML file that works offline and prints well."""

import os
from functools import partial

from abm_recourse.studies.results import Results
from abm_recourse.studies.toml_file import beside_data
from abm_recourse.views.period import Period
from abm_recourse.views.plots.curves import about
from abm_recourse.views.report import acceptance, advice, figures, groups, people, tables
from abm_recourse.views.report.outline import Outline
from abm_recourse.views.report.page import templates, write_page

__all__ = ["write_report"]


def write_report(results: Results, path: str | os.PathLike[str]) -> None:
    """Draw the report from stored results alone."""
    write_page(path, partial(_render, results))


def _render(results: Results) -> str:
    pages = templates()
    pages.filters["describe"] = partial(about, results)
    manifest = beside_data(results.manifest)
    values: dict[str, object] = {"manifest": manifest, "failures": tables.failures(results)}
    values |= {"settings": tables.settings(manifest), "outline": (outline := Outline.of(results))}
    if outline:
        values |= {
            "found": outline.findings,
            "figures": figures.draw(outline),
            "effects": tables.effects(outline),
            "promises": tables.promises(outline),
            "groups": groups.table(outline),
            "acceptance": acceptance.table(outline),
            "period": Period.of(results.by_cell),
            "metrics": tables.metrics(outline),
            "advice": advice.table(outline),
            "features": people.features(outline),
            "requests": people.requests(outline),
        }
    return pages.get_template("report.html.jinja").render(values)
