"""What the lender watches, to tell when its classifier is out of date."""

from abm_recourse.data.features.encoding import Encoding
from abm_recourse.metrics.kernel import mmd
from abm_recourse.simulation.people.panel import Panel
from abm_recourse.simulation.people.people import People
from abm_recourse.streams import Streams

_WATCHED = 2_000  # applicants. It is no setting of `[metrics]`, which must not change a run


class Monitor:
    def __init__(self, people: People, encoding: Encoding, streams: Streams) -> None:
        self._applicants = Panel(people, encoding, streams, _WATCHED)
        self._encoding = encoding
        self._seen = self._applicants.first_rows
        self.restart()

    def restart(self) -> None:
        """A classifier has just been trained, so measure from here."""
        self._seen_at_training = self._seen
        self.accuracy_at_training: float | None = None  # measured only if a policy needs it

    def look(self) -> None:
        self._seen = self._applicants.rows()

    def drift(self) -> float:
        """The MMD between the applicants as last seen, and as seen at the latest training."""
        then, now = map(self._encoding.encode, (self._seen_at_training, self._seen))
        return mmd(then, now, self._applicants.bandwidth)
