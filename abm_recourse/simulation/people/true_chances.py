"""True chances, when only a share of what advice changes is real."""

from collections.abc import Callable

import numpy as np
from scipy.special import expit, logit

from abm_recourse.arrays import Floats
from abm_recourse.data.features.schema import rows_differ


def discounted(
    truth: Callable[[Floats, Floats], Floats],
    real: Floats,
    rows: Floats,
    without_advice: tuple[Floats, Floats],
    hidden: Floats,
) -> Floats:
    """The true chance at `rows` of people whose rows and chances `without_advice` are known.

    With one share r for every feature, the log-odds go r of the way from the one to the other.
    Otherwise they go in layers: all the features whose share is at least r move together, for the
    part of r that lies above the next smaller share.
    """
    unadvised = without_advice[0]
    chances = without_advice[1].copy()
    moved = np.flatnonzero(rows_differ(unadvised, rows))
    shares = np.unique(real[real > 0])
    if not len(moved) or not len(shares):
        return chances
    start = unadvised[moved]
    base = _log_odds(chances[moved])
    log_odds = base.copy()
    for share, thickness in zip(shares, np.diff(shares, prepend=0), strict=True):
        layer = np.where(real >= share, rows[moved], start)
        differ = rows_differ(start, layer)
        if not differ.any():
            continue
        gains = _log_odds(truth(layer[differ], hidden[moved[differ]])) - base[differ]
        log_odds[differ] += thickness * gains
    chances[moved] = np.where(log_odds == base, chances[moved], expit(log_odds))
    return chances


def _log_odds(chances: Floats) -> Floats:
    return np.asarray(logit(chances.clip(1e-15, 1 - 1e-15)))
