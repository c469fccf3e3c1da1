"""What follows a decision's first screen."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from abm_recourse.decisions.sensitivity import SEED
from abm_recourse.decisions.verdict import breaks, no_advice_wins, real
from abm_recourse.studies.toml_file import beside_data
from abm_recourse.views import assumptions, names, record, words
from abm_recourse.views.decision import figures
from abm_recourse.views.decision.wording import POLICIES, DecisionWording, Row
from abm_recourse.views.page import Bar, Bars, Code, Entry, PageTable, Section, SmallPrint
from abm_recourse.views.period import capital
from abm_recourse.views.style import BLUE
from abm_recourse.views.verdict import VerdictWords

_LEADERS = 10


def sections(said: DecisionWording, judged: VerdictWords) -> Iterator[Section]:
    manifest, scenario = said.manifest, said.manifest["scenario"]
    if said.fresh:
        yield from (_comparison(said), _losses(said, judged), _unknowns(said))
        yield from (_levers(said), _policies(said), _to_copy(said))
    cells = [{"settings": scenario.get("settings", {})}]
    settings = [x["settings"] for x in beside_data({"toml": None, "cells": cells})["cells"]]
    varied = [*said.question["levers"], *said.question["unknowns"]]
    yield Section("notes", "Notes on the data", scenario["data"]["notes"])
    yield from assumptions.sections(scenario["assumptions"], settings, said.period, varied)
    yield from (record.failures(manifest), record.again(manifest, "decide", [scenario["data"]]))


def _comparison(said: DecisionWording) -> Section:
    limits, rows = said.question["limits"], []
    for policy, title in POLICIES.items():
        if gap := said.row(policy):
            own = [said.row(policy, said.objective, by) for by in ("mean", "worst")]
            row: list[Any] = [capital(title), *(said.own(x) for x in own if x)]
            row.append("" if policy == "chosen" else said.difference(gap))
            for limited in filter(None, (said.row(policy, metric) for metric in limits)):
                found = said.own(limited)
                standing, fails = said.standing(limited), breaks(said.manifest, limited)
                small = "; ".join(filter(None, (found.interval, standing * (not fails))))
                row.append(Entry(found.text, small, flag=standing * fails))
            rows.append(row)
    worst = ", at worst" * (said.question["by"] == "worst")
    heads = ["Policy", f"Mean {said.title}", "Worst tenth", f"Best with advice less this{worst}"]
    heads += [f"{said.metric(metric).title}, {said.limit(metric)}" for metric in limits]
    sample = ", the data being a sample," * said.fresh.get("resampled", False)
    ranges = "the stated ranges, in which every value counts as equally likely"
    if said.manifest.get("pilot"):
        ranges = "what a pilot left unknown, of which the stated ranges are the middle 95%"
    text = (
        f"Each policy met the same {len(said.fresh['draws']):,} fresh draws of the unknowns and "
        "the seed, made after the search. So a difference can be much surer than the figures "
        f"beside it. The 95% intervals cover chance{sample} and {ranges}. They cover no mistake "
        "in those ranges or the scenario."
    )
    note = SmallPrint(words.meanings(map(said.metric, dict.fromkeys((said.objective, *limits)))))
    return Section("comparison", "Side by side", [text, PageTable(heads, rows), note])


def _losses(said: DecisionWording, judged: VerdictWords) -> Section:
    gap = said.row("no_advice")
    if not gap or gap["difference"] is None or not said.question["unknowns"]:
        return Section("losses", "", [])
    text = (
        f"Each mark is a fresh draw: {said.losses()}. The table and any break-even come from a "
        "smooth fit to those draws. A figure in bold is sure enough for a verdict."
    )
    drawn = figures.along_unknowns(said)
    return Section("losses", "Where advice loses", [text, drawn, judged.table()])


def _unknowns(said: DecisionWording) -> Section:
    bars = []
    for row in said.fresh["sensitivity"]:
        total, low, high = (real(row[f"total{x}"]) for x in ("", "_low", "_high"))
        name = "Chance (the seed)"
        if (key := row["unknown"]) != SEED:
            values = names.choices(key, said.question["unknowns"][key], said.period)
            name = f"{capital(names.title(key))}, {values}"
        bars.append(Bar(name, f"{total:.0%} ({low:.0%} to {high:.0%})", [(total, BLUE)]))
    text = (
        f"The share of the variance of {said.varying} in which each has a part (total Sobol "
        "indices, with 95% intervals). What two do together counts for both, so the shares can "
        "add up to more than 100%. A wider range makes an unknown matter more."
    )
    return Section("unknowns", "Which unknown matters most", [text, Bars(bars)] if bars else [])


def _levers(said: DecisionWording) -> Section:
    question, chosen = said.question, said.manifest["chosen"]
    levers, rows = said.manifest["policies"][chosen["policy"]]["levers"], []
    for row in said.fresh["levers"]:
        if (row["metric"], row["by"]) != (said.objective, question["by"]):
            continue
        key, lever = row["lever"], question["levers"][row["lever"]]
        limited = (x for x in said.fresh["levers"] if (x["lever"], x["by"]) == (key, "mean"))
        broken = [said.lower(said.metric(x["metric"])) for x in limited if breaks(said.manifest, x)]
        ends = lever.get("low"), lever.get("high")
        at_end = bool(key in chosen["changed"] and levers[key] and levers[key] in ends)
        own, other = (names.worded(key, x, said.period) for x in (levers[key], row["instead"]))
        name = Entry(capital(names.title(key)), f"{key}. {names.meaning(key)}")
        best = Entry(own, flag="at an end of its range" * at_end)
        instead = Entry(other, "as given" * row["as_given"])
        rows.append((name, best, instead, said.difference(row), ", ".join(broken) or "no limit"))
    heads = ("Lever", "Best", "Moved to", f"{capital(said.title)}: best less moved", "Then breaks")
    text = (
        "In the best policy with advice, one lever is moved at a time: back to the scenario's own "
        "value or, if it is there already, to the farthest one. Moving two at once can break a "
        "limit that each alone keeps."
    )
    return Section("levers", "What each lever does", [text, PageTable(heads, rows)])


def _policies(said: DecisionWording) -> Section:
    policies = said.manifest["policies"]
    places = map(said.manifest["chosen"].get, ("policy", "no_advice"))
    winners = [policies[at] for at in places if at is not None]

    def order(policy: Row) -> tuple[Any, ...]:
        loss = -said.sign * policy["figures"][said.objective]
        return policy not in winners, -policy["draws"], not policy["meets_limits"], loss

    goals = list(winners[0]["figures"])
    rows: list[list[str | Entry]] = []
    scored = (x for x in policies if x["figures"][said.objective] is not None)
    for policy in sorted(scored, key=order)[:_LEADERS]:
        levers = names.told(policy["levers"], said.period)
        flag = "breaks a limit" * (policy["advice"] and not policy["meets_limits"])
        name = Entry("With advice" if policy["advice"] else "No advice", levers, flag=flag)
        scores = [said.value(x, policy["figures"].get(x)).text for x in goals]
        rows.append([name, *scores, str(policy["draws"])])
    tried = Counter(x["advice"] for x in policies if not x["refused"])
    text = (
        f"The search tried {tried[True]:,} with advice and {tried[False]:,} without, on "
        f"{words.count(said.question['draws'], 'draw')} each, and the best few on more. These "
        "are its own figures, which flatter the best. A longer search may find a better policy."
    )
    refused = [x["refused"] for x in policies if x["refused"]]
    note = f" {len(refused):,} could not be run; for the first, {refused[0]}." if refused else ""
    table = PageTable(["Policy", *(said.metric(name).title for name in goals), "Draws"], rows)
    drawn, rest = figures.against_limits(said), SmallPrint(f"policies.csv has them all.{note}")
    return Section("policies", "The policies tried", [text, drawn, table, rest])


def _to_copy(said: DecisionWording) -> Section:
    chosen = said.manifest["chosen"]
    heading = "The policy, to copy"
    if "without" not in chosen:  # an older folder's block has no unknowns, so it would mislead
        return Section("scenario", heading, ["Decide again to get a study that gives this answer."])
    if not (toml := record.portable(chosen["toml"])):
        text = "TOML cannot express it. In Python, it is scenario.updated(choice.best)."
        return Section("scenario", heading, [text])
    which = POLICIES["no_advice" if no_advice_wins(said.manifest) else "chosen"]
    text = (
        f"This scenario is {which}. What it lists under vary sets advice against no advice across "
        "the unknowns, so abm-recourse run checks this page's answer on other seeds."
    )
    return Section("scenario", heading, [text, Code(toml, "policy-toml")])
