"""The backtest of natural change, and its words for the terminal and the report."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from abm_recourse.settings import whole
from abm_recourse.simulation.config.scenario import Scenario, check_is_scenario
from abm_recourse.studies.backtest import compare, decisions
from abm_recourse.views import words
from abm_recourse.views.page import PageTable
from abm_recourse.views.page.render import block_as_text
from abm_recourse.views.period import Period

_CLOSE = 0.05  # a miss in recovery, beyond which the result says which way it biases a study
_FEATURES = 20  # that are printed


class Backtest:
    """What `backtest` found. Print it to read it.

    Attributes:
        decisions: A row for each `step` and `measure`. `recovery` is the share of those rejected at
            the start who are accepted then, and `relapse` is the reverse. It has the `people`
            behind it, the `observed` share with its 95% interval from `low` to `high`, and the
            `simulated` share.
        features: A row for each feature that changes, at the last step. For `_observed` and
            `_simulated` it has the share `changed`, the `mean`, `p10` and `p90`. `distance` lies
            between the two distributions, and `distance_unchanged` between the observed one and
            the start's.
    """

    def __init__(self, found: dict[str, Any]) -> None:
        self._found = found
        self.decisions = pd.DataFrame(decisions(found))
        self.features = pd.DataFrame(found["features"])

    def __repr__(self) -> str:
        return "\n\n".join(map(block_as_text, wording(self._found)))


def backtest(scenario: Scenario, steps: int | None = None, seed: int = 0) -> Backtest:
    """Learn natural change from half of the people, and follow the others through later periods.

    Args:
        scenario: One with `population.natural`. Its data and acceptance rule are used too.
        steps: How many periods to follow them for; by default half of them, from 3 to 12.
        seed: It decides the halves and the draws.
    """
    check_is_scenario(scenario)
    steps = None if steps is None else whole(steps, "steps", 1)
    seed = whole(seed, "seed")
    return Backtest(compare(scenario, scenario.data.build(seed), seed, steps))


def wording(found: dict[str, Any]) -> Iterator[str | PageTable]:
    """Paragraphs and tables, in the order in which they are read."""
    if "problem" in found:
        yield f"Natural change could not be backtested: {found['problem']}."
        return
    yield _verdict(found)
    yield _decision_table(found)
    yield _method(found)
    if found["features"]:
        yield f"The features that change, after {Period(found['period']).span(found['step'])}:"
        yield _feature_table(found["features"])
        more = len(found["features"][_FEATURES:])
        yield (
            "A distance is from what happened, from 0 to 1: the largest gap between two cumulative "
            "shares, or for a category the share that would have to change level."
            + f" The {_FEATURES} largest are listed, and {more:,} more are not."
            * bool(more)
        )


def _verdict(found: dict[str, Any]) -> str:
    rows = [row for row in decisions(found) if row["measure"] == "recovery"]
    if not rows:
        return "None of the rejected was seen again, so recovery cannot be compared."
    last = rows[-1]
    worst = max(rows, key=lambda row: abs(row["simulated"] - row["observed"]))
    miss = worst["simulated"] - worst["observed"]
    text = (
        f"With no advice, {words.share(last['observed'])} of the rejected were accepted after "
        f"{Period(found['period']).span(last['step'])}. Natural change gives "
        f"{words.share(last['simulated'])}, and a world without it gives none. "
        f"Its largest miss in recovery is {100 * abs(miss):.1f} points"
    )
    if worst["low"] <= worst["simulated"] <= worst["high"]:
        return f"{text}, which is within sampling error."
    if abs(miss) <= _CLOSE:
        return f"{text}."
    way, credit = ("many", "little") if miss > 0 else ("few", "much")
    return f"{text}. It lets too {way} recover, so a study may credit advice with too {credit}."


def _method(found: dict[str, Any]) -> str:
    period = found["period"]
    overlap = (
        f" The table is short, so {Period(period).span(found['overlap'])} served for both."
        if found["overlap"]
        else ""
    )
    rule = "Under the scenario's rule" if found["own_rule"] else "Set to reject a fifth"
    why = "" if found["own_rule"] else " The scenario's rule left too few on one side."
    return (
        f"Natural change was learned from half of the people, in the first "
        f"{Period(period).span(found['periods_learned'])} ({words.count(found['pairs'], 'pair')}). "
        f"Then {found['people']:,} others were followed through the last "
        f"{Period(period).span(found['step'])}.{overlap} They are judged by a fixed "
        f"logistic regression on one {period}'s record. {rule}, it rejects "
        f"{words.share(found['rejected'] / found['people'])} at the start.{why} Recovery is the "
        "share of those who are accepted later, and relapse is the reverse. Brackets hold 95% "
        "intervals."
    )


def _decision_table(found: dict[str, Any]) -> PageTable:
    rows: dict[int, list[str]] = {}
    for row in decisions(found):
        step = row["step"]
        cells = rows.setdefault(step, [Period(found["period"]).span(step), *[words.NONE] * 4])
        observed, low, high = (words.share(row[key]) for key in ("observed", "low", "high"))
        at = 1 if row["measure"] == "recovery" else 3
        cells[at : at + 2] = f"{observed} ({low} to {high})", words.share(row["simulated"])
    heads = ["after", "recovery, observed", "simulated", "relapse, observed", "simulated"]
    return PageTable(heads, list(rows.values()))


def _feature_table(features: list[dict[str, Any]]) -> PageTable:
    rows = []
    for row in sorted(features, key=lambda row: -row["distance"])[:_FEATURES]:
        for world in ("observed", "simulated"):
            mean, low, high = (row[f"{key}_{world}"] for key in ("mean", "p10", "p90"))
            spread = ["", ""] if mean is None else [words.number(mean), words.span([low, high])]
            cells = [world, words.share(row[f"changed_{world}"]), *spread]
            if world == "observed":
                rows.append([row["feature"], *cells, "", ""])
            else:
                distances = (f"{row[key]:.3f}" for key in ("distance", "distance_unchanged"))
                rows.append(["", *cells, *distances])
    heads = ["feature", "", "changed", "mean", "middle 80%", "distance", "if nobody changed"]
    return PageTable(heads, rows)
