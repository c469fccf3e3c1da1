"""What follows a study's first screen."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from abm_recourse.studies.cell_reader import joined
from abm_recourse.studies.effects import comparable, twin_metrics
from abm_recourse.studies.results import Results
from abm_recourse.studies.toml_file import beside_data
from abm_recourse.studies.verdict import is_lever
from abm_recourse.views import assumptions, backtest, names, words
from abm_recourse.views.generator_pairs import against_best_answering
from abm_recourse.views.level_titles import feature_title
from abm_recourse.views.names import cell_name
from abm_recourse.views.page import (
    MOST_ROWS,
    Bar,
    Bars,
    Block,
    Entry,
    PageTable,
    Section,
    SmallPrint,
)
from abm_recourse.views.period import capital
from abm_recourse.views.plots.curves import about
from abm_recourse.views.report import figures, groups, people
from abm_recourse.views.report.outline import LEVELS, Outline, reading
from abm_recourse.views.style import OUTCOMES

_RISK = ("psi", "auc", "calibration_error", "accuracy", "truth_auc", "truth_calibration_error")
_COURSES = ("accept_rate", "domain_mmd", "disagreement", "population_mmd")
_COURSES_OF_THE_THESIS = ("thesis_mmd", "thesis_disagreement", "model_mmd")


def sections(outline: Outline, assumed: Sequence[tuple[str, str]]) -> Iterator[Section]:
    yield from (_effects(outline), _break_evens(outline), _generators(outline), _time(outline))
    yield from (people.advice(outline), people.features(outline), _gaming(outline))
    yield from (_boundary(outline), _promises(outline), groups.section(outline), _risk(outline))
    yield people.stories(outline)
    every = [*twin_metrics(outline.focus.metric_names), *comparable(outline.focus.metric_names)]
    text = f"At the end{outline.there}. metrics.csv and effects.csv have every setting and step."
    yield Section("metrics", "Every measure", [text, _measures(outline, every)], folded=True)
    yield from (_backtest(outline), _rules(outline))
    settings = [cell["settings"] for cell in beside_data(outline.results.manifest)["cells"]]
    yield from assumptions.sections(assumed, settings, outline.period)


def _meanings(outline: Outline, metrics: Sequence[str]) -> SmallPrint:
    described = (about(outline.results, name) for name in metrics)
    return SmallPrint(" ".join(f"{x.title}: {x.meaning}" for x in described if x.meaning))


def _name(cell: Results) -> str:
    return cell_name(cell.values) or "with advice"


def certainty(outline: Outline) -> Iterator[str]:
    cells = outline.finished
    runs = " to ".join(
        map(str, dict.fromkeys(pick(len(x.runs) for x in cells) for pick in (min, max)))
    )
    yield (
        f"An effect is a run less its twin without advice, at the end. Runs with different luck "
        f"(seeds) behind each mean: {runs}. Bands and small print are 95% intervals, and an effect "
        "in bold is clear: its interval leaves out 0. A measure that can only rise is never bold."
    )
    ends = sorted((cell.last_steps[0], cell.settings["steps"]) for cell in cells)
    if early := [f"{end} of {steps}" for end, steps in ends if end < steps]:
        yield f"Runs stopped from {outline.period.one} {early[0]}, as nobody was left to advise."
    if any(cell.resamples for cell in cells):
        yield "The intervals allow for the data being a sample, by repeating runs on resamples."
    elif any(cell.entry.get("seeds_share_rows", cell.data["fixed"]) for cell in cells):
        yield "Every seed has the same people, so intervals leave out the file's sampling error."
    yield "They cover luck, not wrong assumptions. This is a simulation, not a forecast."


def _effects(outline: Outline) -> Section:
    def row(cell: Results) -> list[Any]:
        name = Entry(
            _name(cell), "shown in detail below" * bool(outline.there and cell is outline.focus)
        )
        if not cell.runs:
            return [name, *[Entry("", flag="failed")] * len(outline.leads)]
        worlds = ("recourse" if x in LEVELS else "effect" for x in outline.leads)
        return [name, *map(reading, [cell] * len(outline.leads), outline.leads, worlds)]

    cells = outline.results.by_cell
    heads = ["Setting", *(about(outline.results, name).title for name in outline.leads)]
    seeds = len(outline.results.manifest["seeds"])
    table = PageTable(heads, [row(cell) for cell in cells], seeds, rest="effects.csv")
    blocks: list[Block | None] = [" ".join(certainty(outline)), table, figures.effects(outline)]
    return Section("effects", "The effect of advice", [*blocks, _meanings(outline, outline.leads)])


def _break_evens(outline: Outline) -> Section:
    """Of profit and the bad rate, along each unknown that is a number."""
    study, rows = joined(outline.finished), []
    for key in (key for key in study.varied if not is_lever(key)):
        numbers = all(type(x[key]) in (int, float) and np.isfinite(x[key]) for x in study.cells)
        if not numbers or len(study.sweeps(key)) == len(study.cells):
            continue
        for metric in outline.among(("profit", "bad_rate")):
            for row in study.break_even(metric, key).dropna(subset="above").to_dict("records"):
                value, low, high = (
                    names.worded(key, float(f"{row[x]:.3g}"), outline.period)
                    for x in ("break_even", "low", "high")
                )
                others = cell_name({x: row[x] for x in study.varied if x != key})
                crossing = Entry(value, f"{low} to {high}" if row["seeds"] > 1 else "one run only")
                way = "rises" if row["above"] == "positive" else "falls"
                title = Entry(words.about(metric).title, others)
                rows.append((title, capital(names.title(key)), crossing, way))
    heads = ("Effect on", "Along", "Changes sign at", "Above that, it")
    return Section("break-even", "Break-evens", [PageTable(heads, rows, rest="Results.break_even")])


def _generators(outline: Outline) -> Section:
    matched = outline.results.manifest["matched"]
    rows: list[list[Any]] = []
    for pair in against_best_answering(outline.finished)[:MOST_ROWS]:
        name = Entry(_name(pair.cell), f"against {pair.other_name}" * pair.matched)
        common = (pair.common_costs or [words.NONE] * 3) if matched else []
        answered = words.share(pair.cell.requests.share_answered)
        lands = pair.cell.interval(lambda x: pd.Series(x.requests.overshoots, dtype=float))
        shift = [
            words.estimate(x, words.about("twin_tightening"))
            for x in (lands, pair.cell.effect("twin_tightening"))
        ]
        rows.append([name, answered, *shift, pair.own_cost, *common])
    heads = ["Setting", "Requests answered", "Lands past the bar", "Tightens the model"]
    heads += ["Cost of its own answers"]
    heads += ["Cost on common requests", "The other's cost on them", "Difference"] * matched
    text = "Where advice lands can change the model's shift severalfold, so read the two together. "
    text += "A generator that answers only the easy requests looks cheap. " + (
        "So each is set against the one that answered most, on the requests that both answered."
        if matched
        else "With matched = true, they could be compared on the requests that both answered."
    )
    return Section(
        "generators", "Generators compared", [text, PageTable(heads, rows)] if rows else []
    )


def _time(outline: Outline) -> Section:
    metrics = outline.among([*_COURSES, *_COURSES_OF_THE_THESIS], 3) or outline.leads[:2]
    text = "Dashed lines show the same people without advice, so a gap is what advice did."
    if len(outline.focus.last_steps) > 1:
        text += f" Later {outline.period.plural} have only the runs that got that far."
    blocks: list[Block | None] = [
        text,
        figures.over_time(outline, metrics),
        _meanings(outline, metrics),
    ]
    return Section("time", "Over time", blocks)


def _gaming(outline: Outline) -> Section:
    cell = outline.focus
    rows: list[list[Any]] = []
    for feature in (x for x in cell.data["features"] if x["mutable"]):
        score, true = both = [f"{gain}_gain.{feature['name']}" for gain in ("score", "true")]
        if all(map(cell.measured, both)) and any(cell.by_seed(x).any() for x in both):
            gap = cell.interval(lambda x, a=score, b=true: x.by_seed(a) - x.by_seed(b), "mean")  # type: ignore[misc]
            gains = [reading(cell, name, "recourse") for name in both]
            rows.append([feature_title(feature), *gains, words.estimate(gap, words.about(score))])
    rows.sort(key=lambda row: -row[-1].value)
    text = (
        f"Moves on a feature raise the chance of a good outcome by so much, per person who acted"
        f"{outline.there}. What the score gains and the truth does not is gamed."
    )
    if cell.entry.get("fits_truth"):
        text += " A table cannot tell a cause from a proxy, so this mostly reflects the real share."
    table = PageTable(
        ("Feature", "In the lender's score", "In truth", "Gamed"), rows, rest="metrics.csv"
    )
    return Section("gaming", "Which features are gamed", [text, table] if rows else [])


def _boundary(outline: Outline) -> Section:
    """Only of the closed world. A lender's last applicants are not its first."""
    drawn = None if outline.lends else figures.boundary(outline)
    text = (
        f"One run{outline.there}, at its start and its end. Each mark is a person, and a green "
        "line is their move. The ground is blue where the nearest person is accepted. In the last "
        "panel, the lines are the thresholds of the first model and the last."
    )
    if len(outline.focus.data["features"]) > 2:
        text += " The map (t-SNE) puts similar people near each other; its axes mean nothing."
    return Section("boundary", "People and the decision boundary", [text, drawn] if drawn else [])


