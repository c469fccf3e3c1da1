"""A study's outcome in plain words."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from abm_recourse.simulation.config.labels import LABEL_RULES
from abm_recourse.studies import grid
from abm_recourse.studies.folder import Folder
from abm_recourse.studies.stored import stored_cells

FEW_SEEDS = 5
_MOST_LINES = 12
_LEADS = {
    "domain_mmd": (
        "How much further the favourable class has moved from its start than without advice "
        "(domain_mmd; 0 is no further):",
        "{:.3g}",
    ),
    "twin_disagreement": (
        "The share of the original people whom the classifier now decides differently than it "
        "would have without advice (twin_disagreement):",
        "{:.1%}",
    ),
}


def _some(lines: list[str], rest: str) -> list[str]:
    extra = len(lines) - _MOST_LINES
    return lines if extra <= 1 else [*lines[:_MOST_LINES], f"  ... and {extra:,} more, in {rest}"]


def _estimate(row: dict[str, Any], form: str) -> str:
    if not row["seeds"]:
        return "not measured"
    if row["seeds"] == 1:
        return f"{form.format(row['effect'])} (one seed)"
    if row["low"] == row["high"] == 0:
        return "none in any seed"
    effect, low, high = (form.format(row[key]) for key in ("effect", "low", "high"))
    unclear = "; cannot be told from none" if row["low"] <= 0 <= row["high"] else ""
    return f"{effect} (95% interval {low} to {high}{unclear})"


def _effects(folder: Folder, manifest: dict[str, Any]) -> Iterator[str]:
    cells, fewest = manifest["cells"], []
    stored = stored_cells(folder, manifest)
    recorded = {"twin_disagreement", *(name for cell in cells for name in cell["metrics"])}
    steps = {cell["settings"]["steps"] for cell in cells}
    fixed = len(steps) == 1 and not manifest["matched"]
    when = f"at step {steps.pop()}" if fixed else "at each run's last step"
    yield f"The effect of recourse {when}, against the same people given no advice."
    for metric, (heading, form) in _LEADS.items():
        if metric in recorded:
            rows = [cell.effect(metric) for cell in stored]
            if metric == "twin_disagreement":  # a share, whatever a t interval says
                rows = [row | {x: row[x].clip(0, 1) for x in ("low", "high")} for row in rows]
            names = [f"{grid.name(cell.values)}: " if cell.values else "" for cell in stored]
            lines = [f"  {x}{_estimate(row, form)}" for x, row in zip(names, rows, strict=True)]
            yield "\n".join([heading, *_some(lines, "effects.csv")])
            fewest += [row["seeds"] for row in rows if row["seeds"]]
    if (seeds := min(fewest, default=FEW_SEEDS)) < FEW_SEEDS:
        what = "one seed gives no interval" if seeds == 1 else f"{seeds} seeds give rough intervals"
        yield f"Warning: too few seeds to tell; {what}. Use {FEW_SEEDS} or more."


def _assumptions(manifest: dict[str, Any]) -> Iterator[str]:
    cells = manifest["cells"]
    for rule in dict.fromkeys(cell["label_rule"] for cell in cells):
        yield f'Assumed (labels = "{rule}"): {LABEL_RULES[rule].sentence}'
    if any(cell["data"]["fixed"] for cell in cells):
        yield (
            "Every seed uses the same data, so the intervals leave out the sampling error of the "
            "file itself."
        )
    notes = dict.fromkeys(note for cell in cells for note in cell["data"]["notes"])
    yield from _some([f"Note on the data: {note}" for note in notes], "manifest.json")


def _failures(manifest: dict[str, Any]) -> str:
    failures = manifest["failures"]
    counts = Counter((grid.name(x["values"]), x["seed"], x["cause"]) for x in failures)
    lines = [f"  {cell}{', ' * bool(cell)}seed {seed}: {cause}" for cell, seed, cause in counts]
    failed = len({(cell, seed) for cell, seed, _ in counts})
    total = len(manifest["cells"]) * len(manifest["seeds"])
    heading = f"{failed:,} of {total:,} runs failed, and the effects leave them out:"
    return "\n".join([heading, *_some(lines, "failures.csv")])


def findings(folder: Folder, manifest: dict[str, Any]) -> str:
    runs = (run for cell in manifest["cells"] for run in cell["runs"])
    paragraphs = []
    if any(run["recourse"] and run["control"] for run in runs):
        paragraphs += [*_effects(folder, manifest), "\n".join(_assumptions(manifest))]
    if manifest["failures"]:
        paragraphs.append(_failures(manifest))
    return "\n\n".join(paragraphs)
