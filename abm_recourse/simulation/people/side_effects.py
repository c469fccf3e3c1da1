"""What follows from a move that is made in strides."""

import numpy as np

from abm_recourse.arrays import Floats, Ints, Mask
from abm_recourse.data.features.schema import Schema, changed


def with_side_effects(
    schema: Schema,
    stride: tuple[Floats, Floats],
    origin: Floats,
    plan: tuple[Floats, Floats],
    acted: Mask,
    labels: Ints,
) -> Floats:
    """People's rows after a stride and all that follows from it.

    Side effects are reckoned from the move's origin, so that many short strides end where one long
    one would. Rounded stride by stride, a whole number might never follow at all.

    Args:
        stride: Their rows now, and with this stride's action alone.
        origin: Their rows when they were advised.
        plan: `origin` with the action as far as it had got before this stride, and after it.
        acted: The features that the whole move sets.
    """
    assert schema.causes is not None
    before, action = stride
    then, now = (schema.carry_out(origin, x, acted, (labels, labels)) for x in plan)
    after = action.copy()
    for link in schema.causes.children:
        at = link.feature
        own = before[:, at]
        low, high = link.bounds
        shifted = (own + now[:, at] - then[:, at]).clip(np.fmin(low, own), np.fmax(high, own))
        follows = changed(then[:, at], now[:, at]) & ~acted[:, at]
        np.copyto(after[:, at], np.where(own == then[:, at], now[:, at], shifted), where=follows)
    return schema.follow(before, schema.spare_codes(before, after))
