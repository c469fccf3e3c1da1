"""Telling a user why a study has no figure under the name that they asked for."""

from collections.abc import Sequence

from abm_recourse.settings import InputError, unknown
from abm_recourse.simulation.measures.catalogue import describe
from abm_recourse.studies.effects import EFFECT, TWIN_METRICS


def known_metric(metric: str, names: Sequence[str]) -> str:
    """Its name, if that is among `names`. A user's own metric may be given as itself."""
    name = getattr(metric, "__name__", metric)
    if name in names:
        return name
    if name in TWIN_METRICS:
        raise InputError(f"{name} is an effect by itself, so use curve")
    if name == "cost_common":
        raise InputError("cost_common is a difference between two matched cells, so use compare")
    if (plain := str(name).removeprefix(EFFECT)) in names:
        raise InputError(f"for an effect, give {plain!r} to curve or to plots.effect_curve")
    if "." not in plain and describe(plain).meaning:
        raise InputError(f"the study did not record the metric {plain!r}. Name it under metrics.")
    raise unknown("metric", name, names)
