"""Drawing who is offered advice."""

import numpy as np

from abm_recourse.arrays import Floats, Mask
from abm_recourse.streams import Streams

_BANDS, _SMALLEST_BAND = 10, 10


def within_bands(scores: Floats, share: float, seed: int) -> Mask:
    """Everyone has the same chance, and each band of scores gets its share, to within one."""
    random = Streams(seed).generator("assign")
    bands = np.array_split(scores.argsort(kind="stable"), _count(len(scores)))
    order = np.concatenate([random.permutation(band) for band in bands])
    offered = np.empty(len(scores), dtype=bool)
    offered[order] = np.diff(np.floor(random.random() + share * np.arange(len(scores) + 1))) > 0
    return offered


def _count(people: int) -> int:
    return max(min(_BANDS, people // _SMALLEST_BAND), 1)
