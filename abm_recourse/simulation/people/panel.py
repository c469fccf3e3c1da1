"""A lasting sample of people, for work that grows with the square of their number."""

from functools import cached_property

from abm_recourse.arrays import Floats, Ints
from abm_recourse.data.features.encoding import Encoding
from abm_recourse.metrics.kernel import median_distance
from abm_recourse.metrics.memo import Memo
from abm_recourse.simulation.people.people import People
from abm_recourse.streams import Streams


class Panel:
    """All who are observed or, above `size`, those with the lowest keyed draw. Made at step 0."""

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
        self._sampled_from: Ints | None = None
        self.first = self.members()
        self.first_rows, self.first_labels = people.as_observed(self.first)

    def members(self) -> Ints:
        if (observed := self._people.observed) is not self._sampled_from:
            self._members = observed[self._streams.sample("panel", observed, self._size)]
            self._sampled_from = observed
        return self._members

    def rows(self) -> Floats:
        return self._people.as_observed(self.members())[0]

    def labels(self) -> Ints:
        return self._people.as_observed(self.members())[1]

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
