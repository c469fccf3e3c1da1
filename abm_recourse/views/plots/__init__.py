"""Plots that take matplotlib axes and return them. See docs/reference/plots.md."""

from abm_recourse.views.plots.curves import (
    advice_quality,
    effect_curve,
    metric_curve,
    over_time,
    promises,
)
from abm_recourse.views.plots.people import (
    advice,
    advice_by_generator,
    animation,
    boundary,
    dataset,
    embedding,
)
from abm_recourse.views.plots.recording import record

__all__ = [
    "advice",
    "advice_by_generator",
    "advice_quality",
    "animation",
    "boundary",
    "dataset",
    "effect_curve",
    "embedding",
    "metric_curve",
    "over_time",
    "promises",
    "record",
]
