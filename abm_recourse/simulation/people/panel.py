"""A lasting sample of people, for work that grows with the square of their number."""

from functools import cached_property

import numpy as np

from abm_recourse.arrays import Floats, Ints
from abm_recourse.data.features.encoding import Encoding
from abm_recourse.metrics.kernel import median_distance
from abm_recourse.metrics.memo import Memo
from abm_recourse.simulation.people.people import People
from abm_recourse.streams import Streams


class Panel:
    """Everyone present or, above `size`, those with the lowest keyed draw. Made at step 0."""

    def __init__(
        self,
        people: People,
        encoding: Encoding,
        streams: Streams,
        size: int,
        bandwidth: float | None = None,
        memo: Memo | None = None,
    ) -> None:
        self._memo = memo or Memo()
        self._people = people
        self._encoding = encoding
        self._streams = streams
        self._size = size
        self._bandwidth = bandwidth
        self._census = (0, 0)  # how many there had been, and were present, at the latest sampling
        self.first = self.members()
        self.first_labels = people.labels[self.first]
        self.first_rows = self.rows()

    def members(self) -> Ints:
        census = len(self._people), int(np.count_nonzero(self._people.present))
        if census != self._census:
            present = np.flatnonzero(self._people.present)
            self._members = present[self._streams.sample("panel", present, self._size)]
            self._census = census
        return self._members

    def rows(self) -> Floats:
        return self._people.rows.take(self.members(), axis=0)

    def encoded(self) -> Floats:
        return self._encoding.encode(self.rows())

    @cached_property
    def first_encoded(self) -> Floats:
        return self._encoding.encode(self.first_rows)

    @cached_property
    def bandwidth(self) -> float:
        """Of the kernel: as given, or else the median distance between the step-0 rows."""
        if self._bandwidth:
            return self._bandwidth
        median = self._memo(median_distance, self.first_encoded)
        return median if median > 0 else 1.0