def _promises(outline: Outline) -> Section:
    cells = outline.finished[:MOST_ROWS]
    colours = {f"share_{outcome}": colour for outcome, colour in OUTCOMES.items()}
    colours = {name: x for name, x in colours.items() if any(c.measured(name) for c in cells)}
    bars = []
    for cell in cells if "share_kept" in colours else ():
        shares = {name: float(np.nan_to_num(cell.level(name)["mean"])) for name in colours}
        kept = (
            f"{words.share(shares['share_kept'])} kept"
            if any(shares.values())
            else "no finished move"
        )
        bars.append(Bar(_name(cell), kept, [(shares[name], x) for name, x in colours.items()]))
    text = (
        "Advice is a promise: do this, and you will be accepted. It is tested at the next decision "
        "after the move. The lender breaks it if its model has changed or its threshold has risen. "
        "Each bar has all the finished moves of a setting."
    )
    legend = {words.about(name).title.partition(": ")[2]: x for name, x in colours.items()}
    more = SmallPrint("metrics.csv has the other settings." * (len(cells) < len(outline.finished)))
    return Section(
        "promises", "Were promises kept?", [text, Bars(bars, legend), more] if bars else []
    )


def _measures(outline: Outline, metrics: Sequence[str]) -> PageTable:
    cell = outline.focus
    rows: list[list[Any]] = []
    for name in metrics:
        found = [reading(cell, name, world) for world in ("recourse", "control", "effect")]
        described = about(outline.results, name)
        if any(x.seeds for x in found):
            rows.append([Entry(described.title, f"{name}. {described.meaning}"), *found])
    return PageTable(("Measure", "With advice", "Without", "Effect"), rows, len(cell.runs))


