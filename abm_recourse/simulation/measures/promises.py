"""What came of advice, over the run so far."""

import numpy as np

from abm_recourse.arrays import Mask
from abm_recourse.data.dataset import Dataset
from abm_recourse.metrics.survival import time_to_event
from abm_recourse.simulation.config.scenario import Scenario
from abm_recourse.simulation.measures.activity import ever_rejected
from abm_recourse.simulation.measures.measure import Measure, Metric, Values, ratio
from abm_recourse.simulation.measures.snapshot import Snapshot
from abm_recourse.simulation.per_person import NEVER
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


_IS_COMPLETED = np.isin(list(Outcome), COMPLETED)


def endings(now: Snapshot, entries: Mask | slice = slice(None)) -> Values:
    ledger = now.world.ledger
    outcomes = ledger["outcome"][entries]
    accepted = ledger["accepted"][entries]
    effort = ledger["spent"][entries]
    counts = np.bincount(outcomes, minlength=len(Outcome))
    completed = sum(counts[outcome] for outcome in COMPLETED)
    succeeded = np.count_nonzero(accepted & _IS_COMPLETED[outcomes])
    settled = outcomes != Outcome.open
    shares = {f"share_{outcome.name}": ratio(counts[outcome], completed) for outcome in COMPLETED}
    if now.world.config.generator.promises:  # the column stays, as generators share one control
        shares["share_reasons_followed"] = np.nan
    return shares | {
        "reliability": ratio(counts[Outcome.kept], sum(counts[x] for x in (Outcome.kept, *BROKEN))),
        "success": ratio(succeeded, completed),
        "effort_wasted": ratio((effort * (settled & ~accepted)).sum(), (effort * settled).sum()),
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


def waiting(now: Snapshot, among: Mask | bool = True) -> Values:
    """Those who are never accepted count, as censored at their latest decision."""
    decisions = now.world.institution.decisions
    waited = np.flatnonzero(ever_rejected(now) & among)
    first_accepted = decisions.first_accepted[waited]
    accepted = first_accepted != NEVER
    ends = np.where(accepted, first_accepted, decisions.last_judged[waited])
    durations = ends - decisions.first_rejected[waited]
    mean, never = time_to_event(durations, accepted, max(now.events.step - 1, 0))
    return {"time_to_acceptance": mean, "never_accepted": never}


def _if_circumstances(config: Scenario, dataset: Dataset) -> tuple[str, ...]:
    return ("",) if config.has_circumstances(dataset) else ()


MEASURES = (
    Measure(endings, _ENDINGS),
    Measure(endings, (_share_of(Outcome.circumstances_changed),), _if_circumstances),
    Measure(endings, (_share_of(Outcome.reasons_followed),)),
    Measure(waiting, (TIME_TO_ACCEPTANCE, _NEVER_ACCEPTED)),
)
