"""What advice asks for, in words. `check` prints this table, and the report shows it."""

from typing import Any, NamedTuple

import pandas as pd

from abm_recourse.simulation.config.metrics import Metrics
from abm_recourse.simulation.config.scenario import Scenario
from abm_recourse.simulation.model import RecourseModel
from abm_recourse.studies.advice import by_feature
from abm_recourse.views import words


def first_world(scenario: Scenario, seed: int) -> RecourseModel:
    """Step 0, with its classifier and decisions, and next to no time spent on metrics."""
    unmeasured = scenario.model_copy(update={"metrics": Metrics(names=("accept_rate",), panel=10)})
    return RecourseModel(unmeasured, seed, control=True)


class Asked(NamedTuple):
    """What advice asks of one feature. A category is neither raised nor lowered."""

    feature: str
    share: str
    raised: str
    lowered: str
    largest: str
    level: str


def asked(advice: pd.DataFrame) -> list[Asked]:
    """From a table like `Results.advice`; the features that are advised most come first."""
    return [_asked(row) for row in by_feature(advice).to_dict("records")]


def _asked(row: dict[Any, Any]) -> Asked:
    name, share = row["feature"], words.share(row["share"])
    if not pd.isna(row["level"]):
        return Asked(name, share, "", "", "", row["level"] + _unless_all(row["level_share"]))
    raised, lowered = _way(row["up"], row["rise"]), _way(row["down"], row["fall"])
    return Asked(name, share, raised, lowered, words.number(row["largest"], signed=True), "")


def _way(share: float, size: float) -> str:
    return f"by {words.number(size)}{_unless_all(share)}" if share else ""


def _unless_all(share: float) -> str:
    return f" ({words.share(share)})" if share < 1 else ""
