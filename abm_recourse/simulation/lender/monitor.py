"""What the lender watches, to tell when its classifier is out of date."""

from abm_recourse.metrics.kernel import mmd
from abm_recourse.simulation.people.panel import Panel


class Monitor:
    def __init__(self, applicants: Panel) -> None:
        self._applicants = applicants
        self._seen = applicants.first_encoded
        self.restart()

    def restart(self) -> None:
        """A classifier has just been trained, so measure from here."""
        self._seen_at_training = self._seen
        self.accuracy_at_training: float | None = None  # measured only if a policy needs it

    def look(self) -> None:
        self._seen = self._applicants.encoded()

    def drift(self) -> float:
        """The MMD between the applicants as last seen, and as seen at the latest training."""
        return mmd(self._seen_at_training, self._seen, self._applicants.bandwidth)
