"""What follows a study's first screen."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from abm_recourse.simulation.promises.outcomes import COMPLETED, OUTCOMES, Outcome
from abm_recourse.studies.cell_reader import joined
from abm_recourse.studies.effects import comparable, twin_metrics
from abm_recourse.studies.results import Results
from abm_recourse.studies.toml_file import beside_data
from abm_recourse.studies.verdict import is_lever
from abm_recourse.views import assumptions, backtest, names, style, words
from abm_recourse.views.generator_pairs import against_best_answering
from abm_recourse.views.level_titles import feature_title, titles_of_levels
from abm_recourse.views.page import MOST_ROWS, Bar, Bars, Entry, PageTable, Section, SmallPrint
from abm_recourse.views.period import capital
from abm_recourse.views.plots.curves import about
from abm_recourse.views.report import figures, groups, people
from abm_recourse.views.report.outline import LEVELS, Outline, reading

_RISK = ("psi", "auc", "calibration_error", "accuracy", "truth_auc", "truth_calibration_error")
_COURSES = ["accept_rate", "domain_mmd", "disagreement", "population_mmd"]
_COURSES += ["thesis_mmd", "thesis_disagreement", "model_mmd"]
_COURSES_OF_LOANS = ("accept_rate", "book_bad_rate", "disagreement")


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
    return SmallPrint(words.meanings(about(outline.results, name) for name in metrics))


def _name(cell: Results) -> str:
    return names.of_cell(cell) or "with advice"


def certainty(outline: Outline) -> Iterator[str]:
    cells = outline.finished
    runs = " to ".join(dict.fromkeys(str(pick(len(x.runs) for x in cells)) for pick in (min, max)))
    yield (
        f"An effect is a run less its twin without advice, at the end, and the mean is over {runs} "
        "of them with different luck. Bands and small print are 95% intervals. An effect in bold "
        "is clear: its interval leaves out 0. A measure that can only rise is never bold."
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
        in_detail = bool(outline.there) and cell is outline.focus
        name = Entry(_name(cell), "shown in detail below" * in_detail)
        if not cell.runs:
            return [name, *[Entry("", flag="failed")] * len(outline.leads)]
        worlds = {x: "recourse" if x in LEVELS else "effect" for x in outline.leads}
        return [name, *(reading(cell, x, world, rough=True) for x, world in worlds.items())]

    cells = outline.results.by_cell
    heads = ["Setting", *(about(outline.results, name).title for name in outline.leads)]
    seeds = len(outline.results.manifest["seeds"])
    table = PageTable(heads, [row(cell) for cell in cells], seeds, rest="effects.csv")
    text, note = " ".join(certainty(outline)), _meanings(outline, outline.leads)
    return Section("effects", "The effect of advice", [text, table, figures.effects(outline), note])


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
                others = names.told({x: row[x] for x in study.varied if x != key}, outline.period)
                crossing = Entry(value, f"{low} to {high}" if row["seeds"] > 1 else "one run only")
                way = "raises it" if row["above"] == "positive" else "lowers it"
                title = Entry(words.about(metric).title, others)
                rows.append((title, capital(names.title(key)), crossing, way))
    heads = ("Effect on", "Along", "Changes sign at", "Above that, advice")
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
    table = PageTable(heads, rows)
    return Section("generators", "Generators compared", [text, table] if rows else [])


def _time(outline: Outline) -> Section:
    metrics = outline.among(_COURSES_OF_LOANS if outline.lends else _COURSES, 3)
    metrics = metrics or outline.leads[:2]
    text = "Dashed lines show the same people without advice, so a gap is what advice did."
    if len(outline.focus.last_steps) > 1:
        text += f" Later {outline.period.plural} have only the runs that got that far."
    drawn = figures.over_time(outline, metrics)
    return Section("time", "Over time", [text, drawn, _meanings(outline, metrics)])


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
        f"What moves on a feature add to the chance of a good outcome, per person who acted"
        f"{outline.there}. What the score gains and the truth does not is gamed."
    )
    if cell.entry.get("fits_truth"):
        text += " A table cannot tell a cause from a proxy, so this mostly reflects the real share."
    heads = ("Feature", "In the lender's score", "In truth", "Gamed")
    table = PageTable(heads, rows, rest="metrics.csv")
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
    endings = [x for x in COMPLETED if any(cell.measured(f"share_{x.name}") for cell in cells)]
    bars = []
    for cell in cells if Outcome.kept in endings else ():
        shares = np.nan_to_num([cell.level(f"share_{x.name}")["mean"] for x in endings])
        kept = f"{words.share(shares[0])} kept" if shares.any() else "no finished move"
        if cell.requests.on_reasons and not cell.requests.promises:
            kept = "no promise made"
        parts = [(share, style.OUTCOMES[x.name]) for share, x in zip(shares, endings, strict=True)]
        bars.append(Bar(_name(cell), kept, parts))
    text = (
        "Advice is a promise: do this, and you will be accepted. It is tested at the next decision "
        "after the move. The lender breaks it if its model has changed or its threshold has risen. "
        "Each bar has all the finished moves of a setting."
    )
    legend = {OUTCOMES[x].title.lower(): style.OUTCOMES[x.name] for x in endings}
    more = SmallPrint("metrics.csv has the other settings." * (len(cells) < len(outline.finished)))
    drawn = Bars(bars, legend)
    return Section("promises", "Were promises kept?", [text, drawn, more] if bars else [])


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
    text = "The stability index sees every score. AUC and calibration are of held-out people, "
    if cell.settings["data"].get("holdout_acts"):
        text += "who act like everyone else and are kept out of the simulation's training."
    else:
        text += "who never act, so they can look healthy while those who do are misjudged."
    watched = figures.over_time(outline, outline.among(("psi", "auc", "accuracy"), 2))
    table = _measures(outline, outline.among(_RISK))
    curve = figures.calibration(outline)
    return Section("risk", "What model-risk teams track", [text, watched, curve, table])


def _backtest(outline: Outline) -> Section:
    """Of the cell in detail, or else of the first one with natural change."""
    cells = (outline.focus.entry, *outline.results.manifest["cells"])
    blocks = next(([*backtest.wording(x["backtest"])] for x in cells if "backtest" in x), [])
    return Section("backtest", "Does natural change match what happened?", blocks)


def _rules(outline: Outline) -> Section:
    def listed(values: list[Any]) -> str:
        return ", ".join(map(str, values[:12])) + ", …" * (len(values) > 12)

    data, rows = outline.focus.data, []
    for x in data["features"]:
        levels = listed([*titles_of_levels(x, data["source"]).values()])
        rows.append((feature_title(x), x["rule"], levels or words.span(x["span"])))
    outcomes = f"Outcomes: {listed(data['classes'])}. Good ones: {listed(data['favourable'])}."
    table = PageTable(("Feature", "Rule", "Range"), rows, prose=True)
    return Section("notes", f"The data in {data['source']}", [outcomes, *data["notes"], table])
