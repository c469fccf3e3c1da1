"""What the report says of people: the features that moved, and a few of their stories."""

from collections import Counter, defaultdict
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from abm_recourse.simulation.measures.measure import Metric
from abm_recourse.simulation.promises.outcomes import OUTCOMES
from abm_recourse.studies.results import Results
from abm_recourse.views import words
from abm_recourse.views.level_titles import level_title
from abm_recourse.views.report.outline import Outline

_SEEDS, _FEATURES, _STORIES = 20, 15, 6  # the most that are read, listed and told

_SHARE = Metric("", "", "share", "")
_NUMBER = Metric("", "", "", "")
_ENDINGS = {outcome.name: wording for outcome, wording in OUTCOMES.items()}


def features(outline: Outline) -> dict[str, Any]:
    """Each person's last row against their own twin's, so that drift counts in neither."""
    cell = outline.focus
    seeds = [run["seed"] for run in cell.runs[:_SEEDS]]
    specs = {feature["name"]: feature for feature in cell.data["features"]}
    read = cache(lambda part: _last_rows(part, seeds, specs))
    moved = read(cell)[0]
    order = sorted(moved, key=lambda name: -np.mean(moved[name]))
    changed = [name for name in order if any(moved[name])]
    rows = [
        _feature(cell, specs[name], np.mean(moved[name]), lambda part: read(part)[1])
        for name in changed[:_FEATURES]
    ]
    return {
        "rows": rows,
        "more": max(len(changed) - _FEATURES, 0),
        "still": [name for name in specs if name not in changed],
        "seeds": len(seeds),
    }


def _last_rows(
    cell: Results, seeds: list[int], specs: dict[str, Any]
) -> tuple[dict[str, list[float]], dict[str, dict[int, pd.DataFrame]]]:
    """By feature: the share who differ from their twin, and both worlds' means, for each seed."""
    moved: dict[str, list[float]] = defaultdict(list)
    means: dict[str, dict[int, pd.DataFrame]] = defaultdict(dict)
    for seed in (run["seed"] for run in cell.runs if run["seed"] in seeds):
        panels = [cell.panel(seed=seed, world=world) for world in ("recourse", "control")]
        last = [x[x["step"] == x["step"].max()].set_index("person") for x in panels]
        ours, theirs = last[0].align(last[1], join="inner", axis=0)
        for name in (x for x in specs if f"x.{x}" in ours and len(ours)):
            both = pd.DataFrame({"ours": ours[f"x.{name}"], "theirs": theirs[f"x.{name}"]}).dropna()
            if specs[name]["levels"]:
                both = both.astype(str)
                shares = {world: both[world].value_counts(normalize=True) for world in both}
                means[name][seed] = pd.DataFrame(shares).fillna(0)
            else:
                both = both[~both.isin(specs[name].get("codes", ())).any(axis=1)]
                means[name][seed] = both.astype(float).mean().to_frame("").T
            moved[name].append((both["ours"] != both["theirs"]).sum() / len(ours))
    return moved, means


def _feature(
    cell: Results, spec: dict[str, Any], moved: Any, means: Callable[[Results], Any]
) -> dict[str, Any]:
    """A number's mean, or the share with the level that gained most."""
    levels = sorted({x for table in means(cell)[spec["name"]].values() for x in table.index})

    def side(part: Results, world: str) -> pd.DataFrame:
        tables = means(part)[spec["name"]]
        rows = [table[world].reindex(levels, fill_value=0).tolist() for table in tables.values()]
        return pd.DataFrame(rows, list(tables), levels, dtype=float)

    gains = pd.DataFrame(cell.interval(lambda part: side(part, "ours") - side(part, "theirs")))
    at, is_level = int(gains["effect"].fillna(0).argmax()), bool(spec["levels"])
    ours, theirs = (float(side(cell, world).mean().iloc[at]) for world in ("ours", "theirs"))
    return {
        "name": spec["name"],
        "rule": spec["rule"],
        "level": level_title(cell.data["source"], levels[at]) if is_level else None,
        "moved": float(moved),
        "means": map(words.share, (theirs, ours)) if is_level else words.values(theirs, ours),
        "effect": words.estimate(gains.iloc[at], _SHARE if is_level else _NUMBER),
    }


def requests(outline: Outline) -> dict[str, Any]:
    """From one run's ledger: how its requests ended, and the middle case by cost of each kind."""
    seed, ledger = next(outline.focus.stored("ledger"))
    brief = ledger.select(["person", "outcome", "cost"]).to_pandas()
    endings, chosen = {}, {}
    for outcome, (heading, _) in _ENDINGS.items():
        costs = brief["cost"][brief["outcome"] == outcome].sort_values(kind="stable")
        if len(costs):
            endings[heading], chosen[costs.index[(len(costs) - 1) // 2]] = len(costs), heading
    chosen = dict(list(chosen.items())[: _STORIES - 1])
    if brief["cost"].notna().any():
        chosen.setdefault(brief["cost"].idxmax(), "The largest demand")
    stories = []
    for position, heading in chosen.items():
        (entry,) = ledger.slice(int(position), 1).to_pylist()
        history = brief["outcome"][brief["person"] == entry["person"]]
        entry |= {
            "heading": heading,
            "who": _who(entry, outline.focus.entry),
            "ending": _ENDINGS[entry["outcome"]].story,
            "changes": _changes(entry, outline.focus.data),
            "history": {_ENDINGS[x].title: n for x, n in Counter(history).items()},
        }
        stories.append(entry)
    return {
        "seed": seed,
        "count": len(ledger),
        "endings": endings,
        "stories": stories,
        "with_features": any(name.startswith("before.") for name in ledger.column_names),
    }


def _who(entry: dict[str, Any], cell: dict[str, Any]) -> str:
    column = cell["settings"]["data"].get("identifier")
    if column and entry.get(f"id.{column}") is not None:
        return f"The person with {column} {entry[f'id.{column}']}"
    first_people = cell["data"]["people"]
    if entry["person"] >= first_people:
        return f"Newcomer {entry['person'] - first_people + 1:,}"
    return f"The person in row {entry['person'] + 1:,} of the data"


def _changes(entry: dict[str, Any], data: dict[str, Any]) -> list[list[str]]:
    """The features that the advice names: each one's value before, as advised, and after."""
    rows = []
    for spec in data["features"]:
        cells = [entry.get(f"{when}.{spec['name']}") for when in ("before", "advised", "after")]
        if not pd.isna(cells[1]) and cells[0] != cells[1]:
            levels = [level_title(data["source"], cell) for cell in cells]
            rows.append([spec["name"], *(levels if spec["levels"] else words.values(*cells))])
    return rows
