"""Keeping one count from exceeding another, as loans in arrears never exceed all loans.

An order binds only those who are within it. In `before`, a value that is no amount is NaN.
"""

from collections.abc import Sequence

import numpy as np

from abm_recourse.arrays import Floats, Mask

Orders = Sequence[tuple[int, int]]  # the lesser and the greater feature; a chain from its low end


def narrow(orders: Orders, before: Floats, low: Floats, high: Floats) -> None:
    """In place, take from each feature's range what the other one could not make room for."""
    for less, more in orders:
        binds = before[:, less] <= before[:, more]
        low[binds, more] = np.maximum(low[:, more], low[:, less])[binds]
    for less, more in reversed(orders):
        binds = before[:, less] <= before[:, more]
        high[binds, less] = np.minimum(high[:, less], high[:, more])[binds]


def dragged(orders: Orders, before: Floats, after: Floats, low: Floats, high: Floats) -> Floats:
    """Within the narrowed ranges, a falling count takes a lesser along, and a rising a greater."""
    after = np.clip(after, low, high)
    for less, more in reversed(orders):
        falls = (before[:, less] <= before[:, more]) & (after[:, more] < before[:, more])
        after[falls, less] = np.minimum(after[:, less], after[:, more])[falls]
    for less, more in orders:
        binds = before[:, less] <= before[:, more]
        after[binds, more] = np.maximum(after[:, less], after[:, more])[binds]
    return after


def broken(orders: Orders, before: Floats, after: Floats) -> Mask:
    less, more = np.transpose(orders)
    passed = (before[:, less] <= before[:, more]) & (after[:, less] > after[:, more])
    return np.asarray(passed.any(axis=1))
