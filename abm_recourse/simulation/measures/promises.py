"""What came of advice, over the run so far."""

import numpy as np

from abm_recourse.data.dataset import Dataset
from abm_recourse.metrics.survival import time_to_event
from abm_recourse.simulation.config.scenario import Scenario
from abm_recourse.simulation.measures.measure import Measure, Metric, Values, ratio
from abm_recourse.simulation.measures.snapshot import Snapshot
from abm_recourse.simulation.promises.outcomes import BROKEN, COMPLETED, OUTCOMES, Outcome


def _share_of(outcome: Outcome) -> Metric:
    title, story = OUTCOMES[outcome]
    meaning = f"The share of finished moves where people {story}."
    return Metric(f"share_{outcome.name}", f"Finished moves: {title.lower()}", "share", meaning)


RELIABILITY = Metric(
    "reliability",
    "Promises kept",
    "share",
    "Of the promises whose terms were met, the share that the lender kept.",
)
SUCCESS = Metric(
    "success",
    "Accepted after acting",
    "share",
    "The share of finished moves that ended in acceptance.",
)
_ENDINGS = (
    RELIABILITY,
    SUCCESS,
    *map(_share_of, COMPLETED[:4]),
    Metric(
        "effort_wasted",
        "Effort wasted",
        "share",
        "The share of people's effort that did not end in acceptance.",
    ),
)


def endings(now: Snapshot, group: int | None = None) -> Values:
    sums = now.requests.of(group)
    counts = sums.outcomes
    completed = sum(counts[outcome] for outcome in COMPLETED)
    shares = {f"share_{outcome.name}": ratio(counts[outcome], completed) for outcome in COMPLETED}
    if now.world.config.generator.promises:  # the column stays, as generators share one control
        shares["share_reasons_followed"] = np.nan
    return shares | {
        "reliability": ratio(counts[Outcome.kept], sum(counts[x] for x in (Outcome.kept, *BROKEN))),
        "success": ratio(sums.succeeded, completed),
        "effort_wasted": ratio(sums.wasted, sums.effort),
    }


TIME_TO_ACCEPTANCE = Metric(
    "time_to_acceptance",
    "Time to acceptance",
    "steps",
    "Mean steps from first rejection to acceptance, counting those still waiting.",
)
_NEVER_ACCEPTED = Metric(
    "never_accepted",
    "Never accepted",
    "share",
    "Of the people ever rejected, the estimated share not accepted by now.",
)


def waiting(now: Snapshot, group: int | None = None) -> Values:
    """Those who are never accepted count, as censored."""
    events, censored = (x.sum(axis=0) if group is None else x[group] for x in now.waits)
    mean, never = time_to_event(events, censored, max(now.events.step - 1, 0))
    return {"time_to_acceptance": mean, "never_accepted": never}


def _if_circumstances(config: Scenario, dataset: Dataset) -> tuple[str, ...]:
    return ("",) if config.has_circumstances(dataset) else ()


MEASURES = (
    Measure(endings, _ENDINGS),
    Measure(endings, (_share_of(Outcome.circumstances_changed),), _if_circumstances),
    Measure(endings, (_share_of(Outcome.reasons_followed),)),
    Measure(waiting, (TIME_TO_ACCEPTANCE, _NEVER_ACCEPTED)),
)