def _risk(outline: Outline) -> Section:
    cell = outline.focus
    text = (
        "The stability index sees everyone's scores. AUC and calibration are of held-out people, "
    )
    if cell.settings["data"].get("holdout_acts"):
        text += "who act like everyone else and are kept out of the simulation's training."
    else:
        text += "who never act, so they can look healthy while those who do are misjudged."
    watched = figures.over_time(outline, outline.among(("psi", "auc", "accuracy"), 2))
    table = _measures(outline, outline.among(_RISK))
    blocks: list[Block | None] = [text, watched, figures.calibration(outline), table]
    return Section("risk", "What model-risk teams track", blocks)


def _backtest(outline: Outline) -> Section:
    """Of the cell in detail, or else of the first one with natural change."""
    cells = (outline.focus.entry, *outline.results.manifest["cells"])
    parts = next((backtest.wording(cell["backtest"]) for cell in cells if "backtest" in cell), ())
    blocks: list[Block] = [
        x if isinstance(x, str) else PageTable([*map(capital, x[0])], x[1]) for x in parts
    ]
    return Section("backtest", "Does natural change match what happened?", blocks)


def _rules(outline: Outline) -> Section:
    def listed(values: list[Any]) -> str:
        return ", ".join(map(str, values[:12])) + ", …" * (len(values) > 12)

    data = outline.focus.data
    rows = [
        (feature_title(x), x["rule"], listed(x["levels"]) or words.span(x["span"]))
        for x in data["features"]
    ]
    outcomes = f"The outcomes are {listed(data['classes'])}; good: {listed(data['favourable'])}."
    table = PageTable(("Feature", "Rule", "Range"), rows, prose=True)
    return Section("notes", f"The data in {data['source']}", [outcomes, *data["notes"], table])
