"""Flags on odd advice, as a table in words."""

import pandas as pd

from abm_recourse.drafting.flags import Flag
from abm_recourse.drafting.yardsticks import RARE
from abm_recourse.views import words

_NO_ACTIONS = {
    **dict.fromkeys(("ages", "recency"), "something that only time changes"),
    "score": "an outside score",
    "record": "a record of the past",
}


def flag_table(flags: list[Flag]) -> pd.DataFrame:
    """`detail` is the rest of a sentence that starts with the feature."""
    told = zip(flags, map(_kind_and_detail, flags), strict=True)
    rows = [(flag.feature, kind, flag.which.mean(), detail) for flag, (kind, detail) in told]
    table = pd.DataFrame(rows, columns=["feature", "kind", "share", "detail"])
    return table.sort_values("share", ascending=False, kind="stable", ignore_index=True)


def _kind_and_detail(flag: Flag) -> tuple[str, str]:
    evidence = flag.evidence
    match flag.cause:
        case "trait":
            trait = "a person's group" if evidence == "group" else evidence
            return "changes a trait", f"looks like {trait}"
        case "past":
            several = f"and {len(flag.others)} more seem to be earlier periods"
            subject = several if flag.others else "seems to be an earlier period"
            return "rewrites the past", f"{subject} of {', '.join(evidence)}"
        case "no_action":
            return "cannot be done", f"looks like {_NO_ACTIONS[evidence]}"
        case "wrong_way":
            way, better = ("lowered", "more") if evidence > 0 else ("raised", "less")
            return "the wrong way", f"is {way}, though {better} of it is better"
        case "against_trend":
            way, people = ("lowered", "more") if evidence > 0 else ("raised", "less")
            return "against the trend", f"is {way}, though people with {people} do better"
        case "worse_level":
            return "against the trend", f"moves to {_some(evidence)}, where people do worse"
        case "rare_level":
            return "extreme", f"moves to {_some(evidence)}, which hardly anyone has"
        case "beyond_range":
            return "extreme", f"goes beyond {_range(*evidence)}"
        case "long_move":
            return "extreme", f"moves by more than {_range(*evidence)}"
        case "many_levels":
            return "extreme", f"moves by more than {evidence} levels"
        case "trifle":
            return "trifling", f"changes by as little as {words.number(evidence, 2)}"


def _some(levels: list[object]) -> str:
    return " or ".join(map(str, levels[:3])) + " ..." * (len(levels) > 3)


def _range(low: float, high: float) -> str:
    ends = " to ".join(words.values(low, high))
    return f"the range of the middle {1 - 2 * RARE:.0%} of people, {ends}"
