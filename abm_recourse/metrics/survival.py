"""Waiting times when some people are still waiting at the end."""

import math

import numpy as np

from abm_recourse.arrays import Floats


def time_to_event(events: Floats, censored: Floats, horizon: int) -> tuple[float, float]:
    """The Kaplan-Meier mean of min(time, horizon), and the chance that time exceeds `horizon`.

    Both count people by duration, from 0 to `horizon` at least. Of the `censored` we know only that
    their time is longer. The curve stays level after the longest duration. NaN for nobody.
    """
    at_risk = np.cumsum((events + censored)[::-1])[::-1]
    if not at_risk[0]:
        return math.nan, math.nan
    survival = np.cumprod(1 - events / np.maximum(at_risk, 1))
    return float(survival[:horizon].sum()), float(survival[horizon])
