"""The findings as plain text."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from abm_recourse.studies import grid
from abm_recourse.studies.results import Results
from abm_recourse.views.findings import find
from abm_recourse.views.findings.breakdowns import Breakdown
from abm_recourse.views.findings.generator_pairs import GeneratorPair
from abm_recourse.views.findings.leads import CellReading, Lead
from abm_recourse.views.words import Estimate, share

_MOST_LINES = 12


def block(heading: str, lines: Iterable[str], rest: str = "") -> str:
    """`rest` names the file that has what a long list leaves out."""
    lines = list(filter(None, lines))
    if rest and len(lines) > _MOST_LINES + 1:
        lines[_MOST_LINES:] = [f"... and {len(lines) - _MOST_LINES:,} more, in {rest}"]
    return "\n  ".join([heading, *lines]) if lines else ""


def paragraphs(blocks: Iterable[str]) -> str:
    """Not every terminal or file has a true minus or times sign."""
    return "\n\n".join(filter(None, blocks)).replace("−", "-").replace(" × ", " x ")


def _interval(estimate: Estimate) -> str:
    return estimate.interval and f"95% interval {estimate.interval}"


def _reading(reading: CellReading) -> str:
    name = grid.name(reading.cell.values)
    sure = ", ".join(filter(None, (_interval(reading.estimate), reading.verdict)))
    text = f"{name}{': ' * bool(name)}{reading.estimate.text} ({sure})"
    return "; ".join(filter(None, (text, reading.beside)))


def _lead(lead: Lead) -> str:
    heading = f"{lead.figure} {lead.topic.subject} [{lead.topic.metric}]. {lead.remark}"
    shown = lead.readings
    more = []
    if len(shown) > _MOST_LINES:
        shown = lead.ends
        table = "effects.csv" if lead.topic.is_effect else "metrics.csv"
        more = [f"... and {len(lead.readings) - len(shown):,} between these, in {table}"]
    return block(heading.strip(), [*lead.break_even, *map(_reading, shown), *more])


def _estimate(name: str, estimate: Estimate) -> str:
    sure = ", ".join(filter(None, (_interval(estimate), "clear" * estimate.clear)))
    return f"{name} {estimate.text}" + f" ({sure})" * bool(sure)


def _breakdown(table: Breakdown | None) -> str:
    if table is None:
        return ""
    lines = (
        f"{name}: "
        + "; ".join(_estimate(*x) for x in zip(table.columns, row, strict=True) if x[1].seeds)
        for name, row in table.rows.items()
    )
    return block(f"{table.heading}. {table.note}".strip(), lines, "metrics.csv")


def _pair(pair: GeneratorPair) -> str:
    text = f"{grid.name(pair.cell.values)}: answered {share(pair.cell.requests.share_answered)}"
    if pair.cell.requests.answered:
        text += f" at a mean cost of {pair.own_cost.text}"
    if common := pair.common_costs:
        gap = ", ".join(filter(None, (common.gap.text, _interval(common.gap))))
        text += (
            f"; on the requests that {pair.other_name} also answered, {common.ours.text} against "
            f"{common.theirs.text} ({gap})"
        )
    return text


def _failures(manifest: dict[str, Any]) -> Iterator[str]:
    causes = Counter((grid.name(x["values"]), x["seed"], x["cause"]) for x in manifest["failures"])
    return (f"{cell}{', ' * bool(cell)}seed {seed}: {cause}" for cell, seed, cause in causes)


def as_text(results: Results) -> str:
    found, manifest = find(results), results.manifest
    if found is None:
        total = len(manifest["cells"]) * len(manifest["seeds"])
        heading = f"{total:,} of {total:,} runs failed, so nothing is known:"
        return block(heading, _failures(manifest), "failures.csv")
    blocks = [
        block("Take care:", (caution.text for caution in found.cautions)),
        found.opening,
        *map(_lead, found.leads),
        _breakdown(found.funnel),
        _breakdown(found.money),
        block("Groups:", found.flagged),
        _breakdown(found.gaming),
        block("Generators compared:", map(_pair, found.generators), "ledger.parquet"),
        block("How sure it is:", found.certainty),
        block("What was assumed:", (f"{name}: {text}" for name, text in found.assumptions)),
        block("Notes on the data:", found.notes, "manifest.json"),
        block("Runs that failed:", _failures(manifest), "failures.csv"),
    ]
    return paragraphs(blocks)
