"""State with an entry for each person, which grows as entrants arrive."""

from typing import Any, ClassVar

import numpy as np

NEVER = np.int16(-1)  # in place of a step


class PerPerson:
    """Arrays indexed by a person's number. Numbers are never reused."""

    # Each array's name, and the value that a newcomer starts with.
    _FRESH: ClassVar[dict[str, Any]]

    def welcome(self, count: int) -> None:
        """Make room for `count` more people."""
        for name, value in self._FRESH.items():
            self._append(name, np.full(count, value))

    def _append(self, name: str, values: Any) -> None:
        earlier = getattr(self, name, values[:0])
        setattr(self, name, np.concatenate([earlier, values]))
