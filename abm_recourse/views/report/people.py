"""What the report says of people: what they were told, what moved, and a few of their stories."""

from collections import Counter
from functools import cache
from itertools import islice
from typing import Any, NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from abm_recourse.arrays import spaced
from abm_recourse.simulation.measures.measure import Metric
from abm_recourse.simulation.promises.outcomes import OUTCOMES
from abm_recourse.studies.advice import changes
from abm_recourse.studies.results import Results
from abm_recourse.views import words
from abm_recourse.views.advice import asked
from abm_recourse.views.level_titles import feature_title, titles_of_levels
from abm_recourse.views.page import Block, PageTable, Section, SmallPrint
from abm_recourse.views.report.outline import Outline

_RUNS, _REQUESTS, _STORIES = 20, 20_000, 6  # the most that are read or told
_ENDINGS = {outcome.name: wording for outcome, wording in OUTCOMES.items()}


def advice(outline: Outline) -> Section:
    """The table that `check` prints. Of a long ledger, evenly spaced requests are read."""
    cell = outline.focus
    runs = min(len(cell.runs), _RUNS)
    ledgers = (ledger for _, ledger in islice(cell.stored("ledger"), runs))
    sample = [x[spaced(len(x) or 1, _REQUESTS // runs)].to_pandas() for x in ledgers]
    told = changes(pd.concat(sample, ignore_index=True), cell.data["features"])
    titles = {x["name"]: feature_title(x) for x in cell.data["features"]}
    levels = {x["name"]: titles_of_levels(x, cell.data["source"]) for x in cell.data["features"]}
    pairs = zip(told["feature"], told["advised_level"], strict=True)
    told["advised_level"] = [levels[name].get(level, level) for name, level in pairs]
    rows = [(titles[x.feature], *x[1:]) for x in asked(told)]
    text = (
        f"From {words.count(told['request'].nunique(), 'piece')} of advice{outline.there}. "
        "Sizes are medians, and a share in brackets is of the advice that names the "
        "feature. If an applicant would find it odd, abm-recourse check suggests rules against it."
    )
    heads = ("Feature", "In advice", "Raised", "Lowered", "Largest change", "To the level")
    width = len(heads) - (not any(row[-1] for row in rows))
    table = PageTable(heads[:width], [row[:width] for row in rows], rest="Results.advice")
    return Section("advice", "What people were told", [text, table] if rows else [])


class MovedFeature(NamedTuple):
    """A number's mean, or the share with a category's level."""

    name: str
    without: str
    with_advice: str
    effect: words.Estimate
    size: float  # in standard deviations
    row: dict[str, float]  # the effect's numbers, as in `Results.curve`
    metric: Metric


def moved(cell: Results) -> list[MovedFeature]:
    """At the last step, against the control; the largest shift first."""
    specs = {x["name"]: x for x in cell.data["features"]}

    @cache
    def means(part: Results, world: str) -> pd.DataFrame:
        panels = islice(part.stored("panel", world), _RUNS)
        table = pd.DataFrame({seed: _last_rows(x, specs).mean() for seed, x in panels}).T
        return table.fillna({key: 0 for key in table if key[1]})  # type: ignore[index]

    def gaps(part: Results) -> pd.DataFrame:
        ours, theirs = means(part, "recourse"), means(part, "control")
        return ours.reindex(columns=theirs.columns, fill_value=0) - theirs

    spread = _last_rows(next(cell.stored("panel", "control"))[1], specs).std()
    found: dict[str, MovedFeature] = {}
    effects: Any = pd.DataFrame(cell.interval(gaps), gaps(cell).columns).to_dict("index")
    for key, row in effects.items():
        name, level = key
        size = abs(row["effect"]) / spread[key] if spread.get(key, 0) > 0 else 0
        if size > (found[name].size if name in found else 1e-9):
            without = float(means(cell, "control")[key].mean())
            both = without, without + row["effect"]
            title, texts = f"mean {feature_title(specs[name])}", words.values(*both)
            if level:
                shown = titles_of_levels(specs[name], cell.data["source"]).get(level, level)
                title = f'{feature_title(specs[name])} "{shown}"'
                texts = [*map(words.share, both)]
            metric = Metric("", f"Shift in {title}", "share" if level else "", "")
            effect = words.estimate(row, metric, 2)
            found[name] = MovedFeature(title, texts[0], texts[1], effect, size, row, metric)
    return sorted(found.values(), key=lambda feature: -feature.size)


def _last_rows(panel: pa.Table, specs: dict[str, Any]) -> pd.DataFrame:
    """A column for each number and each level. A special code is no number."""
    last = panel.filter(pc.equal(panel["step"], pc.max(panel["step"]))).to_pandas()
    columns: dict[tuple[str, str], pd.Series] = {}
    for name, values in ((name, last[f"x.{name}"].dropna()) for name in specs):
        if specs[name]["levels"]:
            columns |= {(name, str(level)): values == level for level in values.unique()}
        else:
            columns[name, ""] = values[~values.isin(specs[name].get("codes", ()))]
    return pd.DataFrame({key: values.astype(float) for key, values in columns.items()})


def features(outline: Outline) -> Section:
    who = "The last applicants" if outline.lends else "People at the end"
    text = f"{who}{outline.there}, in the data's own units. A large population is sampled."
    text += " Advice also changes who applies, so a frozen feature's mean can move." * outline.lends
    rows = [(*x[:4], words.number(x.size, 2)) for x in moved(outline.focus)]
    heads = ("Feature", "Without advice", "With it", "Effect", "In standard deviations")
    table = PageTable(heads, rows, rest="features.csv")
    return Section("features", "Which features moved", [text, table] if rows else ["None did."])


def chosen_requests(cell: Results) -> list[dict[str, Any]]:
    """From the first run's ledger: the middle case by cost of each ending, and the costliest."""
    _, ledger = next(cell.stored("ledger"))
    brief = ledger.select(["outcome", "cost"]).to_pandas()
    chosen: dict[Any, str] = {}
    for outcome, (heading, _) in _ENDINGS.items():
        costs = brief["cost"][brief["outcome"] == outcome].sort_values(kind="stable")
        if len(costs) and len(chosen) < _STORIES - 1:
            chosen[costs.index[(len(costs) - 1) // 2]] = heading
    if brief["cost"].notna().any():
        chosen.setdefault(brief["cost"].idxmax(), "The largest demand")
    return [ledger.slice(int(at), 1).to_pylist()[0] | {"heading": x} for at, x in chosen.items()]


def who(request: dict[str, Any], cell: Results) -> str:
    """By the number that the ledger and `advise --person` use, unless the file names them."""
    column = cell.settings["data"].get("identifier")
    if column and request.get(f"id.{column}") is not None:
        return f"The person with {column} {request[f'id.{column}']}"
    return f"Person {request['person']}"


def changed(request: dict[str, Any], data: dict[str, Any]) -> list[str]:
    """Each feature that the advice names or that ended elsewhere, as a slip may be on any."""
    lines = []
    for spec in data["features"]:
        cells = [request.get(f"{when}.{spec['name']}") for when in ("before", "advised", "after")]
        told, ended = (not pd.isna(x) and x != cells[0] for x in cells[1:])
        if told or ended:
            titles = titles_of_levels(spec, data["source"])
            levels = [titles.get(str(cell), str(cell)) for cell in cells]
            had, advised, after = levels if titles else words.values(*cells)
            parts = [f"had {had}", f"was told {advised}" * told, f"ended with {after}" * ended]
            lines.append(f"{feature_title(spec)}: {', '.join(filter(None, parts))}")
    return lines


def stories(outline: Outline) -> Section:
    cell, rows = outline.focus, []
    for request in chosen_requests(cell):
        group = f" (group {request['group']})" * (request["group"] is not None)
        when = f"{outline.period.one} {request['step']}"
        story = f"{who(request, cell)}{group} was rejected in {when}. "
        if request["status"] != "found":
            story += f"There was no advice: {request['reason']}."
        else:
            story += f"They {_ENDINGS[request['outcome']].story}."
        if request["outcome"] == "reasons_followed":
            story += f" They were {'accepted' if request['accepted'] else 'rejected again'}."
        rows.append((request["heading"], story, "\n".join(changed(request, cell.data))))
    seed, ledger = next(cell.stored("ledger"))
    counts = Counter(ledger["outcome"].to_pylist())
    endings = "; ".join(
        f"{x.title.lower()} {counts[name]:,}" for name, x in _ENDINGS.items() if counts[name]
    )
    blocks: list[Block] = [
        f"From seed {seed}{outline.there}: for each ending, the case of median effort.",
        PageTable(("How it ended", "Story", "Features"), rows, prose=True),
        SmallPrint(f"All the requests of that run: {endings}."),
    ]
    return Section("stories", "A few people's stories", blocks if rows else [])
