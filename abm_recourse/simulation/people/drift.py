"""What `population.drift` does to a row."""

import numpy as np

from abm_recourse.arrays import Floats, Ints
from abm_recourse.data.features.schema import Schema
from abm_recourse.streams import Streams


def drifted(
    schema: Schema,
    streams: Streams,
    totals: tuple[Floats, Floats],
    people: Ints,
    labels: Ints,
    before: Floats,
) -> Floats:
    """The rows `before`, with the drift between two `totals`. Only declared bounds hold it back."""
    since, until = totals
    after = before.copy()
    for f in np.flatnonzero(until != since):
        feature = schema.features[f]
        values = before[:, f]
        change: Floats | float = until[f] - since[f]
        if feature.kind == "integer":
            # Each person's whole units arrive at their own phase, so the mean drifts smoothly.
            phase = streams.uniform(f"drift {feature.name}", people)
            change = np.floor(until[f] + phase) - np.floor(since[f] + phase)
        low, high = feature.bounds or (-np.inf, np.inf)
        after[:, f] = (values + change).clip(np.minimum(low, values), np.maximum(high, values))
    after = schema.follow(before, schema.spare_codes(before, after))
    if not schema.has_side_effects:
        return after
    dither = streams.uniform(f"after drift {until.tolist()}", people) - 0.5
    drifting = np.broadcast_to(until != since, before.shape)
    return schema.carry_out(before, after, drifting, (labels, labels), dither)
