"""All the built-in metrics: which ones a scenario records, and what each is called."""

from abm_recourse.data.dataset import Dataset
from abm_recourse.replications import metrics as thesis
from abm_recourse.settings import InputError, unknown
from abm_recourse.simulation.config.scenario import Scenario
from abm_recourse.simulation.measures import (
    activity,
    classifier,
    domain,
    groups,
    improvement,
    loans,
    money,
    promises,
    quality,
    twin,
)
from abm_recourse.simulation.measures.measure import Measure, Metric

MEASURES = (
    *domain.MEASURES,
    *classifier.MEASURES,
    *activity.MEASURES,
    *promises.MEASURES,
    *improvement.MEASURES,
    *money.MEASURES,
    *loans.MEASURES,
    *groups.MEASURES,
    *quality.MEASURES,
    *thesis.MEASURES,
)
_METRICS = {metric.name: metric for measure in MEASURES for metric in measure.metrics}
_METRICS |= {metric.name: metric for metric in twin.METRICS}
# No run records it, but stored results have it.
_METRICS["default_rate"] = Metric(
    "default_rate",
    "Default rate",
    "share",
    "The expected share of accepted people whose outcome is bad.",
)


def columns(config: Scenario, dataset: Dataset) -> dict[str, Measure]:
    """The chosen built-in metrics, each with its measure. A user's own takes a name's place."""
    settings = config.metrics
    known = {name: measure for measure in MEASURES for name in measure.names(config, dataset)}
    for name in settings.custom.keys() & {"seed", "world", "step"}:
        raise InputError(f"{name!r} says which run a row is from", "metrics.custom")
    names = settings.names
    if names is None:
        names = tuple(name for name, measure in known.items() if measure.default)
    for name in names:
        if name not in known:
            raise unknown("metric", name, known, "metrics.names")
    if not names and not settings.custom:
        raise InputError("names no metric", "metrics.names")
    names = (*names, *loans.always_recorded(config, dataset))
    return {name: known[name] for name in names if name not in settings.custom}


def describe(name: str) -> Metric:
    """A column's title, unit and meaning. A user's own keeps its name, and has no meaning."""
    if name in _METRICS:
        return _METRICS[name]
    stem, _, group = name.partition(groups.GAP)
    if group and stem in _METRICS:
        metric = _METRICS[stem]
        meaning = f"{metric.meaning} This group less the reference group."
        return metric._replace(name=name, title=f"{metric.title}: gap for {group}", meaning=meaning)
    stem, _, label = name.partition(".")
    if not label and name.endswith("_unfavourable"):
        stem, _, label = name.rpartition("_")
    if label and stem in _METRICS:
        metric = _METRICS[stem]
        meaning = metric.meaning.replace("a favourable label", "this label")
        return metric._replace(name=name, title=f"{metric.title} ({label})", meaning=meaning)
    return Metric(name, name, "", "")
